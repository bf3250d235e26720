"""What the gate returns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from meanmap.data.sample import Name, Sample
from meanmap.inference.gate.checks import Check
from meanmap.inference.results import plain
from meanmap.presentable import Presentable


@dataclass(frozen=True, eq=False, repr=False)
class GateResult(Presentable):
    """The outcome of a gate. Printing it gives the verdict in words. Changes are in spreads."""

    tolerance: float
    labels: tuple[str, ...]
    sizes: tuple[int, ...]
    checks: tuple[Check, ...]
    """Those that fail come first, then those that may, and within each the largest change."""
    mismatches: tuple[str, ...]
    """A sentence on each way in which the columns no longer match."""
    rows: str
    """How the rows were treated: "independent", "series", "groups" or "copies"."""
    seed: int
    notes: tuple[str, ...]
    glimpses: tuple[Sample, ...] = field(default=(), kw_only=True)
    """Some rows of each sample, for plots."""

    @property
    def verdict(self) -> str:
        """One of "pass", "fail" and "cannot tell"."""
        if self.mismatches or self.low > self.tolerance:
            return "fail"
        return "pass" if self.high <= self.tolerance else "cannot tell"

    @property
    def change(self) -> float:
        """The largest change that was measured."""
        return max((check.change for check in self.checks), default=math.nan)

    @property
    def low(self) -> float:
        """With 95% confidence, some change is at least this large."""
        return max((check.low for check in self.checks), default=0.0)

    @property
    def high(self) -> float:
        """With 95% confidence, no change is larger."""
        return max((check.high for check in self.checks), default=math.inf)

    @property
    def columns(self) -> dict[Name, Check]:
        """The first check of each column on its own."""
        first: dict[Name, Check] = {}
        for check in self.checks:
            if len(check.columns) == 1:
                first.setdefault(check.columns[0], check)
        return first

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold. A bound that excludes nothing is None."""
        names = ["verdict", "tolerance", "change", "low", "high", "labels", "sizes", "mismatches", "checks"]
        names += ["rows", "seed", "notes"]
        return {"test": "gate"} | {name: plain(getattr(self, name)) for name in names}

    @property
    def _presenter_module(self) -> str:
        return "gate"
