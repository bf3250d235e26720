"""The compiled form of the loop in `neighbours.py`."""

import numpy as np

from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.compiled import _compiled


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
