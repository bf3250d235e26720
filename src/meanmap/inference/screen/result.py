"""What a screen returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from meanmap.data.missing import complete_rows
from meanmap.data.sample import Name, Sample
from meanmap.inference.results import plain
from meanmap.inference.tabular import frame_of
from meanmap.presentable import Presentable


@dataclass(frozen=True)
class Relation:
    """One column against the target."""

    name: Name
    kind: str
    pvalue: float
    """For this column alone."""
    qvalue: float
    """Adjusted for all columns: the least false-discovery rate at which this one is a discovery."""
    effect: float
    """The normalised HSIC of their ranks or categories, from 0 to 1."""
    rows: int
    """The rows that have both values."""
    reading: str = "values"
    """What gave the strongest evidence: its "values", "categories", "missing values", "steps" or "trend"."""


@dataclass(frozen=True, eq=False, repr=False)
class Screening(Presentable):
    """Every column against a target. Printing it gives the discoveries."""

    target: str
    columns: Mapping[Name, Relation]
    """The discoveries, largest effect first, and then the other columns in the same way."""
    fdr: float
    size: int
    """The rows that were used."""
    rows: str
    """How the rows were treated: "independent", "series", "groups" or "copies"."""
    notes: tuple[str, ...]
    given: str | None = field(default=None, kw_only=True)
    """The name of the conditions."""
    table: Sample = field(kw_only=True)
    outcome: Sample = field(kw_only=True)
    """The target's value for each row of `table`."""

    @property
    def discoveries(self) -> list[Name]:
        """The columns on which the target depends, at a false-discovery rate of `fdr`."""
        return [name for name, relation in self.columns.items() if relation.qvalue <= self.fdr]

    def values(self, name: Name) -> tuple[NDArray[Any], NDArray[Any]]:
        """A column and the target, as they were given, on the rows that have both."""
        column = self.table.select([name])
        rows = complete_rows([column])
        kept = slice(None) if rows is None else rows
        return column.cells()[kept] if column.width > 1 else column.column(0)[kept], self.outcome.column(0)[
            kept
        ]

    def to_frame(self) -> Any:
        """A pandas frame with a row for each column, in the order of `columns`."""
        return frame_of(
            {**vars(each), "discovery": each.qvalue <= self.fdr} for each in self.columns.values()
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        names = ("target", "fdr", "size", "rows", "given", "discoveries", "notes")
        columns = {name: vars(relation) for name, relation in self.columns.items()}
        return dict(
            plain({"test": "screen", **{name: getattr(self, name) for name in names}, "columns": columns})
        )

    @property
    def _presenter_module(self) -> str:
        return "screen"
