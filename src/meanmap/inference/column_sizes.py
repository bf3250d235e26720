"""How large the change of each column is: on the gate's scale, and in the column's own units."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.inference.effects.bins import BINS, BinnedRows
from meanmap.inference.effects.checks import RISK
from meanmap.inference.effects.columns import Columns
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.binning import independent_pieces, overlap_weights
from meanmap.rows.structure import Structure

_DESCRIBED_CELLS, _DESCRIBED_ROWS = 1_000_000, 5_000
_DESCRIBED_LEVELS = 50
_FEW_PIECES = 10
"""Pieces of a series must outlast its memory, and in a wide table each piece costs much."""
_MEASURED_COLUMNS = 256
"""The sums of so many columns at a time stay small."""


def column_effects(
    rows: Sample, sizes: Sequence[int], structure: Structure, other: Ints, options: Options
) -> Floats:
    """(3, columns): each column's change from the first sample to its `other` one, and a 95% interval."""
    effects, ends, rng = np.zeros((3, rows.width)), np.cumsum(sizes), options.stream("effects")
    for sample in np.unique(other).tolist():
        pair, own, both = rows, structure, (sizes[0], sizes[sample])
        if len(sizes) > 2:
            chosen = np.r_[: sizes[0], ends[sample - 1] : ends[sample]]
            pair, own = rows.take(chosen), structure.take(chosen)
        few = own.kind == "series" or rows.width > _MEASURED_COLUMNS
        pieces = independent_pieces(both, own, _FEW_PIECES if few else BINS, rng)
        weights, columns = _balanced_weights(both, own), np.flatnonzero(other == sample)
        for some in np.array_split(columns, -(-len(columns) // _MEASURED_COLUMNS)):
            part = pair.select(rows.names[j] for j in some)
            binned = BinnedRows(part, both, pieces, own.kind, weights)
            # The gate splits its risk over all columns, whereas each interval here stands alone.
            for check in Columns.of(binned).checks(RISK * part.width):
                j = rows.position(check.columns[0])
                effects[:, j] = np.maximum(effects[:, j], (check.change, check.low, check.high))
    effects[2] = np.maximum(effects[0], effects[2])
    return effects


def _balanced_weights(sizes: Sequence[int], structure: Structure) -> Floats | None:
    """Weights that give two samples the same mix of strata, and a stratum that one of them lacks none."""
    if (strata := structure.strata) is None:
        return structure.weights
    balanced = overlap_weights(np.repeat([0, 1], sizes), strata, structure.weights)
    return balanced if balanced.any() else structure.weights


def described_rows(rows: Sample, sizes: Sequence[int], weights: Floats | None) -> list[Floats]:
    """(columns, rows) for each sample: evenly spaced rows, each as often as its weight asks."""
    most, chosen = max(_DESCRIBED_ROWS, _DESCRIBED_CELLS // rows.width // len(sizes)), []
    for start, size in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        if weights is None:
            chosen.append(start + evenly(size, most))
        else:
            reached = np.cumsum(weights[start : start + size])
            count = min(most, 20 * size)
            chosen.append(start + np.searchsorted(reached, (np.arange(count) + 0.5) / count * reached[-1]))
    return np.split(rows.take(np.concat(chosen)).host.T, np.cumsum([len(own) for own in chosen])[:-1], axis=1)


def summaries(rows: Sample, parts: Sequence[Floats], degree: Floats) -> Floats:
    """(samples, 4, columns): the share that is missing, and the median, mean and standard deviation.

    Angles are in degrees, and are described in units of which `degree` make one.
    """
    found = np.stack([_linear(part) for part in parts])
    for j in (j for j in rows.kinds if rows.kind(j) == "angle"):
        found[:, 1:, j] = [_circular(part[j][~np.isnan(part[j])]) * degree[j] for part in parts]
    return found


def _linear(columns: Floats) -> Floats:
    ordered = np.sort(np.ascontiguousarray(columns), axis=1)
    gaps, each = np.isnan(ordered), np.arange(len(ordered))
    counts = ordered.shape[1] - gaps.sum(axis=1)
    median = ordered[each, (counts - 1) // 2] / 2 + ordered[each, counts // 2] / 2
    unit = np.fmax(
        abs(ordered[:, 0]), abs(ordered[each, counts - 1])
    )  # squares of huge values would overflow
    ordered /= np.where(unit > 0, unit, 1)[:, None]
    ordered[gaps] = 0
    mean = ordered.sum(axis=1) / np.maximum(counts, 1)
    ordered -= mean[:, None]
    ordered[gaps] = 0
    spread = np.sqrt(np.vecdot(ordered, ordered) / np.maximum(counts - 1, 1))
    return np.stack([gaps.mean(axis=1), median, mean * unit, spread * unit])


def _circular(degrees: Floats) -> Floats:
    if not len(degrees):
        return np.full(3, np.nan)
    resultant = np.exp(1j * np.radians(degrees)).mean()
    direction = np.angle(resultant, deg=True) % 360
    spread = np.degrees(np.sqrt(-2 * np.log(np.clip(abs(resultant), 1e-12, 1))))
    return np.array([direction, direction, abs(spread)])


def level_shares(rows: Sample, j: int, parts: Sequence[Floats]) -> dict[Any, tuple[float, ...]]:
    """For the levels or whole numbers of column `j` that moved most, each sample's share."""
    present = [part[j][~np.isnan(part[j])] for part in parts]
    values = np.unique(np.concat(present))
    shares = np.array(
        [
            np.bincount(np.searchsorted(values, own), minlength=len(values)) / max(len(own), 1)
            for own in present
        ]
    )
    moved = np.argsort(-np.ptp(shares, axis=0), kind="stable")[:_DESCRIBED_LEVELS]
    if j in rows.levels:
        levels = rows.levels[j][values[moved].astype(np.intp)]
        names = list(map(str, levels)) if rows.kind(j) == "object" else list(levels)
    else:
        names = [int(value) if value.is_integer() else value for value in values[moved].tolist()]
    return {name: tuple(shares[:, i].tolist()) for name, i in zip(names, moved, strict=True)}
