"""The kernel that only asks whether two rows are equal."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from meanmap.data.sample import Sample
from meanmap.errors import InputTypeError
from meanmap.kernels.base import EXACT, Kernel, Points, Use
from meanmap.kernels.shortcuts import MOST_DISTINCT, Factor, Semiseparable, Tabulated
from meanmap.primitives.arrays import Array, Ints, is_tensor, like, readable
from meanmap.primitives.copies import row_hashes
from meanmap.primitives.loops import differences


@dataclass(frozen=True)
class Delta(Kernel):
    """1 if two rows are equal, and 0 otherwise."""

    fixed = True
    characteristic = True

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        if use.blind:
            return _ComparedPoints(sample.values.detach())
        hashes = row_hashes(comparable(sample).host).view(np.int64)
        model: Array = np.empty(0) if use.ranking and readable(sample.values) else sample.values[:0]
        return _DeltaPoints(
            model.new_tensor(hashes, dtype=model.long().dtype) if is_tensor(model) else hashes, model
        )


def comparable(sample: Sample) -> Sample:
    """`sample` with equal objects under equal codes, as text and categories already are."""
    objects = [j for j in sample.levels if sample.kind(j) == "object"]
    if not objects:
        return sample
    values = sample.host.copy()
    for j in objects:
        first: dict[object, int] = {}
        try:
            codes = [first.setdefault(level, code) for code, level in enumerate(sample.levels[j])]
        except TypeError:
            raise InputTypeError(
                f"Column {sample.names[j]!r} holds values of type {type(sample.levels[j][0]).__name__}, which"
                " cannot be matched as categories. Give every row the same number of cells, or name a kernel"
                " that understands these values."
            ) from None
        values[:, j] = np.array([*codes, np.nan])[np.nan_to_num(values[:, j], nan=-1).astype(np.intp)]
    return replace(sample, values=values)


@dataclass(frozen=True)
class _ComparedPoints(Points):
    """Rows of a tensor that is not to be copied to the host for hashing."""

    values: Array
    repeatable = True

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return replace(self, values=self.values[rows])

    def gram(self, other: Self) -> Array:
        return like(differences(self.values, other.values, absolute=True) == 0, self.values)

    def diagonal(self) -> Array:
        return self.values.new_ones(len(self))


@dataclass(frozen=True)
class _DeltaPoints(Points):
    hashes: Array
    empty: Array
    """No rows, but the library and precision of the data."""
    repeatable = True

    def __len__(self) -> int:
        return len(self.hashes)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return replace(self, hashes=self.hashes[rows])

    def gram(self, other: Self) -> Array:
        return like(self.hashes[:, None] == other.hashes, self.empty)

    def diagonal(self) -> Array:
        return like(np.ones(len(self)), self.empty)

    @cached_property
    def _codes(self) -> Ints | None:
        return None if is_tensor(self.hashes) else np.unique(self.hashes, return_inverse=True)[1]

    def factor(self, squarings: int = 0) -> Factor | None:
        if self._codes is None or (count := self._codes.max() + 1) > MOST_DISTINCT:
            return None
        return Tabulated(np.eye(count), self._codes)

    def semiseparable(self) -> Semiseparable | None:
        # A Laplace kernel on the codes, so narrow that it is exactly 0 between neighbours.
        return None if self._codes is None else Semiseparable(self._codes.astype(float), (1.0,), 1000.0)

    def joined(self, other: Self) -> Self | None:
        if is_tensor(self.hashes):
            return None
        return replace(self, hashes=np.concat([self.hashes, other.hashes]))
