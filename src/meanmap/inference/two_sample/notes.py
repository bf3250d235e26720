"""What a comparison says of its rows, where they alone cannot settle the matter."""

from meanmap.errors import option
from meanmap.inference.two_sample.inputs import Pooled
from meanmap.rows.binning import unequal_units
from meanmap.rows.labels import straddling

_FEW_DRAWS = 200
"""With fewer ways to deal the groups, p cannot go below 0.01."""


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
