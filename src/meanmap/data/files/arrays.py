"""The files of NumPy and AnnData, whose arrays become a `Sample` at once."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from meanmap.data.annotated import annotations, read_annotated
from meanmap.data.arrays import read_array
from meanmap.data.cells import read_cells, read_column
from meanmap.data.chunks.arrays import chunked_sample
from meanmap.data.chunks.sample import HELD_CELLS
from meanmap.data.columns import Hints, from_columns, object_array, with_columns
from meanmap.data.files.options import FileOptions, present
from meanmap.data.sample import FINEST, Name, Sample
from meanmap.errors import InputError


def load_arrays(file: Path, label: str) -> Sample:
    """One array is a table, as in Python. Several are its columns, under their names."""
    try:
        with file.open("rb") as stream:
            large = file.stat().st_size > HELD_CELLS
            loaded = np.load(file if large else stream, mmap_mode="r" if large else None, allow_pickle=False)
            arrays = dict(loaded) if isinstance(loaded, Mapping) else {"": loaded}
    except ValueError as error:
        reason = "it holds Python objects, which are unsafe to load" if "bject" in str(error) else error
        raise InputError(f"{label} cannot be read: {reason}. Save it again as an array of numbers.") from None
    if not all(array.ndim and array.size for array in arrays.values()):
        raise InputError(f"{label} holds an array that has no rows or no columns.")
    if len(arrays) == 1:
        [array] = arrays.values()
        return chunked_sample(array, label) or read_array(array, label)
    columns = (each for name, array in arrays.items() for each in read_cells(array, Hints(label, name)))
    return from_columns(columns, label)


def load_annotated(file: Path, label: str, options: FileOptions) -> Sample:
    try:
        import anndata
    except ImportError:
        raise InputError(f"{label} is an AnnData file. In a clone, run: pip install '.[anndata]'") from None
    try:
        with warnings.catch_warnings(action="ignore"):  # of repeated names, which are numbered here
            data = anndata.read_h5ad(file)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{label} is an HDF5 file, but AnnData cannot read it.") from None
    wanted = present([*options.annotations, *options.columns()], list(data.obs.columns))
    beside = annotations(data, label, wanted)
    return read_annotated(data, label, options.layer, beside and marked(beside, beside.names, options))


def marked(sample: Sample, names: Sequence[Name], options: FileOptions) -> Sample:
    """The columns `names`, read again where the options mark them or give codes for missing values."""
    sample, columns = sample.select(names), {}
    for j, hints in enumerate(options.hints(sample.label, names).values()):
        if sample.chunked and sample.kind(j) == hints.mark:
            continue  # It was marked before it was joined to a matrix that must not be loaded.
        if hints.mark in ("category", "sequence") or ((hints.mark or hints.missing) and j in sample.levels):
            texts = [
                None if cell is None or cell != cell else str(cell) for cell in sample.as_written(j).tolist()
            ]
            columns[j] = read_column(object_array(texts), hints)
        elif (hints.mark or hints.missing) and sample.kind(j) == "number":
            coarse = sample.resolutions[j] > FINEST
            column = read_column(sample.column(j).astype(np.float32 if coarse else np.float64), hints)
            columns[j] = replace(column, vector=sample.vectors.get(j))
    return with_columns(sample, columns)
