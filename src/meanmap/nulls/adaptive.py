"""Many statistics on one set of draws become one exact test.

Each member's statistic becomes its evidence, −log p, by a Pearson III curve fitted on other draws. The score
is the log of a weighted mean of 1/p. As it is ranked among the draws, the curves need only be rough.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from meanmap.engine.tiles import stripes
from meanmap.nulls.permutation import Group, Ranking, Resampler, permutation_pvalue
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints

Draws = TypeVar("Draws")

_FITTING_DRAWS = 1000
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


class Panel(Generic[Draws]):
    """The members of several views, each with its curve."""

    def __init__(
        self,
        views: Sequence[View[Draws]],
        arrange: Callable[[Any], Draws],
        group: Group,
        options: Options,
    ) -> None:
        self.views, self.arrange = views, arrange
        counts = [len(view.weights) for view in views]
        self.starts = np.cumsum([0, *counts])
        work = sum(view.work for view in views) + 20 * sum(counts)
        self.resampler = Resampler(group, options, max(view.width for view in views), work)
        fitting = self.resampler.independent_scores(self._statistics, _FITTING_DRAWS)
        self.mean = fitting.mean(axis=1, keepdims=True)
        fitting -= self.mean
        spread = np.sqrt(np.einsum("ij,ij->i", fitting, fitting, dtype=np.float64) / _FITTING_DRAWS)
        noise = np.concat([np.broadcast_to(view.noise, len(view.weights)) for view in views])
        self.varies = spread > noise + 1e-3 * abs(self.mean[:, 0])
        self.precision = (1 / np.where(self.varies, spread, np.inf)).astype(np.float32)[:, None]
        fitting *= self.precision
        skewness = np.einsum("ij,ij->i", fitting * fitting, fitting)[:, None] / _FITTING_DRAWS
        self.root_shape = 2 / skewness.clip(0.2, 20)
        kept = [
            view.weights * self.varies[a:b]
            for view, a, b in zip(views, self.starts, self.starts[1:], strict=False)
        ]
        self.weights = np.concat(
            [shared_weight(v.weights.sum(), w) for v, w in zip(views, kept, strict=True)]
        )

    def _statistics(self, rearrangements: Ints) -> Floats:
        draws = self.arrange(rearrangements)
        return np.concat([view.statistics(draws) for view in self.views], dtype=np.float32)

    def evidence(self, rearrangements: Ints) -> Floats:
        """(members, draws): about −log of the tail of a gamma law, by its leading term."""
        statistics = self._statistics(rearrangements)
        for cut in stripes(len(statistics), max(1, _CACHED_CELLS // statistics.shape[1])):
            z, root_shape = statistics[cut], self.root_shape[cut]
            z -= self.mean[cut]
            z *= self.precision[cut]
            below = np.minimum(z, 0)
            z -= below
            exponent = (z - root_shape * np.log1p(z / root_shape)) * root_shape
            z[:] = exponent + np.log1p(1.25 * z) + 0.5 * below
        return statistics

    def rank(self) -> tuple[Ranking, tuple[str, Any] | None]:
        """The combined score among its draws, and the description of the member that counts most in it."""
        log_weights = _logs(shared_weight(1, self.weights))[:, None]

        def score(rearrangements: Ints) -> Floats:
            return log_sum_exp(self.evidence(rearrangements) + log_weights)

        if not self.weights.any():
            flat = self.resampler.scores(lambda rearrangements: np.zeros(len(rearrangements)))
            return Ranking.of(flat, _TIE, self.resampler.enumerates), None
        ranking = Ranking.of(self.resampler.scores(score), _TIE, self.resampler.enumerates)
        given = self.resampler.group.given
        # Half the weight lets one plain column, as an explanation, beat a broad view that merely contains it.
        best = int(np.argmax(self.evidence(given) + log_weights / 2))
        view = int(np.searchsorted(self.starts, best, side="right")) - 1
        return ranking, self.views[view].describe(best - self.starts[view])

    def adjusted_pvalues(self, subjects: Ints, shares: Floats, count: int) -> Floats:
        """Step-down p-values (Westfall and Young) of `count` subjects, each as strong as its best member.

        Member i speaks of `subjects[i]`, with a weight of `shares[i]` among that subject's members.
        """
        order = np.argsort(subjects, kind="stable")
        present, starts = np.unique(subjects[order], return_index=True)
        shares = shares * self.varies
        log_shares = _logs(shares / np.maximum(np.bincount(subjects, shares)[subjects], 1e-300))[:, None]
        scores = self.resampler.scores(
            lambda draws: reduce_runs(np.maximum, (self.evidence(draws) + log_shares)[order], starts)
        )
        weakest_first = np.argsort(scores[:, 0], kind="stable")
        ranked = scores[weakest_first]
        steps = permutation_pvalue(ranked[:, 0], np.maximum.accumulate(ranked[:, 1:], axis=0), _TIE)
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
