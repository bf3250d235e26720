"""What a comparison with a control returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from meanmap.data.sample import Name
from meanmap.inference.results import TestResult, plain
from meanmap.inference.tabular import frame_of
from meanmap.inference.two_sample.pairs import Pair
from meanmap.presentable import Presentable

_FIELDS = ("size", "effect", "statistic", "pvalue", "qvalue", "view")


@dataclass(frozen=True)
class ControlPair(Pair):
    """One level against the control. Its `pvalue` is for this level alone, and so equals `unadjusted`."""

    level: Any
    qvalue: float
    """Adjusted for all levels: the least false-discovery rate at which this one is a discovery."""
    size: int
    """The level's rows that were used."""
    view: str
    """The way of looking at the data that gave the strongest evidence."""
    floor: float
    """The least p-value that so few rows or groups could give."""
    test: Callable[[], TestResult] = field(repr=False, compare=False)
    """Runs the whole two-sample test of this level and the control."""

    @cached_property
    def columns(self) -> Mapping[Name, Any]:
        """As in a two-sample test of this level and the control, which is run when they are asked for."""
        return self.test().columns


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ControlResult(Presentable):
    """Each level against one control. Printing it gives those that differ."""

    control: Any
    control_label: str
    control_size: int
    pairs: Mapping[tuple[Any, Any], Any]
    """A `ControlPair` under `[level, control]`, strongest evidence first."""
    kernel: Any
    """Fitted on all rows, so that the levels' effects can be compared."""
    alpha: float
    """The false-discovery rate of `discoveries`, and the level of `verdict`."""
    rows: str
    """How the rows were treated: "independent", "series", "groups" or "copies"."""
    notes: tuple[str, ...]

    @property
    def discoveries(self) -> list[Any]:
        """The levels that differ from the control, at a false-discovery rate of `alpha`."""
        return [pair.level for pair in self.pairs.values() if pair.qvalue <= self.alpha]

    @property
    def pvalue(self) -> float:
        """For the claim that no level differs, by Simes's rule."""
        return float(min(pair.qvalue for pair in self.pairs.values()))

    @property
    def verdict(self) -> str:
        """ "differ", "no evidence", or "cannot tell" if no level has the rows to reach `alpha`."""
        if self.pvalue <= self.alpha:
            return "differ"
        return (
            "cannot tell" if all(pair.floor > self.alpha for pair in self.pairs.values()) else "no evidence"
        )

    def to_frame(self) -> Any:
        """A pandas frame with a row for each level."""
        return frame_of(self._records())

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        names = ("verdict", "pvalue", "alpha", "control", "control_size", "discoveries", "rows", "notes")
        shown = {name: getattr(self, name) for name in names}
        return dict(
            plain({"test": "control", **shown, "kernel": repr(self.kernel), "pairs": self._records()})
        )

    def _records(self) -> list[dict[str, Any]]:
        return [{name: getattr(pair, name) for name in ("level", *_FIELDS)} for pair in self.pairs.values()]

    @property
    def _presenter_module(self) -> str:
        return "control"
