"""The columns of a sample as the variables of a chart."""

from dataclasses import replace

import numpy as np

from meanmap.data.sample import Sample
from meanmap.kernels.base import Kernel, base_kernels
from meanmap.kernels.counts import Counting
from meanmap.kernels.custom import Precomputed
from meanmap.kernels.periodic import Circular
from meanmap.primitives.arrays import Floats, Ints
from meanmap.report.charts import Variable
from meanmap.report.gate_text import column_label

_SHOWN_LEVELS = 12


def drawable(sample: Sample, kernel: Kernel | None = None) -> list[int]:
    """The columns that an axis can show, unlike sequences, graphs and row numbers."""
    parts = base_kernels(kernel, sample) if kernel else ()
    opaque = {name for leaf, read in parts if isinstance(leaf, Counting | Precomputed) for name in read.names}
    return [j for j, name in enumerate(sample.names) if name not in opaque and sample.kind(j) != "object"]


def variable_of(
    sample: Sample, j: int, kernel: Kernel | None = None, members: Ints | None = None
) -> Variable:
    """With `members`, the sample of each row, the categories that are shown are those that differ most."""
    name, values = sample.names[j], sample.host[:, j]
    label = "value" if sample.width == 1 and name == 0 else column_label(name)
    if j in sample.levels:
        return _categories(label, values, sample.levels[j].tolist(), members)
    period = 360.0 if sample.kind(j) == "angle" else None
    for leaf, read in base_kernels(kernel, sample) if kernel else ():
        period = float(leaf.period) if isinstance(leaf, Circular) and name in read.names else period
    return Variable(
        label, values % period if period else values, period=period, dates=sample.kind(j) == "date"
    )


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


def cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.6g}"
    return str(value)


def rows_at(model: Sample, *columns: Floats) -> Sample:
    """Rows like those of `model`, with these values."""
    return replace(model, values=np.stack(columns, axis=1))


def some_rows(count: int, most: int) -> Ints:
    """A fixed random choice. Evenly spaced rows could all fall on one hour of a daily cycle."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def shown_rows(shown: int, count: int) -> str:
    """A sentence for a caption, if a chart has only some of the rows."""
    return f" Drawn from {shown:,} of the {count:,} rows." * (shown < count)
