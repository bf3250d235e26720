"""A large table is decoded once, a chunk at a time, into a temporary file of floats.

The tests then read any rows of it at the speed of the disk, and later changes to the table do not reach it.
"""

from __future__ import annotations

import mmap
import re
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanmap.data.chunks.sample import Chunks, Recoding, chunk_rows, is_large
from meanmap.data.columns import object_array
from meanmap.data.convert import check_finite
from meanmap.data.files.fetch import converted, fetch
from meanmap.data.files.options import FileOptions
from meanmap.data.files.query import Query, Reading
from meanmap.data.files.table import Table, parquet_copy
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError
from meanmap.primitives.arrays import Floats, Ints

GLANCE_ROWS = 65_536
_FIRST_ROWS = 1024
_VECTOR_WIDTH = 256
"""What a column of lists or records is taken to spread over, until it has been read."""
_SPOKEN_CELLS = 200_000


class Spill:
    """Rows of floats in a temporary file that has no name, and so cannot be left behind."""

    def __init__(self, width: int) -> None:
        self.width, self.count = width, 0
        self.file = tempfile.TemporaryFile(prefix="meanmap-")  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def append(self, values: Floats) -> None:
        try:
            self.file.write(np.ascontiguousarray(values, np.float64).data)
            self.file.flush()
        except OSError as error:
            raise InputError(
                f"A large table needs 8 bytes a cell in {tempfile.gettempdir()}: {error.strerror}."
                " Set TMPDIR to a folder with more room."
            ) from None
        self.count += len(values)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, rows: slice | Ints) -> Floats:
        # A map for each read: the pages of a lasting one would count as this process's memory.
        mapped = mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ)
        values = np.frombuffer(mapped, np.float64).reshape(self.count, self.width)
        return values[rows] if isinstance(rows, slice) else values.take(rows, axis=0)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:],)


def read_table(table: Table, query: Query, options: FileOptions, notes: list[str]) -> Sample:
    """All rows of `query`: in memory if they are few, or hold objects such as graphs, and else in chunks."""
    [(count,)] = table.ask(f"SELECT count(*) FROM {table.source}")
    width = len(query.names) + _VECTOR_WIDTH * query.readings.count("object")
    if is_large(count, width):
        with _numbered(table, query, chunk_rows(width)) as numbered:
            if sample := _Stream(table, numbered, options).sample(count, notes):
                return sample
    return fetch(table, query, options, notes)


@contextmanager
def _numbered(table: Table, query: Query, side: int) -> Iterator[Query]:
    """`query` on a Parquet file of short row groups, in which DuckDB can go straight to any `side` rows."""
    longest = "SELECT max(row_group_num_rows) FROM parquet_metadata($path)"
    with ExitStack() as stack:
        if not table.source.startswith("read_parquet") or table.ask(longest)[0][0] > max(8 * side, 2**14):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="meanmap-")))
            copy = parquet_copy(table, query.sql, query.parameters, folder / "rows.parquet", side)
            selected = ", ".join(f"c{k} AS v{k}" for k in range(len(query.names)))
            query = replace(query, sql=f"SELECT {selected} FROM {copy.source}", parameters=copy.parameters)
        yield query


@dataclass
class _Dictionary:
    """The distinct cells of a column of text, in the order in which they first appear."""

    codes: dict[str | None, int] = field(default_factory=dict)
    counts: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    first_rows: list[Ints] = field(default_factory=list)

    def encode(self, cells: list[str | None], start: int) -> Floats:
        known = len(self.codes)
        for cell in dict.fromkeys(cells):
            self.codes.setdefault(cell, len(self.codes))
        codes = np.fromiter(map(self.codes.__getitem__, cells), np.intp, len(cells))
        self.counts = np.bincount(codes, minlength=len(self.codes)) + np.pad(
            self.counts, (0, len(self.codes) - known)
        )
        self.first_rows.append(
            start + np.searchsorted(np.maximum.accumulate(codes), range(known, len(self.codes)))
        )
        return codes.astype(np.float64)

    def spoken_for(self) -> Ints:
        """Each code at least once, and otherwise in proportion, so that a stray word is still rare."""
        share = min(1, _SPOKEN_CELLS / self.counts.sum())
        return np.repeat(np.arange(len(self.counts)), np.ceil(self.counts * share).astype(np.intp))


@dataclass
class _Stream:
    table: Table
    query: Query
    options: FileOptions
    dictionaries: dict[Name, _Dictionary] = field(default_factory=dict)
    keys: set[Name] = field(default_factory=set)
    """Columns with another text in nearly every row. They are kept as hashes."""

    def sample(self, count: int, notes: list[str]) -> Sample | None:
        for k, reading in enumerate(self.query.readings):
            if reading == "text":
                self._judge_text(k)
        model = self._rows(0, _FIRST_ROWS)
        if model.levels or not is_large(count, model.width):
            return None
        spill, side, resolution = Spill(model.width), chunk_rows(model.width), model.resolution
        spill.append(model.host)
        # Equal parts: a short last one would have too few cells to tell how numbers are spelled.
        edges = np.linspace(len(model), count, -(-(count - len(model)) // side) + 1).round().astype(int)
        for start, stop in pairwise(edges.tolist()):
            part = self._rows(start, stop)
            if part.levels or part.names != model.names:
                return None
            spill.append(part.host)
            resolution = max(resolution, part.resolution)
        values, levels, kinds = Chunks.of(spill, model.width), {}, dict(model.kinds)
        for name, dictionary in self.dictionaries.items():
            j, column = model.position(name), self._meanings(name, dictionary, notes)
            codes = np.append(np.arange(len(column), dtype=np.float64), np.nan)
            values = values.then(Recoding(j, codes, np.append(column.host[:, 0], np.nan)))
            kinds[j] = column.kind(0)
            if column.levels:
                levels[j] = column.levels[0]
        kinds |= {model.position(name): "key" for name in self.keys}
        kinds = {j: kind for j, kind in kinds.items() if kind != "number"}
        return check_finite(replace(model, values=values, levels=levels, kinds=kinds, resolution=resolution))

    def _fetched(self, selected: str, start: int, stop: int) -> list[NDArray[Any]]:
        rows = f"{self.query.sql} WHERE file_row_number >= {start} AND file_row_number < {stop}"
        answer = self.table.connection.execute(f"SELECT {selected} FROM ({rows})", self.query.parameters)
        return list(answer.fetchnumpy().values())

    def _text(self, name: Name, cells: NDArray[Any], notes: list[str]) -> Sample:
        query = replace(self.query, names=(name,), readings=("text",))
        return converted(self.table, query, [cells], self.options, notes)

    def _judge_text(self, k: int) -> None:
        """Text that seldom repeats would fill a dictionary. If it spells numbers, each chunk is parsed."""
        name = self.query.names[k]
        [cells] = self._fetched(f"v{k}", 0, GLANCE_ROWS)
        variety = len(set(cells.tolist())) / GLANCE_ROWS
        declared = self.options.marks([name]).get(name) in ("category", "sequence")
        if declared or variety < 0.25:
            self.dictionaries[name] = _Dictionary()
        elif self._text(name, cells, []).levels:
            if variety >= 0.9:
                self.keys.add(name)
            else:
                self.dictionaries[name] = _Dictionary()

    def _rows(self, start: int, stop: int) -> Sample:
        names = self.query.names
        selected = ", ".join(
            f"CASE WHEN trim(v{k}) <> '' THEN (hash(trim(v{k})) >> 11)::DOUBLE END AS v{k}"
            if name in self.keys
            else f"v{k}"
            for k, name in enumerate(names)
        )
        fetched = [
            self.dictionaries[name].encode(cells.tolist(), start) if name in self.dictionaries else cells
            for name, cells in zip(names, self._fetched(selected, start, stop), strict=True)
        ]
        readings: list[Reading] = [
            "number" if name in self.dictionaries or name in self.keys else reading
            for name, reading in zip(names, self.query.readings, strict=True)
        ]
        with _renumbered(range(start, stop)):
            return converted(
                self.table, replace(self.query, readings=tuple(readings)), fetched, self.options, []
            )

    def _meanings(self, name: Name, dictionary: _Dictionary, notes: list[str]) -> Sample:
        """What each distinct cell stands for."""
        codes = dictionary.spoken_for()
        with _renumbered(np.concat(dictionary.first_rows)[codes]):
            column = self._text(name, object_array(dictionary.codes)[codes], notes)
        return column.take(np.searchsorted(codes, np.arange(len(dictionary.codes))))


@contextmanager
def _renumbered(rows: range | Ints) -> Iterator[None]:
    """A message about some of a table's cells names the table's own row."""
    try:
        yield
    except InputError as error:
        message = re.sub(r"(?<= in row )\d+(?=\. )", lambda match: str(rows[int(match[0])]), str(error))
        raise InputError(message) from None
