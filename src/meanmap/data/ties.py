"""Which values of a column are one value, and which columns of numbers may be codes."""

import numpy as np
from numpy.typing import NDArray

from meanmap.primitives.arrays import Floats

TIE_SHARE = 2.0**-9
"""Variants of a value span at most this share of their size, and of the way to the next value.

Converting 0.1 to kelvin and back in float32 errs by a tenth of that.
"""
LONE_SHARE = 2.0**-13
"""The same where a column has no other value to judge by, as for steps of 0.1 between Unix times."""
_ZERO_SHARE = 2.0**-17
"""A difference that should be 0 has no size of its own, so it is judged by the next value, or by 1."""
_MOST_VARIANTS = 64
"""Rounding gives a value a few variants for each power of two that it passed through. Noise gives no end."""
_WRITTEN_DIGITS = 6
_WIDE = 128
"""Of more columns, only those are sorted that repeat a value within so many rows."""
_RECURRENCES = 4
"""How often the average code must occur for its share to say anything."""


def merge_ties(values: Floats) -> Floats:
    """(rows, columns) `values` in which those that differ by rounding alone are equal.

    The number type says little about rounding, as `(a + 273.15) - 273.15` shows, so the values themselves
    decide: a few that huddle far closer together than to any other are one, unless two were plainly written
    as they are, like 1 and 2 beside a code of 999999. It returns `values` itself if nothing changes.

    >>> merge_ties(np.array([[0.3], [0.3], [0.1 + 0.2], [0.5]]))[:, 0].tolist()
    [0.3, 0.3, 0.3, 0.5]
    """
    suspects = np.arange(values.shape[1])
    if len(suspects) > _WIDE:
        first_rows = np.sort(values[:_WIDE].T, axis=1)
        suspects = np.flatnonzero((first_rows[:, 1:] == first_rows[:, :-1]).any(axis=1))
    columns = np.sort(values.T[suspects], axis=1)
    repeats = columns[:, 1:] == columns[:, :-1]
    if not (tied := repeats.any(axis=1)).any():
        return values
    first = ~np.isnan(columns) & tied[:, None]
    first[:, 1:] &= ~repeats
    owner, distinct = suspects[np.nonzero(first)[0]], columns[first]
    merged = values
    for start, stop in _huddles(distinct, owner):
        variants, j = distinct[start:stop], owner[start]
        written = _plainly_written(variants)
        if written.sum() <= 1:
            merged = values.copy() if merged is values else merged
            inside = (values[:, j] >= variants[0]) & (values[:, j] <= variants[-1])
            merged[inside, j] = variants[written.argmax()]
    return merged


def _huddles(distinct: Floats, owner: NDArray[np.intp]) -> list[tuple[int, int]]:
    """The runs of rising `distinct` values of one column that lie close enough together, narrowest first."""
    halves = distinct / 2  # whose differences cannot overflow
    gaps = np.concat([[np.inf], np.where(owner[1:] == owner[:-1], np.diff(halves), np.inf), [np.inf]])
    starts = np.flatnonzero(np.isfinite(gaps[1:]) & (gaps[1:] <= TIE_SHARE * gaps[:-1]))[:, None]
    ends = np.minimum(starts + np.arange(1, _MOST_VARIANTS), len(distinct) - 1)
    width, room = halves[ends] - halves[starts], np.minimum(gaps[starts], gaps[ends + 1])
    size = np.maximum(abs(halves[starts]), abs(halves[ends]))
    beside_others = (width <= TIE_SHARE * np.minimum(room, size)) | (size <= _ZERO_SHARE * room.clip(max=1))
    alone = width <= np.minimum(LONE_SHARE * size, TIE_SHARE)
    close = np.where(np.isfinite(room), beside_others, alone) & (owner[ends] == owner[starts])
    runs = {(int(starts[i, 0]), int(ends[i, k]) + 1) for i, k in np.argwhere(close)}
    return sorted(runs, key=lambda run: run[1] - run[0])


def _plainly_written(values: Floats) -> NDArray[np.bool_]:
    short = [float(f"{value:.{_WRITTEN_DIGITS}g}") for value in values.tolist()]
    return np.asarray((values == short) | (values == np.rint(values)))


def recurring_whole_numbers(values: Floats) -> NDArray[np.bool_]:
    """For each column of `values`, whether it holds three or more whole numbers that recur, and nothing else.

    Such a column may be a count or a code, so it is best read both as a number and as a category.

    >>> recurring_whole_numbers(np.stack([np.arange(30.0) % 3, np.arange(30.0)], axis=1)).tolist()
    [True, False]
    """
    found = _all_whole(values[:1])  # which rules out most columns at once
    found[found] = _all_whole(values[:, found])
    columns = np.sort(values[:, found], axis=0)
    distinct = 1 + (columns[1:] > columns[:-1]).sum(axis=0)
    found[found] = (distinct > 2) & ((~np.isnan(columns)).sum(axis=0) >= _RECURRENCES * distinct)
    return found


def _all_whole(values: Floats) -> NDArray[np.bool_]:
    return np.asarray(~(abs(values - np.rint(values)) > 0).any(axis=0))
