"""What a comparison says of its rows, where they alone cannot settle the matter."""

import numpy as np

from meanmap.data.summaries import evenly
from meanmap.errors import option
from meanmap.inference.two_sample.inputs import Pooled
from meanmap.kernels.base import Kernel
from meanmap.kernels.geometry import RadialPoints
from meanmap.rows.binning import unequal_units
from meanmap.rows.labels import straddling

_FEW_DRAWS = 200
"""With fewer ways to deal the groups, p cannot go below 0.01."""
_ASKED_SAMPLES, _ASKED_ROWS, _MOST_ROWS = 4, 32, 0.5
_NEAR_ROWS, _NEAR_CELLS = 50_000, 2**21
_MOST_COPIES, _GAP = 32, 4
"""Beyond a row's near-copies, the next row of any sample is this many times as far."""


def group_notes(pooled: Pooled) -> list[str]:
    units, notes = pooled.structure.units, []
    if units is None or pooled.structure.kind != "groups":
        return []
    if (means := unequal_units(pooled.owners, pooled.structure)) is not None:
        low, high = int(means.argmin()), int(means.argmax())
        notes.append(
            f"The groups differ in size: a group has {means[low]:.3g} rows in {pooled.labels[low]} and"
            f" {means[high]:.3g} in {pooled.labels[high]}, on average. All rows count. Size is not tested."
        )
    if (shared := straddling(units, pooled.owners)).all() and 2 ** len(shared) < _FEW_DRAWS:
        notes.append(
            f"Each of the {len(shared)} groups lies in several samples, so p cannot go below"
            f" {2 / 2 ** len(shared):.2g}. For a difference within these very groups, give them as"
            f" {option('strata')} instead."
        )
    return notes


def near_copy_notes(pooled: Pooled, kernel: Kernel) -> list[str]:
    """Rows that come in tight knots, as augmentation makes them, count many times over and look different."""
    count, rows = len(pooled.rows), pooled.rows
    # On a line, each row has a very near neighbour by chance.
    if (
        count > min(_NEAR_ROWS, _NEAR_CELLS // rows.width)
        or min(pooled.sizes) <= _MOST_COPIES + 1
        or rows.width < 2
    ):
        return []
    points = kernel.points(rows.on_host())
    assert isinstance(points, RadialPoints)
    for owner, label in enumerate(pooled.labels[:_ASKED_SAMPLES]):
        own = pooled.owners == owner
        apart = points[np.flatnonzero(own)[evenly(int(own.sum()), _ASKED_ROWS)]].separation(points)
        nearest = np.sort(np.partition(apart[:, own], _MOST_COPIES)[:, : _MOST_COPIES + 1])[:, 1:]
        radius, beyond = (
            nearest[:, :-1],
            np.minimum(nearest[:, 1:], apart[:, ~own].min(axis=1, keepdims=True)),
        )
        if (share := np.mean(((radius > 1e-12) & (beyond > _GAP**2 * radius)).any(axis=1))) >= _MOST_ROWS:
            return [
                f"About {share:.0%} of the rows of {label} have a near-copy in it, as augmented or repeated"
                f" readings do, which alone can cause this. Give each row's source as {option('groups')}."
            ]
    return []
