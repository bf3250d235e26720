from dataclasses import asdict

import numpy as np
import pytest

from meanmap.engine.centred import ShiftedPoints, row_sums, u_centred
from meanmap.engine.moments import invariants, leading_eigenvalues
from meanmap.engine.pieces import product_sums
from meanmap.kernels import Delta, Energy, Gaussian, Laplace, Linear, Matern
from tests.nulls import textbook
from tests.nulls.textbook import gram, points_of

N = 1300
ROUTES = {
    "tiles": (Gaussian(), lambda rng: rng.normal(size=(N, 5))),
    "features": (Linear(), lambda rng: 1e4 + rng.exponential(size=(N, 6))),
    "interpolated": (Gaussian(), lambda rng: rng.normal(size=N)),
    "categories": (Delta(), lambda rng: rng.poisson(3, size=N)),
    "table": (Energy(), lambda rng: rng.poisson(1, size=(N, 2))),
    "semiseparable": (Laplace(), lambda rng: rng.normal(size=N)),
    "polynomial semiseparable": (Matern(), lambda rng: rng.normal(size=N)),
    "distances on a line": (Energy(), lambda rng: rng.exponential(size=N)),
    "narrow": (Gaussian(0.05), lambda rng: rng.normal(size=(N, 2))),
    "heavy tails": (Energy(), lambda rng: rng.standard_t(1.5, size=(N, 3))),
}


@pytest.fixture(params=ROUTES)
def points(request):
    kernel, draw = ROUTES[request.param]
    return points_of(kernel, draw(np.random.default_rng(0)))


def test_invariants_are_the_sums_of_the_whole_matrix(points):
    a, centred = textbook.u_centred(gram(points)), textbook.centred(gram(points))
    d, found = centred.diagonal() - centred.diagonal().mean(), invariants(points)
    exact = {
        "trace": centred.trace(),
        "squares": np.vdot(a, a),
        "diagonal_squares": d @ d,
        "diagonal_cubes": np.sum(d**3),
        "diagonal_form": d @ a @ d,
        "diagonal_row_squares": d @ (a * a).sum(axis=1),
    }
    assert {name: asdict(found)[name] for name in exact} == pytest.approx(exact, rel=1e-7)
    assert found.centred_squares == pytest.approx(np.vdot(centred, centred), rel=1e-7)
    # These two come from a choice of rows, and enter the skewness in this unit.
    unit = found.squares**1.5
    assert found.triangles == pytest.approx(np.vdot(a @ a, a), abs=0.02 * unit)
    assert found.cubes == pytest.approx(np.vdot(a * a, a), abs=0.02 * unit)


@pytest.mark.parametrize("route", ["tiles", "features", "interpolated", "table", "semiseparable"])
def test_leading_eigenvalues(route):
    kernel, draw = ROUTES[route]
    points = points_of(kernel, draw(np.random.default_rng(0)))
    expected = np.linalg.eigvalsh(textbook.centred(gram(points)))[::-1][:5]
    tolerance = 0.005 if route in ("tiles", "semiseparable") else 1e-8
    assert leading_eigenvalues(points)[:5] == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("route", ["tiles", "features", "table"])
def test_products_between_runs(route, monkeypatch):
    monkeypatch.setattr("meanmap.engine.pieces._HELD_NUMBERS", 100)
    rng, (kernel, draw), edges = np.random.default_rng(0), ROUTES[route], np.array([0, 1, 700, 730, N])
    k = u_centred(points_of(kernel, draw(rng)))
    l = ShiftedPoints(points_of(Linear(), rng.normal(size=(N, 2))), rng.normal(size=N))
    for other in k, l:
        product = gram(k) * gram(other) * (1 - np.eye(N))
        expected = np.add.reduceat(np.add.reduceat(product, edges[:-1]), edges[:-1], axis=1)
        assert product_sums(k, other, edges) == pytest.approx(expected, abs=1e-9 * abs(expected).max())


def test_float32_tiles_and_tensors_agree_with_float64():
    torch = pytest.importorskip("torch")
    rows = np.random.default_rng(0).normal(size=(600, 4))
    expected, single = (
        asdict(invariants(points_of(Gaussian(), rows))),
        points_of(Gaussian(), rows, ranking=True),
    )
    assert single.gram(single).dtype == np.float32
    for points in single, points_of(Gaussian(), torch.tensor(rows, requires_grad=True)):
        assert asdict(invariants(points)) == pytest.approx(expected, rel=1e-4)


def test_a_narrow_kernel_is_not_drowned_by_its_diagonal():
    points = points_of(Gaussian(0.1), np.arange(20.0))
    assert row_sums(points, np.ones(20))[0, 5] == pytest.approx(2 * np.exp(-50), rel=1e-9, abs=0)
