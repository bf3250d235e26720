"""The groups of draws, the search over views and the step-down adjustment."""

import pickle
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chi2

import meanmap as mm
from meanmap.nulls.adaptive import Curves, Panel, View
from meanmap.nulls.multipliers import Signs
from meanmap.nulls.permutation import Shuffles
from meanmap.options import Options


def panel(values, **options):
    """Each column's mean against 0, by signs."""
    view = View(
        lambda signs: (signs @ values).T ** 2, np.ones(values.shape[1]), 1e-9, lambda i: (i, None), 1, 1
    )
    return Panel([view], np.asarray, Signs(len(values)), Options(**options))


@pytest.mark.parametrize("group", [Shuffles(np.array([1, 0, 1, 0, 1]), np.arange(5)), Signs(4)])
def test_draws_are_uniform_over_the_listed_ones(group):
    draws = group.draw(12_000, np.random.default_rng(0))
    counts = Counter(map(tuple, draws * draws[:, :1] if isinstance(group, Signs) else draws))
    assert set(counts) == set(map(tuple, np.concat([group.given, group.others()])))
    assert len(counts) == group.count
    expected = 12_000 / group.count
    assert sum((count - expected) ** 2 / expected for count in counts.values()) < 35


def test_evidence_is_about_the_log_tail_and_an_extreme_value_stays_extreme():
    statistics = np.random.default_rng(1).chisquare(4, (1, 4000)).astype(np.float32)
    statistics[0, 0] = 1e4
    marks = np.array([[9.5, 18.5]], np.float32)
    evidence = Curves.of(statistics, np.zeros(1)).evidence(np.c_[marks, 1e4].astype(np.float32))[0]
    assert evidence[:2] == pytest.approx(-chi2.logsf(marks[0], 4), abs=1.3)
    assert evidence[2] > 1000


def test_the_rank_is_exact_over_a_whole_group():
    """Each sign pattern of one data set is as likely, so their p-values must be uniform."""
    values, group = np.random.default_rng(2).exponential(size=(6, 3)), Signs(6)
    patterns = np.concat([group.given, group.others()])
    pvalues = np.array([panel(values * signs[:, None]).rank()[0].pvalue for signs in patterns])
    for count in range(1, 33):
        assert (pvalues <= count / 32).sum() <= count
    assert pvalues.min() <= 2 / 32


def test_the_search_names_the_member_that_saw_it_and_holds_its_level():
    def ranked(run, shift):
        values = np.random.default_rng(run).normal(size=(30, 8)) + shift * (np.arange(8) == 5)
        return panel(values, seed=run).rank()

    ranking, (member, _) = ranked(0, 2)
    assert (ranking.pvalue, member) == (0.0005, 5)
    assert 12 <= sum(ranked(run, 0)[0].pvalue <= 0.05 for run in range(500)) <= 40


def test_step_down_pvalues_follow_westfall_and_young():
    values = np.random.default_rng(3).normal(size=(40, 4)) + np.array([0.7, 0.4, 0, 0])
    searched, each = panel(values, n_resamples=199), np.arange(4)
    evidence = searched.resampler.scores(searched.evidence)
    order, expected, largest = np.argsort(-evidence[:, 0]), np.empty(4), 0
    for step, member in enumerate(order):
        largest = max(largest, np.mean(evidence[order[step:]].max(axis=0) >= evidence[member, 0] - 1e-3))
        expected[member] = largest
    assert searched.adjusted_pvalues(each, np.ones(4), 4) == pytest.approx(expected, abs=0.011)


def test_a_search_that_stopped_early_gives_its_whole_null_on_demand():
    x = np.random.default_rng(4).normal(size=(100, 2))
    result = pickle.loads(pickle.dumps(mm.mmd_test(x, x[::-1] + 0.01, rng=0)))
    assert (len(result.null.made), result.pvalue_floor, result.to_dict()["n_resamples"]) == (
        255,
        0.0005,
        1999,
    )
    assert len(result.null_distribution) == 1999
    assert result.null_distribution[:255] == pytest.approx(result.null.made, abs=1e-4)
    assert result.score < result.threshold()
