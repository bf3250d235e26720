"""A large table is decoded once, a chunk at a time, into a temporary file of floats.

The tests then read any rows of it at the speed of the disk, and later changes to the table do not reach it.
"""

from __future__ import annotations

import mmap
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanmap.data.chunks.sample import Chunks, Recoding, chunk_rows, is_large
from meanmap.data.columns import Column, Hints, column_of, described, object_array
from meanmap.data.files.query import Field, Query
from meanmap.data.files.source import open_parquet, spelled
from meanmap.data.sample import Sample
from meanmap.data.summaries import in_proportion
from meanmap.errors import CellError, InputError
from meanmap.primitives.arrays import Floats, Ints

GLANCE_ROWS = 65_536
_FIRST_ROWS = 1024
_VECTOR_WIDTH = 256
"""What a column of lists or records is taken to spread over, until it has been read."""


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


def streamed(query: Query) -> Sample | None:
    """The rows in chunks, or None if they are few, or hold objects such as graphs."""
    width = sum(_VECTOR_WIDTH if each.reading == "nested" else 1 for each in query.fields)
    if not is_large(query.source.count, width):
        return None
    with tempfile.TemporaryDirectory(prefix="meanmap-") as folder:
        return _Stream(_numbered(query, chunk_rows(width), Path(folder) / "rows.parquet")).sample()


def _numbered(query: Query, side: int, copy: Path) -> Query:
    """`query` on a Parquet file of short row groups, in which DuckDB can go straight to any `side` rows."""
    source = query.source
    if source.scan.startswith("read_parquet"):
        if source.ask("SELECT max(row_group_num_rows) FROM parquet_metadata($path)")[0][0] <= max(
            8 * side, 2**14
        ):
            return query
        source.connection.execute("SET threads = 1")  # several would hold whole row groups, to keep the order
    settings = f"FORMAT parquet, COMPRESSION uncompressed, ROW_GROUP_SIZE {side}"
    source.ask(f"COPY ({query.sql}) TO $copy ({settings})", copy=spelled(copy))
    source.connection.execute("RESET threads")
    fields = [each._replace(sql=f"c{k}") for k, each in enumerate(query.fields)]
    return Query(open_parquet(source.connection, copy, source.label), fields)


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


@dataclass
class _Stream:
    query: Query
    dictionaries: dict[int, _Dictionary] = field(default_factory=dict)
    keys: set[int] = field(default_factory=set)
    """The fields with another text in nearly every row. They are kept as hashes."""

    def sample(self) -> Sample | None:
        fields, count = self.query.fields, self.query.source.count
        for k, each in enumerate(fields):
            if each.reading in ("text", "category"):
                self._judge_text(k)
        model = replace(self._rows(0, _FIRST_ROWS), spellings={})
        if model.levels or not is_large(count, model.width):
            return None
        spill, side, resolution = Spill(model.width), chunk_rows(model.width), model.resolution
        spill.append(model.host)
        # Equal parts: a short last one would have too few cells to tell how numbers are spelled.
        edges = np.linspace(len(model), count, -(-(count - len(model)) // side) + 1).round().astype(int)
        for start, stop in pairwise(edges.tolist()):
            part = self._rows(start, stop)
            if part.levels or (part.names, part.kinds, part.units) != (model.names, model.kinds, model.units):
                return None
            spill.append(part.host)
            resolution = max(resolution, part.resolution)
        values = Chunks.of(spill, model.width)
        columns = {model.position(fields[k].hints.name): Column(np.empty(0), "key") for k in self.keys}
        notes: list[str] = []
        for k, dictionary in self.dictionaries.items():
            j, meanings = model.position(fields[k].hints.name), self._meanings(k, dictionary)
            codes = np.append(np.arange(len(meanings), dtype=np.float64), np.nan)
            values = values.then(Recoding(j, codes, np.append(meanings.host[:, 0], np.nan)))
            columns[j] = column_of(meanings, 0)
            notes += meanings.notes
        return described(replace(model, values=values, resolution=resolution, notes=tuple(notes)), columns)

    def _fetched(self, selected: str, start: int, stop: int) -> list[NDArray[Any]]:
        rows = f"{self.query.sql} WHERE file_row_number >= {start} AND file_row_number < {stop}"
        return self.query.fetch(f"SELECT {selected} FROM ({rows})")

    def _text(self, k: int, cells: NDArray[Any]) -> Sample:
        return Query(self.query.source, [self.query.fields[k]]).sample([cells])

    def _judge_text(self, k: int) -> None:
        """Text that seldom repeats would fill a dictionary. If it spells numbers, each chunk is parsed."""
        [cells], own = self._fetched(f"v{k}", 0, GLANCE_ROWS), self.query.fields[k]
        variety = len(set(cells.tolist())) / GLANCE_ROWS
        if own.reading == "category" or own.hints.mark in ("category", "sequence") or variety < 0.25:
            self.dictionaries[k] = _Dictionary()
        elif self._text(k, cells).levels:
            if variety >= 0.9:
                self.keys.add(k)
            else:
                self.dictionaries[k] = _Dictionary()

    def _rows(self, start: int, stop: int) -> Sample:
        selected = ", ".join(
            f"CASE WHEN trim(v{k}) <> '' THEN (hash(trim(v{k})) >> 11)::DOUBLE END AS v{k}"
            if k in self.keys
            else f"v{k}"
            for k in range(len(self.query.fields))
        )
        fetched, fields = self._fetched(selected, start, stop), list(self.query.fields)
        for k, dictionary in self.dictionaries.items():
            fetched[k] = dictionary.encode(fetched[k].tolist(), start)
        for k in (*self.dictionaries, *self.keys):
            fields[k] = Field(fields[k].sql, "value", Hints(fields[k].hints.label, fields[k].hints.name))
        with _renumbered(range(start, stop)):
            return Query(self.query.source, fields).sample(fetched)

    def _meanings(self, k: int, dictionary: _Dictionary) -> Sample:
        """What each distinct cell stands for."""
        codes = in_proportion(dictionary.counts)
        with _renumbered(np.concat(dictionary.first_rows)[codes]):
            column = self._text(k, object_array(dictionary.codes)[codes])
        return column.take(np.searchsorted(codes, np.arange(len(dictionary.codes))))


@contextmanager
def _renumbered(rows: range | Ints) -> Iterator[None]:
    """An error about some of a table's cells names the table's own row."""
    try:
        yield
    except CellError as error:
        raise error.moved(row=int(rows[error.row])) from None
