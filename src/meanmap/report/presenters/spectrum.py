"""The result of `mmd_spectrum`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from meanmap.primitives.arrays import Floats
from meanmap.report.charts import Chart
from meanmap.report.charts.canvas import COLOURS, GREY, add_legend, name_axis, round_ticks, swatch
from meanmap.report.presenters.base import BasePresenter
from meanmap.rkhs.spectrum import MmdSpectrum

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Presenter(BasePresenter[MmdSpectrum]):
    def text(self) -> str:
        return repr(self.result)

    def charts(self, columns: int) -> list[Chart]:
        return [_spectrum_chart(self.result)]


@dataclass(frozen=True)
class SpectrumChart(Chart):
    label: str
    places: Floats
    contributions: Floats
    weights: Floats
    discrete: bool

    def draw(self, axes: Axes) -> None:
        top = float(self.contributions.max()) or 1.0
        if self.discrete:
            axes.bar(self.places, self.contributions, 0.7, color=COLOURS[0])
            round_ticks(axes.xaxis, 9, whole=True)
        else:
            axes.fill_between(self.places, self.contributions, color=COLOURS[0], alpha=0.6, linewidth=0)
            axes.set_xlim(0, self.places[-1])
        weights = self.weights / (self.weights.max() or 1.0) * top
        (line,) = axes.plot(self.places, weights, color=GREY, linestyle="--", marker="." * self.discrete)
        axes.set_ylim(0, 1.08 * top)
        name_axis(axes.xaxis, self.label)
        name_axis(axes.yaxis, "part of MMD²")
        add_legend(axes, [(swatch(COLOURS[0]), "difference"), (line, "the kernel's weight, rescaled")])


def _spectrum_chart(spectrum: MmdSpectrum) -> SpectrumChart:
    periodic = spectrum.period is not None
    cycles = spectrum.frequencies * (spectrum.period or 1) / (2 * math.pi)
    # On a line, the last band has no end and so no place.
    contributions = spectrum.contributions if periodic else spectrum.contributions[:-1]
    last = np.searchsorted(np.cumsum(contributions), 0.995 * contributions.sum())
    shown = slice(
        int(periodic and len(cycles) > 1),
        min(max(int(1.3 * last), 8 if periodic else 24) + 1, len(contributions)),
    )
    beyond = 1 - contributions[shown].sum() / spectrum.total if spectrum.total > 0 else 0
    label = f"cycles in a period of {spectrum.period:.4g}" if periodic else "cycles for each unit of the data"
    return SpectrumChart(
        "The difference, by frequency",
        label + f" ({beyond:.0%} lies higher)" * bool(beyond >= 0.01),
        cycles[shown],
        contributions[shown],
        spectrum.weights[shown],
        periodic,
        caption="Low frequencies are broad changes, such as a shift. High ones are fine structure.",
    )
