"""Quick checks of each kind of null. `python -m benchmarks.levels` runs them all at length."""

import numpy as np
import pytest

from benchmarks import hard_samples
from benchmarks.levels import EXACT, two_sample_alarms
from meanmap.kernels import Automatic
from tests.shared import data_file

RUNS, MOST = 240, 23
"""A rate of 5% passes 999 times in 1,000, and one of 15% once in 100."""


def alarms(trial, runs):
    return sum(trial(np.random.default_rng([11, run])) for run in range(runs))


def short_series(rng):
    return [hard_samples.autoregressive(rng, n, 2, 0.8) for n in (90, 50)], {}


def unequal_groups(rng):
    samples = [hard_samples.patients(rng, 30, 2), hard_samples.patients(rng, 12, 8, first=100)]
    return samples, {"groups": "patient_id"}


def weighted(rng):
    x, y = rng.normal(size=120), rng.normal(0.5, size=60)
    return [x, y], {"weights": [np.exp(0.5 * x), None]}


@pytest.mark.parametrize(
    ("problem", "kernel"), [(short_series, None), (unequal_groups, Automatic()), (weighted, Automatic())]
)
def test_approximate_nulls_hold_their_level(problem, kernel):
    assert alarms(lambda rng: two_sample_alarms(problem, rng, kernel=kernel), RUNS) <= MOST


@pytest.mark.parametrize("name", EXACT)
def test_exact_pvalues_are_not_too_small(name):
    """Exact p-values are uniform at worst: the mean of 12 is then under 0.22 once in 5,000 times."""
    assert np.mean([EXACT[name](np.random.default_rng([5, run])).pvalue for run in range(12)]) > 0.22


@pytest.mark.parametrize("name", [name for name in hard_samples.NULLS if "Metropolis" not in name])
def test_hard_nulls_do_not_alarm_most_times(name):
    """Shuffling rows alarms in most runs of these. At 8%, three alarms in three come once in 2,000 times."""
    trials = (np.random.default_rng([11, run]) for run in range(3))
    assert not all(two_sample_alarms(hard_samples.NULLS[name], rng) for rng in trials)


@pytest.mark.parametrize("name", hard_samples.CHANGES)
def test_plain_changes_are_found(name):
    trials = (np.random.default_rng([11, run]) for run in range(2))
    assert any(two_sample_alarms(hard_samples.CHANGES[name], rng) for rng in trials)


def test_the_hours_of_two_months_do_not_differ():
    import pandas as pd

    import meanmap as mm

    hours = pd.read_csv(data_file("hour.csv")).query("yr == 1")
    assert mm.compare(hours, "mnth", [6, 7], columns=["hr"], rng=0).verdict == "no evidence"
