"""Charts of samples with the witness that tells them apart."""

from dataclasses import replace

import numpy as np

from meanmap.data.sample import Sample
from meanmap.inference.results import TestResult
from meanmap.inference.where.compared import Compared
from meanmap.report.charts import Chart, Distributions, Variable
from meanmap.report.charts.variables import drawable, rows_at
from meanmap.report.functions import part_charts
from meanmap.report.sides import Sides
from meanmap.rkhs.function import Function

_SHOWN_ROWS = 6000
_GRID = 60


def witness_charts(result: TestResult, compared: Compared, columns: int) -> tuple[list[Chart], list[Chart]]:
    """Charts of the difference as a whole, and of up to so many of the leading `columns`."""
    chosen = compared.some_rows(_SHOWN_ROWS, "charts")
    rows = compared.table.take(chosen).on_host()
    sides = Sides(rows, compared.owners[chosen], result.labels, sum(result.sizes), result.kernel)
    witness = result.witness
    read = witness.kernel.reads(rows)
    axes = {rows.names[j] for j in drawable(rows, result.kernel)}
    reading = f"The witness is high where {sides.pair[0]} has more rows, and low where it has fewer."
    if read.width == 1 and read.names[0] in axes:
        seen, first = read.names, _on_line(sides, witness, read, reading)
    elif read.width == 2 and not read.levels and set(read.names) <= axes:
        seen, first = (), _on_plane(sides, witness, read)
    else:
        # An approximate witness rests on landmarks, and a full one on these very rows.
        heights = witness(rows) if result.approximation else sides.held_out(witness, witness.weights[chosen])
        scores = Variable("the witness at each row", np.asarray(heights), members=sides.owners)
        title = "How far the witness tells the samples apart"
        seen, first = (), Distributions(title, scores, sides.sets, caption=reading + sides.source)
    parts = part_charts(result.kernel, rows, sides.contrast, sides.pair, "difference in mean use")
    leading = [name for name in result.columns if name in axes and name not in seen]
    found = sum(result.columns[name].pvalue <= result.alpha for name in leading)
    return [first, *parts], [sides.distributions(name) for name in leading[: min(columns, max(found, 2))]]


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
