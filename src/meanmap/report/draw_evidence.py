"""Plots of nulls, rankings, spectra and power."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from meanmap.report.canvas import (
    COLOURS,
    GREY,
    INK,
    PALE,
    RED,
    TONES,
    add_legend,
    literal,
    name_axis,
    name_places,
)
from meanmap.report.charts import Contrasts, NullChart, PowerChart, Ranked, SpectrumChart
from meanmap.report.words import number

_FARTHEST = 4
"""An observed value more widths of the null away than this is shown by an arrow."""


def draw_null(axes: Axes, chart: NullChart) -> None:
    places = chart.draws if chart.curve is None else chart.curve[0]
    assert places is not None
    low, high = (float(places.min()), float(places.max())) if len(places) else (chart.observed,) * 2
    width = high - low if high - low > 1e-9 * abs(high) else abs(high - chart.observed) or abs(high) or 1.0
    if chart.curve is None:
        edges = np.linspace(low - width / 80, low + width * 81 / 80, 42)
        axes.stairs(np.histogram(places, edges)[0], edges, fill=True, color=PALE)
    else:
        axes.fill_between(*chart.curve, color=PALE, linewidth=0)
    entries: list[tuple[Artist, str]] = [(Patch(color=PALE), "by chance")]
    if math.isfinite(chart.threshold):
        entries.append((axes.axvline(chart.threshold, color=GREY, linestyle="--", linewidth=1), "5% level"))
    if chart.observed > high + _FARTHEST * width:
        right, arrow = high + 0.5 * width, {"arrowstyle": "-|>", "color": RED, "linewidth": 2}
        axes.annotate("", (1, 0.5), (0.78, 0.5), xycoords="axes fraction", arrowprops=arrow)
        words = f"observed\n{number(chart.observed)}"
        axes.text(0.99, 0.54, words, ha="right", transform=axes.transAxes, **literal(colour=RED))
    else:
        right = max(high, chart.observed) + 0.1 * width
        entries.append(
            (axes.axvline(chart.observed, color=RED, linewidth=2), f"observed, {number(chart.observed)}")
        )
    axes.set(xlim=(min(low, chart.observed) - 0.1 * width, right), ylim=(0, None), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.spines["left"].set_visible(False)
    name_axis(axes.xaxis, chart.label)
    add_legend(axes, entries)


def draw_ranked(axes: Axes, chart: Ranked) -> None:
    values = [entry.value for entry in chart.entries]
    ends = [entry.interval[1] for entry in chart.entries if entry.interval]
    finite = [each for each in (*values, *ends, chart.tolerance or 0) if math.isfinite(each)]
    typical = max((each for each in (*values, chart.tolerance or 0) if math.isfinite(each)), default=0)
    right = 1.08 * (min(max(finite), 4 * typical) or max(finite)) or 1.0
    for place, entry in enumerate(chart.entries):
        colour, (low, high) = TONES[entry.tone], entry.interval or (0, entry.value)
        line = {"linewidth": 2.4, "alpha": 0.55} if entry.interval else {"linewidth": 0.8}
        axes.hlines(place, low, min(high, right), color=colour, **line)  # type: ignore[arg-type]
        axes.plot(min(entry.value, right), place, "o", color=colour, markersize=5.5, clip_on=False)
        if high > right:
            axes.plot(right, place, ">", color=colour, markersize=5, clip_on=False)
    tones = {entry.tone for entry in chart.entries}
    entries: list[tuple[Artist, str]] = [
        (Line2D([], [], color=TONES[tone], marker="o", linestyle=""), meaning)
        for tone, meaning in chart.key.items()
        if tone in tones
    ]
    if chart.tolerance is not None:
        entries.append((axes.axvline(chart.tolerance, color=INK, linestyle="--", linewidth=1), "tolerance"))
    axes.set_xlim(0, right)
    _list_down(axes, [entry.label for entry in chart.entries], chart.label)
    add_legend(axes, entries)


def draw_contrasts(axes: Axes, chart: Contrasts) -> None:
    values = [value for _, value in chart.parts]
    axes.barh(range(len(values)), values, 0.7, color=[COLOURS[value < 0] for value in values])
    axes.axvline(0, color=GREY, linewidth=0.8)
    _list_down(axes, [part for part, _ in chart.parts], chart.label)
    add_legend(
        axes, [(Patch(color=c), f"more in {side}") for c, side in zip(COLOURS, chart.sides, strict=False)]
    )


def _list_down(axes: Axes, labels: list[str], meaning: str) -> None:
    name_places(axes.yaxis, labels)
    name_axis(axes.xaxis, meaning)
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.grid(axis="x", color=PALE, linewidth=0.5, alpha=0.6)
    axes.set_axisbelow(True)


def draw_spectrum(axes: Axes, chart: SpectrumChart) -> None:
    top = float(chart.contributions.max()) or 1.0
    if chart.discrete:
        axes.bar(chart.places, chart.contributions, 0.7, color=COLOURS[0])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        axes.fill_between(chart.places, chart.contributions, color=COLOURS[0], alpha=0.6, linewidth=0)
        axes.set_xlim(0, chart.places[-1])
    weights = chart.weights / (chart.weights.max() or 1.0) * top
    (line,) = axes.plot(chart.places, weights, color=GREY, linestyle="--", marker="." * chart.discrete)
    axes.set_ylim(0, 1.08 * top)
    name_axis(axes.xaxis, chart.label)
    name_axis(axes.yaxis, "part of MMD²")
    add_legend(axes, [(Patch(color=COLOURS[0]), "difference"), (line, "the kernel's weight, rescaled")])


def draw_power(axes: Axes, chart: PowerChart) -> None:
    axes.axhline(chart.goal, color=GREY, linestyle=":", linewidth=1)
    axes.set_ylim(0, 1.02)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    name_axis(axes.xaxis, chart.label)
    name_axis(axes.yaxis, "power")
    if chart.needed is None:
        axes.set_xticks([])
        axes.text(
            0.5, 0.45, "There is no effect to plan for.", ha="center", transform=axes.transAxes, **literal()
        )
        return
    last = chart.sizes[-1]
    band = axes.axvspan(chart.low or 0, min(chart.high or last, last), color=PALE, alpha=0.45, linewidth=0)
    (curve,) = axes.plot(chart.sizes, chart.powers, color=COLOURS[0], linewidth=2)
    axes.plot(chart.needed, chart.powers[chart.sizes.index(chart.needed)], "o", color=COLOURS[0])
    axes.set_xlim(0, last)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    add_legend(axes, [(curve, "if the pilot is right"), (band, "rows that may be needed")])
