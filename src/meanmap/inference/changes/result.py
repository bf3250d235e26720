"""What `changepoints` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from meanmap.data.sample import Name, Sample
from meanmap.inference.changes.periods import Moment
from meanmap.inference.effects.checks import Check
from meanmap.inference.results import plain
from meanmap.inference.tabular import frame_of
from meanmap.presentable import Presentable
from meanmap.primitives.arrays import Floats, Ints


@dataclass(frozen=True)
class Change:
    position: int
    """The first row after the change, counted from 0 in the order of time."""
    time: Moment
    """That row's time, if the rows have one."""
    interval: tuple[int, int]
    """The first and the last position that are plausible, with about 95% confidence."""
    pvalue: float
    """Allowing for the search over places and columns."""
    effect: float
    """The largest change of any column, in spreads of the stretch before."""
    columns: dict[Name, Check]
    """Those that changed, the most changed first. Each has its `values` before and after."""


@dataclass(frozen=True)
class Excerpt:
    """Some of the rows, in order, for plots."""

    rows: Sample
    positions: Ints
    times: Floats | None
    dated: bool


@dataclass(frozen=True, eq=False, repr=False)
class ChangePoints(Presentable):
    """The changes in a table, in the order of time. Printing it tells them in words."""

    changes: tuple[Change, ...]
    label: str
    size: int
    alpha: float
    rows: str
    """How the rows were treated: "independent" or "series"."""
    seed: int
    notes: tuple[str, ...]
    excerpt: Excerpt = field(kw_only=True)

    @property
    def positions(self) -> list[int]:
        """The first row of each new stretch, counted from 0 in the order of time."""
        return [change.position for change in self.changes]

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        names = ["positions", "changes", "label", "size", "alpha", "rows", "seed", "notes"]
        return {"test": "changepoints"} | {name: plain(getattr(self, name)) for name in names}

    def to_frame(self) -> Any:
        """A pandas frame with a row for each change."""
        records = [vars(change) | {"columns": list(change.columns)} for change in self.changes]
        return frame_of(records, empty=("position", "time", "low", "high", "pvalue", "effect", "columns"))

    @property
    def _presenter_module(self) -> str:
        return "changes"
