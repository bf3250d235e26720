"""The checked form that all data takes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from meanmap.data.fingerprints import fingerprint
from meanmap.errors import InputError, InputTypeError, listing
from meanmap.primitives.arrays import Array, Floats, Ints, is_tensor, to_numpy

Name: TypeAlias = str | int
Kind: TypeAlias = Literal["number", "date", "angle", "text", "category", "object"]
"""A date is in seconds since 1970, and an angle in degrees. A category was declared one; text was not."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of data as one matrix of floats, in which NaN is a missing value.

    A column of text, categories or objects holds positions in its `levels`. Both `levels` and `kinds` are
    keyed by a column's position, and leave out plain numbers.
    """

    values: Array
    names: tuple[Name, ...]
    label: str = "x"
    named: bool = False
    """Whether other samples are matched to this one by name, and not by position."""
    levels: Mapping[int, NDArray[np.object_]] = field(default_factory=dict)
    kinds: Mapping[int, Kind] = field(default_factory=dict)
    resolution: float = float(np.finfo(np.float64).eps)
    """The relative rounding error of the coarsest number type that the values came in."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return len(self.names)

    @cached_property
    def host(self) -> Floats:
        """The values in NumPy's float64, for the decisions that need no device."""
        return to_numpy(self.values).astype(np.float64, copy=False)

    @cached_property
    def extremes(self) -> tuple[Floats, Floats]:
        """The least and greatest value of each column, or NaN where it has none."""
        values, fold = self.host, max(1, 512 // max(self.width, 1))
        whole = len(values) - len(values) % fold
        if whole < 8 * fold or not self.width:
            return np.fmin.reduce(values), np.fmax.reduce(values)
        # NumPy reduces long rows much faster than short ones.
        folded = values[:whole].reshape(-1, fold * self.width)
        low, high = (
            extreme.reduce(np.concat([extreme.reduce(folded).reshape(fold, -1), values[whole:]]))
            for extreme in (np.fmin, np.fmax)
        )
        return low, high

    @cached_property
    def content_keys(self) -> Floats:
        """A fixed projection of what each row holds, which equal rows share.

        It depends on neither the order of the rows nor a seed, nor on a column's offset, unit or level names.
        """
        return _projection(self)

    @cached_property
    def content_order(self) -> Ints:
        return np.argsort(self.content_keys)

    @cached_property
    def gaps(self) -> Ints:
        """The number of missing values in each column."""
        missing = np.isnan(self.host)
        return missing.sum(axis=0) if missing.any() else np.zeros(self.width, np.intp)

    @cached_property
    def _positions(self) -> dict[Name, int]:
        return {name: position for position, name in enumerate(self.names)}

    def kind(self, position: int) -> Kind:
        return self.kinds.get(position, "number")

    def position(self, name: Name) -> int:
        if not isinstance(name, str | int | np.integer) or name not in self._positions:
            raise InputError(f"{self.label} has no column {name!r}. It has {listing(self.names, 20)}.")
        return self._positions[name]

    def take(self, rows: slice | Ints) -> Sample:
        return replace(self, values=self.values[rows])

    def snapshot(self) -> Sample:
        """A copy that has no gradient, and that later changes to the caller's array do not reach."""
        return replace(
            self, values=self.values.detach().clone() if is_tensor(self.values) else self.values.copy()
        )

    def on_host(self) -> Sample:
        return self if self.values is self.host else replace(self, values=self.host)

    def select(self, names: Iterable[Name]) -> Sample:
        kept = [self.position(name) for name in names]
        if kept == list(range(self.width)):
            return self
        if len(set(kept)) < len(kept):
            twice = {self.names[j] for j in kept if kept.count(j) > 1}
            raise InputError(f"Column {listing(twice)} is named twice. Name each column once.")
        return replace(
            self,
            values=self.values[:, kept],
            names=tuple(self.names[j] for j in kept),
            levels={new: self.levels[old] for new, old in enumerate(kept) if old in self.levels},
            kinds={new: self.kinds[old] for new, old in enumerate(kept) if old in self.kinds},
        )

    def drop(self, names: Iterable[Name]) -> Sample:
        dropped = {self.position(name) for name in names}
        return self.select(name for j, name in enumerate(self.names) if j not in dropped)

    def column(self, position: int) -> NDArray[Any]:
        """A column as the user gave it. A missing level is None."""
        values = self.host[:, position]
        if position not in self.levels:
            return values
        levels = np.append(self.levels[position], np.array([None]))
        return levels[np.nan_to_num(values, nan=-1).astype(np.intp)]

    def numbers(self, user: str) -> Array:
        """The values, for a kernel called `user` that understands only numbers."""
        if self.levels:
            raise InputTypeError(
                f"{user} needs numbers, but column {listing([self.names[j] for j in self.levels])} holds"
                " other values. Leave it out, give it its own kernel with Delta().on(...), or use the"
                " automatic kernel (kernel=None)."
            )
        return self.values

    def cells(self) -> Array:
        """The rows as given: a matrix of numbers or of mixed cells, or a vector of strings or objects."""
        if not self.levels:
            return self.values
        if self.width == 1:
            return self.column(0)
        return np.stack([self.column(j).astype(object) for j in range(self.width)], axis=1)


def _projection(sample: Sample) -> Floats:
    if sample.levels:
        values = sample.host.copy()
        for j in sample.levels:
            codes = np.nan_to_num(values[:, j] + 1).astype(np.intp)
            # A level stands for its count. Its code, scrambled, only separates levels of equal count.
            # An object's code is only its row number, which tells its sample: its content stands for it.
            objects = sample.kind(j) == "object"
            keys = list(map(fingerprint, sample.column(j))) if objects else np.bincount(codes)[codes]
            values[:, j] = 1e-4 * np.sin(codes.astype(float) ** 2) + keys
        sample = Sample(values, sample.names)
    return project(sample.host, *sample.extremes)


def project(values: Floats, low: Floats, high: Floats) -> Floats:
    """A fixed weighted sum of the columns, each scaled to its range. A missing value lies below the range."""
    weights = np.random.default_rng(0).uniform(1, 2, len(low)) / np.where(high > low, high - low, np.inf)
    keys = np.empty(len(values))
    step = max(1, 2**16 // max(len(low), 1))
    for start in range(0, len(values), step):
        shifted = values[start : start + step] - low
        if (gaps := np.isnan(shifted)).any():
            shifted = np.where(gaps, np.nan_to_num(low - high), shifted)
        keys[start : start + step] = np.einsum("ij,j->i", shifted, weights)
    return keys
