"""The views of the adaptive independence test, and what each is worth beforehand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from meanmap.data.sample import Sample
from meanmap.inference.independence.statistics import BlockStatistic, Matchings
from meanmap.inference.independence.tables import tables
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Use
from meanmap.nulls.adaptive import View, reduce_runs, shared_weight
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.blocks import Blocks
from meanmap.views.columns import SHARES, ColumnFeatures
from meanmap.views.geometry import Geometry, Spacing, at_rung, scale_in_words
from meanmap.views.kernels import FeatureKernel, on_columns
from meanmap.views.ranks import CENTRE, MISSING, SPREAD

PairView: TypeAlias = View[Matchings]
Describe: TypeAlias = Callable[[int], tuple[str, Any]]

WEIGHTS = {"ladder": 0.27, "smooth": 0.28, "pairs": 0.22, "columns": 0.13, "linear": 0.1, "strata": 0.5}
_SMOOTH, _PARTNERS, _LINEAR = 32, 4, 32
_ALL_PAIRS, _MOST_PAIRS = 8192, 65_536
_OWN_STRATA = 12
_NOISE = 1e-5
"""Squared sums of products of standardised features, divided by the rows, are near 1."""


def ladder_view(statistic: BlockStatistic, kernels: Sequence[Automatic]) -> PairView:
    """A dependence of any kind, at some scale."""
    # The bias can dwarf the variation, which float32 would then lose.
    level = statistic(Matchings(np.arange(round(len(statistic.single) ** 0.5))[None]))
    return View(
        lambda draws: statistic(draws) - level,
        shared_weight(WEIGHTS["ladder"], 1 + (np.arange(len(statistic.noise)) == 0)),
        statistic.noise,
        lambda rung: (scale_in_words(rung), tuple(at_rung(kernel, rung) for kernel in kernels)),
        len(statistic.single),
        statistic.work,
    )


@dataclass(frozen=True)
class Portrait:
    """All features of one variable."""

    sample_names: Sample
    """The variable without rows."""
    columns: ColumnFeatures
    geometry: Geometry

    @classmethod
    def of(cls, sample: Sample, kernel: Automatic, spacing: Spacing) -> Portrait:
        smooth = int(np.clip(len(sample) // 6, 4, _SMOOTH))
        return cls(
            sample.take(slice(0)),
            ColumnFeatures.of(sample),
            Geometry.of(kernel, sample, spacing, smooth, 256),
        )

    def __call__(self, page: Sample) -> tuple[Floats, Floats, Floats]:
        """The features of each column; the whitened columns; and the density, then the smooth features."""
        placed = [each for _, each in self.geometry.tiles(page, Use(ranking=True))]
        smooth = [np.concat([each.density[:, 0, :1], each.smooth], axis=1) for each in placed]
        return self.columns(page), np.concat([each.linear[:, :_LINEAR] for each in placed]), np.concat(smooth)

    def leading(self, *aspects: int) -> Ints:
        return np.flatnonzero(np.isin(self.columns.aspect, aspects))

    def name(self, column: int) -> str:
        own = self.sample_names
        if own.width == 1:
            return own.label
        return repr(own.names[column]) if own.named else f"{own.label}[{own.names[column]}]"


@dataclass(frozen=True)
class _Products:
    """The pairs of feature matrices whose products the views need."""

    portraits: Sequence[Portrait]
    paired: tuple[Ints, Ints]

    def __call__(self, pages: list[Sample]) -> list[tuple[Floats, Floats]]:
        (x, x_linear, x_smooth), (y, y_linear, y_smooth) = (
            p(page) for p, page in zip(self.portraits, pages, strict=True)
        )
        return [
            (x_smooth, y_smooth),
            (x_linear, y_linear),
            (x[:, self.paired[0]], y[:, self.paired[1]]),
            (x, y_smooth[:, 1 : 1 + _PARTNERS]),
            (x_smooth[:, 1 : 1 + _PARTNERS], y),
        ]


@dataclass(frozen=True)
class FeatureViews:
    whole: list[PairView]
    by_column: list[PairView]
    subjects: Ints
    """For each member of the views in `by_column`, its column, counting those of x first."""
    chance: Floats
    """For each of them, about its statistic when there is no dependence."""


def feature_views(
    portraits: Sequence[Portrait], variables: Sequence[Sample], blocks: Blocks, strata: Ints | None
) -> FeatureViews:
    """Every view but the ladder, from one linear pass."""
    x, y = portraits
    paired = _paired_features(x, y)
    edges = _stratum_edges(blocks, strata)
    work = (
        sum(p.geometry.row_work + 20 * len(p.columns.column) for p in portraits)
        + len(paired[0]) * len(paired[1])
        + 1000
    )
    rows, by_stratum, total = blocks.rows.size, [], None
    for part in tables(_Products(portraits, paired), variables, blocks.rows, work, edges):
        by_stratum.append(part[0].centred(blocks)[:, :9, :9])
        total = part if total is None else [a + b for a, b in zip(total, part, strict=True)]
    assert total is not None
    smooth, linear, pairs, of_x, of_y = (table.centred(blocks) / np.float32(rows**0.5) for table in total)
    whole = [_smooth_view(smooth, x, y, WEIGHTS["smooth"], "")]
    if edges is not None:
        apart = (
            np.stack(by_stratum, axis=1)
            / np.sqrt(np.diff(edges) * len(blocks)).astype(np.float32)[:, None, None]
        )
        whole.append(_smooth_view(apart, x, y, WEIGHTS["strata"], ", which differs between strata"))
    if linear[0].size > 1:
        kernels = tuple(FeatureKernel(p.geometry, "linear", 0, _LINEAR) for p in portraits)
        whole.append(
            _view(
                linear,
                lambda s: s.sum(axis=(0, 1))[None],
                np.array([WEIGHTS["linear"]]),
                lambda _: ("a linear relation", kernels),
            )
        )
    by_column, subjects, chance = [], [], []
    for side, table in enumerate((of_x, of_y.swapaxes(1, 2))):
        if table.size:
            by_column.append(_column_view(table, portraits, side))
            columns = portraits[side].columns
            subjects.append(columns.column[columns.members] + side * x.sample_names.width)
            chance.append(np.diff(columns.members, append=len(columns.column)) * table.shape[2])
    if pairs.size:
        by_column.append(_pair_view(pairs, x, y, paired))
        subjects += [x.columns.column[paired[0]], y.columns.column[paired[1]] + x.sample_names.width]
        chance.append(np.repeat([1 + 1.5 * np.log(len(each)) for each in paired[::-1]], pairs.shape[1:]))
    return FeatureViews(
        whole, by_column, *(np.concat([np.zeros(0, np.intp), *each]) for each in (subjects, chance))
    )


def _paired_features(x: Portrait, y: Portrait) -> tuple[Ints, Ints]:
    """Centres and spreads if their pairs are few, else centres, and none of very wide variables."""
    for aspects, most in (((CENTRE, SPREAD, SHARES, MISSING), _ALL_PAIRS), ((CENTRE, SHARES), _MOST_PAIRS)):
        left, right = x.leading(*aspects), y.leading(*aspects)
        if len(left) * len(right) <= most:
            return left, right
    return x.leading(), y.leading()


def _stratum_edges(blocks: Blocks, strata: Ints | None) -> Ints | None:
    """Where the positions of each stratum start, if there are a few strata and no position mixes them."""
    if strata is None or blocks.classes.any():
        return None
    starts = np.flatnonzero(np.diff(strata[blocks.rows[0]], prepend=-1))
    return np.append(starts, blocks.rows.shape[1]) if 1 < len(starts) <= _OWN_STRATA else None


def _view(
    table: Floats, combine: Callable[[Floats], Floats], weights: Floats, describe: Describe
) -> PairView:
    """`combine` takes the squared sums of products, in the shape of a meeting's table, with draws last."""
    flat = np.ascontiguousarray(table.reshape(len(table), -1), np.float32)

    def statistics(draws: Matchings) -> Floats:
        squares = np.square((draws.mask @ flat).T, order="C")
        return combine(squares.reshape(*table.shape[1:], squares.shape[1]))

    return View(statistics, weights, _NOISE, describe, flat.shape[1], 8 * flat.shape[1])


def _smooth_view(table: Floats, x: Portrait, y: Portrait, weight: float, suffix: str) -> PairView:
    """A relation between smooth functions of all columns, or one that shows in how unusual a row is."""
    down, across = table.shape[-2:]
    counts = [(2, 2), (4, 4), (8, 8), (16, 16), (32, 32), (1, 8), (8, 1), (2, 16), (16, 2), (4, 32), (32, 4)]
    density = (0, 1)
    wanted = [(density, density), (density, (1, min(9, across))), ((1, min(9, down)), density)]
    wanted += [((1, min(1 + a, down)), (1, min(1 + b, across))) for a, b in counts]
    spans = list(dict.fromkeys(wanted))
    adder = np.zeros((len(spans), *table.shape[1:]), np.float32)
    for member, (left, right) in enumerate(spans):
        adder[member, ..., slice(*left), slice(*right)] = 1
    adder = adder.reshape(len(spans), -1)

    def describe(member: int) -> tuple[str, Any]:
        kernels = tuple(
            FeatureKernel(portrait.geometry, "smooth", 0, stop - 1)
            if start
            else FeatureKernel(portrait.geometry, "density", 0, 1)
            for portrait, (start, stop) in zip((x, y), spans[member], strict=True)
        )
        smooth = all(start for start, _ in spans[member])
        return ("a smooth relation" if smooth else "a relation with how unusual a row is") + suffix, kernels

    return _view(
        table,
        lambda squares: adder @ squares.reshape(adder.shape[1], -1),
        shared_weight(weight, np.ones(len(spans))),
        describe,
    )


def _column_view(table: Floats, portraits: Sequence[Portrait], side: int) -> PairView:
    """One column of many against the whole other variable."""
    own, other = portraits[side], portraits[1 - side]
    starts = own.columns.members

    def describe(member: int) -> tuple[str, Any]:
        column = own.columns.column[starts[member]]
        kernels = on_columns(own.sample_names, [column]), other.geometry.kernel
        return f"the relation of {own.name(column)} with {other.sample_names.label}", kernels[:: 1 - 2 * side]

    weights = shared_weight(WEIGHTS["columns"] / 2, np.ones(len(starts)))
    return _view(table, lambda squares: reduce_runs(np.add, squares.sum(axis=1), starts), weights, describe)


def _pair_view(table: Floats, x: Portrait, y: Portrait, paired: tuple[Ints, Ints]) -> PairView:
    """One pair of columns among many. A member is a feature with its strongest partner."""
    g = round(len(table) ** 0.5)
    observed = abs(table[:: g + 1].sum(axis=0))

    def describe(member: int) -> tuple[str, Any]:
        wide = member - len(observed)
        i, j = (member, observed[member].argmax()) if wide < 0 else (observed[:, wide].argmax(), wide)
        a, b = x.columns.column[paired[0][i]], y.columns.column[paired[1][j]]
        return f"the relation of {x.name(a)} with {y.name(b)}", (
            on_columns(x.sample_names, [a]),
            on_columns(y.sample_names, [b]),
        )

    aspects = np.concat([x.columns.aspect[paired[0]], y.columns.aspect[paired[1]]])
    weights = shared_weight(WEIGHTS["pairs"], np.where(aspects == CENTRE, 2, 1))
    return _view(
        table, lambda squares: np.concat([squares.max(axis=1), squares.max(axis=0)]), weights, describe
    )
