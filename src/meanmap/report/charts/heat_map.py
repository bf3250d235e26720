"""A matrix in colours."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from meanmap.primitives.arrays import Floats
from meanmap.report.charts.base import Chart
from meanmap.report.charts.canvas import (
    COLOURS,
    INK,
    PALE,
    RED,
    SMALL,
    colour_scale,
    literal,
    name_axis,
    name_places,
)
from meanmap.report.words import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED_ROWS, _NAMED_COLUMNS = 40, 24
_NUMBERED = 7
"""With no more rows and columns than this, each cell shows its value."""


@dataclass(frozen=True)
class HeatMap(Chart):
    values: Floats
    """(rows, columns), with the first row on top. NaN is grey."""
    rows: Sequence[str]
    columns: Sequence[str]
    """Where labels would collide, only some are shown."""
    label: str
    """What the colour means."""
    signed: bool = False
    """Whether values below 0 get a colour of their own. Otherwise they are white, as 0 is."""
    top: float | None = None
    """The value of the fullest colour, if that is not the largest."""
    marks: Sequence[float] = ()
    """A line is drawn before each of these columns."""

    @property
    def inches_high(self) -> float:
        return max(3.7, 1.6 + 0.16 * min(len(self.rows), _NAMED_ROWS))

    def draw(self, axes: Axes) -> None:
        top = self.top or float(abs(self.values[np.isfinite(self.values)]).max(initial=0)) or 1.0
        colours = ("#b35c00", "#ffffff", COLOURS[0]) if self.signed else ("#ffffff", COLOURS[0])
        image = axes.imshow(
            self.values.clip(-top, top),
            colour_scale(*colours).with_extremes(bad=PALE),
            vmin=-top if self.signed else 0,
            vmax=top,
            aspect="auto",
            interpolation="nearest",
        )
        bar = axes.figure.colorbar(image, ax=axes, pad=0.02, aspect=30)
        bar.ax.tick_params(labelsize=SMALL, color=PALE, labelcolor=INK)
        bar.ax.spines[:].set_visible(False)
        name_axis(bar.ax.yaxis, self.label)
        _name_some(axes.yaxis, self.rows, _NAMED_ROWS)
        _name_some(axes.xaxis, self.columns, _NAMED_COLUMNS)
        for mark in self.marks:
            axes.axvline(mark - 0.5, color=RED, linewidth=1.2)
        if max(self.values.shape) <= _NUMBERED:
            for (row, column), value in np.ndenumerate(self.values):
                style = literal(SMALL - 1, "white" if abs(value) > 0.6 * top else INK)
                words = "" if np.isnan(value) else number(float(value), 2)
                axes.text(column, row, words, ha="center", va="center", **style)


def _name_some(axis: Any, labels: Sequence[str], most: int) -> None:
    places = range(0, len(labels), math.ceil(len(labels) / most) or 1)
    name_places(axis, [labels[place] for place in places], places)
