"""A two-sample test's charts and typical rows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from meanmap.inference.two_sample.comparison import Comparison
from meanmap.kernels.custom import Precomputed
from meanmap.primitives.arrays import Floats, Ints
from meanmap.report.change_words import change_cell, change_sentence
from meanmap.report.charts import Chart, Distributions, Variable
from meanmap.report.charts.variables import drawable, rows_at
from meanmap.report.functions import part_charts
from meanmap.report.presenters.test import LISTED, NAMED, TestPresenter, evidence_cells
from meanmap.report.sides import Sides
from meanmap.report.summary import TextTable, aligned
from meanmap.report.words import EFFECT_SCALE, series
from meanmap.rkhs.function import Function

if TYPE_CHECKING:
    from meanmap.data.sample import Name, Sample
    from meanmap.inference.results import TestResult

_SHOWN_ROWS = 6000
_GRID = 60


class Presenter(TestPresenter):
    finding = "Different"
    pattern = "a difference"
    scale = EFFECT_SCALE

    def claim(self) -> str:
        labels = self.result.labels
        return f"{series(labels) if len(labels) <= NAMED else f'the {len(labels)} samples'} differ"

    def plain_lines(self, *, whole: bool) -> list[str]:
        if not self.found:
            return []
        columns = self.shown_columns(whole=whole)
        if clear := self.clear(columns) or columns[: len(columns) == 1]:
            return [change_sentence(clear[0], self.result.labels)]
        return ["No single column changed clearly: the change is joint, or spread thinly over many."] * bool(
            columns
        )

    def describe(self, column: Any) -> str:
        return change_cell(column, clear=column.pvalue <= self.result.alpha)

    def body(self, *, whole: bool) -> list[str]:
        lines = super().body(whole=whole)
        if not self.found or len(self.result.labels) < 3:
            return lines
        if (pairs := self.result._pairs_at_hand()) is None:
            return [
                *lines,
                "There are too many pairs to test unasked. Choose some samples with levels=, or see .pairs.",
            ]
        if not (clear := self.clear(pairs)):
            return [*lines, "No single pair differs clearly."]
        lines.append(f"Pairs that differ ({len(clear)} of {len(pairs)}):")
        lines += aligned(
            [(series(pair.labels), *evidence_cells(pair)) for pair in clear[:LISTED]], len(clear)
        )
        if 0 < len(others := pairs[len(clear) :]) <= LISTED:
            lines.append(f"No evidence for: {'; '.join(series(pair.labels) for pair in others)}.")
        return lines

    def charts(self, columns: int) -> list[Chart]:
        first, own = difference_charts(self.result, columns)
        return [*first, *self.column_ranking(), *own, self.null_chart()]

    def typical_rows(self) -> list[TextTable]:
        return typical_rows(self.result)


def difference_charts(result: TestResult, columns: int) -> tuple[list[Chart], list[Chart]]:
    study = cast(Comparison, result.question)
    sides, chosen = _sides(result, study)
    witness = result.witness
    read = witness.kernel.reads(sides.rows)
    axes = {sides.rows.names[j] for j in drawable(sides.rows, result.kernel)}
    numeric = not read.levels and set(read.names) <= axes
    reading = f"The witness is high where {sides.pair[0]} has more rows, and low where it has fewer."
    if read.width == 1 and read.names[0] in axes:
        seen, first = read.names, _on_line(sides, witness, read, reading)
    elif read.width == 2 and numeric:
        seen, first = (), _on_plane(sides, witness, read)
    else:
        scores = Variable("the witness at each row", _scores(witness, study, sides, chosen))
        title = "How far the witness tells the samples apart"
        seen, first = (), Distributions(title, scores, sides.sets, caption=reading + sides.source)
    parts = part_charts(result.kernel, sides.rows, sides.contrast, sides.pair, "difference in mean use")
    leading = [name for name in result.columns if name in axes and name not in seen]
    found = sum(result.columns[name].pvalue <= result.alpha for name in leading)
    own = [sides.distributions(name) for name in leading[: min(columns, max(found, 2))]]
    return [first, *parts], list(own)


def _sides(result: TestResult, study: Comparison) -> tuple[Sides, Ints]:
    pooled, (chosen, _) = study.pooled, study.subsample(_SHOWN_ROWS)
    rows = pooled.table.take(chosen).on_host()
    return Sides(rows, pooled.owners[chosen], result.labels, sum(result.sizes), result.kernel), chosen


def _on_line(sides: Sides, witness: Function, read: Sample, reading: str) -> Chart:
    chart = sides.distributions(read.names[0])
    if chart.variable.levels is not None:
        return chart
    places = chart.variable.grid(241)
    return replace(
        chart,
        title=f"{chart.title}, with the witness",
        witness=(places, witness(rows_at(read, places))),
        caption=reading + " The dotted line is its 0." + sides.source,
    )


def _on_plane(sides: Sides, witness: Function, read: Sample) -> Chart:
    chart = sides.plane(*read.names)
    across, up = chart.x.grid(_GRID), chart.y.grid(_GRID)
    heights = witness(rows_at(read, np.repeat(across, _GRID), np.tile(up, _GRID))).reshape(_GRID, _GRID)
    return replace(
        chart,
        title="Both samples, on the witness",
        witness=(across, up, heights),
        caption=f"The ground is blue where {sides.pair[0]} has more rows, and orange where it has fewer."
        + sides.source,
    )


def _scores(witness: Function, study: Comparison, sides: Sides, chosen: Ints) -> Floats:
    if study.features is not None:
        return np.asarray(witness(sides.rows))
    return sides.held_out(witness, witness.weights[chosen])


def typical_rows(result: TestResult) -> list[TextTable]:
    study = result.question
    if not isinstance(study, Comparison):
        return []
    if result.verdict != "differ" or isinstance(result.kernel, Precomputed):
        return []
    sides, chosen = _sides(result, study)
    read = result.witness.kernel.reads(sides.rows).names
    leading: list[Name] = [*(read if len(read) <= 2 else ()), *result.columns]
    return sides.typical(_scores(result.witness, study, sides, chosen), leading)
