"""The rows that a query gives, or the arrays in a NumPy file, become a `Sample`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanmap.data.chunks.sample import HELD_CELLS
from meanmap.data.columns import Column, object_array, read_column, with_column
from meanmap.data.convert import as_sample, check_finite, from_columns
from meanmap.data.files.cells import doubts, read_cells
from meanmap.data.files.options import FileOptions
from meanmap.data.files.query import Query
from meanmap.data.files.table import Table
from meanmap.data.sample import Name, Sample
from meanmap.data.spellings import parse_number
from meanmap.errors import InputError

GRAPH = ("nodes", "edges")
"""Together, columns of these names hold a graph in each row."""


def fetch(table: Table, query: Query, options: FileOptions, notes: list[str]) -> Sample:
    """All rows of `query`, in memory. Doubts about them are added to `notes`."""
    fetched = table.connection.execute(query.sql, query.parameters).fetchnumpy().values()
    return check_finite(converted(table, query, fetched, options, notes))


def converted(
    table: Table, query: Query, fetched: Iterable[Any], options: FileOptions, notes: list[str]
) -> Sample:
    """The sample in some rows of `query`, which were `fetched` as one array for each column."""
    marks, codes = options.marks(query.names), options.missing_codes(query.names)
    columns: dict[Name, Column] = {}
    objects: dict[Name, list[Any]] = {}
    for name, reading, cells in zip(query.names, query.readings, fetched, strict=True):
        where = f"Column {name!r} of {table.label}"
        if not len(cells):
            raise InputError(f"{table.label} has no rows.")
        if reading == "object":
            objects[name] = cells.tolist()
            continue
        if reading == "text":
            column = read_cells(
                cells.tolist(),
                where,
                mark=marks.get(name),
                missing=codes[name],
                decimal=query.decimal,
                typed=not table.forms,
            )
            notes += doubts(column, where)
        else:
            column = Column(np.ma.filled(cells, np.nan), reading)
        columns[name] = replace(column, kind="angle") if marks.get(name) == "angle" else column
    entries = [*columns.items(), *_nested(objects, table.label)]
    return from_columns([name for name, _ in entries], [column for _, column in entries], table.label)


def _nested(objects: dict[Name, list[Any]], label: str) -> Iterator[tuple[Name, Column]]:
    """Records, and vectors of one length, spread over columns. The rest, such as graphs, stay objects."""
    for name, cells in objects.items():
        if keys := dict.fromkeys(key for cell in cells if isinstance(cell, dict) for key in cell):
            fields: dict[Name, list[Any]] = {
                f"{name}[{key}]": [(cell or {}).get(key) for cell in cells] for key in keys
            }
            yield from _nested(fields, label)
            continue
        shapes = {
            (cell.shape, cell.dtype.kind in "biuf") if isinstance(cell, np.ndarray) else None
            for cell in cells
            if cell is not None
        }
        if len(shapes) == 1 and (shape := shapes.pop()) and shape[1] and name not in GRAPH:
            gap = np.full(shape[0], np.nan, np.float32)
            vectors = np.ma.stack([gap if cell is None else cell for cell in cells])
            matrix = np.ma.filled(vectors.astype(np.result_type(vectors, np.float32)), np.nan)
            yield from ((f"{name}[{k}]", Column(values)) for k, values in enumerate(matrix.T))
        else:
            yield (
                name,
                read_column(object_array([_plain(cell) for cell in cells]), f"Column {name!r} of {label}"),
            )


def _plain(cell: Any) -> Any:
    if isinstance(cell, np.ndarray):
        return tuple(map(_plain, cell.tolist()))
    return bytes(cell) if isinstance(cell, bytearray) else cell


def load_arrays(file: Path, label: str) -> Sample:
    """One array is a table, as in Python. Several are its columns, under their names."""
    try:
        with file.open("rb") as stream:
            large = file.stat().st_size > HELD_CELLS
            loaded = np.load(file if large else stream, mmap_mode="r" if large else None, allow_pickle=False)
            arrays = dict(loaded) if isinstance(loaded, Mapping) else {"": loaded}
    except ValueError as error:
        reason = "it holds Python objects, which are unsafe to load" if "bject" in str(error) else error
        raise InputError(f"{label} cannot be read: {reason}. Save it again as an array of numbers.") from None
    if len(arrays) == 1:
        return as_sample(arrays.popitem()[1], label)
    return as_sample(dict(pair for name, array in arrays.items() for pair in _vectors(name, array)), label)


def _vectors(name: str, array: NDArray[Any]) -> list[tuple[str, NDArray[Any]]]:
    if array.ndim < 2:
        return [(name, array)]
    return [(f"{name}[{k}]", vector) for k, vector in enumerate(array.reshape(len(array), -1).T)]


def marked(sample: Sample, names: Sequence[Name], options: FileOptions) -> Sample:
    """The columns `names` of an array, with the options' marks and codes for missing values."""
    sample = sample.select(names)
    marks, codes = options.marks(names), options.missing_codes(names)
    if numbers := {
        j: [parse_number(code) for code in codes[name]]
        for j, name in enumerate(names)
        if codes[name] and j not in sample.levels
    }:
        values = sample.host.copy()
        for j, own in numbers.items():
            rounded = np.array(
                own, np.float32 if sample.resolution > np.finfo(np.float64).eps else np.float64
            )
            values[np.isin(values[:, j], [*own, *rounded]), j] = np.nan
        sample = replace(sample, values=values)
    for j, name in enumerate(names):
        mark = marks.get(name)
        if mark == "angle" and j not in sample.levels:
            sample = replace(sample, kinds={**sample.kinds, j: "angle"})
        elif mark or (codes[name] and j in sample.levels):
            cells = [None if cell is None else str(cell) for cell in sample.column(j).tolist()]
            where = f"Column {name!r} of {sample.label}"
            sample = with_column(
                sample, j, read_cells(cells, where, mark=mark, missing=codes[name], typed=True)
            )
    return sample
