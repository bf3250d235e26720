"""Frames and series of pandas, Polars and Arrow, read through narwhals."""

from collections.abc import Container, Iterable
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError
from numpy.typing import NDArray

from meanmap.data.cells import read_categories, read_cells
from meanmap.data.columns import Column, Hints, from_columns, from_matrix, object_array
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError


def read_frame(data: Any, label: str, labels: Container[Name] = ()) -> Sample | None:
    """The sample in a frame or a series, or None if `data` is neither. `labels` sort rows into sets."""
    frame = _wrapped(data, label)
    if isinstance(frame, nw.Series):
        name = column_name(frame.name or 0)
        hints = Hints(label, name, tidy=False, is_label=name in labels)
        return from_columns(_read(frame, hints), label, named=False)
    if not isinstance(frame, nw.DataFrame):
        return None
    names = tuple(map(column_name, frame.columns))
    # A wide table of numbers is taken in one step.
    if names and set(frame.schema.values()) in ({nw.Float64()}, {nw.Float32()}, {nw.Int64()}):
        matrix = frame.to_numpy()
        if matrix.dtype.kind in "if":
            return replace(from_matrix(matrix, label), names=names, named=True)
    columns = zip(names, frame.iter_columns(), strict=True)
    return from_columns(
        (
            each
            for name, series in columns
            for each in _read(series, Hints(label, name, is_label=name in labels))
        ),
        label,
    )


def read_series(data: Any, hints: Hints) -> Iterable[tuple[Name, Column]] | None:
    """The columns in a series, or None if `data` is none."""
    series = _wrapped(data, hints.label)
    return _read(series, hints) if isinstance(series, nw.Series) else None


def column_name(name: Any) -> Name:
    return int(name) if isinstance(name, int | np.integer) else str(name)


def _wrapped(data: Any, label: str) -> Any:
    """What narwhals does not know is first put in the container of its own library that it does."""
    if type(data).__module__.startswith("pyarrow"):
        import pyarrow as pa

        if isinstance(data, pa.RecordBatch | pa.RecordBatchReader):
            data = pa.table(data)
        elif isinstance(data, pa.Array):
            data = pa.chunked_array([data])
    elif type(data).__module__.startswith("pandas") and hasattr(data, "isna") and not hasattr(data, "iloc"):
        import pandas as pd

        data = data.to_frame(index=False) if isinstance(data, pd.MultiIndex) else pd.Series(data)
    try:
        frame = nw.from_native(data, allow_series=True, pass_through=True)
    except DuplicateError as error:
        raise InputError(f"{label} has columns that share a name. Rename them. {error}") from None
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


def _read(series: Any, hints: Hints) -> Iterable[tuple[Name, Column]]:
    if series.dtype in (nw.Categorical, nw.Enum):
        return [(hints.name, read_categories(series.to_list(), hints))]
    return read_cells(_cells(series), hints, records=series.dtype.is_nested())


def _cells(series: Any) -> NDArray[Any]:
    dtype = series.dtype
    if dtype in (nw.Int128, nw.UInt128):
        series = series.cast(nw.Float64)
    elif dtype == nw.Time and series.implementation.is_pyarrow():
        import pyarrow as pa

        # Python's times, which the other libraries give too, end at microseconds.
        return object_array(series.to_native().cast(pa.time64("us"), safe=False).to_pylist())
    elif dtype.is_nested() and dtype != nw.Struct and nw.Float32 == dtype.inner:
        return np.asarray(series.to_numpy())  # lists would forget how coarse the numbers are
    if dtype.is_numeric() or dtype.is_temporal() or dtype == nw.Boolean:
        return np.asarray(series.to_numpy())
    return object_array(series.to_list())
