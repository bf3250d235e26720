"""Reductions of a matrix of floats that also combine across chunks of its rows."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from meanmap.primitives.arrays import Floats, Ints

_STEP_CELLS = 2**16
_FILTER_BITS = 20
_PROPORTION_ROWS = 200_000


class Summary(NamedTuple):
    """One entry for each column."""

    low: Floats
    high: Floats
    gaps: Ints

    @classmethod
    def of(cls, values: Floats) -> Summary:
        return cls(*column_extremes(values), column_gaps(values))

    @classmethod
    def joined(cls, parts: Iterable[Summary]) -> Summary:
        return reduce(
            lambda a, b: cls(np.fmin(a.low, b.low), np.fmax(a.high, b.high), a.gaps + b.gaps), parts
        )


def column_extremes(values: Floats) -> tuple[Floats, Floats]:
    """The least and greatest value of each column, or NaN where it has none."""
    width = values.shape[1]
    fold = max(1, 512 // max(width, 1))
    whole = len(values) - len(values) % fold
    if whole < 8 * fold or not width:
        return np.fmin.reduce(values), np.fmax.reduce(values)
    # NumPy reduces long rows much faster than short ones.
    folded = values[:whole].reshape(-1, fold * width)
    low, high = (
        extreme.reduce(np.concat([extreme.reduce(folded).reshape(fold, -1), values[whole:]]))
        for extreme in (np.fmin, np.fmax)
    )
    return low, high


def column_gaps(values: Floats) -> Ints:
    missing = np.isnan(values)
    return missing.sum(axis=0) if missing.any() else np.zeros(values.shape[1], np.intp)


def project(values: Floats, low: Floats, high: Floats) -> Floats:
    """A fixed weighted sum of the columns, each scaled to its range. A missing value lies below the range."""
    if (high / 2 - low / 2 > np.finfo(float).max / 2).any():  # or the range would overflow
        return project(values / 2, low / 2, high / 2)
    weights = np.random.default_rng(0).uniform(1, 2, len(low)) / np.where(
        high > low, np.maximum(high - low, 1e-305), np.inf
    )
    keys = np.empty(len(values))
    step = max(1, _STEP_CELLS // max(len(low), 1))
    for start in range(0, len(values), step):
        # In another memory order the sum would round differently.
        shifted = np.subtract(values[start : start + step], low, order="C")
        if (gaps := np.isnan(shifted)).any():
            np.copyto(shifted, np.nan_to_num(low - high), where=gaps)
        keys[start : start + step] = np.einsum("ij,j->i", shifted, weights)
    return keys


def rows_holding(keys: Floats, wanted: Floats) -> Ints:
    """For each of the rising `wanted` keys, a row that has it. It is much faster than sorting the rows."""
    distinct, which = np.unique_inverse(wanted)
    rows = np.full(len(distinct), -1)
    sought = np.zeros(2**_FILTER_BITS, bool)
    sought[_slots(distinct)] = True
    for start in range(0, len(keys), _STEP_CELLS):
        some = keys[start : start + _STEP_CELLS]
        likely = np.flatnonzero(sought.take(_slots(some)))
        places = np.searchsorted(distinct, some[likely]).clip(max=len(distinct) - 1)
        found = distinct[places] == some[likely]
        rows[places[found]] = start + likely[found]
        if rows.min() >= 0:
            break
    return rows.clip(min=0).take(which)  # a key that overflowed equals none


def _slots(keys: Floats) -> Ints:
    bits = (keys + 0.0).view(np.uint64)  # adding 0 drops the sign of a zero
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits >>= np.uint64(64 - _FILTER_BITS)
    return bits.view(np.int64)


def evenly(total: int, count: int) -> Ints:
    """At most `count` evenly spaced positions out of `total`."""
    count = min(count, total)
    return (2 * np.arange(count) + 1) * total // (2 * count)


def in_proportion(counts: Ints) -> Ints:
    """Each position at least once, and otherwise by its count, so that a stray word is still rare."""
    share = min(1, _PROPORTION_ROWS / max(counts.sum(), 1))
    return np.repeat(np.arange(len(counts)), np.ceil(counts * share).astype(np.intp))
