"""A matrix of floats that is too large to hold, whose rows are read a chunk at a time."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from meanmap.data.summaries import Summary
from meanmap.errors import InputError
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.caching import unlocked_property
from meanmap.primitives.labels import lean_type

Result = TypeVar("Result")
Step: TypeAlias = Callable[[Any], Floats]

CHUNK_CELLS = 2**21
HELD_CELLS = 2**23
"""Data with no more cells than this is simply loaded."""
HELD_ROWS = 8192
"""So few rows are loaded however wide they are."""
CHANGED = "The data changed while it was being read. Persist it first, or save it to a file."


class Compact:
    """Rows that take far less memory than their floats, and so are never held in any number."""

    def columns(self, kept: Ints) -> Compact:
        raise NotImplementedError

    def summary(self, rows: slice | Ints) -> Summary:
        raise NotImplementedError


def is_large(rows: int, width: int) -> bool:
    return rows > HELD_ROWS and rows * width > HELD_CELLS


def is_dask(data: object) -> bool:
    return "dask" in sys.modules and bool(sys.modules["dask"].is_dask_collection(data))


def chunk_rows(width: int) -> int:
    return max(1, CHUNK_CELLS // max(width, 1))


@dataclass(eq=False)
class Chunk:
    origin: Any
    """Anything whose rows can be taken by a slice or by their numbers, or a Dask task that gives it."""
    rows: range | Ints
    """Which of the origin's rows these are."""
    steps: tuple[Step, ...] = ()
    """What turns them into the chunk's columns."""
    summary: Summary | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def remote(self) -> bool:
        return is_dask(self.origin)

    @property
    def compact(self) -> bool:
        return isinstance(self.origin, Compact) and not self.steps

    def part(self, rows: slice | Ints) -> Chunk:
        if not isinstance(self.rows, range):
            return Chunk(self.origin, self.rows[rows], self.steps)
        if isinstance(rows, slice):
            return Chunk(self.origin, self.rows[rows], self.steps)
        return Chunk(self.origin, (rows + self.rows.start).astype(lean_type(self.rows.stop)), self.steps)

    def read(self) -> Floats:
        """For a chunk that is not remote."""
        return _read(self.rows, self.steps, self.origin)

    def task(self, then: Callable[[Floats], Any] | None = None) -> Any:
        """A Dask task for the chunk's values, or `then` of them. A local chunk travels inside the task."""
        from dask.delayed import delayed

        steps = self.steps + (() if then is None else (then,))
        if self.remote:
            return delayed(partial(_read, self.rows, steps), name="meanmap-read", pure=False)(self.origin)
        return delayed(partial(then or np.asarray, self.read()), name="meanmap-sent", pure=False)()


def _index(rows: range | Ints) -> slice | Ints:
    return slice(rows.start, rows.stop) if isinstance(rows, range) else rows


def _read(rows: range | Ints, steps: Sequence[Step], origin: Any) -> Floats:
    values = origin[_index(rows)]
    if len(values) != len(rows):
        raise InputError(CHANGED)
    for step in steps:
        values = step(values)
    return values  # type: ignore[no-any-return]


def computed(tasks: Sequence[Any]) -> list[Any]:
    """The results of Dask tasks, from whichever scheduler is active."""
    import dask

    return list(dask.compute(*tasks))  # type: ignore[attr-defined,no-untyped-call]


def map_chunks(function: Callable[[Floats], Result], chunks: Sequence[Chunk]) -> Iterator[Result]:
    """`function` of each chunk's values, where they live."""
    remote = [chunk.task(function) for chunk in chunks if chunk.remote]
    results = iter(computed(remote) if remote else ())
    return (next(results) if chunk.remote else function(chunk.read()) for chunk in chunks)


class _Recent:
    """The remote chunks that were fetched last, so that reading on in short slices fetches each once."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.held: dict[Chunk, Floats] = {}

    def __call__(self, chunk: Chunk) -> Floats:
        with self.lock:
            if chunk not in self.held:
                self.held = dict(list(self.held.items())[-1:]) | {chunk: computed([chunk.task()])[0]}
            return self.held[chunk]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Recent, ()


@dataclass(frozen=True, eq=False)
class Chunks:
    """Indexes as an array does. Many rows in their own order stay in chunks, and others are loaded."""

    chunks: tuple[Chunk, ...]
    """None is empty."""
    width: int
    _recent: _Recent = field(default_factory=_Recent, init=False, repr=False)
    dtype = np.dtype(np.float64)

    @classmethod
    def of(cls, origin: Any, width: int, steps: tuple[Step, ...] = (), rows: Ints | None = None) -> Chunks:
        """The `rows` of a local `origin`, or all of them."""
        every, side = range(len(origin)) if rows is None else rows, chunk_rows(width)
        starts = range(0, len(every), side)
        return cls(tuple(Chunk(origin, every[at : at + side], steps) for at in starts), width)

    @unlocked_property
    def edges(self) -> Ints:
        return np.cumsum([0, *map(len, self.chunks)])

    def __len__(self) -> int:
        return int(self.edges[-1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @unlocked_property
    def remote(self) -> bool:
        return any(chunk.remote for chunk in self.chunks)

    @unlocked_property
    def compact(self) -> bool:
        return any(isinstance(chunk.origin, Compact) for chunk in self.chunks)

    @unlocked_property
    def summary(self) -> Summary:
        unknown = [chunk for chunk in self.chunks if chunk.summary is None and not chunk.compact]
        for chunk, summary in zip(unknown, map_chunks(Summary.of, unknown), strict=True):
            chunk.summary = summary
        # Those of compact chunks are quick to find again, and would outweigh their rows.
        return Summary.joined(
            chunk.summary or chunk.origin.summary(_index(chunk.rows)) for chunk in self.chunks
        )

    def then(self, step: Step) -> Chunks:
        """With other values in the same columns."""
        return replace(self, chunks=tuple(Chunk(c.origin, c.rows, (*c.steps, step)) for c in self.chunks))

    def columns(self, kept: Sequence[int]) -> Chunks:
        positions = np.array(kept, np.intp)
        step = partial(np.take, indices=positions, axis=1)
        narrowed = {
            origin: origin.columns(positions) for origin in {c.origin for c in self.chunks if c.compact}
        }
        chunks = tuple(
            Chunk(narrowed[c.origin], c.rows) if c.compact else Chunk(c.origin, c.rows, (*c.steps, step))
            for c in self.chunks
        )
        for new, old in zip(chunks, self.chunks, strict=True):
            new.summary = old.summary and Summary(*(each[list(kept)] for each in old.summary))  # type: ignore[arg-type]
        return Chunks(chunks, len(kept))

    def parts(self, rows: slice | Ints) -> tuple[list[tuple[Chunk, slice | Ints]], Ints | None]:
        """The chunks that hold `rows`, their own numbers for them, and where those go if not in order."""
        if isinstance(rows, slice):
            span = range(len(self))[rows]
            if span.step != 1:
                return self.parts(np.array(span, np.intp))
            first, last = np.searchsorted(self.edges, [span.start + 1, span.stop])
            starts = self.edges[first - 1 : last].tolist() if span else []
            cuts = [slice(max(span.start - at, 0), span.stop - at) for at in starts]
            return list(zip(self.chunks[first - 1 : last], cuts, strict=False)), None
        order = None
        if (rows[1:] < rows[:-1]).any():
            order = np.argsort(rows)
            rows = rows[order]
        if len(rows) and not 0 <= rows[0] <= rows[-1] < len(self):
            raise IndexError(f"Rows {rows[0]} to {rows[-1]} are not all among {len(self)}.")
        pieces = np.split(rows, np.searchsorted(rows, self.edges[1:-1].astype(rows.dtype)))
        met = zip(self.chunks, pieces, self.edges, strict=False)
        return [(chunk, own - start) for chunk, own, start in met if len(own)], order

    def gather(self, rows: slice | Ints) -> Floats:
        """These rows in memory, from one pass over the chunks that hold them."""
        parts, order = self.parts(rows)
        chosen = [chunk.part(own) for chunk, own in parts]
        if self.remote and len(parts) <= 2 and (isinstance(rows, slice) or _is_run(rows)):
            pieces: Iterator[Floats] = (
                self._recent(chunk)[own] if chunk.remote else chunk.part(own).read() for chunk, own in parts
            )
        else:
            pieces = map_chunks(np.asarray, chosen)
        return assembled(pieces, (sum(map(len, chosen)), self.width), order)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, tuple):
            rows, columns = index
            if isinstance(rows, slice) and rows == slice(None) and np.ndim(columns) == 1:
                return self.columns(np.arange(self.width)[columns].tolist())
            return np.asarray(self)[index]
        if isinstance(index, int | np.integer):
            return self.gather(np.array([range(len(self))[index]]))[0]
        if not isinstance(index, slice):
            index = np.flatnonzero(index) if np.asarray(index).dtype == bool else np.asarray(index)
        count = len(range(len(self))[index] if isinstance(index, slice) else index)
        if is_large(count, self.width) or (self.compact and count * self.width > HELD_CELLS):
            parts, order = self.parts(index)
            if order is None:
                return Chunks(tuple(chunk.part(own) for chunk, own in parts), self.width)
            if all(chunk.compact and chunk.origin is self.chunks[0].origin for chunk in self.chunks):
                rows = np.concat([np.asarray(chunk.rows) for chunk in self.chunks])[index]
                return Chunks.of(self.chunks[0].origin, self.width, rows=rows)
        return self.gather(index)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self.gather(slice(None)).astype(dtype or self.dtype, copy=False)

    def copy(self) -> Chunks:
        return self


def _is_run(rows: Ints) -> bool:
    return bool((np.diff(rows) == 1).all())


def assembled(
    pieces: Iterator[Floats] | Sequence[Floats], shape: tuple[int, ...], order: Ints | None
) -> Floats:
    """The rows of `pieces`, one after another or else at the places in `order`."""
    values, start = np.empty(shape), 0
    for piece in pieces:
        cut = slice(start, start := start + len(piece))
        values[cut if order is None else order[cut]] = piece
    return values


@dataclass(frozen=True)
class Recoding:
    """A step that replaces each of the rising `keys` in one column. The last key is NaN."""

    position: int
    keys: Floats
    values: Floats

    def __call__(self, rows: Floats) -> Floats:
        rows, column = rows.copy(), rows[:, self.position]
        if np.array_equal(self.keys[:-1], np.arange(len(self.keys) - 1)):
            places = np.where(np.isnan(column), -1, column).astype(np.intp)
        else:
            places = np.searchsorted(self.keys, column)
        rows[:, self.position] = self.values[places]
        return rows
