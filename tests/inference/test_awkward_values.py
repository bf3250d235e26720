"""Rounding, extreme sizes, gaps and angles, in both tests."""

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from meanmap.errors import InputError
from meanmap.kernels import Automatic, Energy, Gaussian, Linear, Periodic, Polynomial

QUICK = {"n_resamples": 199, "rng": 0}


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.mark.parametrize("kernel", [None, Gaussian()], ids=["default", "one kernel"])
@pytest.mark.parametrize(("offset", "width"), [(0, 1), (1000, 1), (0, 3)])
def test_float32_against_float64_is_as_if_both_were_float32(rng, kernel, offset, width):
    x, y = offset + rng.integers(4, size=(2, 150, width)) / 10
    mixed, same = (mm.mmd_test(x.astype("f4"), y.astype(t), kernel=kernel, **QUICK) for t in ("f8", "f4"))
    assert (mixed.pvalue, mixed.rows) == (same.pvalue, same.rows)


@pytest.mark.parametrize("kernel", [None, Gaussian()], ids=["default", "one kernel"])
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_rounding_errors_beside_zeros_are_no_difference(rng, kernel, share):
    x, y = rng.random((2, 100)) < share
    rounded, exact = (mm.mmd_test(x * 0.3, y * value, kernel=kernel, **QUICK) for value in (0.1 + 0.2, 0.3))
    assert rounded.statistic == pytest.approx(exact.statistic)
    assert rounded.columns[0].pvalue == exact.columns[0].pvalue
    assert rounded.pvalue > 0.05


def test_a_float32_column_does_not_blur_its_neighbour(rng):
    table = pd.DataFrame({"gain": rng.normal(size=100).astype("f4"), "clock": 1.7e9 + rng.normal(size=100)})
    table.loc[50:, "clock"] += 3
    assert mm.mmd_test(table[:50], table[50:], **QUICK).columns["clock"].pvalue == 0.005
    assert mm.hsic_test(table, rng.normal(size=100) + table["clock"], **QUICK).pvalue == 0.005


@pytest.mark.parametrize("ends", [(-9e18, 9e18), (0, np.finfo(float).max), (-np.finfo(float).max, 0)])
@pytest.mark.parametrize("unit", [1, 1e-3])
def test_codes_for_no_data_hide_no_shift(rng, ends, unit):
    x, y = unit * (rng.normal(size=(2, 50)) + np.array([[0], [2]]))
    x[0], y[0] = ends
    result = mm.mmd_test(x, y, **QUICK)
    assert result.pvalue == result.columns[0].pvalue == 0.005


@pytest.mark.parametrize("options", [{}, {"approximation": "nystrom"}, {"strata": np.arange(80) % 2}])
def test_tiny_units_change_no_linear_dependence(rng, options):
    x, noise = rng.normal(size=(2, 80))
    usual, tiny = (
        mm.hsic_test(unit * x, unit * (x + 3 * noise), kernel=Linear(), **options, **QUICK)
        for unit in (1, 1e-9)
    )
    assert tiny.pvalue == usual.pvalue < 0.5
    assert tiny.effect == pytest.approx(usual.effect)


@pytest.mark.parametrize(
    ("kernel", "unit"), [(Linear(), 1e300), (Linear(), 1e-300), (Polynomial(), 1e100), (Energy(), 1e-300)]
)
def test_a_kernel_without_a_bandwidth_refuses_what_it_cannot_hold(rng, kernel, unit):
    for test in (mm.mmd_test, mm.hsic_test):
        with pytest.raises(InputError, match="rescale"):
            test(*unit * rng.normal(size=(2, 20)), kernel=kernel)


@pytest.mark.parametrize(("kernel", "outlier"), [(Energy(), 1e9), (Gaussian(0.2), 0)])
def test_the_effect_keeps_the_digits_that_the_estimator_keeps(rng, kernel, outlier):
    x = rng.normal(size=(60, 8))
    y = x + rng.normal(size=x.shape) / 100
    x[0] += outlier
    expected = mm.hsic(x, y, kernel=kernel, normalize=True)
    assert expected > 0.5
    assert mm.hsic_test(x, y, kernel=kernel, **QUICK).effect == pytest.approx(expected, rel=1e-4)


def test_objects_are_tested_as_their_names_would_be():
    pvalues = []
    for seed in range(20):
        x, y = np.split(np.random.default_rng(seed).zipf(1.3, 230), [30])
        result = mm.mmd_test(*([frozenset([each]) for each in own.tolist()] for own in (x, y)), **QUICK)
        assert result.rows == "independent"
        pvalues.append(result.pvalue)
    assert np.mean(pvalues) > 0.3


@pytest.mark.parametrize("period", [360, 2 * np.pi, 24])
def test_a_periodic_column_has_a_direction(rng, period):
    x, y = (rng.normal(centre, 0.03, 500) % 1 * period for centre in (0.99, 0.25))
    result = mm.mmd_test(x, y, kernel=Periodic(period=period), **QUICK)
    assert np.divide(result.columns[0].centre, period) == pytest.approx([0.99, 0.25], abs=0.005)
    assert np.divide(result.columns[0].spread, period) == pytest.approx([0.03, 0.03], abs=0.005)
    assert "direction" in str(result)


def test_compare_counts_rows_in_the_table():
    table = {"site": list("ab") * 10, "depth": [*range(13), None, *range(6)]}
    with pytest.raises(InputError, match="the table has a missing value in column 'depth', row 13"):
        mm.compare(table, "site", kernel=Gaussian())
    with pytest.raises(InputError, match=r"groups has a missing value.*row 13"):
        mm.compare(table, "site", groups=table["depth"])


@pytest.mark.parametrize("combine", [lambda a, b: a + b, lambda a, b: 2 * (a * b)], ids=["sum", "product"])
def test_each_part_of_a_kernel_decides_about_its_own_gaps(rng, combine):
    x, y = rng.normal(size=(2, 60, 2))
    x[:40, 0] = np.nan
    kernel = combine(Automatic().on(0), Gaussian().on(1))
    result = mm.mmd_test(x, y, kernel=kernel, **QUICK)
    assert result.pvalue == 0.005
    assert result.statistic == pytest.approx(mm.mmd2(x, y, kernel=kernel))
    assert result.witness(x[:40]).mean() > result.witness(y).mean()
    assert mm.hsic_test(x, y, kernel=kernel, **QUICK).sizes == (20, 20)
    with pytest.raises(InputError, match="column 1, row 0"):
        mm.mmd_test(x[:, ::-1], y, kernel=kernel)


def test_a_column_that_costs_many_rows_is_named(rng):
    x = pd.DataFrame({"depth": rng.normal(size=50), "remark": np.nan})
    with pytest.raises(InputError, match="Column 'remark' of x lacks 50 values"):
        mm.hsic_test(x, x["depth"])
    x.loc[:9, "remark"] = 1.0
    assert "Column 'remark' of x lacks 40 values" in mm.hsic_test(x, x["depth"], **QUICK).notes[0]


@pytest.mark.parametrize("n", [4, 6, 10])
def test_few_rows_far_apart_have_a_large_column_effect(n):
    assert mm.mmd_test(np.arange(n), np.arange(n) + 100, **QUICK).columns[0].effect > 2


def test_dates_and_infinite_effects_are_put_in_words():
    days = np.datetime64("2020-01-01") + np.arange(61).astype("timedelta64[D]")
    text = str(mm.mmd_test(days, days + np.timedelta64(366, "D"), **QUICK))
    assert "median 2020-01-31 -> 2021-01-31, spread 17.8 days -> 17.8 days" in text
    assert "Effect infinite" in str(mm.mmd_test([0] * 9, [1] * 9, **QUICK))
