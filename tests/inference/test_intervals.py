import math

import numpy as np
import pytest
from scipy import stats

import meanmap as mm
from benchmarks.intervals import Case, measure
from meanmap.errors import InputError
from meanmap.inference.expansions import Centred, Difference, hsic_sums
from meanmap.inference.intervals import Interval, hsic_interval, mmd_interval
from meanmap.inference.variance import Cells
from meanmap.kernels import Delta, Energy, Gaussian, Linear
from tests.nulls.textbook import gram, points_of, unbiased_hsic, unbiased_mmd2
from tests.nulls.textbook import one_thread as one_thread

pytestmark = pytest.mark.usefixtures("one_thread")
CASES = [
    Case("mmd", (40, 40), 1, 0.3, 1.0),
    Case("mmd", (60, 15), 2, 4, 1.5),
    Case("mmd", (100, 100), 2, 0, 1.5, "series"),
    Case("mmd", (60, 60), 2, 1, 1.5, "clusters"),
    Case("mmd", (900, 600), 3, 0.5, None, chosen=50),
    Case("hsic", (60,), 1, 0.3, 1.0),
    Case("hsic", (60,), 2, 0.9, 1.5),
    Case("hsic", (80,), 2, 0.5, 1.5, "clusters"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_intervals_cover_and_are_not_needlessly_wide(case):
    runs = 150
    below, above, width = measure(case, runs).T
    assert (below + above < 0.05 + 3 * (0.0475 / runs) ** 0.5).all()
    assert (width < (1.5 if case.strength else 2.5)).all()


def test_far_from_the_null_a_linear_kernel_gives_the_classical_intervals():
    rng, sizes = np.random.default_rng(0), (250, 120)
    x, y = rng.normal(size=250), rng.normal(2, 1, size=120)
    points = points_of(Linear(), np.append(x, y))
    statistic, variance = (
        unbiased_mmd2(gram(points), sizes),
        (249 * x.var(ddof=1) + 119 * y.var(ddof=1)) / 368,
    )
    d = (statistic / variance) ** 0.5
    squared, effect = mmd_interval(points, sizes, None, statistic, d, 0.95)
    welch = stats.ttest_ind(y, x, equal_var=False).confidence_interval()
    assert np.sqrt([squared.low, squared.high]) == pytest.approx(welch, abs=0.02)
    half = 1.96 * (1 / 250 + 1 / 120 + d**2 / 740) ** 0.5
    assert (effect.low, effect.high) == pytest.approx((d - half, d + half), abs=0.04)


def test_first_order_terms_are_the_jackknife_for_three_samples():
    sizes = (7, 5, 6)
    points = points_of(Gaussian(1.0), np.random.default_rng(0).normal(size=18))
    cells, matrix = Cells.of(sizes, None), gram(points)
    difference = Difference.of(points, cells, sizes)
    assert difference.estimates(independent=False)[0] == pytest.approx(unbiased_mmd2(matrix, sizes))
    for row, sample, found in zip(cells.order, cells.sample, difference.expansion().first, strict=True):
        kept, fewer = np.delete(np.arange(18), row), np.array(sizes) - (np.arange(3) == sample)
        groups = np.split(kept, np.cumsum(fewer)[:-1])
        pairs = [(a, b, np.append(groups[a], groups[b])) for a, b in ((0, 1), (0, 2), (1, 2))]
        each = [unbiased_mmd2(matrix[np.ix_(rows, rows)], (fewer[a], fewer[b])) for a, b, rows in pairs]
        change = unbiased_mmd2(matrix, sizes) - np.average(each, weights=[35, 42, 30])
        assert found == pytest.approx(change * (1 - 1 / sizes[sample]) ** 0.5)


def test_copies_in_one_unit_add_nothing():
    rng = np.random.default_rng(0)
    x = rng.normal(size=60) + np.repeat([0, 1], 30)
    y, units = x + rng.normal(size=60), np.repeat(np.arange(60), 4)
    k, l = points_of(Gaussian(1.0), x), points_of(Gaussian(1.0), y)
    once = mmd_interval(k, (30, 30), None, unbiased_mmd2(gram(k), (30, 30)), 0, 0.9)
    once += hsic_interval(k, l, None, unbiased_hsic(gram(k), gram(l)), 0, 0.9)
    k, l = k[units], l[units]
    copied = mmd_interval(k, (120, 120), units, unbiased_mmd2(gram(k), (120, 120)), 0, 0.9)
    copied += hsic_interval(k, l, units, unbiased_hsic(gram(k), gram(l)), 0, 0.9)
    for a, b in zip(once, copied, strict=True):
        assert (b.low, b.high) == pytest.approx((a.low, a.high), rel=1e-6)


def test_a_unit_in_both_samples_is_a_matched_pair():
    rng, units = np.random.default_rng(0), np.tile(np.arange(80), 2)
    x = rng.normal(size=80)
    y = x + 0.5 + 0.2 * rng.normal(size=80)
    points = points_of(Linear(), np.append(x, y))
    squared, _ = mmd_interval(points, (80, 80), units, unbiased_mmd2(gram(points), (80, 80)), 0, 0.95)
    paired = stats.ttest_rel(y, x).confidence_interval()
    assert np.sqrt([squared.low, squared.high]) == pytest.approx(paired, abs=0.01)


def test_merged_rows_keep_the_statistic_and_sorting_does_no_harm():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1200, 2))
    y, widths = x + 2 * rng.normal(size=x.shape), []
    for order in slice(None), np.argsort(x[:, 0]):
        k, l, cells = (
            points_of(Gaussian(1.0), x[order]),
            points_of(Linear(), y[order]),
            Cells.of((1200,), None),
        )
        a, b = (Centred.of(points, cells, independent=True) for points in (k, l))
        statistic = hsic_sums(a, b, cells, independent=True)[0]
        assert statistic == pytest.approx(unbiased_hsic(gram(k), gram(l)))
        interval, _ = hsic_interval(k, l, None, statistic, 0, 0.95)
        widths.append(interval.high - interval.low)
    assert widths[0] == pytest.approx(widths[1], rel=0.15)


def test_units_of_measure_do_not_matter():
    x, noise = np.random.default_rng(0).normal(size=(2, 60)) + np.repeat([0, 1], 30)
    found = []
    for unit in 1e-30, 1, 1e30:
        k, l = points_of(Linear(), unit * x), points_of(Linear(), unit * (x + noise))
        mmd = mmd_interval(k, (30, 30), None, unbiased_mmd2(gram(k), (30, 30)), 0, 0.95)[1]
        hsic = hsic_interval(k, l, None, unbiased_hsic(gram(k), gram(l)), 0, 0.95)[1]
        found.append((mmd.low, mmd.high, hsic.low, hsic.high))
    assert found == [pytest.approx(found[1], rel=1e-6)] * 3


def test_a_choice_of_rows_on_a_line_gives_the_width_of_all(monkeypatch):
    x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    k, l = points_of(Energy(), x), points_of(Energy(), x + 3 * noise)
    statistic = mm.hsic(x, x + 3 * noise, kernel=Energy())
    whole, _ = hsic_interval(k, l, None, statistic, 0, 0.95)
    monkeypatch.setattr("meanmap.inference.intervals._CHAIN_ROWS", 1000)
    chosen, _ = hsic_interval(k, l, None, statistic, 0, 0.95)
    assert chosen != whole
    assert chosen.high - chosen.low == pytest.approx(whole.high - whole.low, rel=0.15)


def test_a_higher_level_is_wider():
    points = points_of(Gaussian(), np.random.default_rng(0).normal(size=80) + np.repeat([0, 2], 40))
    statistic = unbiased_mmd2(gram(points), (40, 40))
    found = [mmd_interval(points, (40, 40), None, statistic, 0, level)[0] for level in (0.5, 0.9, 0.999)]
    ends = [each.low for each in found[::-1]] + [statistic] + [each.high for each in found]
    assert (np.diff(ends) > 0).all()
    with pytest.raises(InputError, match="level must be between 0 and 1"):
        mmd_interval(points, (40, 40), None, statistic, 0, 95)


def test_data_without_variance_or_with_too_few_pieces():
    constant, split = points_of(Gaussian(), np.ones(20)), points_of(Delta(), np.repeat([0, 1], 10))
    nothing, anything = Interval(0, 0), Interval(0, math.inf)
    assert mmd_interval(constant, (10, 10), None, 0.0, 0.0, 0.95) == (nothing, nothing)
    assert hsic_interval(constant, split, None, 0.0, 0.0, 0.95) == (nothing, nothing)
    expected = Interval(2, 2), Interval(math.inf, math.inf)
    assert mmd_interval(split, (10, 10), None, 2.0, math.inf, 0.95) == expected
    assert mmd_interval(split, (17, 3), None, 0.5, 1.0, 0.95) == (anything, anything)
    assert hsic_interval(split, split, np.arange(20) // 7, 0.2, 1.0, 0.95) == (anything, Interval(0, 1))
