"""What the gate returns."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from meanmap.data.sample import Name, Sample
from meanmap.inference.effects.checks import Check
from meanmap.inference.results import plain
from meanmap.inference.tabular import frame_of
from meanmap.presentable import Presentable

_ORDER = ("fail", "cannot tell", "pass")
_ERROR_MARGIN = 1.5
"""Fresh rows bring fresh noise, so the bounds must be so many times narrower than would just do for these."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GateResult(Presentable):
    """The outcome of a gate. Printing it gives the verdict in words. Changes are in spreads."""

    tolerance: float
    """Of the columns that have none of their own."""
    tolerances: Mapping[Name, float]
    """Of those that do."""
    labels: tuple[str, ...]
    sizes: tuple[int, ...]
    checks: tuple[Check, ...] = ()
    """Those that fail come first, then those that may. Columns precede relations, and large ones small."""
    mismatches: tuple[str, ...] = ()
    """A sentence on each way in which the columns no longer match."""
    rows: str = "independent"
    """How the rows were treated: also "series", "groups" or "copies"."""
    seed: int = 0
    notes: tuple[str, ...] = ()
    subsamples: tuple[Sample, ...] = ()
    """Some rows of each sample, for plots."""

    def tolerance_of(self, check: Check) -> float:
        """A relation gets the largest of its columns', since moving that column alone could change it."""
        if not self.tolerances:
            return self.tolerance
        return max(self.tolerances.get(name, self.tolerance) for name in check.columns)

    def verdict_of(self, check: Check) -> str:
        """What this check alone would give."""
        tolerance = self.tolerance_of(check)
        return "fail" if check.low > tolerance else "pass" if check.high <= tolerance else "cannot tell"

    def with_checks(self, more: Iterable[Check]) -> GateResult:
        def place(check: Check) -> tuple[int, bool, float]:
            verdict, size = self.verdict_of(check), check.change / self.tolerance_of(check)
            return _ORDER.index(verdict), verdict != "pass" and check.aspect == "relation", -size

        return replace(self, checks=tuple(sorted([*self.checks, *more], key=place)))

    @property
    def verdict(self) -> str:
        """One of "pass", "fail" and "cannot tell"."""
        if self.mismatches:
            return "fail"
        return self.verdict_of(self.checks[0]) if self.checks else "cannot tell"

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

    @property
    def rows_needed(self) -> tuple[int, ...] | None:
        """About how many rows of each sample would settle a "cannot tell". None if that cannot be said.

        A change that lies nearer to its tolerance than a quarter of it needs more.
        """
        open_checks = [check for check in self.checks if self.verdict_of(check) == "cannot tell"]
        if self.verdict != "cannot tell" or not open_checks or math.isinf(self.high):
            return None
        narrowing = 1.0
        for check in open_checks:
            tolerance = self.tolerance_of(check)
            # An estimate may be only the largest of many errors, which its lower bound allows for.
            distance = max(abs(tolerance - (check.change + check.low) / 2), tolerance / 4)
            narrowing = max(narrowing, (check.high - check.change) / distance, check.high / tolerance / 2)
        variance = sum(1 / size for size in self.sizes) / (_ERROR_MARGIN * narrowing) ** 2
        larger = max(self.sizes)
        rows = 1 / (variance - 1 / larger) if variance > 2 / larger else 2 / variance
        digits = int(math.log10(rows)) - 1
        return tuple(max(size, math.ceil(rows / 10**digits) * 10 ** max(digits, 0)) for size in self.sizes)

    def _records(self) -> list[dict[str, Any]]:
        return [
            vars(check) | {"tolerance": self.tolerance_of(check), "verdict": self.verdict_of(check)}
            for check in self.checks
        ]

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold. A bound that excludes nothing is None."""
        names = ["verdict", "tolerance", "tolerances", "change", "low", "high", "labels", "sizes"]
        names += ["rows_needed", "mismatches", "rows", "seed", "notes"]
        record = (
            {"test": "gate"} | {name: getattr(self, name) for name in names} | {"checks": self._records()}
        )
        return dict(plain(record))

    def to_frame(self) -> Any:
        """A pandas frame with a row for each check, whose `values` are in `before` and `after`."""
        records = self._records()
        for record in records:
            record["before"], record["after"] = record.pop("values") or (math.nan, math.nan)
            record["columns"] = ", ".join(map(str, record["columns"]))
        empty = (
            "columns",
            "aspect",
            "change",
            "low",
            "high",
            "level",
            "tolerance",
            "verdict",
            "before",
            "after",
        )
        return frame_of(records, empty=empty)

    @property
    def _presenter_module(self) -> str:
        return "gate"
