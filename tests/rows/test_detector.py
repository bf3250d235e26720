import numpy as np
import pytest

from benchmarks.hard_samples import autoregressive, garch, metropolis
from meanmap.data.convert import as_sample
from meanmap.rows.detector import memory_pvalue


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def has_memory(*samples):
    return memory_pvalue([as_sample(np.concat(samples))], [*map(len, samples)], None) is not None


def pair_has_memory(x, y):
    return memory_pvalue([as_sample(x), as_sample(y)], [len(x)], None) is not None


def beside(series, rng, width):
    return np.c_[rng.normal(size=(len(series), width)), series]


SERIES = {
    "weak": lambda rng: autoregressive(rng, 500, 2, 0.3),
    "short": lambda rng: autoregressive(rng, 60, 1, 0.8),
    "a walk": lambda rng: rng.normal(size=(500, 2)).cumsum(axis=0),
    "the last of many columns": lambda rng: beside(autoregressive(rng, 300, 1, 0.9), rng, 200),
    "faint in all columns": lambda rng: autoregressive(rng, 200, 50, 0.1),
    "beside a clock": lambda rng: np.c_[np.arange(600), autoregressive(rng, 600, 1, 0.95)],
    "beside days": lambda rng: np.c_[
        np.arange(600) // 24, np.arange(600) % 24, autoregressive(rng, 600, 1, 0.9)
    ],
    "volatility": lambda rng: garch(rng, 2000),
    "a cycle": lambda rng: np.arange(240) % 24,
    "clusters": lambda rng: np.repeat(rng.normal(size=30), 40) + rng.normal(size=1200),
    "a faint drift in many rows": lambda rng: (
        np.repeat(rng.normal(size=100), 1000) / 20 + rng.normal(size=10**5)
    ),
    "a chain that seldom moves": lambda rng: metropolis(rng, 1000, 3.0),
}
INDEPENDENT = {
    "normal": lambda rng: rng.normal(size=(100, 3)),
    "Cauchy": lambda rng: rng.standard_cauchy((40, 1)),
    "rare flags": lambda rng: rng.random((60, 200)) < 0.02,
    "gaps": lambda rng: np.where(rng.random((80, 2)) < 0.3, np.nan, rng.normal(size=(80, 2))),
    "tiny": lambda rng: rng.normal(size=(5, 2)),
}


@pytest.mark.parametrize("name", SERIES)
def test_memory_is_found(rng, name):
    assert sum(has_memory(SERIES[name](rng), SERIES[name](rng)) for _ in range(4)) >= 3


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_are_seldom_flagged(rng, name):
    assert sum(has_memory(INDEPENDENT[name](rng), INDEPENDENT[name](rng)) for _ in range(200)) <= 8


@pytest.mark.parametrize("levels", [1, 3, 20])
@pytest.mark.parametrize("n", [200, 10_000])
def test_a_sorted_file_has_no_memory(rng, levels, n):
    def sample():
        kind, x, centres = rng.integers(levels, size=n), rng.normal(size=n), 3 * rng.normal(size=levels)
        rows = np.c_[kind, x, x**2, x + 0.05 * rng.normal(size=n), centres[kind] + rng.normal(size=n)]
        return rows[np.lexsort([x, kind])]

    assert sum(has_memory(sample(), sample()) for _ in range(10)) <= 2


@pytest.mark.parametrize("run", [80, 3000])
def test_a_handful_of_level_changes_is_no_memory(rng, run):
    def sample():
        return np.repeat(4 * rng.normal(size=(4, 6)), run, axis=0) + rng.normal(size=(4 * run, 6))

    assert sum(has_memory(sample(), sample()) for _ in range(10)) <= 2


def test_two_of_the_paired_variables_must_be_in_order(rng):
    def count(draw):
        return sum(pair_has_memory(*draw()) for _ in range(20))

    def sorted_pair():
        x = np.sort(rng.uniform(0, 12, 300))
        return x, np.sin(x) + rng.normal(size=300) / 2

    assert count(lambda: (np.arange(300), autoregressive(rng, 300, 1, 0.7))) == 20
    assert count(lambda: (rng.normal(size=300), autoregressive(rng, 300, 1, 0.9))) <= 3
    assert count(sorted_pair) <= 3
