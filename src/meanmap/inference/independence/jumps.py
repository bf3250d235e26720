"""Steps where the residuals of a smooth fit jump along the conditions, which no smooth curve follows."""

from typing import NamedTuple

import numpy as np

from meanmap.inference.independence.bends import SCANNED_COLUMNS
from meanmap.inference.independence.regression import Extended
from meanmap.primitives.arrays import Floats, Ints

_MOST_STEPS = 16
_WINDOWS = (128, 56, 24)
"""The rows on each side of a place are one such part of all."""
_CLIPPED = 4.0
"""Residuals count up to this many times their mean size, so that a lone outlier is no jump."""
_CAUTION = 3.0
"""Needless steps cost power, so the first must be plain. After it more are likely, and need less evidence."""


class _Place(NamedTuple):
    column: int
    axis: int
    rank: int
    """The number of rows before it."""


def with_jumps(fit: Extended) -> Extended:
    """The rows next to a step are doubtful, as they may be on its wrong side."""
    conditions = fit.regression.conditions
    orders, steps = conditions.orders, list[tuple[int, Floats]]()
    while len(orders) and len(steps) < _MOST_STEPS:
        # The largest of m squared normals is near 2 log m.
        limit = 2 * np.log(orders.size) + (-_CAUTION if steps else _CAUTION)
        residuals = fit.residuals[:, :SCANNED_COLUMNS]
        if not (place := _likeliest(residuals * ~fit.doubtful[:, None], orders, limit / 2)):
            break
        values, order = conditions.numbers[:, place.axis], orders[place.axis]
        step = (values >= values[order[place.rank]]).astype(np.float64)
        terms = np.stack([step, *(step * other for axis, other in steps[:2] if axis != place.axis)], axis=1)
        pairs = zip(terms.T, fit.left_of(terms).T, strict=True)
        if max(_evidence(*each, residuals[:, place.column]) for each in pairs) < limit:
            break
        steps.append((place.axis, step))
        fit = fit.with_terms(terms).doubting(order[place.rank - 1 : place.rank + 1])
    return fit


def _evidence(step: Floats, left: Floats, residuals: Floats) -> float:
    """The squared t-statistic of a step, of which the fit leaves `left`. The noise near it may be larger."""
    if (size := step @ left) <= 1e-6:
        return 0.0
    total = step @ residuals
    squares = (residuals - left * total / size) ** 2
    return float(total**2 / max(left**2 @ squares, left @ left * squares.mean(), 1e-300))


def _likeliest(residuals: Floats, orders: Ints, least: float) -> _Place | None:
    """Where the rows just before and just after differ most, if that squared z-score reaches `least`."""
    count, columns = len(residuals), residuals.T
    columns = (columns / (abs(columns).mean(axis=1, keepdims=True) + 1e-300)).clip(-_CLIPPED, _CLIPPED)
    columns /= np.sqrt(np.square(columns).mean(axis=1, keepdims=True)) + 1e-300
    sums = np.zeros((len(columns), len(orders), count + 1))
    np.cumsum(columns.take(orders, axis=1), axis=2, out=sums[:, :, 1:])
    place = None
    for window in sorted({max(min(3, count // 2), count // parts) for parts in _WINDOWS}):
        gaps = sums[..., 2 * window :] - 2 * sums[..., window:-window] + sums[..., : -2 * window]
        column, axis, start = np.unravel_index(abs(gaps).argmax(), gaps.shape)
        if (score := (gap := gaps[column, axis, start]) ** 2 / (2 * window)) > least:
            # Least squares puts the step where the running sum turns.
            turn = (np.sign(gap) * sums[column, axis, start + 1 : start + 2 * window]).argmin()
            least, place = score, _Place(int(column), int(axis), int(start + 1 + turn))
    return place
