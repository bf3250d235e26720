"""The thresholds that give the run length, from streams simulated out of the reference."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from meanmap.engine.pages import over_pages
from meanmap.inference.changes.features import Moments
from meanmap.inference.monitor.fitting import Fit
from meanmap.inference.monitor.model import Thresholds, due_windows, window_statistics
from meanmap.options import Options
from meanmap.primitives.arrays import Floats

Streams: TypeAlias = Callable[[np.random.Generator], Floats]
"""Draws the (steps, features) scores of one stream in which nothing changes."""

_LONGEST_WINDOW = 256
_AIM, _AIM_BY_STEPS = 1.15, 1.6
"""The simulation aims above the run length, and farther where it has seen only a few real steps."""
_LEAST_STEPS, _MOST_STEPS, _MOST_CELLS = 12_000, 64_000, 2**24
_LEAST_ALARMS = 24
"""A threshold that fewer simulated streams would cross is extrapolated."""
_PARTS = 4
_SHORT_STEP = 32
_UNSEEN = 0.15
"""Runs of steps are scaled by a factor with this spread, for extremes that the reference was spared."""


def calibrate(fit: Fit, run_length: float, options: Options) -> Thresholds:
    features, by_steps = fit.features, fit.scores.tail is not None
    longest = max(min(_LONGEST_WINDOW, fit.known_steps / (8 if by_steps else 2), run_length), 1)
    windows = 2 ** np.arange(int(math.log2(longest)) + 1)
    # Where steps are short and many, a long window moves by a quarter of its length.
    strides = np.maximum(windows // 4 * (fit.scores.full_rows < _SHORT_STEP), 1)
    length = int(min(max(run_length, 2 * windows[-1]), 2 * _LONGEST_WINDOW))
    steps = min(np.clip(100 * run_length, _LEAST_STEPS, _MOST_STEPS), _MOST_CELLS / features.width)
    count = max(int(steps / length), 2 * _LEAST_ALARMS)
    moments = Moments.of(features, fit.pool, options.stream("moments"))
    # Not the pool's own means, or a feature that was scaled down for its rarity would be scaled up again.
    nominal = features.combine(np.ones((features.width, 1), np.float32))[:, 0]
    # Nor may the few steps of the pool excuse their own outliers, since new ones will lie in other members.
    excess = moments.excess * np.minimum(moments.mean / nominal, 1) ** 2 * (not by_steps)
    moments = Moments(np.ones(len(nominal)), moments.variance, excess)
    usual = (nominal[:, None] * (1 + windows / fit.known_steps)).astype(np.float32)
    fourths = 1 / (windows * (1 if by_steps else fit.scores.full_rows))
    log_weights = np.log(np.maximum(features.weights, 1e-30), dtype=np.float32)[:, None]
    stream = (_step_streams if by_steps else _row_streams)(fit, length, options)
    at, which = due_windows(np.arange(1, length + 1), windows, strides)
    firsts = np.searchsorted(at, np.arange(length))

    def running_maxima(cut: slice) -> Floats:
        scores = stream(options.stream("streams", cut.start))
        statistics = window_statistics(features, scores, at + 1, windows[which]) / usual[:, which]
        evidence = (moments.evidence(statistics, fourths[which]) + log_weights).max(axis=0)
        return np.maximum.accumulate(np.maximum.reduceat(evidence, firsts))

    maxima = np.array(list(over_pages(running_maxima, count, 1, 40.0 * count * len(at) * features.width)))
    aim = run_length * (_AIM_BY_STEPS if by_steps else _AIM)
    critical = usual * moments.critical(_threshold(maxima, aim) - log_weights, fourths)
    return Thresholds(
        usual, np.maximum(critical, 1.01 * usual).astype(np.float32), strides, math.ceil(4 * fit.patience)
    )


def _threshold(maxima: Floats, run_length: float) -> float:
    """From (streams, steps) running maxima: the level at which the steps at risk, per alarm, are as asked."""
    peaks = np.sort(maxima[:, -1])
    levels = np.linspace(maxima.min(), peaks[-_LEAST_ALARMS - 1], 400)
    alarms = np.maximum(len(peaks) - np.searchsorted(peaks, levels, side="right"), 1)
    lengths = 1 + np.searchsorted(np.sort(maxima, axis=None), levels, side="right") / alarms
    if lengths[-1] >= run_length:
        return float(np.interp(run_length, np.maximum.accumulate(lengths), levels))
    # Evidence is −log p, whose tail has a scale of 1, or more where the features are far from normal.
    scale = max(1.0, float(np.mean(peaks[-_LEAST_ALARMS:] - levels[-1])))
    return float(levels[-1] + scale * math.log(run_length / lengths[-1]))


def _row_streams(fit: Fit, length: int, options: Options) -> Streams:
    """Steps of independent rows. Long ones are put together from a few sums of rows."""
    rows, pool, rng = round(fit.scores.full_rows), fit.pool, options.stream("parts")
    parts = rows if rows < 2 * _PARTS else _PARTS
    if (each := min(rows // parts, 32)) > 1:
        pool = np.asarray(sum(pool[rng.integers(len(pool), size=4096)] for _ in range(each))) / math.sqrt(
            each
        )
        pool -= pool.mean(axis=0)
    pool = pool / math.sqrt(parts)
    few = fit.pool[:512]
    excess = np.square(few) - np.square(few).mean(axis=0)

    def stream(rng: np.random.Generator) -> Floats:
        # Without replacement, since a row that comes twice in a window would look like a change.
        rounds = -(-length * parts // len(pool))
        drawn = np.concat([rng.permutation(len(pool)) for _ in range(rounds)])[: length * parts]
        scores = pool[drawn].reshape(length, parts, -1).sum(axis=1)
        # The reference's own means and variances are off by what a resample of it would show. The second
        # term gives back the variance that long windows lose for want of replacement.
        weights = rng.standard_normal(len(few), np.float32) / math.sqrt(len(few))
        offset = weights @ few * math.sqrt(1 / fit.known_steps + parts / len(pool))
        factor = np.exp(-weights @ excess / (2 * math.sqrt(len(fit.pool))))
        return np.asarray((scores - offset) * factor)

    return stream


def _step_streams(fit: Fit, length: int, options: Options) -> Streams:
    """Runs of the reference's own steps, in a circular block bootstrap."""
    count = len(fit.pool)
    pool, block = fit.pool - fit.pool.mean(axis=0), max(2, round(1.5 * count ** (1 / 3)))

    def resample(steps: int, rng: np.random.Generator) -> Floats:
        starts = rng.integers(count, size=-(-steps // block))
        factors = np.exp(_UNSEEN * rng.standard_normal(len(starts), np.float32) - _UNSEEN**2)
        runs = pool[(starts[:, None] + np.arange(block)) % count] * factors[:, None, None]
        return np.asarray(runs.reshape(-1, pool.shape[1])[:steps])

    def stream(rng: np.random.Generator) -> Floats:
        some = min(count, 512)
        offset: Floats = resample(some, rng).mean(axis=0) * math.sqrt(some / count)
        return resample(length, rng) - offset

    return stream
