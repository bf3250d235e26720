import numpy as np
import pytest

import meanmap as mm
from meanmap.kernels import Gaussian, InverseMultiquadric, Spectrum


def textbook(gram, embedding, n):
    """Greedy steps and one round of swaps, each by the whole objective."""

    def best(others):
        free = [i for i in range(len(gram)) if i not in others]
        sets = [[*others, i] for i in free]
        return free[np.argmin([gram[np.ix_(s, s)].mean() - 2 * embedding[s].mean() for s in sets])]

    chosen = []
    for _ in range(n):
        chosen.append(best(chosen))
    for step in range(n):
        chosen[step] = best(chosen[:step] + chosen[step + 1 :])
    return sorted(chosen)


def test_herding_takes_the_textbook_steps():
    x, kernel = np.random.default_rng(0).normal(size=(60, 2)), Gaussian(0.8)
    assert mm.thin(x, 7, kernel).tolist() == textbook(kernel(x), kernel(x).mean(axis=0), 7)


@pytest.mark.parametrize(("count", "n"), [(20_000, 50), (3000, 1100)])
def test_large_samples_and_choices_beat_random_rows(count, n):
    rng = np.random.default_rng(1)
    x, kernel = rng.normal(size=(count, 2)), Gaussian(1.0)
    rows, grid = mm.thin(x, n, kernel), rng.normal(size=(50, 2))
    assert len(set(rows)) == n
    errors = [
        np.linalg.norm(kernel(grid, x[some]).mean(axis=1) - kernel(grid, x).mean(axis=1))
        for some in (rows, rng.choice(count, n, replace=False))
    ]
    assert errors[0] < errors[1] / 5


def test_a_mixed_table_keeps_its_shares_and_its_gaps():
    rng = np.random.default_rng(2)
    kind, size = rng.choice(["a", "b", "c"], 1000, p=[0.7, 0.2, 0.1]), rng.lognormal(size=1000)
    size[:200] = np.nan
    rows = mm.thin({"kind": kind, "size": size}, 40)
    assert [np.mean(kind[rows] == each) for each in "abc"] == pytest.approx([0.7, 0.2, 0.1], abs=0.04)
    assert np.isnan(size[rows]).mean() == pytest.approx(0.2, abs=0.03)


def test_the_order_of_the_rows_does_not_matter():
    rng = np.random.default_rng(3)
    x, order = rng.normal(size=(300, 3)), rng.permutation(300)
    assert sorted(order[mm.thin(x[order], 20)]) == mm.thin(x, 20).tolist()


def test_a_score_passes_over_rows_that_the_model_would_not_draw():
    rng = np.random.default_rng(4)
    x, kernel = np.concat([rng.normal(6, 1, (700, 2)), rng.normal(size=(300, 2))]), InverseMultiquadric(1.0)
    rows = mm.thin(x, 30, score=lambda x: -x)
    assert rows.min() >= 700
    ours, plain = (mm.ksd2(x[r], -x[r], kernel=kernel, estimator="biased") for r in (rows, slice(-30, None)))
    assert ours < plain / 2


def test_copies_strings_and_the_whole_sample():
    assert len(set(mm.thin(np.ones((9, 2)), 4))) == 4
    assert mm.thin([3.0, 1.0, 2.0], 3).tolist() == [0, 1, 2]
    words = ["aaaa", "aaab", "baaa", "zzzz", "zzzy", "yzzz"]
    assert (mm.thin(words, 2, Spectrum(2)) // 3).tolist() == [0, 1]


@pytest.mark.parametrize(("n", "message"), [(4, "only 3 rows"), (0, "at least 1"), (0.5, "whole number")])
def test_a_count_out_of_range(n, message):
    with pytest.raises(mm.MeanmapError, match=message):
        mm.thin([1.0, 2.0, 3.0], n)


def test_the_default_follows_a_skewed_column_at_every_scale():
    x = np.random.default_rng(5).lognormal(size=2000)
    ranks = np.sort(x.argsort().argsort()[mm.thin(x, 100)]) / 2000
    assert abs(ranks - (np.arange(100) + 0.5) / 100).max() < 0.02
