"""Rows become blocks of one length, and draws pair x's blocks with other blocks of y.

Rows at the same position of two blocks are exchangeable, and the moves form a group, so the level is exact.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from meanmap.nulls.permutation import Shuffles
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.structure import SERIES_PIECES, Structure, dense, piece_length, subdivided

_BLOCKS = 16
MOST_BLOCKS = 24
_MOST_LEFT_OVER = 0.15

Teaming = Callable[[int], tuple[Ints, Ints]]
"""From a width to (teams, width) units that swap, and each team's league. A league's teams move in step."""


@dataclass(frozen=True)
class Blocks:
    rows: Ints
    """(blocks, positions)"""
    classes: Ints
    """Blocks swap within their class."""
    centred: bool = False
    """Features are centred at each position within a class, which takes out the mean of its stratum.

    Rows in no block then do not count. Nor does a position filled with one row, which pads short classes.
    """

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def shuffles(self) -> Shuffles:
        return Shuffles(self.classes, np.arange(len(self)))

    @cached_property
    def centring(self) -> Floats:
        same = self.classes[:, None] == self.classes
        return np.asarray(np.eye(len(self)) - same / same.sum(axis=1))

    @property
    def freedom(self) -> float:
        """The rows that are left after centring at each position."""
        return len(self.used()[0]) * (1 - (int(self.classes.max()) + 1) / len(self))

    def used(self) -> tuple[Ints, Ints]:
        """The rows that move, position by position, and for each a label of its position and class."""
        teams = self.classes[:, None] + (self.classes.max() + 1) * np.arange(self.rows.shape[1])
        first = np.searchsorted(self.classes, self.classes)
        moving = (self.rows[first] != self.rows[np.minimum(first + 1, len(self) - 1)]).T
        return self.rows.T[moving], teams.T[moving]


def make_blocks(
    count: int, structure: Structure, rng: np.random.Generator, single_rows: int = MOST_BLOCKS
) -> Blocks:
    """Up to `single_rows` independent rows are a block each."""
    if structure.units is None and structure.strata is None:
        g = count if count <= single_rows else _block_count(np.array([1]), np.array([count]))
        return Blocks(rng.permutation(count)[: count - count % g].reshape(g, -1), np.zeros(g, np.intp))
    units = np.arange(count) if structure.units is None else structure.units
    whole = units
    if structure.strata is not None:
        units = subdivided(units, structure.strata)
    order = np.argsort(units, kind="stable")
    sizes = np.bincount(units)
    starts = np.cumsum(sizes) - sizes
    strata = np.zeros(len(sizes), np.intp) if structure.strata is None else structure.strata[order[starts]]
    series = structure.kind == "series"
    if not series and len(sizes) > whole.max() + 1:
        return _centred_blocks(order, starts, sizes, _crossing(whole[order[starts]], strata, sizes, rng), rng)
    # Pieces of a series stay in order, so that the strata of one stretch of time move together.
    ranked = np.lexsort(
        [np.arange(len(sizes)) if series else rng.random(len(sizes)), sizes * (not series), strata]
    )
    sizes, starts, strata = sizes[ranked], starts[ranked], strata[ranked]
    if series:
        starts = starts + _stagger(sizes) if structure.strata is None else starts
        return _centred_blocks(order, starts, piece_length(sizes), partial(_alike, strata), None)
    if structure.strata is None:
        distinct, counts = np.unique_counts(sizes)
        g = len(sizes) if len(sizes) <= MOST_BLOCKS and len(distinct) == 1 else _block_count(distinct, counts)
        if distinct @ (counts % g) <= _MOST_LEFT_OVER * count:
            teams = _teams(sizes, g)
            return Blocks(order[_lined_up(starts[teams], sizes[teams[:, 0]])], np.zeros(g, np.intp))
    return _centred_blocks(order, starts, sizes, partial(_alike, strata), rng)


def _stagger(sizes: Ints) -> Ints:
    """Moves pieces into their gaps by uneven steps. Evenly spaced ones may all meet a cycle in one phase."""
    index = np.arange(1, len(sizes))
    steps = np.where(2 * index <= len(sizes), -1, 1) * (0.35 + 0.3 * (0.618034 * index % 1))
    return np.append(0, np.cumsum(steps) * (sizes - piece_length(sizes)).min()).astype(np.intp)


def _block_count(sizes: Ints, counts: Ints) -> int:
    """Near 16, and leaving few rows over, for `counts[i]` units of `sizes[i]` rows."""
    total = sizes @ counts
    return min(range(12, 21), key=lambda g: sizes @ (counts % g) / total + 0.006 * abs(g - _BLOCKS))


def _teams(keys: Ints, width: int) -> Ints:
    """(teams, width): runs of units with equal `keys`, which are sorted. The first of a key are left over."""
    after = np.searchsorted(keys, keys, side="right") - np.arange(len(keys))
    return np.flatnonzero(after % width == 0)[:, None] + np.arange(width)


def _lined_up(starts: Ints, lengths: Ints) -> Ints:
    """(width, positions): the first `lengths` rows of the units that begin at `starts`, team after team."""
    within = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return np.asarray(np.repeat(starts, lengths, axis=0).T + within)


def _alike(strata: Ints, width: int) -> tuple[Ints, Ints]:
    teams = _teams(strata, width)
    return teams, np.arange(len(teams))


def _crossing(groups: Ints, strata: Ints, sizes: Ints, rng: np.random.Generator) -> Teaming:
    """For the parts of groups that lie in several strata. Groups team up whole, in the strata they share."""
    first = strata[np.flatnonzero(np.diff(groups, prepend=-1))]
    make_up = np.bincount(groups, rng.random(strata.max() + 1)[strata])
    ranked = np.lexsort([rng.random(len(first)), np.bincount(groups, sizes), make_up, first])

    def teaming(width: int) -> tuple[Ints, Ints]:
        whole = ranked[_teams(first[ranked], width)]
        league = np.full(len(first), -1)
        league[whole] = np.arange(len(whole))[:, None]
        parts = np.flatnonzero(league[groups] >= 0)
        keys = strata[parts] * len(whole) + league[groups[parts]]
        order = np.argsort(keys, kind="stable")
        teams = parts[order][_teams(keys[order], width)]
        return teams, dense(league[groups[teams[:, 0]]]) if len(teams) else league[:0]

    return teaming


def _centred_blocks(
    order: Ints, starts: Ints, sizes: Ints, teaming: Teaming, rng: np.random.Generator | None
) -> Blocks:
    """Units of a stratum and of similar size are cut to one length. Narrow teams form several classes.

    Without `rng`, the units are pieces of a series.
    """

    def freedom(width: int) -> int:
        return int(sizes[teaming(width)[0]].min(axis=1).sum()) * (width - 1)

    width = max(range(_BLOCKS if rng else SERIES_PIECES, 1, -1), key=freedom)
    teams, leagues = teaming(width)
    if not len(teams):
        return Blocks(order[None, :1], np.zeros(1, np.intp), centred=True)
    count = int(leagues.max()) + 1
    classes = 1 if width >= SERIES_PIECES else min(count, MOST_BLOCKS // width)
    if rng:
        seats = rng.permuted(np.tile(np.arange(width), (count, 1)), axis=1)
        teams, leagues = np.take_along_axis(teams, seats[leagues], axis=1), rng.permutation(count)[leagues]
    parts = [
        order[_lined_up(starts[own], sizes[own].min(axis=1))]
        for own in (teams[leagues % classes == i] for i in range(classes))
    ]
    length = max(part.shape[1] for part in parts)
    rows = np.concat(
        [np.pad(part, ((0, 0), (0, length - part.shape[1])), constant_values=part[0, 0]) for part in parts]
    )
    return Blocks(rows, np.repeat(np.arange(classes), width), centred=True)
