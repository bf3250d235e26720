"""The compiled forms of the loops in `neighbours.py`."""

from functools import partial
from typing import Any

import numpy as np

from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.compiled import _compiled, _exp2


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
def nearest_shares(apart: Floats, bits: Ints, count: int, stretch: Any, equal: Any, out: Floats) -> None:
    """The `bits` of distances rise as those do, and their minimum can be taken several at a time."""
    whole = bits.dtype.type
    top, last = whole(np.iinfo(bits.dtype).max), np.empty(1, bits.dtype)
    as_distance = last.view(apart.dtype)
    for i in range(len(apart)):
        row, own, shares = apart[i], bits[i], out[i]
        reached, inside = whole(-top), np.int32(0)
        while inside < count:
            least, inside = top, np.int32(0)
            for j in range(len(own)):
                least = min(least, own[j] if own[j] > reached else top)
            for j in range(len(own)):
                inside = np.int32(inside + np.int32(own[j] <= least))
            reached = least
        last[0] = reached
        limit, inside = as_distance[0] * stretch + equal, np.int32(0)
        for j in range(len(row)):
            inside = np.int32(inside + np.int32(row[j] <= limit))
        share = np.float32(1 / inside)
        for j in range(len(row)):
            shares[j] = share if row[j] <= limit else np.float32(0)


@partial(_compiled, reordered=True)
def kernel_totals(apart: Floats, rungs: Ints, slope: Any, equal: Any, floor: Any, out: Floats) -> None:
    near = np.empty(apart.shape[1], apart.dtype)
    for i in range(len(apart)):
        row, rung = apart[i], 0
        for j in range(len(row)):
            near[j] = _exp2(row[j] * slope) if row[j] >= equal else floor
        for place in range(len(rungs)):
            while rung < rungs[place]:
                for j in range(len(near)):
                    near[j] = max(near[j] * near[j], floor)
                rung += 1
            total = floor - floor
            for j in range(len(near)):
                total += near[j]
            out[i, place] = total
