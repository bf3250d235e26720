"""Some rows of each sample, side by side."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from meanmap.data.sample import Name, Sample
from meanmap.kernels.base import Kernel
from meanmap.primitives.arrays import Floats, Ints, to_numpy
from meanmap.report.charts import MOST_SETS, Distributions, Scatter, Sets, Variable
from meanmap.report.charts.variables import shown_rows, variable_of
from meanmap.report.summary import TextTable
from meanmap.report.words import cell_text, column_label, moment, shortened
from meanmap.rkhs.function import Function

EXAMPLES = 8
"""The rows of each side that a page shows."""
_SHOWN_COLUMNS, _SHOWN_ASIDE, _CELL_LETTERS = 16, 8, 300


@dataclass(frozen=True)
class Sides:
    rows: Sample
    owners: Ints
    labels: tuple[str, ...]
    total: int
    """The rows that these were chosen from."""
    kernel: Kernel | None = None

    @property
    def pair(self) -> tuple[str, str]:
        """The names of the first sample and of the rest, which a witness tells apart."""
        return self.labels[0], self.labels[1] if len(self.labels) == 2 else "the others"

    @property
    def sets(self) -> Sets:
        if len(self.labels) > MOST_SETS:
            return Sets(self.pair, np.minimum(self.owners, 1).astype(np.intp))
        return Sets(self.labels, self.owners.astype(np.intp))

    @property
    def contrast(self) -> Floats:
        """Weights that take the mean of the rest from that of the first sample."""
        first = self.owners == 0
        return np.asarray(np.where(first, 1 / first.sum(), -1 / (~first).sum()))

    @property
    def source(self) -> str:
        return shown_rows(len(self.rows), self.total)

    def variable(self, name: Name) -> Variable:
        return variable_of(self.rows, self.rows.position(name), self.kernel, self.owners)

    def distributions(self, name: Name) -> Distributions:
        variable = self.variable(name)
        caption = f"Each bar is a share of its own side's rows.{self.source}"
        return Distributions(f"Each side, by {variable.label}", variable, self.sets, caption=caption)

    def plane(self, across: Name, up: Name) -> Scatter:
        x, y = self.variable(across), self.variable(up)
        return Scatter(
            f"{y.label} against {x.label}", x, y, self.sets, caption=f"A dot is a row.{self.source}"
        )

    def held_out(self, witness: Function, weights: Floats) -> Floats:
        """The witness at rows that it holds with these weights, each as if it had been left out.

        A row's likeness to itself would tell any two samples apart.
        """
        kernel = witness.kernel
        excess = to_numpy(kernel.points(kernel.reads(self.rows)).diagonal()).astype(np.float64)
        for side in map(np.flatnonzero, (self.owners == 0, self.owners > 0)):
            rows, count = self.rows.take(side), len(side)
            mean = Function(kernel, rows, np.full(count, 1 / count))(rows)
            excess[side] = (excess[side] - mean) * count / max(count - 1, 1)
        return np.asarray(witness(self.rows) - weights * excess)

    def typical(self, scores: Floats, leading: Sequence[Name]) -> list[TextTable]:
        """The distinct rows with the highest score in the first sample, and the lowest in the rest."""
        tables = []
        for label, own, sign in zip(self.pair, (self.owners == 0, self.owners > 0), (-1, 1), strict=True):
            best = np.flatnonzero(own)[np.argsort(sign * scores[own], kind="stable")[: 40 * EXAMPLES]]
            table = row_table(label, self.rows.take(best), leading)
            tables.append(replace(table, rows=tuple(dict.fromkeys(table.rows))[:EXAMPLES]))
        return tables


def row_table(
    title: str,
    rows: Sample,
    leading: Sequence[Name],
    positions: Ints | None = None,
    aside: Sample | None = None,
) -> TextTable:
    """`rows` with their `leading` columns first, after their positions and the columns set `aside`."""
    columns = [] if positions is None else [("row", [str(position) for position in positions])]
    hidden = 0
    for part, first, most in ((aside, (), _SHOWN_ASIDE), (rows, leading, _SHOWN_COLUMNS)):
        if part is None:
            continue
        entries: dict[Name, list[int]] = {}
        for j, name in enumerate(part.names):
            entries.setdefault(part.vectors.get(j, name), []).append(j)
        names = [name for name in dict.fromkeys([*first, *entries]) if name in entries]
        columns += [(column_label(name), _cells(part.on_host(), entries[name])) for name in names[:most]]
        hidden += len(names[most:])
    head = tuple(shortened(name, 40) for name, _ in columns)
    cells = tuple(zip(*(own for _, own in columns), strict=True))
    return TextTable(title, head, cells, f"{hidden:,} more columns are not shown." if hidden else "")


def _cells(rows: Sample, entries: list[int]) -> list[str]:
    """Of one column, which has several `entries` if it holds vectors."""
    j = entries[0]
    text = moment if rows.kind(j) == "date" else cell_text
    form = f"[{{}}, … {len(entries):,} numbers]" if len(entries) > 1 else "{}"
    cells = zip(rows.column(j).tolist(), np.isnan(rows.host[:, j]), strict=True)
    return ["(missing)" if gap else form.format(shortened(text(cell), _CELL_LETTERS)) for cell, gap in cells]
