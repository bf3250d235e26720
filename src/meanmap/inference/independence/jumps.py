"""Finding where the residuals of a smooth fit jump along some function of the conditions."""

from typing import NamedTuple

import numpy as np

from meanmap.primitives.arrays import Floats, Ints

SCANNED_COLUMNS = 4
_WINDOWS = (128, 56, 24)
"""The rows on each side of a place are one such part of all."""
_CAUTION = 2.0
"""Needless steps cost power, so the first must be plain. After it more are likely, and need less evidence."""
_CLIPPED = 4.0
"""Residuals count up to this many times their mean size, so that a lone outlier is no jump."""


class Jump(NamedTuple):
    axis: int
    place: int
    """The number of rows before it."""


def strongest_jump(residuals: Floats, orders: Ints, *, first: bool) -> Jump | None:
    """The largest gap between the rows just before and just after a place in one of the `orders`.

    None, if chance explains every gap.
    """
    count = len(residuals)
    columns = residuals.T[:SCANNED_COLUMNS]
    columns = (columns / (abs(columns).mean(axis=1, keepdims=True) + 1e-300)).clip(-_CLIPPED, _CLIPPED)
    columns /= np.sqrt(np.square(columns).mean(axis=1, keepdims=True)) + 1e-300
    sums = np.zeros((len(columns), len(orders), count + 1))
    np.cumsum(columns[:, orders], axis=2, out=sums[:, :, 1:])
    best, jump = 0.0, None
    for window in sorted({max(3, count // parts) for parts in _WINDOWS}) if sums.size else ():
        gaps = sums[..., 2 * window :] - 2 * sums[..., window:-window] + sums[..., : -2 * window]
        column, axis, start = np.unravel_index(abs(gaps).argmax(), gaps.shape)
        gap = gaps[column, axis, start]
        # Where the noise is larger than usual, so are its gaps. The largest move may be the jump itself.
        near = columns[column, orders[axis, start : start + 2 * window]]
        variance = max(1.0, float(np.sort(np.diff(near) ** 2)[:-1].mean()) / 2)
        # The largest of m squared normals is near 2 log m.
        excess = (
            gap**2 / (2 * window * variance)
            - 2 * np.log(gaps.size / window)
            - (_CAUTION if first else -_CAUTION)
        )
        if excess > best:
            # Least squares puts the step where the running sum turns.
            turn = (np.sign(gap) * sums[column, axis, start + 1 : start + 2 * window]).argmin()
            best, jump = excess, Jump(int(axis), int(start + 1 + turn))
    return jump
