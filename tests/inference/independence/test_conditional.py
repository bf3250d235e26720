import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from benchmarks.conditional import PROBLEMS, additive, draw
from benchmarks.hard_pairs import NULLS
from meanmap.data.convert import as_sample
from meanmap.errors import InputError
from meanmap.inference.independence import regression
from meanmap.inference.independence.basis import Conditions
from meanmap.kernels import Gaussian, Linear
from meanmap.rows.structure import Structure
from tests.shared import data_file


def alarms(make, runs, **options):
    tests = (mm.hsic_test(x, y, given=z, rng=0, **options) for x, y, z in map(make, range(runs)))
    return np.mean([test.pvalue <= 0.05 for test in tests])


def test_bill_depth_and_length_given_species():
    penguins = pd.read_csv(data_file("penguins.csv"))
    result = mm.hsic_test(
        penguins[["bill_depth_mm", "species"]], penguins["bill_length_mm"], given="species", rng=0
    )
    assert (result.verdict, result.rows) == ("dependent", "independent")
    assert "given species" in str(result)
    assert "approximate" not in str(result)


@pytest.mark.parametrize("names", [np.array(["a", "b", "c"]), np.array([4, 7, 9])])
def test_levels_take_the_exact_route(names):
    rng = np.random.default_rng(0)
    level = rng.integers(3, size=200)
    x, y = 3 * level + rng.normal(size=(2, 200))
    result = mm.hsic_test(x, y, given=names[level], rng=0)
    assert result.pvalue == mm.hsic_test(x, y, strata=level, rng=0).pvalue
    assert mm.hsic_test(x, y, rng=0).pvalue == 0.0005 < result.pvalue
    other = rng.integers(2, size=200)
    both = mm.hsic_test(x, y, given=names[level], strata=other, rng=0)
    assert both.pvalue == mm.hsic_test(x, y, strata=2 * level + other, rng=0).pvalue


def test_level_and_power():
    """Of 120 runs, a rate of 5% exceeds 10% once in 140 times, and one of 15% does nine times in ten."""

    def make(seed, link=0):
        return draw(PROBLEMS[seed % 3], 200, 1 + 4 * (seed % 2), link, seed)

    assert alarms(make, 120) <= 0.1
    assert alarms(lambda seed: make(seed, 0.6), 18) >= 0.75


@pytest.mark.parametrize("method", ["permutation", "pearson", "gamma", "spectral"])
def test_named_kernels_and_approximate_nulls(method):
    options = {"kernel": Gaussian(), "method": method}
    assert alarms(lambda seed: draw(additive, 200, 1, 0, seed), 20, **options) <= 0.2
    assert alarms(lambda seed: draw(additive, 200, 1, 0.6, seed), 3, **options) == 1


def test_linear_kernels_measure_the_squared_partial_covariance():
    z, a, b = np.random.default_rng(1).normal(size=(3, 3000))
    result = mm.hsic_test(np.sin(2 * z) + a, z**2 + 0.6 * a + 0.8 * b, given=z, kernel=Linear(), rng=0)
    # The spline takes about 40 of the rows' degrees of freedom.
    covariance = np.mean(a * (0.6 * a + 0.8 * b)) * (1 - 40 / 3000)
    assert result.statistic == pytest.approx(covariance**2, rel=0.03)
    interval = pickle.loads(pickle.dumps(result)).confidence_interval(0.999, of="effect")
    assert 0.25 < interval.low < 0.36 < interval.high < 0.47
    assert "null is approximate" in str(result)


def test_a_relation_whose_sign_follows_the_condition():
    z, x, noise = np.random.default_rng(2).normal(size=(3, 300))
    result = mm.hsic_test(x, np.tanh(2 * z) * x + noise, given=z, rng=0)
    assert (result.pvalue, result.view) == (0.0005, "a relation that varies with the conditions")


def test_mixed_conditions_with_many_levels():
    def make(seed):
        rng = np.random.default_rng(seed)
        site, kind, z = rng.integers(100, size=600), rng.integers(3, size=600), rng.normal(size=600)
        shared = 2 * rng.normal(size=100)[site] + kind * z
        conditions = {"site": [f"s{i}" for i in site], "kind": np.array(list("abc"))[kind], "z": z}
        return *(shared + rng.normal(size=(2, 600))), conditions

    assert alarms(make, 30) <= 0.17


def test_walks_and_groups_raise_no_false_alarms_unless_they_are_called_independent():
    groups = np.repeat(np.arange(40), 8)

    def walks(seed):
        z, a, b = np.random.default_rng(seed).normal(size=(3, 320)).cumsum(axis=1)
        return z + a, z + b, z

    def clusters(seed):
        rng = np.random.default_rng(seed)
        z = rng.normal(size=320)
        return *(z + rng.normal(size=(2, 40))[:, groups] + rng.normal(size=(2, 320)) / 4), z

    assert alarms(walks, 20) <= 0.2 < alarms(walks, 10, rows="independent")
    assert alarms(clusters, 20, groups=groups) <= 0.2 < alarms(clusters, 10, rows="independent")


def test_what_the_conditions_determine_depends_on_nothing():
    z, y = np.random.default_rng(3).normal(size=(2, 200))
    assert mm.hsic_test(np.ones(200), y, given=z, rng=0).pvalue == 1

    def make(seed):
        z = np.random.default_rng(seed).normal(size=300)
        return np.sin(z), z**2, z

    assert alarms(make, 20) <= 0.2
    # Noise that is small beside the conditions' effect is still noise.
    assert mm.hsic_test(z + y / 1000, z**2 + y / 1000, given=z, rng=0).pvalue == 0.0005


def test_regression_is_ridge_with_a_mean_for_each_level_whether_paged_or_held(monkeypatch):
    rng = np.random.default_rng(4)
    values, levels, others = rng.normal(size=(150, 2)), np.arange(150) % 4, rng.integers(5, size=150)
    features = np.sin(values) + levels[:, None] + rng.normal(size=(150, 2))
    conditions = replace(Conditions.of(as_sample(values)), categories=(others,))
    held = regression.Regression(conditions, Structure(strata=levels), 20)
    monkeypatch.setattr(regression, "_HELD_CELLS", 0)
    monkeypatch.setattr(regression, "_PAGE_ROWS", 40)
    paged = regression.Regression(conditions, Structure(strata=levels), 20)
    design = np.hstack([held.basis(slice(None)), np.eye(4)[levels], np.eye(5)[others, 1:]])
    penalty = np.diag([0.5] * held.width + [0] * 8)
    expected = features - design @ np.linalg.solve(design.T @ design + penalty, design.T @ features)
    assert held.freedom == 150 - 8
    for each in (held, paged):
        np.testing.assert_allclose(each.residuals(features, 0.5), expected, atol=1e-4)


def test_further_terms_are_fitted_jointly_and_without_a_penalty():
    rng = np.random.default_rng(6)
    values, terms, features = rng.normal(size=(150, 2)), rng.normal(size=(150, 5)), rng.normal(size=(150, 2))
    ridge = regression.Regression(Conditions.of(as_sample(values)), Structure(), 20)
    fit = regression.Extended.of(ridge, regression.Fit(ridge.residuals(features, 0.5), 0.5))
    fit = fit.with_terms(terms[:, :2]).with_terms(terms[:, 1:])
    design = np.hstack([ridge.basis(slice(None)), np.ones((150, 1)), terms])
    penalty = np.diag([0.5] * ridge.width + [0] * 6)
    expected = features - design @ np.linalg.solve(design.T @ design + penalty, design.T @ features)
    np.testing.assert_allclose(fit.residuals, expected, atol=1e-4)


@pytest.mark.parametrize(
    "name", ["a jump at a sphere", "a jump where signs differ", "tanh of a sum of 5", "exp of a sum of 3"]
)
def test_effects_that_bend_along_several_conditions(name):
    """A smooth fit alone alarms in nine runs of ten."""
    assert sum(NULLS[f"given: {name}"](np.random.default_rng(run)) for run in range(10)) <= 3


@pytest.mark.parametrize("seed", range(6))
def test_bends_survive_tied_and_repeated_conditions(seed):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, 24 + 60 * seed))
    z = [np.c_[a, a], np.c_[a, a > 2, b.round()], np.c_[a, b] ** 5][seed % 3]
    x = 3.0 * (a + b > 0) + noise * (seed > 2)
    assert 0 < mm.hsic_test(x, np.exp(3 * x), given=z, rng=0).pvalue <= 1


def test_gaps_and_bad_input():
    x, y, z = np.random.default_rng(5).normal(size=(3, 60))
    gappy = np.append(np.nan, z[1:])
    for conditions in (gappy, np.sign(gappy)):
        assert mm.hsic_test(x, y, given=conditions, rng=0).sizes == (59, 59)
        with pytest.raises(InputError, match="missing value"):
            mm.hsic_test(x, y, given=conditions, nan_policy="raise")
    with pytest.raises(InputError, match="given has 59 rows"):
        mm.hsic_test(x, y, given=z[1:])
    with pytest.raises(InputError, match="at least 20"):
        mm.hsic_test(x[:9], y[:9], given=z[:9])
    with pytest.raises(InputError, match="no column 'age'"):
        mm.hsic_test({"a": x}, {"b": y}, given="age")
