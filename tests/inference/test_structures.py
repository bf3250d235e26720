from collections import Counter

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from benchmarks.levels import CASES, autoregressive, clustered
from meanmap.data.convert import as_sample
from meanmap.kernels import Gaussian
from meanmap.nulls.permutation import Shuffles
from meanmap.rows.bins import make_bins
from meanmap.rows.blocks import make_blocks
from meanmap.rows.series import is_series
from meanmap.rows.structure import Structure


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def looks_like_series(*samples):
    return is_series(as_sample(np.concat(samples)), [len(sample) for sample in samples], 4e-4)


@pytest.mark.parametrize("name", CASES)
def test_pvalues_are_not_too_small_under_the_null(name):
    """Exact p-values are uniform at worst: the mean of 40 is then under 0.34 once in 4,000 times."""
    pvalues = np.array([CASES[name](np.random.default_rng([5, run])).pvalue for run in range(40)])
    assert pvalues.mean() > 0.34
    assert (pvalues <= 0.05).sum() <= 8


def test_draws_are_uniform_within_classes(rng):
    shuffles = Shuffles(np.array([1, 0, 1, 0, 1]), np.arange(5))
    counts = Counter(map(tuple, shuffles.draw(12_000, rng).tolist()))
    assert set(counts) == {(0, 1, 2, 3, 4), *map(tuple, shuffles.others().tolist())}
    assert len(counts) == shuffles.count == 12
    assert sum((count - 1000) ** 2 / 1000 for count in counts.values()) < 35


@pytest.mark.parametrize("seed", range(12))
def test_bins_that_swap_hold_the_same_strata(seed):
    rng = np.random.default_rng(seed)
    owners = np.sort(rng.choice(2 + seed % 3, rng.integers(50, 3000))).astype(np.int16)
    strata = np.unique(rng.geometric(1 / rng.choice([1, 3, 300]), len(owners)), return_inverse=True)[1]
    bins = make_bins(owners, Structure(strata=strata), rng)
    assert (bins.owners[bins.labels] == owners).all()
    for each in np.unique(bins.classes):
        assert (
            len({tuple(np.sort(strata[bins.labels == b])) for b in np.flatnonzero(bins.classes == each)}) == 1
        )


@pytest.mark.parametrize("seed", range(12))
def test_blocks_that_swap_line_up_their_strata_and_groups(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(120), rng.integers(1, 2 + seed, 120))
    strata = groups % rng.choice([1, 4, 40])
    blocks = make_blocks(len(groups), Structure("groups", groups, strata if strata.any() else None), rng)
    used = blocks.used()[0]
    assert len(set(used)) == len(used) > len(groups) / 3
    for each in np.unique(blocks.classes):
        rows = blocks.rows[blocks.classes == each]
        rows = rows[:, rows[0] != rows[1]]
        assert (strata[rows] == strata[rows[0]]).all()
        assert ((np.diff(groups[rows]) == 0) == (np.diff(groups[rows[0]]) == 0)).all()


@pytest.mark.parametrize("rho", [0.3, 0.9, 0.999])
def test_a_series_is_recognised(rng, rho):
    assert all(looks_like_series(*(autoregressive(rng, 500, 2, rho) for _ in range(2))) for _ in range(5))


def test_a_series_is_recognised_beside_a_clock_or_noise(rng):
    clock, series = np.arange(600.0)[:, None], autoregressive(rng, 600, 1, 0.95)
    assert looks_like_series(np.hstack([clock, series]))
    assert looks_like_series(np.hstack([clock // 24, clock % 24, series]))
    assert looks_like_series(np.hstack([series, rng.normal(size=(600, 20))]))
    assert looks_like_series(np.exp(autoregressive(rng, 3000, 1, 0.8)) * rng.normal(size=(3000, 1)))


@pytest.mark.parametrize("levels", [1, 3, 20])
@pytest.mark.parametrize("n", [96, 400, 3000])
def test_a_sorted_file_is_no_series(rng, levels, n):
    def sample():
        kind, x = rng.integers(levels, size=n), rng.normal(size=n)
        centres = 3 * rng.normal(size=levels)
        rows = np.stack(
            [kind, x, x**2, x + 0.05 * rng.normal(size=n), centres[kind] + rng.normal(size=n)], axis=1
        )
        return rows[np.lexsort([x, kind])]

    assert not any(looks_like_series(sample(), sample()) for _ in range(10))


def test_blocks_of_alike_rows_are_no_series(rng):
    """A file sorted by a column that the test does not see."""
    for _ in range(20):
        centres = np.repeat(4 * rng.normal(size=(4, 6)), 80, axis=0)
        assert not looks_like_series(*(centres + rng.normal(size=centres.shape) for _ in range(2)))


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
    site, flag = rng.integers(15, size=600), rng.integers(2, size=600)
    assert not looks_like_series(
        np.stack([site, flag, rng.normal(size=600)], axis=1)[np.lexsort([flag, site])]
    )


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
