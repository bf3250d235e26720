"""How the memory of two series widens the bounds."""

from dataclasses import replace

import numpy as np

from meanmap.inference.effects.bins import INTERLEAVED
from meanmap.inference.effects.columns import Columns
from meanmap.primitives.arrays import Floats

_PIECES = 8
"""So few that each is longer than the memory of most series."""
_STRONG_SWINGS, _CHANCE_SWINGS = 5.0, 1.7
"""Variances of a mean, over that of independent rows. 1 in 100 such columns passes the second."""
_FEWEST_STRETCHES = 1.5
_SHARED = 0.9
"""Two random walks are seldom so closely correlated by chance."""


def allowing_for_memory(columns: Columns) -> Columns:
    """From sums over short pieces to those over pieces as long as the difference of the series needs."""
    errors = columns.numbers.mean_errors()
    gaps = _unshared(errors)
    swings, left = (errors**2).sum(axis=(0, 2)), (gaps**2).sum(axis=1)
    # The pieces of the two do not begin at quite the same times, which a few columns with sharp peaks show.
    if swings.max(initial=0) > _STRONG_SWINGS > left.max() and np.median(left) < _CHANCE_SWINGS:
        return replace(columns, binned=replace(columns.binned, kind=INTERLEAVED))
    widening = np.ones(columns.binned.rows.width)
    widening[columns.numbers.scale.positions] = _widening(gaps)
    joined = columns.with_fewer_bins(_PIECES)
    # By the reference alone, so that a stretch of faults in the new sample cannot hide itself.
    worth = joined.numbers.reference_worth() / _widening(errors[0]) ** 2
    return replace(joined, binned=replace(joined.binned, widening=widening), reference_worth=worth)


def _unshared(errors: Floats) -> Floats:
    """The difference of the series, less a season that both plainly go through, even if one was rescaled."""
    before, after = errors
    squares, product = np.vecdot(errors, errors) + 1e-300, np.vecdot(before, after)
    shared = product > _SHARED * np.sqrt(squares[0]) * np.sqrt(squares[1])
    return np.asarray(after - before * np.where(shared, product / squares[0], 1)[:, None])


def _widening(gaps: Floats) -> Floats:
    """For each column, the factor by which even the long pieces understate the error, by an AR(1) fit."""
    count = gaps.shape[1]
    seen = np.vecdot(gaps[:, 1:], gaps[:, :-1]) / (np.vecdot(gaps, gaps) + 1e-300)
    # Kendall's bias is (1 + 3r)/n. As much again covers the fit's noise, which only matters downwards.
    memory = np.clip(seen + 2 * (1 + 3 * seen) / count, 0, 1)
    stretches = np.clip(count * (1 - memory) / (1 + memory), _FEWEST_STRETCHES, _PIECES)
    return np.asarray(np.sqrt((_PIECES - 1) / (stretches - 1)))
