"""Figures, colours, axes and legends on which users' text stays text."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from meanmap.report.charts import Variable
from meanmap.report.words import moment, shortened

COLOURS = ("#0072b2", "#e08a00", "#009e73", "#cc79a7", "#56b4e9", "#7a5195", "#8c6d31")
INK, GREY, PALE, RED = "#1f2933", "#7b8794", "#cbd2d9", "#c62f3b"
TONES = {"found": COLOURS[0], "quiet": "#9aa5b1", "pass": "#1b8a5a", "fail": RED, "cannot tell": "#d08700"}
SMALL = 8.5

_WIDER_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "PingFang SC",
    "Hiragino Sans",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
    "Arial Unicode MS",
)


@contextmanager
def _without_glyph_warnings() -> Iterator[None]:
    """A letter that no font has shows as a box, which says all that a warning for each would."""
    with warnings.catch_warnings():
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


@cache
def _families() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _WIDER_FONTS if name in installed), "sans-serif"]


def literal(size: float = 9.5, colour: str = INK) -> dict[str, Any]:
    """The properties of text that is never read as a formula."""
    return {
        "parse_math": False,
        "usetex": False,
        "fontfamily": _families(),
        "fontsize": size,
        "color": colour,
    }


def prepare(axes: Axes, title: str) -> None:
    lines = textwrap.fill(shortened(title, 96), 50)
    axes.set_title(lines, loc="center" if axes.name == "polar" else "left", fontweight="bold", **literal(10))
    axes.tick_params(labelsize=SMALL, color=PALE, labelcolor=INK)
    for side, spine in axes.spines.items():
        spine.set(color=PALE, visible=side not in ("top", "right"))


def name_axis(axis: Axis, label: str) -> None:
    axis.set_label_text(shortened(label, 58 if axis.axis_name == "x" else 36), **literal())  # type: ignore[attr-defined]


def name_places(axis: Axis, labels: Sequence[str]) -> None:
    """One label at each of 0, 1, 2, ..."""
    across = axis.axis_name == "x"  # type: ignore[attr-defined]
    slanted = across and max(map(len, labels), default=0) * len(labels) > 44
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    shown = [shortened(label, 16 if slanted else 32) for label in labels]
    axis.set_ticks(range(len(labels)), shown, **literal(SMALL), **slant)
    axis.set_tick_params(length=0, pad=6)


def show_variable(axis: Axis, variable: Variable) -> None:
    """Label an axis in the variable's own units, and say how many values lie beyond it."""
    low, high = variable.span
    beyond = np.count_nonzero((variable.values < low) | (variable.values > high))
    name_axis(axis, shortened(variable.label, 22) + f" ({beyond:,} off scale)" if beyond else variable.label)
    if variable.levels is not None:
        name_places(axis, variable.levels)
    elif variable.dates:
        axis.set_major_locator(MaxNLocator(3))
        axis.set_major_formatter(FuncFormatter(lambda value, _: moment(value, by_day=high - low > 4e5)))
    elif variable.period:
        axis.set_ticks(np.linspace(0, variable.period, 5))
    else:
        present = variable.values[~np.isnan(variable.values)]
        axis.set_major_locator(
            MaxNLocator(6, integer=bool((present % 1 == 0).all()), steps=[1, 2, 2.5, 5, 10])
        )
    margin = 0 if variable.levels is not None or variable.period else 0.04 * (high - low)
    assert axis.axes is not None
    axis.axes.set(**{f"{axis.axis_name}lim": (low - margin, high + margin)})  # type: ignore[attr-defined]


def show_circle(axes: Any, period: float) -> None:
    """Radians run as in mathematics, and any other unit as a compass or a clock does."""
    radians = math.isclose(period, 2 * math.pi)
    if not radians:
        axes.set(theta_zero_location="N", theta_direction=-1)
    count = int(period) if period in (7, 12) else 8
    labels = [f"{period * i / count:.3g}{'°' * (period == 360)}" for i in range(count)]
    axes.set_xticks(np.arange(count) * 2 * math.pi / count, labels)
    axes.set_yticks([])
    axes.tick_params(pad=0)
    axes.grid(color=PALE, linewidth=0.5)


def add_legend(axes: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Below the plot, where it hides nothing."""
    if not entries:
        return
    labels = [shortened(label, 52) for _, label in entries]
    columns = max(1, min(len(labels), 66 // (max(map(len, labels)) + 5)))
    if sum(len(label) + 5 for label in labels) <= 66:
        columns = len(labels)
    # Matplotlib drops a label that starts with an underscore, so the real ones go in afterwards.
    legend = axes.figure.legend(
        [handle for handle, _ in entries],
        ["-"] * len(entries),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        handlelength=1.3,
        columnspacing=1.2,
        fontsize=SMALL,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **literal(SMALL))
