"""Charts as a Matplotlib figure, or as pictures for a page."""

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from meanmap.report.charts.base import Chart
from meanmap.report.charts.canvas import prepare

_PANEL_INCHES = 5.0
_SVG_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "meanmap", "svg.image_inline": True}
_DRAWING = threading.RLock()
"""Drawing changes process-wide settings for a moment. Overlapping calls would restore each other's."""


@contextmanager
def _without_glyph_warnings() -> Iterator[None]:
    """A letter that no font has shows as a box, which says all that a warning for each would."""
    with _DRAWING, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


class Plot(Figure):
    """A figure that shows in a notebook without pyplot."""

    def draw(self, *arguments: Any, **options: Any) -> None:
        with _without_glyph_warnings():
            super().draw(*arguments, **options)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _without_glyph_warnings():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


def figure_of(charts: Sequence[Chart]) -> Plot:
    """Each wide chart has a row of its own, above the others."""
    narrow = [chart for chart in charts if not chart.wide]
    rows = [[chart] for chart in charts if chart.wide]
    across = 2 if rows or len(narrow) == 4 else min(len(narrow), 3)
    rows += [narrow[start : start + across] for start in range(0, len(narrow), across)]
    heights = [max(chart.inches_high for chart in row) for row in rows]
    with _DRAWING:
        figure = Plot(figsize=(across * _PANEL_INCHES, sum(heights)), facecolor="white")
        figure.set_layout_engine("constrained", w_pad=0.11, h_pad=0.07)
        cells = figure.add_gridspec(len(rows), across, height_ratios=heights)
        for i, row in enumerate(rows):
            for j, chart in enumerate(row):
                panel = figure.add_subfigure(cells[i, :] if chart.wide else cells[i, j], facecolor="white")
                axes = panel.add_subplot(polar=chart.polar, facecolor="white")
                prepare(axes, chart.title)
                chart.draw(axes)
    return figure


def svg_of(chart: Chart) -> bytes:
    """Text is left to the browser, which has fonts for every script."""
    figure, picture = figure_of([chart]), io.BytesIO()
    with _DRAWING:
        # Not `rc_context`, which would also undo whatever another thread sets meanwhile.
        before = {name: matplotlib.rcParams[name] for name in _SVG_SETTINGS}
        matplotlib.rcParams.update(_SVG_SETTINGS)
        try:
            figure.savefig(picture, format="svg", dpi=130, metadata={"Date": None})
        finally:
            matplotlib.rcParams.update(before)
    return picture.getvalue()
