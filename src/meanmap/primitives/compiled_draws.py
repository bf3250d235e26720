"""The compiled loop for the strongest of very many correlations in each draw."""

import numpy as np

from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.compiled import _compiled

_RUN = 256
"""So many columns of all meetings stay in the cache."""


@_compiled
def largest_sums(table: Floats, meetings: Ints, by_row: Ints, by_column: Ints) -> None:
    """The largest size of a (meetings, rows, columns) `table`, summed over each draw's `meetings`.

    Those come in fours, padded with the table's length. The results, (draws, rows) and (draws, columns),
    start at 0 and are the bits of float32, which rise as its size does.
    """
    block, sums = np.zeros((len(table) + 1, _RUN), np.float32), np.empty(_RUN, np.float32)
    bits = sums.view(np.int32)
    for start in range(0, table.shape[2], _RUN):
        size = min(_RUN, table.shape[2] - start)
        for row in range(table.shape[1]):
            for meeting in range(len(table)):
                for j in range(size):
                    block[meeting, j] = table[meeting, row, start + j]
            for draw in range(len(meetings)):
                own, tops, largest = meetings[draw], by_column[draw, start:], by_row[draw, row]
                for j in range(size):
                    sums[j] = 0
                for k in range(0, len(own), 4):  # four meetings a sweep keep the sum in a register
                    a, b, c, d = block[own[k]], block[own[k + 1]], block[own[k + 2]], block[own[k + 3]]
                    for j in range(size):
                        sums[j] += (a[j] + b[j]) + (c[j] + d[j])
                for j in range(size):
                    unsigned = np.int32(bits[j] & 0x7FFFFFFF)
                    largest, tops[j] = max(largest, unsigned), max(tops[j], unsigned)
                by_row[draw, row] = largest
