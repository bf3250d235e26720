"""Whatever the user passes becomes a `Sample`, by the reader for its kind."""

import math
import os
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanmap.data.annotated import annotations, is_annotated, read_annotated
from meanmap.data.arrays import read_array, read_tensor
from meanmap.data.cells import read_cells
from meanmap.data.chunks.arrays import chunked_sample
from meanmap.data.chunks.sparse import filled_columns, is_sparse, read_sparse
from meanmap.data.columns import SCALARS, Column, Hints, check_finite, from_columns, is_missing, object_array
from meanmap.data.columns import from_matrix as from_matrix
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError, InputTypeError, option
from meanmap.primitives.arrays import is_tensor, to_numpy

_FRAME_LIBRARIES = ("pandas", "polars", "pyarrow", "narwhals")
_WIDE = 2**16


def as_sample(data: Any, label: str = "x", *, labels: Iterable[Any] = (), layer: str | None = None) -> Sample:
    """Check `data`, whose first axis counts rows. `label` names it in messages.

    `labels` are the options that may name a column, such as `by` and `groups`. An AnnData gets those columns
    from its `obs`, beside its `X` or `layer`. A `Sample` passes through as it is, with its own label.
    """
    if isinstance(data, Sample):
        return data
    if is_annotated(data):
        return _checked(read_annotated(data, label, layer, annotations(data, label, labels)))
    if layer is not None:
        raise InputError(f"{option('layer')} chooses a matrix of an AnnData, but {label} is not one.")
    return _checked(_convert(data, label, [name for name in labels if isinstance(name, str | int)]))


def as_labels(data: Any, label: str) -> Sample:
    """Values that sort rows into sets, in which words may stand beside numbers."""
    return data if isinstance(data, Sample) else _checked(_convert(data, label, _EveryName()))


class _EveryName:
    def __contains__(self, name: object) -> bool:
        return True


def _checked(sample: Sample) -> Sample:
    label = sample.label
    if not len(sample):
        raise InputError(f"{label} has no rows. At least 2 are needed for a test.")
    if not sample.width:
        raise InputError(f"{label} has no columns.")
    return check_finite(sample)


def as_samples(data: Sequence[Any], *, labels: Sequence[Any] = (), layer: str | None = None) -> list[Sample]:
    """Positional arguments, each called as the signatures name it."""
    names = ["x", "y", "z"] if len(data) <= 3 else [f"sample {i + 1}" for i in range(len(data))]
    named = list(zip(data, names, strict=False))
    if data and all(map(is_sparse, data)) and len({each.shape[1:] for each in data}) == 1:
        # As in a hashed vocabulary, most of so many columns are empty in all.
        kept = filled_columns(data) if math.prod(data[0].shape[1:]) > _WIDE else None
        return [_checked(read_sparse(each, name, kept)) for each, name in named]
    return [as_sample(each, name, labels=labels, layer=layer) for each, name in named]


def check_rows(sample: Sample, least: int, purpose: str) -> None:
    if len(sample) < least:
        rows = "1 row" if len(sample) == 1 else f"{len(sample)} rows"
        raise InputError(f"{sample.label} has {rows}, but {purpose} needs at least {least}.")


def check_paired(samples: Sequence[Sample], purpose: str) -> None:
    if len(set(map(len, samples))) > 1:
        sizes = ", ".join(f"{sample.label} has {len(sample)}" for sample in samples)
        raise InputError(f"{purpose} pairs the rows, so it needs equally many of each, but {sizes}.")


def _convert(data: Any, label: str, labels: Container[Name]) -> Sample:
    if is_tensor(data):
        return read_tensor(data, label)
    if isinstance(data, os.PathLike):
        from meanmap.data.files.options import FileOptions
        from meanmap.data.files.reader import read_file

        return replace(read_file(data, FileOptions(labels=labels)), label=label)
    if is_sparse(data):
        return read_sparse(data, label)
    if (sample := chunked_sample(data, label, labels)) is not None:
        return sample
    if _is_of_frame_library(data):
        from meanmap.data.frames import read_frame

        if (sample := read_frame(data, label, labels)) is not None:
            return sample
    if isinstance(data, Mapping):
        names = [name if isinstance(name, str | int) else str(name) for name in data]
        hints = [Hints(label, name, is_label=name in labels) for name in names]
        entries = zip(data.values(), hints, strict=True)
        return from_columns((each for cells, own in entries for each in _columns(cells, own)), label)
    return read_array(_as_array(data, label), label, labels)


def _is_of_frame_library(data: Any) -> bool:
    return any(base.__module__.partition(".")[0] in _FRAME_LIBRARIES for base in type(data).__mro__)


def _columns(cells: Any, hints: Hints) -> Iterable[tuple[Name, Column]]:
    """The columns in one entry of a mapping."""
    if _is_of_frame_library(cells):
        from meanmap.data.frames import read_series

        if (columns := read_series(cells, hints)) is not None:
            return columns
    array = _as_array(cells, hints.where)
    return read_cells(array[:, 0] if array.shape[1:] == (1,) and hasattr(cells, "shape") else array, hints)


def _as_array(data: Any, label: str) -> NDArray[Any]:
    if hasattr(data, "toarray"):
        data = data.toarray()
    if is_tensor(data):
        data = to_numpy(data)
    elif hasattr(data, "__array__"):
        data = np.asanyarray(data)
    elif isinstance(data, Iterable) and not isinstance(data, str | bytes):
        data = _stack(list(data))
    if not isinstance(data, np.ndarray) or not data.ndim:
        raise InputTypeError(
            f"{label} must be rows of data (a list, an array, a frame or a pathlib.Path),"
            f" not {'a single value' if isinstance(data, np.ndarray) else type(data).__name__}."
        )
    return data


def _stack(rows: list[Any]) -> NDArray[Any]:
    """Rows of equally many scalars make a table. Anything else is one column of objects."""
    if rows and isinstance(rows[0], str):
        return object_array(rows)
    try:
        array = np.array(rows) if not rows or _is_flat(rows[0]) else None
    except (ValueError, TypeError):
        array = None
    if array is not None and array.dtype.kind in "biufcMm":
        return array
    # NumPy would turn numbers beside strings into strings.
    if array is not None and array.ndim == 2:
        return np.array(rows, dtype=object)
    return object_array(rows)


def _is_flat(row: Any) -> bool:
    """Whether `row` is a scalar or an array, or nests only those. Graphs and the like are iterable too."""
    if isinstance(row, list | tuple):
        return all(map(_is_flat, row))
    return isinstance(row, (*SCALARS, np.ndarray)) or is_missing(row)
