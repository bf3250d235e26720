import pickle

import numpy as np
import pytest
from scipy.signal import lfilter

import meanmap as mm
from meanmap.kernels import Gaussian


def chain(rng, count=400):
    return lfilter([0.6], [1, -0.8], rng.normal(size=(count + 30, 2)), axis=0)[30:]


def pvalue(x, rng, **options):
    return mm.ksd_test(x, -x, rng=rng, **options).pvalue


@pytest.mark.parametrize("make", [lambda rng: rng.normal(size=(80, 2)), chain], ids=["independent", "chain"])
def test_the_level_holds(make):
    rng = np.random.default_rng(0)
    assert sum(pvalue(make(rng), rng) <= 0.05 for _ in range(25)) <= 4


def test_a_chain_is_noticed_and_its_misfit_found():
    x = chain(np.random.default_rng(1), 1000) + 0.6
    result = mm.ksd_test(x, -x, rng=0)
    assert (result.rows, result.verdict) == ("series", "differ")
    assert result.statistic == pytest.approx(mm.ksd2(x, -x))


def test_the_search_finds_one_column_of_many_and_fine_detail():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(200, 30)) + 0.45 * np.eye(30)[7]
    assert mm.ksd_test(x, -x, rng=0).view == "the centre of column 7"
    assert pvalue(rng.normal(size=300).round(), rng, rows="independent") < 0.02


def test_features_give_about_the_same_statistic():
    x = np.random.default_rng(3).normal(0.4, 1, (600, 2))
    full, rough = (
        mm.ksd_test(x, -x, kernel=Gaussian(1.5), approximation=a, rng=0) for a in (None, "nystrom")
    )
    assert rough.statistic == pytest.approx(full.statistic, rel=0.05)
    assert (rough.approximation, rough.verdict) == ("nystrom", "differ")


def test_importance_weights_mend_a_proposal():
    rng = np.random.default_rng(4)
    samples = rng.normal(0, 1.5, (8, 300))
    assert max(pvalue(x, rng) for x in samples) <= 0.01
    assert sum(pvalue(x, rng, weights=np.exp(x**2 / 4.5 - x**2 / 2)) <= 0.05 for x in samples) <= 2


def test_the_result_prints_pickles_and_reports(tmp_path):
    x = np.random.default_rng(5).normal(1, 1, 60)
    result = pickle.loads(pickle.dumps(mm.ksd_test(x, lambda rows: -rows, rng=0)))
    assert str(result).startswith("Different: x departs from the model.")
    assert result.to_dict()["test"] == "ksd"
    result.report(tmp_path / "fit.html")
    assert mm.ksd_test([1.0, 2.0], [-1.0, -2.0]).verdict == "cannot tell"
