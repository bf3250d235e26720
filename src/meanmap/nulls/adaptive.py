"""Many statistics on one set of draws become one exact test.

Each member's statistic becomes its evidence, −log p, by a Pearson III curve. The score is the log of a
weighted mean of 1/p. As it is ranked among the draws, the curves need only be rough. They are fitted on the
observed value and the draws alike, which keeps the rank exact.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from meanmap.engine.pages import over_pages
from meanmap.nulls.permutation import Group, Ranking, Resampler
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.caching import unlocked_property

Draws = TypeVar("Draws")

_FITTING_DRAWS = 1000
"""Fewer draws than this are joined by others for the fit, unless there are no others."""
_HELD_CELLS = 2**24
_FIRST_DRAWS, _FIRST_SHARE, _PLAINLY_LARGE = 256, 8, 0.3
"""A test stops after its first draws if they give a p-value this large (Besag and Clifford 1991).

Stopping only ever forgoes a rejection, so the level holds.
"""
_TELLING = 5.0
"""In standard deviations, about where a member begins to settle a test."""
_CACHED_CELLS = 2**15
_TIE = 1e-3
"""Evidence is computed in float32, so scores this close are taken to be equal."""


@dataclass(frozen=True)
class View(Generic[Draws]):
    """One way to look at the data, with a member for each scale, column or the like."""

    statistics: Callable[[Draws], Floats]
    """(members, draws), larger for more evidence."""
    weights: Floats
    """What each member is worth beforehand. A member of weight 0 only informs `columns`."""
    noise: Floats | float
    """For each member, the differences that are only rounding error."""
    describe: Callable[[int], tuple[str, Any]]
    """A member in words, and the kernel (or kernels) whose witness shows what it saw."""
    width: int
    """The numbers that `statistics` holds for each draw."""
    work: float
    """For each draw."""

    @property
    def tolerance(self) -> float:
        return float(np.max(self.noise))


def shared_weight(weight: float, shares: Any) -> Floats:
    """`weight`, split in proportion to `shares`."""
    shares = np.asarray(shares, np.float64)
    return np.asarray(weight * shares / max(float(shares.sum()), 1e-300))


@dataclass(frozen=True)
class Curves:
    """A Pearson III curve for each member. The fields are columns."""

    mean: Floats
    precision: Floats
    """0 for a member that varies by rounding alone."""
    root_shape: Floats

    @classmethod
    def of(cls, statistics: Floats, noise: Floats) -> Curves:
        size = 8 * _CACHED_CELLS // statistics.shape[1]
        parts = over_pages(lambda cut: cls._fit(statistics[cut], noise[cut]), len(statistics), size)
        return cls(*map(np.concat, zip(*parts, strict=True)))

    @staticmethod
    def _fit(statistics: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
        """Each member's largest value counts as its second, or no curve could ever call it extreme."""
        each, top, count = np.arange(len(statistics)), statistics.argmax(axis=1), statistics.shape[1]
        held = statistics.copy()
        held[each, top] = -np.inf
        held[each, top] = held.max(axis=1)
        mean = held.mean(axis=1, keepdims=True)
        held -= mean
        # A member may vary in its largest value alone.
        reach = (statistics[each, top] - mean[:, 0]).astype(np.float64)
        unit = np.maximum(np.maximum(reach, -held.min(axis=1)), 1e-30).astype(np.float32)
        held /= unit[:, None]
        squares = held * held
        spread = np.maximum(np.sqrt(squares.sum(axis=1, dtype=np.float64) / count), 1e-6)
        skewness = np.einsum("ij,ij->i", squares, held) / count / spread**3
        varies = unit > 4 * (noise + 1e-3 * abs(mean[:, 0]))
        precision = (varies / (spread * unit)).astype(np.float32)
        return mean, precision[:, None], (2 / skewness.clip(0.2, 20)).astype(np.float32)[:, None]

    def evidence(self, statistics: Floats) -> Floats:
        """(members, draws): about −log of the tail of a gamma law, by its leading term."""
        found, shape = np.empty(statistics.shape, np.float32), self.root_shape**2
        # The tail's factor of 1 + 1.25 z becomes a power of the other logarithm, which is exact at one z.
        power = shape - math.log(1 + 1.25 * _TELLING) / np.log(1 + _TELLING / self.root_shape)
        scale = self.precision / self.root_shape

        def fill(cut: slice) -> None:
            own = np.subtract(statistics[cut], self.mean[cut], out=found[cut])
            own *= scale[cut]
            logs = np.maximum(own, 0)
            logs += 1  # NumPy's log is several times faster than its log1p, and as good here.
            np.log(logs, out=logs)
            logs *= power[cut]
            own *= shape[cut]
            own -= logs

        list(over_pages(fill, len(statistics), _CACHED_CELLS // statistics.shape[1]))
        return found


class Panel(Generic[Draws]):
    """The members of several views, on one set of draws."""

    def __init__(
        self, views: Sequence[View[Draws]], arrange: Callable[[Any], Draws], group: Group, options: Options
    ) -> None:
        self.views, self.arrange = views, arrange
        self.starts = np.cumsum([0, *(len(view.weights) for view in views)])
        self.noise = np.concat([np.broadcast_to(view.noise, len(view.weights)) for view in views])
        work = sum(view.work for view in views) + 5 * len(self.noise)
        self.resampler = Resampler(
            group, options, max(len(self.noise), *(view.width for view in views)), work
        )
        self.first_draws = max(_FIRST_DRAWS, options.n_resamples // _FIRST_SHARE)
        self.holds = self.resampler.count * len(self.noise) <= _HELD_CELLS
        """Whether the statistics of all draws can be kept. If not, the curves are fitted on other draws."""

    def _statistics(self, draws: Any) -> Floats:
        arranged = self.arrange(draws)
        return np.concat([view.statistics(arranged) for view in self.views], dtype=np.float32)

    @unlocked_property
    def _first(self) -> Floats:
        return self.resampler.scores(self._statistics, stop=self.first_draws)

    @unlocked_property
    def _given(self) -> Floats:
        return self._first[:, :1] if self.holds else self._statistics(self.resampler.group.given)

    @unlocked_property
    def _every(self) -> Floats:
        if self.resampler.count <= self.first_draws:
            return self._first
        return np.hstack([self._first, self.resampler.scores(self._statistics, start=self.first_draws)])

    @unlocked_property
    def curves(self) -> Curves:
        parts = [self._every] if self.holds else []
        wanted = min(_FITTING_DRAWS, max(_FIRST_DRAWS, _HELD_CELLS // 2 // len(self.noise)))
        lacking = wanted - self.resampler.count * self.holds
        if lacking > 0 and not (self.holds and self.resampler.enumerates):
            parts.append(self.resampler.independent_scores(self._statistics, lacking))
        return Curves.of(np.hstack(parts) if len(parts) > 1 else parts[0], self.noise)

    def evidence(self, draws: Any) -> Floats:
        return self.curves.evidence(self._statistics(draws))

    def _scores(self, scorer: Callable[[Floats], Floats]) -> Floats:
        """`scorer` of the statistics of the given arrangement and of every draw, a page at a time."""
        if not self.holds:
            return self.resampler.scores(lambda draws: scorer(self._statistics(draws)))
        every = self._every
        pages = over_pages(
            lambda cut: scorer(every[:, cut]),
            every.shape[1],
            min(512, _HELD_CELLS // 16 // len(every)),
            15.0 * every.size,
        )
        return np.concat(list(pages), axis=-1)

    def _log_weights(self, curves: Curves) -> Floats:
        """Each view's worth goes to those of its members that vary."""
        varies = np.split(curves.precision[:, 0] > 0, self.starts[1:-1])
        weights = [
            shared_weight(v.weights.sum(), v.weights * own) for v, own in zip(self.views, varies, strict=True)
        ]
        return _logs(shared_weight(1, np.concat(weights)))[:, None]

    def _scorer(self, curves: Curves) -> Callable[[Floats], Floats]:
        log_weights = self._log_weights(curves)
        if (log_weights < -1e29).all():
            return lambda statistics: np.zeros(statistics.shape[1])
        return lambda statistics: log_sum_exp(curves.evidence(statistics) + log_weights)

    @unlocked_property
    def _first_curves(self) -> Curves:
        return Curves.of(self._first, self.noise)

    def rank(self) -> tuple[Ranking, tuple[str, Any] | None]:
        """The combined score among its draws, and the description of the member that counts most in it."""
        resampler = self.resampler
        if (
            self.first_draws * len(self.noise) <= _HELD_CELLS
            and not resampler.enumerates
            and resampler.count >= 4 * self.first_draws
        ):
            first = Ranking.of(self._scorer(self._first_curves)(self._first), _TIE, False)
            if first.pvalue > max(_PLAINLY_LARGE, 3 * resampler.options.alpha):
                return replace(first, planned=resampler.count - 1), self._leading(self._first_curves)
        ranking = Ranking.of(self._scores(self._scorer(self.curves)), _TIE, resampler.enumerates)
        return ranking, self._leading(self.curves)

    def planned_draws(self) -> Floats:
        """The scores of all the draws of a ranking that stopped early."""
        return self._scores(self._scorer(self._first_curves))[1:].astype(np.float64)

    def _leading(self, curves: Curves) -> tuple[str, Any] | None:
        log_weights = self._log_weights(curves)
        if (log_weights < -1e29).all():
            return None
        # Half the weight lets one plain column, as an explanation, beat a broad view that merely contains it.
        best = int(np.argmax(curves.evidence(self._given) + log_weights / 2))
        view = int(np.searchsorted(self.starts, best, side="right")) - 1
        return self.views[view].describe(best - self.starts[view])

    def adjusted_pvalues(self, subjects: Ints, shares: Floats, count: int) -> Floats:
        """Step-down p-values (Westfall and Young) of `count` subjects, each as strong as its best member.

        Member i speaks of `subjects[i]`, with a weight of `shares[i]` among that subject's members.
        """
        order = np.argsort(subjects, kind="stable")
        present, starts = np.unique(subjects[order], return_index=True)
        shares = shares * (self.curves.precision[:, 0] > 0)
        log_shares = _logs(shares / np.maximum(np.bincount(subjects, shares)[subjects], 1e-300))[:, None]

        def best(statistics: Floats) -> Floats:
            return reduce_runs(np.maximum, (self.curves.evidence(statistics) + log_shares)[order], starts)

        observed = best(self._given)[:, 0]
        weakest_first = np.argsort(observed, kind="stable")

        def reached(statistics: Floats) -> Floats:
            running = np.maximum.accumulate(best(statistics)[weakest_first], axis=0)
            return np.asarray((running >= observed[weakest_first, None] - _TIE).sum(axis=1, keepdims=True))

        steps = np.maximum(self._scores(reached).sum(axis=1), 1) / self.resampler.count
        pvalues = np.ones(count)
        pvalues[present[weakest_first]] = np.maximum.accumulate(steps[::-1])[::-1]
        return pvalues


def log_sum_exp(terms: Floats) -> Floats:
    """Over the last axis but one. Overwrites `terms`."""
    top = terms.max(axis=-2)
    terms -= top[..., None, :]
    return np.asarray(top + np.log(np.exp(np.maximum(terms, -40, out=terms), out=terms).sum(axis=-2)))


def _logs(weights: Floats) -> Floats:
    return np.where(weights > 0, np.log(np.maximum(weights, 1e-300)), -1e30).astype(np.float32)


def reduce_runs(operation: np.ufunc, values: Floats, starts: Ints) -> Floats:
    """`operation.reduceat` down the first axis, which NumPy does slowly for many short runs."""
    lengths = np.diff(starts, append=len(values))
    reduced = values[starts]
    for offset in range(1, int(lengths.max(initial=0))):
        longer = np.flatnonzero(lengths > offset)
        reduced[longer] = operation(reduced[longer], values[starts[longer] + offset])
    return reduced
