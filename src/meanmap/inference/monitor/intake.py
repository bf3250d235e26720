"""New rows in the columns of the reference, and the ways in which they no longer match it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from meanmap.data.columns import SCALARS, is_missing, object_array
from meanmap.data.convert import as_sample
from meanmap.data.numerals import parse_number
from meanmap.data.pooling import changed_units, renamed_like
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError, listing, option
from meanmap.inference.changes.timeline import Timeline, time_column, time_order
from meanmap.inference.effects.checks import Check
from meanmap.primitives.arrays import Floats
from meanmap.primitives.caching import unlocked_property
from meanmap.views.schema import Schema

NEW_LEVEL = "(new)"
FAULTS = VANISHED, RETYPED, NEW_UNIT = "column is absent", "type changed", "unit changed"


class Arrival(NamedTuple):
    rows: Sample
    """In the order of time, and in the reference's columns and codes. A faulty column is all missing."""
    times: Floats | None
    faults: dict[Name, Check]
    new_levels: dict[Name, Any]
    """For each category, one level that the reference lacks."""
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Intake:
    schema: Schema
    """Of the columns that are watched."""
    units: tuple[str | None, ...]
    all_names: tuple[Name, ...]
    time_name: Name | None
    dated: bool

    @classmethod
    def of(cls, schema: Schema, timeline: Timeline, table: Sample) -> Intake:
        units = tuple(map(timeline.rows.units.get, range(timeline.rows.width)))
        return cls(schema, units, table.names, timeline.time_name, timeline.dated)

    def sample(self, values: Floats) -> Sample:
        return replace(self._model, values=values)

    @unlocked_property
    def _model(self) -> Sample:
        schema = self.schema
        vectors = {j: title for j, title in enumerate(schema.titles) if title != schema.names[j]}
        return replace(
            schema.empty, units={j: unit for j, unit in enumerate(self.units) if unit}, vectors=vectors
        )

    def read(self, data: Any, time: Any) -> Arrival | None:
        """None if there are no rows."""
        if (table := self.table(data)) is None:
            return None
        faults: dict[Name, Check] = {}
        times = self._times(table, time, faults)
        notes = table.notes
        if table.names != self.all_names and (extra := [n for n in table.names if n not in self.all_names]):
            notes += (f"Column {listing(extra)} is not watched.",)
        rows = self._watched(table, faults)
        conformed = self.schema.conform(rows)
        new_levels = {}
        for j, levels in conformed.levels.items():
            if len(new := np.flatnonzero(conformed.host[:, j] == len(levels))):
                new_levels[conformed.names[j]] = rows.take(new[:1]).column(j)[0]
                conformed.host[new, j] = len(levels) - 1
        if not isinstance(order := time_order(times), slice) and times is not None:
            conformed, times = conformed.take(order), times[order]
        return Arrival(conformed, times, faults, new_levels, notes)

    def table(self, data: Any) -> Sample | None:
        """`data`, which may be a single row, under the reference's names."""
        if len(self.all_names) > 1 and getattr(data, "ndim", 0) == 1 and hasattr(data, "to_dict"):
            data = data.to_dict()  # a row of a pandas frame
        if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
            data = {name: [row.get(name) for row in data] for name in dict.fromkeys(chain(*data))}
        elif isinstance(data, Mapping) and data and all(map(_is_cell, data.values())):
            data = {name: [cell] for name, cell in data.items()}
        elif isinstance(data, float | int | np.number):
            data = [data]
        elif len(self.all_names) > 1 and _is_one_row(data):
            data = data[None] if isinstance(data, np.ndarray) else [list(data)]
        if _is_empty(data):
            return None
        table = as_sample(data, "the new rows", labels=(self.time_name,)).loaded().on_host()
        if table.named and self.schema.named:
            return renamed_like(table, replace(self.schema.empty, names=self.all_names))
        names = self.schema.names if table.width == len(self.schema.names) else self.all_names
        if table.width > len(names) or table.width == 1 < len(names):
            raise InputError(f"The reference has {len(names)} columns, but the new rows have {table.width}.")
        return table if table.names == names else replace(table, names=names[: table.width])

    def _times(self, table: Sample, time: Any, faults: dict[Name, Check]) -> Floats | None:
        if time is None and (time := self.time_name) is not None:
            if time not in table.names:
                faults[time] = _fault(time, VANISHED)
            elif table.kind(table.position(time)) != ("date" if self.dated else "number"):
                faults[time] = _fault(time, RETYPED)
        elif isinstance(time, SCALARS) and time is not None and time not in table.names:
            time = [time] * len(table)
        if faults or (clock := time_column(table, time)) is None:
            return None
        if self.dated and clock.kind(0) != "date":
            raise InputError(f"{option('time')} must hold dates, as it did for the reference.")
        return clock.host[:, 0]

    def _watched(self, table: Sample, faults: dict[Name, Check]) -> Sample:
        model = self._model
        if table.names == model.names and not (table.kinds or model.kinds or table.units):
            return table
        present = set(table.names)
        faults |= {name: _fault(name, VANISHED) for name in model.names if name not in present}
        rows = table.select([name for name in model.names if name in present])
        own = model.select(rows.names)
        faults |= {rows.names[j]: _fault(rows.names[j], NEW_UNIT) for j in changed_units([own, rows])}
        typed = sorted(own.kinds.keys() | rows.kinds.keys())
        faults |= {rows.names[j]: _fault(rows.names[j], RETYPED) for j in typed if _retyped(own, rows, j)}
        if faults.keys().isdisjoint(model.names):
            return rows
        rows = rows.drop([name for name in rows.names if name in faults])
        places = [model.position(name) for name in rows.names]
        values = np.full((len(rows), model.width), np.nan)
        values[:, places] = rows.host
        levels = {places[j]: each for j, each in rows.levels.items()}
        kinds = {places[j]: each for j, each in rows.kinds.items()}
        return Sample(values, model.names, rows.label, model.named, levels, kinds)


def with_new_level(rows: Sample) -> Sample:
    """With one more level in each category, which stands for all that the reference lacks."""
    return replace(rows, levels={j: object_array([*own, NEW_LEVEL]) for j, own in rows.levels.items()})


def _fault(name: Name, aspect: str) -> Check:
    return Check((name,), aspect, math.inf, math.inf, math.inf)


def _retyped(model: Sample, rows: Sample, j: int) -> bool:
    """Text and numbers may stand for each other only where the text spells numbers."""
    if np.isnan(rows.host[:, j]).all() or (j in model.levels and j in rows.levels):
        return False
    if j in rows.levels:
        used = np.unique(rows.host[:, j])
        return not all(map(_is_numeral, rows.levels[j][used[~np.isnan(used)].astype(np.intp)]))
    if j in model.levels:
        return len(model.levels[j]) > 1 and not any(map(_is_numeral, model.levels[j]))
    return (model.kind(j) == "date") != (rows.kind(j) == "date")


def _is_numeral(level: Any) -> bool:
    return isinstance(level, bool | np.bool_) or not math.isnan(parse_number(str(level)))


def _is_cell(cell: Any) -> bool:
    return isinstance(cell, SCALARS) or is_missing(cell)


def _is_one_row(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.ndim == 1 and data.dtype.names is None and len(data) > 0
    return isinstance(data, list | tuple) and bool(data) and all(map(_is_cell, data))


def _is_empty(data: Any) -> bool:
    if isinstance(data, Mapping):
        return bool(data) and all(map(_is_empty, data.values()))
    # A lazy frame would have to be computed to tell its length, and its shape holds no number.
    length = len(data) if isinstance(data, list | tuple) else (*getattr(data, "shape", ()), None)[0]
    return isinstance(length, int) and not length
