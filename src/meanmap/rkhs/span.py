"""The finite sets of functions that every function and operator here is a combination of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from meanmap.data.pooling import pool
from meanmap.data.sample import Sample
from meanmap.engine.costs import FEATURE_COST
from meanmap.engine.features import FeatureMap
from meanmap.engine.pages import over_pages
from meanmap.engine.sums import apply_gram
from meanmap.errors import InputError
from meanmap.kernels.base import Kernel, Points, Use
from meanmap.kernels.dot import linear_features
from meanmap.primitives.arrays import Floats, Ints, to_numpy
from meanmap.primitives.copies import row_hashes

_PAGE_CELLS = 2**19


@dataclass(frozen=True, eq=False)
class Span(ABC):
    """Functions e₁, e₂, ... in the space of an adapted `kernel`, on rows with the columns of `sample`."""

    kernel: Kernel
    sample: Sample

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def values(self, rows: Sample, weights: Floats) -> Floats:
        """Σ weights[i]·eᵢ at each of `rows`, for a vector or a matrix of weights."""

    @abstractmethod
    def at(self, rows: Sample) -> Floats:
        """eᵢ(rowⱼ) at [i, j], for a few rows."""

    @abstractmethod
    def inner(self, other: Span, weights: Floats, *, balanced: bool = False) -> Floats:
        """⟨eᵢ, Σ weights[j]·other's eⱼ⟩ for each i.

        With `balanced`, these weights sum to 0, and so do those that the result will be multiplied by.
        """

    @abstractmethod
    def join(self, other: Span) -> tuple[Span, Ints, Ints]:
        """A span that holds both, with the place in it of each function here and of each in `other`."""

    def gram(self, *, balanced: bool) -> tuple[Callable[[Floats], Floats], float]:
        """`inner` with this same span, ready for repeated use, and the trace of that matrix."""
        return lambda weights: weights, float(len(self))

    def check_same_space(self, other: Span) -> None:
        if self.kernel != other.kernel:
            raise InputError(
                f"These belong to the spaces of different kernels, {self.kernel!r} and {other.kernel!r}."
                " Fit one kernel on all the data, as in k = Gaussian().fit(x, y), and use it for both."
            )
        if getattr(self, "draw", None) != getattr(other, "draw", None):
            raise InputError(
                "Fourier features span a space of their own. Give both the same approximation, rank and rng."
            )


@dataclass(frozen=True, eq=False)
class RowSpan(Span):
    """The functions k(row, ·) of the rows of `sample`."""

    def __len__(self) -> int:
        return len(self.sample)

    @cached_property
    def read(self) -> Sample:
        return self.kernel.reads(self.sample).on_host()

    def values(self, rows: Sample, weights: Floats) -> Floats:
        own, new = self.beside(rows)
        return _apply(new, own, weights)

    def at(self, rows: Sample) -> Floats:
        own, new = self.beside(rows)
        return to_numpy(own.gram(new))

    def gram(self, *, balanced: bool) -> tuple[Callable[[Floats], Floats], float]:
        points, _ = self.points_with(self, balanced=balanced)
        return lambda weights: _apply(points, points, weights), float(abs(to_numpy(points.diagonal())).sum())

    def inner(self, other: Span, weights: Floats, *, balanced: bool = False) -> Floats:
        return _apply(*self.points_with(other, balanced=balanced), weights)

    def points_with(self, other: Span, *, balanced: bool = False) -> tuple[Points, Points]:
        self.check_same_space(other)
        if other.sample is self.sample:
            points = self.kernel.points(self.read, Use(contrast=balanced))
            return points, points
        return self.beside(other.kernel.reads(other.sample).on_host(), balanced=balanced)

    def beside(self, rows: Sample, *, balanced: bool = False) -> tuple[Points, Points]:
        """The rows here and other `rows`, as points that may meet."""
        points = self.kernel.points(pool([self.read, rows]), Use(contrast=balanced))
        return points[: len(self)], points[len(self) :]

    def join(self, other: Span) -> tuple[Span, Ints, Ints]:
        self.check_same_space(other)
        if other.sample is self.sample:
            return self, np.arange(len(self)), np.arange(len(self))
        pooled = pool([self.read, other.kernel.reads(other.sample).on_host()])
        # The whole rows are kept where they can be, so that the result is called as its parts are.
        if self.read is not self.sample and self.sample.names == other.sample.names:
            pooled = pool([self.sample.on_host(), other.sample.on_host()])
        return RowSpan(self.kernel, pooled), np.arange(len(self)), np.arange(len(self), len(pooled))

    def copies(self) -> tuple[Ints, Ints]:
        """One row out of each set of equal rows, and each row's set. Objects are equal to themselves only."""
        values = self.read.host.copy()
        for j in (j for j in self.read.levels if self.read.kind(j) == "object"):
            values[:, j] = np.unique([id(cell) for cell in self.read.column(j)], return_inverse=True)[1]
        _, first, which = np.unique(row_hashes(values), return_index=True, return_inverse=True)
        return first, which

    def take(self, rows: Ints) -> RowSpan:
        return replace(self, sample=self.sample.take(rows))


def _apply(rows: Points, columns: Points, weights: Floats) -> Floats:
    if (left := linear_features(rows)) is not None and (right := linear_features(columns)) is not None:
        # The slope comes first: products of rows far from 0 would cancel all its digits.
        return np.asarray(left @ (right.T @ weights))
    return apply_gram(rows, columns, weights)


@dataclass(frozen=True, eq=False)
class FeatureSpan(Span):
    """Random features, which are an orthonormal basis for the space of the kernel that they approximate."""

    features: FeatureMap
    draw: tuple[int, int]
    """The number of features and their seed. Spans with equal draws are equal."""

    def __len__(self) -> int:
        return self.draw[0]

    def values(self, rows: Sample, weights: Floats) -> Floats:
        size, work = max(256, _PAGE_CELLS // len(self)), len(rows) * len(self) * FEATURE_COST
        parts = over_pages(lambda cut: self.features(rows.take(cut)) @ weights, len(rows), size, work)
        return np.concat(list(parts))

    def at(self, rows: Sample) -> Floats:
        return self.features(rows).T

    def inner(self, other: Span, weights: Floats, *, balanced: bool = False) -> Floats:
        self.check_same_space(other)
        return weights

    def join(self, other: Span) -> tuple[Span, Ints, Ints]:
        self.check_same_space(other)
        return self, np.arange(len(self)), np.arange(len(self))

    def check_same_space(self, other: Span) -> None:
        super().check_same_space(other)
        mine, theirs = (span.kernel.reads(span.sample) for span in (self, other))
        if mine.width != theirs.width or (mine.named and theirs.named and mine.names != theirs.names):
            raise InputError("Fourier features combine only on the same columns, in the same order.")
