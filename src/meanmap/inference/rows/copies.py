"""Exact copies among otherwise distinct rows, which are one observation each and so move together."""

from collections.abc import Sequence

import numpy as np

from meanmap.data.sample import Sample
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.copies import equal_pairs

_OTHERWISE_DISTINCT = 0.7
_ENOUGH_SETS = 20
_NEGLIGIBLE = 1e-5
"""Among millions of rows a few keys collide. So small a share of true copies moves the level by as little."""


def copies_in_samples(pooled: Sample, owners: Ints) -> Ints | None:
    """A label for each row, shared by copies, or None if the rows are best taken as they come."""
    sets = _sets(pooled.content_keys, pooled.content_order) if _has_copies(pooled) else None
    if sets is None:
        return None
    sizes = np.bincount(sets)
    units = _small_sets(sets, sizes, _ENOUGH_SETS * (int(owners[-1]) + 1))
    # Equal rows that often fall in different samples are values that recur by chance.
    return units if units is not None and straddling(units, owners)[units].mean() <= 0.3 else None


def copies_in_pairs(variables: Sequence[Sample]) -> Ints | None:
    """The same for rows that are equal in every variable, far more often than chance would make them."""
    if not all(map(_has_copies, variables)):
        return None
    pairs = [equal_pairs(variable.content_keys) for variable in variables]
    keys = sum(variable.content_keys * (2 + i) ** 0.37 for i, variable in enumerate(variables))
    assert isinstance(keys, np.ndarray)
    every = len(keys) * (len(keys) - 1) / 2
    # Dependent categories coincide more than independent ones, but then far from all their ties are joint.
    if equal_pairs(keys) < 4 * every * float(np.prod(np.array(pairs) / every)) or max(pairs) == every:
        return None
    sets = _sets(keys, np.argsort(keys))
    return None if sets is None else _small_sets(sets, np.bincount(sets), _ENOUGH_SETS)


def straddling(units: Ints, owners: Ints) -> Ints:
    """For each unit, whether its rows lie in more than one sample."""
    some_owner = np.empty(units.max() + 1, owners.dtype)
    some_owner[units] = owners
    return np.bincount(units[some_owner[units] != owners], minlength=len(some_owner)) > 0  # type: ignore[return-value]


def _has_copies(sample: Sample) -> bool:
    return sample.census.repeats > _NEGLIGIBLE * len(sample)


def _sets(keys: Floats, order: Ints) -> Ints | None:
    ordered = keys[order]
    fresh = ordered[1:] != ordered[:-1]
    if fresh.all():
        return None
    sets = np.zeros(len(keys), np.int32)
    sets[order[1:]] = np.cumsum(fresh, dtype=np.int32)
    return sets


def _small_sets(sets: Ints, sizes: Ints, enough: int) -> Ints | None:
    """`sets` with the large ones broken up: a value that fills much of a sample is a fact about it."""
    large = sizes > np.clip(len(sets) // 50, 4, 16)
    common = large[sets]
    if common.mean() > 1 - _OTHERWISE_DISTINCT or not (sizes[~large] > 1).any():
        return None
    if len(sizes) < min(enough, _OTHERWISE_DISTINCT * len(sets)):
        return None
    units = (np.cumsum(~large, dtype=np.int32) - 1)[sets]
    units[common] = np.count_nonzero(~large) + np.arange(np.count_nonzero(common))
    return units
