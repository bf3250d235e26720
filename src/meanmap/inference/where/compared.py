"""What a comparison of samples keeps, so that its result can point at the user's own rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from meanmap.data.sample import Sample
from meanmap.kernels.base import Kernel
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.binning import overlap_weights
from meanmap.rows.structure import Structure, places_in_time
from meanmap.views.encoder import Encoder


@dataclass(frozen=True)
class Origin:
    """One sample as the user gave it."""

    count: int
    """Its rows, with those that were dropped."""
    used: Ints | None = None
    """Those that were tested, in the test's order. None for all, as they came."""
    aside: Sample | None = None
    """The columns that were not compared, such as identifiers and text, for all `count` rows."""
    in_table: Ints | None = None
    """If `compare` cut the sample from a table, the position there of each of the `count` rows."""

    def given_rows(self, tested: Ints) -> Ints:
        """From places among the sample's tested rows to places among those that it came with."""
        return tested if self.used is None else self.used[tested]

    def spread(self, values: Floats) -> Floats:
        """From a value for each tested row to one for each given row, with NaN for a dropped one."""
        spread = np.full(self.count, np.nan)
        spread[self.given_rows(np.arange(len(values)))] = values
        return spread

    def positions(self, tested: Ints) -> Ints:
        """From places among the tested rows to positions in the table that the user holds."""
        rows = self.given_rows(tested)
        return np.asarray(rows if self.in_table is None else self.in_table[rows], np.intp)


@dataclass(frozen=True, kw_only=True)
class Compared:
    """The tested rows of all samples, one sample after another."""

    rows: Sample
    """With the columns that were compared."""
    table: Sample
    """The same rows as `kernel.points` takes them."""
    labels: tuple[str, ...]
    sizes: tuple[int, ...]
    origins: tuple[Origin, ...]
    structure: Structure
    weights: Floats | None = None
    kernel: Kernel
    """The fitted base kernel."""
    encoder: Encoder | None = None
    """The features of the views, if the test searched."""
    options: Options
    test_means: Callable[[Ints, Floats], Floats]
    """From rising row numbers, and (those rows, k) values, to a p-value for each of the k columns.

    Each tests equal means in the samples under the test's own null, and is adjusted for the k.
    """

    @property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.sizes), dtype=np.int16), self.sizes)

    @property
    def starts(self) -> Ints:
        return np.cumsum([0, *self.sizes])

    def some_rows(self, most: int, purpose: str) -> Ints:
        """Rising row numbers: all, or at most `most` at random, with an equal quota for each smple."""
        if len(self.rows) <= most:
            return np.arange(len(self.rows))
        rng, quota = self.options.stream(purpose), max(most // len(self.sizes), 2)
        chosen = [np.sort(rng.choice(size, min(size, quota), replace=False)) for size in self.sizes]
        return np.concat([rows + start for rows, start in zip(chosen, self.starts, strict=False)])

    def folds(self, count: int) -> Ints:
        """A fold for each row. Each has a like part of every sample, and none splits a group or a stretch."""
        if self.structure.kind == "series":
            places = places_in_time(self.sizes, self.structure.time).astype(np.int64)
            return np.asarray(places * count // np.repeat(self.sizes, self.sizes))
        rng, units = self.options.stream("folds"), self.structure.units
        if units is None:
            return np.concat([rng.permutation(size) % count for size in self.sizes])
        owners = np.empty(units.max() + 1)
        owners[units] = self.owners
        return np.argsort(np.argsort(owners + rng.random(len(owners))))[units] % count

    def balancing_weights(self) -> Floats | None:
        """The rows' weights, changed so that the samples have the same mix of strata. None if all are 1."""
        if (strata := self.structure.strata) is None:
            return self.weights
        weights = overlap_weights(self.owners, strata, self.weights)
        return np.asarray(weights / weights.mean()) if weights.any() else np.ones(len(weights))
