import pickle

import numpy as np
import pytest

import meanmap as mm
from meanmap.data.convert import as_sample
from meanmap.errors import InputError
from meanmap.kernels import Gaussian, InverseMultiquadric, Laplace, Linear, Matern
from meanmap.kernels.geometry import RadialPoints

ROWS = np.random.default_rng(0).normal(size=(60, 3))


@pytest.mark.parametrize("kind", [Gaussian, Laplace, InverseMultiquadric, lambda h: Matern(h, nu=2.5)])
@pytest.mark.parametrize("bandwidths", [[0.5, 2], (3.0,), np.array([1e-3, 1, 40])])
def test_a_list_of_bandwidths_is_the_sum_of_the_kernels(kind, bandwidths):
    kernel = pickle.loads(pickle.dumps(kind(bandwidths)))
    np.testing.assert_allclose(kernel(ROWS), sum(kind(h)(ROWS) for h in bandwidths), atol=1e-12)


@pytest.mark.parametrize(
    ("parts", "shared"),
    [
        ([Gaussian(1.0), 0.5 * (Laplace(2.0) + 3 * Gaussian(0.2))], True),
        ([Gaussian(1.0), Laplace(2.0, metric="manhattan")], False),
        ([Gaussian(1.0), Gaussian(1.0).on(0), Linear()], False),
    ],
)
def test_only_kernels_of_one_distance_share_it(parts, shared):
    np.testing.assert_allclose(sum(parts)(ROWS), sum(part(ROWS) for part in parts), atol=1e-12)
    assert isinstance(sum(parts).points(as_sample(ROWS)), RadialPoints) == shared


@pytest.mark.parametrize("other", [Gaussian(3.0), Laplace(1.0)], ids=repr)
def test_a_sum_on_a_line_takes_only_shortcuts_that_are_exact(other):
    x, y = np.random.default_rng(0).normal(size=(2, 2000))
    parts = [mm.mmd2(x, y + 1, kernel=kernel) for kernel in (Gaussian(1.0), other)]
    assert mm.mmd2(x, y + 1, kernel=Gaussian(1.0) + other) == pytest.approx(sum(parts), rel=1e-11)


@pytest.mark.parametrize(("bandwidths", "message"), [([], "empty"), ([1, -1], "positive")])
def test_bad_bandwidths(bandwidths, message):
    with pytest.raises(InputError, match=message):
        Gaussian(bandwidths)
