"""Telling a series from rows that are independent, or merely sorted.

In a series, a row's departure from the rows five steps either side resembles its neighbour's. A sorted file
shows no such thing, except in its sort keys and functions of them, which are left out.
"""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.kernels.automatic import rounding
from meanmap.primitives.arrays import Floats

_WINDOWS, _WINDOW_ROWS, _COLUMNS = 6, 512, 24
_MOST_CATEGORIES = 40
_LAG = 5
_SPAN = 2 * _LAG + 1
_OVERLAP = 1 + 2 * (2 / 3) ** 2 + 2 * (1 / 6) ** 2
"""Products `_LAG` apart share rows, which raises the variance of their sum by this factor."""


def is_series(sample: Sample, sizes: Sequence[int], mistakes: float) -> bool:
    """Whether the consecutive parts of `sample` are series. `mistakes` is the chance of a wrong yes."""
    windows = _windows(sizes)
    if not windows:
        return False
    columns = evenly(sample.width, _COLUMNS)
    rows = sample.take(np.concat(windows)).host[:, columns]
    constant = rounding(sample)[columns]
    ends = np.cumsum([len(window) for window in windows])
    parts = [(part.T, midranks(part.T, constant)) for part in np.split(rows, ends[:-1])]
    if _has_spells([ranks for _, ranks in parts], min(len(sizes), len(parts))):
        return True
    terms = np.concat([_terms(*part) for part in parts], axis=1)
    levels, sizes_of_moves = np.split(terms, 2)
    together, alone = _z(np.stack([levels.sum(axis=0), sizes_of_moves.sum(axis=0)])), _z(terms)
    limit = NormalDist().inv_cdf
    return bool(
        together[0] > -limit(mistakes / 2)
        or together[1] > -limit(mistakes / 4)
        or alone.max() > -limit(mistakes / 4 / len(alone))
    )


def _z(terms: Floats) -> Floats:
    return np.asarray(terms.sum(axis=1) / np.sqrt(_OVERLAP * np.einsum("ij,ij->i", terms, terms) + 1e-30))


def _windows(sizes: Sequence[int]) -> list[NDArray[np.intp]]:
    windows = []
    for start, size in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        pieces = -(-size // _WINDOW_ROWS)
        for piece in evenly(pieces, max(1, _WINDOWS // len(sizes))) if size > 2 * _SPAN else ():
            windows.append(start + np.arange(size * piece // pieces, size * (piece + 1) // pieces))
    return sorted(windows, key=len, reverse=True)[: 2 * _WINDOWS]


def _has_spells(windows: list[Floats], samples: int) -> bool:
    """Whether a column that is no sort key has long spells of a few values, each of which often returns."""
    near, far = (
        np.sum([(w[:, lag:] != w[:, :-lag]).sum(axis=1) for w in windows], axis=0) for lag in (1, 20)
    )
    for j in np.flatnonzero(near < np.minimum(0.45 * far, 0.7 * far - 2 * np.sqrt(far))):
        values = max(len(np.unique(ranks[j])) for ranks in windows)
        # A sort key moves one way for as long as the steadier columns stand still.
        steps = (np.sign(np.diff(ranks, axis=1)) for ranks in windows)
        own = np.concat([each[j, ~each[near < near[j]].any(axis=0)] for each in steps])
        if near[j] >= (4 * values - 1) * samples and own.max(initial=0) > 0 > own.min(initial=0):
            return True
    return False


def _terms(columns: Floats, ranks: Floats) -> Floats:
    """Products of neighbouring departures: of each column's ranks, then of their distance from the middle."""
    repeats = np.append(False, (ranks[:, 1:] == ranks[:, :-1]).all(axis=0))
    # A copy saved next to its row is no sign of a series, but a reading that seldom moves is.
    if len(columns) > 2 and repeats.mean() < 0.4:
        columns, ranks = columns[:, ~repeats], ranks[:, ~repeats]
    keys, stretch = _sort_keys(ranks)
    both = np.concat([ranks, abs(ranks - 0.5)])
    departures = both[:, _LAG:-_LAG] - (both[:, : -2 * _LAG] + both[:, 2 * _LAG :]) / 2
    inside = stretch[:-_SPAN] == stretch[_SPAN:]
    size = np.einsum("ij,ij->i", departures[:, 1:] * inside, departures[:, 1:]) / max(inside.sum(), 1)
    if any(map(_is_measurement, columns[keys])):
        # Even a random walk turns at every second step, and a function of a sorted column far less often.
        steps = np.sign(np.diff(ranks, axis=1))
        keys |= (size[: len(keys)] < 0.1 * ranks.var(axis=1)) | (
            _turns(steps) < 0.42 * abs(steps).sum(axis=1)
        )
    inside &= _between_jumps(ranks[~keys] / np.sqrt(size[: len(keys)][~keys, None] + 1e-12))
    kept = ~np.tile(keys, 2) & (size > 1e-12)
    return np.asarray(departures[:, 1:] * departures[:, :-1] * inside / np.where(kept, size, np.inf)[:, None])


def midranks(columns: Floats, constant: Floats) -> Floats:
    """From 0 to 1 in each row of `columns`. Missing values tie at the bottom."""
    columns = np.where(np.isnan(columns), -1e308, columns)
    order = np.argsort(columns, axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    count = columns.shape[1]
    rises = ordered[:, 1:] > ordered[:, :-1] + constant[:, None]
    first, last = np.zeros(columns.shape), np.full(columns.shape, count - 1.0)
    first[:, 1:] = np.maximum.accumulate(rises * np.arange(1, count), axis=1)
    last[:, -2::-1] = np.minimum.accumulate(np.where(rises, np.arange(count - 1), count - 1)[:, ::-1], axis=1)
    ranks = np.empty(columns.shape)
    np.put_along_axis(ranks, order, (first + last + 1) / (2 * count), axis=1)
    return ranks


def _sort_keys(ranks: Floats) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """The columns that the rows are sorted by, and for each row its long stretch of equal leading keys."""
    steps = np.sign(np.diff(ranks, axis=1))
    moves = np.count_nonzero(steps, axis=1)
    keys = (_turns(steps) <= (4 if ranks.shape[1] > 60 else 1)) | (moves <= min(ranks.shape[1] / 20, 11))
    within = np.ones(steps.shape[1], bool)
    used = np.zeros(len(keys), bool)
    while (fresh := keys & ~used).any():
        key = np.flatnonzero(fresh)[np.argmin(moves[fresh])]
        used[key] = True
        narrower = within & (steps[key] == 0)
        if narrower.mean() < 0.5 or (narrower == within).all():
            continue
        within = narrower
        keys |= ~((steps > 0) & within).any(axis=1) | ~((steps < 0) & within).any(axis=1)
        # A key with many short stretches may be a coarse clock, across whose ticks a series goes on.
        if within.mean() < 7 / 8 and np.count_nonzero(~within) > _MOST_CATEGORIES:
            within = (steps[used & (moves < len(within) / 8)] == 0).all(axis=0)
            break
    return keys, np.append(0, np.cumsum(~within))


def _between_jumps(scaled: Floats) -> NDArray[np.bool_]:
    """Which products span none of a few sudden changes of level, such as a hidden sort key leaves."""
    count, side = scaled.shape[1], 2 * _LAG
    clear = np.ones(count - _SPAN, bool)
    sums = np.cumsum(scaled, axis=1)
    # In standard errors squared, for the step from row `side + i` to the next.
    jumps = (sums[:, 2 * side :] - 2 * sums[:, side:-side] + sums[:, : -2 * side]) ** 2 * (0.75 / side)
    sizes = np.where(jumps > 9, jumps, 0).sum(axis=0)
    for _ in range(count // 64):
        if not sizes[peak := int(sizes.argmax())]:
            break
        clear[max(peak - 1, 0) : peak + _SPAN + 1] = False
        sizes[max(peak - side, 0) : peak + side] = 0
    return clear


def _turns(steps: Floats) -> NDArray[np.intp]:
    """How often each row of signs changes direction."""
    latest = np.maximum.accumulate((steps != 0) * np.arange(steps.shape[1]), axis=1)
    direction = np.take_along_axis(steps, latest, axis=1)
    return np.asarray((direction[:, 1:] * direction[:, :-1] < 0).sum(axis=1))


def _is_measurement(key: Floats) -> bool:
    """Whether a sort key takes many values at uneven steps, as no counter, clock or category does."""
    steps = abs(np.diff(key[~np.isnan(key)]))
    steps = np.sort(steps[steps > 0])
    return len(steps) > max(8, len(key) / 4) and bool(
        steps[3 * len(steps) // 4] > 1.5 * steps[len(steps) // 4]
    )
