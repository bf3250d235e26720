"""The permutation null: a group of rearrangements, its draws, and the rank of a score among them."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from meanmap.engine.pages import over_pages
from meanmap.errors import check_positive
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.caching import unlocked_property

Scorer = Callable[[Any], Floats]
"""From rearrangements, one a row, to an array whose last axis has an entry for each."""

_PAGE_DRAWS = 512
_PAGE_CELLS = 2**22
_LEAST_RANDOM_BITS = 21
"""Two pieces then tie once in two million draws, and only such a tie is settled by their places."""


class Group(ABC):
    """Ways to draw the data again that leave its law as it is under the null. A draw is a row of numbers."""

    @property
    @abstractmethod
    def given(self) -> NDArray[Any]:
        """(1, numbers): the draw that changes nothing."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> NDArray[Any]: ...

    @property
    def count(self) -> float:
        """The number of distinct draws, which is infinite if they are too many to list."""
        return math.inf

    def others(self) -> NDArray[Any]:
        """Every distinct draw but the given one, if `count` is finite."""
        raise NotImplementedError


@dataclass(frozen=True)
class Shuffles(Group):
    """All ways to move pieces within their classes. In a rearrangement p, piece i takes place p[i]."""

    classes: Ints
    owners: Ints
    """Places with the same owner are interchangeable."""

    @property
    def given(self) -> Ints:
        return np.arange(len(self.classes))[None]

    @cached_property
    def count(self) -> float:
        cells = self.classes * (self.owners.max(initial=0) + 1) + self.owners
        log_count = sum(math.lgamma(size + 1) for size in np.bincount(self.classes).tolist())
        log_count -= sum(math.lgamma(size + 1) for size in np.unique_counts(cells).counts.tolist())
        return round(math.exp(log_count)) if log_count < 20 else math.inf

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        # One sort of keys made of a class, random bits and a place is far faster than shuffling.
        places, random_bits, fixed_bits = self._key_parts
        words = rng.bit_generator.random_raw(-(-count * fixed_bits.nbytes // 8))
        keys = words.view(fixed_bits.dtype)[: count * len(places)].reshape(count, -1)
        keys &= random_bits
        keys |= fixed_bits
        keys.sort(axis=1)
        keys &= 2 ** len(places).bit_length() - 1
        in_order = (np.diff(places) > 0).all()
        return (keys if in_order else keys.take(np.argsort(places), axis=1)).astype(np.intp)

    @unlocked_property
    def _key_parts(self) -> tuple[Ints, int, NDArray[Any]]:
        """The places by class; the mask of a key's random bits; and the other bits of each place's key."""
        places = np.argsort(self.classes, kind="stable")
        low, high = len(places).bit_length(), int(self.classes.max(initial=0)).bit_length()
        size = 32 if 32 - low - high >= _LEAST_RANDOM_BITS else 64
        fixed = self.classes[places].astype(np.uint64) << np.uint64(size - high) | places.astype(np.uint64)
        return places, 2 ** (size - high) - 2**low, fixed.astype(f"u{size // 8}")

    def others(self) -> Ints:
        """Every distinct rearrangement but the given one."""
        every = np.arange(len(self.classes))[None]
        for members in (np.flatnonzero(self.classes == each) for each in np.unique(self.classes)):
            owned = [members[self.owners[members] == each] for each in np.unique(self.owners[members])]
            ways = np.array(list(_deals(members.tolist(), [len(places) for places in owned])))
            every = np.repeat(every, len(ways), axis=0)
            every[np.arange(len(every))[:, None], np.tile(ways, (len(every) // len(ways), 1))] = np.concat(
                owned
            )
        return np.asarray(every[(self.owners[every] != self.owners).any(axis=1)])


def _deals(pieces: list[int], hands: list[int]) -> Iterator[list[int]]:
    """Each way to deal `pieces` into hands of these sizes, hand after hand."""
    if len(hands) == 1:
        yield pieces
        return
    for hand in combinations(pieces, hands[0]):
        for rest in _deals([piece for piece in pieces if piece not in hand], hands[1:]):
            yield [*hand, *rest]


@dataclass(frozen=True)
class Resampler:
    """Scores the given arrangement and its draws, on threads."""

    group: Group
    options: Options
    width: int = 1
    """The numbers that scoring holds for each draw."""
    work: float = 0.0
    """For each draw."""

    @property
    def enumerates(self) -> bool:
        return self.group.count <= self.options.n_resamples + 1

    @property
    def count(self) -> int:
        """The draws, with the given arrangement."""
        return int(self.group.count) if self.enumerates else self.options.n_resamples + 1

    @unlocked_property
    def _listed(self) -> NDArray[Any]:
        return np.concat([self.group.given, self.group.others()])

    def scores(self, scorer: Scorer, start: int = 0, stop: int | None = None) -> Floats:
        """The given arrangement comes first. All others follow if they are few, and random ones if not."""
        listed = self._listed if self.enumerates else None

        def score_page(cut: slice) -> Floats:
            first, last = start + cut.start, start + cut.stop
            if listed is not None:
                return scorer(listed[first:last])
            draws = self.group.draw(last - first, self.options.stream("draws", first))
            if not first:
                draws[0] = self.group.given
            return scorer(draws)

        return self._paged(score_page, min(stop or self.count, self.count) - start)

    def independent_scores(self, scorer: Scorer, count: int) -> Floats:
        """Scores of a second set of draws, which say nothing about the given arrangement."""

        def score_page(cut: slice) -> Floats:
            return scorer(self.group.draw(cut.stop - cut.start, self.options.stream("fit", cut.start)))

        return self._paged(score_page, count)

    def _paged(self, score_page: Callable[[slice], Floats], count: int) -> Floats:
        size = int(np.clip(_PAGE_CELLS // self.width, 32, _PAGE_DRAWS))
        return np.concat(list(over_pages(score_page, count, size, count * self.work)), axis=-1)


def permutation_pvalue(observed: ArrayLike, draws: Floats, tolerance: ArrayLike) -> Floats:
    """(1 + draws that reach the observed score)/(1 + draws), along the last axis of `draws`.

    Where the draws are all other arrangements, that is the plain share of arrangements.
    """
    reached = (draws >= np.subtract(observed, tolerance)[..., None]).sum(axis=-1)
    return np.asarray((1 + reached) / (1 + draws.shape[-1]))


@dataclass(frozen=True)
class Ranking:
    """A score among its draws."""

    score: float
    made: Floats
    """The scores of the draws that were made."""
    tolerance: float
    """Scores this close are tied."""
    enumerated: bool
    bound: float = 1.0
    """A p-value from an argument that needs no draws."""
    planned: int | None = None
    """How many draws were asked for, if the test stopped early."""
    complete: Callable[[], Floats] | None = None
    """Makes all of those."""

    @property
    def count(self) -> int:
        return self.planned or len(self.made)

    @unlocked_property
    def draws(self) -> Floats:
        """The scores of all the draws that were asked for."""
        return self.made if self.complete is None else self.complete()

    @classmethod
    def of(cls, scores: Floats, tolerance: float, enumerated: bool) -> Ranking:
        draws = scores[1:].astype(np.float64)
        draws.flags.writeable = False
        return cls(float(scores[0]), draws, tolerance, enumerated)

    def rescaled(self, score: float, factor: float = 1.0) -> Ranking:
        """The same ranks in other units, in which the observed score is `score`."""
        scores = np.append(0.0, self.made - self.score) * factor + score
        return Ranking.of(scores, self.tolerance * factor, self.enumerated)

    @property
    def pvalue(self) -> float:
        return min(float(permutation_pvalue(self.score, self.made, self.tolerance)), self.bound)

    @property
    def floor(self) -> float:
        """The least p-value within reach."""
        if not self.enumerated:
            return 1 / (1 + self.count)
        every = np.sort(np.append(self.draws, self.score))
        return float(permutation_pvalue(every[-1], every[:-1], self.tolerance))

    def threshold(self, alpha: float) -> float:
        """The score beyond which the p-value is at most `alpha`."""
        check_positive("alpha", alpha, 1)
        # Near the p-value of a test that stopped early, only the draws behind it can agree with it.
        draws = self.made if self.planned and 2 * alpha >= self.pvalue else self.draws
        rank = math.floor(alpha * (1 + len(draws)) + 1e-9)
        return float(np.sort(draws)[-rank]) + self.tolerance if rank else math.inf
