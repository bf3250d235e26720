"""Memory-mapped arrays, and Dask's arrays and frames, become samples that stay in chunks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from meanmap.data.arrays import read_array
from meanmap.data.chunks.sample import Chunk, Chunks, computed, is_dask, is_large
from meanmap.data.columns import Column, column_of, described
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError, InputTypeError, listing
from meanmap.primitives.arrays import Floats


def chunked_sample(data: Any, label: str) -> Sample | None:
    """The sample in `data`, or None if it is of no kind that stays in chunks."""
    if isinstance(data, np.memmap):
        width = math.prod(data.shape[1:])
        if data.filename is None or not _is_real(data) or not is_large(len(data), width):
            return None
        return replace(read_array(np.array(data[:0]), label), values=Chunks.of(data, width, (_flat,)))
    if not is_dask(data) or not hasattr(data, "to_delayed"):
        return None
    if hasattr(data, "map_partitions"):
        return _dask_frame(data, label)
    return _dask_array(data, label) if hasattr(data, "rechunk") and _is_real(data) else None


def _is_real(array: Any) -> bool:
    return bool(array.ndim and array.dtype.kind in "biuf")


def _flat(rows: Any) -> Floats:
    values = np.ma.filled(rows.astype(np.float64, copy=False), np.nan)
    return np.asarray(values).reshape(len(rows), math.prod(rows.shape[1:]))


def _dask_array(array: Any, label: str) -> Sample:
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    model = read_array(np.empty((0, *array.shape[1:]), array.dtype), label)
    if not array.size:
        return replace(model, values=np.empty((len(array), model.width)))
    if max(array.numblocks[1:], default=1) > 1:
        # Whole rows, in chunks that are no larger than they were.
        rows = max(1, math.prod(array.chunksize) // model.width)
        array = array.rechunk((rows, *array.shape[1:]))
    pieces = zip(array.to_delayed().ravel(), array.chunks[0], strict=True)
    chunks = tuple(Chunk(task, range(count), (_flat,)) for task, count in pieces if count)
    return replace(model, values=Chunks(chunks, model.width))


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


def _dask_frame(data: Any, label: str) -> Sample:
    import pandas as pd
    from dask.delayed import delayed

    named = data.ndim == 2
    frame = data if named else data.to_frame(data.name or 0)
    if frame.columns.has_duplicates:
        raise InputError(f"{label} has columns that share a name. Rename them.")
    texts = [name for name, dtype in frame.dtypes.items() if _holds_text(dtype)]
    partitions = frame.to_delayed()
    counts, distinct = zip(*computed([delayed(partial(_survey, texts))(p) for p in partitions]), strict=True)
    read = {}
    for k, name in enumerate(texts):
        cells = pd.Index(np.concat([each[k] for each in distinct]), dtype=object).unique()
        dtype = "category" if isinstance(frame.dtypes[name], pd.CategoricalDtype) else object
        own = _read(pd.DataFrame({name: pd.Series(cells, dtype=dtype)}), label)
        read[name] = _Text(cells, column_of(own, 0))
    model = _read(_coded(read, frame._meta), label)
    if not sum(counts):
        return model
    columns = {frame.columns.get_loc(name): text.column for name, text in read.items()}
    values = partial(_partition_values, read, label)
    pieces = zip(partitions, counts, strict=True)
    chunks = tuple(Chunk(delayed(values)(task), range(count)) for task, count in pieces if count)
    return described(replace(model, values=Chunks(chunks, model.width), named=named), columns)


def _read(frame: Any, label: str) -> Sample:
    from meanmap.data.frames import read_frame

    sample = read_frame(frame, label)
    assert sample is not None
    return sample


def _holds_text(dtype: Any) -> bool:
    import pandas as pd

    return isinstance(dtype, pd.CategoricalDtype) or bool(pd.api.types.is_string_dtype(dtype))


def _survey(texts: list[Name], partition: Any) -> tuple[int, list[Any]]:
    try:
        return len(partition), [np.asarray(partition[name].dropna().unique(), object) for name in texts]
    except TypeError:
        raise InputTypeError(
            "A Dask frame can hold numbers, dates, text and categories, but not lists or other such objects."
            " Leave those columns out, or call .compute() first."
        ) from None


def _coded(read: Mapping[Name, _Text], partition: Any) -> Any:
    partition = partition.copy(deep=False)
    for name, text in read.items():
        partition[name] = text(partition[name])
    return partition


def _partition_values(read: Mapping[Name, _Text], label: str, partition: Any) -> Floats:
    sample = _read(_coded(read, partition), label)
    if sample.levels:
        raise InputTypeError(
            f"Column {listing([sample.names[j] for j in sample.levels])} of {label} holds values that are"
            " not numbers, dates or text, or not of the type that Dask lists. Convert it with .astype()."
        )
    return sample.host
