"""Both samples dealt into independent lots, whose disagreement shows the noise of any estimate."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.paging import map_pages, page_rows
from meanmap.engine.tiles import stripes
from meanmap.inference.two_sample.inputs import Pooled
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.structure import SERIES_PIECES

Result = TypeVar("Result")

_LOTS = 64
_GLIMPSE_ROWS = 2048


@dataclass(frozen=True)
class Page:
    """Some rows of one sample, lot after lot."""

    owner: int
    columns: Floats
    """(columns, rows)"""
    edges: Ints
    """Where each lot starts, and the last one ends."""


@dataclass(frozen=True)
class Lots:
    """Each lot has rows of both samples.

    Copies and groups lie in one lot. Lot i of two series holds the i-th piece of each, so that a season which
    both go through is not taken for noise.
    """

    rows: Sample
    sizes: tuple[int, ...]
    labels: Ints
    count: int
    glimpses: tuple[Sample, ...]
    """Some rows of each sample, from which scales are chosen."""

    @classmethod
    def of(cls, pooled: Pooled, rng: np.random.Generator) -> Lots:
        sizes, units = pooled.sizes, pooled.structure.units
        if pooled.structure.kind == "series":
            count = min(SERIES_PIECES, *sizes)
            turns = np.arange(count, dtype=np.int8)
            labels = np.concat([np.repeat(turns, np.diff(np.arange(count + 1) * n // count)) for n in sizes])
        elif units is None:
            count = min(_LOTS, *sizes)
            labels = np.concat([_dealt(size, count, rng) for size in sizes])
        else:
            own = [np.flatnonzero(np.bincount(part)) for part in np.split(units, [sizes[0]])]
            count, lot = min(_LOTS, *map(len, own)), np.empty(units.max() + 1, np.int8)
            # The sample with fewer units is dealt last, so that it reaches every lot.
            for members in sorted(own, key=len, reverse=True):
                lot[members] = _dealt(len(members), count, rng)
            labels = lot[units]
        # Evenly spaced rows could all fall on one hour of a daily cycle.
        glimpses = tuple(
            pooled.rows.take(
                start + np.sort(rng.choice(size, min(size, _GLIMPSE_ROWS), replace=False))
            ).on_host()
            for start, size in zip((0, sizes[0]), sizes, strict=True)
        )
        return cls(pooled.rows, sizes, labels, count, glimpses)

    @cached_property
    def filling(self) -> Ints:
        """(samples, lots): how many rows there are."""
        parts = np.split(self.labels, [self.sizes[0]])
        return np.stack([np.bincount(part, minlength=self.count) for part in parts])

    def map(self, function: Callable[[Page], Result], row_work: float) -> Iterator[tuple[int, Result]]:
        """One pass over all rows: each page's sample, and `function` of the page."""
        pages = [
            (slice(start + cut.start, start + cut.stop), owner)
            for owner, (start, size) in enumerate(zip((0, self.sizes[0]), self.sizes, strict=True))
            for cut in stripes(size, min(page_rows(len(self.rows), self.rows.width), 4096))
        ]
        tasks = [(cut, (owner, self.labels[cut])) for cut, owner in pages]
        return map_pages(
            partial(_on_page, function, self.count), [self.rows], tasks, len(self.rows) * row_work
        )

    def total(self, function: Callable[[Page], Floats], row_work: float) -> Floats:
        """The sum of `function` over the pages of each sample, along a new first axis."""
        totals: list[Floats] = []
        for owner, part in self.map(function, row_work):
            if owner < len(totals):
                totals[owner] += part
            else:
                totals.append(part)
        return np.stack(totals)


def _on_page(
    function: Callable[[Page], Result], lots: int, rows: list[Sample], extra: tuple[int, Ints]
) -> tuple[int, Result]:
    owner, labels = extra
    columns = np.ascontiguousarray(rows[0].host[np.argsort(labels, kind="stable")].T)
    edges = np.append(0, np.cumsum(np.bincount(labels, minlength=lots)))
    return owner, function(Page(owner, columns, edges))


def _dealt(size: int, count: int, rng: np.random.Generator) -> Ints:
    return rng.permutation(np.tile(np.arange(count, dtype=np.int8), size // count + 1)[:size])


def means_and_errors(sums: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Means over the last axis, which runs over lots, and each lot's part in their error.

    The squares of those parts add up to the variance of the mean.
    """
    total, lots = np.maximum(counts.sum(axis=-1, keepdims=True), 1), sums.shape[-1]
    means = sums.sum(axis=-1, keepdims=True) / total
    return means[..., 0], (sums - counts * means) / total * (lots / max(lots - 1, 1)) ** 0.5
