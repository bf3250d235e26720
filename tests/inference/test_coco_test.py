import json
import pickle
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from meanmap import coco, coco_test, hsic
from meanmap.data.convert import from_matrix
from meanmap.errors import MeanmapError
from meanmap.inference.independence.coco_draws import RowCoco, TableCoco
from meanmap.kernels import Energy, Gaussian, Linear
from meanmap.rows.blocks import Blocks


def dependent(n, width=1, seed=0):
    x, noise = np.random.default_rng(seed).normal(size=(2, n, width))
    return x, x**2 + noise


@pytest.mark.parametrize(("n", "width"), [(20, 1), (50, 2), (203, 1), (203, 5), (3001, 1)])
@pytest.mark.parametrize("kernel", [None, Linear()], ids=repr)
def test_the_statistic_is_coco(n, width, kernel):
    x, y = dependent(n, width)
    result = coco_test(x, y, kernel=kernel, n_resamples=19, rng=0)
    assert (result.test, result.approximation, result.score) == ("coco", None, result.statistic)
    assert result.statistic == pytest.approx(coco(x, y, kernel).value, rel=1e-9)
    assert result.effect == pytest.approx(max(hsic(x, y, kernel=kernel, normalize=True), 0), abs=1e-4)


def test_few_rows_are_enumerated():
    x, y = dependent(5)
    every = np.array([coco(x, y[list(order)], Energy()).value for order in permutations(range(5))])
    result = coco_test(x, y, kernel=Energy(), rng=0)
    assert_allclose(np.sort([result.score, *result.null_distribution]), np.sort(every), rtol=1e-9)
    assert result.pvalue == np.mean(every >= every[0] - 1e-9)


@pytest.mark.parametrize("centred", [False, True])
def test_both_forms_score_each_draw_by_its_largest_singular_value(centred):
    rng = np.random.default_rng(0)
    features = [own - own.mean(axis=0) for own in (rng.normal(size=(64, 30)), rng.normal(size=(64, 7)))]
    blocks = Blocks(rng.permutation(64)[:60].reshape(6, 10), np.zeros(6, int), centred)
    partners, wanted = blocks.shuffles.draw(20, rng), []
    for draw in partners:
        f, g = (own.copy() for own in features)
        g[blocks.rows] = g[blocks.rows[draw]]
        if centred:
            f, g = (np.concat(own[blocks.rows] - own[blocks.rows].mean(axis=0)) for own in (f, g))
        wanted.append(np.linalg.norm(f.T @ g / len(f), 2))
    stored = TableCoco.of(
        [lambda rows: rows.host + 5] * 2, [from_matrix(own, "x") for own in features], blocks
    )
    assert_allclose(stored(partners), wanted, rtol=1e-10)
    assert_allclose(RowCoco.of(features, blocks)(partners), wanted, rtol=1e-10)


@pytest.mark.parametrize(
    ("n", "options"),
    [(37, {}), (101, {"approximation": "nystrom", "rank": 6}), (101, {"strata": np.arange(101) % 2})],
)
def test_false_alarms(n, options):
    rng, runs = np.random.default_rng(0), 150
    shift = 3 * options.get("strata", 0)
    pvalues = [
        coco_test(*rng.normal(size=(2, n)) + shift, n_resamples=19, rng=rng, **options).pvalue
        for _ in range(runs)
    ]
    assert np.mean(np.array(pvalues) <= 0.2) < 0.2 + 3 * np.sqrt(0.2 * 0.8 / runs)


@pytest.mark.parametrize("n", [37, 128])
def test_the_draws_are_distributed_as_those_of_plain_shuffles(n):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, n, 3))
    plain = [np.linalg.norm((x - x.mean(axis=0)).T @ rng.permutation(y) / n, 2) for _ in range(2000)]
    # Blocks tie the draws of one run together, so several runs are pooled.
    draws = [coco_test(x, y, kernel=Linear(), n_resamples=25, rng=rng).null_distribution for _ in range(40)]
    assert np.mean(np.concat(draws) > np.quantile(plain, 0.8)) == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("approximation", [None, "nystrom", "fourier"])
def test_dependence_is_found_and_a_constant_has_none(approximation):
    x, y = dependent(300)
    options = {"approximation": approximation, "n_resamples": 99, "rng": 0}
    result = coco_test(x, y, **options)
    assert (result.pvalue, result.approximation) == (0.01, approximation)
    assert coco_test(x, np.full(300, 0.3), **options).pvalue == 1


@pytest.mark.parametrize("unit", [1e-45, 1e45])
def test_units_do_not_matter(unit):
    x, y = dependent(40, 2)
    plain, scaled = (coco_test(x * u, y * u, kernel=Linear(), n_resamples=99, rng=0) for u in (1, unit))
    assert_allclose(scaled.null_distribution, plain.null_distribution * unit**2, rtol=1e-9)
    assert_allclose(coco(x * unit, y * unit, Linear()).value, scaled.statistic, rtol=1e-9)


def test_shuffles_that_all_tie():
    assert coco_test([0.0] * 9 + [0.7], [0.1, 0.3] * 5, rng=0).pvalue == 1
    assert coco_test([0.0] * 39 + [0.7], [0.1, 0.3] * 20, rng=0).pvalue == 1


def test_many_rows_move_to_features_and_say_so():
    x, y = dependent(3000, 6)
    result = coco_test(x, y, n_resamples=99, rng=0)
    assert (result.approximation, result.pvalue) == ("nystrom", 0.01)
    assert sum("Nyström" in note for note in result.notes) == 1
    assert result.statistic == pytest.approx(coco(x, y, approximation="nystrom", rank=64).value, rel=1e-6)


def test_the_result_record():
    x, y = dependent(120)
    result = pickle.loads(pickle.dumps(coco_test(x, y, kernel=Gaussian(), n_resamples=199, rng=3, workers=2)))
    again = coco_test(x, y, kernel=result.kernel, n_resamples=199, rng=result.seed, workers=1)
    assert_allclose(result.null_distribution, again.null_distribution)
    assert result.witness.norm() == pytest.approx(1)
    grid = result.witness(x, y)
    assert grid.diagonal().mean() - grid.mean() == pytest.approx(result.statistic)
    assert "COCO" in str(result)
    assert json.loads(json.dumps(result.to_dict()))["test"] == "coco"
    interval = result.confidence_interval(of="effect")
    assert interval.low < result.effect < interval.high


@pytest.mark.parametrize("slope", [0.0, 1.0])
def test_the_interval_covers_a_known_covariance(slope):
    rng, covered = np.random.default_rng(0), []
    for _ in range(40):
        x, noise = rng.normal(size=(2, 200))
        interval = coco_test(
            x, slope * x + noise, kernel=Linear(), n_resamples=99, rng=rng
        ).confidence_interval()
        covered.append(interval.low <= slope <= interval.high < slope + 1)
    assert np.mean(covered) > 0.95 - 3 * np.sqrt(0.05 * 0.95 / 40)


def test_there_is_no_approximate_null():
    with pytest.raises(MeanmapError, match="permutation"):
        coco_test(*dependent(20), method="gamma")
