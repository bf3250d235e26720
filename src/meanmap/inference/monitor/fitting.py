"""Learning from the reference: its memory, its features, and how much its steps ordinarily vary."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.engine.pages import over_pages
from meanmap.errors import InputError, option
from meanmap.inference.changes.cycles import cycle_frequencies, waves
from meanmap.inference.changes.features import Features
from meanmap.inference.changes.memory import step_inflation
from meanmap.inference.changes.periods import DAY, Period
from meanmap.inference.monitor.model import RowMemory, StepScores
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.detector import memory_pvalue
from meanmap.views.encoder import Encoder

_VIEWS = ("columns", "far", "overall", "pairs", "within", "vectors", "linear", "leverage")
_SMOOTH_COLUMNS = 6
"""In more, a few smooth functions are only lines and products, which other views have already."""
_FITTED_ROWS = 1024
_POOL_CELLS = 2**21
_STEP_CELLS = 2**22
_LEAST_STEPS = 16
_UNSEEN = 0.05
"""A feature with less variance, where the encoder meant it to have 1, marks what has not occurred."""
_RARE = 30
"""A feature of greater kurtosis marks rare events, too few in the reference to know their rate."""
_TAILS = np.array([0.08, 0.2, 0.6, 1.2, 2.5, 5.0], np.float32)
_FOLDS = 8
_WORST_STEP = 1.5
"""No step of the reference counts as more than this many times as odd as the third oddest."""


@dataclass(frozen=True)
class Fit:
    memory: RowMemory | None
    features: Features
    scores: StepScores
    pool: Floats
    """Scores that were not fitted on: of single rows if those are independent, and otherwise of steps."""
    known_steps: float
    """How many steps the usual means rest on."""
    patience: float
    """About how many steps make one independent of the first."""


def fit_reference(
    rows: Sample, edges: Ints, places: Ints, period: Period | None, rng: np.random.Generator
) -> Fit:
    """The steps lie between `edges`, and at these `places` in any cycle."""
    memory, independent = None, not _remembers(rows)
    if not independent and (candidate := _row_memory(rows)) is not None:
        innovations = candidate.innovations(rows, np.full(rows.width, np.nan))
        if not _remembers(innovations):
            memory, rows, independent = candidate, innovations, True
    features, first = _fitted_features(rows, rng)
    first = int(np.searchsorted(edges, first)) if edges[-2] > first else 0
    rows, edges, places = (
        rows.take(slice(edges[first], edges[-1])),
        edges[first:] - edges[first],
        places[first:],
    )
    sizes = np.diff(edges).astype(np.float64)
    chosen = rng.permutation(len(rows))[: max(_POOL_CELLS // features.width, 1024)]
    pool = features(rows.take(chosen))
    # No row counts for more than the reference's farthest. What never occurred counts as if half a row had.
    limit = np.where(pool.var(axis=0) > _UNSEEN, 3, math.sqrt(2 * _FITTED_ROWS))
    limit = np.maximum(abs(pool).max(axis=0), limit).astype(np.float32)
    features = replace(features, limit=limit)
    kept = max(_STEP_CELLS // features.width, 256)
    means = features.means(
        rows.take(slice(edges[-kept - 1 :][0], None)), edges[-kept - 1 :] - edges[-kept - 1 :][0]
    )
    sizes, places = sizes[-kept:], places[-kept:]
    scores, common = _independent_scores(limit, pool, means, sizes)
    spread = scores.scale * math.sqrt(scores.full_rows)
    if independent and step_inflation((means / spread)[:, common], sizes, np.array([0, len(sizes)])) == 1:
        correlation = 0.0 if memory is None else float(memory.correlation.max())
        patience = (1 + correlation) / (1 - correlation) / sizes.mean()
        pool = (pool - pool.mean(axis=0)) / spread
        return Fit(memory, features, scores, pool, sizes.sum() / scores.full_rows, patience)
    if len(sizes) < _LEAST_STEPS:
        raise InputError(
            "The reference's rows depend on each other, so it must show how much steps vary. That takes"
            f" {_LEAST_STEPS} steps, and it has {len(sizes)} to spare. Give it more rows, or a shorter"
            f" {option('every')}."
        )
    frequencies = _frequencies(means[:, common], places, period)
    scores, pool = _dependent_scores(replace(scores, frequencies=frequencies), means, sizes, places, common)
    correlation = float(np.quantile(scores.correlation, 0.9))
    patience = (1 + correlation) / (1 - correlation)
    if period is None and len(frequencies):
        patience = max(patience, 0.5 / frequencies.min())  # A change may show in one part of the cycle only.
    return Fit(memory, features, scores, pool, len(sizes), patience)


def _remembers(rows: Sample) -> bool:
    return memory_pvalue([rows], [len(rows)], None) is not None


def _row_memory(rows: Sample) -> RowMemory | None:
    values = rows.host[-100_000:]
    numeric = np.array([rows.kind(j) == "number" for j in range(rows.width)])
    centre = np.nansum(values / len(values), axis=0) / np.maximum(np.mean(~np.isnan(values), axis=0), 1e-300)
    offsets = np.nan_to_num(values - centre)
    offsets /= abs(offsets).max(axis=0) + 1e-300
    correlation = (offsets[1:] * offsets[:-1]).sum(axis=0) / (np.square(offsets).sum(axis=0) + 1e-300)
    if not (own := numeric & (abs(correlation) > 2 / math.sqrt(len(values)))).any():
        return None
    # The estimate is biased low, and too low a correlation would leave memory that nothing allows for.
    correlation += (1 + 3 * correlation) / len(values) + np.sqrt((1 - correlation**2) / len(values))
    return RowMemory(np.where(own, centre, 0), np.where(own, correlation.clip(-0.999, 0.999), 0))


def _fitted_features(rows: Sample, rng: np.random.Generator) -> tuple[Features, int]:
    """And the first row that is fit to calibrate them: features look too ordinary at their own rows."""
    if len(rows) >= 16 * _FITTED_ROWS:
        fitted, first = rows.take(rng.choice(len(rows), _FITTED_ROWS, replace=False)), 0
    else:
        first = min(len(rows) // 3, _FITTED_ROWS)
        fitted = rows.take(slice(first))
    views = (*_VIEWS, "smooth") if rows.width <= _SMOOTH_COLUMNS else _VIEWS
    return Features(Encoder.fit(fitted, views, landmarks=32, smooth=16)), first


def _independent_scores(
    limit: Floats, pool: Floats, means: Floats, sizes: Floats
) -> tuple[StepScores, np.ndarray]:
    """The scores of steps of independent rows, and which features are not rare."""
    usual, full_rows = (sizes @ means / sizes.sum()).astype(np.float32), float(np.quantile(sizes, 0.9))
    squares = np.square(pool - usual)
    variance = squares.mean(axis=0)
    common = (variance > _UNSEEN) & (np.square(squares).mean(axis=0) < _RARE * variance**2)
    # One odd row must not raise an alarm, whatever the length of a step.
    reach = max(4.0, 1.5 * math.sqrt(full_rows))
    # The encoder's own variance of 1 steadies an estimate from few rows.
    spread = np.sqrt((len(pool) * variance + 30) / (len(pool) + 30))
    spread = np.where(common, spread, np.maximum(np.maximum(spread, 1), limit / reach))
    scale = (spread / math.sqrt(full_rows)).astype(np.float32)
    zeros = np.zeros(len(usual), np.float32)
    return StepScores(full_rows, np.zeros(0), usual[None], zeros, scale), common


def _frequencies(means: Floats, places: Ints, period: Period | None) -> Floats:
    """Those of the day and the week, and others that the steps show, as the simplest fractions that fit."""
    found = set()
    for steps in (DAY / period.seconds, 7 * DAY / period.seconds) if period and period.seconds else ():
        if 2 <= steps <= (places[-1] - places[0] + 1) / 3:
            found |= {
                Fraction(k / steps).limit_denominator(10_000) for k in range(1, min(int(steps / 2), 6) + 1)
            }
    if places[-1] - places[0] < len(places):
        for frequency in cycle_frequencies(means[-8192:, evenly(means.shape[1], 32)]):
            fractions = (Fraction(frequency).limit_denominator(most) for most in range(2, len(places) + 2))
            found.add(
                next(each for each in fractions if abs(each - frequency) <= 0.5 / min(len(places), 8192))
            )
    return np.array(sorted(map(float, found))[: len(places) // 6])


def _dependent_scores(
    plain: StepScores, means: Floats, sizes: Floats, places: Ints, common: np.ndarray
) -> tuple[StepScores, Floats]:
    """Scores that allow for how real steps vary. And those of each step, as fitted without its neighbours."""
    unknown = np.full(means.shape[1], np.nan, np.float32)

    def held_out(cut: slice) -> Floats:
        others = np.delete(np.arange(len(means)), cut)
        fitted = _fit_steps(plain, means[others], sizes[others], places[others], common)
        return fitted(fitted.departures(means, sizes, places), unknown)[cut]

    pool = np.concat(list(over_pages(held_out, len(means), -(-len(means) // _FOLDS))))
    # One broken step in the reference must not blind the monitor.
    peaks = abs(pool).max(axis=1, keepdims=True)
    pool *= np.minimum(_WORST_STEP * np.sort(peaks, axis=0)[-3] / (peaks + 1e-9), 1)
    return _fit_steps(plain, means, sizes, places, common), pool


def _fit_steps(
    plain: StepScores, means: Floats, sizes: Floats, places: Ints, common: np.ndarray
) -> StepScores:
    count, usual = len(means), means.mean(axis=0, keepdims=True)
    if len(plain.frequencies):
        basis = waves(places, plain.frequencies.tolist())
        weights = np.linalg.lstsq(basis - basis.mean(axis=0), means - usual, rcond=1e-3)[0]
        explained = ((basis - basis.mean(axis=0)) @ weights).var(axis=0)
        chance = (means.var(axis=0) - explained) * basis.shape[1] / (count - basis.shape[1] - 1)
        weights *= np.clip(1 - chance / (explained + 1e-30), 0, 1)  # James and Stein's shrinkage
        usual = np.vstack([usual - basis.mean(axis=0) @ weights, weights])
    scores = replace(plain, usual=usual.astype(np.float32))
    departures = scores.departures(means, sizes, places)
    # Clipped, so that one stormy spell does not pass for memory.
    spread = np.maximum(departures.std(axis=0), 1e-20)
    clipped = np.clip(departures / spread, -2.5, 2.5)
    correlation = (clipped[1:] * clipped[:-1]).sum(axis=0) / (np.square(clipped).sum(axis=0) + 1e-6)
    correlation = (np.clip(correlation + (1 + 3 * correlation) / count, 0, 0.98) * common).astype(np.float32)
    innovations = departures[1:] - correlation * departures[:-1]
    floor = plain.scale * np.where(common, 0.5 * np.sqrt(1 - correlation**2), 1)
    scale = np.maximum(np.quantile(abs(innovations), 0.68, axis=0), floor).astype(np.float32)
    # The gentlest squeeze that leaves no step farther out than a normal one would be.
    squeezed = np.arcsinh(_TAILS[:, None, None] * (innovations / scale))
    spreads = np.sqrt(np.square(squeezed).mean(axis=1))
    spreads = np.maximum(spreads, np.arcsinh(_TAILS[:, None] * floor / scale))
    tamed = abs(squeezed).max(axis=1) <= (math.sqrt(2 * math.log(count)) + 0.3) * spreads
    tamed[-1] = True
    chosen = tamed.argmax(axis=0)
    tail_scale = np.take_along_axis(spreads, chosen[None], axis=0)[0].astype(np.float32)
    return replace(scores, correlation=correlation, scale=scale, tail=_TAILS[chosen], tail_scale=tail_scale)
