"""Binary segmentation: split at the strongest change, search both sides, then check each change again."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from meanmap.engine.costs import THREADED_WORK
from meanmap.engine.pages import over_items
from meanmap.primitives.arrays import Floats, Ints

_ROUNDS = 2
"""A change that moves when it is checked again may uncover another."""
_LIKELIHOOD_DROP = -math.log(1 - 0.95**0.5)
"""Positions within this of the best log-likelihood form a 95% set (Siegmund 1988)."""


class Split(NamedTuple):
    position: int
    """The first item after the change."""
    low: int
    high: int
    pvalue: float

    @classmethod
    def likeliest(cls, positions: Ints, likelihoods: Floats, pvalue: float) -> Split:
        """From the log-likelihood of each of the increasing `positions`."""
        plausible = positions[likelihoods >= likelihoods.max() - _LIKELIHOOD_DROP]
        return cls(int(positions[likelihoods.argmax()]), int(plausible[0]), int(plausible[-1]), pvalue)

    @property
    def certain(self) -> bool:
        return self.high - self.low <= 1 and self.pvalue < 1e-20

    def moved(self, offset: int) -> Split:
        return Split(self.position + offset, self.low + offset, self.high + offset, self.pvalue)

    def at(self, edges: Ints) -> Split:
        """From a split of runs to one of the rows, where the runs start at `edges`."""
        return Split(int(edges[self.position]), int(edges[self.low]), int(edges[self.high]), self.pvalue)


Splitter: TypeAlias = Callable[[int, int, float], Split | None]
"""From a stretch's start, its end and a level, to its strongest change if that is significant."""


def segment(splitter: Splitter, length: int, alpha: float, most: int, *, confirm: bool) -> list[Split]:
    """The changes among `length` items, in order. The search gives up once it has more than `most`.

    Nothing is reported unless the whole sequence has a change at level `alpha`. A shorter stretch must do
    better, or each of many would add false changes at that rate. P-values are adjusted to match.
    """

    @cache
    def split(start: int, end: int) -> Split | None:
        share = math.sqrt((end - start) / length)
        found = splitter(start, end, alpha * share)
        return found and found._replace(pvalue=found.pvalue / share)

    def split_all(stretches: list[tuple[int, int]]) -> list[Split | None]:
        return list(over_items(lambda stretch: split(*stretch), stretches, 2 * THREADED_WORK))

    splits: list[Split] = []
    for _ in range(_ROUNDS):
        before = [each.position for each in splits]
        stretches = list(pairwise([0, *before, length]))
        while stretches and len(splits) <= most:
            searched, stretches = zip(stretches, split_all(stretches), strict=True), []
            for (start, end), found in searched:
                if found:
                    splits.append(found)
                    stretches += [(start, found.position), (found.position, end)]
        splits.sort()
        if not confirm or len(splits) == len(before) or len(splits) > most:
            break
        # Most changes stay where they are, so the tests that will be needed can run side by side.
        ends = [0, *(each.position for each in splits), length]
        around = zip(splits, ends, ends[2:], strict=False)
        split_all([(start, end) for each, start, end in around if not each.certain])
        splits = _confirmed(split, splits, length)
    return splits


def _confirmed(split: Callable[[int, int], Split | None], splits: list[Split], length: int) -> list[Split]:
    """An early split was placed among other changes, so it may be a little off, or stand for none."""
    kept: list[Split] = []
    ends = [each.position for each in splits[1:]] + [length]
    for each, end in zip(splits, ends, strict=False):
        start = kept[-1].position if kept else 0
        if found := each if each.certain and each.position > start else split(start, end):
            kept.append(found)
    return kept


def seeded_intervals(length: int, shortest: int) -> list[tuple[Ints, int]]:
    """The starts and the length of intervals at each scale. Lengths halve, and intervals overlap by half."""
    scales: list[tuple[Ints, int]] = []
    count, size = 1, length
    while size >= shortest or not scales:
        scales.append((np.linspace(0, length - size, count).round().astype(np.intp), size))
        count, size = 2 * count + 1, -(-size // 2)
    return scales
