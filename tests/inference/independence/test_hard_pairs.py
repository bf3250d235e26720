"""Rows that mislead: quick versions of `benchmarks.hard_pairs`."""

import numpy as np
import pytest

import meanmap as mm
from benchmarks import hard_pairs
from benchmarks.hard_pairs import ar, walk
from meanmap.inference.independence.column_tests import ColumnTests
from meanmap.kernels import Gaussian


def alarms(trial, runs):
    return sum(trial(np.random.default_rng([3, run])) for run in range(runs))


@pytest.mark.parametrize(
    "names",
    [
        [
            "one kernel: walks of 30",
            "coco: walks of 100",
            "one kernel: strata in spells",
            "hsic: AR(0.8), n = 60",
        ],
        [
            "one kernel: groups, two in a stratum",
            "one kernel: one group with half the rows",
            "coco: time against AR(0.7)",
        ],
        [
            "given: a jump of 2",
            "given: exp(2z)",
            "given: linear in a lognormal",
            "given: rare outcomes",
            "given: stores and products as integers",
        ],
        [
            "screen: patients against a label",
            "screen: groups of 1 to 40 rows",
            "screen: walks that trend",
            "screen given: a jump of 2",
        ],
    ],
    ids=["series", "groups and clocks", "conditions", "screen"],
)
def test_false_alarms(names):
    """Of 120 runs, a rate of 5% exceeds 12 once in 140 times, and one of 15% does nine times in ten."""
    assert sum(alarms(hard_pairs.NULLS[name], 120 // len(names)) for name in names) <= 12


@pytest.mark.parametrize("name", hard_pairs.CHANGES)
def test_plain_links_are_found(name):
    assert any(hard_pairs.CHANGES[name](np.random.default_rng([3, run])) for run in range(2))


@pytest.mark.parametrize("test", [mm.hsic_test, mm.coco_test])
def test_time_gives_the_order_and_labels_and_alpha_the_words(test):
    rng = np.random.default_rng(0)
    x, y, order = walk(rng, 300), walk(rng, 300), rng.permutation(300)
    ordered = test(x, y, rng=0)
    shuffled = test(
        {"t": order, "x": x[order]}, y[order], time="t", labels=["oil", "gas"], alpha=0.9999, rng=0
    )
    assert (shuffled.rows, shuffled.labels, shuffled.verdict) == ("series", ("oil", "gas"), "dependent")
    assert shuffled.pvalue == pytest.approx(ordered.pvalue, abs=0.01)
    assert "departures from their local levels" in str(shuffled)


def test_few_stretches_cannot_tell():
    x, y = (
        np.repeat(np.tile(list("ab"), 3)[: len(spells)], spells) for spells in ([150, 210, 140], [260, 240])
    )
    result = mm.hsic_test(x, y, rows="series", rng=0)
    assert result.verdict == "cannot tell"
    assert "few independent stretches" in str(result)


@pytest.mark.parametrize("options", [{}, {"kernel": Gaussian()}, {"given": np.cos(np.arange(203) ** 2)}])
def test_the_seed_moves_a_pvalue_only_by_the_error_of_the_draws(options):
    x, noise = np.random.default_rng(4).normal(size=(2, 203))
    noise -= x * (x @ noise) / (x @ x)
    pvalues = np.array([mm.hsic_test(x, 0.24 * x + noise, rng=seed, **options).pvalue for seed in range(6)])
    assert pvalues.mean() < 0.25
    assert pvalues.std() < 2.5 * (pvalues.mean() / 2000) ** 0.5


def test_a_shared_code_and_near_copies_are_named():
    rng = np.random.default_rng(5)
    x, y = rng.normal(size=(2, 500, 2))
    honest = mm.hsic_test(x, x + y, rng=0)
    knotted = mm.hsic_test(
        *(np.tile(own[:100], (5, 1)) + rng.normal(size=(500, 2)) / 100 for own in (x, y)), rows="independent"
    )
    x[::25, 0] = y[::25, 0] = -999
    assert "near-copy" in str(knotted)
    assert "code for a missing value" in str(mm.hsic_test(x, y, rows="independent", rng=0))
    assert "code for a missing value" in str(mm.screen(x, y[:, 0], rows="independent"))
    assert (honest.verdict, honest.notes) == ("dependent", ())


def test_column_tests_reuse_the_conditional_test():
    z, a, b = np.random.default_rng(6).normal(size=(3, 300))
    x, y = z**2 + a, np.sin(z) + 0.15 * a + b
    tests = ColumnTests(np.c_[x, y, z], rng=1)
    assert tests.pvalue(1, 0, [2]) == mm.hsic_test(x, y, given=z, rows="independent", rng=1).pvalue
    assert tests.pvalue(0, 2) == 0.0005
    with pytest.raises(ValueError, match="no column may be in two"):
        tests.pvalue(0, 1, [1])


def test_a_stationary_series_keeps_its_values():
    rng = np.random.default_rng(7)
    x, y = ar(rng, 600, 0.6), ar(rng, 600, 0.6)
    result = mm.hsic_test(x, x + y, rng=0)
    assert (result.rows, result.verdict) == ("series", "dependent")
    assert result.statistic == pytest.approx(mm.hsic(x, x + y, estimator="biased"))
