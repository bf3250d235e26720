"""Which rows of a file a stored monitor has taken before."""

from __future__ import annotations

import hashlib

import numpy as np

from meanmap.data.sample import Sample
from meanmap.inference.monitor.store import StateFile


def untaken_rows(file: StateFile, table: Sample, source: str) -> Sample:
    """None of a table that came before under any name, and only the new rows of a file that has grown."""
    table, earlier = table.loaded(), file.last_input(source)
    if not file.add_input(_digest(table), source, len(table)):
        return table.take(slice(0))
    if earlier is not None and _digest(table.take(slice(earlier[1]))) == earlier[0]:
        return table.take(slice(earlier[1], None))
    return table


def _digest(table: Sample) -> str:
    """Of the names and values, whatever the order of the columns and the coding of their levels."""
    digest = hashlib.sha256()
    for j in sorted(range(table.width), key=lambda j: str(table.names[j])):
        values: np.ndarray = table.host[:, j]
        digest.update(repr(table.names[j]).encode())
        if j in table.levels:
            used, values = np.unique_inverse(np.nan_to_num(values, nan=-1))
            digest.update(repr([str(table.levels[j][int(code)]) for code in used[used >= 0]]).encode())
        digest.update(np.where(np.isnan(values), np.nan, values).astype("<f8").tobytes())
    return digest.hexdigest()
