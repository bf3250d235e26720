"""The tail of a weighted sum of χ² variables, by a contour integral through its saddlepoint.

With K the cumulant generating function, the tail at x is the integral of exp(K(s) − sx)/(2πi·s) along a path
that crosses the real axis between 0 and K's first pole. Through the saddlepoint nothing cancels, so the error
is relative however small the tail is, and on a hyperbola the trapezoid rule needs few nodes.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from meanmap.engine.pages import over_pages
from meanmap.primitives.arrays import Floats

_STEP = 0.15
_NODES = _STEP * (np.arange(36) + 0.5)
_BEND = 0.45
"""Below 1, so that a nearly normal term still decays along the path."""
_PATH = _BEND * (np.cosh(_NODES) - 1) + 1j * np.sinh(_NODES)
_TANGENT = _STEP / np.pi * (np.cosh(_NODES) - 1j * _BEND * np.sinh(_NODES))
_REACH = 30.0
"""The saddlepoint is sought over this many powers of e on either side."""


def log_tail(values: ArrayLike, weights: ArrayLike, degrees: ArrayLike = 1.0) -> Floats:
    """log P(Σ weights·χ²(degrees) ≥ value) for each of `values`. No weight may be negative."""
    given, rates = np.asarray(values, float), np.array(weights, float, ndmin=1)
    shapes = np.broadcast_to(degrees, rates.shape) / 2
    logs = np.where(np.isnan(given), np.nan, 0.0)
    unit, positive = 2 * rates.max(initial=0), given > 0
    if unit == 0 or not positive.any():
        return logs
    # Now the first pole is at 1.
    rates = 2 * rates / unit
    x = (given[positive] / unit).clip(np.exp(-_REACH), np.exp(_REACH))

    def integrate(cut: slice) -> Floats:
        upper = x[cut] >= shapes @ rates
        centre = _saddlepoint(x[cut], rates, shapes, upper)
        tilted = rates / (1 - centre[:, None] * rates)
        width = (tilted**2 @ shapes + centre**-2.0) ** -0.5
        steps = width[:, None] * _PATH
        real, imaginary = (part[:, :, None] * tilted[:, None] for part in (steps.real, steps.imag))
        # In real arithmetic, as NumPy's complex logarithm is several times slower.
        size = np.log1p(real * (real - 2) + imaginary**2) @ shapes / 2
        heights = np.exp(1j * (np.arctan2(imaginary, 1 - real) @ shapes) - size - steps * x[cut, None])
        area = (heights / (centre[:, None] + steps) @ _TANGENT).real
        log = np.log(width * abs(area)) - np.log1p(-centre[:, None] * rates) @ shapes - centre * x[cut]
        # On the other side of 0 the same integral is the lower tail.
        return np.asarray(np.where(upper, log, np.log1p(-np.exp(log.clip(max=-1e-9)))))

    pages = over_pages(integrate, len(x), 2**11 // len(rates), 1500.0 * x.size * rates.size)
    logs[positive] = np.concat(list(pages))
    return logs


def _saddlepoint(x: Floats, rates: Floats, shapes: Floats, upper: NDArray[np.bool_]) -> Floats:
    """Where K′(s) − 1/s = x: between 0 and 1 for an upper tail, and below 0 for a lower one."""
    place, step = np.zeros(len(x)), _REACH / 2
    for _ in range(18):
        s = np.where(upper, 1 / (1 + np.exp(-place)), -np.exp(-place))
        slope = (rates / (1 - s[:, None] * rates)) @ shapes - 1 / s
        place += np.where(slope < x, step, -step)
        step /= 2
    return s
