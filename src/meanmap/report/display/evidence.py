"""The charts that all tests have: the null, and the columns in order."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from meanmap.nulls.permutation import Ranking
from meanmap.report.charts import Chart, Entry, NullChart, Ranked
from meanmap.report.gate_text import column_label
from meanmap.report.words import number

if TYPE_CHECKING:
    from meanmap.inference.results import TestResult

RANKED = 12
_STATISTICS = {"mmd": "MMD²", "hsic": "HSIC", "coco": "COCO"}


def null_chart(result: TestResult) -> NullChart:
    null, title = result.null, f"Could it be chance? p = {number(result.pvalue, 2)}"
    plain = math.isclose(result.score, result.statistic, rel_tol=1e-6, abs_tol=1e-12)
    label = _STATISTICS[result.test] if plain else "evidence, over all views"
    caption = "Grey is what chance alone gives. A value to the right of the dashed line is evidence."
    if isinstance(null, Ranking):
        return NullChart(title, label, result.score, result.threshold(), null.draws, caption=caption)
    ends = null.threshold(0.9995), null.threshold(0.0005)
    places = np.linspace(*ends, 200) if all(map(math.isfinite, ends)) else np.array([result.score])
    # The mass of each step, since a density may be infinite where the curve starts.
    curve = places, -np.diff(null.tail(places), append=null.tail(places[-1:]))
    return NullChart(title, label, result.score, result.threshold(), curve=curve, caption=caption)


def column_ranking(result: TestResult) -> list[Chart]:
    two_sample, columns = result.test == "mmd", list(result.columns.values())
    if len(columns) <= (1 if two_sample else 2):
        return []
    entries = tuple(
        Entry(
            column_label(column.name),
            column.effect,
            "found" if max(column.pvalue, result.pvalue) <= 0.05 else "quiet",
            column.interval if two_sample else None,
        )
        for column in columns[:RANKED]
    )
    return [
        Ranked(
            ranked_title("Columns", len(columns)),
            "effect, with its 95% interval" if two_sample else "effect",
            entries,
            {"found": "changed" if two_sample else "takes part", "quiet": "no firm evidence"},
            caption="The strongest evidence comes first. It is adjusted for the number of columns.",
        )
    ]


def ranked_title(things: str, count: int) -> str:
    return things if count <= RANKED else f"{things}: the first {RANKED} of {count:,}"
