"""A stretch of one series far outside the range of the others.

Such a stretch looks like a long memory, and so swells the noise that it is judged by. But the chance that
a row leaves the others' range is at most about one over their effective size, whatever its own memory. By
Markov's inequality, a share s of such rows then has a chance of at most 1/(s × that size). The bound is small
only for a stretch of many memories, which chance gives in no column, so it is not adjusted for their number.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from meanmap.data.sample import Name, Sample
from meanmap.inference.two_sample.inputs import Pooled
from meanmap.kernels.automatic import rounding
from meanmap.primitives.arrays import Floats
from meanmap.rows.effective import effective_sizes, in_time_order

_MOST_SAMPLES = 16
_MARGIN = 0.5
"""A far value lies beyond the others' range by this share of its width."""


@dataclass(frozen=True)
class FarStretch:
    pvalue: float
    name: Name
    words: str

    @classmethod
    def of(cls, pooled: Pooled) -> FarStretch | None:
        samples = len(pooled.sizes)
        if (
            samples > _MOST_SAMPLES
            or pooled.structure.strata is not None
            or pooled.structure.weights is not None
        ):
            return None
        parts = in_time_order(pooled.rows, pooled.sizes, pooled.structure.time)
        shares = np.array(
            [_far_shares(pooled.rows, own, parts[:i] + parts[i + 1 :]) for i, own in enumerate(parts)]
        )
        if not shares.any():
            return None
        sizes = np.array([*map(effective_sizes, parts)])
        evidence = shares * (sizes.sum(axis=0) - sizes) / samples
        i, j = np.unravel_index(evidence.argmax(), evidence.shape)
        name = pooled.rows.names[j]
        words = (
            f"column {name!r}, where {shares[i, j]:.0%} of {pooled.labels[i]} lies far from all other rows"
        )
        return cls(float(1 / evidence[i, j]), name, words) if evidence[i, j] > 1 else None


def _far_shares(model: Sample, own: Floats, others: list[Floats]) -> Floats:
    """For each column, the share of `own` that is far, missing or of one new level, as no other row is."""
    rest = np.concat(others)
    low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
    margin = 2 * _MARGIN * (high / 2 - low / 2) + rounding(model)
    with np.errstate(over="ignore"):
        shares = ((own < low - margin) | (own > high + margin)).mean(axis=0)
    for j in model.levels:
        new = own[~np.isin(own[:, j], rest[:, j]) & ~np.isnan(own[:, j]), j]
        shares[j] = np.unique_counts(new).counts.max(initial=0) / len(own)
    return np.asarray(shares + np.isnan(own).mean(axis=0) * ~np.isnan(rest).any(axis=0))
