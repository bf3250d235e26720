"""One column of any type becomes floats, with levels if it holds no numbers."""

import datetime
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanmap.data.numerals import IN_MEMORY, are_codes, spelled_numbers, stray_word
from meanmap.data.sample import Kind, Sample
from meanmap.data.spellings import is_blank, parse_number
from meanmap.errors import InputTypeError
from meanmap.primitives.arrays import Floats

_NUMBERS = (Real, Decimal, np.bool_)
_TEXT = (str, bytes)
_DATES = (datetime.date, np.datetime64)
_DURATIONS = (datetime.timedelta, np.timedelta64)
SCALARS = (*_NUMBERS, *_TEXT, *_DATES, *_DURATIONS, complex, type(None))


@dataclass(frozen=True)
class Column:
    values: Floats
    kind: Kind = "number"
    levels: NDArray[np.object_] | None = None


def with_column(sample: Sample, position: int, column: Column) -> Sample:
    """A copy of `sample` in which `column` stands at `position`."""
    values = sample.host.copy()
    values[:, position] = column.values
    levels = {**sample.levels, position: column.levels}
    kinds = {**sample.kinds, position: column.kind}
    return replace(
        sample,
        values=values,
        levels={j: own for j, own in levels.items() if own is not None},
        kinds={j: kind for j, kind in kinds.items() if kind != "number"},
    )


def object_array(items: Collection[Any]) -> NDArray[np.object_]:
    """A vector of the items themselves, even where they are sequences."""
    return np.fromiter(items, dtype=object, count=len(items))


def is_missing(cell: object) -> bool:
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(cell, float | np.floating | Decimal | np.datetime64 | np.timedelta64) and bool(
        cell != cell
    )


def sorted_levels(levels: Iterable[Any]) -> NDArray[np.object_]:
    """Distinct levels in an order that does not depend on the order of the rows."""
    distinct = set(levels)
    if all(isinstance(level, str) and level.isdecimal() for level in distinct):
        return object_array(sorted(distinct, key=lambda digits: (len(digits), digits)))
    numeric = all(isinstance(level, _NUMBERS) for level in distinct)
    return object_array(sorted(distinct) if numeric else sorted(distinct, key=str))


def coded(cells: Collection[Any], kind: Kind) -> Column:
    distinct = set(cells)
    levels = sorted_levels(cell for cell in distinct if not is_missing(cell))
    codes = dict.fromkeys(distinct, np.nan) | {level: code for code, level in enumerate(levels)}
    return Column(np.fromiter(map(codes.__getitem__, cells), np.float64, len(cells)), kind, levels)


def read_column(cells: NDArray[Any], where: str) -> Column:
    """Read a vector of any dtype. `where` names it in a message."""
    family = cells.dtype.kind
    if family in "biuf":
        return Column(cells if family == "f" else cells.astype(np.float64))
    if family == "M":
        return Column(
            (cells.astype("datetime64[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s"), "date"
        )
    if family == "m":
        return Column(cells / np.timedelta64(1, "s"))
    if family in "UST":
        return _read_objects(cells.tolist(), where)
    if family == "O":
        return _read_objects(cells.tolist(), where)
    raise InputTypeError(f"{where} has the type {cells.dtype}. Convert it to real numbers or text.")


def _read_objects(cells: list[Any], where: str) -> Column:
    if set(map(type, cells)) <= {str, type(None)} and any(cell is not None for cell in cells):
        return _read_text(cells, where)
    cells = [None if is_missing(cell) else cell for cell in cells]
    types = set(map(type, cells)) - {type(None)}

    def all_are(family: tuple[type, ...]) -> bool:
        return all(issubclass(each, family) for each in types)

    if types and all_are(_DURATIONS):
        return read_column(np.array(cells, dtype="timedelta64[us]"), where)
    if all_are(_NUMBERS):
        return Column(np.array([np.nan if cell is None else float(cell) for cell in cells]))
    if all_are((str,)):
        return _read_text(cells, where)
    if all_are(_TEXT):
        return coded(cells, "text")
    if all_are((datetime.time,)):
        return Column(np.array([np.nan if cell is None else _seconds(cell) for cell in cells]))
    if all_are(_DATES):
        return read_column(np.array([_naive(cell) for cell in cells], dtype="datetime64[us]"), where)
    if all_are(_NUMBERS + _TEXT):
        return _read_mixed(cells, where)
    present = np.array([cell is not None for cell in cells])
    objects = object_array([cell for cell in cells if cell is not None])
    return Column(np.where(present, np.cumsum(present) - 1.0, np.nan), "object", objects)


def _read_text(cells: list[str | None], where: str) -> Column:
    column = coded(cells, "text")
    assert column.levels is not None
    numbers = spelled_numbers(column.levels, column.values, where)
    return column if numbers is None or are_codes(column.levels) else Column(numbers)


def _read_mixed(cells: list[Any], where: str) -> Column:
    """Numbers beside text, which must spell numbers too, or missing ones."""
    texts = {cell: parse_number(str(cell)) for cell in cells if isinstance(cell, _TEXT)}
    if words := {text for text, number in texts.items() if np.isnan(number) and not is_blank(str(text))}:
        row = next(row for row, cell in enumerate(cells) if cell in words)
        raise stray_word(where, cells[row], row, IN_MEMORY)
    return Column(np.array([np.nan if cell is None else float(texts.get(cell, cell)) for cell in cells]))


def _seconds(time: datetime.time) -> float:
    return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6


def _naive(moment: Any) -> Any:
    if isinstance(moment, datetime.datetime) and moment.tzinfo:
        return moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return moment
