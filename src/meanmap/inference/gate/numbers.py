"""How far the values of each numeric column must move, on average, to turn one sample into the other.

That is the Wasserstein distance ∫|F − G|, in standard deviations. A shift by d spreads gives d, and no rank
enters it, so ties do not matter. It is summed over cells, in each of which ∫F is the mean of a ramp.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.tiles import run_totals
from meanmap.inference.gate.checks import RISK, Check, least_error, reach, unseen_change
from meanmap.inference.gate.lots import Lots, Page, means_and_errors
from meanmap.kernels.automatic import Scaling, constant_columns, rounding
from meanmap.primitives.arrays import Floats, Ints

_QUANTILES = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
_TAIL = 8.0
"""A value farther than this many spreads from both medians counts as this far."""
_CONSTANT_SPREAD = 1e-4
"""A column that is constant in the reference has this share of its value as its spread."""
_MOSTLY = 0.7


@dataclass(frozen=True)
class Ruler:
    """The numeric columns, in rough spreads from the reference's median."""

    positions: Ints
    cuts: dict[int, float]
    """For each column of angles, where its circle is opened."""
    origin: Floats
    unit: Floats
    least_spread: Floats
    edges: Floats
    """(edges, columns, 1). Values are held between the first and the last."""
    medians: Floats
    """(samples, columns, 1)"""

    @classmethod
    def of(cls, lots: Lots, reference: Sample) -> Ruler:
        rows = lots.rows
        positions = np.array([j for j in range(rows.width) if j not in rows.levels], np.intp)
        seen = [glimpse.host[:, positions].T for glimpse in lots.glimpses]
        angles = [k for k, j in enumerate(positions) if rows.kind(j) == "angle"]
        cuts = {k: _emptiest_direction(np.concat([each[k] for each in seen])) for k in angles}
        seen = [_opened(each, cuts) for each in seen]
        quantiles = np.stack([_quantiles(each) for each in seen])
        medians = quantiles[:, len(_QUANTILES) // 2]
        origin = np.nan_to_num(np.where(np.isnan(medians[0]), medians[1], medians[0]))
        own = [reference.position(rows.names[j]) for j in positions]
        constant = constant_columns(reference)[own]
        noise = rounding(rows)[positions]
        least = np.maximum(constant * _CONSTANT_SPREAD * abs(origin), noise)
        inner = np.clip(seen[0], quantiles[0, 0, :, None], quantiles[0, -1, :, None])
        # The first of these that is more than rounding error.
        candidates = np.stack(
            [
                np.fmax(_robust_spread(seen[0]), _deviation(inner - origin[:, None])),
                np.ptp(reference.extremes, axis=0)[own] / 4,
                abs(medians[1] - origin),
                _robust_spread(seen[1]),
                np.ptp(rows.extremes, axis=0)[positions] / 4,
                np.where(least > 0, 2 * least, 1.0),
            ]
        )
        unit = candidates[(candidates > least).argmax(axis=0), np.arange(len(positions))]
        quantiles = np.nan_to_num((quantiles - origin) / unit)
        medians = quantiles[:, len(_QUANTILES) // 2]
        low, high = medians.min(axis=0) - _TAIL, medians.max(axis=0) + _TAIL
        edges = np.sort(np.clip(np.concat([*quantiles, [low, high]]), low, high), axis=0)
        least = np.maximum(least / unit, _CONSTANT_SPREAD)
        return cls(positions, cuts, origin, unit, least, edges[:, :, None], medians[:, :, None])

    def __call__(self, columns: Floats) -> Floats:
        values = _opened(columns[self.positions], self.cuts) - self.origin[:, None]
        with np.errstate(over="ignore"):
            return np.asarray(np.clip(values / self.unit[:, None], self.edges[0], self.edges[-1]))

    def sums(self, page: Page) -> Floats:
        """(3 + cells, columns, lots): of presence, the offset from the median, its square, and each ramp."""
        values = self(page.columns)
        present = ~np.isnan(values)
        offsets = np.where(present, values - self.medians[page.owner], 0)
        moments = [run_totals(each, page.edges) for each in (present, offsets, offsets**2)]
        above = np.stack([run_totals(np.fmax(values - edge, 0), page.edges) for edge in self.edges])
        return np.concat([moments, above[:-1] - above[1:]])


def _opened(columns: Floats, cuts: dict[int, float]) -> Floats:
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


def _quantiles(columns: Floats) -> Floats:
    """(quantiles, columns), rounded inwards, so that not even in a few rows is the extreme one of them."""
    last = np.maximum((~np.isnan(columns)).sum(axis=1) - 1, 0)
    places = _QUANTILES[:, None] * last
    places = np.where(_QUANTILES[:, None] < 0.5, np.ceil(places), np.floor(places)).astype(np.intp)
    return np.take_along_axis(np.sort(columns, axis=1).T, places, axis=0)


def _robust_spread(columns: Floats) -> Floats:
    if not len(columns):
        return np.zeros(0)
    spread = np.array(Scaling.of(Sample(columns.T.copy(), tuple(range(len(columns))))).spread)
    return np.where(np.isfinite(spread), spread, 0.0)


def _deviation(offsets: Floats) -> Floats:
    """The root mean square of each row, without overflow."""
    count, offsets = np.maximum((~np.isnan(offsets)).sum(axis=1), 1), np.nan_to_num(offsets)
    return np.asarray(np.hypot.reduce(offsets, axis=1) / np.sqrt(count))


@dataclass(frozen=True)
class Numbers:
    """What one pass shows of the numeric columns, in the ruler's units."""

    ruler: Ruler
    sums: Floats
    """(samples, 3 + cells, columns, lots)"""
    means: Floats
    """(samples, columns)"""
    spreads: Floats
    spread: Floats
    """The root mean square of both samples' spreads, in which changes are measured."""
    spread_error: Floats
    """Relative to `spread`."""

    @classmethod
    def of(cls, lots: Lots, ruler: Ruler) -> Numbers:
        sums = lots.total(ruler.sums, 4 * ruler.edges.size)
        moments, errors = means_and_errors(sums[:, 1:3], sums[:, :1])
        variances = np.maximum(moments[:, 1] - moments[:, 0] ** 2, 0)
        spread = np.maximum(np.sqrt(variances.mean(axis=0)), ruler.least_spread)
        parts = (errors[:, 1] - 2 * moments[:, 0, :, None] * errors[:, 0]).mean(axis=0) / 2
        rows = np.maximum(sums[:, 0].sum(axis=(0, 2)), 1)
        error = np.maximum(np.linalg.norm(parts, axis=1) / spread**2, (2 * rows) ** -0.5)
        return cls(ruler, sums, moments[:, 0] + ruler.medians[:, :, 0], np.sqrt(variances), spread, error)

    @property
    def present(self) -> Floats:
        """(samples, columns, lots): how many values there are."""
        return self.sums[:, 0]


def number_checks(numbers: Numbers, lots: Lots, fail_risk: float) -> list[Check]:
    ruler, sizes = numbers.ruler, numbers.present.sum(axis=2)
    ramps, errors = means_and_errors(numbers.sums[:, 3:], numbers.sums[:, :1])
    gaps, errors = (ramps[1] - ramps[0]) / numbers.spread, (errors[1] - errors[0]) / numbers.spread[:, None]
    # Each choice of signs adds the ramps up to a function of slope ±1, whose change is at most the distance.
    signs = np.stack([np.ones(gaps.shape), np.where(ruler.edges[:-1, :, 0] < 0, -1.0, 1.0), np.sign(gaps)])
    found = abs(np.einsum("skc,kc->sc", signs, gaps))
    error = np.maximum(np.linalg.norm(np.einsum("skc,kcl->scl", signs, errors), axis=2), least_error(sizes))
    error[2] = error.max(axis=0)
    # Noise only raises the distance, so the upper bound needs no correction for it, but the lower one does.
    noise = np.linalg.norm(errors, axis=2)
    excess = np.outer([0, 0, (2 / np.pi) ** 0.5], noise.sum(axis=0))
    low = _least_ratio(found - excess, error, numbers.spread_error, reach(lots.count, fail_risk / 3)).max(
        axis=0
    )
    high = found[2] + reach(lots.count, RISK) * np.hypot(error[2], found[2] * numbers.spread_error)
    high = np.maximum(high, unseen_change(sizes))
    change = np.maximum(found[:2].max(axis=0), np.sqrt(np.maximum(gaps**2 - noise**2, 0)).sum(axis=0))
    means = ruler.origin + ruler.unit * numbers.means
    means[:, list(ruler.cuts)] %= 360
    checks = []
    for k in np.flatnonzero(sizes.min(axis=0) > 0):
        mostly = found[:2, k] >= _MOSTLY * change[k]
        aspect = "centre" if mostly[0] else "spread" if mostly[1] else "shape"
        before, after = (means if mostly[0] else ruler.unit * numbers.spreads)[:, k].tolist()
        values = None if aspect == "shape" else (before, after)
        bounds = float(change[k]), float(min(low[k], change[k])), float(high[k])
        checks.append(Check((lots.rows.names[ruler.positions[k]],), aspect, *bounds, values))
    return checks


def _least_ratio(ratio: Floats, error: Floats, divisor_error: Floats, errors: float) -> Floats:
    """Fieller's bound: the least d with (ratio − d)² ≤ errors²·(error² + d²·divisor_error²)."""
    ratio = np.maximum(ratio, 0)
    surplus = np.maximum(ratio**2 - (errors * error) ** 2, 0)
    return np.asarray(surplus / (ratio + errors * np.sqrt(error**2 + surplus * divisor_error**2)))
