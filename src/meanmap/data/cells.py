"""The one step from typed cells to columns of floats, which arrays, frames and files all take."""

import datetime
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanmap.data.columns import (
    DATES,
    DURATIONS,
    NUMBERS,
    TEXT,
    Column,
    Hints,
    coded,
    factorized,
    is_missing,
    object_array,
)
from meanmap.data.numerals import parse_number
from meanmap.data.quantities import stray_word
from meanmap.data.sample import Name
from meanmap.data.spellings import is_blank
from meanmap.data.text import read_text
from meanmap.errors import InputTypeError
from meanmap.primitives.arrays import Floats

GRAPH = ("nodes", "edges")
"""Together, columns of these names hold a graph in each row."""

_VECTORS = (list, tuple, np.ndarray)


def read_cells(cells: NDArray[Any], hints: Hints, *, records: bool = False) -> Iterator[tuple[Name, Column]]:
    """The columns in one column of a table. Vectors of one length spread over several, as do `records`."""
    if cells.dtype.kind == "O":
        first = next((cell for cell in cells if not is_missing(cell)), None)
        if records and isinstance(first, dict) and not set(GRAPH) <= set(first):
            yield from _fields(cells.tolist(), hints)
            return
        if isinstance(first, _VECTORS) and hints.name not in GRAPH:
            cells = _stacked(cells, np.shape(first) if isinstance(first, np.ndarray) else (len(first),))
        elif isinstance(first, complex):
            cells = _stacked(cells, ())
    if cells.ndim > 1:
        matrix = cells.reshape(len(cells), math.prod(cells.shape[1:]))
        for k, part in enumerate(matrix.T):
            for name, column in read_cells(part, replace(hints, name=f"{hints.name}[{k}]")):
                yield name, replace(column, vector=hints.name)
    elif cells.dtype.kind == "c":
        yield f"{hints.name}[real]", Column(cells.real, vector=hints.name)
        yield f"{hints.name}[imag]", Column(cells.imag, vector=hints.name)
    else:
        if records and cells.dtype.kind == "O" and isinstance(first, (*_VECTORS, dict, bytearray)):
            cells = object_array([_hashable(cell) for cell in cells.tolist()])
        yield hints.name, read_column(cells, hints)


def _fields(records: list[Any], hints: Hints) -> Iterator[tuple[Name, Column]]:
    for key in dict.fromkeys(key for record in records for key in record or ()):
        cells = object_array([(record or {}).get(key) for record in records])
        yield from read_cells(cells, replace(hints, name=f"{hints.name}[{key}]"), records=True)


def _stacked(cells: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """The cells as one array if each is numbers of this shape, and else as they are."""
    gap = np.full(shape, np.nan, np.float32)
    vectors = [gap if is_missing(cell) else cell for cell in cells]
    vectors = [_filled(cell) if np.ma.isMaskedArray(cell) else cell for cell in vectors]
    try:
        stack = np.array(vectors)
    except ValueError:
        return cells
    if stack.dtype.kind == "O" and all(cell is None or isinstance(cell, NUMBERS) for cell in stack.flat):
        stack = np.array([np.nan if cell is None else _float(cell) for cell in stack.flat]).reshape(
            stack.shape
        )
    return stack if stack.dtype.kind in "biufc" and stack.size else cells


def _filled(vector: Any) -> Any:
    numeric = vector.dtype.kind in "biuf"
    return np.ma.filled(vector.astype(np.result_type(vector, np.float32)), np.nan) if numeric else vector


def _hashable(cell: Any) -> Any:
    if isinstance(cell, np.ndarray | list):
        return tuple(map(_hashable, cell.tolist() if isinstance(cell, np.ndarray) else cell))
    return bytes(cell) if isinstance(cell, bytearray) else cell


def read_column(cells: NDArray[Any], hints: Hints) -> Column:
    """Read a vector of any dtype, which may be masked."""
    family = cells.dtype.kind
    if family in "OUST":
        column = _read_objects(cells.tolist(), hints)
    elif family in "biufMm":
        values = _floats(np.ma.getdata(cells))
        if np.ma.is_masked(cells):
            values = np.where(np.ma.getmaskarray(cells), np.nan, values)
        column = Column(values, "date" if family == "M" else "number")
    else:
        raise InputTypeError(f"{hints.where} has the type {cells.dtype}. Convert it to real numbers or text.")
    return _as_hinted(column, hints)


def _floats(cells: NDArray[Any]) -> Floats:
    if cells.dtype.kind == "M":
        finer = np.datetime_data(cells.dtype)[0] in ("ns", "ps", "fs", "as")
        cells = (cells.astype("datetime64[us]") if finer else cells) - np.datetime64(0, "s")
    elif cells.dtype.kind == "m" and np.datetime_data(cells.dtype)[0] in ("Y", "M"):
        cells = cells.astype("timedelta64[s]")
    if cells.dtype.kind == "m":
        return np.asarray(cells / np.timedelta64(1, "s"))
    return cells if cells.dtype.kind == "f" else cells.astype(np.float64)


def _as_hinted(column: Column, hints: Hints) -> Column:
    """Numbers without the codes for a missing value, and as angles if they are marked so."""
    if column.levels is not None or column.kind != "number":
        return column
    if hints.missing:
        codes = [parse_number(code, hints.decimal or "." if "," in code else ".") for code in hints.missing]
        # In the column's own type, so that 99.9 matches its neighbour in float32.
        with np.errstate(over="ignore"):
            gaps = np.isin(column.values, np.array(codes).astype(column.values.dtype))
        column = replace(column, values=np.where(gaps, np.nan, column.values))
    return replace(column, kind="angle") if hints.mark == "angle" else column


def read_categories(cells: Sequence[Any], hints: Hints) -> Column:
    """A column that was declared categorical, and so may hold anything."""
    distinct, places = factorized(cells)
    # Text is tidied as in any other column, since a file may not keep the declaration.
    tidy = [cell.strip() if hints.tidy and isinstance(cell, str) else cell for cell in distinct]
    levels, own = factorized([None if is_missing(cell) else cell for cell in tidy])
    return coded(levels, np.append(own, -1)[places], "category")


def _read_objects(cells: list[Any], hints: Hints) -> Column:
    types = set(map(type, cells)) - {type(None)}
    if types != {str}:
        cells = [None if is_missing(cell) else cell for cell in cells]
        types = set(map(type, cells)) - {type(None)}

    def all_are(family: tuple[type, ...]) -> bool:
        return all(issubclass(each, family) for each in types)

    if all_are((str,)):
        return read_text(cells, hints)
    if all_are(DURATIONS):
        return Column(_floats(np.array(cells, dtype="timedelta64[us]")))
    if all_are(NUMBERS):
        return Column(np.array([np.nan if cell is None else _float(cell) for cell in cells]))
    if all_are(TEXT):
        return coded(*factorized(cells), "text")
    if all_are((datetime.time,)):
        return Column(np.array([np.nan if cell is None else _seconds(cell) for cell in cells]))
    if all_are(DATES) or {each.__name__ for each in types} == {"Period"}:
        return Column(_floats(np.array([_naive(cell) for cell in cells], dtype="datetime64[us]")), "date")
    if all_are((*NUMBERS, complex)):
        raise InputTypeError(f"{hints.where} mixes real and complex numbers. Give it a complex dtype.")
    if all_are(NUMBERS + TEXT):
        return _read_mixed(cells, hints)
    present = np.array([cell is not None for cell in cells])
    objects = object_array([cell for cell in cells if cell is not None])
    return Column(np.where(present, np.cumsum(present) - 1.0, np.nan), "object", objects)


def _read_mixed(cells: list[Any], hints: Hints) -> Column:
    """Numbers beside text, which must spell numbers too, or missing ones."""
    texts = {cell: parse_number(str(cell)) for cell in cells if isinstance(cell, TEXT)}
    if words := {text for text, number in texts.items() if np.isnan(number) and not is_blank(str(text))}:
        if hints.is_label:
            return coded(*factorized(cells), "category")
        row = next(row for row, cell in enumerate(cells) if cell in words)
        raise stray_word(hints, cells[row], row)
    return Column(np.array([np.nan if cell is None else _float(texts.get(cell, cell)) for cell in cells]))


def _float(number: Any) -> float:
    """A whole number beyond the range of floats is infinite, and is then refused by its place."""
    try:
        return float(number)
    except OverflowError:
        return math.inf


def _seconds(time: datetime.time) -> float:
    return ((3600 * time.hour + 60 * time.minute + time.second) * 10**6 + time.microsecond) / 1e6


def _naive(moment: Any) -> Any:
    if isinstance(moment, datetime.datetime) and moment.tzinfo:
        return moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return getattr(moment, "start_time", moment)
