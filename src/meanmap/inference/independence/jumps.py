"""Steps where the residuals of a smooth fit jump along the conditions, which no smooth curve follows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from meanmap.inference.independence.regression import Fit, Regression
from meanmap.primitives.arrays import Floats, Ints

_SCANNED_COLUMNS, _MOST_STEPS = 2, 16
_WINDOWS = (128, 56, 24)
"""The rows on each side of a place are one such part of all."""
_CLIPPED = 4.0
"""Residuals count up to this many times their mean size, so that a lone outlier is no jump."""
_CAUTION = 3.0
"""Needless steps cost power, so the first must be plain. After it more are likely, and need less evidence."""
_MARGIN = 32
"""The direction of a combination is an estimate, so one such part of the rows may lie on the wrong side."""


class _Place(NamedTuple):
    column: int
    axis: int
    rank: int
    """The number of rows before it."""


def without_jumps(regression: Regression, fit: Fit, features: Floats) -> tuple[Fit, NDArray[np.bool_]]:
    """The fit with its steps, and the rows so near to one that they may be on its wrong side.

    Steps are sought along each number, and one along a linear combination that predicts `features`.
    """
    conditions, residuals, count = regression.conditions, fit.residuals, len(features)
    axes, orders = conditions.axes(features[:, :_SCANNED_COLUMNS])
    doubtful = np.zeros(count, bool)
    steps: list[tuple[int, Floats]] = []
    taken: list[tuple[Floats, Floats]] = []
    while len(orders) and len(steps) < _MOST_STEPS:
        # The largest of m squared normals is near 2 log m.
        limit = 2 * np.log(orders.size) + (-_CAUTION if steps else _CAUTION)
        if not (place := _likeliest(residuals[:, :_SCANNED_COLUMNS] * ~doubtful[:, None], orders, limit / 2)):
            break
        values, order = axes[:, place.axis], orders[place.axis]
        step = (values >= values[order[place.rank]]).astype(np.float64)
        terms = np.stack([step, *(step * other for axis, other in steps[:2] if axis != place.axis)])
        lefts = regression.residuals(terms.T, fit.penalty).T
        for earlier, share in taken:
            lefts -= np.outer(lefts @ earlier, share)
        if (
            max(_evidence(*each, residuals[:, place.column]) for each in zip(terms, lefts, strict=True))
            < limit
        ):
            break
        steps.append((place.axis, step))
        for index, term in enumerate(terms):
            if (size := term @ lefts[index]) > 1e-6:
                taken.append((term, share := lefts[index] / size))
                residuals = residuals - np.outer(share, term @ residuals)
                lefts -= np.outer(lefts @ term, share)
        margin = 1 if place.axis < len(conditions.orders) else count // _MARGIN
        doubtful[order[max(place.rank - margin, 0) : place.rank + margin]] = True
        orders = orders if margin == 1 else conditions.orders
    return Fit(residuals, fit.penalty), doubtful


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
