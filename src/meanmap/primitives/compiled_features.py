"""The compiled forms of the loops in `neighbours.py`."""

import numpy as np

from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.compiled import _compiled

_LANES = 64


@_compiled
def count_below(columns: Floats, edges: Floats, out: Ints) -> None:
    for j in range(len(columns)):
        column, counts = columns[j], out[j]
        for k in range(0, len(edges), 4):  # four edges a sweep keep the count in a register
            a, b, c, d = edges[k, j], edges[k + 1, j], edges[k + 2, j], edges[k + 3, j]
            for i in range(len(column)):
                value = column[i]
                counts[i] += (
                    np.int64(value > a) + np.int64(value > b) + np.int64(value > c) + np.int64(value > d)
                )


@_compiled
def nearest_shares(apart: Floats, count: int, slack: Floats, out: Floats) -> None:
    """Many rows at a time carry each distance down their lists of the least so far, with no branch."""
    least, carried = np.empty((count, _LANES), apart.dtype), np.zeros(_LANES, apart.dtype)
    for start in range(0, len(apart), _LANES):
        rows = apart[start : start + _LANES]
        least[:] = 1e30
        for j in range(apart.shape[1]):
            for i in range(len(rows)):
                carried[i] = rows[i, j]
            for k in range(count):
                kept = least[k]
                for i in range(len(rows)):
                    kept[i], carried[i] = min(kept[i], carried[i]), max(kept[i], carried[i])
        for i in range(len(rows)):
            row, shares, reach, inside = rows[i], out[start + i], least[-1, i] * slack[0] + slack[1], 0
            for j in range(len(row)):
                inside += row[j] <= reach
            share = np.float32(1) / np.float32(inside)
            for j in range(len(row)):
                shares[j] = share if row[j] <= reach else np.float32(0)
