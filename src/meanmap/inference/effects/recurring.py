"""The values that recur in a column of numbers: codes, flags, defaults and ties."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanmap.data.ties import merge_ties, recurring_whole_numbers
from meanmap.primitives.arrays import Floats, Ints

Tally = tuple[Floats, Ints]
"""The distinct values of a column in one sample, in rising order, and how often each occurs."""

_TIED_SHARE, _TIED_ROWS = 0.005, 6
"""A value with so many of a sample's rows is common enough to have its share compared."""
_FEW_CODES = 32
_MOST_CODES = 1021
"""A prime, so that round numbers do not share their remainders."""
_ROUGH = 0.5
"""The counts of neighbouring codes are less alike than this, and those of a measurement more."""


def tied_columns(ordered: Sequence[Floats], counts: Sequence[Ints]) -> dict[int, list[Tally]]:
    """The columns that have a common value, from each sample's sorted columns and counts of values."""
    tied = np.zeros(len(ordered[0]), bool)
    for columns, own in zip(ordered, counts, strict=True):
        lag = max(_TIED_ROWS, int(_TIED_SHARE * own.min(initial=columns.shape[1]))) - 1
        tied |= (columns[:, lag:] == columns[:, :-lag]).any(axis=1)
    return {
        k: [_tally(columns[k, : own[k]]) for columns, own in zip(ordered, counts, strict=True) if own[k]]
        for k in np.flatnonzero(tied).tolist()
    }


def _tally(ordered: Floats) -> Tally:
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    return ordered[starts], np.append(starts[1:], len(ordered)) - starts


def _whole(tallies: Sequence[Tally]) -> bool:
    return all((values == np.rint(values)).all() for values, _ in tallies)


def rounding_width(tallies: Sequence[Tally]) -> float:
    """How far apart the variants of one value lie that differ by rounding alone."""
    if _whole(tallies):
        return 0.0
    values = np.concat([np.repeat(values, np.minimum(counts, 2)) for values, counts in tallies])[:, None]
    return 2 * float(abs(merge_ties(values) - values).max())


@dataclass(frozen=True)
class FewValues:
    """A code for each cell of a column of numbers: one of `values`, then any other number, then a gap."""

    values: Floats
    """In rising order."""
    width: float
    """A number so near to one of them counts as that one."""
    are_codes: bool
    """Whether the column is also a category. If not, these are the commonest values of the two samples."""

    @property
    def levels(self) -> list[Any]:
        return [*(int(value) if self.are_codes else value for value in self.values.tolist()), None]

    def __call__(self, cells: Floats) -> Ints:
        middles = self.values[:-1] / 2 + self.values[1:] / 2
        # Among so few, counting is several times as fast as a search.
        codes = (cells > middles[:, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)
        known = abs(cells - self.values[codes]) <= self.width
        return codes if known.all() else np.where(known, codes, len(self.values) + np.isnan(cells))


@dataclass(frozen=True)
class ManyCodes:
    """A whole number's code is its remainder, and a gap's is the last.

    A list of the values in the subsamples would favour the sample that they cover better.
    """

    levels: list[int | None]
    """For each remainder, the commonest number that was seen to have it."""

    def __call__(self, cells: Floats) -> Ints:
        gaps = np.isnan(cells)
        whole = np.where(gaps, 0, cells).clip(-(2.0**62), 2.0**62).astype(np.int64)
        return np.where(gaps, len(self.levels), whole - whole // len(self.levels) * len(self.levels))


def recurring_values(tallies: Sequence[Tally], width: float) -> FewValues | ManyCodes:
    are_codes = _whole(tallies) and _are_codes(tallies)
    if are_codes and max(len(values) for values, _ in tallies) > _FEW_CODES:
        values, counts = (np.concat(each) for each in zip(*tallies, strict=True))
        levels: list[int | None] = [None] * int(min(np.ptp(values) + 1, _MOST_CODES))
        for value in map(int, values[np.argsort(counts, kind="stable")].tolist()):
            levels[value % len(levels)] = value
        return ManyCodes(levels)
    values = np.unique(np.concat([own if are_codes else own[[counts.argmax()]] for own, counts in tallies]))
    width = min(width, 0.25) if are_codes else width
    return FewValues(values[np.append(True, np.diff(values) > width)], width, are_codes)


def _are_codes(tallies: Sequence[Tally]) -> bool:
    """Many whole numbers with smooth counts are a measurement, which a step of 1 hardly changes."""
    values, counts = tallies[0]
    if len(values) > 2 and not recurring_whole_numbers(np.repeat(values, counts)[:, None])[0]:
        return False
    return len(values) <= _FEW_CODES or any(_roughness(*tally) > _ROUGH for tally in tallies)


def _roughness(values: Floats, counts: Ints) -> float:
    """1 less the correlation of each value's count with the next whole number's, apart from chance."""
    neighbours = (counts[:-1] * counts[1:]) @ (np.diff(values) == 1)
    return float(1 - neighbours / max(counts @ (counts - 1), 1))
