"""Counting and renumbering one label a row, without the copies in 64 bits that NumPy would make."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanmap.primitives.arrays import Floats, Ints

_STEP = 2**20


def lean_type(count: int) -> type[np.signedinteger[Any]]:
    """A type for numbers below `count`."""
    return np.int32 if count < 2**31 else np.int64


def tally(labels: Ints, weights: NDArray[Any] | None = None, length: int = 0) -> Ints:
    """`np.bincount` for whole weights. Many labels are counted in 32 bits, so widen before multiplying."""
    length = max(length, int(labels.max(initial=-1)) + 1)
    counts = np.zeros(length, lean_type(len(labels)) if length > _STEP and weights is None else np.int64)
    for start in range(0, len(labels), _STEP):
        cut = slice(start, start + _STEP)
        np.add.at(counts, labels[cut], counts.dtype.type(1) if weights is None else weights[cut].astype(int))
    return counts


def renumbered(labels: NDArray[Any]) -> Ints:
    """Each label's place among the distinct ones, in 32 bits where that is enough."""
    lean = lean_type(len(labels))
    low, high = (labels.min().item(), labels.max().item()) if len(labels) else (0, np.inf)
    cuts = [slice(start, start + _STEP) for start in range(0, len(labels), _STEP)]
    whole = labels.dtype.kind in "iu" or all((labels[cut] == np.floor(labels[cut])).all() for cut in cuts)
    if not (whole and high - low < 4 * len(labels) and abs(low) < 2**52):
        return np.unique_inverse(labels).inverse_indices.astype(lean)
    # A table of all values in the range needs no sort.
    places, found = np.zeros(int(high - low) + 1, lean), np.empty(len(labels), lean)
    for cut in cuts:
        places[labels[cut].astype(np.int64) - int(low)] = 1
    places[0] = 0
    np.cumsum(places, dtype=lean, out=places)
    for cut in cuts:
        found[cut] = places[labels[cut].astype(np.int64) - int(low)]
    return found


def run_totals(values: Floats, edges: Ints) -> Floats:
    """Sums in float64 over runs of the last axis, which may be empty."""
    filled = edges[1:] > edges[:-1]
    if filled.all():
        return np.add.reduceat(values, edges[:-1], axis=-1, dtype=np.float64)
    totals = np.zeros((*values.shape[:-1], len(filled)))
    totals[..., filled] = np.add.reduceat(values, edges[:-1][filled], axis=-1, dtype=np.float64)
    return totals
