"""The far tail of a contrast between two samples of one score, by exponential tilting.

A normal curve is wrong there by many powers of ten if the score has rare, large values, as counts and small
clusters give. The tilted law follows the pooled scores themselves. It draws them with replacement, which
errs on the safe side of a permutation.
"""

import math

import numpy as np

from meanmap.primitives.arrays import Floats, Ints

_CELLS = 512
"""Scores are merged into so many cells, which loses under 1% of their variance."""
_STEPS = 30
_MOST_EXPONENT = 600.0


def log_tail(scores: Floats, strata: Ints, counts: Floats, multipliers: Floats, observed: float) -> float:
    """log P(Σ multiplier × score ≥ `observed`), for a contrast whose mean is 0.

    Side i draws `counts[i, s]` of the `scores` in stratum s, and multiplies each by `multipliers[i, s]`.
    """
    from scipy.special import erfcx

    values, shares, owners = _histogram(scores, strata)
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    terms = multipliers[:, owners] * values

    def sums(cells: Floats) -> Floats:
        return np.add.reduceat(cells, starts, axis=1)

    variance = float(np.vdot(counts, sums(shares * terms**2)))
    if not (variance > 0 and observed > 0):
        return 0.0
    low, high = 0.0, _MOST_EXPONENT / abs(terms).max()
    tilt = min(observed / variance, high / 100)
    for step in range(_STEPS):
        tilted = shares * np.exp(tilt * terms)
        totals = sums(tilted)
        tilted /= totals[:, owners]
        means = sums(tilted * terms)
        squares = (terms - means[:, owners]) ** 2
        variance = max(float(np.vdot(counts, sums(tilted * squares))), 1e-300)
        short = observed - np.vdot(counts, means)
        if short**2 < 1e-4 * variance or step == _STEPS - 1:
            break
        low, high = (tilt, high) if short > 0 else (low, tilt)
        newton = tilt + short / variance
        tilt = newton if low < newton < high else (low + high) / 2
    chernoff = np.vdot(counts, np.log(totals)) - tilt * observed
    # A sum that moves in jumps has more of its tail at the observed value than a smooth one has.
    # For a score with two values, the square of the jump is exactly μ₄/μ₂ + 3μ₂.
    fourth = sums(tilted * squares**2) + 3 * sums(tilted * squares) ** 2
    jump = max(tilt * math.sqrt(np.vdot(counts, fourth) / variance), 1e-9)
    share = erfcx(tilt * math.sqrt(variance / 2)) / 2 * jump / -math.expm1(-jump)
    return min(float(chernoff) + math.log(min(share, 1.0)), 0.0)


def _histogram(scores: Floats, strata: Ints) -> tuple[Floats, Floats, Ints]:
    """For each cell that has scores: their mean less the stratum's, their share of it, and the stratum."""
    sizes = np.bincount(strata)
    scores = scores - (np.bincount(strata, scores) / sizes)[strata]
    low, span = scores.min(), np.ptp(scores) or 1.0
    cells = strata * _CELLS + ((scores - low) * ((_CELLS - 1) / span)).astype(np.intp)
    counts = np.bincount(cells)
    filled = np.flatnonzero(counts)
    owners = filled // _CELLS
    return np.bincount(cells, scores)[filled] / counts[filled], counts[filled] / sizes[owners], owners
