"""Which rows move together in a draw, and where they may go."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.labels import lean_type
from meanmap.rows.labels import dense

SERIES_PIECES = 10
"""For intervals and bounds, a series is cut into so few pieces that each is longer than its memory."""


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
    doubted: bool = False
    """Whether the rival is the likelier reading."""

    def take(self, rows: Ints) -> Structure:
        units, strata = (None if each is None else dense(each[rows]) for each in (self.units, self.strata))
        time, weights = (None if each is None else each[rows] for each in (self.time, self.weights))
        rival = self.rival and self.rival.take(rows)
        return Structure(self.kind, units, strata, time, weights, rival, self.doubted)


def places_in_time(sizes: Sequence[int], time: Floats | None) -> Ints:
    """For each row of consecutive samples, how many rows of its sample come before it."""
    if time is None:
        return np.concat([np.arange(size, dtype=lean_type(size)) for size in sizes])
    places = np.empty(len(time), lean_type(len(time)))
    for own, times in zip(*(np.split(each, np.cumsum(sizes)[:-1]) for each in (places, time)), strict=True):
        own[np.argsort(times, kind="stable")] = np.arange(len(own))
    return places
