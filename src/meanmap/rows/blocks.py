"""Rows become blocks of one length, and draws pair x's blocks with other blocks of y.

Rows at the same position of two blocks are exchangeable, and the moves form a group, so the level is exact.
No seed has a part in the blocks, so it moves a p-value only by the error of the draws.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meanmap.data.sample import Sample
from meanmap.nulls.permutation import Shuffles
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.structure import Structure

_BLOCKS, _FEWEST_BLOCKS = 16, 12
MOST_BLOCKS = 24
WIDE_COLUMNS = 4096
"""A test holds a few numbers for each column and each two blocks, so more columns get fewer blocks."""
_MOST_LEFT_OVER = 0.15
"""The share of the rows that may lie in groups with too few others of their size to swap with."""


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

    @classmethod
    def whole(cls, count: int) -> Blocks:
        """One block of all rows, which no draw changes."""
        return cls(np.arange(count)[None], np.zeros(1, np.intp))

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
        """The rows that move, position by position, and for each a label of the set that it swaps in."""
        sets = self.classes[:, None] + (self.classes.max() + 1) * np.arange(self.rows.shape[1])
        first = np.searchsorted(self.classes, self.classes)
        moving = (self.rows[first] != self.rows[np.minimum(first + 1, len(self) - 1)]).T
        return self.rows.T[moving], sets.T[moving]

    def outside(self, count: int) -> Ints:
        """Those of `count` rows that are in no block."""
        return np.delete(np.arange(count), self.rows.ravel())


def make_blocks(
    variables: Sequence[Sample], structure: Structure, single_rows: int = MOST_BLOCKS
) -> Blocks | None:
    """None if the rows cannot swap: in a series, in groups of many sizes, or in groups with strata.

    Up to `single_rows` independent rows are a block each.
    """
    count, rng = len(variables[0]), np.random.default_rng(0)
    if structure.kind == "series" or (structure.units is not None and structure.strata is not None):
        return None
    if structure.units is not None:
        return _of_groups(structure.units, rng)
    if structure.strata is None and count <= single_rows:
        return Blocks(np.arange(count)[:, None], np.zeros(count, np.intp))
    # One variable alone may guide the blocks. Its ties are broken at random, as the file may be sorted.
    shuffled = rng.permutation(count)
    keys = min(variables, key=lambda variable: variable.repeats).content_keys
    order = shuffled[np.argsort(keys[shuffled], kind="stable")]
    if structure.strata is not None:
        return _within_strata(order, structure.strata, rng)
    wide = max(variable.width for variable in variables) > WIDE_COLUMNS
    width = _FEWEST_BLOCKS if wide else _block_count(np.array([1]), np.array([count]))
    return Blocks(_dealt(order, np.zeros(count, np.intp), width, rng).T, np.zeros(width, np.intp))


def _block_count(sizes: Ints, counts: Ints) -> int:
    """Near 16, and leaving few rows over, for `counts[i]` groups of `sizes[i]` rows."""
    total = sizes @ counts
    return min(
        range(_FEWEST_BLOCKS, 21), key=lambda g: sizes @ (counts % g) / total + 0.006 * abs(g - _BLOCKS)
    )


def _dealt(order: Ints, kinds: Ints, width: int, rng: np.random.Generator) -> Ints:
    """(sets, width): the items of each kind, dealt in `order` like cards. Some middle ones are left over.

    Each set then spans the whole order. Draws cannot see how sets differ, so little of a relation is lost.
    """
    order = order[np.argsort(kinds[order], kind="stable")]
    counts = np.bincount(kinds)
    sets, spare = np.divmod(counts, width)
    from_middle = np.arange(len(order)) - np.repeat(np.cumsum(counts) - (counts + spare) // 2, counts)
    kept = order[(from_middle < 0) | (from_middle >= np.repeat(spare, counts))]
    first = np.repeat(np.cumsum(sets) - sets, sets)
    starts = np.arange(sets.sum()) + first * (width - 1)
    return rng.permuted(kept[starts[:, None] + np.outer(np.repeat(sets, sets), np.arange(width))], axis=1)


def _of_groups(groups: Ints, rng: np.random.Generator) -> Blocks | None:
    """Groups of one size swap whole."""
    sizes = np.bincount(groups)
    distinct, counts = np.unique_counts(sizes)
    width = len(sizes) if len(sizes) <= MOST_BLOCKS and len(distinct) == 1 else _block_count(distinct, counts)
    if distinct @ (counts % width) > _MOST_LEFT_OVER * len(groups):
        return None
    sets = _dealt(rng.permutation(len(sizes)), sizes, width, rng)
    starts, lengths = (np.cumsum(sizes) - sizes)[sets], sizes[sets[:, 0]]
    within = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    places = np.repeat(starts, lengths, axis=0).T + within
    return Blocks(np.argsort(groups, kind="stable")[places], np.zeros(width, np.intp))


def _within_strata(order: Ints, strata: Ints, rng: np.random.Generator) -> Blocks:
    """Small strata make few blocks, which have few arrangements. They are then split into several classes."""
    sizes = np.bincount(strata)
    width = max(range(_BLOCKS, 1, -1), key=lambda each: int((sizes // each).sum()) * (each - 1))
    sets = _dealt(order, strata, width, rng)
    if not len(sets):
        return Blocks(order[None, :1], np.zeros(1, np.intp), centred=True)
    classes = min(len(sets), MOST_BLOCKS // width if width < _BLOCKS * 5 // 8 else 1)
    padded = np.concat([sets, np.full((-len(sets) % classes, width), sets[0, 0])])
    return Blocks(padded.reshape(-1, classes * width).T, np.repeat(np.arange(classes), width), centred=True)
