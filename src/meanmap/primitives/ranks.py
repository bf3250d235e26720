"""Ranks of many columns at once."""

import numpy as np

from meanmap.primitives.arrays import Floats


def midranks(columns: Floats, tolerance: Floats) -> Floats:
    """From 0 to 1 in each row. Values within its `tolerance` tie, and missing ones come first."""
    columns = np.where(np.isnan(columns), -1e308, columns)
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    count = columns.shape[1]
    rises = ordered[:, 1:] > ordered[:, :-1] + tolerance[:, None]
    ranks = np.empty(columns.shape)
    if rises.all():
        np.put_along_axis(ranks, order, (np.arange(count)[None] + 0.5) / count, axis=1)
        return ranks
    first, last = np.zeros(columns.shape), np.full(columns.shape, count - 1.0)
    first[:, 1:] = np.maximum.accumulate(rises * np.arange(1, count), axis=1)
    last[:, -2::-1] = np.minimum.accumulate(np.where(rises, np.arange(count - 1), count - 1)[:, ::-1], axis=1)
    np.put_along_axis(ranks, order, (first + last + 1) / (2 * count), axis=1)
    return ranks
