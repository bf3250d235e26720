"""The strongest change in a stretch of series that remember, trend or jump."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from meanmap.inference.changes.autoregression import LAGS, Autoregression, memories, place_likelihoods
from meanmap.inference.changes.search import Split, seeded_intervals
from meanmap.primitives.arrays import Floats, Ints

SHORTEST = 12
"""The fewest steps in which a change can be told from memory."""
_SIDE = 3
"""The fewest steps on each side of a change."""
_MOST_POINTS, _MOST_SERIES = 768, 32
_WANDERING = 12
"""A series with fewer memories is read in its own units. Others are ranked, so that bursts weigh less."""
_TAIL_FREEDOMS = np.array([1, 1.5, 2, 3, 4, 6, 10])


class _Candidate(NamedTuple):
    evidence: float
    series: Floats
    width: int
    start: int
    profile: Floats
    """The evidence at each point of the interval that has a full past."""


@dataclass(frozen=True)
class SeriesSplitter:
    levels: Floats
    """(columns, steps) in the data's own units, which may step, jump, trend and kink."""
    features: Floats
    """(features, steps), which may step."""
    level_weight: float
    """The share of the level that each of `levels` gets."""
    feature_weights: Floats
    least_width: int
    """At least so many steps are averaged into each point that is searched."""
    feature_points: int
    """The most points of the features. Those of single rows are mostly noise, which hides slow memory."""

    def __call__(self, start: int, end: int, level: float) -> Split | None:
        width, coarse = (
            max(self.least_width, -(-(end - start) // min(most, _MOST_POINTS)))
            for most in (_MOST_POINTS, self.feature_points)
        )
        levels, features = self.levels[:, start:end], self.features[:, start:end]
        # A change in level also disturbs the features of the innovations, so it is looked for first.
        searches = (
            _candidates(levels, np.full(len(levels), self.level_weight), width, trends=True),
            _candidates(features, self.feature_weights, coarse, trends=False),
        )
        for search in searches:
            best = max(search, key=lambda candidate: candidate.evidence, default=None)
            if best is not None and best.evidence >= -math.log(level):
                return _located(best).moved(start)
        return None


def _located(best: _Candidate) -> Split:
    width = best.width
    first, size = best.start * width, (LAGS + len(best.profile)) * width
    values = ranked_unless_wandering(_without_spikes(best.series[None, first : first + size]))[0]
    # The fuller model places the change more exactly, but only near where the search saw it.
    seen = LAGS + np.flatnonzero(best.profile >= best.profile.max() - max(4, best.profile.max() / 2))
    places = np.arange(max((seen[0] - 2) * width, _SIDE), min((seen[-1] + 2) * width, size - _SIDE) + 1)
    likelihoods = place_likelihoods(values)[places - 1]
    return Split.likeliest(first + places, likelihoods, math.exp(-best.evidence))


def _candidates(series: Floats, weights: Floats, width: int, *, trends: bool) -> Iterator[_Candidate]:
    """The best of each scale."""
    length = series.shape[1] // width
    if not len(series) or length < SHORTEST:
        return
    points = series[:, : length * width].reshape(len(series), length, width).mean(axis=2, dtype=np.float64)
    kept = _most_uneven(points)
    points = ranked_unless_wandering(points[kept]) if trends else points[kept]
    whole = Autoregression.fit(points[:, None])
    scales = seeded_intervals(length, SHORTEST)
    jumps = _jump_evidence(points, whole.innovations[:, 0]) if trends else None
    trending = _trends(whole) if trends else None
    for starts, size in scales:
        places = starts[:, None] + np.arange(size)
        fit = whole if len(starts) == 1 else Autoregression.fit(points[:, places], whole.variance)
        evidence = fit.step_evidence()
        if jumps is not None and trending is not None:
            sloped = fit.with_trend()
            steps = np.where(trending, np.minimum(evidence, sloped.step_evidence()), evidence)
            steps = _with_jumps(steps, jumps[:, places[:, LAGS:] - LAGS])
            # Steps are the commoner kind of change, so kinks get a smaller share of the level.
            evidence = np.maximum(steps, sloped.kink_evidence() - 1)
        evidence[..., : _SIDE - 1] = evidence[..., size - LAGS - _SIDE + 1 :] = -math.inf
        shares = np.log(weights[kept] / (len(scales) * len(starts)))[:, None, None]
        evidence += shares
        which, interval, _ = np.unravel_index(evidence.argmax(), evidence.shape)
        yield _Candidate(
            float(evidence.max()),
            series[kept[which]],
            width,
            int(starts[interval]),
            evidence[which, interval],
        )


def _without_spikes(levels: Floats) -> Floats:
    """Hampel's filter: excursions too short to be stretches are pulled in. Steps and trends stay."""
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(levels, ((0, 0), (_SIDE, _SIDE)), mode="reflect"), 2 * _SIDE + 1, axis=1
    )
    middle = np.median(windows, axis=2)
    reach = 3 * np.quantile(abs(np.diff(levels, axis=1)), 0.75, axis=1, keepdims=True)
    return np.asarray(np.clip(levels, middle - reach, middle + reach), np.float64)


def _most_uneven(points: Floats) -> Ints:
    """Of many series, those whose local means vary most. The level is still shared among all."""
    if len(points) <= _MOST_SERIES:
        return np.arange(len(points))
    sums = np.cumsum(points - points.mean(axis=1, keepdims=True), axis=1)
    reach = np.zeros(len(points))
    for size in (4, 16, 64, 256):
        if size <= points.shape[1] / 2:
            reach = np.maximum(reach, abs(sums[:, size:] - sums[:, :-size]).max(axis=1) / size**0.5)
    return np.argsort(-reach / (points.std(axis=1) + 1e-100))[:_MOST_SERIES]


def ranked_unless_wandering(points: Floats) -> Floats:
    """Each of the (series, steps) as its normal scores, unless it has too few memories to have a law."""
    scores = points.copy()
    for j in np.flatnonzero(memories(points - points.mean(axis=1, keepdims=True)) > _WANDERING):
        ordered = np.sort(points[j])
        ranks = np.searchsorted(ordered, points[j]) + np.searchsorted(ordered, points[j], side="right")
        scores[j] = ndtri(ranks / (2 * len(ordered)))
    return scores


def _trends(fit: Autoregression) -> Floats:
    """Whether a line explains each series better than any one step, and by more than chance."""
    explained = fit.total - fit.with_trend().total
    best_step = fit.step_gains()[..., _SIDE - 1 : 1 - _SIDE].max(axis=-1, keepdims=True)
    return np.asarray(explained > np.maximum(best_step, 6 * fit.variance))


def _with_jumps(steps: Floats, jumps: Floats) -> Floats:
    """Fisher's combination of a jump, at one of many places, with the shift in the innovations after it."""
    following = np.maximum(steps, np.concat([steps[..., 1:], steps[..., -1:]], axis=-1))
    both = np.maximum(following, 0) + jumps
    return np.asarray(np.maximum(steps, both - np.log1p(both) - math.log(steps.shape[-1]) - 1))


def _jump_evidence(series: Floats, innovations: Floats) -> Floats:
    """−log p of each jump that lasts, under a t law with the tail of the series' other innovations."""
    sizes = abs(innovations)
    count = sizes.shape[1]
    shares = np.array([0.6, min(0.98, 1 - 2.5 / count)])
    body, tail = (
        np.quantile(sizes, shares, axis=1, keepdims=True) + 1e-9 * sizes.max(axis=1)[:, None] + 1e-100
    )
    quantiles = stdtrit(_TAIL_FREEDOMS[:, None], (1 + shares) / 2)
    freedom = np.interp(-tail / body, -quantiles[:, 1] / quantiles[:, 0], _TAIL_FREEDOMS)
    freedom = np.minimum(freedom, count / 6)
    padded = np.pad(series, ((0, 0), (_SIDE, _SIDE - 1)), mode="edge")
    around = np.lib.stride_tricks.sliding_window_view(padded, 2 * _SIDE, axis=1)[:, LAGS:]
    around = around * np.sign(innovations)[..., None]
    lasting = around[..., _SIDE:].min(axis=-1) - around[..., :_SIDE].max(axis=-1)
    sizes = np.minimum(sizes, 1.5 * np.maximum(lasting, 0))
    scores = sizes / tail * stdtrit(freedom, (1 + shares[1]) / 2)
    return np.asarray(-np.log(2 * stdtr(freedom, -scores) + 1e-300))
