"""What is fitted to numeric columns before they are measured: units, ranges and recurring values."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from meanmap.inference.effects.bins import BinnedRows
from meanmap.inference.effects.recurring import (
    FewValues,
    ManyCodes,
    recurring_values,
    rounding_width,
    tied_columns,
)
from meanmap.primitives.arrays import Floats, Ints

CELLS = 32
"""The range of a column is cut into so many."""
_QUANTILES = np.array([0.001, 0.02, 0.1, 0.5, 0.9, 0.98, 0.999])
_TAIL = 8.0
"""A value farther than this many robust spreads from its sample's median counts as this far."""
_CONSTANT_SPREAD = 1e-4
"""A column that is constant in the reference has this share of its value as its spread."""
_ZERO_SPREAD = 1e-12
"""One that is 0 has this, since a sum that should be 0 misses it by its rounding."""


@dataclass(frozen=True)
class Scale:
    """All arrays end in an axis of numeric columns, and are in the data's own units."""

    positions: Ints
    cuts: dict[int, float]
    """For each column of angles, where its circle is opened."""
    medians: Floats
    """(samples, columns)"""
    reach: Floats
    """Values are held within this of their sample's median."""
    start: Floats
    step: Floats
    """The width of the cells, of which the first begins at `start`."""
    fences: Floats
    """(2, columns). A value outside these is far from the reference's range."""
    least_spread: Floats
    mostly_constant: np.typing.NDArray[np.bool_]
    recurring: dict[int, FewValues | ManyCodes]
    """By position in the table."""

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of(cls, binned: BinnedRows) -> Scale:
        rows = binned.rows
        positions = np.array([j for j in range(rows.width) if j not in rows.levels], np.intp)
        seen = [page.columns[positions] for page in binned.subsamples]
        angles = [k for k, j in enumerate(positions) if rows.kind(j) == "angle"]
        cuts = {k: _emptiest_direction(np.concat([each[k] for each in seen])) for k in angles}
        ordered = [np.sort(opened(each, cuts), axis=1) for each in seen]
        counts = [(~np.isnan(each)).sum(axis=1) for each in ordered]
        ends = binned.extremes[:, :, positions]
        for k, cut in cuts.items():
            ends[:, :, k] = cut, cut + 360
        quantiles = np.stack([_quantiles(*each) for each in zip(ordered, counts, ends, strict=True)])
        quantiles = np.nan_to_num(np.where(np.isnan(quantiles), quantiles[::-1], quantiles))
        (lowest, lower, low, origin, high, higher, highest), medians = quantiles[0], quantiles[:, 3]

        tied = tied_columns(ordered, counts)
        noise = rows.rounding_shares[positions] * abs(origin)
        for k, tallies in tied.items():
            noise[k] = max(noise[k], rounding_width(tallies))
        constant = highest - lowest <= noise
        least = np.maximum(constant * np.where(origin, _CONSTANT_SPREAD * abs(origin), _ZERO_SPREAD), noise)
        deviation, typical = _spreads(ordered[0], origin, lower, higher, least)
        # The first of these that is more than rounding error.
        candidates = np.stack(
            [
                np.fmax(deviation, typical),
                ends[0, 1] / 4 - ends[0, 0] / 4,
                abs(quantiles[1] - origin).max(axis=0),
                abs(ends[1] - origin).max(axis=0) / 4,
                np.where(least > 0, 2 * least, 1.0),
            ]
        )
        unit = candidates[(candidates > least).argmax(axis=0), np.arange(len(positions))]
        reach = np.minimum(_TAIL * unit, 1e307)
        start = np.fmax(ends[:, 0], medians - reach).min(axis=0)
        stop = np.fmin(ends[:, 1], medians + reach).max(axis=0)
        step = np.maximum(stop / CELLS - start / CELLS, unit / 1000)

        # A long tail goes on beyond the rows that were seen, and the farther the longer it is.
        near = np.maximum(np.fmax(deviation, unit / 100), least)
        margins = np.maximum(0.75 * near + 3 * np.stack([lower - lowest, highest - higher]), least)
        fences = np.stack([lowest - margins[0], highest + margins[1]])
        widths = np.maximum(np.minimum(near / 1000, 0.25), least)
        recurring = {
            j: recurring_values(tallies, widths[k])
            for k, tallies in tied.items()
            if rows.kind(j := int(positions[k])) != "date"
        }
        return cls(
            positions, cuts, medians, reach, start, step, fences, least, high - low <= least, recurring
        )


def opened(columns: Floats, cuts: dict[int, float]) -> Floats:
    """Overwrites the columns of angles, so that each runs from its cut once round the circle."""
    for k, cut in cuts.items():
        columns[k] = (columns[k] - cut) % 360 + cut
    return columns


def _emptiest_direction(degrees: Floats) -> float:
    """The middle of a wide gap in a sparse stretch of the circle."""
    ordered = np.sort(degrees[~np.isnan(degrees)] % 360)
    if not len(ordered):
        return 0.0
    gaps, span = np.diff(ordered, append=ordered[0] + 360), len(ordered) // 50
    stretch = (np.roll(ordered, -span - 1) - np.roll(ordered, span)) % 360
    best = np.argmax(gaps * (stretch + gaps))
    return float(ordered[best] + gaps[best] / 2)


def _quantiles(ordered: Floats, counts: Ints, ends: Floats) -> Floats:
    """(quantiles, columns), rounded inwards, so that not even in a few rows is a stray value one of them."""
    places = _QUANTILES[:, None] * np.maximum(counts - 1, 0)
    inwards = np.where(_QUANTILES[:, None] < 0.5, np.ceil(places), np.floor(places)).astype(np.intp)
    found = np.sort(ordered[np.arange(len(ordered)), inwards], axis=0)
    # A sparse column may have values that the subsample lacks.
    return np.where(counts > 0, found, ends[0] * (1 - _QUANTILES[:, None]) + ends[1] * _QUANTILES[:, None])


def _spreads(
    ordered: Floats, median: Floats, low: Floats, high: Floats, noise: Floats
) -> tuple[Floats, Floats]:
    """Of the offsets from the median: their winsorised root mean square, and their median apart from 0."""
    offsets = ordered[:, :: 1 + ordered.shape[1] // 512] - median[:, None]
    span = np.maximum(high - low, 1e-300)[:, None]
    held = np.clip(offsets, (low - median)[:, None], (high - median)[:, None]) / span
    present = np.maximum((~np.isnan(offsets)).sum(axis=1), 1)
    deviation = span[:, 0] * np.sqrt(np.nansum(held**2, axis=1) / present)
    distances = np.sort(abs(offsets), axis=1)
    ties = np.minimum((distances <= noise[:, None]).sum(axis=1), present - 1)
    return deviation, distances[np.arange(len(distances)), (ties + present - 1) // 2]
