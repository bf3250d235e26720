"""How far the values of each numeric column must move, on average, to turn the reference into the new sample.

That is the Wasserstein distance ∫|F − G|, over the reference's standard deviation. A shift by d spreads gives
d, and no rank enters it, so ties do not matter. It is summed over cells, in each of which ∫F is a mean.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meanmap.inference.effects.bins import BinnedRows, Page, means_and_errors
from meanmap.inference.effects.checks import RISK, Bounds, Check, critical_value, least_error
from meanmap.inference.effects.scale import CELLS, Scale, opened
from meanmap.inference.effects.shares import LEAST_SPREAD
from meanmap.primitives.arrays import Floats

_MOSTLY = 0.7
"""A change of centre, or of spread, that makes up this much of the distance gives it its name."""


class NumberSums(NamedTuple):
    """Places are in cells from the start of the range, and offsets in cells from the sample's median."""

    counts: Floats
    """(columns, cells and then gaps, bins)"""
    places: Floats
    far: Floats
    """(columns, bins): the values outside the fences."""
    moments: Floats
    """(4, columns): of the offsets and their squares, as they are and then held within reach."""


@np.errstate(over="ignore", invalid="ignore")
def number_sums(scale: Scale, bins: int, page: Page) -> NumberSums:
    values, width = opened(page.columns[scale.positions], scale.cuts), len(scale.positions)
    median, step, gaps = scale.medians[page.owner, :, None], scale.step[:, None], np.isnan(values)
    outside = np.flatnonzero((values < scale.fences[0, :, None]) | (values > scale.fences[1, :, None]))
    column, row = np.divmod(outside, values.shape[1])
    own = None if page.weights is None else page.weights[row]
    far = np.bincount(column * bins + page.bins[row], own, width * bins).reshape(width, bins)

    values -= median
    values /= step
    values[gaps] = 0
    moments = _moments(values, page)
    reach = scale.reach[:, None] / step
    np.maximum(np.minimum(values, reach, out=values), -reach, out=values)
    moments += _moments(values, page)

    values += (median - scale.start[:, None]) / step
    values.clip(0, np.nextafter(CELLS, 0), out=values)
    values[gaps] = CELLS
    keys = values.astype(np.intp)
    keys += np.arange(width)[:, None] * (CELLS + 1)
    keys *= bins
    keys += page.bins
    weights = None if page.weights is None else np.tile(page.weights, width)
    counts, places = (
        np.bincount(keys.ravel(), each, width * (CELLS + 1) * bins).reshape(width, CELLS + 1, bins) * 1.0
        for each in (weights, page.weighted(values).ravel())
    )
    return NumberSums(counts, places, far.astype(np.float64), np.stack(moments))


def _moments(values: Floats, page: Page) -> list[Floats]:
    weighted = page.weighted(values)
    return [weighted.sum(axis=1), np.vecdot(weighted, values)]


@dataclass(frozen=True)
class Numbers:
    """What one pass shows of the numeric columns. Each array has a first axis of samples."""

    scale: Scale
    sums: NumberSums
    present: Floats
    """(samples, columns, bins): how many values there are."""
    means: Floats
    """(samples, 2, columns), of the offsets: as they are, and held within reach."""
    deviations: Floats

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of(cls, scale: Scale, sums: NumberSums) -> Numbers:
        present = sums.counts[:, :, :-1].sum(axis=2)
        moments = sums.moments / np.maximum(present.sum(axis=2), 1e-300)[:, None]
        means = moments[:, ::2]
        return cls(scale, sums, present, means, np.sqrt(np.maximum(moments[:, 1::2] - means**2, 0)))

    @property
    def spread(self) -> Floats:
        """The reference's, in cells. One that is nearly constant borrows some, just as a rare share does."""
        before, after = self.deviations[:, 1]
        least = np.maximum(self.scale.least_spread / self.scale.step, 1e-150)
        borrowed = self.scale.mostly_constant * LEAST_SPREAD * after
        return np.asarray(np.maximum(np.maximum(before, least), borrowed))

    def mean_errors(self) -> Floats:
        """(samples, columns, bins): each bin's part in the error of the mean, in that of independent rows."""
        errors = means_and_errors(self.sums.places[:, :, :-1].sum(axis=2), self.present)[1]
        variances = (self.deviations[:, 1] ** 2 + 1e-12) / np.maximum(self.present.sum(axis=2), 1)
        return np.asarray(errors / np.sqrt(variances.sum(axis=0))[:, None])

    def reference_worth(self) -> Floats:
        """For each column, how many independent rows would give the reference's mean as precisely."""
        errors = means_and_errors(self.sums.places[0, :, :-1].sum(axis=1), self.present[0])[1]
        return np.asarray((self.deviations[0, 1] ** 2 + 1e-12) / ((errors**2).sum(axis=1) + 1e-24))


def number_checks(numbers: Numbers, binned: BinnedRows, fail_risk: float) -> dict[int, Check]:
    """By position among the numeric columns, for those that have values in both samples."""
    scale, spread, sizes = numbers.scale, numbers.spread, numbers.present.sum(axis=2)
    counts, places = numbers.sums.counts[:, :, :-1], numbers.sums.places[:, :, :-1]
    above = numbers.present[:, :, None] - counts.cumsum(axis=2)
    ramps = places - np.arange(CELLS)[:, None] * counts + above
    means, errors = means_and_errors(ramps, numbers.present[:, :, None])
    gaps = (means[1] - means[0]) / spread[:, None]
    errors = (errors[1] - errors[0]) * (binned.widened(scale.positions) / spread)[:, None, None]

    # Each choice of signs adds the ramps up to a function of slope ±1, whose change is at most the distance.
    middle = (scale.medians[0] - scale.start) / scale.step
    outwards = np.where(np.arange(CELLS) + 0.5 < middle[:, None], -1.0, 1.0)
    signs = np.stack([np.ones(gaps.shape), outwards, np.sign(gaps)], axis=1)
    signed = (signs @ gaps[:, :, None])[:, :, 0]
    spread_parts = _spread_errors(counts[0], places[0], middle + numbers.means[0, 1], spread)
    # In a skewed column, the rows that raise the reference's mean also raise its spread.
    parts = signs @ errors - signed.clip(-0.5, 0.5)[:, :, None] * spread_parts[:, None]
    found, error = abs(signed).T, np.maximum(np.sqrt(np.vecdot(parts, parts)).T, least_error(sizes))
    error[2] = error.max(axis=0)
    spread_error = np.sqrt(np.maximum(np.vecdot(spread_parts, spread_parts), 0.5 / np.maximum(sizes[0], 1)))

    # Noise only raises the distance, so the upper bound needs no correction for it, but the lower one does.
    noise = np.sqrt(np.vecdot(errors, errors))
    excess = np.outer([0, 0, (2 / np.pi) ** 0.5], noise.sum(axis=1))
    low = _least_ratio(found - excess, error, spread_error, critical_value(binned.count, fail_risk / 3))
    high = found[2] + critical_value(binned.count, RISK) * np.hypot(error[2], found[2] * spread_error)
    change = np.maximum(found[:2].max(axis=0), np.sqrt(np.maximum(gaps**2 - noise**2, 0)).sum(axis=1))
    bounds = np.stack([change, np.minimum(low.max(axis=0), change), high], axis=1).tolist()

    centres, deviations = (
        scale.medians + scale.step * numbers.means[:, 0],
        scale.step * numbers.deviations[:, 0],
    )
    centres[:, list(scale.cuts)] %= 360
    checks = {}
    for k in np.flatnonzero(sizes.min(axis=0) > 0).tolist():
        shifted, stretched = (found[:2, k] >= _MOSTLY * change[k]).tolist()
        aspect = "centre" if shifted else "spread" if stretched else "shape"
        before, after = (centres if shifted else deviations)[:, k].tolist()
        values = None if aspect == "shape" else (before, after)
        checks[k] = Check((binned.rows.names[scale.positions[k]],), aspect, *Bounds(*bounds[k]), values)
    return checks


def _spread_errors(counts: Floats, places: Floats, mean: Floats, spread: Floats) -> Floats:
    """(columns, bins): each bin's part in the relative error of the reference's spread, from its cells."""
    squares = ((places - counts * mean[:, None, None]) ** 2 / np.maximum(counts, 1e-300)).sum(axis=1)
    return np.asarray(means_and_errors(squares, counts.sum(axis=1))[1] / (2 * spread[:, None] ** 2 + 1e-20))


def _least_ratio(ratio: Floats, error: Floats, divisor_error: Floats, errors: float) -> Floats:
    """Fieller's bound: the least d with (ratio − d)² ≤ errors²·(error² + d²·divisor_error²)."""
    ratio = np.maximum(ratio, 0)
    surplus = np.maximum(ratio**2 - (errors * error) ** 2, 0)
    return np.asarray(surplus / (ratio + errors * np.sqrt(error**2 + surplus * divisor_error**2)))
