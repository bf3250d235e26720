"""The few numbers about a Gram matrix that fix the moments of a statistic under permutation.

The centred matrix HKH splits into three parts that permutations never mix: its trace, the deviations d of its
diagonal from their mean, and the U-centred matrix A, whose diagonal and row sums are 0.
"""

from __future__ import annotations

from dataclasses import astuple, dataclass

import numpy as np

from meanmap.data.summaries import evenly
from meanmap.engine.centred import ShiftedPoints, dense, diagonal_of, row_sums, thin_factor, u_centred
from meanmap.engine.costs import PRODUCT_COST
from meanmap.engine.lowrank import chunks, factor_work
from meanmap.engine.sums import apply_gram
from meanmap.engine.threads import run
from meanmap.engine.tiles import model_of
from meanmap.kernels.base import Points
from meanmap.kernels.shortcuts import Factor
from meanmap.primitives.arrays import Floats, Ints, to_numpy

CORE_ROWS = 1024
"""Sums over triples of rows are exact up to here, and estimated from this many rows beyond."""
LANDMARKS = 512
LEADING = 128
_ROUNDINGS = 32
"""A shift is a sum over all rows, whose errors add up."""


@dataclass(frozen=True)
class Invariants:
    """Sums that no relabelling of the rows changes."""

    rows: int
    trace: float = 0.0
    squares: float = 0.0
    """Σ A²ᵢⱼ"""
    cubes: float = 0.0
    """Σ A³ᵢⱼ"""
    triangles: float = 0.0
    """tr A³"""
    diagonal_squares: float = 0.0
    """Σ d²ᵢ"""
    diagonal_cubes: float = 0.0
    """Σ d³ᵢ"""
    diagonal_form: float = 0.0
    """dᵀAd"""
    diagonal_row_squares: float = 0.0
    """Σ dᵢ A²ᵢⱼ"""

    @property
    def centred_squares(self) -> float:
        """‖HKH‖²."""
        n = self.rows
        return self.squares + self.diagonal_squares * n / (n - 2) + self.trace**2 / (n - 1)

    def standardised(self) -> tuple[float, Invariants]:
        """The norm of the parts that permutations move, and the sums in that unit, which cannot overflow."""
        unit = (self.squares + self.diagonal_squares) ** 0.5 or 1.0
        powers = np.array([1, 2, 3, 3, 2, 3, 3, 3])
        return unit, Invariants(self.rows, *(np.array(astuple(self)[1:]) / unit**powers).tolist())


def invariants(points: Points, *, third: bool = True) -> Invariants:
    """Two passes over at least four rows. Without `third`, the sums of cubes and triangles stay 0."""
    n, centred = len(points), u_centred(points)
    diagonal = diagonal_of(points)
    own = diagonal - 2 * centred.shifts
    # A part that is only rounding error must be exactly 0, or a test would rank that error.
    noise = _ROUNDINGS * np.finfo(to_numpy(model_of(points)).dtype).eps
    level, height = (float(np.sqrt(np.mean(each**2))) for each in (2 * centred.shifts, diagonal))
    trace = float(own.mean()) * (n - 1) if abs(own.mean()) > noise * max(level, height) else 0.0
    d = (own - own.mean()) * (n - 2) / n * (own.std() > noise * max(level, height))
    product, squares = row_sums(centred, d, squares=True)
    if np.sqrt(squares.sum()) <= noise * level * n:
        product, squares = np.zeros((2, n))
    cubes, triangles = _third_order(centred, squares) if third and squares.any() else (0.0, 0.0)
    sums = squares.sum(), cubes, triangles, d @ d, d**2 @ d, d @ product, d @ squares
    return Invariants(n, trace, *map(float, sums))


def _third_order(centred: ShiftedPoints, squares: Floats) -> tuple[float, float]:
    """Σ A³ᵢⱼ and tr A³, from the heaviest rows and a weighted, even choice of the others."""
    order = np.argsort(-squares, kind="stable")
    heavy, others = np.split(order, [CORE_ROWS // 4])
    light = others[evenly(len(others), CORE_ROWS - len(heavy))]
    weights = np.append(np.ones(len(heavy)), np.full(len(light), len(others) / max(len(light), 1)))
    core = dense(centred[np.append(heavy, light)])
    np.fill_diagonal(core, 0)
    squared = core * core
    seen = weights @ squared @ weights
    # Most of the error of the choice is one of scale, which the exact sum of squares takes out.
    scale = (squares.sum() / seen) ** 1.5 if seen > 0 else 0.0
    cubes = weights @ (squared * core) @ weights
    core *= np.sqrt(np.outer(weights, weights))
    return float(scale * cubes), float(scale * np.vdot(core @ core.T, core))


def leading_eigenvalues(points: Points) -> Floats:
    """The largest eigenvalues of HKH, falling.

    They are exact for few rows and for a kernel with a factor. Otherwise they are those of all rows projected
    on the main axes of some landmarks, and so a little too small.
    """
    n = len(points)
    if factor := thin_factor(points):
        return _factored_eigenvalues(factor, n)
    # Not evenly spaced, as rows may repeat with a period.
    landmarks = points[np.sort(np.random.default_rng(0).permutation(n)[:LANDMARKS])]
    gram = dense(landmarks)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    if n <= LANDMARKS:
        return np.linalg.eigvalsh(gram)[::-1][:LEADING]
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > 1e-5 * abs(values).max())[-LEADING:]
    if not len(kept):
        return np.zeros(1)
    axes = vectors[:, kept] / np.sqrt(values[kept])
    return _factored_eigenvalues(_Projected(points, landmarks, axes - axes.mean(axis=0)), n)


@dataclass(frozen=True)
class _Projected(Factor):
    """The coordinates of `points` along `axes`, which are combinations of the `landmarks`."""

    points: Points
    landmarks: Points
    axes: Floats

    def basis(self, rows: slice | Ints) -> Floats:
        return apply_gram(self.points[rows], self.landmarks, self.axes)

    @property
    def width(self) -> int:
        return int(self.axes.shape[1])

    @property
    def cost(self) -> float:
        return len(self.axes) * (self.points.cost + self.width * PRODUCT_COST)


def _factored_eigenvalues(factor: Factor, n: int) -> Floats:
    centre = factor.mix(factor.basis(evenly(n, 256))).mean(axis=0)

    def scatter(cut: slice) -> Floats:
        block = factor.mix(factor.basis(cut)) - centre
        return np.vstack([block.sum(axis=0), block.T @ block])

    work = factor_work(factor, n, factor.rank)
    totals = np.asarray(sum(run(scatter, chunks(n, factor.width), work)))
    values, vectors = np.linalg.eigh(totals[1:] - np.outer(totals[0], totals[0]) / n)
    root = vectors * np.sqrt(values.clip(0))
    return np.linalg.eigvalsh(root.T * factor.spectrum[1] @ root)[::-1][:LEADING]
