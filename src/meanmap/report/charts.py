"""What a plot shows, as plain records that need no plotting library."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Values: TypeAlias = NDArray[np.floating[Any]]
Tone: TypeAlias = Literal["found", "quiet", "pass", "fail", "cannot tell"]

MOST_SETS = 7
"""So many samples get a colour each."""


@dataclass(frozen=True)
class Variable:
    """One value for each row, of which NaN is a missing one."""

    label: str
    values: Values
    levels: tuple[str, ...] | None = None
    """For categories, whose values are positions here."""
    period: float | None = None
    """For angles."""
    dates: bool = False
    """Whether the values are seconds since 1970."""

    @property
    def span(self) -> tuple[float, float]:
        """The range to show: all values but far outliers, which would squeeze the rest into a line."""
        if self.levels is not None:
            return -0.5, len(self.levels) - 0.5
        if self.period is not None:
            return 0.0, self.period
        values = np.sort(self.values[~np.isnan(self.values)])
        if not len(values):
            return 0.0, 1.0
        few = -(-len(values) // 50) if len(values) > 8 else 0
        low, high = values[few], values[-1 - few]
        kept = (
            values[(values >= low - (high - low)) & (values <= high + (high - low))] if high > low else values
        )
        low, high = float(kept[0]), float(kept[-1])
        half = max(abs(low), abs(high)) * 1e-3 or 0.5
        return (low, high) if high - low > 1e-9 * half else (low - half, high + half)

    def grid(self, count: int) -> Values:
        """Places across the span at which to draw a function."""
        low, high = self.span
        if self.levels is not None:
            return np.arange(len(self.levels), dtype=np.float64)
        margin = 0.0 if self.period else 0.04 * (high - low)
        return np.linspace(low - margin, high + margin, count)


@dataclass(frozen=True)
class Sets:
    """The sample, or the stratum, of each row."""

    labels: tuple[str, ...]
    """Without labels there is no legend."""
    members: NDArray[np.intp]


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str = field(default="", kw_only=True)
    """How to read it."""


@dataclass(frozen=True)
class NullChart(Chart):
    label: str
    observed: float
    threshold: float
    draws: Values | None = None
    curve: tuple[Values, Values] | None = None
    """Places and densities, for a null without draws."""


@dataclass(frozen=True)
class Distributions(Chart):
    variable: Variable
    sets: Sets
    witness: tuple[Values, Values] | None = None


@dataclass(frozen=True)
class Scatter(Chart):
    x: Variable
    y: Variable
    sets: Sets | None = None
    witness: tuple[Values, Values, Values] | None = None
    """Places along x, places along y, and (x, y) heights."""


@dataclass(frozen=True)
class FunctionChart(Chart):
    variable: Variable
    label: str
    places: Values
    heights: Values


@dataclass(frozen=True)
class Entry:
    label: str
    value: float
    tone: Tone
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Ranked(Chart):
    label: str
    entries: tuple[Entry, ...]
    key: dict[Tone, str]
    """What each tone means."""
    tolerance: float | None = None


@dataclass(frozen=True)
class Contrasts(Chart):
    """Bars to the right for the first side, and to the left for the second."""

    label: str
    parts: tuple[tuple[str, float], ...]
    sides: tuple[str, str]


@dataclass(frozen=True)
class SpectrumChart(Chart):
    label: str
    places: Values
    contributions: Values
    weights: Values
    discrete: bool


@dataclass(frozen=True)
class PowerChart(Chart):
    label: str
    sizes: tuple[int, ...]
    powers: tuple[float, ...]
    goal: float
    needed: int | None
    low: int | None
    high: int | None
