"""The most uneven split of any interval of exchangeable rows, ranked among their permutations."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from meanmap.engine.costs import PRODUCT_COST
from meanmap.engine.pages import over_pages
from meanmap.inference.changes.features import Features, Moments, standardised
from meanmap.inference.changes.search import seeded_intervals
from meanmap.primitives.arrays import Floats, Ints

SIDE = 3
"""The fewest rows on each side of a split."""
_BINS = 64
_EXACT_ROWS, _DEALT = 1024, 4
"""More rows are first dealt at random into so many sums a bin, and the draws permute those."""
_ROUNDS = ((9, 1e-12, 15.0), (15, 1e-4, 5.0), (104, 0.05, 2.5), (384, 1.0, 1.0))
"""More draws are made only while the p-value is between these multiples of the level."""
_TAIL_DRAWS = 8
_CACHED_CELLS = 2**18


class Contrast(NamedTuple):
    start: int
    split: int
    end: int
    pvalue: float


@dataclass(frozen=True)
class _Family:
    """The splits of the seeded intervals of one number of rows."""

    edges: Ints
    """Of the bins."""
    places: Ints
    """(contrasts, 3): the start, the split and the end, in rows."""
    matrix: Floats
    """(bins, contrasts): from the bins' sums to differences of means, with unit variance."""
    kinds: Ints
    """Where each run of contrasts with about one null law and one weight starts."""
    fourths: Floats
    """For each kind, the sum of the fourth powers of the rows' weights."""
    log_shares: Floats


@lru_cache(maxsize=64)
def _family(rows: int) -> _Family:
    bins = min(_BINS, rows)
    edges = np.linspace(0, rows, bins + 1).round().astype(np.intp)
    places, shares = [], []
    for scale, (starts, size) in enumerate(seeded_intervals(bins, 4)):
        # Long intervals are cut in eighths, short ones in quarters, and the whole also near its ends.
        cuts = np.linspace(0, size, {0: 17, 1: 9, 2: 9}.get(scale, 5)).round().astype(np.intp)
        cuts = np.unique([*cuts, 1, 2, size - 2, size - 1] if scale == 0 else cuts)[1:-1]
        places += [(start, start + cut, start + size) for start in starts for cut in cuts]
        shares += [2.0 ** (-1.3 * scale)] * (len(starts) * len(cuts))
    first, split, last = edges[np.array(places)].T
    kept = (split - first >= SIDE) & (last - split >= SIDE)
    first, split, last = first[kept], split[kept], last[kept]
    left, right = split - first, last - split
    start = edges[:-1, None]
    matrix = ((start >= split) & (start < last)) / right - ((start >= first) & (start < split)) / left
    matrix /= np.sqrt(1 / left + 1 / right)
    fourths = np.diff(edges) @ matrix**4
    log_shares = np.log(shares, dtype=np.float32)[kept]
    keys = np.round(np.log2(fourths) / 1.5) + 1000 * log_shares
    order = np.argsort(keys, kind="stable")
    kinds = np.unique(keys[order], return_index=True)[1]
    rows_at, matrix = np.stack([first, split, last], axis=1)[order], matrix[:, order].astype(np.float32)
    return _Family(edges, rows_at, matrix, kinds, fourths[order][kinds], log_shares[order][kinds])


def strongest_contrast(
    features: Features, values: Floats, level: float, rng: np.random.Generator
) -> Contrast | None:
    """The strongest contrast among the (rows, features) `values`, if it is significant at `level`."""
    family, scores = _family(len(values)), standardised(values)
    if not len(family.places):
        return None
    moments = Moments.of(features, scores, rng)
    log_weights = np.log(np.maximum(features.weights, 1e-30), dtype=np.float32)[:, None, None]

    def statistics(sums: Floats) -> Floats:
        """From (draws, bins, features) to (members, draws, contrasts)."""
        draws, bins, width = sums.shape
        squares = np.ascontiguousarray(sums.transpose(2, 0, 1)).reshape(-1, bins) @ family.matrix
        squares *= squares
        return features.combine(squares.reshape(width, -1)).reshape(len(log_weights), draws, -1)

    def evidence(statistics: Floats) -> Floats:
        """(members, draws, kinds). Within a kind only the largest statistic matters."""
        largest = np.maximum.reduceat(statistics, family.kinds, axis=2)
        return np.asarray(moments.evidence(largest, family.fourths) + log_weights + family.log_shares)

    given = statistics(np.add.reduceat(scores, family.edges[:-1])[None])
    observed = evidence(given)[:, 0]
    items, slots = _items_to_permute(scores, family.edges, rng)
    cells = family.matrix.shape[1] * scores.shape[1]

    def draw(count: int) -> Floats:
        orders = rng.permuted(np.tile(np.arange(len(items) - 1), (count, 1)), axis=1)
        orders = np.pad(orders, ((0, 0), (0, 1)), constant_values=-1)

        def page(cut: slice) -> Floats:
            sums = sum(items[orders[cut][:, slot]] for slot in slots)
            return np.asarray(evidence(statistics(np.asarray(sums))).max(axis=(0, 2)))

        work = count * cells * (4 + _BINS * PRODUCT_COST)
        return np.concat(list(over_pages(page, count, _CACHED_CELLS // cells, work)))

    draws = np.zeros(0)
    for count, below, above in _ROUNDS:
        draws = np.concat([draws, draw(count)])
        pvalue = _pvalue(float(observed.max()), draws)
        if not below * level < pvalue < above * level:
            break
    if pvalue > level:
        return None
    member, kind = np.unravel_index(observed.argmax(), observed.shape)
    own = np.split(np.arange(len(family.places)), family.kinds[1:])[kind]
    start, split, end = family.places[own[given[member, 0, own].argmax()]].tolist()
    return Contrast(start, split, end, pvalue)


def _items_to_permute(scores: Floats, edges: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Rows or their sums, then zeros. And (slots, bins): the places in a draw that fill each bin."""
    bins = len(edges) - 1
    if len(scores) > _EXACT_ROWS:
        count = _DEALT * bins
        dealt = rng.permutation(len(scores))[: len(scores) // count * count].reshape(-1, count)
        sums = sum(scores[rows] for rows in dealt)
        scores = standardised(np.asarray(sums)) * np.float32(math.sqrt(len(scores) / count))
        edges = np.arange(0, count + 1, _DEALT)
    slots = edges[:-1] + np.arange(np.diff(edges).max())[:, None]
    return np.pad(scores, ((0, 1), (0, 0))), np.where(slots < edges[1:], slots, -1)


def _pvalue(observed: float, draws: Floats) -> float:
    """The rank among the draws. Beyond nearly all of them, an exponential tail fitted to the highest."""
    beyond = int(np.count_nonzero(draws >= observed - 1e-3))
    if beyond >= _TAIL_DRAWS:
        return (beyond + 1) / (len(draws) + 1)
    highest = np.sort(draws)[-max(_TAIL_DRAWS, len(draws) // 8) - 1 :]
    # Evidence is −log p, whose tail has a scale of 1, or more where the features are far from normal.
    scale = max(1.0, float(np.mean(highest[1:] - highest[0])))
    share = len(highest) / (len(draws) + 1)
    return max(share * math.exp(-(observed - highest[0]) / scale), beyond / (len(draws) + 1))
