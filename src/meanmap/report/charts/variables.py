"""The columns of a sample as the variables of a chart."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from meanmap.data.sample import Sample
from meanmap.kernels.base import Kernel, base_kernels
from meanmap.kernels.counts import Counting
from meanmap.kernels.custom import Precomputed
from meanmap.kernels.periodic import Circular
from meanmap.primitives.arrays import Floats, Ints
from meanmap.report.charts.canvas import name_axis, name_places, round_ticks
from meanmap.report.words import cell_text, column_label, moment

_SHOWN_LEVELS = 12
_DOMINANT_SHARE = 0.5


@dataclass(frozen=True)
class Variable:
    """One value for each row, of which NaN is a missing one."""

    label: str
    values: Floats
    levels: tuple[str, ...] | None = None
    """For categories, whose values are positions here."""
    period: float | None = None
    """For angles."""
    dates: bool = False
    """Whether the values are seconds since 1970."""
    members: Ints | None = None
    """The sample of each row, so that the axis reaches even a small one."""

    @cached_property
    def dominant(self) -> float | None:
        """A value, such as 0, that most rows have, and beside whose bar the many others would vanish."""
        if self.levels is not None or self.period:
            return None
        values, counts = np.unique_counts(self.values[~np.isnan(self.values)])
        if len(values) <= 3 or counts.max() <= _DOMINANT_SHARE * counts.sum():
            return None
        return float(values[counts.argmax()])

    @cached_property
    def span(self) -> tuple[float, float]:
        """The range to show: all values but far outliers, which would squeeze the rest into a line."""
        if self.levels is not None:
            return -0.5, len(self.levels) - 0.5
        if self.period is not None:
            return 0.0, self.period
        shown = ~np.isnan(self.values) & (self.values != self.dominant)
        if not shown.any():
            return 0.0, 1.0
        members = np.zeros(shown.sum()) if self.members is None else self.members[shown]
        ends = [
            end for each in np.unique(members) for end in _usual_ends(self.values[shown][members == each])
        ]
        ends += [] if self.dominant is None else [self.dominant]
        low, high = min(ends), max(ends)
        half = max(abs(low), abs(high)) * 1e-3 or 0.5
        return (low, high) if high - low > 1e-9 * half else (low - half, high + half)

    def grid(self, count: int) -> Floats:
        """Places across the span at which to draw a function."""
        low, high = self.span
        if self.levels is not None:
            return np.arange(len(self.levels), dtype=np.float64)
        margin = 0.0 if self.period else 0.04 * (high - low)
        return np.linspace(low - margin, high + margin, count)

    def show_on(self, axis: Any) -> None:
        """Label an axis in the variable's own units, and say how many values lie beyond it."""
        low, high = self.span
        beyond = np.count_nonzero((self.values < low) | (self.values > high))
        name_axis(axis, f"{self.label} ({beyond:,} off scale)" if beyond else self.label)
        if self.levels is not None:
            name_places(axis, self.levels)
        elif self.dates:
            round_ticks(axis, 3)
            axis.set_major_formatter(lambda value, _: moment(value, by_day=high - low > 4e5))
        elif self.period:
            axis.set_ticks(np.linspace(0, self.period, 5))
        else:
            round_ticks(axis, 6, whole=not np.nansum(self.values % 1))
        margin = 0 if self.levels is not None or self.period else 0.04 * (high - low)
        axis.axes.set(**{f"{axis.axis_name}lim": (low - margin, high + margin)})


def _usual_ends(values: Floats) -> tuple[float, float]:
    """The least and greatest value that lie within one range of the middle 96%."""
    values = np.sort(values)
    few = -(-len(values) // 50) if len(values) > 8 else 0
    low, high = values[few], values[-1 - few]
    if high > low:
        values = values[(values >= low - (high - low)) & (values <= high + (high - low))]
    return float(values[0]), float(values[-1])


def drawable(sample: Sample, kernel: Kernel | None = None) -> list[int]:
    """The columns that an axis can show, unlike sequences, graphs, vectors and row numbers."""
    parts = base_kernels(kernel, sample) if kernel else ()
    opaque = {name for part, read in parts if isinstance(part, Counting | Precomputed) for name in read.names}
    plain = (j for j in range(sample.width) if sample.kind(j) != "object" and j not in sample.vectors)
    return [j for j in plain if sample.names[j] not in opaque]


def variable_of(
    sample: Sample, j: int, kernel: Kernel | None = None, members: Ints | None = None
) -> Variable:
    """With `members`, the sample of each row, the categories that are shown are those that differ most."""
    name, values = sample.names[j], sample.host[:, j]
    label = "value" if sample.width == 1 and name == 0 else column_label(name)
    if j in sample.levels:
        return _categories(label, values, sample.levels[j].tolist(), members)
    period = 360.0 if sample.kind(j) == "angle" else None
    for part, read in base_kernels(kernel, sample) if kernel else ():
        period = float(part.period) if isinstance(part, Circular) and name in read.names else period
    values = values % period if period else values
    return Variable(label, values, period=period, dates=sample.kind(j) == "date", members=members)


def own_variable(sample: Sample, j: int, kernel: Kernel | None = None) -> Variable:
    """As `variable_of`, for one of several variables, whose columns may have only numbers."""
    variable, name = variable_of(sample, j, kernel), sample.names[j]
    if isinstance(name, str):
        return variable
    return replace(variable, label=sample.label if sample.width == 1 else f"{sample.label}[{name}]")


def _categories(label: str, codes: Floats, levels: list[object], members: Ints | None) -> Variable:
    present = ~np.isnan(codes)
    used, places, counts = np.unique(codes[present], return_inverse=True, return_counts=True)
    names, interest = [cell_text(levels[int(code)]) for code in used], counts * 1.0
    if len(used) > _SHOWN_LEVELS:
        if members is not None:
            parts = [places[members[present] == i] for i in np.unique(members[present])]
            shares = [np.bincount(part, minlength=len(used)) / len(part) for part in parts]
            interest = np.ptp(shares, axis=0) + 1e-9 * counts
        order = np.argsort(-interest, kind="stable")
        shown = order[: _SHOWN_LEVELS - 1]
        places = np.minimum(np.argsort(order), len(shown))[places]
        names = [*(names[i] for i in shown), f"({len(used) - len(shown):,} others)"]
    values = np.full(len(codes), np.nan)
    values[present] = places
    return Variable(label, values, tuple(names))


def rows_at(model: Sample, *columns: Floats) -> Sample:
    """Rows like those of `model`, with these values."""
    return replace(model, values=np.stack(columns, axis=1))


def some_rows(count: int, most: int) -> Ints:
    """A fixed random choice. Evenly spaced rows could all fall on one hour of a daily cycle."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def shown_rows(shown: int, count: int) -> str:
    """A sentence for a caption, if a chart has only some of the rows."""
    return f" Drawn from {shown:,} of the {count:,} rows." * (shown < count)
