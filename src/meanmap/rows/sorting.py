"""Order that a table explains by itself: a sort by its own columns, or a handful of level changes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from meanmap.primitives.arrays import Floats, Ints

Flags: TypeAlias = NDArray[np.bool_]

HANDFUL, _DOZENS = 11, 24
"""The level changes that one column may have, and all together. With more, the runs are clusters."""
_RUNS_A_VALUE, _BLOCK_ROWS = 4, 4
"""A file made of a few parts returns to each value a few times, for several rows. Spells return often."""
_FINE_RUN = 8
"""A key whose runs are shorter than this on average is continuous."""
_REACH = 5
"""Rows this far either side give the trend along a continuous key."""
_SMOOTH_TURNS = 0.3
"""Even a random walk turns at every second step, and a function of a sorted column far less often."""
_ROWS_A_CHANGE, _LEAST_MOVING = 25, 0.05
_WAVES_A_CHANGE, _CHANGE_COST = 4, 4.0
"""A level change must fit better than this many more slow waves would, by this many variances."""


@dataclass(frozen=True)
class SortOrder:
    starts: Flags
    """The rows at which a key with long runs changes, or a window begins."""
    keyed: bool
    along: Floats | None
    """The values of the last key, if it is continuous."""
    rough: Flags
    """The columns that are no smooth function of the row's place."""

    OVERLAP: ClassVar[float] = math.sqrt(1 + 2 * (2 / 3) ** 2 + 2 * (1 / 6) ** 2)
    """Departures `_REACH` apart share rows, which raises the spread of their products' sum this much."""

    @classmethod
    def of(cls, windows: Floats, categories: Flags) -> SortOrder:
        """From (windows, rows, columns) of one sample."""
        values = windows.reshape(-1, windows.shape[2])
        rises, falls = values[1:] > values[:-1], values[1:] < values[:-1]
        breaks, fine = _block_edges(values, rises | falls, categories), False
        while not fine:
            up, down = (each[~breaks].sum(axis=0) for each in (rises, falls))
            keys = np.flatnonzero((up > 0) != (down > 0))
            if not len(keys):
                break
            key = keys[(up + down)[keys].argmin()]
            narrower = breaks | rises[:, key] | falls[:, key]
            fine = bool(narrower.mean() > 1 / _FINE_RUN)
            breaks = breaks if fine else narrower
        along = np.nan_to_num(values[:, key] / 2) if fine and len(values) > 2 * _REACH + 1 else None
        starts = np.append(True, breaks)
        starts[:: windows.shape[1]] = True
        turns = (rises[1:] & falls[:-1]).sum(axis=0) + (falls[1:] & rises[:-1]).sum(axis=0)
        rough = turns > _SMOOTH_TURNS * (rises | falls).sum(axis=0)
        return cls(starts, fine or bool(breaks.any()), along, rough)

    def departures(self, windows: Floats) -> Floats:
        """(1, columns, rows): products of neighbouring rows' departures from the trend along the key."""
        assert self.along is not None
        span, runs, values = 2 * _REACH, np.cumsum(self.starts), windows.reshape(len(self.starts), -1).T / 4
        gone, whole = self.along[_REACH:-_REACH] - self.along[:-span], self.along[span:] - self.along[:-span]
        share = np.divide(gone, whole, out=np.full(len(gone), 0.5), where=whole != 0).clip(0, 1)
        before, after = values[:, :-span], values[:, span:]
        away = np.nan_to_num(values[:, _REACH:-_REACH] - before - share * (after - before))
        away *= (runs[:-span] == runs[span:]) & self.rough[:, None]
        # A few rows where the trend bends must not outweigh the rest.
        usual = np.quantile(abs(away), 0.75, axis=1, keepdims=True)
        away = away.clip(-usual, usual) / np.where(usual > 0, usual, np.inf)
        away /= np.linalg.norm(away, axis=1, keepdims=True) + 1e-6
        return np.asarray(away[None, :, 1:] * away[None, :, :-1])


def _block_edges(values: Floats, moves: Flags, categories: Flags) -> Flags:
    """Where columns of codes change that come in a few blocks, in any order, or in one block a level."""
    changes, edges, blocks = moves.sum(axis=0), np.zeros(len(moves), bool), np.zeros(len(moves), bool)
    for j in np.argsort(changes, kind="stable"):
        if not changes[j] or (changes[j] > HANDFUL and not categories[j]):
            continue
        distinct = np.unique(values[:, j][~np.isnan(values[:, j])])
        shortest = np.diff(np.flatnonzero(moves[:, j]), prepend=-1, append=len(moves)).min()
        if categories[j] and changes[j] < min(len(distinct), len(moves) / _FINE_RUN):
            edges |= moves[:, j]
        elif (
            not (distinct % 1).any()
            and changes[j] + 1 < _RUNS_A_VALUE * len(distinct)
            and shortest >= _BLOCK_ROWS
            and (blocks | moves[:, j]).sum() < _DOZENS
        ):
            blocks |= moves[:, j]
    return edges | blocks


def centred_runs(features: Floats, starts: Flags) -> tuple[Floats, Ints, Ints]:
    """`features` less the mean of each run of rows, and each row's run's first row and length."""
    first = np.flatnonzero(starts)
    lengths = np.diff(first, append=len(starts))
    means = np.add.reduceat(features, first, axis=-1, dtype=np.float64) / lengths
    centred = features - np.repeat(means.astype(features.dtype), lengths, axis=-1)
    return centred, np.repeat(first, lengths), np.repeat(lengths, lengths)


def level_changes(features: Floats, starts: Flags) -> Flags:
    """`starts`, and those of a handful of level changes, if these fit better than a drift does."""
    count = len(starts)
    flat = features.reshape(-1, count)
    moves = np.diff(flat)
    # Where hardly a row differs from the one before, each run is one observation.
    if np.count_nonzero(moves.any(axis=0)) < _LEAST_MOVING * count or count < _ROWS_A_CHANGE:
        return starts
    noise = np.mean(moves**2, axis=1, keepdims=True) / 2
    flat = centred_runs(flat, starts)[0] / np.sqrt(np.where(noise > 1e-12, noise, np.inf))
    accepted, found, used = starts, starts.copy(), np.zeros(len(flat), bool)
    for changes in range(min(HANDFUL, count // _ROWS_A_CHANGE) + 1):
        rest, first, length = centred_runs(flat, found)
        if changes and _beat_waves(flat[used], rest[used], changes):
            accepted = found.copy()
        before = np.arange(count) - first + 1
        scale = np.where(before < length, before * (1 - before / length), np.inf)
        gains = np.cumsum(rest, axis=1) ** 2 / scale.astype(np.float32)
        feature, row = np.unravel_index(gains.argmax(), gains.shape)
        if gains[feature, row] < 2 * math.log(flat.size) + _CHANGE_COST:
            break
        found[row + 1] = used[feature] = True
    return accepted


def _beat_waves(features: Floats, rest: Floats, changes: int) -> bool:
    from scipy.fft import dct

    left = np.sum(dct(features, norm="ortho")[:, 1 + _WAVES_A_CHANGE * changes :] ** 2, dtype=np.float64)
    return bool(np.sum(rest**2, dtype=np.float64) + _CHANGE_COST * changes < left)
