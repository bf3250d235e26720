"""Functions in the Hilbert space of a kernel."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np

from meanmap.data.sample import Sample
from meanmap.errors import InputError, InputTypeError
from meanmap.kernels.base import Kernel
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rkhs.arguments import rows_for
from meanmap.rkhs.span import RowSpan, Span

_ROUNDING = 4 * float(np.finfo(np.float64).eps)


class Vector(ABC):
    """The arithmetic that follows from adding and scaling."""

    __array_ufunc__ = None  # so that a NumPy number times this is not an array

    @abstractmethod
    def _plus(self, other: Self) -> Self: ...

    @abstractmethod
    def _times(self, factor: float) -> Self: ...

    def __add__(self, other: Self) -> Self:
        return self._plus(other) if isinstance(other, type(self)) else NotImplemented

    def __radd__(self, other: int) -> Any:
        if isinstance(other, int) and other == 0:  # where `sum` starts
            return self
        return NotImplemented

    def __sub__(self, other: Self) -> Self:
        return self._plus(-other) if isinstance(other, type(self)) else NotImplemented

    def __neg__(self) -> Self:
        return self._times(-1.0)

    def __mul__(self, factor: float) -> Self:
        if not isinstance(factor, Real):
            return NotImplemented
        if not math.isfinite(factor):
            raise InputError(f"A factor must be finite, not {factor}.")
        return self._times(float(factor))

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> Self:
        if not isinstance(divisor, Real):
            return NotImplemented
        return self.__mul__(1 / float(divisor))


@dataclass(frozen=True, eq=False, repr=False)
class Function(Vector):
    """f = Σ weights[i]·k(rowᵢ, ·), over the rows of `sample`, for an adapted `kernel`.

    Functions of one kernel add, subtract and scale, and have inner products.

    >>> from meanmap import embed, kernels
    >>> f = embed([0.0, 2.0], kernels.Linear())
    >>> f(3.0), (2 * f).norm()
    (3.0, 2.0)
    """

    kernel: Kernel
    sample: Sample
    weights: Floats
    basis: Span | None = field(default=None, kw_only=True)
    """What the weights multiply, where that is not the rows of `sample`: Fourier features."""

    @classmethod
    def over(cls, span: Span, weights: Floats) -> Self:
        return cls(span.kernel, span.sample, weights, basis=None if isinstance(span, RowSpan) else span)

    @property
    def span(self) -> Span:
        return RowSpan(self.kernel, self.sample) if self.basis is None else self.basis

    def __call__(self, data: Any) -> Any:
        """The value at each row of `data`, or one number for one row. Columns match by name."""
        span = self.span
        rows, single = rows_for(span, data)
        values = span.values(rows, self.weights)
        return float(values[0]) if single else values

    def inner(self, other: Function) -> float:
        """⟨f, g⟩ = Σ f.weights[i]·g.weights[j]·k(rowᵢ, rowⱼ)."""
        if not isinstance(other, Function):
            raise InputTypeError(f"inner needs another function, not {type(other).__name__}.")
        self.span.check_same_space(other.span)
        f = self._merged()
        g = f if other is self else other._merged()
        balanced = sums_to_zero(f.weights) and sums_to_zero(g.weights)
        return float(f.weights @ f.span.inner(g.span, g.weights, balanced=balanced))

    def norm(self) -> float:
        """‖f‖ = √⟨f, f⟩."""
        return math.sqrt(max(self.inner(self), 0.0))

    def _merged(self) -> Function:
        """With one weight for each set of equal rows, so that what cancels does so before any rounding."""
        span = self.span
        if not isinstance(span, RowSpan):
            return self
        first, which = span.copies()
        if len(first) == len(span):
            return self
        return Function.over(span.take(first), net_weights(self.weights, which))

    def _plus(self, other: Self) -> Self:
        span, mine, theirs = self.span.join(other.span)
        weights = np.zeros(len(span))
        weights[mine] += self.weights
        weights[theirs] += other.weights
        return self.over(span, weights)

    def _times(self, factor: float) -> Self:
        return self.over(self.span, factor * self.weights)

    def __repr__(self) -> str:
        terms = "rows" if self.basis is None else "Fourier features"
        return f"Function({self.kernel!r}, {len(self.weights):,} {terms})"


def sums_to_zero(weights: Floats) -> bool:
    """Whether each column does, but for rounding."""
    return bool((abs(weights.sum(axis=0)) <= 16 * _ROUNDING * abs(weights).sum(axis=0)).all())


def net_weights(weights: Floats, sets: Ints) -> Floats:
    """The total weight of each set, which is 0 where only rounding is left."""
    gains, losses = (np.bincount(sets, np.maximum(sign * weights, 0)) for sign in (1, -1))
    return np.where(abs(gains - losses) > _ROUNDING * (gains + losses), gains - losses, 0.0)
