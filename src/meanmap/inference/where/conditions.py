"""The simple conditions on single columns from which rules are made. They ignore the rows' samples."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from meanmap.data.sample import Name, Sample
from meanmap.data.ties import merge_ties
from meanmap.primitives.arrays import Floats, Ints

Operator: TypeAlias = Literal["<=", ">", "=", "is missing", "is present"]

_EVEN_CUTS = 24
_LEAST_RECURRENCE, _MOST_VALUES = 5, 500
"""A value gets a condition of its own if it fills so many rows, and one in `_MOST_VALUES` of them."""
_ROUNDING = 2.0**-21
"""A fraction equals the values within this share of it, so that a pass through float32 changes nothing."""


@dataclass(frozen=True)
class Condition:
    column: Name
    operator: Operator
    value: Any = None
    """A number, a level, or a `numpy.datetime64`."""

    def __str__(self) -> str:
        name = f"column {self.column}" if isinstance(self.column, int) else self.column
        if self.value is None:
            return f"{name} {self.operator}"
        if not isinstance(self.value, float):
            return f"{name} {self.operator} {self.value}"
        # A year or a code reads better without a comma.
        plain = self.operator == "=" or (self.value.is_integer() and 1900 <= self.value <= 2100)
        return f"{name} {self.operator} {self.value:{'' if plain else ','}.12g}"

    def holds(self, rows: Sample) -> NDArray[np.bool_]:
        j = rows.position(self.column)
        values, value = rows.host[:, j], self.value
        if value is None:
            return np.asarray(np.isnan(values) == (self.operator == "is missing"))
        if j in rows.levels:
            return np.isin(values, np.flatnonzero(rows.levels[j] == value))
        if isinstance(value, np.datetime64):
            value = (value - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        if self.operator == "=":
            return np.asarray(np.isclose(values, value, rtol=_ROUNDING if value % 1 else 1e-12, atol=0))
        return np.asarray(values > value if self.operator == ">" else values <= value)


@dataclass(frozen=True)
class Conditions:
    """Each column is cut into cells, which are numbered on from column to column.

    A condition is a run of cells, so that one count of the cells gives the rows of all conditions.
    """

    rows: Sample
    cells: Ints
    """(rows, columns)"""
    tops: Floats
    """The greatest value in each cell. A column's last cell is for missing values."""
    firsts: Ints
    """The first cell of each column, and the number of cells."""
    column: Ints
    """For each condition, in rising order."""
    start: Ints
    stop: Ints
    alone: NDArray[np.bool_]
    """Whether the condition is one value, and not a range."""
    cost: Floats
    """−log of the condition's share of all choices. Columns have equal shares."""

    @classmethod
    def of(cls, rows: Sample) -> Conditions:
        rows = replace(rows, values=merge_ties(rows.host))
        cuts = [_cut(np.ascontiguousarray(rows.host[:, j]), j in rows.levels) for j in range(rows.width)]
        firsts = np.cumsum([0, *(len(tops) for _, tops, _ in cuts)])
        runs = np.concat([own for _, _, own in cuts], axis=1)
        column = np.repeat(np.arange(rows.width), [own.shape[1] for _, _, own in cuts])
        counts = np.bincount(column, minlength=rows.width)
        return cls(
            rows,
            np.stack([cells for cells, _, _ in cuts], axis=1) + firsts[:-1],
            np.concat([tops for _, tops, _ in cuts]),
            firsts,
            column,
            runs[0] + firsts[column],
            runs[1] + firsts[column],
            runs[2].astype(bool),
            np.log(counts[column] * np.count_nonzero(counts)),
        )

    @cached_property
    def edges(self) -> Ints:
        """Where each column's conditions start, if it has any, and where the last end."""
        return np.flatnonzero(np.diff(self.column, prepend=-1, append=-1))

    @cached_property
    def categories(self) -> Ints:
        """The conditions that name a level, or one value of a column in which all values recur."""
        recurring = np.bincount(self.column, self.alone, self.rows.width) >= np.diff(self.firsts) - 1
        recurring[list(self.rows.levels)] = True
        return np.flatnonzero(self.alone & recurring[self.column])

    def counts(self, rows: Ints, weights: Floats | None) -> Floats:
        """How many of `rows` meet each condition."""
        repeated = None if weights is None else np.repeat(weights[rows], self.cells.shape[1])
        in_cells = np.bincount(self.cells.take(rows, axis=0).ravel(), repeated, len(self.tops))
        below = np.append(0.0, np.cumsum(in_cells))
        return np.asarray(below[self.stop] - below[self.start])

    def meet(self, index: int, rows: Ints) -> Ints:
        """Those of `rows` that meet one condition."""
        cells = self.cells[rows, self.column[index]]
        return rows.compress((cells >= self.start[index]) & (cells < self.stop[index]))

    def condition(self, index: int) -> Condition:
        j, start, stop = int(self.column[index]), self.start[index], self.stop[index]
        name, first, gaps = self.rows.names[j], self.firsts[j], self.firsts[j + 1] - 1
        if start == gaps:
            return Condition(name, "is missing")
        if (start, stop) == (first, gaps):
            return Condition(name, "is present")
        if j in self.rows.levels:
            return Condition(name, "=", self.rows.levels[j][int(self.tops[start])])
        operator: Operator = "=" if self.alone[index] else "<=" if start == first else ">"
        value = float(self.tops[start - 1 if operator == ">" else stop - 1])
        if operator != "=":
            values = self.rows.host[:, j]
            value = _roundest(value, float(values[values > value].min()))
        if self.rows.kind(j) == "date":
            return Condition(name, operator, np.datetime64(round(value), "s"))
        return Condition(name, operator, value)


def _cut(values: Floats, categories: bool) -> tuple[Ints, Floats, Ints]:
    """One column's cell for each row, their greatest values, and (start, stop, alone) of each condition."""
    distinct, counts = np.unique_counts(values[~np.isnan(values)])
    ends, present = np.cumsum(counts), int(counts.sum())
    recurs = (counts >= max(_LEAST_RECURRENCE, len(values) / _MOST_VALUES)) & (counts < present)
    # The values that end a cell: each that recurs, the one before it, and the last.
    last = recurs | np.append(recurs[1:], True)[: len(recurs)]
    if not categories and present:
        tail = 4 * 2 ** np.arange(max(math.ceil(math.log2(present / (4 * _EVEN_CUTS))), 0))
        ranks = np.concat([tail, present - tail, np.arange(1, _EVEN_CUTS) * present // _EVEN_CUTS])
        last[np.searchsorted(ends, ranks)] = True
    tops, count = np.append(distinct[last], np.nan), int(last.sum())
    single = np.flatnonzero(recurs[last])
    inner = np.arange(1, count if not categories else 0)
    start = np.concat([single, np.zeros_like(inner), inner])
    stop = np.concat([single + 1, inner, np.full_like(inner, count)])
    runs = np.stack([start, stop, np.arange(len(start)) < len(single)])
    if 0 < present < len(values):
        runs = np.concat([runs, [[count, 0], [count + 1, count], [0, 0]]], axis=1)
    return np.searchsorted(tops, values), tops, runs


def _roundest(low: float, high: float) -> float:
    """The number with fewest digits from `low` up to, but without, `high`."""
    if low <= 0 < high:
        return 0.0
    for digits in range(1, 13):
        middle = float(f"{low / 2 + high / 2:.{digits}g}")
        if fitting := [each for each in (float(f"{low:.{digits}g}"), middle) if low <= each < high]:
            return fitting[0]
    return low
