"""Frames and series of pandas, Polars and Arrow, read through narwhals."""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from meanmap.data.columns import Column, coded, object_array, read_column
from meanmap.data.convert import from_columns, from_matrix
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError


def read_frame(data: Any, label: str) -> Sample | None:
    """The sample in a frame or a series, or None if `data` is neither."""
    try:
        frame = nw.from_native(data, allow_series=True, pass_through=True)
    except DuplicateError as error:
        raise InputError(f"{label} has columns that share a name. Rename them. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.Series):
        return from_columns([_name(frame.name or 0)], [_read(frame, label)], label, named=False)
    if not isinstance(frame, nw.DataFrame):
        return None
    names = tuple(map(_name, frame.columns))
    # A wide table of numbers is taken in one step.
    if names and set(frame.schema.values()) in ({nw.Float64()}, {nw.Float32()}, {nw.Int64()}):
        matrix = frame.to_numpy()
        if matrix.dtype.kind in "if":
            return replace(from_matrix(matrix, label), names=names, named=True)
    return from_columns(names, [_read(series, label) for series in frame.iter_columns()], label)


def _name(name: Any) -> Name:
    return int(name) if isinstance(name, int | np.integer) else str(name)


def _read(series: Any, label: str) -> Column:
    where = f"Column {series.name!r} of {label}"
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        return coded(series.to_list(), "category")
    if dtype.is_numeric() or dtype.is_temporal() or dtype == nw.Boolean:
        return read_column(series.to_numpy(), where)
    return read_column(object_array(series.to_list()), where)
