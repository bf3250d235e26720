import json
import pickle

import numpy as np
import pytest

import meanmap as mm
from benchmarks.sample_size import PROBLEMS
from meanmap.errors import InputError
from meanmap.kernels import Gaussian, Linear


def test_a_linear_kernel_needs_the_rows_of_the_classical_formulas():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 50_000))
    # (z₀.₉₇₅ + z₀.₈)² is 7.85.
    assert mm.sample_size(x, noise + 0.25, kernel=Linear()).n == pytest.approx(2 * 7.85 / 0.25**2, rel=0.12)
    correlated = 0.2 * x + 0.96**0.5 * noise
    found = mm.sample_size(x, correlated, test="hsic", kernel=Linear()).n
    assert found == pytest.approx(7.85 / np.arctanh(0.2) ** 2 + 3, rel=0.12)


@pytest.mark.parametrize("name", ["shift 1.5, d=2", "slope 1, d=1"])
def test_the_planned_test_has_the_power(name):
    (test, draw), rng = PROBLEMS[name], np.random.default_rng(0)
    plan = mm.sample_size(*draw(rng, 2000), test=test)
    run = mm.mmd_test if test == "mmd" else mm.hsic_test
    options = {"kernel": plan.kernel, "n_resamples": 199, "rows": "independent", "rng": rng}
    found = np.mean([run(*draw(rng, plan.n), **options).pvalue <= 0.05 for _ in range(300)])
    assert found == pytest.approx(0.8, abs=0.1)


def test_the_record():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(300, 2)), rng.normal(0.5, size=(120, 2))
    plan = mm.sample_size(x, y, power=0.9)
    assert plan.low < plan.n < plan.high
    assert plan.statistic == pytest.approx(mm.mmd2(x, y))
    assert (np.diff(plan.powers) >= 0).all()
    assert plan.n == next(n for n, power in zip(plan.sizes, plan.powers, strict=True) if power >= 0.9)
    assert mm.sample_size(x, y).n < plan.n < mm.sample_size(x, y, power=0.9, alpha=0.001).n
    assert f"{plan.n} rows a sample give 90% power" in str(plan)
    assert json.loads(json.dumps(plan.to_dict()))["n"] == pickle.loads(pickle.dumps(plan)).n == plan.n


def test_a_huge_effect_still_needs_enough_arrangements():
    x = np.random.default_rng(0).normal(size=50)
    assert mm.sample_size(x, x + 100, alpha=0.001).n >= 7
    assert mm.sample_size(np.zeros(20), np.ones(20)).n == 4


@pytest.mark.parametrize("test", ["mmd", "hsic"])
def test_a_pilot_without_an_effect_says_so(test):
    x = np.repeat(np.arange(8.0), 8)
    plan = mm.sample_size(x, np.tile(np.arange(8.0), 8), test=test)
    assert (plan.n, plan.high, plan.sizes) == (None, None, ())
    assert plan.low > 30
    assert "The pilot shows no" in str(plan)
    assert mm.sample_size(np.ones(9), np.ones(9), test=test).low is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": "t"}, "test must be"),
        ({"power": 80}, "power must be between"),
        ({"power": 0.04}, "above alpha"),
        ({"test": "hsic"}, "x has 9"),
        ({"kernel": Gaussian(), "y": [1, 2, np.nan, 4, 5]}, "missing value"),
        ({"y": [1, 2, 3]}, "at least 4"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        mm.sample_size(**{"x": np.arange(9), "y": np.arange(5), **options})
