"""Memory-mapped arrays, and Dask's arrays and frames, become samples that stay in chunks."""

import math
from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np

from meanmap.data.arrays import read_array
from meanmap.data.chunks.sample import Chunk, Chunks, is_dask, is_large
from meanmap.data.sample import Name, Sample
from meanmap.primitives.arrays import Floats


def chunked_sample(data: Any, label: str, labels: Container[Name] = ()) -> Sample | None:
    """The sample in `data`, or None if it is of no kind that stays in chunks."""
    if isinstance(data, np.memmap):
        width = math.prod(data.shape[1:])
        if data.filename is None or not _is_real(data) or not is_large(len(data), width):
            return None
        return replace(read_array(np.array(data[:0]), label), values=Chunks.of(data, width, (_flat,)))
    if not is_dask(data) or not hasattr(data, "to_delayed"):
        return None
    if hasattr(data, "map_partitions"):
        from meanmap.data.chunks.frames import read_dask_frame

        return read_dask_frame(data, label, labels)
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
