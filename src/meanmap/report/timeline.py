"""A timeline above a heat map of columns by time, and a table of what changed in each column."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from meanmap.data.sample import Name
from meanmap.inference.changes.periods import Moment
from meanmap.inference.effects.checks import Check
from meanmap.inference.monitor.intake import FAULTS
from meanmap.primitives.arrays import Floats
from meanmap.report.charts import Chart, HeatMap, Variable
from meanmap.report.charts.canvas import COLOURS, GREY, RED, name_places, prepare
from meanmap.report.gate_words import happening
from meanmap.report.words import cell_text, column_label, spreads

if TYPE_CHECKING:
    from matplotlib.axes import Axes

HEAT_COLUMNS, HEAT_BINS = 20, 120
_TICKS = 7
_NAMED_COLUMNS = 3


@dataclass(frozen=True)
class TimelineChart(Chart):
    """Places are in the heat map's bins, of which bin i runs from i to i + 1."""

    places: Floats
    variable: Variable
    heat: HeatMap
    marks: Sequence[float]
    spans: Sequence[tuple[float, float]]
    joined: bool = False
    threshold: float | None = None

    @property
    def inches_high(self) -> float:
        return 3.6 + 0.18 * len(self.heat.rows)

    def draw(self, axes: Axes) -> None:
        panel = axes.figure
        axes.remove()
        top, bottom = panel.subplots(2, sharex=True, height_ratios=[2.2, 0.5 + 0.18 * len(self.heat.rows)])
        prepare(top, self.title)
        prepare(bottom, "")
        style = {"linewidth": 1.1} if self.joined else {"linestyle": "", "marker": ".", "markersize": 2.5}
        top.plot(self.places - 0.5, self.variable.values, color=COLOURS[0], rasterized=True, **style)
        self.variable.show_on(top.yaxis)
        if self.threshold is not None:
            top.axhline(self.threshold, color=GREY, linestyle=":", linewidth=1.2)
            top.set_ylim(0, 1.1 * float(np.nanmax(self.variable.values, initial=self.threshold)))
        for start, end in self.spans:
            top.axvspan(start - 0.5, end - 0.5, color=RED, alpha=0.13, linewidth=0)
        self.heat.draw(bottom)
        for mark in self.marks:
            for each in (top, bottom):
                each.axvline(mark - 0.5, color=RED, linewidth=1.2)
        bins = len(self.heat.columns)
        ticks = np.unique(np.linspace(0, bins - 1, _TICKS).round().astype(int))
        name_places(bottom.xaxis, [self.heat.columns[tick] for tick in ticks], ticks - 0.5)
        bottom.set_xlim(-0.5, bins - 0.5)


def when(time: Moment, otherwise: str) -> str:
    """A date without a needless midnight, a time that is a number, or else the words for a place."""
    if isinstance(time, datetime.datetime):
        return time.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return otherwise if time is None else f"time {cell_text(time)}"


def column_rows(columns: Mapping[Name, Check], most: int = _NAMED_COLUMNS) -> list[tuple[str, str, str]]:
    """The name, the effect and the change in words, for the leading columns. A relation is told once."""
    checks = list({check.columns: check for check in columns.values()}.values())
    rows = [
        (" and ".join(map(column_label, check.columns)), spreads(check.change), _in_words(check))
        for check in checks[:most]
    ]
    return rows + [(f"and {len(checks) - most:,} more", "", "")] * (len(checks) > most)


def _in_words(check: Check) -> str:
    return check.aspect if check.aspect in FAULTS else happening(check)
