"""Spectral measures, and the Fourier features that are drawn from them."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.special import j0

from meanmap import kernels as K
from meanmap.data.convert import as_sample
from meanmap.engine.approximation import feature_map
from meanmap.errors import InputError
from meanmap.kernels.base import Use
from tests.kernels.catalogue import CASES

ON_A_LINE = ["gaussian", "laplace", "manhattan", "matern1", "matern3", "matern5", "multiquadric", "quadratic"]
WITH_FEATURES = [
    *ON_A_LINE,
    "sinc",
    "periodic",
    "torus",
    "fourier",
    "fourier-torus",
    "delta",
    "sum",
    "product",
]


def features(kernel, rows, rank=8192, seed=0):
    return feature_map(kernel, as_sample(rows), "fourier", rank, np.random.default_rng(seed))


@pytest.mark.parametrize("name", [*ON_A_LINE, "sinc"])
def test_the_density_transforms_to_the_kernel(name):
    kernel, z = CASES[name].kernel, 0.9

    def density(omega):
        return 2 * kernel.spectral_density(omega)[0]

    near = quad(lambda omega: density(omega) * np.cos(omega * z), 0, 1.25)[0]
    far = quad(density, 1.25 + 1e-12, np.inf, weight="cos", wvar=z)[0]
    assert near + far == pytest.approx(kernel([0.0], [z]).item(), abs=1e-7)


@pytest.mark.parametrize("name", ["gaussian", "matern5", "quadratic"])
def test_the_density_in_a_plane(name):
    kernel = CASES[name].kernel
    rings = quad(
        lambda w: 2 * np.pi * w * j0(0.9 * w) * kernel.spectral_density([[w, 0]])[0], 0, 150, limit=300
    )
    assert rings[0] == pytest.approx(kernel([[0, 0]], [[0.9, 0]]).item(), abs=1e-7)


def test_the_density_at_zero_is_its_limit():
    assert_allclose(*K.InverseMultiquadric(1.0, 2.0).spectral_density([0, 1e-7]))
    assert K.InverseMultiquadric(1.0).spectral_density(0)[0] == np.inf


@pytest.mark.parametrize("kernel", [K.Periodic(0.05, 360), K.Periodic(4.0), K.Fourier([0.5, 1, 0, 0.25], 7)])
def test_the_coefficients_sum_to_the_kernel(kernel):
    orders, z = np.arange(-kernel.highest_order, kernel.highest_order + 1), np.linspace(0, 20, 9)
    series = np.cos(2 * np.pi * np.outer(z, orders) / kernel.period) @ kernel.fourier_coefficients(orders)
    assert_allclose(series, kernel(z, [0.0])[:, 0], atol=1e-13)


def test_a_spectrum_needs_a_bandwidth():
    with pytest.raises(InputError, match="fit"):
        K.Gaussian().spectral_density([1.0])
    with pytest.raises(InputError, match="whole"):
        K.Periodic(1.0).fourier_coefficients([0.5])


def test_the_periodic_bandwidth_is_the_median_chord_and_a_turn_is_none():
    degrees = np.array([0, 360, 720, 10, 100, 250.0])
    chords = 2 * abs(np.sin(np.radians(degrees[:, None] - degrees) / 2))
    kernel = K.Periodic(period=360).fit(degrees)
    assert kernel.bandwidth == pytest.approx(np.median(chords[chords > 1e-9]))
    assert_array_equal(kernel([360.0], degrees), kernel([0.0], degrees))


def test_degrees_under_a_period_in_radians_get_a_note():
    assert "period=360" in K.Periodic().notes(as_sample([10.0, 200, 350]))[-1]
    assert "period=360" not in K.Periodic().notes(as_sample([-3.0, 1, 6]))[-1]


def assert_near_in_the_mean(z, gram):
    # Each entry is a mean of terms between ±k(a, a), so this is 5 standard errors at least.
    assert abs(z @ z.T - gram).max() < 5 * gram.max() / np.sqrt(z.shape[1] / 2)


@pytest.mark.parametrize("name", WITH_FEATURES)
def test_fourier_features_estimate_the_kernel(name):
    case = CASES[name]
    rows = case.rows(12)
    assert_near_in_the_mean(features(case.kernel, rows)(as_sample(rows)), case.gram(rows))


def mixed_table(count=40):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "time": 1.7e9 + rng.normal(size=count),
            "gappy": np.where(np.arange(count) % 7, rng.normal(size=count), np.nan),
            "few": rng.choice(["fig", "kiwi", None], count),
            "many": [f"level {i % 30}" for i in range(count)],
            "wind": rng.uniform(0, 360, count),
        }
    )
    return table, lambda rows: (lambda s: replace(s, kinds={**s.kinds, 4: "angle"}))(as_sample(rows))


def test_fourier_features_of_the_automatic_kernel_line_up_between_chunks():
    table, read = mixed_table()
    kernel = K.Automatic().fit(read(table))
    waves = features(kernel, read(table))
    whole = waves(read(table))
    assert_near_in_the_mean(whole, kernel(read(table)))
    # Each chunk has its own levels, codes and missing values.
    chunks = [pickle.loads(pickle.dumps(waves))(read(table[i : i + 4])) for i in range(0, 40, 4)]
    assert_allclose(np.concat(chunks), whole, atol=1e-12)


def test_fourier_features_depend_on_the_draws_and_not_on_the_sample():
    rows = CASES["gaussian"].rows(20)
    a, b = (features(K.Gaussian(1.0), sample, 16)(as_sample(rows)) for sample in (rows, rows[:3] + 50))
    assert_allclose(a, b, atol=1e-12)


def test_float32_is_used_for_ranking_unless_rows_are_tied():
    rows, ranking = 1.7e9 + CASES["gaussian"].rows(300), Use(ranking=True)
    waves = features(K.Gaussian(1.0), rows, 64)
    narrow, wide = waves.raw(as_sample(rows), ranking), waves.raw(as_sample(rows))
    assert (narrow.dtype, wide.dtype) == (np.float32, np.float64)
    assert_allclose(narrow, wide, atol=1e-5)
    assert np.isfinite(waves.raw(as_sample(np.full((1, 3), 1e200)), ranking)).all()
    tied = rows[np.arange(300) % 5]
    assert features(K.Gaussian(1.0), tied, 64).raw(as_sample(tied), ranking).dtype == np.float64


@pytest.mark.parametrize("name", ["linear", "energy", "spectrum", "callable", "dot-product"])
def test_other_kernels_have_no_fourier_features(name):
    with pytest.raises(InputError, match="nystrom"):
        features(CASES[name].kernel, CASES[name].rows(5))
