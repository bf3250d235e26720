"""Which rows move together in a draw, and where they may go."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from meanmap.errors import InputError
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.labels import lean_type
from meanmap.rows.labels import column_names as column_names
from meanmap.rows.labels import dense as dense
from meanmap.rows.labels import given_labels as given_labels
from meanmap.rows.labels import label_codes as label_codes
from meanmap.rows.labels import places_within as places_within
from meanmap.rows.labels import subdivided as subdivided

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

    time: Floats | None = None
    """What puts the rows of a series in order, unless they already are."""
    weights: Floats | None = None
    """How much each row counts."""
    rival: Structure | None = None
    """Another reading that the rows allow. A test must reject under both."""

    def take(self, rows: Ints) -> Structure:
        units, strata = (None if each is None else dense(each[rows]) for each in (self.units, self.strata))
        time, weights = (None if each is None else each[rows] for each in (self.time, self.weights))
        return Structure(self.kind, units, strata, time, weights, self.rival and self.rival.take(rows))


def places_in_time(sizes: Sequence[int], time: Floats | None) -> Ints:
    """For each row of consecutive samples, how many rows of its sample come before it."""
    if time is None:
        return np.concat([np.arange(size, dtype=lean_type(size)) for size in sizes])
    places = np.empty(len(time), lean_type(len(time)))
    for own, times in zip(*(np.split(each, np.cumsum(sizes)[:-1]) for each in (places, time)), strict=True):
        own[np.argsort(times, kind="stable")] = np.arange(len(own))
    return places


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
