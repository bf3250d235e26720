"""Charts of a null, and of things in order."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from meanmap.primitives.arrays import Floats
from meanmap.report.charts.base import Chart, Tone
from meanmap.report.charts.canvas import (
    COLOURS,
    GREY,
    INK,
    PALE,
    RED,
    TONES,
    add_legend,
    dot,
    literal,
    name_axis,
    name_places,
    round_ticks,
    swatch,
)
from meanmap.report.words import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RANKED = 12
"""The entries that a ranking has room for."""
_FARTHEST = 4
"""An observed value more widths of the null away than this is shown by an arrow."""


@dataclass(frozen=True)
class NullChart(Chart):
    label: str
    observed: float
    threshold: float
    alpha: float
    places: Floats
    """The draws, or where `heights` were taken."""
    heights: Floats | None = None
    """For a null without draws."""

    def draw(self, axes: Axes) -> None:
        places, observed = self.places, self.observed
        low, high = (float(places.min()), float(places.max())) if len(places) else (observed, observed)
        width = high - low if high - low > 1e-9 * abs(high) else abs(high - observed) or abs(high) or 1.0
        if self.heights is None:
            edges = np.linspace(low - width / 80, low + width * 81 / 80, 42)
            axes.stairs(np.histogram(places, edges)[0], edges, fill=True, color=PALE)
        else:
            axes.fill_between(places, self.heights, color=PALE, linewidth=0)
        entries = [(swatch(PALE), "by chance")]
        if math.isfinite(self.threshold):
            line = axes.axvline(self.threshold, color=GREY, linestyle="--", linewidth=1)
            entries.append((line, f"{100 * self.alpha:g}% level"))
        if observed > high + _FARTHEST * width:
            right, arrow = high + 0.5 * width, {"arrowstyle": "-|>", "color": RED, "linewidth": 2}
            axes.annotate("", (1, 0.5), (0.78, 0.5), xycoords="axes fraction", arrowprops=arrow)
            words = f"observed\n{number(observed)}"
            axes.text(0.99, 0.54, words, ha="right", transform=axes.transAxes, **literal(colour=RED))
        else:
            right = max(high, observed) + 0.1 * width
            entries.append((axes.axvline(observed, color=RED, linewidth=2), f"observed, {number(observed)}"))
        axes.set(xlim=(min(low, observed) - 0.1 * width, right), ylim=(0, None), yticks=[])
        round_ticks(axes.xaxis)
        axes.spines["left"].set_visible(False)
        name_axis(axes.xaxis, self.label)
        add_legend(axes, entries)


@dataclass(frozen=True)
class Entry:
    label: str
    value: float
    tone: Tone
    interval: tuple[float, float] | None = None
    tolerance: float | None = None
    """If it has one of its own."""


@dataclass(frozen=True)
class Ranked(Chart):
    label: str
    entries: tuple[Entry, ...]
    key: dict[Tone, str]
    """What each tone means."""
    tolerance: float | None = None

    def draw(self, axes: Axes) -> None:
        right = self._right_end()
        tones = {entry.tone for entry in self.entries}
        legend = [(dot(TONES[tone]), meaning) for tone, meaning in self.key.items() if tone in tones]
        marks = []
        for place, entry in enumerate(self.entries):
            colour, (low, high) = TONES[entry.tone], entry.interval or (0, entry.value)
            width, alpha = (2.4, 0.55) if entry.interval else (0.8, 1.0)
            axes.hlines(place, low, min(high, right), color=colour, linewidth=width, alpha=alpha)
            axes.plot(min(entry.value, right), place, "o", color=colour, markersize=5.5, clip_on=False)
            if high > right:
                axes.plot(right, place, ">", color=colour, markersize=5, clip_on=False)
            if (tolerance := self.tolerance if entry.tolerance is None else entry.tolerance) is not None:
                ends = [place - 0.5, place + 0.5]
                marks += axes.plot([tolerance] * 2, ends, color=INK, linestyle="--", linewidth=1)
        axes.set_xlim(0, right)
        _list_down(axes, [entry.label for entry in self.entries], self.label)
        add_legend(axes, legend + [(mark, "tolerance") for mark in marks[:1]])

    def _right_end(self) -> float:
        """A bound far beyond every value would squeeze them all."""
        values = [self.tolerance or 0, *(max(each.value, each.tolerance or 0) for each in self.entries)]
        ends = [entry.interval[1] for entry in self.entries if entry.interval]
        typical, farthest = max(filter(math.isfinite, values)), max(filter(math.isfinite, values + ends))
        return 1.08 * (min(farthest, 4 * typical) or farthest) or 1.0


def ranked_title(things: str, count: int) -> str:
    return things if count <= RANKED else f"{things}: the first {RANKED} of {count:,}"


@dataclass(frozen=True)
class Contrasts(Chart):
    """Bars to the right for the first side, and to the left for the second."""

    label: str
    parts: tuple[tuple[str, float], ...]
    sides: tuple[str, str]

    def draw(self, axes: Axes) -> None:
        values = [value for _, value in self.parts]
        axes.barh(range(len(values)), values, 0.7, color=[COLOURS[value < 0] for value in values])
        axes.axvline(0, color=GREY, linewidth=0.8)
        _list_down(axes, [part for part, _ in self.parts], self.label)
        add_legend(axes, [(swatch(COLOURS[i]), f"more in {side}") for i, side in enumerate(self.sides)])


def _list_down(axes: Axes, labels: list[str], meaning: str) -> None:
    name_places(axes.yaxis, labels)
    name_axis(axes.xaxis, meaning)
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    round_ticks(axes.xaxis)
    axes.grid(axis="x", color=PALE, linewidth=0.5, alpha=0.6)
    axes.set_axisbelow(True)
