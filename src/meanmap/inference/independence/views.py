"""The views of the adaptive independence test, and what each is worth beforehand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from meanmap.inference.independence.correlations import Correlations
from meanmap.inference.independence.features import Features, Related
from meanmap.inference.independence.statistics import BlockStatistic, Matchings
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel
from meanmap.nulls.adaptive import View, reduce_runs, shared_weight
from meanmap.primitives.arrays import Floats, Ints
from meanmap.views.base import on_columns
from meanmap.views.ranks import CENTRE
from meanmap.views.space import at_rung, scale_in_words

Describe: TypeAlias = Callable[[int], tuple[str, Any]]

WEIGHTS = {"ladder": 0.27, "smooth": 0.28, "pairs": 0.22, "columns": 0.13, "linear": 0.1, "strata": 0.5}
_SPANS = [(2, 2), (4, 4), (8, 8), (16, 16), (32, 32), (1, 8), (8, 1), (2, 16), (16, 2), (4, 32), (32, 4)]
_MOST_MEMBERS = 1024
_NOISE = 1e-5
"""Beside squares that are near 1."""


def lone_view(
    statistic: Callable[[Any], Floats], noise: Floats | float, width: int, work: float, kernels: Any
) -> View[Any]:
    """The statistic of the kernels as they are, with no search."""
    return View(statistic, np.ones(1), noise, lambda _: (scale_in_words(0), kernels), width, work)


def ladder_view(statistic: BlockStatistic, kernels: Sequence[Kernel]) -> View[Matchings]:
    """A dependence of any kind, at some scale. The widest count least, as other views see what they do."""
    automatic = [kernel for kernel in kernels if isinstance(kernel, Automatic)]
    # The bias can dwarf the variation, which float32 would then lose.
    level = statistic(Matchings(np.arange(round(len(statistic.single) ** 0.5))[None]))
    return View(
        lambda draws: statistic(draws) - level,
        shared_weight(WEIGHTS["ladder"], (1 + np.arange(len(statistic.noise))) ** 2),
        statistic.noise,
        lambda rung: (scale_in_words(rung), tuple(at_rung(kernel, rung) for kernel in automatic)),
        len(statistic.single),
        statistic.work,
    )


def whole_views(related: Related) -> list[View[Any]]:
    """Those that look at all columns of both variables."""
    x, y = related.x, related.y
    views = [_smooth_view(related.smooth, x, y, WEIGHTS["smooth"], 1)]
    if related.by_stratum.observed.size:
        views.append(_smooth_view(related.by_stratum, x, y, WEIGHTS["strata"], related.strata))
    if related.linear.observed.size > 1:
        seen = "a linear relation", (x.kernel_of("linear"), y.kernel_of("linear"))
        weights = np.array([WEIGHTS["linear"]])
        views.append(
            view_of(related.linear, lambda each: each.sum(axis=(0, 1))[None], weights, lambda _: seen)
        )
    return views


@dataclass(frozen=True)
class ColumnView:
    view: View[Any]
    subjects: Ints
    """For each member, its column, counting those of x first."""
    squares: Floats
    """For each member, its sum of squared correlations."""
    chance: Floats
    """For each member, about its statistic when there is no dependence."""

    def searched(self) -> View[Any]:
        """Very many members count by their strongest alone, which spares fitting a curve to each."""
        view, chance = self.view, self.chance.astype(np.float32)[:, None]
        if len(chance) <= _MOST_MEMBERS:
            return view

        def strongest(draws: Any) -> Floats:
            # The root of a χ² has about the same spread whatever its degrees of freedom.
            return np.asarray((np.sqrt(view.statistics(draws)) - np.sqrt(chance)).max(axis=0, keepdims=True))

        best = int(np.argmax(self.squares / np.sqrt(self.chance)))
        weights = view.weights.sum(keepdims=True)
        return replace(view, statistics=strongest, weights=weights, describe=lambda _: view.describe(best))


def column_views(related: Related) -> list[ColumnView]:
    """Those whose members each look at one column."""
    sides = (related.of_x, related.of_y)
    views = [_column_view(own, related, side) for side, own in enumerate(sides) if own.observed.size]
    return [*views, _pair_view(related)] if related.pairs.observed.size else views


def view_of(
    correlations: Correlations, combine: Callable[[Floats], Floats], weights: Floats, describe: Describe
) -> View[Any]:
    """`combine` takes the squares, as (features of x, features of y, draws), to those of the members."""
    shape, size = correlations.observed.shape, correlations.observed.size

    def statistics(draws: Any) -> Floats:
        return combine(correlations.squares(draws).reshape(*shape, -1))

    return View(statistics, weights, _NOISE, describe, size, correlations.work)


def span_view(
    correlations: Correlations, members: Sequence[Any], weights: Floats, describe: Describe
) -> View[Any]:
    """Each member adds up the squares where its mask, in the shape of the correlations, is true."""
    adder = np.reshape(members, (len(members), -1)).astype(np.float32)
    return view_of(correlations, lambda each: adder @ each.reshape(adder.shape[1], -1), weights, describe)


def _smooth_view(own: Correlations, x: Features, y: Features, weight: float, strata: int) -> View[Any]:
    """A relation between smooth functions of all columns, or one that shows in how unusual a row is.

    Feature 0 is the density. The features of x come once for each of the `strata`.
    """
    down, across = len(own.observed) // strata, own.observed.shape[1]
    density = (0, 1)
    wanted = [(density, density), (density, (1, min(9, across))), ((1, min(9, down)), density)]
    wanted += [((1, min(1 + a, down)), (1, min(1 + b, across))) for a, b in _SPANS]
    spans = list(dict.fromkeys(wanted))
    members = np.zeros((len(spans), strata, down, across), bool)
    for member, (left, right) in zip(members, spans, strict=True):
        member[:, slice(*left), slice(*right)] = True

    def describe(member: int) -> tuple[str, Any]:
        kernels = tuple(
            features.kernel_of("smooth", stop - 1) if start else features.kernel_of("density", 1)
            for features, (start, stop) in zip((x, y), spans[member], strict=True)
        )
        smooth = all(start for start, _ in spans[member])
        words = "a smooth relation" if smooth else "a relation with how unusual a row is"
        return words + ", which differs between strata" * (strata > 1), kernels

    return span_view(own, list(members), shared_weight(weight, np.ones(len(spans))), describe)


def _column_view(correlations: Correlations, related: Related, side: int) -> ColumnView:
    """One column of many against the whole other variable."""
    own, other = (related.y, related.x) if side else (related.x, related.y)
    column, aspect = own.column[related.alone[side]], own.aspect[related.alone[side]]
    starts = np.flatnonzero((np.diff(column, prepend=-1) != 0) | (np.diff(aspect, prepend=-1) != 0))

    def combine(squares: Floats) -> Floats:
        return reduce_runs(np.add, squares.sum(axis=1 - side), starts)

    def describe(member: int) -> tuple[str, Any]:
        j = column[starts[member]]
        kernels = on_columns(own.schema, [j]), other.encoder.kernel
        return f"the relation of {own.name(j)} with {other.schema.label}", kernels[:: 1 - 2 * side]

    weights = shared_weight(WEIGHTS["columns"] / 2, np.ones(len(starts)))
    return ColumnView(
        view_of(correlations, combine, weights, describe),
        column[starts] + side * related.x.schema.width,
        combine(correlations.observed**2),
        np.diff(starts, append=len(column)) * correlations.observed.shape[1 - side],
    )


def _pair_view(related: Related) -> ColumnView:
    """One pair of columns among many. A member is a feature with its strongest partner."""
    x, y, (left, right) = related.x, related.y, related.paired
    observed = related.pairs.observed**2

    def combine(squares: Floats) -> Floats:
        return np.concat([squares.max(axis=1), squares.max(axis=0)])

    def describe(member: int) -> tuple[str, Any]:
        wide = member - len(observed)
        i, j = (member, observed[member].argmax()) if wide < 0 else (observed[:, wide].argmax(), wide)
        a, b = x.column[left[i]], y.column[right[j]]
        kernels = on_columns(x.schema, [a]), on_columns(y.schema, [b])
        return f"the relation of {x.name(a)} with {y.name(b)}", kernels

    aspects = np.concat([x.aspect[left], y.aspect[right]])
    weights = shared_weight(WEIGHTS["pairs"], np.where(aspects == CENTRE, 2, 1))
    view = view_of(related.pairs, combine, weights, describe)
    if related.pairs.strongest:
        view = replace(view, statistics=related.pairs.strongest, width=len(weights))
    return ColumnView(
        view,
        np.concat([x.column[left], y.column[right] + x.schema.width]),
        combine(observed),
        np.repeat(1 + 1.5 * np.log(observed.shape[::-1]), observed.shape),
    )
