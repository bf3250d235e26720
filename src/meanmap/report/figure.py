"""Charts as a Matplotlib figure, or as pictures for a page."""

import io
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib

from meanmap.report import charts, draw_data, draw_evidence
from meanmap.report.canvas import Plot, prepare
from meanmap.report.charts import Chart

PANEL_INCHES = 5.0, 3.7

_PAINTERS: dict[type[Chart], Callable[[Any, Any], None]] = {
    charts.Contrasts: draw_evidence.draw_contrasts,
    charts.Distributions: draw_data.draw_distributions,
    charts.FunctionChart: draw_data.draw_function,
    charts.NullChart: draw_evidence.draw_null,
    charts.PowerChart: draw_evidence.draw_power,
    charts.Ranked: draw_evidence.draw_ranked,
    charts.Scatter: draw_data.draw_scatter,
    charts.SpectrumChart: draw_evidence.draw_spectrum,
}


def figure_of(panels: Sequence[Chart]) -> Plot:
    across = 2 if len(panels) == 4 else min(len(panels), 3)
    down, (width, height) = -(-len(panels) // across), PANEL_INCHES
    figure = Plot(figsize=(across * width, down * height), facecolor="white")
    figure.set_layout_engine("constrained", w_pad=0.11, h_pad=0.07)
    cells = figure.add_gridspec(down, across)
    for index, chart in enumerate(panels):
        round_ = isinstance(chart, charts.Distributions | charts.FunctionChart) and chart.variable.period
        panel = figure.add_subfigure(cells[index], facecolor="white")
        axes = panel.add_subplot(polar=bool(round_), facecolor="white")
        prepare(axes, chart.title)
        _PAINTERS[type(chart)](axes, chart)
    return figure


def svg_of(chart: Chart) -> bytes:
    """Text is left to the browser, which has fonts for every script."""
    picture = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "meanmap", "svg.image_inline": True}):
        figure_of([chart]).savefig(picture, format="svg", dpi=130, metadata={"Date": None})
    return picture.getvalue()
