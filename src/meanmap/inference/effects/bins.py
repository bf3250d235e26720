"""Two samples whose rows lie in independent bins, which show the noise of any estimate by disagreeing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.pages import over_pages, over_rows
from meanmap.engine.weights import effective_size, mean_one
from meanmap.primitives.arrays import Floats, Ints

Result = TypeVar("Result")

BINS = 32
SUBSAMPLE_ROWS = 4096
_PAGE_ROWS = 8192
_THREADED_CELLS = 2**19
"""With fewer, threads mostly wait for each other between the short steps of a page."""
INTERLEAVED = "interleaved"
"""Two series that swing together, as random rows of one period do, so that their difference has no memory."""


@dataclass(frozen=True)
class Page:
    """Some rows of one sample."""

    owner: int
    """0 for the reference, and 1 for the new sample."""
    columns: Floats
    """(columns, rows), as a view of the rows. Picking columns by a list makes them contiguous."""
    bins: Ints
    weights: Floats | None

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def take(self, rows: slice) -> Page:
        weights = None if self.weights is None else self.weights[rows]
        return Page(self.owner, self.columns[:, rows], self.bins[rows], weights)


@dataclass(frozen=True)
class BinnedRows:
    """Each bin has rows of both samples.

    Copies and groups lie in one bin. Bin i of two series holds the i-th piece of each, so that a season which
    both go through is not taken for noise.
    """

    rows: Sample
    """Those of the reference, and then the new ones."""
    sizes: tuple[int, int]
    bins: Ints
    kind: str = "independent"
    """How the rows relate: also "weighted", "series", "interleaved", "groups" or "copies"."""
    weights: Floats | None = None
    seed: int = 0
    widening: Floats | None = None
    """For each column, the factor by which the bins understate its error, if its memory outlasts them."""

    def widened(self, columns: Ints) -> Floats:
        return np.ones(len(columns)) if self.widening is None else self.widening[columns]

    @cached_property
    def extremes(self) -> Floats:
        """(samples, 2, columns): the least and the greatest values."""
        return np.array([self.rows.take(self.span(owner)).extremes for owner in (0, 1)])

    @cached_property
    def count(self) -> int:
        return int(self.bins.max()) + 1

    def span(self, owner: int) -> slice:
        return slice(self.sizes[0], len(self.rows)) if owner else slice(0, self.sizes[0])

    @cached_property
    def _weights(self) -> Floats | None:
        """Those of a sample add up to its effective size, so that weighted counts serve as counts."""
        if self.weights is None:
            return None
        parts = np.split(self.weights, [self.sizes[0]])
        return np.concat([mean_one(part) * effective_size(part) / len(part) for part in parts])

    @cached_property
    def totals(self) -> Floats:
        """(samples, bins): how many rows there are."""
        keys = self.bins + np.repeat([0, self.count], self.sizes)
        return np.bincount(keys, self._weights, 2 * self.count).reshape(2, -1).astype(np.float64)

    def subsample(self, owner: int, count: int) -> Page:
        """Random rows of one sample, in random order. Evenly spaced ones could all fall on one hour."""
        rng, size = np.random.default_rng([self.seed, owner]), self.sizes[owner]
        places = self.span(owner).start + rng.choice(size, min(size, count), replace=False)
        return _page(owner, [self.rows.take(places)], self.bins[places], self._weights_of(places))

    @cached_property
    def subsamples(self) -> tuple[Page, Page]:
        """The rows from which scales are chosen."""
        return self.subsample(0, SUBSAMPLE_ROWS), self.subsample(1, SUBSAMPLE_ROWS)

    def shown(self, count: int) -> tuple[Sample, ...]:
        """Some rows of each sample, for plots."""
        return tuple(replace(self.rows, values=page.columns[:, :count].T.copy()) for page in self.subsamples)

    def map(self, function: Callable[[Page], Result], row_work: float) -> Iterator[tuple[int, Result]]:
        """One pass over all rows: each page's sample, and `function` of the page."""
        for owner, size in enumerate(self.sizes):
            step, span = partial(_on_page, function, owner), self.span(owner)
            results: Iterable[Result]
            if self.rows.chunked:
                results = over_rows(
                    step, [self.rows], row_work, self.bins, self._weights, rows=span, most=_PAGE_ROWS
                )
            else:
                # Each page fills whole tables of sums, which the engine's short pages would not repay.
                whole = _page(owner, [self.rows.take(span)], self.bins[span], self._weights_of(span))
                work = size * row_work if size * self.rows.width > _THREADED_CELLS else 0.0
                results = over_pages(partial(_on_part, function, whole), size, _PAGE_ROWS, work)
            for result in results:
                yield owner, result

    def _weights_of(self, rows: slice | Ints) -> Floats | None:
        return None if self._weights is None else self._weights[rows]


def _on_part(function: Callable[[Page], Result], whole: Page, rows: slice) -> Result:
    return function(whole.take(rows))


def _page(owner: int, rows: list[Sample], bins: Ints, weights: Floats | None) -> Page:
    return Page(owner, rows[0].host.T, bins, weights)


def _on_page(
    function: Callable[[Page], Result], owner: int, rows: list[Sample], bins: Ints, weights: Floats | None
) -> Result:
    return function(_page(owner, rows, bins, weights))


def means_and_errors(sums: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Means over the last axis, which runs over bins, and each bin's part in their error.

    The squares of those parts add up to the variance of the mean.
    """
    total, bins = np.maximum(counts.sum(axis=-1, keepdims=True), 1e-300), sums.shape[-1]
    means = sums.sum(axis=-1, keepdims=True) / total
    return means[..., 0], (sums - counts * means) / total * (bins / max(bins - 1, 1)) ** 0.5
