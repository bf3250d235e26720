"""A table as rows in the order of time, without the columns that only label them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from meanmap.data.convert import as_sample
from meanmap.data.roles import DATE, IDENTIFIER, unfit_columns
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError, option
from meanmap.inference.changes.periods import Period, run_edges
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.labels import column_names, given_labels, label_codes

_TOGETHER = 1.5
"""Groups lie together if they come in at most so many runs each."""


@dataclass(frozen=True)
class Timeline:
    rows: Sample
    times: Floats | None
    dated: bool
    """Whether the times are seconds since 1970."""
    time_name: Name | None
    groups: Ints | None
    """The edges of the runs of rows that belong to one group."""
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        data: Any,
        label: str,
        time: Any,
        every: int | Period | None,
        columns: Any = None,
        exclude: Any = None,
        groups: Any = None,
        *,
        reorders: bool = True,
    ) -> Timeline:
        """With `reorders`, a column of dates that nobody named may change the order of the rows."""
        table = as_sample(data, label, labels=(time, groups)).loaded().on_host()
        named = [*column_names(time, [table]), *column_names(groups, [table])]
        rest = table.drop([*named, *_names(exclude)])
        unfit = unfit_columns([table])
        unfit = {
            name: role
            for name, role in unfit.items()
            if name not in (*named, *_names(columns), *_names(exclude))
        }
        clock = time_column(table, time)
        notes = list(table.notes)
        if clock is None:
            clock = _date_column(table, unfit, reorders or isinstance(every, Period))
            if clock is not None:
                notes.append(f"Column {clock.names[0]!r} gave the order. Use {option('time')} for another.")
                named.append(clock.names[0])
        dated = clock is not None and clock.kind(0) == "date"
        if isinstance(every, Period) and not dated:
            raise InputError(
                f"{option('every', str(every))} needs dates. Name their column with {option('time')}."
            )
        rows = rest.drop(unfit) if columns is None else table.select(_names(columns))
        if not rows.width:
            raise InputError(f"{label} has no column to watch besides times, labels and those left out.")
        if columns is None:
            notes += [
                f"Left out column {name!r}: {role}." for name, role in unfit.items() if name not in named
            ]
        times = None if clock is None else clock.host[:, 0]
        order = time_order(times)
        runs, said = _group_runs(table, groups, unfit, order)
        name = clock.names[0] if clock is not None and clock.names[0] in named else None
        return cls(
            rows.take(order), None if times is None else times[order], dated, name, runs, (*notes, *said)
        )

    def step_edges(self, every: int | Period | None) -> Ints | None:
        """The rows at which a change may lie, and both ends. None stands for all rows."""
        count = len(self.rows)
        if isinstance(every, Period):
            assert self.times is not None
            edges = run_edges(every.numbers(self.times))
        elif every is not None:
            # A few rows that are left over join the last step.
            edges = np.append(np.arange(0, max(count - every // 2, 1), every), count)
        elif self.groups is not None:
            edges = self.groups
        elif self.times is not None:
            edges = run_edges(self.times)
        else:
            return None
        return edges if len(edges) <= count else None


def time_column(table: Sample, time: Any) -> Sample | None:
    """The option `time`, a column's name or one value a row, as one checked column."""
    if time is None:
        return None
    names = column_names(time, [table])
    clock = table.select(names) if names else given_labels(time, "time", [len(table)])
    if clock.width != 1 or clock.kind(0) not in ("number", "date"):
        raise InputError(f"{option('time')} must be one column of dates or numbers, which orders the rows.")
    if (gaps := np.isnan(clock.host[:, 0])).any():
        raise InputError(f"{option('time')} is missing in row {gaps.argmax()}. Fill it in, or drop that row.")
    return clock


def time_order(times: Floats | None) -> slice | Ints:
    if times is None or (times[1:] >= times[:-1]).all():
        return slice(None)
    return np.argsort(times, kind="stable")


def _names(choice: Any) -> list[Name]:
    return [] if choice is None else [choice] if isinstance(choice, str | int) else list(choice)


def _date_column(table: Sample, unfit: dict[Name, str], reorders: bool) -> Sample | None:
    """A complete column of dates, and one that the rows already follow if there is one."""
    dates = [table.select([name]) for name, role in unfit.items() if role == DATE]
    dates = [each for each in dates if each.kind(0) == "date" and not each.gaps[0] and np.ptp(each.extremes)]
    followed = [each for each in dates if isinstance(time_order(each.host[:, 0]), slice)]
    return next(iter(followed or (dates if reorders else [])), None)


def _group_runs(
    table: Sample, groups: Any, unfit: dict[Name, str], order: slice | Ints
) -> tuple[Ints | None, list[str]]:
    """By the given groups, or else by an identifier that recurs in neighbouring rows."""
    candidates: dict[str, np.ndarray]
    if groups is not None:
        names = column_names(groups, [table])
        codes = label_codes(
            table.select(names) if names else given_labels(groups, "groups", [len(table)]), "groups"
        )
        assert codes is not None
        candidates = {"group": codes}
    else:
        identifiers = [name for name, role in unfit.items() if role == IDENTIFIER]
        candidates = {f"value of {name!r}": table.host[:, table.position(name)] for name in identifiers}
    for words, labels in candidates.items():
        edges = run_edges(labels[order])
        if len(edges) <= len(labels) / _TOGETHER and len(edges) <= _TOGETHER * len(np.unique(labels)) + 1:
            return edges, [f"The rows of each {words} lie together, and were taken as one step."]
    if groups is not None:
        return None, ["The groups are mixed in time, so their labels were not needed."]
    return None, []
