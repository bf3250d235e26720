"""Dask's frames become samples that stay in its partitions."""

import zlib
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd
from dask.delayed import delayed

from meanmap.data.chunks.sample import CHANGED, Chunk, Chunks, computed
from meanmap.data.columns import Column, column_of, described
from meanmap.data.frames import read_frame
from meanmap.data.sample import Name, Sample
from meanmap.data.summaries import evenly, in_proportion
from meanmap.errors import CellError, InputError, InputTypeError, listing
from meanmap.primitives.arrays import Floats

_CHECKED_ROWS = 256


class _Contents(NamedTuple):
    """What the first pass finds in a partition."""

    rows: int
    checksum: int
    texts: list[Any]
    """For each column of text, a frame with its distinct cells' first rows and counts."""


@dataclass(frozen=True)
class _Text:
    """A column of text, read once for all partitions, so that its meaning does not depend on them."""

    cells: Any
    """A pandas index of the distinct cells."""
    column: Column

    def __call__(self, series: Any) -> Floats:
        return np.asarray(
            np.append(self.column.values, np.nan)[self.cells.get_indexer(series.astype(object))]
        )


def read_dask_frame(data: Any, label: str, labels: Container[Name]) -> Sample:
    named = data.ndim == 2
    frame = data if named else data.to_frame(data.name or 0)
    if frame.columns.has_duplicates:
        raise InputError(f"{label} has columns that share a name. Rename them.")
    texts = [name for name, dtype in frame.dtypes.items() if _holds_text(dtype)]
    steady = _with_steady_shuffles(frame)
    partitions = frame.to_delayed() if steady is None else steady.to_delayed(optimize_graph=False)
    contents = computed([delayed(partial(_contents, texts))(each) for each in partitions])
    read = {name: _text(name, k, frame.dtypes[name], contents, label, labels) for k, name in enumerate(texts)}
    model = _read(_coded(read, frame._meta_nonempty), label)
    filled = [(task, own) for task, own in zip(partitions, contents, strict=True) if own.rows]
    if not filled:
        return model.take(slice(0))
    tasks = [delayed(partial(_values, read, label, own.checksum))(task) for task, own in filled]
    if steady is not None:
        tasks = list(dask.persist(*tasks))  # type: ignore[attr-defined,no-untyped-call]
    chunks = tuple(Chunk(task, range(own.rows)) for task, (_, own) in zip(tasks, filled, strict=True))
    columns = {frame.columns.get_loc(name): text.column for name, text in read.items()}
    return described(replace(model, values=Chunks(chunks, model.width), named=named), columns)


def _with_steady_shuffles(frame: Any) -> Any:
    """`frame` with the one kind of shuffle whose order of rows is the same in each pass. None if it has none.

    It must not be optimised, since two of its columns could then be cut into partitions in two ways.
    """
    rewritten: dict[str, Any] = {}

    def steady(node: Any) -> Any:
        if not hasattr(node, "substitute_parameters"):
            return node
        if node._name not in rewritten:
            operands = [steady(operand) for operand in node.operands]
            changed = any(new is not old for new, old in zip(operands, node.operands, strict=True))
            own = type(node)(*operands) if changed else node
            method = "method" if "partitioning_index" in node._parameters else "shuffle_method"
            rewritten[node._name] = own.substitute_parameters({method: "tasks"})
        return rewritten[node._name]

    lowered = steady(frame.expr).lower_completely()
    shuffles = any("Shuffle" in type(node).__name__ for node in lowered.walk())
    return type(frame)(lowered) if shuffles else None


def _holds_text(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) or bool(pd.api.types.is_string_dtype(dtype))


def _contents(texts: list[Name], partition: Any) -> _Contents:
    try:
        return _Contents(len(partition), _checksum(partition), [_tally(partition[name]) for name in texts])
    except TypeError:
        raise InputTypeError(
            "A Dask frame can hold numbers, dates, text and categories, but not lists or other such objects."
            " Leave those columns out, or call .compute() first."
        ) from None


def _checksum(partition: Any) -> int:
    """Of some rows, in their order."""
    some = partition.iloc[evenly(len(partition), _CHECKED_ROWS)]
    return zlib.crc32(pd.util.hash_pandas_object(some, index=False).to_numpy().tobytes())


def _tally(series: Any) -> Any:
    codes, cells = pd.factorize(series)
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    present = slice(len(first) - len(cells), None)
    return pd.DataFrame({"first": first[present], "count": counts[present]}, pd.Index(cells, dtype=object))


def _text(
    name: Name, k: int, dtype: Any, contents: list[_Contents], label: str, labels: Container[Name]
) -> _Text:
    starts = np.cumsum([0, *(own.rows for own in contents)])
    tallies = pd.concat(own.texts[k] + [start, 0] for own, start in zip(contents, starts, strict=False))
    tally = tallies.groupby(level=0, sort=False).agg({"first": "min", "count": "sum"})
    codes = in_proportion(tally["count"].to_numpy())
    cells = pd.Series(
        tally.index[codes], dtype="category" if isinstance(dtype, pd.CategoricalDtype) else object
    )
    try:
        own = _read(pd.DataFrame({name: cells}), label, labels)
    except CellError as error:
        raise error.moved(row=tally["first"].iloc[codes[error.row]]) from None
    return _Text(tally.index, column_of(own.take(np.searchsorted(codes, np.arange(len(tally)))), 0))


def _read(frame: Any, label: str, labels: Container[Name] = ()) -> Sample:
    sample = read_frame(frame, label, labels)
    assert sample is not None
    return sample


def _coded(read: Mapping[Name, _Text], partition: Any) -> Any:
    partition = partition.copy(deep=False)
    for name, text in read.items():
        partition[name] = text(partition[name])
    return partition


def _values(read: Mapping[Name, _Text], label: str, checksum: int, partition: Any) -> Floats:
    if _checksum(partition) != checksum:
        raise InputError(CHANGED)
    sample = _read(_coded(read, partition), label)
    if sample.levels:
        raise InputTypeError(
            f"Column {listing([sample.names[j] for j in sample.levels])} of {label} holds values that are"
            " not numbers, dates or text, or not of the type that Dask lists. Convert it with .astype()."
        )
    return sample.host
