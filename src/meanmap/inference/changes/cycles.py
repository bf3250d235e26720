"""Finding the cycles of a series, such as the day and the week."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from meanmap.primitives.arrays import Floats

_LEAST_REPEATS = 4
"""A slower wave cannot be told from a few changes."""
_NEIGHBOURS = 12
_FALSE_PEAKS = 0.01
_MOST_CYCLES = 24
_PADDING = 16


def waves(times: np.ndarray, frequencies: Sequence[float]) -> Floats:
    """(times, 2 × frequencies): a cosine and a sine of each."""
    turns = 2 * np.pi * (np.outer(times, frequencies) % 1)
    return np.concat([np.cos(turns), np.sin(turns)], axis=1)


def cycle_frequencies(series: Floats) -> list[float]:
    """Cycles a step, at which some column of `series` has a spectral peak far above its surroundings."""
    steps = np.diff(series, axis=0)
    length, width = steps.shape
    if length < 6 * _LEAST_REPEATS or not width:
        return []
    # In differences, trends and steps have a smooth spectrum, and a clipped jump cannot drown a peak.
    steps = steps - steps.mean(axis=0)
    spread = steps.std(axis=0)
    steps = np.clip(steps / np.where(spread > 0, spread, np.inf), -4, 4)
    steps -= steps.mean(axis=0)
    # The ratio of an exponential variable to an estimate of its mean from k others has this quantile.
    others = _NEIGHBOURS
    needed = others * math.expm1(math.log(length * width / _FALSE_PEAKS) / others)
    found: list[float] = []
    while len(found) < _MOST_CYCLES:
        heights = _peak_heights(abs(np.fft.rfft(steps, axis=0)) ** 2)
        peak, column = np.unravel_index(heights.argmax(), heights.shape)
        if heights[peak, column] < needed:
            break
        fine = abs(np.fft.rfft(steps[:, column], _PADDING * length))
        first = _PADDING * (peak - 1)
        found.append(float(first + fine[first : first + 2 * _PADDING + 1].argmax()) / (_PADDING * length))
        basis = waves(np.arange(length), found)
        steps -= basis @ np.linalg.lstsq(basis, steps, rcond=1e-3)[0]
    return found


def _peak_heights(power: Floats) -> Floats:
    """Each ordinate, with its larger neighbour, over the mean that the median of those around it implies."""
    padded = np.pad(power, ((_NEIGHBOURS, _NEIGHBOURS), (0, 0)), mode="reflect")
    around = np.lib.stride_tricks.sliding_window_view(padded, 2 * _NEIGHBOURS + 1, axis=0)
    floor = np.partition(around, _NEIGHBOURS, axis=-1)[..., _NEIGHBOURS] / math.log(2)
    heights: Floats = power / (floor + 1e-6 * len(power))
    heights[:_LEAST_REPEATS] = 0
    return heights


def without_cycles(series: Floats, frequencies: Sequence[float]) -> Floats:
    """The waves are fitted to differences, where a trend or a change does not disturb them."""
    if not frequencies:
        return series
    basis = waves(np.arange(len(series)), frequencies)
    slopes = np.diff(basis, axis=0)
    slopes -= slopes.mean(axis=0)
    return series - basis @ np.linalg.lstsq(slopes, np.diff(series, axis=0), rcond=1e-4)[0]
