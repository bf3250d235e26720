"""The records of a result as a data frame."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

from meanmap.presentable import require


def frame_of(records: Iterable[Any], labels: Sequence[str] = (), empty: Sequence[str] = ()) -> Any:
    """A pandas frame with a row for each record, which is a dataclass or a mapping.

    A field `interval` becomes `low` and `high`. A tuple with a number for each of `labels` becomes a column
    for each, such as `mean[March]`. Without records, the frame has the columns named in `empty`.
    """
    require("pandas", "to_frame() needs pandas. Run: pip install pandas")
    import pandas as pd

    rows = [_cells(record, labels) for record in records]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=list(empty))


def _cells(record: Any, labels: Sequence[str]) -> dict[str, Any]:
    if is_dataclass(record):
        record = {field.name: getattr(record, field.name) for field in fields(record)}
    assert isinstance(record, Mapping)
    cells = {}
    for name, value in record.items():
        if name == "interval" and value is not None:
            cells["low"], cells["high"] = value
        elif not isinstance(value, tuple):
            cells[name] = value
        elif value and len(value) == len(labels) and all(isinstance(each, float) for each in value):
            cells |= {f"{name}[{label}]": each for label, each in zip(labels, value, strict=True)}
        elif value:
            cells[name] = value
    return cells
