"""A series as pieces that are long enough to count as independent units."""

from dataclasses import replace

import numpy as np

from meanmap.inference.control.inputs import PooledLevels
from meanmap.inference.control.search import Search
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.distances import squared_norms
from meanmap.rows.labels import dense, places_within, subdivided
from meanmap.rows.structure import Structure

_CELLS, _RUNS = 2**23, 8
"""The memory is measured on so many features in all, of the longest runs."""
_FEWEST_PIECES, _CHANCE = 8, 0.002
_MARGIN = 2
"""Pieces are so many times as long as those that show no memory."""
FAINT_MEMORY = 1.25
"""What memory is left may still swell the variance so much, and so divide the logarithm of a p-value."""
_PERIODS = 32


def in_pieces(pooled: PooledLevels, structure: Structure, search: Search) -> Structure | None:
    """With the pieces as units, or None if the strata explain the order, or it was chance.

    Levels that run side by side share their seasons. They are compared within periods, and only the memory
    that a level does not share with its neighbours in time sets the length of a piece.
    """
    owners = pooled.owners
    times = np.zeros(len(owners)) if structure.time is None else structure.time
    order = np.lexsort([pooled.positions, times])
    strata = np.zeros(len(owners), np.intp) if structure.strata is None else structure.strata
    runs, neighbours = subdivided(owners, strata), _neighbours(owners, order)

    def features(rows: Ints) -> Floats:
        own = search.encode(pooled.rows.take(rows).on_host())
        return (
            own if neighbours is None else own - search.encode(pooled.rows.take(neighbours[rows]).on_host())
        )

    sizes = np.bincount(runs)
    longest = np.argsort(-sizes, kind="stable")[:_RUNS]
    share = min(1, _CELLS / search.width / sizes[longest].sum())
    length = _memory_length(
        [features(order[runs[order] == run][: 1 + int(share * sizes[run])]) for run in longest]
    )
    if length == 1 and neighbours is None:
        return None
    length *= _MARGIN if length > 1 else 1
    if neighbours is not None:
        periods = np.clip(np.median(sizes[longest]) // (_MARGIN * length), 1, _PERIODS)
        strata = subdivided(strata, (np.argsort(order) * periods / len(order)).astype(np.intp))
        runs = subdivided(owners, strata)
    sizes, places = np.bincount(runs), np.empty(len(runs), np.intp)
    counts, places[order] = np.maximum(sizes // length, 1), places_within(runs[order])
    pieces = (np.cumsum(counts) - counts)[runs] + places * counts[runs] // sizes[runs]
    return replace(structure, units=dense(pieces), strata=strata)


def _neighbours(owners: Ints, order: Ints) -> Ints | None:
    """For each row, one of another level that is near it in time, if the levels take turns that often."""
    changes = np.flatnonzero(np.diff(owners[order]))
    shares = np.bincount(owners) / len(owners)
    if len(changes) < max(len(owners) * float(1 - shares @ shares) / 2, 4 * len(shares)):
        return None
    last_change = np.searchsorted(changes, np.arange(len(order))) - 1
    neighbours = np.empty_like(order)
    neighbours[order] = order[np.where(last_change >= 0, changes[last_change], changes[0] + 1)]
    return neighbours


def _memory_length(runs: list[Floats]) -> int:
    """Neighbours are averaged again and again, and the last length that shows memory is doubled.

    Only the features' means count. The detector also sees swings in their spread, which harm nothing here.
    """
    length, scale = 1, 1
    runs = [run - run[0] for run in runs]  # so that a constant feature is exactly 0
    while runs := [run for run in runs if len(run) >= _FEWEST_PIECES]:
        scale *= 2
        length = scale if _neighbours_alike([run - run.mean(axis=0) for run in runs]) else length
        runs = [(run[:-1:2] + run[1::2]) / 2 for run in runs]
    return length


def _neighbours_alike(runs: list[Floats]) -> bool:
    """Whether the products of neighbours are clearly positive, in one feature or in all together."""
    from scipy.special import ndtr

    products = np.concat([run[1:] * run[:-1] for run in runs], dtype=np.float64)
    both = np.column_stack([products.sum(axis=1), products])
    tails = ndtr(-both.sum(axis=0) / np.sqrt(squared_norms(both.T) + 1e-300))
    return bool(min(tails[0], tails[1:].min() * products.shape[1]) < _CHANCE)
