"""One label a row: from what the caller gave, and the few things done with such labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from meanmap.data.convert import as_labels, as_sample
from meanmap.data.missing import refuse_missing
from meanmap.data.pooling import pool
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError
from meanmap.kernels.delta import comparable
from meanmap.primitives.arrays import Ints
from meanmap.primitives.labels import renumbered


def dense(labels: Any) -> Ints:
    """Equal labels as equal numbers, from 0 with no gap."""
    return renumbered(np.asarray(labels)).astype(np.intp)


def subdivided(units: Ints, strata: Ints) -> Ints:
    """A label for the rows of each unit that lie in one stratum, in the order of the units."""
    return np.unique_inverse(units.astype(np.int64) * (int(strata.max()) + 1) + strata).inverse_indices


def places_within(labels: Ints) -> Ints:
    """For each entry, how many earlier ones have its label."""
    order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    places = np.empty(len(labels), np.intp)
    places[order] = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    return places


def column_names(option: Any, samples: Sequence[Sample]) -> list[Name]:
    """The columns that `groups` or `strata` names, or none if it gives the labels themselves."""
    if isinstance(option, str | int | np.integer):
        return [option if isinstance(option, str) else int(option)]
    if isinstance(option, list | tuple) and 0 < len(option) < sum(map(len, samples[:1])):
        known = {name for sample in samples for name in sample.names}
        if all(isinstance(name, str) and name in known for name in option):
            return list(option)
    return []


def given_labels(option: Any, what: str, sizes: Sequence[int]) -> Sample:
    """One label a row, given for all rows at once or as a sequence for each sample."""
    read = as_labels if what in ("by", "groups", "strata") else as_sample
    apart = isinstance(option, list | tuple) and len(option) == len(sizes) > 1
    if apart and all(hasattr(part, "__len__") and not isinstance(part, str) for part in option):
        parts, expected = [replace(read(part, what), named=False) for part in option], list(sizes)
    else:
        parts, expected = [read(option, what)], [sum(sizes)]
    if (counts := [len(part) for part in parts]) != expected:
        raise InputError(
            f"{what} has {' and '.join(map(str, counts))} labels for {' and '.join(map(str, sizes))} rows."
            " Give a column's name, or one label for each row."
        )
    return pool(parts)


def label_codes(labels: Sample | None, what: str) -> Ints | None:
    if labels is None:
        return None
    refuse_missing(replace(labels, label=what), "Give that row a label, or leave it out")
    first, *others = comparable(labels).host.T
    codes = dense(first)
    for column in others:
        codes = dense(codes * len(codes) + dense(column))
    return codes


def straddling(units: Ints, owners: Ints) -> Ints:
    """For each unit, whether its rows lie in more than one sample."""
    some_owner = np.empty(units.max() + 1, owners.dtype)
    some_owner[units] = owners
    across = np.zeros(len(some_owner), bool)
    across[units[some_owner[units] != owners]] = True
    return across
