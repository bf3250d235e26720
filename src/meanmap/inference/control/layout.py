"""Every level's rows as independent units, in the order in which they are encoded."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.pages import over_pages
from meanmap.inference.control.search import Search
from meanmap.inference.control.side import Side
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.labels import dense, places_within, subdivided

_KEPT_UNITS, _KEPT_CELLS = 8192, 2**25
"""The tails of a side's scores are taken from at most about so many of its units."""
_LEAST_KEPT = 256
"""Of each stratum."""
_PAGE_CELLS = 2**20
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Layout:
    """Units sorted by level and then by stratum. The control is level 0."""

    rows: Ints
    """Positions in the table, unit after unit."""
    unit_edges: Ints
    """Where each unit starts in `rows`."""
    level_edges: Ints
    """Where each level starts among the units."""
    strata: Ints
    """Of each unit."""

    @classmethod
    def of(cls, owners: Ints, levels: int, groups: Ints | None, strata: Ints | None) -> Layout:
        """Without strata in which the control has no rows. A group is one unit in each of its levels."""
        strata = np.zeros(len(owners), np.intp) if strata is None else strata
        units = np.arange(len(owners)) if groups is None else subdivided(groups, owners)
        if groups is not None:
            strata = _strata_of_groups(units, strata)
        order = np.lexsort([units, strata, owners])
        order = order[np.isin(strata[order], strata[owners == 0])]
        starts = np.flatnonzero(np.diff(units[order], prepend=-1))
        level_edges = np.searchsorted(owners[order[starts]], np.arange(levels + 1))
        return cls(order, np.append(starts, len(order)), level_edges, strata[order[starts]])

    def size(self, level: int) -> int:
        return int(self.unit_edges[self.level_edges[level + 1]] - self.unit_edges[self.level_edges[level]])

    def page_levels(self, search: Search) -> int:
        """So many levels of the mean size are encoded together."""
        mean = (len(self.rows) - self.size(0)) / (len(self.level_edges) - 2)
        return max(1, int(_PAGE_CELLS / search.width / max(mean, 1)))

    def sides(self, table: Sample, search: Search, levels: slice) -> Iterator[Side | None]:
        """One for each of these levels, or None if it has no rows."""
        edges = self.level_edges[levels.start : levels.stop + 1].tolist()
        cells = (self.unit_edges[edges[-1]] - self.unit_edges[edges[0]]) * search.width
        # One call for many small levels saves time, and many calls for a large one save memory.
        shared = self._encoded(table, search, edges[0], edges[-1]) if 0 < cells <= 4 * _PAGE_CELLS else None
        for first, last in pairwise(edges):
            yield self._side(
                table, search, first, last, None if shared is None else shared[first - edges[0] :]
            )

    def _side(
        self, table: Sample, search: Search, first: int, last: int, known: Floats | None
    ) -> Side | None:
        if first == last:
            return None
        strata, sizes = self.strata[first:last], np.diff(self.unit_edges[first : last + 1])
        keep = _kept(strata, min(_KEPT_UNITS, _KEPT_CELLS // search.width))
        if known is not None:
            return Side.of([(known[: len(strata)], strata, keep)], sizes)

        def page(cut: slice) -> tuple[Floats, Ints, Ints]:
            return self._encoded(table, search, first + cut.start, first + cut.stop), strata[cut], keep[cut]

        return Side.of(over_pages(page, len(strata), int(_PAGE_CELLS / search.width / sizes.mean())), sizes)

    def _encoded(self, table: Sample, search: Search, first: int, last: int) -> Floats:
        """The mean features of each of these units."""
        edges = self.unit_edges[first : last + 1]
        features = search.encode(table.take(self.rows[edges[0] : edges[-1]]).on_host())
        if len(features) == last - first:
            return features
        sums = np.add.reduceat(features, edges[:-1] - edges[0], dtype=np.float64)
        return np.asarray(sums / np.diff(edges)[:, None], np.float32)


def _strata_of_groups(units: Ints, strata: Ints) -> Ints:
    """A group that lies in several strata is compared only with those that have as many rows in each."""
    tags = np.random.default_rng(0).integers(2**62, size=strata.max() + 1, dtype=np.uint64)
    patterns = np.zeros(units.max() + 1, np.uint64)
    np.add.at(patterns, units, tags[strata])
    within_one = patterns[units] == tags[strata] * np.bincount(units)[units].astype(np.uint64)
    return dense(np.where(within_one, tags[strata], patterns[units]))


def _kept(strata: Ints, most: int) -> Ints:
    """1 for about `most` units, by a sequence that falls in step with no period of the rows."""
    if len(strata) <= most:
        return np.ones(len(strata), np.intp)
    shares = np.maximum(most / len(strata), _LEAST_KEPT / np.bincount(strata)[strata])
    return np.asarray(places_within(strata) * _GOLDEN % 1 < shares, np.intp)
