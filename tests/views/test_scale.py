import numpy as np
import pytest
from scipy.spatial.distance import pdist

import meanmap as mm
from meanmap.data.convert import as_sample
from meanmap.kernels import Automatic

DRAWS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "heavy": lambda rng, shape: rng.standard_cauchy(shape),
    "counts": lambda rng, shape: rng.poisson(1.0, shape) * 1.0,
}


@pytest.mark.parametrize("law", ["normal", "skewed"])
@pytest.mark.parametrize("shape", [(40, 1), (500, 1), (200, 3), (200, 20)])
def test_the_default_mmd_does_not_fall_as_a_shift_grows(law, shape):
    x, y = DRAWS[law](np.random.default_rng(0), (2, *shape))
    values = np.array([mm.mmd2(x, y + shift) for shift in (0.5, 1, 2, 3, 5, 8, 12, 20, 100, 1e4)])
    assert (values >= 0.98 * np.maximum.accumulate(values)).all(), values


@pytest.mark.parametrize("law", DRAWS)
@pytest.mark.parametrize("shape", [(6, 1), (30, 1), (300, 1), (30, 2), (300, 10)])
def test_the_bandwidth_of_ordinary_data_is_the_median(law, shape):
    for seed in range(5):
        rows = as_sample(DRAWS[law](np.random.default_rng(seed), shape))
        kernel = Automatic().adapt(rows)
        distances = pdist(kernel.scaled(rows))
        assert kernel.bandwidth == pytest.approx(np.median(distances[distances > 0]))
