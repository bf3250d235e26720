"""Exact copies among otherwise distinct rows, which are one observation each and so move together."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from meanmap.data.sample import FREQUENT, Sample
from meanmap.data.subsample import subsample
from meanmap.errors import InputTypeError
from meanmap.kernels.delta import comparable
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.copies import equal_pairs
from meanmap.primitives.labels import lean_type, tally
from meanmap.rows.labels import straddling

_OTHERWISE_DISTINCT = 0.7
_ENOUGH_SETS = 20
_NEGLIGIBLE = 1e-5
"""Among millions of rows a few keys collide. So small a share of true copies moves the level by as little."""


def copies_in_samples(pooled: Sample, owners: Ints) -> Ints | None:
    """A label for each row, shared by copies, or None if the rows are best taken as they come."""
    with suppress(InputTypeError):  # objects that cannot be hashed were never equal within a sample either
        pooled = comparable(pooled)
    if not _has_copies(pooled) or pooled.frequent_repeats > (1 - _OTHERWISE_DISTINCT) * len(pooled):
        return None
    if pooled.width == 1 and _on_a_grid(subsample(pooled, 2048).host):
        return None
    units = _small_sets(_sets(pooled.content_keys), _ENOUGH_SETS * (int(owners[-1]) + 1))
    # Equal rows that often fall in different samples are values that recur by chance.
    return units if units is not None and straddling(units, owners)[units].mean() <= 0.3 else None


def copies_in_pairs(variables: Sequence[Sample]) -> Ints | None:
    """The same for rows that are equal in every variable, far more often than chance would make them."""
    if not all(map(_has_copies, variables)):
        return None
    own = [variable.content_keys for variable in variables]
    pairs, keys = [*map(equal_pairs, own)], sum(each * (2 + i) ** 0.37 for i, each in enumerate(own))
    del own
    assert isinstance(keys, np.ndarray)
    every = len(keys) * (len(keys) - 1) / 2
    joint, chance = equal_pairs(keys), every * float(np.prod(np.array(pairs) / every))
    # Dependent categories coincide more than independent ones, but then far from all their ties are joint.
    # Beside a variable with few values, chance is high, and copies show as the other's ties being joint.
    if max(pairs) == every or (joint < 4 * chance and joint - chance < (min(pairs) - chance) / 2):
        return None
    return _small_sets(_sets(keys), _ENOUGH_SETS)


def _on_a_grid(values: Floats) -> bool:
    """Whether many values are one step from the next, as counts and codes are, which recur by chance."""
    steps = np.diff(np.unique(values[~np.isnan(values)]) / 2)
    return len(steps) > 8 and bool(np.mean(steps <= 1.001 * steps.min()) > 0.25)


def _has_copies(sample: Sample) -> bool:
    return sample.repeats > _NEGLIGIBLE * len(sample)


def _sets(keys: Floats) -> Ints:
    ordered = np.sort(keys)
    fresh, lean = ordered[1:] != ordered[:-1], lean_type(len(keys))
    del ordered
    order, sets = np.argsort(keys).astype(lean), np.zeros(len(keys), lean)
    sets[order[1:]] = np.cumsum(fresh, dtype=lean)
    return sets


def _small_sets(sets: Ints, enough: int) -> Ints | None:
    """`sets` with the large ones broken up: a value that stands out, as −999 does, is a fact."""
    sizes = tally(sets)
    # Among many sets, as in a resample, the largest is somewhat larger than the next few by chance.
    fourth = np.searchsorted(np.cumsum(tally(sizes.clip(max=FREQUENT))), len(sizes) - 3)
    large = sizes > min(2 * int(fourth) + 2, FREQUENT)
    common = large[sets]
    if common.mean() > 1 - _OTHERWISE_DISTINCT or not (sizes[~large] > 1).any():
        return None
    if len(sizes) < min(enough, _OTHERWISE_DISTINCT * len(sets)):
        return None
    units = (np.cumsum(~large, dtype=sets.dtype) - 1)[sets]
    units[common] = np.count_nonzero(~large) + np.arange(np.count_nonzero(common))
    return units
