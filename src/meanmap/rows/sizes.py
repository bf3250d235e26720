"""Groups can swap only if their sizes do not tell their samples, so sizes that do are evened out."""

import numpy as np

from meanmap.primitives.arrays import Ints
from meanmap.rows.structure import places_within, subdivided

_DRAWS, _MOST_GROUPS = 199, 20_000
HARMFUL, _HARMLESS = 1 / 3, 0.1
"""Shares of a sample's rows that evening out would take. Between them, it depends on a test of the sizes."""


def rows_of_even_groups(groups: Ints, owners: Ints, rng: np.random.Generator, *, strict: bool) -> Ints | None:
    """Rows that leave each sample with the same spread of group sizes, or None if all rows may stay.

    A group is cut, at random, to the least size that any sample has at its quantile. Unless `strict`, only a
    gross difference counts.
    """
    parts = subdivided(groups, owners)
    sizes, part_owners = np.bincount(parts), np.empty(parts.max() + 1, np.intp)
    part_owners[parts] = owners
    ranked = np.lexsort([rng.random(len(sizes)), sizes, part_owners])
    counts = np.bincount(part_owners)
    quantiles = (places_within(part_owners[ranked]) + 0.5) / counts[part_owners[ranked]]
    allowed = sizes.copy()
    for own in np.split(sizes[ranked], np.cumsum(counts)[:-1]):
        allowed[ranked] = np.minimum(allowed[ranked], own[(quantiles * len(own)).astype(np.intp)])
    allowed = np.maximum(allowed, 2 * (counts[part_owners] == 1))  # a sample needs two rows
    lost = 1 - (np.bincount(part_owners, allowed) / np.bincount(part_owners, sizes)).min()
    if lost <= HARMFUL and not (strict and lost > _HARMLESS and _beyond_chance(sizes, part_owners, rng)):
        return None
    shuffled = rng.permutation(len(parts))
    return np.sort(shuffled[places_within(parts[shuffled]) < allowed[parts[shuffled]]])


def _beyond_chance(sizes: Ints, owners: Ints, rng: np.random.Generator) -> bool:
    """Whether the samples differ in the mean of the sizes, or of their logarithms."""
    if len(sizes) > _MOST_GROUPS:
        return True  # among so many groups, chance leaves no difference that matters
    scores, counts = (np.log(sizes), sizes * 1.0), np.bincount(owners)
    deals = (rng.permutation(owners) if draw else owners for draw in range(_DRAWS + 1))
    between = np.array([[np.bincount(deal, each) ** 2 @ (1 / counts) for each in scores] for deal in deals])
    return bool((between[1:] >= between[0] * (1 - 1e-12)).mean(axis=0).min() <= 0.05)
