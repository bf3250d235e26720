"""Series that wander, as prices do. Any two of them seem related, so tests look at what drift leaves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.kernels.automatic import rounding
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.ranks import midranks
from meanmap.rows.structure import Structure

_STRETCHES, _STRETCH_ROWS = 40, 32
_ALIKE = 0.6
"""The correlation of neighbouring stretches, which is near 0.85 in a random walk."""
_KNOTS, _ROWS_A_KNOT = 20, 6


def drifting(variables: Sequence[Sample], structure: Structure) -> list[Ints]:
    """The drifting columns of each variable, or an empty list unless two of the variables have some."""
    if structure.kind != "series":
        return []
    columns = [_drifting_columns(variable, structure) for variable in variables]
    return columns if sum(len(own) > 0 for own in columns) >= 2 else []


def _drifting_columns(sample: Sample, structure: Structure) -> Ints:
    """The numbers whose level changes little within a stretch. None, if they are all clocks or counters."""
    numeric = np.array([j for j in range(sample.width) if sample.kind(j) in ("number", "date")], np.intp)
    if not len(numeric):
        return numeric
    stretches = min(_STRETCHES, len(sample))
    rows = evenly(len(sample), stretches * min(len(sample) // stretches, _STRETCH_ROWS))
    rows = rows if structure.time is None else np.argsort(structure.time, kind="stable")[rows]
    ranks = midranks(sample.take(rows).host[:, numeric].T, rounding(sample)[numeric]) - 0.5
    steps = np.diff(ranks, axis=1)
    if structure.strata is not None:
        own = structure.strata[rows]
        ranks -= np.stack([np.bincount(own, column)[own] for column in ranks]) / np.bincount(own)[own]
    levels = ranks.reshape(len(numeric), stretches, -1).mean(axis=2)
    drifts = (levels[:, 1:] * levels[:, :-1]).sum(axis=1) > _ALIKE * (levels**2).sum(axis=1) + 1e-12
    turns = (steps > 0).any(axis=1) & (steps < 0).any(axis=1)
    return numeric.compress(drifts & (drifts & turns).any())


def without_drift(sample: Sample, columns: Ints, structure: Structure) -> Sample:
    """These columns as departures from a broken line through local medians, in each stratum."""
    if not len(columns):
        return sample
    values = sample.host.copy()
    strata = np.zeros(len(sample), np.intp) if structure.strata is None else structure.strata
    order = np.lexsort([strata] if structure.time is None else [structure.time, strata])
    for rows in np.split(order, np.cumsum(np.bincount(strata))[:-1]):
        own = values[np.ix_(rows, columns)]
        medians = np.array([np.median(part, axis=0) for part in np.array_split(own, knot_count(len(rows)))])
        own -= broken_lines(len(rows)) @ medians
        # What is left of a straight line is rounding error.
        own *= abs(own) > sample.rounding_shares[columns] * abs(medians).max(axis=0)
        values[np.ix_(rows, columns)] = own
    return replace(sample, values=values)


def broken_lines(count: int) -> Any:
    """(rows, knots), sparse: from heights at the middles of equal stretches to the broken line through them.

    It runs straight on beyond the first and the last knot.
    """
    from scipy.sparse import csr_array

    knots = knot_count(count)
    if knots == 1:
        return csr_array(np.ones((count, 1)))
    sizes = count // knots + (np.arange(knots) < count % knots)
    middles: Floats = np.cumsum(sizes) - (sizes + 1) / 2
    left = (np.searchsorted(middles, np.arange(count)) - 1).clip(0, knots - 2)
    along = (np.arange(count) - middles[left]) / np.diff(middles)[left]
    shares, places = np.stack([1 - along, along], axis=1), np.stack([left, left + 1], axis=1)
    return csr_array((shares.ravel(), places.ravel(), 2 * np.arange(count + 1)), (count, knots))


def knot_count(count: int) -> int:
    return max(1, min(_KNOTS, count // _ROWS_A_KNOT))
