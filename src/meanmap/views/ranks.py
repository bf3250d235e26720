"""Smooth functions of each column's ranks, which no outlier can sway."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from meanmap.primitives.arrays import Floats

CENTRE, SPREAD, SHAPE, MISSING = 0, 1, 2, 7
"""Where each aspect of a column starts among its features."""
_EDGES = 40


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
        pilot: Floats,
        tolerance: Callable[[Floats], Floats] | float,
        unseen: bool,
        features: int = MISSING + 1,
    ) -> RankScores:
        """Values within `tolerance` of a quantile tie with it.

        With `unseen`, other rows than the pilot's will be scored.
        """
        ordered = np.sort(pilot, axis=0)
        counts = np.maximum(len(pilot) - np.isnan(pilot).sum(axis=0), 1)
        positions = (_edge_shares()[:, None] * (counts - 1) + 0.5).astype(np.intp)
        edges = np.take_along_axis(ordered, positions, axis=0)
        with np.errstate(over="ignore"):
            margins = tolerance(edges) if callable(tolerance) else np.full(edges.shape, tolerance)
            edges = np.nan_to_num(np.concat([edges[:1] - margins[:1], edges[1:] + margins[1:]]))
            edges[0] = np.nextafter(edges[0], -np.inf)
        cells = len(edges) + 2
        shares = np.bincount(_cells(pilot, edges).ravel(), minlength=pilot.shape[1] * cells).reshape(
            -1, cells
        )
        shares = shares + unseen * 0.5 * np.isin(np.arange(cells), (0, cells - 2, cells - 1))
        return cls(edges, orthonormal_scores(shares / shares.sum(axis=1, keepdims=True), features))

    def __call__(self, values: Floats) -> Floats:
        """(rows, columns, features), in float32."""
        return self.table.reshape(-1, self.table.shape[2]).take(_cells(values, self.edges), axis=0)


def _cells(values: Floats, edges: Floats) -> np.typing.NDArray[np.intp]:
    """Each value's row in the flattened table. The last cell of a column is for missing values."""
    columns = np.ascontiguousarray(values.T)
    cells = np.isnan(columns).view(np.uint8) * np.uint8(len(edges) + 1)
    for edge in edges[:, :, None]:
        cells += (columns > edge).view(np.uint8)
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
    raw = [normal, normal**2, *(np.cos(np.pi * order * ranks) for order in range(SHAPE + 1, MISSING + 1))]
    basis = [np.broadcast_to(present, shares.shape), *(each * present for each in raw[:features])]
    done = np.zeros((*shares.shape, len(basis)))
    for index, function in enumerate(basis):
        rest = function - np.einsum("cif,cf->ci", done, np.einsum("cif,ci->cf", done, function * shares))
        done[:, :, index] = rest * _inverse_root((rest**2 * shares).sum(axis=1, keepdims=True))
    if features <= MISSING:
        return done[:, :, 1:].astype(np.float32)
    gap = shares[:, -1:]
    missing = (1 - present - gap) * _inverse_root(gap * (1 - gap))
    return np.concat([done[:, :, 1:], missing[:, :, None]], axis=2, dtype=np.float32)


def _inverse_root(variance: Floats) -> Floats:
    return np.where(variance > 1e-10, variance, np.inf) ** -0.5
