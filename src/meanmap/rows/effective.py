"""How many independent rows a series is worth."""

from collections.abc import Sequence

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.primitives.arrays import Floats

_ROWS, _CELLS = 4096, 2**20
_BATCHES = 48


def in_time_order(rows: Sample, sizes: Sequence[int], time: Floats | None) -> list[Floats]:
    """For each of consecutive samples, the values of some thousands of evenly spaced rows."""
    parts = []
    for start, size in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        chosen = evenly(size, min(_ROWS, max(4 * _BATCHES, _CELLS // rows.width)))
        chosen = chosen if time is None else np.argsort(time[start : start + size], kind="stable")[chosen]
        parts.append(rows.take(start + chosen).host)
    return parts


def effective_sizes(values: Floats) -> Floats:
    """For each column, by the batch means of its ranks and of their distance from the middle.

    It is 0 for a series too short to tell.
    """
    length = len(values) // _BATCHES
    if length < 2:
        return np.zeros(values.shape[1])
    values = values[: length * _BATCHES]
    ordered = np.sort(values, axis=0)
    ranks = np.array([np.searchsorted(*each) for each in zip(ordered.T, values.T, strict=True)]) / len(values)
    batches = np.stack([ranks, abs(ranks - 0.5)]).reshape(2, -1, _BATCHES, length)
    between, within = batches.mean(axis=3).var(axis=2), batches.var(axis=3).mean(axis=2)
    varies = between + within > 1e-12
    sizes = np.where(varies, _BATCHES * within / np.maximum(between, 1e-300), np.inf).min(axis=0)
    # A constant column shows no memory of its own, so it is given the longest of the table.
    longest = sizes.min() if varies.any() else 0.0
    return np.asarray(np.minimum(np.where(varies[0], sizes, longest), len(values)))
