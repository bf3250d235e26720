import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import meanmap as mm
from meanmap.errors import InputError
from meanmap.inference.two_sample.pairs import holm
from meanmap.kernels import Gaussian


@pytest.fixture(scope="module")
def table():
    grade = np.repeat([2, 10, 7], [60, 40, 50])
    return pd.DataFrame(
        {"grade": grade, "depth": np.random.default_rng(0).normal(size=150) + 2 * (grade == 7)}
    )


def test_pairs_are_keyed_by_level_in_either_order(table):
    result = pickle.loads(pickle.dumps(mm.compare(table, "grade", rng=0)))
    assert set(result.pairs) == {(2, 7), (7, 10), (2, 10)}
    assert result.pairs[7, 2] is result.pairs[2, 7]
    assert result.pairs[10, 7].pvalue == 0.0015 < 0.05 < result.pairs[2, 10].pvalue
    assert (2, 3) not in result.pairs
    assert "Pairs that differ (2 of 3)" in str(result)
    assert json.loads(json.dumps(result.to_dict()))["pairs"][-1]["labels"] == ["grade = 2", "grade = 10"]


def test_the_order_of_levels_and_rows_does_not_matter(table):
    pairs = mm.compare(table, "grade", rng=0).pairs
    turned = mm.compare(table, "grade", [10, 2, 7], workers=1, rng=0).pairs
    shuffled = mm.compare(table.sample(frac=1, random_state=0), "grade", rng=0).pairs
    for key, pair in pairs.items():
        assert (turned[key].labels, turned[key].pvalue) == (pair.labels, pair.pvalue)
        assert shuffled[key].effect == pytest.approx(pair.effect, rel=1e-4)
        # A large p-value rests on 255 draws, so two of them differ with a standard error of 0.044.
        assert shuffled[key].pvalue == pytest.approx(pair.pvalue, abs=0.15 if pair.pvalue > 0.3 else 0.01)


def test_a_named_kernel_is_fitted_once():
    x, y, z = np.random.default_rng(1).normal(size=(3, 40)) * [[1], [2], [9]]
    result = mm.mmd_test(x, y, z, kernel=Gaussian(), rng=0)
    assert result.pairs["y", "x"].statistic == pytest.approx(mm.mmd2(x, y, kernel=result.kernel), rel=1e-4)


def test_many_pairs_get_the_draws_that_the_adjustment_needs():
    samples = np.random.default_rng(2).normal(size=(8, 30)) + 4 * np.arange(8)[:, None]
    result = mm.mmd_test(*samples, kernel=Gaussian(2), n_resamples=99, rng=0)
    assert max(pair.pvalue for pair in result.pairs.values()) <= 0.04
    assert "and 20 more" in str(result)


def test_the_pairs_of_very_many_samples_wait_until_asked_for():
    samples = np.random.default_rng(3).normal(size=(40, 10)) + np.arange(40)[:, None]
    result = mm.mmd_test(*samples, rng=0)
    assert result.to_dict()["pairs"] is None
    assert ".pairs" in str(result)


def test_pairs_of_series_and_strata_keep_their_structure():
    rng = np.random.default_rng(4)
    result = mm.mmd_test(*signal.lfilter([1], [1, -0.95], rng.normal(size=(4, 600))), rng=0)
    assert result.rows == "series"
    assert min(pair.pvalue for pair in result.pairs.values()) > 0.01
    strata = [(rng.uniform(size=150) < share).astype(int) for share in (0.2, 0.5, 0.8)]
    samples = [5 * each + rng.normal(size=150) for each in strata]
    assert mm.mmd_test(*samples, rng=0).pairs["x", "z"].pvalue < 0.01
    assert mm.mmd_test(*samples, strata=strata, rng=0).pairs["x", "z"].pvalue > 0.01


def test_holm():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.005, 0.9])), [0.09, 0.04, 0.09, 0.025, 0.9])


def test_variables_have_no_pairs(table):
    with pytest.raises(InputError, match="comparison of samples"):
        _ = mm.hsic_test(table["grade"], table["depth"], rng=0).pairs
