"""A stretch of one series far outside the range of the others.

Such a stretch looks like a long memory, and so swells the noise that it is judged against. But the chance that
a row leaves the others' range is at most about one over their effective size, whatever its own memory. By
Markov's inequality, a share s of such rows then has a chance of at most 1/(s × that size). The bound is small
only for a stretch of many memories, which chance gives in no column, so it is not adjusted for their number.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from meanmap.data.sample import Name, Sample
from meanmap.data.summaries import evenly
from meanmap.inference.two_sample.inputs import Pooled
from meanmap.kernels.automatic import rounding
from meanmap.primitives.arrays import Floats

_ROWS, _CELLS, _MOST_SAMPLES = 4096, 2**20, 16
_BATCHES = 48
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
        if samples > _MOST_SAMPLES or pooled.structure.strata is not None or pooled.structure.weights is not None:
            return None
        parts = [_in_time_order(pooled, i) for i in range(samples)]
        shares = np.array([_far_shares(pooled.rows, own, parts[:i] + parts[i + 1 :]) for i, own in enumerate(parts)])
        if not shares.any():
            return None
        sizes = np.array([*map(_effective_sizes, parts)])
        evidence = shares * (sizes.sum(axis=0) - sizes) / samples
        i, j = np.unravel_index(evidence.argmax(), evidence.shape)
        name = pooled.rows.names[j]
        words = f"column {name!r}, where {shares[i, j]:.0%} of {pooled.labels[i]} lies far from all other rows"
        return cls(float(1 / evidence[i, j]), name, words) if evidence[i, j] > 1 else None


def _in_time_order(pooled: Pooled, sample: int) -> Floats:
    start, size, time = sum(pooled.sizes[:sample]), pooled.sizes[sample], pooled.structure.time
    rows = evenly(size, min(_ROWS, max(4 * _BATCHES, _CELLS // pooled.rows.width)))
    rows = rows if time is None else np.argsort(time[start : start + size], kind="stable")[rows]
    return pooled.rows.take(start + rows).host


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


def _effective_sizes(values: Floats) -> Floats:
    """By the batch means of each column's ranks, and of their distance from the middle."""
    length = len(values) // _BATCHES
    if length < 2:
        return np.zeros(values.shape[1])
    values = values[: length * _BATCHES]
    ordered = np.sort(values, axis=0)
    ranks = np.array([np.searchsorted(*each) for each in zip(ordered.T, values.T, strict=True)]) / len(values)
    batches = np.stack([ranks, abs(ranks - 0.5)]).reshape(2, -1, _BATCHES, length)
    between, within = batches.mean(axis=3).var(axis=2), batches.var(axis=3).mean(axis=2)
    varies = between + within > 1e-12
    sizes = np.where(varies, _BATCHES * within / np.maximum(between, 1e-300), np.inf).min(axis=0)
    # A constant column shows no memory of its own, so it is given the longest of the table.
    longest = sizes.min() if varies.any() else 0.0
    return np.asarray(np.minimum(np.where(varies[0], sizes, longest), len(values)))
