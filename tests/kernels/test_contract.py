"""What every kernel must do."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from meanmap import kernels
from meanmap.data.convert import as_sample
from meanmap.engine.sums import apply_gram
from meanmap.errors import MeanmapError
from meanmap.kernels.base import Use
from tests.kernels.catalogue import CASES, Case, angles, numbers, take
from tests.shared import reference_cases, reference_kernel, reference_sample

_FITTED = kernels.Automatic().fit(numbers(np.random.default_rng(1), 50))
_SPREAD = np.array(_FITTED.scaling.spread) * _FITTED.bandwidth
ALL = {
    **CASES,
    "automatic": Case(_FITTED, numbers, lambda a, b: np.exp(-(((a - b) / _SPREAD) ** 2).sum() / 2)),
}


@pytest.fixture(params=ALL)
def case(request):
    return ALL[request.param]


def centred(gram):
    return gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean()


def test_every_kernel_is_covered():
    assert {type(case.kernel).__name__ for case in ALL.values()} >= set(kernels.__all__) - {"Kernel"}


def test_gram_block_is_the_formula(case):
    a, b = case.rows(17), case.rows(9, seed=1)
    assert_allclose(case.kernel(a, b), case.gram(a, b), rtol=1e-11, atol=1e-13)
    assert_allclose(case.kernel(a), case.gram(a), rtol=1e-11, atol=1e-13)


def test_gram_is_symmetric_and_positive(case):
    gram = case.kernel(case.rows(60))
    assert_allclose(gram, gram.T, atol=1e-12)
    assert np.linalg.eigvalsh(gram)[0] > -1e-12 * np.trace(gram)


def test_slices_and_diagonal_agree_with_the_whole(case):
    rows = take(case.rows(40), np.arange(60) % 40)
    points, gram = case.kernel.points(as_sample(rows)), case.kernel(rows)
    chosen = np.array([41, 3, 3, 1, 59])
    assert len(points[chosen]) == 5
    assert_allclose(points[chosen].gram(points[:50][1:]), gram[chosen, 1:50], rtol=1e-12, atol=1e-13)
    assert_allclose(points[chosen].diagonal(), gram.diagonal()[chosen], rtol=1e-12, atol=1e-13)
    assert points.cost > 0


def test_a_block_may_be_overwritten(case):
    points = case.kernel.points(as_sample(case.rows(8)))
    before = points.gram(points).copy()
    points.gram(points)[:] = -7
    assert_allclose(points.gram(points), before)


@pytest.mark.parametrize(("use", "error"), [(Use(contrast=True), 1e-12), (Use(True, True), 2e-5)])
def test_shortcuts_keep_the_centred_matrix(case, use, error):
    rows = case.rows(520)
    points = case.kernel.points(as_sample(rows), use)[:30]
    wanted = case.gram(rows[:30])
    assert_allclose(centred(points.gram(points)), centred(wanted), atol=error * abs(wanted).max())


def test_the_engine_applies_the_same_matrix(case):
    rows, weights = case.rows(530), np.random.default_rng(0).normal(size=(530, 2))
    points, gram = case.kernel.points(as_sample(rows)), case.kernel(rows)
    assert_allclose(apply_gram(points, points, weights), gram @ weights, atol=1e-10 * abs(gram).max())


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.data in (numbers, angles)])
def test_the_engine_applies_the_same_matrix_on_a_line(name):
    rows, weights = CASES[name].rows(1500)[:, :1], np.random.default_rng(0).normal(size=1500)
    kernel = getattr(CASES[name].kernel, "parts", [CASES[name].kernel])[0]
    kernel = getattr(kernel, "kernel", kernel)
    points, gram = kernel.points(as_sample(rows)), kernel(rows)
    assert_allclose(apply_gram(points, points, weights), gram @ weights, atol=1e-10 * abs(gram).max())


def test_kernels_pickle_and_describe_themselves(case):
    rows = case.rows(5)
    assert_allclose(pickle.loads(pickle.dumps(case.kernel))(rows), case.kernel(rows))
    assert "0x" not in repr(case.kernel)
    assert case.kernel.characteristic in (True, False, None)
    assert case.kernel.blind_spot
    assert all(isinstance(note, str) for note in case.kernel.notes(as_sample(rows)))
    assert case.kernel.fit(rows) == case.kernel


@pytest.mark.parametrize("name", CASES)
def test_a_missing_value_is_refused_by_its_row(name):
    rows = CASES[name].rows(6)
    rows = rows.astype(float) if isinstance(rows, np.ndarray) else rows
    rows[4] = np.nan if isinstance(rows, np.ndarray) else None
    with pytest.raises(MeanmapError, match="row 4"):
        CASES[name].kernel(rows)


@pytest.mark.parametrize(
    "make", [kernels.Gaussian, kernels.Laplace, kernels.Matern, kernels.InverseMultiquadric, kernels.Sinc]
)
def test_an_open_bandwidth_is_the_median_of_the_distances_that_are_not_zero(make):
    rows = numbers(np.random.default_rng(0), 30)[np.arange(44) % 30]
    distances = np.linalg.norm(rows[:, None] - rows, axis=2)
    assert make().fit(rows[:10], rows[10:]).bandwidth == pytest.approx(np.median(distances[distances > 0]))


@pytest.mark.parametrize(
    ("kernel", "answer"),
    [
        (kernels.Gaussian(), True),
        (kernels.Periodic(), True),
        (kernels.Energy(), True),
        (kernels.Gaussian() + kernels.Linear().on(0), True),
        (kernels.Gaussian().on(0) * kernels.Delta().on(1), True),
        (kernels.Gaussian().on(0) + kernels.Laplace().on(0), True),
        (kernels.Gaussian().on(0) + kernels.Delta().on(1), False),
        (2 * kernels.Linear(), False),
        (kernels.Polynomial(), False),
        (kernels.Sinc(), False),
        (kernels.Fourier([1, 1]), False),
        (kernels.Spectrum(), False),
        (kernels.WeisfeilerLehman(), False),
        (kernels.Energy().on(0) * kernels.Energy().on(1), None),
        (kernels.Custom(np.inner), None),
    ],
    ids=repr,
)
def test_characteristic(kernel, answer):
    assert kernel.characteristic is answer


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: kernels.Gaussian(0), "bandwidth"),
        (lambda: kernels.Sinc(-1), "bandwidth"),
        (lambda: kernels.Periodic(period=np.nan), "period"),
        (lambda: kernels.Laplace(metric="cosine"), "metric"),
        (lambda: kernels.Matern(nu=2), "nu"),
        (lambda: kernels.Fourier([1, -1]), "negative"),
        (lambda: kernels.Fourier([]), "coefficients"),
        (lambda: kernels.Fourier("many"), "numbers"),
        (lambda: kernels.Spectrum(0), "k must"),
        (lambda: kernels.Spectrum(2, "yes"), "normalize"),
        (lambda: kernels.WeisfeilerLehman(1.5), "iterations"),
        (lambda: -1 * kernels.Linear(), "factor"),
        (lambda: kernels.Periodic()(["n", "s"]), "needs numbers"),
        (lambda: kernels.Precomputed(1 - np.eye(4)), "distances"),
        (lambda: kernels.Custom(lambda a, b: 1.0)([1, 2]), "Gram block"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(MeanmapError, match=message):
        make()


@pytest.mark.parametrize("known", reference_cases("kernel_value"))
def test_values_of_other_programs(known):
    value = reference_kernel(known["kernel_x"])(reference_sample(known["x"]), reference_sample(known["y"]))
    assert value.item() == pytest.approx(known["value"], abs=known["abs_tol"], rel=0)
