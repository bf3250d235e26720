"""Smooth functions of each column's ranks, which no outlier can sway."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from meanmap.data.ties import LONE_SHARE, TIE_SHARE
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.neighbours import count_below

CENTRE, SPREAD, SHAPE, MISSING = 0, 1, 2, 7
"""Where each aspect of a column starts among its features."""
_EDGES = 40
_HASH = np.random.default_rng(0).integers(2**48, size=_EDGES + 2)


@dataclass(frozen=True)
class RankScores:
    """Each column is cut into cells at its quantiles, and each cell has a row of features.

    They are orthonormal: the normal score, its square, cosines of the rank, and being missing. A column with
    few values has fewer of them, and zeros for the rest.
    """

    edges: Floats
    """(edges, columns)"""
    table: Floats
    """(columns, cells, features)"""

    @classmethod
    def of(
        cls,
        values: Floats,
        tolerance: Callable[[Floats], Floats] | float,
        unseen: bool,
        features: int = MISSING + 1,
    ) -> RankScores:
        """Values within `tolerance` of a quantile tie with it, as do those far closer to it than to the next.

        With `unseen`, other rows than these will be scored.
        """
        ordered = values.T.copy()
        ordered.sort(axis=1)
        edges, counts = _edges_and_counts(ordered, tolerance)
        # Columns without ties all have the same counts, and so the same table.
        _, first, which = np.unique(counts @ _HASH, return_index=True, return_inverse=True)
        tables = _tables if len(first) > 1 else _recent_tables
        return cls(edges, tables(counts[first].astype(np.float64).tobytes(), unseen, features)[which])

    def __call__(self, values: Floats) -> Floats:
        """(rows, columns, features), in float32."""
        return self.table.reshape(-1, self.table.shape[2]).take(_cells(values, self.edges), axis=0)


def _tables(counts: bytes, unseen: bool, features: int) -> Floats:
    shares = np.frombuffer(counts).reshape(-1, _EDGES + 2).copy()
    shares[:, [0, -2, -1]] += 0.5 * unseen
    return orthonormal_scores(shares / shares.sum(axis=1, keepdims=True), features)


_recent_tables = lru_cache(64)(_tables)
"""Without ties, the table depends on the number of rows alone."""


def _edges_and_counts(ordered: Floats, tolerance: Callable[[Floats], Floats] | float) -> tuple[Floats, Ints]:
    """(edges, columns), just below the least value and just above other quantiles; and (columns, cells)."""
    each, rows = np.arange(len(ordered)), ordered.shape[1]
    present = rows - np.isnan(ordered).sum(axis=1)
    last = np.maximum(present - 1, 0)
    places = (_edge_shares()[:, None] * last + 0.5).astype(np.intp)
    quantiles = ordered[each, places]
    above = _places_above(ordered, quantiles, places + 1)
    # The step from each quantile to the next greater value. The greatest takes the step that led to it.
    below_greatest = np.maximum((ordered < quantiles[-1, :, None]).sum(axis=1) - 1, 0)
    room = abs(ordered[each, np.where(above > last, below_greatest, above)] / 2 - quantiles / 2)
    with np.errstate(over="ignore"):
        margins = np.where(room > 0, 2 * TIE_SHARE * room, np.minimum(LONE_SHARE * abs(quantiles), TIE_SHARE))
        margins = np.fmax(margins, tolerance(quantiles) if callable(tolerance) else tolerance)
        margins[0] *= -1
        edges = np.nan_to_num(quantiles + margins)
        edges[0] = np.nextafter(edges[0], -np.inf)
    above[0] = 0
    within = np.minimum(_places_above(ordered, edges, above), present)
    within.sort(axis=0)
    return edges, np.diff(np.vstack([within, present]).T, prepend=0, append=rows)


def _places_above(ordered: Floats, values: Floats, guesses: Ints) -> Ints:
    """For (values, columns), the first place in each column that is greater. No guess lies beyond it."""
    guessed = ordered[np.arange(len(ordered)), np.minimum(guesses, ordered.shape[1] - 1)]
    places = guesses.copy()
    for j in np.flatnonzero(((guessed <= values) & (guesses < ordered.shape[1])).any(axis=0)):
        places[:, j] = np.searchsorted(ordered[j], values[:, j], side="right")
    return places


def _cells(values: Floats, edges: Floats) -> Ints:
    """Each value's row in the flattened table. The last cell of a column is for missing values."""
    columns = np.ascontiguousarray(values.T)
    cells = count_below(columns, edges)
    cells[np.isnan(columns)] = len(edges) + 1
    return np.asarray(np.add(cells.T, np.arange(len(columns)) * (len(edges) + 2), order="C"))


@cache
def _normal_table() -> tuple[Floats, Floats]:
    scores = np.linspace(-5, 5, 201)
    return np.array([math.erfc(-score / 2**0.5) / 2 for score in scores]), scores


@cache
def _edge_shares() -> Floats:
    """From 0 to 1, closer together in the tails, where the normal score moves fastest."""
    return np.asarray((1 - np.cos(np.linspace(0, np.pi, _EDGES))) / 2)


def orthonormal_scores(shares: Floats, features: int) -> Floats:
    present = np.ones(shares.shape[1])
    present[-1] = 0
    weights = shares * present
    ranks = (np.cumsum(weights, axis=1) - weights / 2) / np.maximum(
        weights.sum(axis=1, keepdims=True), 1e-300
    )
    normal = np.interp(ranks, *_normal_table())
    waves = [np.cos(np.pi * order * ranks) for order in range(SHAPE + 1, min(features, MISSING) + 1)]
    basis = (
        np.stack([np.ones_like(normal), normal, normal**2, *waves][: features + 1], axis=2) * present[:, None]
    )
    for index in range(basis.shape[2]):  # Gram-Schmidt
        own, later = basis[:, :, index], basis[:, :, index + 1 :]
        own *= _inverse_root((own**2 * shares).sum(axis=1, keepdims=True))
        later -= own[:, :, None] * ((own * shares)[:, None] @ later)
    if features <= MISSING:
        return np.asarray(basis[:, :, 1:], np.float32)
    gap = shares[:, -1:]
    missing = (1 - present - gap) * _inverse_root(gap * (1 - gap))
    return np.concat([basis[:, :, 1:], missing[:, :, None]], axis=2, dtype=np.float32)


def _inverse_root(variance: Floats) -> Floats:
    return np.where(variance > 1e-10, variance, np.inf) ** -0.5
