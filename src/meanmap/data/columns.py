"""One column of any type becomes floats, with levels if it holds no numbers."""

import datetime
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanmap.data.sample import Kind
from meanmap.errors import InputError, InputTypeError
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


def object_array(items: Collection[Any]) -> NDArray[np.object_]:
    """A vector of the items themselves, even where they are sequences."""
    return np.fromiter(items, dtype=object, count=len(items))


def is_missing(cell: object) -> bool:
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(cell, float | np.floating | Decimal | np.datetime64) and bool(cell != cell)


def sorted_levels(levels: Iterable[Any]) -> NDArray[np.object_]:
    """Distinct levels in an order that does not depend on the order of the rows."""
    distinct = set(levels)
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
        return coded(cells.tolist(), "text")
    if family == "O":
        return _read_objects(cells.tolist(), where)
    raise InputTypeError(f"{where} has the type {cells.dtype}. Convert it to real numbers or text.")


def _read_objects(cells: list[Any], where: str) -> Column:
    if set(map(type, cells)) <= {str, type(None)} and any(cell is not None for cell in cells):
        return coded(cells, "text")
    cells = [None if is_missing(cell) else cell for cell in cells]
    types = set(map(type, cells)) - {type(None)}

    def all_are(family: tuple[type, ...]) -> bool:
        return all(issubclass(each, family) for each in types)

    if types and all_are(_DURATIONS):
        return read_column(np.array(cells, dtype="timedelta64[us]"), where)
    if all_are(_NUMBERS):
        return Column(np.array([np.nan if cell is None else float(cell) for cell in cells]))
    if all_are(_TEXT):
        return coded(cells, "text")
    if all_are(_DATES):
        return read_column(np.array([_naive(cell) for cell in cells], dtype="datetime64[us]"), where)
    if all_are(_NUMBERS + _TEXT):
        row = next(i for i, cell in enumerate(cells) if isinstance(cell, _TEXT))
        raise InputError(
            f"{where} mixes numbers with text, such as {cells[row]!r} in row {row}. Mend those cells, or"
            " declare the column categorical."
        )
    present = np.array([cell is not None for cell in cells])
    objects = object_array([cell for cell in cells if cell is not None])
    return Column(np.where(present, np.cumsum(present) - 1.0, np.nan), "object", objects)


def _naive(moment: Any) -> Any:
    if isinstance(moment, datetime.datetime) and moment.tzinfo:
        return moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return moment
