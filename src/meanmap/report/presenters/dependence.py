"""The result of a test of independence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from meanmap.data.sample import Sample
from meanmap.inference.results import TestResult
from meanmap.kernels import Automatic, Kernel
from meanmap.primitives.arrays import Floats, Ints
from meanmap.report.charts import MOST_SETS, Chart, Scatter, Sets, Variable
from meanmap.report.charts.variables import drawable, own_variable, rows_at, shown_rows, some_rows
from meanmap.report.functions import PAIRED_ROWS, pair_charts
from meanmap.report.presenters.test import NAMED, TestPresenter
from meanmap.report.words import column_label, series
from meanmap.rkhs.covariance import cross_covariance
from meanmap.rkhs.operator import Operator
from meanmap.views.base import FeatureKernel
from meanmap.views.space import at_rung

_GRID = 60


class Presenter(TestPresenter):
    finding = "Dependent"
    pattern = "a link"
    scale = "An effect is about the largest correlation of a function of the column with the other variable."
    column_verb = "take part"

    def claim(self) -> str:
        labels, given = self.result.labels, self.result.given
        labels = tuple(f"({label})" if ", " in label else label for label in labels)
        who = series(labels) if len(labels) <= NAMED else f"the {len(labels)} variables"
        how = "on each other" if len(labels) == 2 else "jointly"
        return f"{who} depend {how}, given {given}" if given else f"{who} depend {how}"

    def rows_used(self) -> str:
        return f"{self.result.sizes[0]:,}"

    def shown_columns(self, *, whole: bool) -> Sequence[Any]:
        columns = super().shown_columns(whole=whole)
        return columns if len(columns) > 2 else []

    def describe(self, column: Any) -> str:
        return f"in {column.variable}"

    def plain_lines(self, *, whole: bool) -> list[str]:
        if not self.found:
            return []
        columns = self.shown_columns(whole=whole)
        leading: dict[str, str] = {}
        for column in self.clear(columns):
            leading.setdefault(column.variable, column_label(column.name))
        if leading:
            return [f"The link is clearest in {series(list(leading.values()))}."]
        if columns:
            return ["No single column carries it."]
        if len(self.result.labels) > 2:
            return ["Some of them tell something about the others."]
        beyond = f", beyond what {self.result.given} tells" if self.result.given else ""
        return [f"Knowing one tells something about the other{beyond}."]

    def charts(self, columns: int) -> list[Chart]:
        return [*dependence_charts(self.result), *super().charts(columns)]


def dependence_charts(result: TestResult) -> list[Chart]:
    question: Any = result.question
    count = len(question.tables[0])
    rows = some_rows(count, PAIRED_ROWS)
    tables = [table.take(rows).on_host() for table in question.tables[: len(result.labels)]]
    leading = [_leading(result, table, index) for index, table in enumerate(tables)]
    strata, source = question.structure.strata, shown_rows(len(rows), count)
    planes = [
        Scatter(f"{y.label} against {x.label}", x, y, caption=f"A dot is a row.{source}")
        for x, y in combinations([each for each in leading if each][:3], 2)
    ]
    functions: list[Chart] = []
    if question.residuals is not None:
        functions = [_residuals(question.residuals, rows, result.labels)]
    elif strata is not None:
        # Functions of the pooled rows would show the very relation that the test takes out.
        planes = [_in_strata(plane, strata[rows], result.given) for plane in planes]
    elif len(tables) == 2:
        kernels = tuple(map(_drawn_kernel, result.view_kernel, result.kernel))
        covariance = cross_covariance(tables[0], tables[1], kernels)
        (f,), _, (g,) = covariance.svd(1)
        planes = [_on_witness(plane, covariance, tables) for plane in planes]
        functions = pair_charts(f, g, tables[0], tables[1])
    return [*planes, *functions]


def _leading(result: TestResult, table: Sample, index: int) -> Variable | None:
    """The variable's column with the strongest evidence."""
    kernel = result.kernel[index]
    read = set(kernel.reads(table).names)
    columns = [j for j in drawable(table, kernel) if table.names[j] in read]
    places = {name: place for place, name in enumerate(result.columns)} if len(columns) > 1 else {}

    def place(j: int) -> int:
        return places.get(f"{table.label}[{table.names[j]}]", places.get(table.names[j], len(places)))

    return own_variable(table, min(columns, key=place), kernel) if columns else None


def _in_strata(plane: Scatter, strata: Ints, given: str | None) -> Scatter:
    if strata.max() >= MOST_SETS:
        return replace(plane, caption=f"{plane.caption} The test compares rows only within their strata.")
    title = f"{plane.title}, coloured by {given or 'stratum'}"
    caption = f"{plane.caption} The test looks only within each colour."
    return replace(plane, title=title, sets=Sets((), strata.astype(np.intp)), caption=caption)


def _drawn_kernel(view: Kernel, base: Kernel) -> Kernel:
    """Whitened features make a test sharp, but their functions are wild wherever rows are few."""
    return at_rung(base, 2) if isinstance(view, FeatureKernel) and isinstance(base, Automatic) else view


def _on_witness(plane: Scatter, witness: Operator, tables: Sequence[Sample]) -> Scatter:
    if any(table.width > 1 or table.levels for table in tables):
        return plane
    across, up = plane.x.grid(_GRID), plane.y.grid(_GRID)
    heights = witness(rows_at(tables[0], across), rows_at(tables[1], up))
    ground = " The ground is blue where values meet more often than by chance, and orange where less."
    return replace(plane, witness=(across, up, heights), caption=plane.caption + ground)


def _residuals(residuals: tuple[Floats, Floats], rows: Ints, labels: Sequence[str]) -> Scatter:
    x, y = residuals
    left, _, right = np.linalg.svd(x.T @ y, full_matrices=False)
    return Scatter(
        "What the conditions leave unexplained",
        Variable(f"f({labels[0]}), less its prediction", x[rows] @ left[:, 0]),
        Variable(f"g({labels[1]}), less its prediction", y[rows] @ right[0]),
        caption="The functions whose residuals covary most. With no direct link, this cloud has no slope.",
    )
