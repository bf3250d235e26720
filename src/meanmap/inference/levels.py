"""The rows of a table that have each level of `by`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meanmap.data.convert import as_sample
from meanmap.data.missing import has_missing
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError, listing, option
from meanmap.inference.two_sample.inputs import ColumnChoice, chosen_columns
from meanmap.kernels.base import Kernel, check_gaps
from meanmap.kernels.delta import comparable
from meanmap.primitives.arrays import Ints
from meanmap.primitives.labels import lean_type, renumbered, tally
from meanmap.rows.labels import column_names, given_labels


@dataclass(frozen=True)
class Levels:
    whole: Sample
    named: list[Name]
    """The column that `by` names, if it names one."""
    members: dict[Any, Ints]
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        table: Any,
        by: Any,
        levels: Sequence[Any] | None,
        most: int,
        labels: Sequence[Any] = (),
        layer: str | None = None,
    ) -> Levels:
        """Those in `levels`, or all, up to `most`. `labels` are the other options that may name columns."""
        whole = as_sample(table, "the table", labels=(by, *labels), layer=layer)
        named = column_names(by, [whole])
        column = whole.select(named) if named else given_labels(by, "by", [len(whole)])
        if column.width != 1:
            raise InputError(f"by must be one column, not {column.width}.")
        members = _members(replace(column), levels, most)  # a copy, so that loaded labels are not kept
        lacking, unlabelled = repr(named[0]) if named else "by", int(column.gaps[0])
        note = f"Left out {unlabelled:,} row{'s' * (unlabelled > 1)} with no value of {lacking}."
        return cls(whole, named, members, (note,) * bool(unlabelled))

    @property
    def rest(self) -> Sample:
        """The table without `by`."""
        return self.whole.drop(self.named)

    @property
    def rows(self) -> Ints:
        """Level after level."""
        return np.concat(list(self.members.values()))

    def label(self, level: Any) -> str:
        """What the output calls a level."""
        return level if isinstance(level, str) else f"{self.named[0]} = {level}" if self.named else str(level)

    def measured(
        self,
        kernel: Kernel,
        columns: ColumnChoice,
        exclude: ColumnChoice,
        nan_policy: str,
        spent: Sequence[Name] = (),
    ) -> tuple[Sample, dict[Any, Ints], list[str]]:
        """The table with the columns to compare, each level's rows that `nan_policy` keeps, and notes."""
        (table,), notes = chosen_columns([self.whole], kernel, columns, exclude, [*self.named, *spent])
        notes = [*self.whole.notes, *self.notes, *notes]
        if not has_missing(kernel.reads(table)):
            return table, self.members, notes
        gappy = kernel.reads(table).rows_where(np.isnan)
        if lost := int(gappy[self.rows].sum()):
            check_gaps(kernel, table, nan_policy)
        if nan_policy != "omit" or not lost:
            return table, self.members, notes
        members = {level: rows[~gappy[rows]] for level, rows in self.members.items()}
        return table, members, [*notes, f"Dropped {lost:,} incomplete row{'s' * (lost > 1)}."]


def _members(column: Sample, levels: Sequence[Any] | None, most: int) -> dict[Any, Ints]:
    codes = comparable(column).host[:, 0]
    known = ~np.isnan(codes)
    places = np.full(len(codes), -1, lean_type(len(codes)))
    places[known] = renumbered(codes[known])
    order = np.argsort(places, kind="stable")[column.gaps[0] :].astype(places.dtype)
    starts = np.append(0, np.cumsum(tally(places[known])))[:-1]
    where = f"Column {column.names[0]!r}" if column.label != "by" else "by"
    if levels is None and len(starts) > most:
        raise InputError(
            f"{where} has {len(starts):,} levels, and this takes at most {most:,}."
            f" Choose some with {option('levels')}."
        )
    found = [_plain(level) for level in column.take(order[starts]).as_written(0).tolist()]
    members = dict(zip(found, np.split(order, starts[1:]), strict=False))
    wanted = found if levels is None else [levels] if isinstance(levels, str) else list(levels)
    if absent := [level for level in wanted if level not in members]:
        raise InputError(f"{where} has no level {listing(absent)}. It has {listing(found, 20)}.")
    if len(set(wanted)) < max(len(wanted), 2):
        raise InputError(
            f"{where} gives {listing(wanted) or 'no level'}, but a comparison needs 2 different levels."
        )
    return {level: members[level] for level in wanted}


def _plain(level: Any) -> Any:
    return int(level) if isinstance(level, float) and level.is_integer() else level
