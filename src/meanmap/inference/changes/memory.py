"""Whether rows remember their past, as opposed to being independent between changes.

Changes also make neighbouring rows alike, so the usual detector of memory cannot serve here.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from meanmap.inference.changes.cycles import waves
from meanmap.primitives.arrays import Floats, Ints

_RISK = 0.002
"""For each check, the chance that it takes independent rows for a series."""
_PLAIN_SHARE = 0.58
"""Changes every ten rows, however large, give at most 0.55. AR(0.8) gives 0.6."""
_PLAIN_RATIO = 4.0
_SLOW_LAGS, _SLOW_RISK = 12, 0.05
"""False changes absorb most of a slow drift, so what is left of it must be caught on slight evidence."""
_SPANS, _SEVERAL = (1, 6, 24), 3
_LEAST_INFLATION = 1.2
_SHORT_CYCLE = 24.5


def plainly_remembers(scores: Floats) -> bool:
    """Whether, in some column, a row is far more often nearer to the next row than to the one after."""
    near, far = abs(scores[1:-1] - scores[:-2]), abs(scores[2:] - scores[:-2])
    nearer, untied = (near < far).sum(axis=0), np.maximum((near != far).sum(axis=0), 1)
    margin = _critical(scores.shape[1]) / (2 * np.sqrt(untied))
    return bool((nearer / untied > np.maximum(_PLAIN_SHARE, 0.5 + margin)).any())


def steps_plainly_differ(means: Floats, sizes: Ints) -> bool:
    """Whether most steps differ from the one before by far more than their own rows explain."""
    if len(means) < 16:
        return False
    squares = np.diff(means, axis=0) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1])[:, None]
    squares /= _variance_within(means, sizes)
    high = np.mean(squares > _PLAIN_RATIO, axis=0)
    return bool((high > 0.3 + 1 / math.sqrt(len(means))).any())


def within_stretches(scores: Floats, edges: Ints, sizes: Ints | None = None) -> Floats:
    """Less the mean of each stretch, in which row i counts `sizes[i]` times."""
    weights = np.ones((len(scores), 1), np.float32) if sizes is None else sizes[:, None]
    means = np.add.reduceat(scores * weights, edges[:-1]) / np.add.reduceat(weights, edges[:-1])
    return np.asarray(scores - np.repeat(means, np.diff(edges), axis=0))


def memory_explains(scores: Floats, edges: Ints) -> bool:
    """Whether the latest rows foretell (rows, features) `scores` as well as these stretches do, for less."""
    count, changes, centred = len(scores), len(edges) - 2, scores - scores.mean(axis=0)
    sums = np.cumsum(centred, axis=0) - centred
    alike, by_memory = np.zeros(scores.shape[1], bool), np.full(scores.shape[1], np.inf)
    # A level that wanders beneath noise needs a longer past, which would also explain a change or two.
    for span in _SPANS if changes >= _SEVERAL else _SPANS[:1]:
        past = sums.copy()
        past[span:] -= sums[:-span]
        alike |= _exceeds_chance(centred * past, 10 * _RISK)
        slopes = (centred * past).sum(axis=0) / (np.square(past).sum(axis=0) + 1e-30)
        by_memory = np.minimum(by_memory, np.square(centred - slopes * past)[1:].mean(axis=0) + 1e-9)
    by_changes = np.square(within_stretches(scores, edges)).mean(axis=0) + 1e-9
    penalty = changes * (2 * alike.sum() + math.log(count))
    return bool(alike.any() and count * np.log(by_memory / by_changes)[alike].sum() < penalty)


def row_inflation(scores: Floats, edges: Ints) -> float:
    """How much more a long mean varies than one of independent rows, or 1 if the stretches show no memory."""
    residuals = within_stretches(scores, edges)
    squares = np.square(residuals)
    lengths, firsts = (np.repeat(each, np.diff(edges)) for each in (np.diff(edges), edges[:-1]))
    # Taking out a stretch's mean leaves its rows a correlation of −1/(length − 1).
    lost = squares / np.maximum(lengths - 1, 1)[:, None].astype(np.float32)
    rows, sums = np.arange(len(scores)), np.cumsum(residuals, axis=0) - residuals
    flagged = np.zeros(scores.shape[1], bool)
    for lags, risk in ((1, _RISK), (_SLOW_LAGS, _SLOW_RISK)):
        since = np.maximum(rows - lags, firsts)
        products = residuals * (sums - sums[since]) + (rows - since)[:, None].astype(np.float32) * lost
        flagged |= _exceeds_chance(products, risk)
        if not flagged.any() and _exceeds_chance(products.sum(axis=1, keepdims=True), risk).any():
            flagged[:] = True
    if not flagged.any():
        return 1.0
    return max(1 + 2 * float(products[:, flagged].sum() / squares[:, flagged].sum()), _LEAST_INFLATION)


def step_inflation(means: Floats, sizes: Ints, edges: Ints) -> float:
    """The same for the `means` of steps, whose rows have unit variance overall: Fisher's F, if it is sure."""
    freedom, rows = len(means) - (len(edges) - 1), int(sizes.sum()) - len(means)
    if freedom < 1 or rows < 1:
        return 1.0
    between = sizes @ within_stretches(means, edges, sizes) ** 2
    root = np.cbrt(between / freedom / _variance_within(means, sizes))
    a, b = 2 / (9 * freedom), 2 / (9 * rows)
    scores = ((1 - b) * root - (1 - a)) / np.sqrt(a + b * root**2)  # Paulson's approximation
    return float(root[scores > _critical(len(scores))].max(initial=1) ** 3)


def step_evidence(levels: Floats, edges: Ints) -> Floats:
    """For each inner edge, half the largest squared t between the medians of the stretches on its sides."""
    sizes = np.diff(edges)
    if not sizes.all():
        return np.zeros(len(sizes) - 1)
    medians = np.array([np.median(stretch, axis=0) for stretch in np.split(levels, edges[1:-1])])
    distances = abs(levels - np.repeat(medians, sizes, axis=0))
    # Of normal values, a median's variance is 2.5 times the squared mean distance, over their number.
    variances = 2.5 * distances.mean(axis=0) ** 2 * (1 / sizes[1:] + 1 / sizes[:-1])[:, None]
    # The median of a few tied values leaps from one to the next by chance.
    untied = np.mean(distances > 0, axis=0) > 0.8
    return np.asarray(
        (untied * np.diff(medians, axis=0) ** 2 / (variances + 1e-100)).max(axis=1, initial=0) / 2
    )


def cycles_explain(
    levels: Floats, places: Ints, frequencies: Sequence[float], edges: Ints, dated: bool
) -> bool:
    """Whether, in some column, waves do as well as these stretches.

    Long stretches that alternate are also periodic. They stay changes, unless dates speak for a calendar.
    """
    if not frequencies:
        return False
    chosen = frequencies if dated or frequencies[0] > 1 / _SHORT_CYCLE else frequencies[:1]
    basis, centred = waves(places, chosen), levels - levels.mean(axis=0)
    total = np.square(centred).sum(axis=0) + 1e-100
    by_waves = np.square(centred - basis @ np.linalg.lstsq(basis, centred, rcond=1e-3)[0]).sum(axis=0)
    by_changes = np.square(within_stretches(levels, edges)).sum(axis=0)
    noise = by_waves / len(levels)
    real = total - by_waves > noise * (4 * len(chosen) + 20)
    return bool((real & (by_waves <= by_changes + 4 * (len(edges) - 2) * noise)).any())


def _variance_within(means: Floats, sizes: Ints) -> Floats:
    """Of rows about their step's mean, where they have unit variance overall."""
    count = sizes.sum()
    between = sizes @ (means - sizes @ means / count) ** 2
    return np.asarray(np.maximum(count - between, 0) / max(count - len(means), 1) + 1e-6)


def _critical(count: int, risk: float = _RISK) -> float:
    return float(-ndtri(risk / max(count, 1)))


def _exceeds_chance(products: Floats, risk: float = _RISK) -> np.ndarray:
    """Whether each column's sum is above 0 by more than its own terms' sizes allow."""
    errors = np.sqrt(np.einsum("ij,ij->j", products, products))
    return np.asarray(products.sum(axis=0) > _critical(products.shape[1], risk) * errors + 1e-6)
