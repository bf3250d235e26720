"""Series that wander, as prices do. Any two of them seem related, however long their pieces are."""

from dataclasses import replace

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.kernels.automatic import rounding
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.series import midranks
from meanmap.rows.structure import SERIES_PIECES

_STRETCHES = 4 * SERIES_PIECES
_STRETCH_ROWS = 32
_ALIKE = 0.6
"""The correlation of neighbouring stretches, which is near 0.85 in a random walk."""


def drifting_columns(sample: Sample) -> Ints:
    """The numbers whose level changes little within a piece. None, if they are all clocks or counters."""
    numeric = np.array([j for j in range(sample.width) if sample.kind(j) in ("number", "date")], np.intp)
    length = min(len(sample) // _STRETCHES, _STRETCH_ROWS)
    if not length or not len(numeric):
        return numeric[:0]
    rows = sample.take(evenly(len(sample), _STRETCHES * length)).host[:, numeric]
    ranks = midranks(rows.T, rounding(sample)[numeric]) - 0.5
    levels, steps = ranks.reshape(len(numeric), _STRETCHES, length).mean(axis=2), np.diff(ranks, axis=1)
    drifts = (levels[:, 1:] * levels[:, :-1]).sum(axis=1) > _ALIKE * (levels**2).sum(axis=1) + 1e-12
    turns = (steps > 0).any(axis=1) & (steps < 0).any(axis=1)
    return numeric.compress(drifts & (drifts & turns).any())


def without_drift(sample: Sample, columns: Ints) -> Sample:
    """These columns as departures from a broken line, through the median of each half of a piece."""
    values = sample.host.copy()
    stretches = np.array_split(values[:, columns], _STRETCHES // 2)
    sizes = np.array([len(stretch) for stretch in stretches])
    middles = np.cumsum(sizes) - (sizes + 1) / 2
    medians = np.array([np.median(stretch, axis=0) for stretch in stretches])
    values[:, columns] -= _broken_line(middles, medians, np.arange(len(values)))
    # What is left of a straight line is rounding error.
    values[:, columns] *= abs(values[:, columns]) > sample.rounding_shares[columns] * abs(medians).max(axis=0)
    return replace(sample, values=values)


def _broken_line(knots: Floats, heights: Floats, places: Ints) -> Floats:
    """It runs straight on beyond the first and last knot."""
    left = (np.searchsorted(knots, places) - 1).clip(0, len(knots) - 2)
    along = (places - knots[left]) / np.diff(knots)[left]
    return np.asarray(heights[left] + along[:, None] * np.diff(heights, axis=0)[left])
