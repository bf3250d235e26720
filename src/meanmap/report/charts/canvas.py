"""Colours, labels and legends in which users' text stays text."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from meanmap.report.words import shortened, shortened_apart, text_width

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

COLOURS = ("#0072b2", "#e08a00", "#009e73", "#cc79a7", "#56b4e9", "#7a5195", "#8c6d31")
INK, GREY, PALE, RED = "#1f2933", "#7b8794", "#cbd2d9", "#c62f3b"
TONES = {"found": COLOURS[0], "quiet": "#9aa5b1", "pass": "#1b8a5a", "fail": RED, "cannot tell": "#d08700"}
SMALL = 8.5

_TWO_LINE_LABELS = 12
"""With no more labels than this down an axis, each has room for two lines."""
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


@cache
def _families() -> list[str]:
    from matplotlib import font_manager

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
    lines = _wrapped(shortened(title, 82), 46)
    axes.set_title(lines, loc="center" if axes.name == "polar" else "left", fontweight="bold", **literal(10))
    axes.tick_params(labelsize=SMALL, color=PALE, labelcolor=INK)
    for side, spine in axes.spines.items():
        spine.set(color=PALE, visible=side not in ("top", "right"))


def _wrapped(text: str, width: int) -> str:
    """In as few lines as fit. They end at a blank or an underscore if they can, and else are equally long."""
    count, lines = math.ceil(text_width(text) / width) or 1, [""]
    for word in re.split(r"(?<=[ _…])", text):
        if lines[-1] and text_width(lines[-1] + word) > 1.08 * width:
            lines.append("")
        lines[-1] += word
    if len(lines) > count or max(map(text_width, lines)) > 1.08 * width:
        length = math.ceil(len(text) / count)
        lines = [text[start : start + length] for start in range(0, len(text), length)]
    return "\n".join(line.rstrip() for line in lines)


def name_axis(axis: Any, label: str) -> None:
    width = 56 if axis.axis_name == "x" else 36
    axis.set_label_text(_wrapped(shortened(label, 2 * width - 14), width), **literal())


def name_places(axis: Any, labels: Sequence[str], places: Any = None) -> None:
    """One label at each of `places`, which are 0, 1, 2, ... unless given."""
    style = literal(SMALL)
    if axis.axis_name == "x" and max(map(len, labels), default=0) * len(labels) > 44:
        shown = shortened_apart(labels, 20)
        style |= {"rotation": 35 if len(labels) <= 14 else 60, "ha": "right", "rotation_mode": "anchor"}
    elif axis.axis_name == "y" and len(labels) <= _TWO_LINE_LABELS:
        shown = [_wrapped(label, 30) for label in shortened_apart(labels, 54)]
        style |= {"linespacing": 0.95, "fontsize": SMALL - any("\n" in label for label in shown)}
    else:
        shown = shortened_apart(labels, 32)
    axis.set_ticks(range(len(labels)) if places is None else places, shown, **style)
    axis.set_tick_params(length=0, pad=6)


def round_ticks(axis: Any, count: int = 5, *, whole: bool = False) -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(count, integer=whole, steps=[1, 2, 2.5, 5, 10]))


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


def swatch(fill: Any, edge: str | None = None) -> Artist:
    """For a legend."""
    from matplotlib.patches import Patch

    return Patch(facecolor=fill, edgecolor=edge or fill)


def dot(colour: str) -> Artist:
    """For a legend."""
    from matplotlib.lines import Line2D

    return Line2D([], [], color=colour, marker="o", linestyle="")


def colour_scale(*colours: str) -> Any:
    from matplotlib.colors import LinearSegmentedColormap

    return LinearSegmentedColormap.from_list("meanmap", list(colours))


def add_legend(axes: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Below the plot, where it hides nothing."""
    if not entries:
        return
    labels = shortened_apart([label for _, label in entries], 66)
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
