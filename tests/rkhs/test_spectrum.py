import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

from meanmap import embed, mmd_spectrum
from meanmap import kernels as K
from meanmap.errors import MeanmapError

CIRCULAR = [K.Periodic(), K.Periodic(0.03, 10), K.Fourier([1, 0.5, 0, 0.1], 3)]
ON_A_LINE = [K.Gaussian(), K.Gaussian(0.01), K.Laplace(), K.Matern(0.2), K.InverseMultiquadric(), K.Sinc(0.3)]


def samples():
    rng = np.random.default_rng(0)
    return rng.normal(size=40), rng.normal(0.5, 2, size=25)


def biased(kernel, x, y):
    return kernel(x).mean() + kernel(y).mean() - 2 * kernel(x, y).mean()


def squared_gap(omega, x, y):
    return abs(np.exp(1j * omega * x).mean() - np.exp(1j * omega * y).mean()) ** 2


@pytest.mark.parametrize("kernel", CIRCULAR + ON_A_LINE, ids=repr)
@pytest.mark.parametrize("offset", [0, 1e6])
def test_the_terms_add_up_to_the_biased_mmd(kernel, offset):
    x, y = (rows + offset for rows in samples())
    spectrum = mmd_spectrum(x, y, kernel)
    assert spectrum.kernel == kernel.fit(x, y)
    assert spectrum.contributions.min() >= 0
    assert spectrum.contributions.sum() == pytest.approx(biased(spectrum.kernel, x, y), rel=1e-10)
    assert spectrum.weights.sum() == pytest.approx(spectrum.kernel.mass(1))


@pytest.mark.parametrize("kernel", CIRCULAR, ids=repr)
def test_each_term_of_a_periodic_kernel(kernel):
    x, y = samples()
    spectrum = mmd_spectrum(x, y, kernel)
    orders = np.arange(len(spectrum.frequencies))
    assert_allclose(spectrum.frequencies, 2 * np.pi * orders / kernel.period)
    gaps = [squared_gap(omega, x, y) for omega in spectrum.frequencies]
    assert_allclose(
        spectrum.contributions, 2 * spectrum.kernel.fourier_coefficients(orders) * gaps, atol=1e-14
    )


@pytest.mark.parametrize("kernel", ON_A_LINE, ids=repr)
def test_each_band_on_a_line(kernel):
    x, y = samples()
    spectrum = mmd_spectrum(x, y, kernel)
    for band in (1, 20):
        ends = spectrum.edges[band : band + 2]
        wanted = quad(lambda w: 2 * squared_gap(w, x, y) * spectrum.kernel.spectral_density(w)[0], *ends)[0]
        assert spectrum.contributions[band] == pytest.approx(wanted, rel=1e-7)


@pytest.mark.parametrize("kernel", [K.Gaussian(), K.Laplace()], ids=repr)
def test_an_outlier_costs_nothing(kernel):
    x, y = samples()
    x[0] = 999999999
    spectrum = mmd_spectrum(x, y, kernel)
    assert spectrum.total == pytest.approx(biased(spectrum.kernel, x, y), rel=1e-10)


def test_a_ripple_shows_at_its_frequency_unless_the_kernel_is_blind_there():
    grid = np.arange(64) * 2 * np.pi / 64
    ripple = 1 + np.cos(3 * grid)

    def distance(kernel):
        return (embed(grid, kernel) - embed(grid, kernel, ripple)).norm()

    blind = K.Fourier([1, 1, 1, 0, 1])
    assert "at 3 or more than 4 cycles" in blind.blind_spot
    assert distance(blind) < 1e-7
    assert distance(K.Fourier([1, 1, 1, 1])) == pytest.approx(0.5**0.5)
    spectrum = mmd_spectrum(grid, np.repeat(grid, np.rint(10 * ripple).astype(int)), K.Periodic(0.5))
    assert spectrum.frequencies[spectrum.contributions.argmax()] == pytest.approx(3)


def test_a_band_limited_kernel_cannot_see_a_faster_ripple():
    grid = np.linspace(-30, 30, 400)
    bell = np.exp(-((grid / 4) ** 2) / 2)

    def distance(kernel):
        return (embed(grid, kernel, bell) - embed(grid, kernel, bell * (1 + np.cos(3 * grid)))).norm()

    assert distance(K.Sinc(1.0)) < 1e-7
    assert distance(K.Sinc(0.25)) > 0.1


def test_a_column_of_a_table_and_equal_samples():
    x, y = (pd.DataFrame({"name": "a", "value": rows}) for rows in samples())
    assert mmd_spectrum(x, y, K.Gaussian().on("value")).total == mmd_spectrum(*samples()).total
    assert mmd_spectrum([1.0, 1.0], [1.0]).total == 0


@pytest.mark.parametrize(
    ("kernel", "width", "message"),
    [
        (K.Linear(), 1, "translation-invariant"),
        (K.Automatic(), 1, "own units"),
        (K.Gaussian(), 2, "one column"),
        (K.Periodic(1e-9), 1, "wider"),
    ],
)
def test_bad_input_is_named(kernel, width, message):
    with pytest.raises(MeanmapError, match=message):
        mmd_spectrum(np.ones((3, width)), np.zeros((3, width)), kernel)


def test_as_a_frame():
    frame = mmd_spectrum([0, 180], [90, 270], K.Fourier([1, 1, 1], period=360)).to_frame()
    assert list(frame) == ["frequency", "contribution", "weight"]
    np.testing.assert_allclose(frame.contribution, [0, 0, 8], atol=1e-12)
