"""Groups, strata, copies and series in the shapes and combinations that a plain shuffle gets wrong."""

import numpy as np
import pytest

import meanmap as mm
from benchmarks.levels import autoregressive
from meanmap.kernels import Gaussian
from meanmap.rows.blocks import make_blocks
from meanmap.rows.sizes import rows_of_even_groups
from meanmap.rows.structure import Structure


def grouped(first, second, noise=0.3):
    def test(rng, signal, /, **options):
        groups = np.repeat(np.arange(len(first + second)), first + second)
        values = rng.normal(size=len(first + second))[groups] + noise * rng.normal(size=len(groups))
        x, y = np.split(values / np.hypot(1, noise), [sum(first)])
        return mm.mmd_test(x, y + 2 * signal, groups=groups, **options)

    return test


def copies_in_one_sample(rng, signal, /, **options):
    x = np.tile(rng.normal(size=(20, 2)), (3, 1))
    return mm.mmd_test(x, rng.normal(size=(130, 2)) + signal, **options)


def resampled_beside_a_category(rng, signal, /, **options):
    rows = rng.normal(size=(150, 3))[rng.integers(150, size=150)]
    return mm.hsic_test(rows[:, :2], rows[:, 2] + 2 * signal * rows[:, 0] > 0, **options)


def groups_across_strata(rng, signal, /, **options):
    groups = np.arange(180) // 6
    x, y = rng.normal(size=(2, 30))[:, groups] + rng.normal(size=(2, 180)) / 5
    return mm.hsic_test(x, y + 2 * signal * x, groups=groups, strata=rng.integers(3, size=180), **options)


def series_across(strata):
    def test(rng, signal, /, **options):
        x, y = (autoregressive(rng, 300, 1, 0.8) for _ in range(2))
        return mm.mmd_test(x, y + 4 * signal, strata=[strata, strata], rows="series", **options)

    return test


def random_walks(rng, signal, /, **options):
    x, y = rng.normal(size=(2, 400)).cumsum(axis=1) + np.arange(400) / 5
    return mm.hsic_test(x, y + signal * x, **options)


CASES = {
    "one huge group": grouped([200] + [1] * 20, [3] * 20),
    "a huge group among few": grouped([200, 3, 3, 3, 3, 3], [3] * 60),
    "single rows against loose groups": grouped([1] * 30, [20] * 30, noise=10),
    "copies in one sample": copies_in_one_sample,
    "resampled beside a category": resampled_beside_a_category,
    "groups across strata": groups_across_strata,
    "series across strata": series_across(np.arange(300) % 4),
    "series matched by date": series_across(np.arange(300)),
    "random walks": random_walks,
}


@pytest.mark.parametrize("name", CASES)
def test_alarms_are_rare_and_a_plain_signal_is_found(name):
    """At a true rate of 5%, 7 or more alarms in 25 runs come once in 6,000 times."""

    def alarms(signal, runs):
        results = (CASES[name](np.random.default_rng(i), signal, n_resamples=199, rng=i) for i in range(runs))
        return sum(result.pvalue <= 0.05 for result in results)

    assert alarms(0, 25) < 7
    assert alarms(1, 4) >= 3


def test_groups_are_cut_only_where_their_sizes_tell_the_sample():
    def kept(first, second):
        groups = np.repeat(np.arange(len(first + second)), first + second)
        owners = (groups >= len(first)).astype(np.intp)
        rows = rows_of_even_groups(groups, owners, np.random.default_rng(0), strict=True)
        return None if rows is None else np.bincount(groups[rows]).tolist()

    assert kept([2, 9, 30], [31, 3, 8]) is None
    assert kept([50, 4], [1, 1, 6, 6]) == [6, 1, 1, 1, 6, 6]
    assert kept([50], [1, 1]) == [2, 1, 1]


@pytest.mark.parametrize("levels", [2, 5, 30])
def test_a_group_that_lies_in_several_strata_stays_in_one_block(levels):
    rng = np.random.default_rng(levels)
    groups = rng.integers(50, size=600)
    strata = rng.integers(levels, size=600)
    blocks = make_blocks(600, Structure("groups", groups, strata), rng)
    used = blocks.used()[0]
    assert len(set(used)) == len(used) > 100
    homes = {(groups[row], block) for block, rows in enumerate(blocks.rows) for row in set(rows) & set(used)}
    padding = {groups[rows[0]] for rows in blocks.rows[np.unique(blocks.classes, return_index=True)[1]]}
    moving = [group for group, _ in homes if group not in padding]
    assert len(moving) == len(set(moving))
    for each in np.unique(blocks.classes):
        own = strata[blocks.rows[blocks.classes == each]]
        assert (own == own[0]).all()


def test_drift_stays_for_a_clock_and_for_a_named_kernel():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 400)).cumsum(axis=1) + np.arange(400)
    assert mm.hsic_test(np.arange(400), y, rows="series", rng=0).pvalue < 0.01
    assert "local levels" in mm.hsic_test(x, y, rows="series", rng=0).notes[-1]
    named = mm.hsic_test(x, y, kernel=Gaussian(), rows="series", rng=0)
    assert named.statistic == pytest.approx(mm.hsic(x, y, kernel=Gaussian(), estimator="biased"))
    assert any("drift" in note for note in named.notes)


def test_the_largest_set_of_a_resample_moves_together_too():
    rng = np.random.default_rng(0)
    copies = [6, 4, 3, 3] + [2] * 20 + [1] * 50
    rows = np.repeat(rng.normal(size=(len(copies), 2)), copies, axis=0)[rng.permutation(sum(copies))]
    assert mm.hsic_test(*rows.T, rng=0).notes == ("32 rows are exact copies, and copies moved together.",)
