"""Pieces of a series that are long enough to count as independent units."""

import numpy as np

from meanmap.data.convert import as_sample
from meanmap.data.sample import Sample
from meanmap.inference.control.search import Search
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.detector import memory_pvalue
from meanmap.rows.labels import dense, places_within, subdivided
from meanmap.rows.structure import Structure

_CELLS, _RUNS = 2**23, 8
"""The memory is measured on so many features in all, of the longest runs."""
_FEWEST_PIECES = 16
_MARGIN = 2
"""Pieces are so many times as long as those that show no memory."""
FAINT_MEMORY = 1.25
"""What memory is left may still swell the variance so much, and so divide the logarithm of a p-value."""


def series_pieces(rows: Sample, owners: Ints, structure: Structure, search: Search) -> Ints | None:
    """A label for each piece of each level's run through a stratum, or None if the runs show no memory."""
    runs = owners if structure.strata is None else subdivided(owners, structure.strata)
    order = np.argsort(runs, kind="stable") if structure.time is None else np.lexsort([structure.time, runs])
    sizes = np.bincount(runs)
    starts, longest = np.cumsum(sizes) - sizes, np.argsort(-sizes, kind="stable")[:_RUNS]
    shown = np.maximum(sizes[longest] * min(1, _CELLS / search.width / sizes[longest].sum()), 1).astype(int)
    stretches = [order[start : start + count] for start, count in zip(starts[longest], shown, strict=True)]
    if (length := _memory_length([search.encode(rows.take(own).on_host()) for own in stretches])) == 1:
        return None
    counts, places = np.maximum(sizes // (_MARGIN * length), 1), np.empty(len(runs), np.intp)
    places[order] = places_within(runs[order])
    return dense((np.cumsum(counts) - counts)[runs] + places * counts[runs] // sizes[runs])


def _memory_length(runs: list[Floats]) -> int:
    """Neighbours are averaged until no memory shows, or too few pieces are left to show it."""
    length = 1
    while runs := [run for run in runs if len(run) >= _FEWEST_PIECES]:
        if memory_pvalue([as_sample(np.concat(runs))], [len(run) for run in runs], None) is None:
            break
        runs, length = [(run[:-1:2] + run[1::2]) / 2 for run in runs], 2 * length
    return length
