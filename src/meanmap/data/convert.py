"""Lists, arrays, tensors and frames become a `Sample`."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanmap.data.chunks.arrays import chunked_sample
from meanmap.data.columns import SCALARS, Column, is_missing, object_array, read_column
from meanmap.data.sample import FINEST, Name, Sample
from meanmap.errors import InputError, InputTypeError, listing
from meanmap.primitives.arrays import is_tensor, namespace

_FRAME_LIBRARIES = ("pandas", "polars", "pyarrow", "narwhals")


def as_sample(data: Any, label: str = "x") -> Sample:
    """Check `data`, whose first axis counts rows. `label` names it in messages.

    A `Sample` passes through as it is, with its own label.
    """
    if isinstance(data, Sample):
        return data
    sample = _convert(data, label)
    if not len(sample):
        raise InputError(f"{label} has no rows. At least 2 are needed for a test.")
    if not sample.width:
        raise InputError(f"{label} has no columns.")
    return check_finite(sample)


def as_samples(data: Sequence[Any]) -> list[Sample]:
    """Positional arguments, labelled as the signatures name them."""
    labels = ["x", "y", "z"] if len(data) <= 3 else [f"sample {i + 1}" for i in range(len(data))]
    return [as_sample(each, label) for each, label in zip(data, labels, strict=False)]


def check_finite(sample: Sample) -> Sample:
    values = sample.extremes if sample.chunked else sample.values
    if namespace(values).isinf(values).any():
        row, column = sample.first_cell(np.isinf)
        raise InputError(
            f"{sample.label} has an infinite value in column {sample.names[column]!r}, row {row}."
            " Replace it with a number or with NaN."
        )
    return sample


def check_rows(sample: Sample, least: int, purpose: str) -> None:
    if len(sample) < least:
        rows = "1 row" if len(sample) == 1 else f"{len(sample)} rows"
        raise InputError(f"{sample.label} has {rows}, but {purpose} needs at least {least}.")


def from_columns(
    names: Sequence[Name], columns: Sequence[Column], label: str, *, named: bool = True
) -> Sample:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{label} has more than one column named {listing(twice)}. Rename them.")
    lengths = {len(column.values): name for name, column in zip(names, columns, strict=True)}
    if len(lengths) > 1:
        sizes = ", ".join(f"{name!r} has {length}" for length, name in lengths.items())
        raise InputError(f"The columns of {label} differ in length: {sizes}.")
    if not columns:
        raise InputError(f"{label} has no columns.")
    errors = [_resolution(column.values.dtype) for column in columns]
    coarsest = max(errors)
    return Sample(
        np.ascontiguousarray(np.array([column.values for column in columns], dtype=np.float64).T),
        tuple(names),
        label,
        named,
        {j: column.levels for j, column in enumerate(columns) if column.levels is not None},
        {j: column.kind for j, column in enumerate(columns) if column.kind != "number"},
        coarsest,
        frozenset(name for name, error in zip(names, errors, strict=True) if error == FINEST < coarsest),
    )


def from_matrix(matrix: NDArray[Any], label: str) -> Sample:
    """A sample of real numbers."""
    values = np.ascontiguousarray(matrix, dtype=np.float64)
    return Sample(values, tuple(range(values.shape[1])), label, resolution=_resolution(matrix.dtype))


def _resolution(dtype: np.dtype[Any]) -> float:
    return float(np.finfo(dtype if dtype.kind == "f" and dtype.itemsize < 8 else np.float64).eps)


def _convert(data: Any, label: str) -> Sample:
    if is_tensor(data):
        return _from_tensor(data, label)
    if isinstance(data, os.PathLike):
        from meanmap.data.files.reader import read_file

        return replace(read_file(data), label=label)
    if (sample := chunked_sample(data, label, _convert)) is not None:
        return sample
    if any(base.__module__.partition(".")[0] in _FRAME_LIBRARIES for base in type(data).__mro__):
        from meanmap.data.frames import read_frame

        if (sample := read_frame(data, label)) is not None:
            return sample
    if isinstance(data, Mapping):
        names = [name if isinstance(name, str | int) else str(name) for name in data]
        vectors = [_vector(cells, f"Column {name!r} of {label}") for name, cells in data.items()]
        return from_columns(names, vectors, label)
    if hasattr(data, "toarray"):
        data = data.toarray()
    if isinstance(data, np.ndarray):
        return _from_array(data, label)
    if hasattr(data, "__array__"):
        return _from_array(np.asarray(data), label)
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise InputTypeError(
            f"{label} must be rows of data (a list, an array, a frame or a pathlib.Path),"
            f" not {type(data).__name__}."
        )
    return _from_array(_stack(list(data)), label)


def _vector(cells: Any, where: str) -> Column:
    sample = _convert(cells, where)
    if sample.width != 1:
        raise InputError(f"{where} must hold one value a row, not {sample.width}.")
    # The type tells how coarsely the values were rounded.
    dtype = np.float32 if sample.resolution > np.finfo(np.float64).eps else np.float64
    return Column(sample.host[:, 0].astype(dtype, copy=False), sample.kind(0), sample.levels.get(0))


def _stack(rows: list[Any]) -> NDArray[Any]:
    """Rows of equally many scalars make a table. Anything else is one column of objects."""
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


def _from_array(array: NDArray[Any], label: str) -> Sample:
    if array.ndim == 0:
        raise InputTypeError(f"{label} must be rows of data, not a single value.")
    if array.dtype.names:
        return _convert({name: array[name] for name in array.dtype.names}, label)
    if isinstance(array, np.ma.MaskedArray):
        numeric = array.dtype.kind in "biuf"
        array = np.where(np.ma.getmaskarray(array), np.nan, array.data.astype(float if numeric else object))
    matrix = np.asarray(array).reshape(len(array), int(np.prod(array.shape[1:])))
    if matrix.dtype.kind == "c":
        matrix = np.stack([matrix.real, matrix.imag], axis=2).reshape(len(matrix), 2 * matrix.shape[1])
    if matrix.dtype.kind in "biuf":
        return from_matrix(matrix, label)
    columns = [read_column(cells, f"Column {j} of {label}") for j, cells in enumerate(matrix.T)]
    return from_columns(range(len(columns)), columns, label, named=False)


def _from_tensor(tensor: Any, label: str) -> Sample:
    if tensor.ndim == 0 or tensor.is_complex():
        raise InputTypeError(f"{label} must be a tensor of real numbers with one row for each observation.")
    values = tensor.reshape(len(tensor), int(np.prod(tensor.shape[1:])))
    if not values.is_floating_point():
        values = values.double()
    sample = Sample(
        values if values.dtype.itemsize >= 4 else values.float(), tuple(range(values.shape[1])), label
    )
    return replace(sample, resolution=float(namespace(values).finfo(values.dtype).eps))
