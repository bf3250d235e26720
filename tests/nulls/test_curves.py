import math
import pickle

import numpy as np
import pytest
from scipy import stats

from meanmap.errors import InputError
from meanmap.nulls import curves
from meanmap.nulls.cumulants import Cumulants

WEIGHTS = np.array([1.0, 0.5, 0.5, 0.1])
NULLS = {
    "gamma": curves.gamma(3.0, 2.0, -1.0),
    "pearson": curves.pearson(Cumulants(1.0, 2.0, 0.75)),
    "normal": curves.pearson(Cumulants(0.0, 1e-10, 0.0)),
    "spectral": curves.spectral(Cumulants(0.0, 2.0, 10.5 / 8), WEIGHTS),
}
each_null = pytest.mark.parametrize("null", NULLS.values(), ids=NULLS)


@each_null
@pytest.mark.parametrize("alpha", [0.9, 0.05, 1e-6, 1e-80])
def test_the_pvalue_at_the_threshold_is_alpha(null, alpha):
    assert null.pvalue(null.threshold(alpha)) == pytest.approx(alpha, rel=1e-6, abs=0)


@each_null
def test_a_pvalue_is_never_0_and_at_most_1(null):
    assert 0 < null.pvalue(1e30) < 1e-150
    assert null.pvalue(-1e30) == 1
    assert pickle.loads(pickle.dumps(null)) == null
    with pytest.raises(InputError, match="alpha"):
        null.threshold(1.0)


def test_pearson_is_scipys_type_three():
    grid = np.linspace(-3, 30, 12)
    assert NULLS["pearson"].tail(grid) == pytest.approx(stats.pearson3(0.75, 1, 2).sf(grid), rel=1e-6)


def test_a_left_skew_does_not_make_large_values_impossible():
    assert curves.pearson(Cumulants(0.0, 1.0, -2.0)).pvalue(2.0) == pytest.approx(stats.norm.sf(2), rel=0.01)


def test_the_last_term_makes_up_the_cumulants_that_the_weights_miss():
    null = NULLS["spectral"]
    weights, degrees = np.array(null.weights), np.array(null.degrees)
    assert weights[:4] == pytest.approx(WEIGHTS)
    found = null.start + weights @ degrees, 2 * weights**2 @ degrees, 8 * weights**3 @ degrees
    assert found == pytest.approx((0.0, 4.0, 10.5))


def test_no_spread_is_no_evidence():
    still = Cumulants(1.0, 1e-15, 0.0)
    for null in curves.pearson(still), curves.spectral(still, WEIGHTS), curves.gamma(0.0, 0.0):
        assert (null.pvalue(5.0), null.threshold(0.05)) == (1, math.inf)
