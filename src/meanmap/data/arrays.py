"""NumPy's arrays and PyTorch's tensors become a `Sample`."""

import math
from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanmap.data.cells import read_cells, read_column
from meanmap.data.columns import Hints, from_columns, from_matrix
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputTypeError
from meanmap.primitives.arrays import namespace


def read_array(array: NDArray[Any], label: str, labels: Container[Name] = ()) -> Sample:
    if names := array.dtype.names:
        return from_columns(
            (
                each
                for name in names
                for each in read_cells(array[name], Hints(label, name, is_label=name in labels))
            ),
            label,
        )
    notes = _shape_notes(array.shape, label)
    if isinstance(array, np.ma.MaskedArray):
        numeric = array.dtype.kind in "biuf"
        array = np.where(np.ma.getmaskarray(array), np.nan, array.data.astype(float if numeric else object))
    matrix = np.asarray(array).reshape(len(array), math.prod(array.shape[1:]))
    if matrix.dtype.kind == "c":
        matrix = np.stack([matrix.real, matrix.imag], axis=2).reshape(len(matrix), 2 * matrix.shape[1])
    if matrix.dtype.kind in "biuf":
        sample = from_matrix(matrix, label)
    else:
        columns = [
            read_column(cells, Hints(label, j, tidy=False, is_label=j in labels))
            for j, cells in enumerate(matrix.T)
        ]
        sample = from_columns(enumerate(columns), label, named=False)
    return replace(sample, notes=notes) if notes else sample


def read_tensor(tensor: Any, label: str) -> Sample:
    if tensor.ndim == 0 or tensor.is_complex():
        raise InputTypeError(f"{label} must be a tensor of real numbers with one row for each observation.")
    values = tensor.reshape(len(tensor), math.prod(tensor.shape[1:]))
    if not values.is_floating_point():
        values = values.double()
    return Sample(
        values if values.dtype.itemsize >= 4 else values.float(),
        tuple(range(values.shape[1])),
        label,
        resolution=float(namespace(values).finfo(values.dtype).eps),
        notes=_shape_notes(tuple(tensor.shape), label),
    )


def _shape_notes(shape: tuple[int, ...], label: str) -> tuple[str, ...]:
    """Samplers give (chain, draw, dimension), whose first axis does not count the rows."""
    if len(shape) < 3 or not 0 < shape[0] < shape[1]:
        return ()
    return (
        f"{label} has the shape {shape}, and was read as {shape[0]:,} rows. If its first two axes are"
        f" chains and draws, pass it as .reshape(-1, {math.prod(shape[2:])}).",
    )
