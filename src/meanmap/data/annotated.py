"""An AnnData is a table: a matrix under its genes' names, beside the columns of `obs` that were asked for."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from meanmap.data.chunks.sparse import is_sparse, read_sparse
from meanmap.data.columns import column_of, described, from_matrix
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError, InputTypeError, listing, option


def is_annotated(data: object) -> bool:
    return all(hasattr(type(data), name) for name in ("obs", "obsm", "layers", "var_names"))


def annotations(data: Any, label: str, wanted: Iterable[Any]) -> Sample | None:
    """The columns of `obs` that the options in `wanted` name, each alone or in a list."""
    from meanmap.data.frames import read_frame

    listed = [each if isinstance(each, list | tuple) else [each] for each in wanted]
    known = set(data.obs.columns)
    names = [own for own in listed if all(isinstance(name, str) and name in known for name in own)]
    chosen = list(dict.fromkeys(name for own in names for name in own))
    return read_frame(data.obs[chosen], label, chosen) if chosen else None


def read_annotated(data: Any, label: str, layer: str | None, beside: Sample | None) -> Sample:
    """`X`, or the entry of `layers` or `obsm` called `layer`, and then the columns of `beside`."""
    matrix, genes = _matrix(data, label, layer)
    extra = np.empty((matrix.shape[0], 0)) if beside is None else beside.host
    if is_sparse(matrix):
        sample = read_sparse(matrix, label, beside=extra)
    else:
        sample = from_matrix(matrix, label)
        sample = replace(sample, values=np.hstack([sample.values, extra])) if extra.size else sample
    own = sample.names[: sample.values.shape[1] - extra.shape[1]]
    others = () if beside is None else beside.names
    names = _distinct([f"{layer}[{j}]" if genes is None else genes[int(j)] for j in own], others)
    vectors = dict.fromkeys(range(len(own)), str(layer)) if genes is None else {}
    sample = replace(sample, names=(*names, *others), named=True, vectors=vectors, precise=frozenset(others))
    if beside is None:
        return sample
    return described(sample, {len(own) + j: column_of(beside, j) for j in range(beside.width)})


def _matrix(data: Any, label: str, layer: str | None) -> tuple[Any, list[str] | None]:
    """The matrix in memory, and the names of its columns if it has any."""
    genes: list[str] | None = list(map(str, data.var_names))
    if layer is None and data.X is not None:
        matrix = data.X
    elif layer is not None and layer in data.layers:
        matrix = data.layers[layer]
    elif layer is not None and layer in data.obsm:
        matrix = data.obsm[layer]
        genes = list(map(str, matrix.columns)) if hasattr(matrix, "columns") else None
    else:
        there = listing([*filter(None, data.layers), *data.obsm], 20) or "no other"
        lacks = "X" if layer is None else f"layer {layer!r}"
        raise InputError(f"{label} has no {lacks}. For {option('layer')} it has {there}.")
    for load in ("to_memory", "compute"):  # from a backed file, and from Dask
        matrix = getattr(matrix, load)() if hasattr(matrix, load) else matrix
    matrix = matrix if is_sparse(matrix) else np.asarray(matrix).reshape(matrix.shape[0], -1)
    if matrix.dtype.kind not in "biuf":
        raise InputTypeError(f"{layer or 'X'} of {label} must hold real numbers, not {matrix.dtype}.")
    return matrix, genes


def _distinct(genes: Sequence[str], taken: Sequence[Name]) -> list[str]:
    """Symbols of genes may repeat. Later ones get -1, -2, ..., as `var_names_make_unique` gives them."""
    used, counts, names = set(taken), Counter[str](), []
    for gene in genes:
        name = gene
        while name in used:
            counts[gene] += 1
            name = f"{gene}-{counts[gene]}"
        used.add(name)
        names.append(name)
    return names
