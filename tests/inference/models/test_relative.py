import numpy as np
import pytest
from scipy.signal import lfilter

import meanmap as mm
from meanmap.kernels import Linear


def test_the_statistic_is_the_difference_under_one_kernel():
    rng = np.random.default_rng(0)
    real, a, b = (rng.normal(mean, 1, (n, 2)) for mean, n in [(0, 300), (0.2, 120), (0.9, 400)])
    result = mm.relative_test(real, a, b, labels=("data", "A", "B"), rng=0)
    near, far = (mm.mmd2(real, rows, kernel=result.kernel) for rows in (a, b))
    assert result.statistic == pytest.approx(far - near)
    assert str(result).startswith("Closer: A is closer to data than B is.")
    assert result.to_dict()["verdict"] == "closer"
    swapped = mm.relative_test(real, b, a, rng=0)
    assert swapped.pvalue > 0.99
    assert "swap the two" in str(swapped)


def test_the_draws_have_the_spread_of_the_delta_method():
    real, a, b = np.random.default_rng(1).normal(size=(3, 2000))
    result = mm.relative_test(real, a + 1, b - 1, kernel=Linear(), rng=0)
    # The slopes of (b − r)² − (a − r)² in the means of r, a and b are 4, −2 and −2.
    assert np.std(result.null_distribution) == pytest.approx(np.sqrt(24 / 2000), rel=0.15)


def independent(rng):
    return rng.normal(size=(40, 2)), {}


def chained(rng):
    return lfilter([0.6], [1, -0.8], rng.normal(size=(300, 2)), axis=0), {}


def grouped(rng):
    return rng.normal(size=(20, 2)).repeat(5, axis=0) + rng.normal(0, 0.1, (100, 2)), {
        "groups": np.arange(300) // 5
    }


@pytest.mark.parametrize("make", [independent, chained, grouped])
def test_the_level_holds_when_both_are_equally_far(make):
    rng, alarms = np.random.default_rng(2), 0
    for _ in range(20):
        (real, options), (a, _), (b, _) = make(rng), make(rng), make(rng)
        alarms += mm.relative_test(real, a + 0.7, b - 0.7, rng=rng, **options).pvalue <= 0.05
    assert alarms <= 3


def test_equal_and_tiny_samples():
    assert mm.relative_test(*np.ones((3, 10)), rng=0).pvalue == 1
    with pytest.raises(mm.InputError, match="b has 3 rows"):
        mm.relative_test(range(9), range(8), range(3))
