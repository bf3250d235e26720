"""Which rows move together in a draw, and where they may go."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from meanmap.data.convert import as_sample
from meanmap.data.missing import refuse_missing
from meanmap.data.pooling import pool
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError
from meanmap.kernels.delta import comparable
from meanmap.options import Options
from meanmap.primitives.arrays import Ints
from meanmap.primitives.labels import renumbered

SERIES_PIECES = 10
"""A series is cut into so few pieces that each is far longer than its memory."""


def piece_length(sizes: Ints) -> Ints:
    """The rows of each piece that draws look at. The gap after them parts it from its neighbour."""
    return sizes - sizes // 6


@dataclass(frozen=True)
class Structure:
    kind: Literal["independent", "series", "groups", "copies"] = "independent"
    units: Ints | None = None
    """Rows with the same label, counted from 0, move together."""
    strata: Ints | None = None
    """Rows move only among those with the same label."""

    def take(self, rows: Ints) -> Structure:
        units, strata = (None if each is None else dense(each[rows]) for each in (self.units, self.strata))
        return replace(self, units=units, strata=strata)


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
    apart = isinstance(option, list | tuple) and len(option) == len(sizes) > 1
    if apart and all(hasattr(part, "__len__") and not isinstance(part, str) for part in option):
        parts, expected = [replace(as_sample(part, what), named=False) for part in option], list(sizes)
    else:
        parts, expected = [as_sample(option, what)], [sum(sizes)]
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


def decide_structure(
    groups: Ints | None,
    strata: Ints | None,
    options: Options,
    looks_like_series: Callable[[], bool],
    copies: Callable[[], Ints | None],
) -> tuple[Structure, list[str]]:
    """What the caller said about the rows, or else what they show. A series has no units yet."""
    approximate = options.method != "permutation"
    if approximate and (groups is not None or strata is not None or options.rows == "series"):
        raise InputError(
            f"method={options.method!r} needs independent rows. Use method='permutation' with a series,"
            " groups or strata."
        )
    notes = [] if strata is None else [f"Rows moved only within their {strata.max() + 1:,} strata."]
    if groups is not None:
        if options.rows == "series":
            raise InputError("Give groups or rows='series', not both: each group already keeps its order.")
        return Structure("groups", groups, strata), [*notes, f"The {groups.max() + 1:,} groups moved whole."]
    if options.rows == "independent":
        return Structure(strata=strata), notes
    if options.rows == "series" or looks_like_series():
        if approximate:
            raise InputError(
                f"The rows look like a series, for which method={options.method!r} would raise false alarms."
                " Use method='permutation', or rows='independent' if their order means nothing."
            )
        if options.rows == "auto":
            notes.append(
                "Neighbouring rows are alike, so they were tested as a series, in long pieces. If their order"
                " means nothing, use rows='independent'."
            )
        return Structure("series", strata=strata), notes
    if (units := copies()) is None:
        return Structure(strata=strata), notes
    repeats = len(units) - int(units.max()) - 1
    found = "1 row is an exact copy" if repeats == 1 else f"{repeats:,} rows are exact copies"
    if approximate:
        return Structure(), [f"{found}. Only method='permutation' allows for copies."]
    return Structure("copies", units, strata), [*notes, f"{found}, and copies moved together."]


def contiguous_pieces(parts: Ints, counts: Ints) -> Ints:
    """A label for each row, which cuts the rows of part i into `counts[i]` nearly equal runs."""
    sizes = np.bincount(parts, minlength=len(counts))
    counts = np.minimum(counts, sizes)
    piece_part = np.repeat(np.arange(len(counts)), counts)
    index = np.arange(len(piece_part)) - np.repeat(np.cumsum(counts) - counts, counts)
    size, count = sizes[piece_part], counts[piece_part]
    pieces = np.empty(len(parts), np.int32)
    pieces[np.argsort(parts, kind="stable")] = np.repeat(
        np.arange(len(index), dtype=np.int32), size * (index + 1) // count - size * index // count
    )
    return pieces
