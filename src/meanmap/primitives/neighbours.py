"""Where values lie among edges, and rows among landmarks."""

import math
from collections.abc import Sequence

import numpy as np

from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.loops import LEAST_EXPONENT, decay, runs_compiled

_FEW_CELLS = 2048
"""Up to here, all comparisons with the edges fit in the cache at once."""
_NEARLY_TIED = 1.001


def count_below(columns: Floats, edges: Floats) -> Ints:
    """For (columns, rows) values, how many of their column's (edges, columns) lie below. None for NaN."""
    if runs_compiled(columns) and not len(edges) % 4:
        from meanmap.primitives import compiled_features

        wide = np.zeros(columns.shape, np.int64)
        # Compiled loops assume that nothing is NaN.
        compiled_features.count_below(np.fmax(columns, -np.inf, dtype=np.float64), edges, wide)
        return wide
    if columns.size <= _FEW_CELLS:
        return np.asarray((columns > edges[:, :, None]).view(np.uint8).sum(axis=0, dtype=np.uint8))
    counts = np.zeros(columns.shape, np.uint8)
    for edge in edges[:, :, None]:
        counts += (columns > edge).view(np.uint8)
    return counts


def nearest_shares(apart: Floats, count: int, equal: float) -> Floats:
    """Each row's equal share, in float32, in the `count` landmarks that it is least far `apart` from.

    Those that tie with the last, nearly or to within `equal`, count too, so that their order cannot matter.
    """
    count = min(count, apart.shape[1])
    if runs_compiled(apart):
        from meanmap.primitives import compiled_features

        shares, number = np.empty(apart.shape, np.float32), apart.dtype.type
        bits = apart.view(f"i{apart.itemsize}")
        compiled_features.nearest_shares(apart, bits, count, number(_NEARLY_TIED), number(equal), shares)
        return shares
    last = np.partition(apart, count - 1, axis=1)[:, count - 1, None]
    inside: Floats = (apart <= last * _NEARLY_TIED + equal).astype(np.float32)
    inside /= (inside @ np.ones(apart.shape[1], np.float32))[:, None]
    return inside


def kernel_totals(apart: Floats, rungs: Sequence[int], equal: float) -> Floats:
    """(rows, rising `rungs`): Σ exp(−2^rung·apart/2) over the landmarks that a row does not equal."""
    totals = np.empty((len(apart), len(rungs)), apart.dtype)
    if runs_compiled(apart):
        from meanmap.primitives import compiled_features

        numbers = map(apart.dtype.type, (-0.5 / math.log(2), equal, math.exp(LEAST_EXPONENT[apart.itemsize])))
        compiled_features.kernel_totals(apart, np.array(rungs), *numbers, totals)
        return totals
    itself, ones = np.flatnonzero(apart < equal), np.ones(apart.shape[1], apart.dtype)
    for place, rung in enumerate(rungs):
        near = apart.copy()
        near.reshape(-1)[itself] = 1e3
        totals[:, place] = decay(near, 2.0**rung / 2) @ ones
    return totals
