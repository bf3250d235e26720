from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from meanmap.data.convert import as_sample
from meanmap.inference.effects.columns import column_changes
from meanmap.inference.effects.shares import measure_shares, share_change


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def largest(x, y, weights=None):
    return column_changes(as_sample(x), as_sample(y), weights)[0]


@pytest.mark.parametrize(
    ("draw", "aspect"),
    [
        (lambda rng, n: rng.normal(0.3, 1, n), "centre"),
        (lambda rng, n: rng.normal(-1000, 1, n), "centre"),
        (lambda rng, n: rng.normal(0, 1.6, n), "spread"),
        (lambda rng, n: rng.normal(0, 0.5, n), "spread"),
        (lambda rng, n: rng.choice([-0.8, 0.8], n) + rng.normal(0, 0.1, n), "shape"),
    ],
)
def test_numbers_are_measured_by_the_wasserstein_distance_over_the_reference_spread(draw, aspect, rng):
    x, y = rng.normal(size=30_000), draw(rng, 30_000)
    check = largest(x, y)
    assert check.change == pytest.approx(wasserstein_distance(x, y) / x.std(), rel=0.08)
    assert check.aspect == aspect


def test_the_figures_are_those_of_the_unclipped_values(rng):
    x, y = rng.normal(50, 10, (2, 5000))
    y[:1500] = -999
    assert largest(x, y).values == pytest.approx((x.mean(), y.mean()))
    y = rng.normal(50, 30, 5000)
    y[:2] = 10_000, -9900
    assert largest(x, y).values == pytest.approx((x.std(), y.std()))


def test_a_larger_fault_never_measures_less(rng):
    x, y = rng.normal(50, 10, (2, 5000))
    sizes = [largest(x, np.r_[[-999] * count, y[count:]]).change for count in (10, 50, 500, 2000, 4000)]
    assert sizes == sorted(sizes)


@pytest.mark.parametrize(("yes", "no"), [(1.0, 0.0), ("yes", "no"), (np.nan, 7.0)])
def test_flags_categories_and_gaps_have_one_scale(yes, no):
    x, y = (np.where(np.arange(10_000) < count, yes, no) for count in (500, 1000))
    assert largest(x, y).change == pytest.approx(share_change(0.05, 0.1))


def test_many_categories_are_measured_by_the_largest_shift_of_any_numbering(rng):
    before, after = np.full(10, 0.1), np.repeat([0.13, 0.07], 5)
    x, y = (rng.choice(list("abcdefghij"), 30_000, p=shares) for shares in (before, after))
    assert largest(x, y).change == pytest.approx(np.sqrt(((after - before) ** 2 / before).sum()), abs=0.025)


@pytest.mark.parametrize(("before", "size"), [(0.0, 3000), (0.001, 20_000), (0.02, 3000), (0.5, 500)])
def test_the_bounds_of_a_share_miss_at_most_one_time_in_twenty(before, size, rng):
    after = before + 0.0036 if before < 0.01 else before * 1.3
    events = rng.binomial(size, [[before], [after]], (2, 4000))[:, :, None] * 1.0
    found = measure_shares(events, np.full((2, 1, 1), size), "independent", 0.05)
    truth = share_change(before, after)
    assert (found.low > truth).mean() <= 0.06  # 5% and 3 standard errors
    assert (found.high < truth).mean() <= 0.06


def test_a_sparse_column_counts_for_its_rows(rng):
    x, y = np.where(rng.random((2, 100_000)) < 0.06, rng.normal(size=(2, 100_000)), np.nan)
    assert largest(x, y + 1).change == pytest.approx(np.sqrt(0.06 * 1.5), abs=0.02)


def test_whole_weights_count_like_repeated_rows(rng):
    x, y, counts = rng.normal(size=3000), rng.normal(0.5, 1, 3000), rng.integers(1, 4, (2, 3000))
    counts[1] += 3 * (y > 0)
    weighted, repeated = (
        largest(x, y, counts.ravel() * 1.0),
        largest(x.repeat(counts[0]), y.repeat(counts[1])),
    )
    assert weighted.values == pytest.approx(repeated.values)
    assert weighted.change == pytest.approx(repeated.change, rel=0.01)
    assert weighted.high - weighted.low > repeated.high - repeated.low


def test_many_whole_numbers_are_codes_only_if_their_counts_are_rough(rng):
    ages = rng.integers(18, 80, (2, 10_000))
    assert largest(ages[0], ages[1] + 1).change < 0.1
    assert largest(ages[0], ages[1] // 2 * 2).low > 0.5
    assert largest(ages[0] * 10, ages[1] * 10 + 1).low > 0.5


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_does_not_matter(unit, rng):
    x, y = rng.normal(size=2000), rng.normal(0.4, 1, 2000)
    assert largest(x * unit, y * unit).change == pytest.approx(largest(x, y).change)


def test_angles_wrap(rng):
    def wind(direction):
        return replace(as_sample(rng.normal(direction, 20, 5000) % 360), kinds={0: "angle"})

    assert column_changes(wind(355), wind(5))[0].change == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("new", [[1.0], [1.0, 2.0], [np.nan]])
def test_a_few_rows_exclude_nothing(new, rng):
    check = largest(rng.normal(size=100), new)
    assert check.high > 1
