import numpy as np
import pytest
from scipy import special

from meanmap.nulls.chisquares import log_tail


@pytest.mark.parametrize("degrees", [1, 2, 5, 40, 3000, 1e6])
def test_one_weight_is_a_chi_square_from_the_body_to_the_far_tail(degrees):
    chances = np.array([1 - 1e-9, 0.999, 0.9, 0.6, 0.5, 0.4, 0.3, 0.05, 1e-3, 1e-6, 1e-20, 1e-80, 1e-300])
    values = special.chdtri(degrees, chances)
    assert np.exp(log_tail(3e-7 * values, 3e-7, degrees)) == pytest.approx(chances, rel=1e-5, abs=0)


def test_distinct_weights_of_two_degrees_are_a_mixture_of_exponentials():
    weights, values = np.array([3.0, 1.0, 0.2, 0.01]), np.geomspace(0.5, 2000, 300)
    shares = np.array([np.prod(w / (w - weights[weights != w])) for w in weights])
    terms = shares * np.exp(-values[:, None] / (2 * weights))
    assert np.exp(log_tail(values, weights, 2)) == pytest.approx(terms.sum(axis=1), rel=1e-5, abs=0)


@pytest.mark.parametrize("spread", [1e-3, 0.3, 3, 30])
def test_a_nearly_normal_term_beside_a_large_weight(spread):
    degrees = 8e6
    weight = spread / (2 * degrees) ** 0.5
    offsets = np.array([-2, -0.5, 0, 0.3, 1, 3, 6, 12]) * (4 + spread**2) ** 0.5 + 2
    values = (weight * degrees + offsets).clip(0)
    # An exponential variable plus a gamma one, by conditioning on the latter.
    below = special.gammainc(degrees / 2, values * (1 - weight) / (2 * weight))
    tilted = np.exp(-values / 2 - degrees / 2 * np.log1p(-weight) + np.log(below.clip(1e-320)))
    expected = special.chdtrc(degrees, values / weight) + tilted * (below > 0)
    assert np.exp(log_tail(values, [1, weight], [2, degrees])) == pytest.approx(expected, rel=1e-4, abs=0)


def test_ends_and_shapes():
    logs = log_tail([[-1.0, 0.0], [np.nan, np.inf]], [1.0, 0.5, 0.0])
    assert logs[0].tolist() == [0, 0]
    assert np.isnan(logs[1, 0])
    assert logs[1, 1] < -1e9
    assert log_tail(2.0, [0.0]) == 0
    assert log_tail(1e5, [1.0]) == pytest.approx(np.log(2) + special.log_ndtr(-(1e5**0.5)), abs=1e-4)
