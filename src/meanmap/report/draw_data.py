"""Plots of rows, and of functions of them, in their own units."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from meanmap.report.canvas import (
    COLOURS,
    GREY,
    INK,
    PALE,
    SMALL,
    add_legend,
    name_axis,
    name_places,
    show_circle,
    show_variable,
)
from meanmap.report.charts import Distributions, FunctionChart, Scatter, Values, Variable
from meanmap.report.words import percent, shortened

_FIELD = LinearSegmentedColormap.from_list("witness", ["#f5cf8f", "#ffffff", "#a3cbe5"])


def draw_distributions(axes: Axes, chart: Distributions) -> None:
    variable, sets = chart.variable, chart.sets
    parts = [variable.values[sets.members == i] for i in range(len(sets.labels))]
    edges = _bin_edges(variable, min(map(len, parts)))
    entries: list[tuple[Artist, str]] = []
    for i, (part, label, colour) in enumerate(zip(parts, sets.labels, COLOURS, strict=False)):
        gaps = np.isnan(part)
        present = (part[~gaps] - edges[0]) % variable.period + edges[0] if variable.period else part[~gaps]
        shares = np.histogram(present, edges)[0] / max(len(part), 1)
        fill = to_rgba(colour, 0.85 if variable.levels is not None else 0.28 if len(parts) < 4 else 0.06)
        if variable.levels is not None:
            height = 0.8 / len(parts)
            axes.barh(edges[:-1] + 0.1 + height * i, shares, height, align="edge", color=fill)
        elif variable.period:
            # A sector's area, not its length, is its share.
            turns = np.linspace(edges[:-1], edges[1:], 4, axis=1).ravel() * 2 * math.pi / variable.period
            axes.fill(turns, np.repeat(np.sqrt(shares), 4), facecolor=fill, edgecolor=colour, linewidth=1.2)
        else:
            axes.stairs(shares, edges, fill=True, facecolor=fill, edgecolor=colour, linewidth=1.2)
        missing = f" ({percent(float(gaps.mean()))} missing)" if gaps.any() else ""
        entries.append((Patch(facecolor=fill, edgecolor=colour), shortened(label, 36) + missing))
    if variable.period:
        show_circle(axes, variable.period)
    else:
        along, share = (axes.xaxis, axes.yaxis) if variable.levels is None else (axes.yaxis, axes.xaxis)
        if variable.levels is None:
            show_variable(along, variable)
            axes.set_xlim(min(axes.get_xlim()[0], edges[0]), max(axes.get_xlim()[1], edges[-1]))
        else:
            name_places(along, variable.levels)
            axes.invert_yaxis()
        name_axis(share, "share of rows")
        share.set_major_formatter(lambda value, _: f"{100 * value:.3g}%")
    if chart.witness is not None and variable.levels is None:
        entries.append((_draw_witness(axes, *chart.witness, variable.period), "witness"))
    add_legend(axes, entries)


def _bin_edges(variable: Variable, rows: int) -> Values:
    low, high = variable.span
    if variable.levels is not None:
        return np.arange(low, high + 1)
    if variable.period:
        count = int(variable.period) if variable.period in (7, 12, 24) else 36 if rows > 300 else 12
        return (np.arange(count + 1.0) - 0.5) * variable.period / count
    count = int(np.clip(3 * rows ** (1 / 3), 8, 40))
    distinct = np.unique(variable.values[(variable.values >= low) & (variable.values <= high)])
    step = float(np.median(np.diff(distinct))) if len(distinct) > 1 else high - low
    if 1 < len(distinct) < len(variable.values) / 2:
        # Rounded values need bins of whole steps, or the bins would hold unequally many of them.
        width = step * max(1, round((high - low) / count / step))
        return low - step / 2 + width * np.arange(int((high - low + step / 2) / width) + 2)
    return np.linspace(low, high, count + 1 + count % 2 - (len(distinct) == 1))


def _draw_witness(axes: Axes, places: Values, heights: Values, period: float | None) -> Artist:
    top = float(abs(heights).max()) or 1.0
    if period:
        rim, turns = axes.get_ylim()[1], places * 2 * math.pi / period
        axes.plot(turns, np.full(len(turns), 0.7 * rim), color=GREY, linewidth=0.8, linestyle=":")
        axes.set_ylim(0, 1.05 * rim)
        return axes.plot(turns, rim * (0.7 + 0.3 * heights / top), color=INK, linewidth=1.6)[0]
    twin = axes.twinx()
    twin.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
    twin.set(ylim=(-1.1 * top, 1.1 * top), frame_on=False)
    twin.tick_params(labelsize=SMALL, color=PALE, labelcolor=INK)
    name_axis(twin.yaxis, "witness")
    return twin.plot(places, heights, color=INK, linewidth=1.6)[0]


def draw_scatter(axes: Axes, chart: Scatter) -> None:
    rng = np.random.default_rng(0)
    if chart.witness is not None:
        across, up, heights = chart.witness
        if top := float(abs(heights).max()):
            axes.contourf(across, up, heights.T, np.linspace(-top, top, 12), cmap=_FIELD)
    # In a random order, so that no sample lies on top of the others.
    rows = rng.permutation(len(chart.x.values))
    x, y = (_spread_out(variable, rng)[rows] for variable in (chart.x, chart.y))
    plain = COLOURS[0] if chart.witness is None else INK
    colours = plain if chart.sets is None else np.array(COLOURS)[chart.sets.members[rows]].tolist()
    size, alpha = np.clip(400 / len(rows) ** 0.6, 4, 22), np.clip(9 / len(rows) ** 0.4, 0.4, 0.8)
    axes.scatter(x, y, s=size, c=colours, alpha=float(alpha), linewidths=0, rasterized=len(rows) > 500)
    show_variable(axes.xaxis, chart.x)
    show_variable(axes.yaxis, chart.y)
    labels = zip(chart.sets.labels if chart.sets else (), COLOURS, strict=False)
    add_legend(axes, [(Line2D([], [], color=c, marker="o", linestyle=""), label) for label, c in labels])


def _spread_out(variable: Variable, rng: np.random.Generator) -> Values:
    """Categories, and numbers with few values, would hide each other in one spot."""
    distinct = np.unique(variable.values[~np.isnan(variable.values)])
    if variable.levels is not None:
        return variable.values + rng.uniform(-0.25, 0.25, len(variable.values))
    if not 1 < len(distinct) <= min(24, len(variable.values) / 8):
        return variable.values
    reach = min(0.25 * np.diff(distinct).min(), 0.035 * (distinct[-1] - distinct[0]))
    return variable.values + rng.uniform(-reach, reach, len(variable.values))


def draw_function(axes: Axes, chart: FunctionChart) -> None:
    variable = chart.variable
    places = chart.places * (2 * math.pi / variable.period if variable.period else 1)
    axes.plot(places, np.zeros(len(places)), color=GREY, linewidth=0.8, linestyle=":")
    if variable.levels is None:
        axes.plot(places, chart.heights, color=COLOURS[0], linewidth=2)
    else:
        axes.bar(places, chart.heights, 0.6, color=COLOURS[0])
    if variable.period:
        top = float(abs(chart.heights).max()) or 1.0
        axes.set_ylim(-2 * top, 1.15 * top)
        show_circle(axes, variable.period)
        return
    if variable.levels is None:
        rug = variable.values[:: 1 + len(variable.values) // 400]
        axes.plot(
            rug, np.full(len(rug), 0.02), "|", color=GREY, alpha=0.4, transform=axes.get_xaxis_transform()
        )
    show_variable(axes.xaxis, variable)
    name_axis(axes.yaxis, chart.label)
