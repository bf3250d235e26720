"""SciPy's sparse matrices become samples whose rows are made dense a chunk at a time."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meanmap.data.chunks.sample import HELD_CELLS, Chunks, Compact
from meanmap.data.columns import resolution_of
from meanmap.data.sample import Sample
from meanmap.data.summaries import Summary
from meanmap.errors import InputError, InputTypeError
from meanmap.primitives.arrays import Floats, Ints

MOST_COLUMNS = 2**20
"""A sample has a name and several numbers for each column. Beyond this many, empty columns are left out."""
_ROWS_A_VALUE = 64
"""Each row costs some tens of bytes, so a matrix may not have far more rows than values."""


def is_sparse(data: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(data))


@dataclass(frozen=True, eq=False)
class SparseRows(Compact):
    """The columns `kept` of a CSR matrix with some dense columns `beside` it."""

    matrix: Any
    beside: Floats
    kept: Ints | None = None

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def __getitem__(self, rows: slice | Ints) -> Floats:
        return np.asarray(self.sparse(rows).toarray())

    def sparse(self, rows: slice | Ints) -> Any:
        """These rows as a CSR matrix of float64."""
        from scipy import sparse

        part = self.matrix[rows].astype(np.float64)
        if self.beside.size:
            part = sparse.hstack([part, sparse.csr_array(self.beside[rows])], format="csr")
        part.sum_duplicates()
        return part if self.kept is None else part[:, self.kept]

    def columns(self, kept: Ints) -> SparseRows:
        kept, width = kept if self.kept is None else self.kept[kept], self.matrix.shape[1]
        if np.array_equal(kept, np.arange(width)):
            return SparseRows(self.matrix, self.beside[:, :0])
        if (kept >= width).all():
            return SparseRows(type(self.matrix)((len(self), 0)), self.beside[:, kept - width])
        return replace(self, kept=kept)

    def summary(self, rows: slice | Ints) -> Summary:
        part = self.sparse(rows)
        zeros = np.where(np.bincount(part.indices, minlength=part.shape[1]) < part.shape[0], 0.0, np.nan)
        low, high = zeros, zeros.copy()
        np.fmin.at(low, part.indices, part.data)
        np.fmax.at(high, part.indices, part.data)
        return Summary(low, high, np.bincount(part.indices[np.isnan(part.data)], minlength=len(low)))


def filled_columns(matrices: Sequence[Any]) -> Ints:
    """The columns in which any of these has a value, or else the first."""
    filled = np.unique(np.concat([matrix.tocoo().coords[-1] for matrix in matrices]))
    return filled if len(filled) else np.zeros(1, np.intp)


def read_sparse(matrix: Any, label: str, kept: Ints | None = None, beside: Floats | None = None) -> Sample:
    """With only the columns `kept`, which keep their numbers, and then the dense columns `beside`."""
    if matrix.dtype.kind not in "biuf":
        raise InputTypeError(f"{label} is a sparse matrix of {matrix.dtype}. It must hold real numbers.")
    matrix = matrix if matrix.ndim == 2 else matrix.reshape(matrix.shape[0], -1)
    rows, width = matrix.shape
    if rows > HELD_CELLS + _ROWS_A_VALUE * matrix.nnz:
        raise InputError(
            f"{label} has {rows:,} rows but only {matrix.nnz:,} values. Leave its empty rows out."
        )
    if kept is None and width > MOST_COLUMNS:
        kept = filled_columns([matrix])
    beside = np.empty((rows, 0)) if beside is None else beside
    names = (*(range(width) if kept is None else kept.tolist()), *range(width, width + beside.shape[1]))
    origin = SparseRows(matrix.tocsr() if kept is None else _only(matrix, kept), beside)
    values = Chunks.of(origin, len(names)) if rows * len(names) > HELD_CELLS else origin[:]
    # Columns that were picked can no longer be matched by position.
    return Sample(values, names, label, named=kept is not None, resolution=resolution_of(matrix.dtype))


def _only(matrix: Any, kept: Ints) -> Any:
    """SciPy's own selection takes memory for every column."""
    from scipy import sparse

    cells = matrix.tocoo()
    places = (cells.row, np.searchsorted(kept, cells.col))
    return sparse.csr_array((cells.data, places), shape=(matrix.shape[0], len(kept)))
