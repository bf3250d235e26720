"""Groups, strata, copies and series in the shapes and combinations that a plain shuffle gets wrong."""

import numpy as np
import pytest

import meanmap as mm
from benchmarks.hard_samples import autoregressive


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
    # Signs of six groups cannot go below p = 0.03, so that case shows only the level.
    assert name == "a huge group among few" or alarms(1, 4) >= 3


def test_the_largest_set_of_a_resample_moves_together_too():
    rng = np.random.default_rng(0)
    copies = [6, 4, 3, 3] + [2] * 20 + [1] * 50
    rows = np.repeat(rng.normal(size=(len(copies), 2)), copies, axis=0)[rng.permutation(sum(copies))]
    assert mm.hsic_test(*rows.T, rng=0).notes[0].startswith("32 rows are exact copies")
