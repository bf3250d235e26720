"""Hilbert-Schmidt operators from one kernel's space to another's."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from meanmap.engine.pages import over_pages
from meanmap.engine.sums import apply_gram
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError, InputTypeError, check_count
from meanmap.kernels.base import Points, multiplied
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rkhs.arguments import rows_for
from meanmap.rkhs.coefficients import Coefficients
from meanmap.rkhs.function import Function, Vector, sums_to_zero
from meanmap.rkhs.span import RowSpan, Span
from meanmap.rkhs.svd import leading_singular

_HELD_CELLS = 2**22
MOST_COMPONENTS = 4096


class Singular(NamedTuple):
    """A = Σ values[i]·left[i] ⊗ right[i], with orthonormal functions and the largest value first."""

    left: tuple[Function, ...]
    values: Floats
    right: tuple[Function, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Operator(Vector):
    """A = Σ M[i, j]·aᵢ ⊗ bⱼ, which maps a function g of the right space to Σ M[i, j]·⟨bⱼ, g⟩·aᵢ in the left.

    Operators between the same two spaces add, subtract and scale.

    >>> from meanmap import cross_covariance, kernels
    >>> C = cross_covariance([0, 2], [0, 6], kernels.Linear())
    >>> C(1.0, 1.0), C.norm()
    (3.0, 3.0)
    """

    left: Span
    right: Span
    coefficients: Coefficients
    balanced: tuple[bool, bool]
    """Whether each column of M sums to 0, and whether each row does."""
    own: tuple[int, float] | None = None
    """For a joint embedding: its number of pairs, and the mean of k(xᵢ, xᵢ)·l(yᵢ, yᵢ)."""

    @property
    def T(self) -> Operator:
        """The adjoint: ⟨f, A g⟩ = ⟨A.T f, g⟩."""
        left, right = self.balanced
        return Operator(self.right, self.left, self.coefficients.T, (right, left), self.own)

    def __matmul__(self, g: Function) -> Function:
        if not isinstance(g, Function):
            return NotImplemented
        balanced = self.balanced[1] and sums_to_zero(g.weights)
        weights = self.coefficients @ self.right.inner(g.span, g.weights[:, None], balanced=balanced)
        # Rounding must not hide that the weights sum to 0.
        return Function.over(self.left, weights[:, 0] - (weights.mean() if self.balanced[0] else 0))

    def __call__(self, s: Any, t: Any) -> Any:
        """⟨k(s, ·), A l(t, ·)⟩ for each row of `s` with each row of `t`. A single row adds no axis."""
        (down, one_s), (across, one_t) = rows_for(self.left, s), rows_for(self.right, t)

        def columns(cut: slice) -> Floats:
            return self.left.values(down, self.coefficients @ self.right.at(across.take(cut)))

        size = _HELD_CELLS // max(len(self.left), len(self.right))
        grid = np.hstack(list(over_pages(columns, len(across), size)))
        return float(grid[0, 0]) if one_s and one_t else grid[0] if one_s else grid[:, 0] if one_t else grid

    def inner(self, other: Operator) -> float:
        """The Hilbert-Schmidt inner product Σ ⟨A gⱼ, B gⱼ⟩, over any orthonormal basis gⱼ."""
        if not isinstance(other, Operator):
            raise InputTypeError(f"inner needs another operator, not {type(other).__name__}.")
        self.left.check_same_space(other.left)
        self.right.check_same_space(other.right)
        a, b = self.coefficients, other.coefficients
        balanced = self.balanced[0] and other.balanced[0], self.balanced[1] and other.balanced[1]
        pairs, factors = self._against_factors(other, balanced)
        mirrored = pairs if other is self else len(b.weights) and other._against_factors(self, balanced)[0]
        if not (len(a.weights) and len(b.weights)):
            return pairs + factors + mirrored
        left = _points(self.left, other.left, a.rows, b.rows, balanced[0])
        right = _points(self.right, other.right, a.columns, b.columns, balanced[1])
        mine = multiplied((left[0], right[0]))
        theirs = mine if other is self else multiplied((left[1], right[1]))
        return float(a.weights @ apply_gram(mine, theirs, b.weights)) + pairs + factors + mirrored

    def _against_factors(self, other: Operator, balanced: tuple[bool, bool]) -> tuple[float, float]:
        """The inner products of the sparse and the factored part here with the factored part there."""
        a, b = self.coefficients, other.coefficients
        if not b.u.shape[1]:
            return 0.0, 0.0
        left = self.left.inner(other.left, b.u, balanced=balanced[0])
        right = self.right.inner(other.right, b.v, balanced=balanced[1])
        pairs = np.einsum("i,ij,ij->", a.weights, left[a.rows], right[a.columns])
        return float(pairs), float(np.vdot(a.u.T @ left, a.v.T @ right))

    def norm(self) -> float:
        """The Hilbert-Schmidt norm. Of a cross-covariance, its square is the biased HSIC."""
        return math.sqrt(max(self.inner(self), 0.0))

    def unbiased_squared_norm(self) -> float:
        """Of a joint embedding, the mean of k(xᵢ, xⱼ)·l(yᵢ, yⱼ) over i ≠ j."""
        if self.own is None:
            raise InputError(
                "Only a joint embedding, cross_covariance(x, y, center=False), has this estimate. That of a"
                " centred one is hsic(x, y)."
            )
        count, own = self.own
        if count < 2:
            raise InputError("x has 1 row, but an unbiased estimate needs at least 2.")
        return (count * self.inner(self) - own) / (count - 1)

    def svd(self, k: int = 1) -> Singular:
        """The `k` largest singular values with their functions. Beyond the rank, both are 0."""
        check_count("k", k, 1, MOST_COMPONENTS)
        with using_workers():
            f, values, g = leading_singular((self.left, self.right), self.coefficients, self.balanced, k)
        left = tuple(Function.over(self.left, weights) for weights in f)
        return Singular(left, values, tuple(Function.over(self.right, weights) for weights in g))

    def _plus(self, other: Self) -> Self:
        (left, *rows), (right, *columns) = self.left.join(other.left), self.right.join(other.right)
        mine, theirs = (
            part.coefficients.placed(down, len(left), across, len(right))
            for part, down, across in zip((self, other), rows, columns, strict=True)
        )
        balanced = self.balanced[0] and other.balanced[0], self.balanced[1] and other.balanced[1]
        return type(self)(left, right, mine + theirs, balanced)

    def _times(self, factor: float) -> Self:
        own = self.own and (self.own[0], factor**2 * self.own[1])
        return replace(self, coefficients=self.coefficients.times(factor), own=own)

    def __repr__(self) -> str:
        size = f"{len(self.left):,} × {len(self.right):,}"
        return f"Operator({self.left.kernel!r} ⊗ {self.right.kernel!r}, {size})"


def _points(mine: Span, theirs: Span, here: Ints, there: Ints, balanced: bool) -> tuple[Points, Points]:
    assert isinstance(mine, RowSpan), "only rows are paired"
    a, b = mine.points_with(theirs, balanced=balanced)
    return a[here], b[there]


def outer(a: Function, b: Function) -> Operator:
    """The rank-one operator a ⊗ b, which maps g to ⟨b, g⟩·a.

    `a` and `b` are functions, as `embed` returns them. Their kernels may differ.

    >>> from meanmap import embed, kernels
    >>> outer(embed([2.0], kernels.Linear()), embed([3.0], kernels.Linear())).norm()
    6.0
    """
    for function in (a, b):
        if not isinstance(function, Function):
            raise InputTypeError(
                f"outer needs two functions, such as embed(x, kernel), not {type(function).__name__}."
            )
    coefficients = Coefficients.factored(a.weights[:, None], b.weights[:, None])
    return Operator(a.span, b.span, coefficients, (sums_to_zero(a.weights), sums_to_zero(b.weights)))
