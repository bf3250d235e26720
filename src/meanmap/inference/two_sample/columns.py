"""Which columns changed, by how much, and what that is in their own units."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from meanmap.data.sample import Kind, Name, Sample
from meanmap.data.summaries import evenly
from meanmap.engine.paging import feature_sums
from meanmap.engine.tiles import stripes
from meanmap.inference.two_sample.views import sample_view
from meanmap.nulls.adaptive import Panel
from meanmap.options import Options
from meanmap.primitives.arrays import Floats
from meanmap.rows.partition import Partition
from meanmap.rows.structure import places_within
from meanmap.views.columns import ASPECTS, SHARES, ColumnFeatures
from meanmap.views.marginal import ColumnView
from meanmap.views.ranks import CENTRE, MISSING

MOST_COLUMN_DRAWS = 19_999
_DESCRIBED_CELLS, _DESCRIBED_ROWS = 4_000_000, 5_000
_DESCRIBED_LEVELS = 50


@dataclass(frozen=True)
class ColumnChange:
    """One column. Each tuple has an entry for each sample."""

    name: Name
    kind: str
    pvalue: float
    """Adjusted: the chance of any false alarm among all columns is at most the level used."""
    effect: float
    """The distance between the samples in the column's rank scores. A shift of 0.2 spreads gives 0.2."""
    interval: tuple[float, float]
    """An approximate 95% interval for `effect`."""
    aspect: str
    """Where the evidence is strongest: "centre", "spread", "shape", "shares" or "missing values"."""
    missing: tuple[float, ...]
    centre: tuple[float, ...] = ()
    """The median, or the mean direction of an angle."""
    mean: tuple[float, ...] = ()
    spread: tuple[float, ...] = ()
    """The standard deviation, which is circular for an angle."""
    shares: dict[Any, tuple[float, ...]] | None = None
    """For categories, those that moved most."""


def column_changes(
    pooled: Sample, sizes: tuple[int, ...], bins: Partition, options: Options, periods: Mapping[Name, float]
) -> dict[Name, ColumnChange]:
    """Columns with `periods` are angles, which are described in their own units."""
    degree = np.array([periods.get(name, 360) for name in pooled.names]) / 360
    if periods:
        angles: dict[int, Kind] = dict.fromkeys(map(pooled.position, periods), "angle")
        pooled = replace(pooled, values=pooled.host / degree, kinds={**pooled.kinds, **angles})
    features = ColumnFeatures.of(pooled)
    pvalues: Floats = np.ones(pooled.width)
    effects: Floats = np.zeros((3, pooled.width))
    aspects = np.full(pooled.width, CENTRE)
    if len(features.column):
        sums = feature_sums(
            partial(_tiles, features),
            pooled,
            bins.labels,
            len(bins),
            10 * len(features.column),
            weights=bins.weights,
        )[0]
        options = replace(options, n_resamples=min(options.n_resamples, MOST_COLUMN_DRAWS))
        panel = Panel(
            [sample_view(ColumnView(features), sums, bins, lambda _: ("", None))],
            bins.arrange,
            bins.group,
            options,
        )
        column, aspect = features.column[features.members], features.aspect[features.members]
        pvalues = panel.adjusted_pvalues(column, features.member_shares, pooled.width)
        weakest_first = np.argsort(panel.evidence(bins.group.given)[:, 0])
        aspects[column[weakest_first]] = aspect[weakest_first]
        effects = _effects(sums, bins, features, pooled.width)
    shown = [
        evenly(size, max(_DESCRIBED_ROWS, _DESCRIBED_CELLS // pooled.width // len(sizes))) for size in sizes
    ]
    rows = pooled.take(
        np.concat([own + start for own, start in zip(shown, np.cumsum(sizes) - sizes, strict=True)])
    )
    parts = np.split(rows.host.T.copy(), np.cumsum([len(own) for own in shown])[:-1], axis=1)
    return {
        pooled.names[j]: ColumnChange(
            pooled.names[j],
            pooled.kind(j),
            float(pvalues[j]),
            float(effects[0, j]),
            (float(effects[1, j]), float(effects[2, j])),
            ASPECTS[SHARES if j in pooled.levels else aspects[j]],
            tuple(float(np.isnan(part[j]).mean()) for part in parts),
            **_in_own_units(pooled, j, [part[j][~np.isnan(part[j])] for part in parts], degree[j]),
        )
        for j in np.lexsort([-effects[0], pvalues]).tolist()
    }


def _tiles(features: ColumnFeatures, page: Sample) -> Iterator[tuple[slice, Floats]]:
    return ((cut, features(page.take(cut))) for cut in stripes(len(page), 2048))


def _effects(sums: Floats, bins: Partition, features: ColumnFeatures, width: int) -> Floats:
    """(3, columns): each effect, and the ends of its interval. The noise is judged from the bins."""
    centred = bins.centred(sums)
    samples = len(bins.sample_sizes)
    members = (bins.owners == np.arange(samples)[:, None]).astype(np.float64)
    means = members @ centred / bins.sample_sizes[:, None]
    between = bins.sample_sizes @ means**2
    noise = (
        (1 / bins.sizes)
        @ (centred - bins.sizes[:, None] * means[bins.owners]) ** 2
        / max(len(bins) - samples, 1)
    )
    # With nearly as many rank scores as rows, chance would account for any difference.
    counted = (features.aspect >= MISSING) | (places_within(features.column) < max(bins.sizes.sum() // 5, 1))
    counted &= (features.aspect != SHARES) | ~np.isin(features.column, features.numeric)
    between, noise = between * counted, noise * counted
    worst, leading = np.zeros(width), np.zeros(width)
    np.maximum.at(worst, features.column, noise)
    np.maximum.at(leading, features.column, between / bins.sizes.sum())
    found, chance = (np.bincount(features.column, each, width) for each in (between, noise * (samples - 1)))
    reach = np.array([[0], [-1.96], [1.96]]) * np.sqrt(worst)
    squares = np.maximum(np.sqrt(found) + reach, 0) ** 2 - chance + worst * (reach != 0)
    # The features have unit variance over all rows, of which the difference itself is a part.
    within = np.maximum(1 - leading, 0.05)
    weight = max(bins.compared_balance, 1e-9) ** 2 / bins.balance
    effects = np.sqrt(np.maximum(squares, 0) / within / weight)
    return np.stack([effects[0], effects[:2].min(axis=0), effects.max(axis=0)])


def _in_own_units(pooled: Sample, j: int, parts: list[Floats], degree: float) -> dict[str, Any]:
    if j in pooled.levels:
        levels = pooled.levels[j]
        shares = np.array(
            [np.bincount(part.astype(np.intp), minlength=len(levels)) / max(len(part), 1) for part in parts]
        )
        moved = np.argsort(-np.ptp(shares, axis=0), kind="stable")[:_DESCRIBED_LEVELS]
        name = str if pooled.kind(j) == "object" else lambda level: level
        return {
            "shares": {name(levels[i]): tuple(shares[:, i].tolist()) for i in moved if shares[:, i].any()}
        }
    summarise = partial(_circular, degree) if pooled.kind(j) == "angle" else _linear
    centre, mean, spread = zip(
        *(summarise(part) if len(part) else (np.nan,) * 3 for part in parts), strict=True
    )
    return {"centre": centre, "mean": mean, "spread": spread}


def _linear(values: Floats) -> tuple[float, float, float]:
    unit = float(abs(values).max()) or 1.0  # squares of huge values would overflow
    spread = float((values / unit).std(ddof=len(values) > 1)) * unit
    return 2 * float(np.median(values / 2)), float((values / unit).mean()) * unit, spread


def _circular(degree: float, degrees: Floats) -> tuple[float, float, float]:
    """In units of which `degree` make one degree."""
    resultant = np.exp(1j * np.radians(degrees)).mean()
    direction = float(np.angle(resultant, deg=True) % 360 * degree)
    spread = np.degrees(np.sqrt(-2 * np.log(np.clip(abs(resultant), 1e-12, 1))))
    return direction, direction, float(abs(spread) * degree)
