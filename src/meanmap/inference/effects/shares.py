"""Changes in a share of rows: of a flag, of one category, of missing values or of far ones."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from meanmap.data.sample import Name
from meanmap.inference.effects.bins import INTERLEAVED, means_and_errors
from meanmap.inference.effects.checks import RISK, Check, critical_value, least_error
from meanmap.primitives.arrays import Floats

RARE_SPREAD = 0.6
"""The spread of a rare share, over its standard deviation."""
_TRIPLING = 10
"""A spread is at most so many times the share, so that even a very rare one may only triple."""
LEAST_SPREAD = 0.3
"""A share that moves by d has a spread of at least this times √d. So 0% → 0.36% measures 0.2."""
_LEAST_STRETCHES = 50
"""In a series, a stretch of what the reference lacks is judged as if there were so many independent rows."""
_GROSS_ERRORS = 7
"""So many errors of independent rows make a change evident, even if a series gives it no lower bound."""
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])[:, None, :]


def share_change(before: Any, after: Any) -> Any:
    """A change of share in spreads of the first, with its sign.

    At a half, that spread is the standard deviation. For rare shares it is less, since the standard deviation
    would call a tenfold rise from 0.1% small.

    >>> [round(float(share_change(*pair)), 2) for pair in ((0.5, 0.6), (0.001, 0.01), (0.01, 0.0))]
    [0.2, 0.32, -0.15]
    """
    gap, variance = np.subtract(after, before), before * (1 - before)
    usual = RARE_SPREAD * np.sqrt(variance) + 2 * (1 - RARE_SPREAD) * variance
    spread = np.maximum(np.minimum(usual, _TRIPLING * variance), LEAST_SPREAD * np.sqrt(abs(gap)))
    return gap / np.maximum(spread, 1e-300)


class Shares(NamedTuple):
    """Several shares, each with the size of its change."""

    values: Floats
    """(samples, shares)"""
    change: Floats
    low: Floats
    high: Floats
    evident: NDArray[np.bool_]
    """Whether the change stands out from the noise. One of very many shares counts only if it does."""

    def check(self, k: int, name: Name, aspect: str, level: Any = None) -> Check:
        before, after = self.values[:, k].tolist()
        bounds = float(self.change[k]), float(self.low[k]), float(self.high[k])
        return Check((name,), aspect, *bounds, (before, after), level)


def measure_shares(
    events: Floats, totals: Floats, kind: str, fail_risk: float, stretches: Floats | None = None
) -> Shares:
    """`events` is (samples, shares, bins), out of `totals`. `kind` is how the rows relate.

    A stretch of faults in a series swells the noise that the bins show, and so would hide itself. With
    `stretches`, the most independent rows that the reference is worth for each share, it is judged apart.
    """
    shares, errors = means_and_errors(events, totals)
    shares = shares.clip(0, 1)
    sizes = fail_sizes = np.broadcast_to(np.maximum(totals.sum(axis=2), 1e-9), shares.shape)
    angles = 2 * np.arcsin(np.sqrt(shares))
    gross = abs(angles[1] - angles[0]) > _GROSS_ERRORS * least_error(sizes)
    bins = fail_bins = math.inf
    if kind != "independent":
        fail_bins, binomial = events.shape[2], shares * (1 - shares) / sizes + 1e-300
        pooled = (shares * sizes).sum(axis=0) / sizes.sum(axis=0)
        # A small sample that has no events shows no variance, although it would with the other's share.
        expected = np.maximum(binomial.sum(axis=0), pooled * (1 - pooled) * (1 / sizes).sum(axis=0))
        fail_sizes = sizes / np.maximum(((errors[1] - errors[0]) ** 2).sum(axis=1) / expected, 1)
        alone = sizes[0] / np.maximum((errors[0] ** 2).sum(axis=1) / binomial[0], 1)
        if kind != INTERLEAVED:
            bins, sizes = fail_bins, fail_sizes
        if kind in ("series", INTERLEAVED) and stretches is not None:
            alone = np.minimum(alone, stretches)
            longer = np.minimum(alone * sizes[1] / sizes[0], _LEAST_STRETCHES)
            fail_sizes = np.maximum(fail_sizes, [alone, longer])
            fail_sizes[0] = np.minimum(fail_sizes[0], stretches)
    change = share_change(*shares)
    if math.isinf(critical_value(fail_bins, RISK)):
        return Shares(shares, abs(change), np.zeros(len(change)), np.full(len(change), np.inf), gross)
    least = _plausible_changes(shares, fail_sizes, critical_value(fail_bins, fail_risk))
    most = _plausible_changes(shares, sizes, critical_value(bins, RISK))
    low = (least * np.sign(change)[:, None]).min(axis=1).clip(0, abs(change))
    return Shares(shares, abs(change), low, abs(most).max(axis=1), gross | (low > 0))


def _plausible_changes(shares: Floats, sizes: Floats, distance: float) -> Floats:
    """(shares, angles): the changes between true shares that lie so many standard errors from those seen.

    Of a few events, Wilson's bound is the safer one upwards and the arcsine's downwards, so the wider counts.
    """
    seen, step = shares[:, :, None], distance * _CIRCLE / np.sqrt(sizes)[:, :, None]
    wilson = (seen + step**2 / 2 + step * np.sqrt(seen * (1 - seen) + step**2 / 4)) / (1 + step**2)
    arcsine = np.sin(np.clip(np.arcsin(np.sqrt(seen)) + step / 2, 0, np.pi / 2)) ** 2
    before, after = np.where(step > 0, np.maximum(wilson, arcsine), np.minimum(wilson, arcsine)).clip(0, 1)
    return np.asarray(share_change(before, after))
