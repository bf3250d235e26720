"""Embeddings as functions: the identities of their space, for every kernel."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from meanmap import embed
from meanmap.errors import MeanmapError
from meanmap.kernels import Automatic, Delta, Gaussian, Linear
from tests.kernels.catalogue import CASES, take
from tests.shared import reference_cases, reference_kernel, reference_sample


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def test_the_value_is_the_weighted_mean_of_the_kernel(case):
    x, t, weights = case.rows(11), case.rows(4, seed=1), np.arange(11.0)
    mu = embed(x, case.kernel, weights)
    assert_allclose(mu.weights, weights / 55)
    assert_allclose(mu(t), weights @ case.gram(x, t) / 55, atol=1e-12)


def test_mean_trick_and_reproducing_property(case):
    x, t = case.rows(11), case.rows(1, seed=1)
    f = 2 * embed(case.rows(5, seed=2), case.kernel) - embed(case.rows(7, seed=3), case.kernel) / 4
    assert embed(x, case.kernel).inner(f) == pytest.approx(f(x).mean())
    assert f.inner(embed(t, case.kernel)) == pytest.approx(f(t)[0])


def test_the_distance_is_the_mmd_and_the_witness_attains_it(case):
    x, y = case.rows(11), case.rows(8, seed=1)
    difference = embed(x, case.kernel) - embed(y, case.kernel)
    squared = case.gram(x).mean() + case.gram(y).mean() - 2 * case.gram(x, y).mean()
    assert difference.norm() ** 2 == pytest.approx(squared, rel=1e-10)
    witness = difference / difference.norm()
    assert witness(x).mean() - witness(y).mean() == pytest.approx(squared**0.5, rel=1e-10)


def test_a_sample_is_at_distance_zero_from_its_own_rows_reordered(case):
    x = case.rows(23)
    twice = take(x, np.random.default_rng(0).permutation(46) % 23)
    assert (embed(x, case.kernel) - embed(twice, case.kernel)).norm() == 0


def test_a_single_row_gives_a_number(case):
    x = case.rows(6)
    mu = pickle.loads(pickle.dumps(embed(x, case.kernel)))
    single = x[2][0] if np.shape(x[2]) == (1,) else x[2]
    assert isinstance(mu(single), float)
    assert mu(single) == pytest.approx(mu(x)[2])


def test_nystrom_with_every_row_as_a_landmark_is_exact(case):
    x = case.rows(12)
    exact, low = embed(x, case.kernel), embed(x, case.kernel, approximation="nystrom", rank=12)
    assert (exact - low).norm() < 1e-4 * exact.norm()


def test_only_a_linear_embedding_is_the_kernel_at_the_mean():
    x, t = CASES["linear"].rows(9), CASES["linear"].rows(3, seed=1)
    assert_allclose(embed(x, Linear())(t), t @ x.mean(axis=0))
    assert abs(embed(x, Gaussian(1.0))(t) - Gaussian(1.0)(t, [x.mean(axis=0)])[:, 0]).min() > 1e-3


def test_an_offset_costs_a_linear_difference_no_digits():
    difference = embed(1.7e9 + np.array([0, 2]), Linear()) - embed(1.7e9 + np.array([3, 5, 7]), Linear())
    assert difference.norm() == pytest.approx(4)
    assert np.diff(difference(1.7e9 + np.array([0, 1]))).item() == pytest.approx(-4, rel=1e-5)


def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"mass": rng.normal(4000, 500, 20), "fruit": ["fig", "kiwi"] * 10, "size": rng.random(20)}
    )


@pytest.mark.parametrize("approximation", [None, "nystrom", "fourier"])
@pytest.mark.parametrize("kernel", [None, Gaussian().on("mass") * Delta().on("fruit")])
def test_tables_match_by_name(kernel, approximation):
    x = table()
    mu = embed(x, kernel, approximation=approximation)
    wanted = mu(x)
    assert_allclose(mu(x[["size", "fruit", "mass"]].assign(extra="ignored")), wanted)
    assert_allclose(mu(pl.DataFrame(x.to_dict("list"))[1:2]), wanted[1:2])
    for row in (x.iloc[3], x.iloc[3][::-1], x.iloc[3].to_dict(), x.iloc[3].tolist()):
        assert mu(row) == pytest.approx(wanted[3])
    assert_allclose((mu + mu)(x.to_numpy()), 2 * wanted)
    with pytest.raises(MeanmapError, match="'mass'"):
        mu(x.drop(columns="mass"))


def test_new_levels_and_missing_values():
    x = table()
    mu, new = embed(x), x[:2].assign(fruit=["sloe", None], size=[np.nan, 0.5])
    assert_allclose(mu(new), mu.kernel(new, x).mean(axis=1))
    with pytest.raises(MeanmapError, match="'size', row 0"):
        embed(x, Gaussian().on("size"))(new)


def test_an_embedding_keeps_its_own_rows():
    x = np.array([0.0, 2.0])
    mu = embed(x, Linear())
    x += 1
    assert mu(1.0) == 1


def test_arithmetic():
    f, g = embed([1.0], Linear()), embed([5.0], Linear())
    assert (np.float64(2) * f - g / 5 + -f * 3)(1.0) == -2
    assert sum([f, g])(1.0) == 6
    for wrong in (lambda: f * g, lambda: f + 1, lambda: np.ones(2) * f, lambda: f.inner(1.0)):
        with pytest.raises(TypeError):
            wrong()


@pytest.mark.parametrize(
    "other",
    [
        lambda: embed([0.0, 3.0], Gaussian()),
        lambda: embed([0.0, 1.0], Automatic()),
        lambda: embed([0.0, 1.0], Gaussian(), approximation="fourier"),
        lambda: embed([[0.0, 1.0]], Gaussian(1.0)),
    ],
)
def test_functions_of_different_spaces_do_not_mix(other):
    f = embed([0.0, 1.0], Gaussian())
    for combine in (f.inner, f.__add__, f.__sub__):
        with pytest.raises(MeanmapError):
            combine(other())


@pytest.mark.parametrize(("approximation", "rank", "error"), [("nystrom", 64, 1e-3), ("fourier", 4096, 0.1)])
def test_low_rank_distances_are_near_the_exact_one(approximation, rank, error):
    rng, kernel = np.random.default_rng(0), Gaussian(1.5)
    x, y = rng.normal(size=(900, 2)), rng.normal(0.5, size=(700, 2))
    f, g = (embed(rows, kernel, approximation=approximation, rank=rank) for rows in (x, y))
    assert len(f.weights) == rank
    assert (f - g).norm() == pytest.approx((embed(x, kernel) - embed(y, kernel)).norm(), rel=error)
    assert f.inner(g) == pytest.approx(g(x).mean(), rel=1e-4)


def test_auto_approximates_only_what_is_costly(monkeypatch):
    x = CASES["gaussian"].rows(400)
    assert len(embed(x, approximation="auto", rank=10).weights) == 400
    monkeypatch.setattr("meanmap.engine.approximation.FULL_WORK", 1e3)
    assert len(embed(x, approximation="auto", rank=10).weights) == 10
    assert len(embed(x, Linear(), approximation="auto", rank=10).weights) == 400


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 2]}, "each of the 3 rows"),
        ({"weights": [1, -1, 0]}, "positive sum"),
        ({"weights": [1, np.nan, 0]}, "row 1"),
        ({"rank": 2}, "needs approximation"),
        ({"approximation": "svd"}, "approximation must"),
        ({"approximation": "fourier", "rng": "seed"}, "rng"),
        ({"kernel": "rbf"}, "kernel must"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(MeanmapError, match=message):
        embed([1.0, 2.0, 3.0], **options)


@pytest.mark.parametrize("known", reference_cases("mean_embedding"))
def test_values_of_other_programs(known):
    mu = embed(reference_sample(known["x"]), reference_kernel(known["kernel_x"]))
    assert mu(reference_sample(known["y"]))[0] == pytest.approx(known["value"], abs=known["abs_tol"], rel=0)
