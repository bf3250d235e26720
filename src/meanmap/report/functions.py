"""Charts of fitted functions, and of the substrings or subtrees that they weigh."""

from __future__ import annotations

import math

import numpy as np

from meanmap.data.sample import Sample
from meanmap.kernels import Kernel, Spectrum
from meanmap.kernels.base import base_kernels
from meanmap.kernels.counts import Counting
from meanmap.primitives.arrays import Floats
from meanmap.report.charts import Chart, Contrasts, FunctionChart, Scatter, Variable
from meanmap.report.charts.variables import drawable, own_variable, rows_at, shown_rows, some_rows
from meanmap.rkhs.function import Function

PAIRED_ROWS = 2000
_SHOWN_PARTS = 12


def pair_charts(f: Function, g: Function, x: Sample, y: Sample) -> list[Chart]:
    """f, g, and the scatter of f(x) against g(y)."""
    rows = some_rows(len(x), PAIRED_ROWS)
    samples = [sample.take(rows).on_host() for sample in (x, y)]
    scores = [
        Variable(f"{letter}({sample.label})", np.asarray(function(sample)))
        for letter, function, sample in zip("fg", (f, g), samples, strict=True)
    ]
    scatter = Scatter(
        f"f against g: correlation {_correlation(scores[0].values, scores[1].values):z.2f}",
        scores[0],
        scores[1],
        caption="The two functions were fitted to move together, so some correlation is there by chance."
        + shown_rows(len(rows), len(x)),
    )
    charts = [_function_chart(*each) for each in zip((f, g), samples, scores, strict=True)]
    return [*filter(None, charts), scatter]


def _function_chart(function: Function, sample: Sample, score: Variable) -> Chart | None:
    kernel, read = function.kernel, function.kernel.reads(sample)
    caption = "One of the two smooth functions, one of each variable, that covary most."
    if not (columns := drawable(read, kernel)):
        weights = (score.values - score.values.mean()) / len(read)
        sides = f"high {score.label}", f"low {score.label}"
        return next(iter(part_charts(kernel, read, weights, sides, f"covariance with {score.label}")), None)
    j = max(columns, key=lambda j: _explained(read.host[:, j], score.values))
    variable = own_variable(sample, sample.position(read.names[j]), kernel)
    title = f"The pattern in {sample.label if read.width > 1 else variable.label}"
    if read.width > 1:
        return Scatter(title, variable, score, caption=f"{caption} Of its columns, it follows this one best.")
    places = variable.grid(200)
    if variable.levels is None:
        heights = function(rows_at(read, places))
    else:
        heights = np.array([score.values[variable.values == place].mean() for place in places])
    return FunctionChart(title, variable, score.label, places, heights, caption=caption)


def _correlation(a: Floats, b: Floats) -> float:
    a, b = ((each - each.mean()) / (float(np.ptp(each)) or math.inf) for each in (a, b))
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or math.inf))


def _explained(column: Floats, score: Floats) -> float:
    """The sum of squares of `score` between ten ranges of the column."""
    ranges = np.searchsorted(np.sort(column), column) * 10 // len(column)
    return float((np.bincount(ranges, score - score.mean()) ** 2 / np.maximum(np.bincount(ranges), 1)).sum())


def part_charts(
    kernel: Kernel, rows: Sample, weights: Floats, sides: tuple[str, str], label: str
) -> list[Chart]:
    """For each column of strings or graphs, the substrings or subtrees on which `weights` fall most."""
    counting = {
        read.names: (part, read) for part, read in base_kernels(kernel, rows) if isinstance(part, Counting)
    }
    return [
        Contrasts(
            f"{'Substrings' if isinstance(part, Spectrum) else 'Subtrees'} that differ most",
            label,
            tuple(part.leading_features(read, weights, _SHOWN_PARTS)),
            sides,
            caption="The parts that the kernel counts, with the largest difference first.",
        )
        for part, read in counting.values()
    ]
