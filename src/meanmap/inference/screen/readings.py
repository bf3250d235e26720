"""Each way to read a column against the target, and their evidence together.

A column is read by its values. Whole numbers that recur are read as categories too, a column with gaps by
whether it is missing, and a series by its steps. The readings share the level by Bonferroni's rule.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.ties import recurring_whole_numbers
from meanmap.engine.pages import over_pages
from meanmap.inference.independence.basis import Conditions
from meanmap.inference.independence.conditions import are_levels, combinations
from meanmap.inference.independence.regression import Regression
from meanmap.inference.screen.cells import Cells, is_ordered, steps
from meanmap.inference.screen.inputs import Screened
from meanmap.inference.screen.target import Target
from meanmap.kernels.automatic import rounding
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.drift import drifting
from meanmap.rows.structure import Structure
from meanmap.rows.trend import is_clock, trend_pvalues

WEIGHTS = {"values": 1.0, "steps": 1.0, "trend": 1.0, "missing values": 0.4, "categories": 0.25}
"""What each reading is worth beforehand."""
_PAGE_CELLS, _PAGE_COLUMNS = 2**19, 256
_SPANNED_VALUES = 8
"""The smooth features of a number tell so many values apart already."""


@dataclass(frozen=True)
class Evidence:
    """An entry for each column."""

    pvalues: Floats
    effects: Floats
    readings: list[str]

    def weaker(self, other: Evidence) -> Evidence:
        return replace(self, pvalues=np.maximum(self.pvalues, other.pvalues))


def evidence(screened: Screened, structure: Structure) -> Evidence:
    data, outcome, given = screened.table, screened.outcome, screened.conditions
    if structure.time is not None:
        order = np.argsort(structure.time, kind="stable")
        data, outcome, given = data.take(order), outcome.take(order), given and given.take(order)
        structure = replace(structure.take(order), time=None)
    regression = _regression(given, structure, [outcome, data])
    least, effects, total = np.full(data.width, np.inf), np.zeros(data.width), np.zeros(data.width)
    leading = np.full(data.width, "values", object)
    for name, weight, columns, (pvalues, own) in _readings(data, outcome, structure, regression):
        total[columns] += weight
        better = pvalues / weight < least[columns]
        won = columns[better]
        least[won], leading[won] = pvalues[better] / weight, name
        effects[won] = np.maximum(effects[won], own[better] * (name != "steps"))
    return Evidence(np.minimum(least * total, 1), effects, leading.tolist())


def _regression(given: Sample | None, structure: Structure, variables: list[Sample]) -> Regression | None:
    """Conditions whose combinations all recur are strata, which spares modelling them."""
    if given is None and structure.strata is None:
        return None
    conditions = Conditions.none(len(variables[0]))
    if given and are_levels(given) and 2 * (levels := combinations(given)).max() < len(given):
        conditions = replace(conditions, categories=(levels,))
    elif given:
        conditions = Conditions.of(given)
    return Regression(conditions, structure, drift=bool(drifting(variables, structure)))


def _readings(
    data: Sample, outcome: Sample, structure: Structure, regression: Regression | None
) -> Iterator[tuple[str, float, Ints, Floats]]:
    """Each one's name and weight, the columns that it applies to, and their p-values and effects."""
    only, tolerance = np.zeros(1, np.intp), rounding(data)
    ordered = np.array([is_ordered(data, j) for j in range(data.width)])
    kinds = np.flatnonzero(ordered), np.flatnonzero(~ordered)
    gappy = np.flatnonzero((data.gaps > 0) & (data.gaps < len(data)))
    forms: list[tuple[str, Ints, Callable[[Ints], Cells]]] = [
        *(("values", columns, partial(Cells.of, data, tolerance=tolerance)) for columns in kinds),
        ("missing values", gappy, lambda page: Cells.of_gaps(data.host[:, page].T)),
        ("categories", _coded(data), lambda page: Cells.of_codes(data.host[:, page].T)),
    ]
    target = Target.of(Cells.of(outcome, only, rounding(outcome)), outcome, structure, regression)
    for name, columns, cells in forms:
        yield name, WEIGHTS[name], columns, _examined(columns, cells, target)
    if len(_coded(outcome)):
        target = Target.of(Cells.of_codes(outcome.host.T), outcome, structure, regression)
        for name, columns, cells in forms:
            weight = WEIGHTS["categories"] * WEIGHTS[name]
            yield (
                "categories" if name == "values" else name,
                weight,
                columns,
                _examined(columns, cells, target),
            )
    if structure.kind != "series" or regression is not None:
        return
    every = np.arange(data.width)
    if is_clock(outcome, structure):
        yield (
            "trend",
            WEIGHTS["trend"],
            every,
            np.stack([trend_pvalues(data, structure), np.zeros(data.width)]),
        )
    else:
        # Slow waves hold few independent rows, whereas steps hold many. They round as their values do.
        moves = partial(Cells.of, steps(data), tolerance=tolerance)
        target = Target(Cells.of(steps(outcome), only, rounding(outcome)), structure, directions=True)
        yield "steps", WEIGHTS["steps"], every, _examined(every, moves, target)


def _coded(sample: Sample) -> Ints:
    """The numbers that may be codes, of more levels than their smooth features tell apart."""
    whole = np.flatnonzero(recurring_whole_numbers(sample.host)).tolist()
    many = (j for j in whole if len(np.unique(sample.host[:, j])) > _SPANNED_VALUES)
    return np.array([j for j in many if sample.kind(j) == "number"], np.intp)


def _examined(columns: Ints, cells: Callable[[Ints], Cells], target: Target) -> Floats:
    if not len(columns):
        return np.zeros((2, 0))
    count, cost = target.cells.codes.shape[1], 1 if target.plain else 8
    side = int(np.clip(_PAGE_CELLS // (count * cost), 1, _PAGE_COLUMNS))
    work = len(columns) * (200.0 * count * cost + 1e5)
    return np.hstack([*over_pages(lambda cut: target.against(cells(columns[cut])), len(columns), side, work)])
