"""Where values lie among edges, and rows among landmarks."""

import numpy as np

from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.loops import runs_compiled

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
    last = np.partition(apart, count - 1, axis=1)[:, count - 1, None]
    inside: Floats = (apart <= last * _NEARLY_TIED + equal).astype(np.float32)
    inside /= (inside @ np.ones(apart.shape[1], np.float32))[:, None]
    return inside
