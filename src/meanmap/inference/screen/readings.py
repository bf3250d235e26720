"""Each way to read a column against the target, and their evidence together.

A column is read by its values. Whole numbers that recur are read as categories too, a column with gaps by
whether it is missing, and a series by its steps. The readings share the level by Bonferroni's rule.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.ties import recurring_whole_numbers
from meanmap.engine.pages import over_pages
from meanmap.inference.independence.basis import Conditions
from meanmap.inference.independence.conditions import are_levels, combinations
from meanmap.inference.independence.regression import Regression
from meanmap.inference.independence.residuals import uncorrelated
from meanmap.inference.screen.cells import Cells, is_ordered, steps
from meanmap.inference.screen.evidence import Tables
from meanmap.inference.screen.inflation import group_inflation, series_inflation, slowest_band
from meanmap.inference.screen.inputs import Screened
from meanmap.kernels.automatic import rounding
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.structure import Structure

WEIGHTS = {"values": 1.0, "steps": 1.0, "missing values": 0.4, "categories": 0.25}
"""What each reading is worth beforehand."""
_PAGE_CELLS, _PAGE_COLUMNS = 2**19, 256
_SPANNED_VALUES = 8
"""The smooth features of a number tell so many values apart already."""
_UNDERSMOOTHING = 1e4


@dataclass(frozen=True)
class Evidence:
    """An entry for each column."""

    pvalues: Floats
    effects: Floats
    readings: list[str]

    def weaker(self, other: Evidence) -> Evidence:
        return replace(self, pvalues=np.maximum(self.pvalues, other.pvalues))


@dataclass(frozen=True)
class Target:
    """One reading of the target, and all that is known of the rows."""

    cells: Cells
    structure: Structure
    regression: Regression | None

    @property
    def plain(self) -> bool:
        return self.regression is None and self.structure.kind != "series" and self.structure.units is None

    @cached_property
    def by_row(self) -> Floats:
        return self._features(self.cells)

    @cached_property
    def _retained(self) -> float:
        """Conditions that differ between groups use up some of them."""
        return 1.0 if self.regression is None else max(self.regression.retained(self._penalty), 1e-3)

    @cached_property
    def _penalty(self) -> float:
        assert self.regression is not None
        return self.regression.fit(self.cells.by_row()[0], _UNDERSMOOTHING).penalty

    def _features(self, cells: Cells) -> Floats:
        """(columns, rows, features). Given conditions, they are what those leave, at unit length."""
        features = cells.by_row()
        if self.regression is None:
            return features
        flat = np.hstack(features)
        left = self.regression.residuals(flat, self._penalty)
        left *= np.einsum("if,if->f", left, left) > 1e-6 * len(left)
        return uncorrelated(left.reshape(len(left), len(features), -1).swapaxes(0, 1))

    def against(self, cells: Cells) -> Floats:
        """(2, columns): p-values and effects."""
        tables = Tables.of(cells.tables(self.cells), (cells.ordered, self.cells.ordered))
        if self.plain:
            return np.stack([tables.pvalues(), tables.effects()])
        own, tested = self._features(cells), tables
        if self.regression is not None:
            (theirs,), freedom = self.by_row, self.regression.freedom_left(self._penalty)
            scale = np.sqrt(freedom / np.maximum(tables.rows - 1, 1))[:, None, None]
            tables = replace(tables, correlations=own.mT @ theirs * scale, counted=False)
            # Where both vary most in the same rows, as rare values do, their products vary more.
            variances = len(theirs) * np.square(own).mT @ np.square(theirs)
            tested = replace(tables, correlations=tables.correlations / np.sqrt(variances.clip(1)))
        return np.stack([tested.pvalues(self._inflation(own)), tables.effects()])

    def _inflation(self, own: Floats) -> Floats | None:
        if self.structure.kind == "series":
            return series_inflation(own, self.by_row, slowest_band(self.cells.codes[0]))
        if self.structure.units is None:
            return None
        return 1 + (group_inflation(own, self.by_row, self.structure.units) - 1) / self._retained


def evidence(screened: Screened, structure: Structure) -> Evidence:
    data, outcome, given = screened.table, screened.outcome, screened.conditions
    if structure.time is not None:
        order = np.argsort(structure.time, kind="stable")
        data, outcome, given = data.take(order), outcome.take(order), given and given.take(order)
        structure = replace(structure.take(order), time=None)
    regression = _regression(given, structure, len(data))
    least, effects, total = np.full(data.width, np.inf), np.zeros(data.width), np.zeros(data.width)
    leading = np.full(data.width, "values", object)
    for name, weight, columns, cells, target in _readings(data, outcome, structure, regression):
        pvalues, own = _examined(columns, cells, target)
        total[columns] += weight
        better = pvalues / weight < least[columns]
        won = columns[better]
        least[won], leading[won] = pvalues[better] / weight, name
        effects[won] = np.maximum(effects[won], own[better] * (name != "steps"))
    return Evidence(np.minimum(least * total, 1), effects, leading.tolist())


def _regression(given: Sample | None, structure: Structure, count: int) -> Regression | None:
    """Conditions whose combinations all recur are strata, which spares modelling them."""
    if given is None:
        return None if structure.strata is None else Regression(Conditions.none(count), structure)
    conditions = Conditions.of(given)
    if are_levels(given) and 2 * (levels := combinations(given)).max() < count:
        conditions = replace(Conditions.none(count), categories=(levels,))
    return Regression(conditions, structure)


def _readings(
    data: Sample, outcome: Sample, structure: Structure, regression: Regression | None
) -> Iterator[tuple[str, float, Ints, Callable[[Ints], Cells], Target]]:
    """Each one's name and weight, the columns that it applies to, their cells, and the target."""
    only, tolerance = np.zeros(1, np.intp), rounding(data)
    target = Target(Cells.of(outcome, only, rounding(outcome)), structure, regression)
    ordered = np.array([is_ordered(data, j) for j in range(data.width)])
    kinds = np.flatnonzero(ordered), np.flatnonzero(~ordered)
    gappy = np.flatnonzero((data.gaps > 0) & (data.gaps < len(data)))
    forms: list[tuple[str, Ints, Callable[[Ints], Cells]]] = [
        *(("values", columns, partial(Cells.of, data, tolerance=tolerance)) for columns in kinds),
        ("missing values", gappy, lambda page: Cells.of_gaps(data.host[:, page].T)),
        ("categories", _coded(data), lambda page: Cells.of_codes(data.host[:, page].T)),
    ]
    yield from ((name, WEIGHTS[name], columns, cells, target) for name, columns, cells in forms)
    if len(_coded(outcome)):
        coded, share = replace(target, cells=Cells.of_codes(outcome.host.T)), WEIGHTS["categories"]
        for name, columns, cells in forms:
            yield "categories" if name == "values" else name, share * WEIGHTS[name], columns, cells, coded
    if structure.kind == "series" and regression is None:
        # Slow waves hold few independent rows, whereas steps hold many. They round as their values do.
        moves = partial(Cells.of, steps(data), tolerance=tolerance)
        target = replace(target, cells=Cells.of(steps(outcome), only, rounding(outcome)))
        yield from (("steps", WEIGHTS["steps"], columns, moves, target) for columns in kinds)


def _coded(sample: Sample) -> Ints:
    """The numbers that may be codes, of more levels than their smooth features tell apart."""
    whole = np.flatnonzero(recurring_whole_numbers(sample.host))
    many = (j for j in whole if len(np.unique(sample.host[:, j])) > _SPANNED_VALUES)
    return np.array([j for j in many if sample.kind(j) == "number"], np.intp)


def _examined(columns: Ints, cells: Callable[[Ints], Cells], target: Target) -> Floats:
    if not len(columns):
        return np.zeros((2, 0))
    count, cost = target.cells.codes.shape[1], 1 if target.plain else 8
    side = int(np.clip(_PAGE_CELLS // (count * cost), 1, _PAGE_COLUMNS))
    work = len(columns) * (200.0 * count * cost + 1e5)
    return np.hstack([*over_pages(lambda cut: target.against(cells(columns[cut])), len(columns), side, work)])
