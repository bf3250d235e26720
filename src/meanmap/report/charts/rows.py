"""Charts of rows, and of functions of them, in their own units."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from meanmap.primitives.arrays import Floats, Ints
from meanmap.report.charts.base import Chart
from meanmap.report.charts.canvas import (
    COLOURS,
    GREY,
    INK,
    PALE,
    SMALL,
    add_legend,
    colour_scale,
    dot,
    name_axis,
    name_places,
    show_circle,
    swatch,
)
from meanmap.report.charts.variables import Variable
from meanmap.report.words import number, percent, shortened_apart

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_FEW_ROWS = 30
"""A histogram of so few rows is mostly noise, so each of them gets a mark."""


@dataclass(frozen=True)
class Sets:
    """The sample, or the stratum, of each row."""

    labels: tuple[str, ...]
    """Without labels there is no legend."""
    members: Ints


@dataclass(frozen=True)
class Distributions(Chart):
    variable: Variable
    sets: Sets
    witness: tuple[Floats, Floats] | None = None

    @property
    def polar(self) -> bool:
        return bool(self.variable.period)

    def draw(self, axes: Axes) -> None:
        variable = self.variable
        parts = [variable.values[self.sets.members == i] for i in range(len(self.sets.labels))]
        edges = _bin_edges(variable, parts)
        opacity = 0.85 if variable.levels is not None else 0.28 if len(parts) < 4 else 0.06
        entries = []
        for i, (part, label) in enumerate(zip(parts, shortened_apart(self.sets.labels, 36), strict=True)):
            self._draw_set(axes, i, part, edges, (COLOURS[i], opacity))
            entries.append((swatch((COLOURS[i], opacity), COLOURS[i]), label + self._not_drawn(part)))
        self._name_axes(axes, edges)
        if self.witness is not None and variable.levels is None:
            entries.append((_draw_witness(axes, *self.witness, variable.period), "witness"))
        add_legend(axes, entries)

    def _draw_set(self, axes: Axes, i: int, part: Floats, edges: Floats, fill: tuple[str, float]) -> None:
        period, values = self.variable.period, part[~np.isnan(part) & (part != self.variable.dominant)]
        values = (values - edges[0]) % period + edges[0] if period else values
        shares = np.histogram(values, edges)[0] / max(len(part), 1)
        if self.variable.levels is not None:
            height = 0.8 / len(self.sets.labels)
            axes.barh(edges[:-1] + 0.1 + height * i, shares, height, align="edge", color=fill)
        elif period:
            # A sector's area, not its length, is its share.
            turns = np.linspace(edges[:-1], edges[1:], 4, axis=1).ravel() * 2 * math.pi / period
            axes.fill(turns, np.repeat(np.sqrt(shares), 4), facecolor=fill, edgecolor=fill[0], linewidth=1.2)
        else:
            axes.stairs(shares, edges, fill=True, facecolor=fill, edgecolor=fill[0], linewidth=1.2)
            if len(values) <= _FEW_ROWS:
                heights, below = np.full(len(values), 0.025 + 0.04 * i), axes.get_xaxis_transform()
                axes.plot(values, heights, "o", color=fill[0], markeredgecolor="white", transform=below)

    def _not_drawn(self, part: Floats) -> str:
        """The shares of a set's rows that have no bar."""
        remarks = []
        if (dominant := self.variable.dominant) is not None:
            remarks.append(f"{percent(float(np.mean(part == dominant)))} are {number(dominant)}")
        if np.isnan(part).any():
            remarks.append(f"{percent(float(np.isnan(part).mean()))} missing")
        return f" ({', '.join(remarks)})" if remarks else ""

    def _name_axes(self, axes: Axes, edges: Floats) -> None:
        variable = self.variable
        if variable.period:
            show_circle(axes, variable.period)
            return
        if variable.levels is None:
            variable.show_on(axes.xaxis)
            axes.set_xlim(min(axes.get_xlim()[0], edges[0]), max(axes.get_xlim()[1], edges[-1]))
        else:
            name_places(axes.yaxis, variable.levels)
            axes.invert_yaxis()
        share = axes.yaxis if variable.levels is None else axes.xaxis
        without = "" if variable.dominant is None else f" ({number(variable.dominant)} has no bar)"
        name_axis(share, f"share of rows{without}")
        share.set_major_formatter(lambda value, _: f"{100 * value:.3g}%")


def _bin_edges(variable: Variable, parts: list[Floats]) -> Floats:
    low, high = variable.span
    rows = min(np.count_nonzero(part != variable.dominant) for part in parts)
    if variable.levels is not None:
        return np.arange(low, high + 1)
    if variable.period:
        count = int(variable.period) if variable.period in (7, 12, 24) else 36 if rows > 300 else 12
        return (np.arange(count + 1.0) - 0.5) * variable.period / count
    count = int(np.clip(3 * rows ** (1 / 3), 10, 40))
    values = variable.values[variable.values != variable.dominant]
    distinct = np.unique(values[(values >= low) & (values <= high)])
    if 1 < len(distinct) < len(values) / 2:
        # Rounded values need bins of whole steps, or the bins would hold unequally many of them.
        step = float(np.median(np.diff(distinct)))
        width = step * max(1, round((high - low) / count / step))
        return low - step / 2 + width * np.arange(int((high - low + step / 2) / width) + 2)
    return np.linspace(low, high, count + 1 + count % 2 - (len(distinct) == 1))


def _draw_witness(axes: Axes, places: Floats, heights: Floats, period: float | None) -> Artist:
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


@dataclass(frozen=True)
class Scatter(Chart):
    x: Variable
    y: Variable
    sets: Sets | None = None
    witness: tuple[Floats, Floats, Floats] | None = None
    """Places along x, places along y, and (x, y) heights."""

    def draw(self, axes: Axes) -> None:
        if self.witness is not None:
            across, up, heights = self.witness
            if top := float(abs(heights).max()):
                ground = colour_scale("#f5cf8f", "#ffffff", "#a3cbe5")
                axes.contourf(across, up, heights.T, np.linspace(-top, top, 12), cmap=ground)
        rng, count = np.random.default_rng(0), len(self.x.values)
        members = np.zeros(count, np.intp) if self.sets is None else self.sets.members
        among = np.bincount(members)[members]
        # Sets of like sizes are mixed at random. A far smaller one lies on top, in larger dots.
        rows = np.argsort(np.log(among) + rng.random(count))[::-1]
        x, y = (_spread_out(variable, rng)[rows] for variable in (self.x, self.y))
        plain = self.sets is None and self.witness is not None
        axes.scatter(
            x,
            y,
            s=np.clip(260 / among[rows] ** 0.6, 4, 30),
            c=INK if plain else np.array(COLOURS)[members[rows]].tolist(),
            alpha=float(np.clip(9 / count**0.4, 0.55, 0.8)),
            linewidths=0,
            rasterized=count > 500,
        )
        self.x.show_on(axes.xaxis)
        self.y.show_on(axes.yaxis)
        labels = self.sets.labels if self.sets else ()
        add_legend(axes, [(dot(COLOURS[i]), label) for i, label in enumerate(labels)])


def _spread_out(variable: Variable, rng: np.random.Generator) -> Floats:
    """Categories, and numbers with few values, would hide each other in one spot."""
    distinct = np.unique(variable.values[~np.isnan(variable.values)])
    if variable.levels is not None:
        return variable.values + rng.uniform(-0.25, 0.25, len(variable.values))
    if not 1 < len(distinct) <= min(24, len(variable.values) / 8):
        return variable.values
    reach = min(0.25 * np.diff(distinct).min(), 0.035 * (distinct[-1] - distinct[0]))
    return variable.values + rng.uniform(-reach, reach, len(variable.values))


@dataclass(frozen=True)
class FunctionChart(Chart):
    variable: Variable
    label: str
    places: Floats
    heights: Floats

    @property
    def polar(self) -> bool:
        return bool(self.variable.period)

    def draw(self, axes: Axes) -> None:
        variable = self.variable
        places = self.places * (2 * math.pi / variable.period if variable.period else 1)
        axes.plot(places, np.zeros(len(places)), color=GREY, linewidth=0.8, linestyle=":")
        if variable.levels is None:
            axes.plot(places, self.heights, color=COLOURS[0], linewidth=2)
        else:
            axes.bar(places, self.heights, 0.6, color=COLOURS[0])
        if variable.period:
            top = float(abs(self.heights).max()) or 1.0
            axes.set_ylim(-2 * top, 1.15 * top)
            show_circle(axes, variable.period)
            return
        if variable.levels is None:
            rug, below = variable.values[:: 1 + len(variable.values) // 400], axes.get_xaxis_transform()
            axes.plot(rug, np.full(len(rug), 0.02), "|", color=GREY, alpha=0.4, transform=below)
        variable.show_on(axes.xaxis)
        name_axis(axes.yaxis, self.label)
