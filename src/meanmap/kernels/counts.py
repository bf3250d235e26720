"""Kernels that are an inner product of sparse counts of the parts of a string or a graph."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from meanmap.data.convert import as_sample
from meanmap.data.sample import Sample
from meanmap.errors import InputError, InputTypeError, check_count, listing
from meanmap.kernels.base import EXACT, Kernel, Points, Use
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.labels import renumbered

Sparse: TypeAlias = Any
"""A SciPy array of compressed rows."""

_COMMON_SHARE = 0.06
"""Parts that this share of the rows have are multiplied faster as dense columns."""


@dataclass(frozen=True)
class Parts:
    """Every occurrence of a part in a list of items."""

    item: Ints
    key: Ints
    """Equal for equal parts, and only for those."""
    describe: Callable[[int], str]
    """The part at one of these occurrences, as text."""


class Counting(Kernel):
    """⟨counts(a), counts(b)⟩. With `normalize`, it is divided by √(k(a, a)·k(b, b))."""

    normalize: bool
    characteristic = False

    def __post_init__(self) -> None:
        if not isinstance(self.normalize, bool | np.bool_):
            raise InputTypeError(f"normalize must be True or False, not {self.normalize!r}.")

    @abstractmethod
    def parts(self, items: list[Any], where: Callable[[int], str]) -> Parts:
        """The parts of `items`. `where` names one of them in a message."""

    def items(self, sample: Sample) -> tuple[list[Any], Ints]:
        """The distinct items of `sample`, and which of them each row holds."""
        if sample.width != 1:
            raise InputError(
                f"{type(self).__name__} reads one column, but {sample.label} has {listing(sample.names)}."
                " Choose one with kernel.on(name)."
            )
        _, first, which = np.unique(sample.host[:, 0], return_index=True, return_inverse=True)
        return sample.take(first).column(0).tolist(), which

    def _counts(self, sample: Sample) -> tuple[Sparse, Ints, Callable[[int], str]]:
        """How often each distinct item has each part, each row's item, and the name of a part."""
        from scipy.sparse import csr_array

        items, which = self.items(sample)
        parts = self.parts(items, lambda item: f"Row {int(np.argmax(which == item))} of {sample.label}")
        column = renumbered(parts.key)
        width = int(column.max(initial=-1)) + 1
        counts = csr_array((np.ones(len(column)), (parts.item, column)), shape=(len(items), width))
        return counts, which, lambda part: parts.describe(int(np.argmax(column == part)))

    def _scales(self, squares: Floats) -> Floats:
        """An item with no parts is 0 alike to all, itself included."""
        return 1 / np.sqrt(np.maximum(squares, 1)) if self.normalize else np.ones(len(squares))

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        counts, which, _ = self._counts(sample)
        squares = counts.power(2).sum(axis=1)
        holders = np.bincount(counts.indices, minlength=counts.shape[1])
        common = holders > max(1, _COMMON_SHARE * len(squares))
        rare = (holders > 1) & ~common
        # Sums of whole numbers below 2²⁴ are exact in float32.
        counts = counts.astype(np.float32 if squares.max() < 2**24 else np.float64)
        private = counts[:, holders == 1].power(2).sum(axis=1)
        meetings = float(((holders[rare] / len(squares)) ** 2).sum())
        work = 10 + common.sum() / 45 + 24 * meetings
        return _CountPoints(
            counts[:, common], counts[:, rare], private, squares, self._scales(squares), which, work
        )

    def leading_features(self, sample: Any, weights: Any, count: int = 10) -> list[tuple[str, float]]:
        """The `count` parts with the largest |Σ weights[i]·(that part's feature in row i)|, with that sum.

        With a witness's rows and weights, these are the parts whose use differs most between the samples.

        >>> from meanmap.kernels import Spectrum
        >>> Spectrum(2, normalize=False).leading_features(["aaab", "ab"], [1, -1], 1)
        [('aa', 2.0)]
        """
        check_count("count", count)
        rows = self.checked([as_sample(sample, "sample")])
        if np.shape(weights) != (len(rows),):
            raise InputError(f"weights must hold one number for each of the {len(rows)} rows.")
        counts, which, describe = self._counts(rows)
        totals = counts.T @ (np.bincount(which, weights) * self._scales(counts.power(2).sum(axis=1)))
        leading = np.argsort(-abs(totals), kind="stable")[:count]
        return [(describe(part), float(totals[part])) for part in leading if totals[part]]


@dataclass(frozen=True)
class _CountPoints(Points):
    """All but `rows` hold one entry for each distinct item."""

    common: Sparse
    rare: Sparse
    private: Floats
    """The squared counts of the parts that no other item has."""
    squares: Floats
    scales: Floats
    rows: Ints
    work: float

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return replace(self, rows=self.rows[rows])

    def gram(self, other: Self) -> Floats:
        mine, theirs = self.rows, other.rows
        products = self.common[mine].toarray() @ self.common[theirs].toarray().T
        if self.rare.nnz:
            products += (self.rare[mine] @ self.rare[theirs].T).toarray()
        if self.private.any() and np.isin(mine, theirs).any():
            products += (mine[:, None] == theirs) * self.private[theirs]
        tile = self.scales[mine, None] * self.scales[theirs]
        tile *= products
        return tile

    def diagonal(self) -> Floats:
        return self.scales[self.rows] ** 2 * self.squares[self.rows]

    @property
    def cost(self) -> float:
        return float(self.work)
