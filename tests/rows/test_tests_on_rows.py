import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from benchmarks.hard_samples import autoregressive, patients, sine
from benchmarks.levels import clustered
from meanmap.kernels import Gaussian


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def test_a_shift_between_series_is_found(rng):
    result = mm.mmd_test(autoregressive(rng, 900, 2, 0.7), autoregressive(rng, 900, 2, 0.7) + 0.6, rng=0)
    assert result.pvalue < 0.01
    assert result.rows == "series"
    assert "series" in str(result)


def test_an_approximate_null_refuses_a_series(rng):
    with pytest.raises(ValueError, match="look like a series"):
        mm.mmd_test(autoregressive(rng, 500, 2, 0.8), autoregressive(rng, 500, 2, 0.8), method="gamma")


def test_too_few_groups_cannot_tell(rng):
    (x, a), (y, b) = clustered(rng, [50] * 3), clustered(rng, [50] * 3)
    result = mm.mmd_test(x, y + 9, groups=[a, b + 3], rng=0)
    assert (result.verdict, result.pvalue) == ("cannot tell", 0.1)
    assert mm.hsic_test(x, x, groups=a).verdict == "cannot tell"


def test_a_group_in_both_samples_is_compared_with_itself(rng):
    before = 10 * rng.normal(size=300)
    after, subject = before + 0.3 + 0.3 * rng.normal(size=300), np.arange(300)
    assert mm.mmd_test(before, after, rng=0).pvalue > 0.05
    assert mm.mmd_test(before, after, groups=[subject, subject], rng=0).pvalue < 0.001


@pytest.mark.parametrize("kernel", [None, Gaussian()])
def test_strata_take_out_a_changed_mix(rng, kernel):
    def table(share, shift):
        site = rng.random(400) < share
        return pd.DataFrame(
            {"site": site, "a": 4 * site + rng.normal(size=400), "b": shift + rng.normal(size=400)}
        )

    x, same, moved = table(0.2, 0), table(0.7, 0), table(0.7, 0.7)
    assert mm.mmd_test(x, same, kernel=kernel, exclude="site", rng=0).pvalue < 0.001
    adjusted = mm.mmd_test(x, same, kernel=kernel, strata="site", rng=0)
    assert adjusted.pvalue > 0.05
    assert adjusted.effect < 0.1
    assert next(iter(mm.mmd_test(x, moved, kernel=kernel, strata="site", rng=0).columns.values())).name == "b"


def test_a_relation_that_differs_between_strata_is_found(rng):
    strata, (x, noise) = rng.integers(2, size=400), rng.normal(size=(2, 400))
    assert mm.hsic_test(x, 0.4 * x * (2 * strata - 1) + noise, strata=strata, rng=0).pvalue < 0.01


def test_copies_move_together_but_a_common_row_is_a_change(rng):
    x, y = rng.normal(size=(2, 300, 3))
    assert mm.mmd_test(np.concat([x, x[:40]]), np.concat([y, y[:30]]), rng=0).rows == "copies"
    assert mm.hsic_test(np.concat([x, x[:40]]), np.concat([y, y[:40]]), rng=0).rows == "copies"
    y[::5] = y[0]
    assert mm.mmd_test(x, y, rng=0).pvalue < 0.001


def test_doubled_rows_raise_no_alarms(rng):
    def pvalues():
        x, y = (rng.permutation(np.tile(rows, (2, 1))) for rows in rng.normal(size=(2, 60, 2)))
        a, b = np.split(np.tile(rng.normal(size=(60, 4)), (2, 1)), 2, axis=1)
        return [
            test(*data, n_resamples=99, rng=rng).pvalue
            for test, data in ((mm.mmd_test, (x, y)), (mm.hsic_test, (a, b)))
        ]

    assert (np.mean([pvalues() for _ in range(40)], axis=0) > 0.34).all()


def test_flags_that_come_in_spells_are_a_series(rng):
    flags = [autoregressive(rng, 1000, 1, 0.95) > 1 for _ in range(2)]
    assert mm.hsic_test(*flags, n_resamples=9).rows == "series"


def test_counts_that_share_no_value_are_no_copies(rng):
    result = mm.mmd_test(2 * rng.integers(50, size=100), 2 * rng.integers(50, size=100) + 1, rng=0)
    assert (result.rows, result.verdict) == ("independent", "differ")


@pytest.mark.parametrize(("period", "cycles"), [(20, 10), (24, 30), (50, 10), (7, 100)])
def test_a_cycle_that_fits_the_pieces_is_still_found(rng, period, cycles):
    phase = np.tile(np.arange(period) / period, cycles)
    assert (
        mm.hsic_test(phase, 3 * phase**2 + 0.3 * rng.normal(size=len(phase)), rows="series", rng=0).pvalue
        < 0.01
    )


def test_unequal_groups_keep_all_rows_and_their_sizes_are_reported(rng):
    x, y = patients(rng, 200, 3), patients(rng, 200, 5, first=1000)
    result = mm.mmd_test(x, y, groups="patient_id", rng=0)
    assert result.sizes == (600, 1000)
    assert any("3 rows in x and 5 in y" in note for note in result.notes)
    plain = mm.mmd2(*({name: each[name] for name in "ab"} for each in (x, y)))
    assert result.statistic == pytest.approx(plain, abs=1e-6)


def test_a_few_donors_in_both_samples_point_to_strata(rng):
    x, y = patients(rng, 6, 50), patients(rng, 6, 50)
    result = mm.mmd_test(x, y | {"a": y["a"] + 9}, groups="patient_id", rng=0)
    assert result.pvalue == result.pvalue_floor == 1 / 32
    assert any("0.031" in note and "strata" in note for note in result.notes)


def test_a_recurring_identifier_is_a_cluster_label(rng):
    x, y = (patients(rng, 30, 10, first, shuffled=True) for first in (0, 100))
    for options in ({}, {"columns": ["a"]}, {"exclude": "patient_id"}):
        found, told = (mm.mmd_test(x, y, **options, **more, rng=0) for more in ({}, {"groups": "patient_id"}))
        assert (found.rows, found.pvalue) == ("groups", told.pvalue)


def test_time_or_a_date_gives_the_order(rng):
    x, y = (autoregressive(rng, 400, 1, 0.9)[:, 0] for _ in range(2))
    order, days = rng.permutation(400), np.datetime64("2020-01-01") + np.arange(400)
    expected = mm.mmd_test(x, y + 0.5, rng=0)
    timed = mm.mmd_test(x[order], y[order] + 0.5, time=[order, order], rng=0)
    dated = mm.mmd_test(*({"day": days[order], "v": each[order]} for each in (x, y + 0.5)), rng=0)
    assert expected.rows == timed.rows == dated.rows == "series"
    assert [timed.pvalue, dated.pvalue] == pytest.approx([expected.pvalue] * 2, abs=0.005)
    with pytest.raises(mm.InputError, match="time has a missing value in row 3"):
        mm.mmd_test(x, y, time=np.where(np.arange(800) == 3, np.nan, 1))
    with pytest.raises(mm.InputError, match="dates or numbers"):
        mm.mmd_test(x, y, time=["soon", "late"] * 400)


def test_random_walks_cannot_be_told_apart_and_say_why():
    walks = (np.random.default_rng(run).normal(size=(2, 1000)).cumsum(axis=1) for run in range(10))
    unsure = [result for pair in walks if (result := mm.mmd_test(*pair, rng=0)).verdict == "cannot tell"]
    assert len(unsure) >= 6
    assert "independent stretches" in str(unsure[0])


def test_whole_cycles_of_unequal_length_do_not_differ(rng):
    assert mm.mmd_test(np.arange(720) % 24, np.arange(744) % 24, rng=0).verdict == "no evidence"
    assert mm.mmd_test(sine(rng, 336), sine(rng, 168) + 0.2, rng=0).verdict == "differ"


def test_near_copies_are_named_as_a_cause(rng):
    def augmented():
        return rng.permutation(
            np.repeat(rng.normal(size=(60, 4)), 8, axis=0) + 0.02 * rng.normal(size=(480, 4))
        )

    assert any("near-copy" in note for note in mm.mmd_test(augmented(), augmented(), rng=0).notes)
    for width in (2, 3, 10):
        assert not mm.mmd_test(*(rng.normal(size=(2, 480, width)) + np.arange(2)[:, None, None]), rng=0).notes


@pytest.mark.parametrize("approximation", [None, "nystrom"])
def test_a_weighted_statistic_is_the_weighted_estimate(rng, approximation):
    x, y, weights = rng.normal(size=(300, 2)), rng.normal(0.5, size=(200, 2)), rng.exponential(size=300) ** 2
    weights[:20] = 0
    options = {"kernel": Gaussian(1.5), "weights": (weights, None)}
    result = mm.mmd_test(x, y, **options, approximation=approximation, rng=0)
    assert result.statistic == pytest.approx(mm.mmd2(x, y, **options), rel=2e-3)
    assert result.sizes == (280, 200)
    assert any("so uneven" in note for note in result.notes)
    table = {"side": np.repeat(["x", "y"], [300, 200]), "w": np.append(weights, np.ones(200))}
    table |= dict(zip("ab", np.concat([x, y]).T, strict=True))
    split = mm.compare(table, "side", kernel=Gaussian(1.5), weights="w", approximation=approximation, rng=0)
    assert (split.statistic, split.pvalue) == pytest.approx((result.statistic, result.pvalue))


def test_alpha_and_labels_reach_the_verdict(rng):
    x, y = rng.normal(size=(2, 80))
    result = mm.mmd_test(x, y + 2, alpha=0.01, labels=("March", "April"), n_resamples=39, rng=0)
    assert (result.pvalue, result.verdict, result.labels) == (0.025, "cannot tell", ("March", "April"))
    with pytest.raises(mm.InputError, match="2 different names"):
        mm.mmd_test(x, y, labels="ab")
