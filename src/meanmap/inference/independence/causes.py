"""Faults of the data that look like a dependence. The rows cannot settle them, so a note names them."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.errors import option, remedy
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel
from meanmap.primitives.arrays import to_numpy

_CELLS, _LEAST_SHARED = 2**19, 3
_ASKED_ROWS, _NEIGHBOURS = 32, 24
_GAP, _KNOTTED = 4.0, 0.6
"""Rows lie in knots if, for this share of them, some next neighbour is this many times further than the last.

On a line, chance gives a third of the rows such a gap, and in more dimensions hardly any.
"""


def shared_code_notes(variables: Sequence[Sample]) -> list[str]:
    """A far value that fills the same rows of two variables is likely to stand for a missing one."""
    rows = evenly(len(variables[0]), _CELLS // sum(each.width for each in variables) + 256)
    found = [(each.label, *code) for each in variables if (code := _code(each.take(rows)))]
    for (first, value, here), (second, other, there) in combinations(found, 2):
        if np.count_nonzero(here & there) >= max(_LEAST_SHARED, min(here.sum(), there.sum()) / 2):
            codes = f"{value:g}" if value == other else f"{value:g} and {other:g}"
            advice = remedy(python="replace it by NaN", command=f"give it as --missing {value:g}")
            return [
                f"{first} and {second} hold {codes}, far from their other values, in the same"
                f" {np.mean(here & there):.2%} of the rows, which alone can cause this. If that is a code"
                f" for a missing value, {advice}."
            ]
    return []


def _code(sample: Sample) -> tuple[float, NDArray[np.bool_]] | None:
    """The commonest extreme that lies further from a column's other values than those span, and its rows."""
    values, best = np.delete(sample.host, list(sample.kinds), axis=1) / 2, None
    for end in (np.fmin, np.fmax):
        extreme = end.reduce(values)
        others = np.where(values == extreme, np.nan, values)
        span = np.fmax.reduce(others) - np.fmin.reduce(others)
        counts = (values == extreme).sum(axis=0) * ((abs(end.reduce(others) - extreme) > span) & (span > 0))
        if counts.max(initial=0) > (best[1].sum() if best else 0):
            best = 2 * float(extreme[counts.argmax()]), (values == extreme)[:, counts.argmax()]
    return best


def near_copy_notes(variables: Sequence[Sample], kernels: Sequence[Kernel]) -> list[str]:
    """Rows that come in tight knots, as augmentation makes them, are alike in every variable at once."""
    count = len(variables[0])
    if count <= 2 * _NEIGHBOURS or count * sum(each.width for each in variables) > _CELLS:
        return []
    apart = np.zeros((_ASKED_ROWS, count))
    for kernel, variable in zip(kernels, variables, strict=True):
        if not isinstance(kernel, Automatic):
            return []
        points = kernel.points(variable.on_host())
        apart += to_numpy(points[evenly(count, _ASKED_ROWS)].separation(points))
    nearest = np.sort(np.partition(apart, _NEIGHBOURS, axis=1)[:, : 1 + _NEIGHBOURS], axis=1)[:, 1:]
    gaps = (nearest[:, 1:] > _GAP**2 * nearest[:, :-1]).any(axis=1) & (nearest[:, 0] > 1e-12)
    if gaps.mean() < _KNOTTED:
        return []
    return [
        f"About {gaps.mean():.0%} of the rows have a near-copy, as augmented or repeated readings do, which"
        f" alone can cause this. Give each row's source as {option('groups')}."
    ]
