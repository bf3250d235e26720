"""What a function is called on: rows, or one row, in the user's own form."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from meanmap.data.columns import SCALARS, is_missing, object_array
from meanmap.data.convert import as_sample
from meanmap.data.pooling import match_columns
from meanmap.data.sample import Sample
from meanmap.rkhs.span import Span

_LABEL = "the argument"


def rows_for(span: Span, data: Any) -> tuple[Sample, bool]:
    """The columns of `data` that the span's kernel reads, and whether `data` was a single row."""
    whole = replace(span.sample.take(slice(1)), label="the function's data")
    read = span.kernel.reads(whole)
    row = _single_row(data, whole, read)
    rows = as_sample(data if row is None else row, _LABEL).on_host()
    if rows.named and (whole.named or set(read.names) <= set(rows.names)):
        rows = rows.select(read.names)
    elif rows.width == whole.width:
        rows = replace(rows, names=whole.names).select(read.names)
    else:
        rows = match_columns(rows, read)
    return span.kernel.checked([rows]), row is not None


def _single_row(data: Any, whole: Sample, read: Sample) -> Any:
    """`data` as a table of one row, or None if it is a table already."""
    if isinstance(data, Sample):
        return None
    if _is_cell(data):
        return np.asarray(data).reshape(1) if getattr(data, "ndim", None) == 0 else [data]
    if read.width == 1 and read.kind(0) == "object":
        table = isinstance(data, list) or hasattr(data, "shape")
        named = isinstance(data, Mapping) and read.names[0] in data
        objects = isinstance(data, tuple) and not isinstance(read.levels[0][0], tuple)
        return None if table or named or objects else object_array([data])
    if getattr(data, "ndim", None) == 1 and hasattr(data, "items") and isinstance(read.names[0], str):
        labelled = dict(data.items())  # a row of a pandas frame
        data = labelled if all(name in labelled for name in read.names) else data
    if isinstance(data, Mapping):
        return {name: [cell] for name, cell in data.items()} if all(map(_is_cell, data.values())) else None
    flat = getattr(data, "ndim", None) == 1 or (isinstance(data, list | tuple) and all(map(_is_cell, data)))
    if flat and read.width > 1 and len(data) in (whole.width, read.width):
        return [list(data.tolist() if hasattr(data, "tolist") else data)]
    return None


def _is_cell(value: Any) -> bool:
    return isinstance(value, SCALARS) or is_missing(value) or getattr(value, "ndim", None) == 0
