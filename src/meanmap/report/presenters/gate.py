"""A gate's result."""

from __future__ import annotations

from typing import cast

import numpy as np

from meanmap.data.pooling import pool
from meanmap.inference.gate.checks import Check
from meanmap.inference.gate.result import GateResult
from meanmap.kernels.automatic import Automatic
from meanmap.report.charts import Chart, Entry, Ranked, Tone
from meanmap.report.display.evidence import RANKED, ranked_title
from meanmap.report.display.sides import Sides
from meanmap.report.display.variables import drawable
from meanmap.report.gate_text import column_label, gate_text, standing
from meanmap.report.presenters.base import BasePresenter
from meanmap.report.summaries import STANDINGS, Summary, Table, summary_of_gate
from meanmap.report.words import shortened
from meanmap.rkhs.function import Function

_REMARKS = {"missing values": " (missing)", "new categories": " (new)"}


class Presenter(BasePresenter[GateResult]):
    def text(self) -> str:
        return gate_text(self.result.to_dict())

    def summary(self, *, whole: bool) -> Summary:
        return summary_of_gate(self.result.to_dict())

    def charts(self, columns: int) -> list[Chart]:
        return gate_charts(self.result, columns)

    def typical_rows(self) -> list[Table]:
        return gate_rows(self.result)


def gate_charts(gate: GateResult, columns: int) -> list[Chart]:
    if not gate.checks:
        return []
    checks = gate.to_dict()["checks"][:RANKED]
    entries = tuple(
        Entry(
            _short_subject(check),
            check.change,
            cast(Tone, standing(record, gate.tolerance)),
            (check.low, check.high),
        )
        for record, check in zip(checks, gate.checks, strict=False)
    )
    ranking = Ranked(
        ranked_title("Checks", len(gate.checks)),
        "change in spreads, with its bounds",
        entries,
        cast(dict[Tone, str], STANDINGS),
        gate.tolerance,
        caption="It passes if every bar ends left of the tolerance, and fails if one starts right of it.",
    )
    sides = _gate_sides(gate)
    axes = {sides.rows.names[j] for j in drawable(sides.rows)}
    leading = dict.fromkeys(check.columns[:2] for check in gate.checks if set(check.columns) <= axes)
    own = [
        sides.distributions(*names) if len(names) == 1 else sides.plane(*names)
        for names in list(leading)[: columns | 1]
    ]
    return [ranking, *own]


def _short_subject(check: Check) -> str:
    names = [shortened(column_label(name), 35 // len(check.columns) - 3) for name in check.columns]
    return " × ".join(names) + _REMARKS.get(check.aspect, "")


def _gate_sides(gate: GateResult) -> Sides:
    owners = np.repeat([0, 1], [len(glimpse) for glimpse in gate.glimpses])
    return Sides(pool(gate.glimpses), owners, gate.labels, sum(gate.sizes))


def gate_rows(gate: GateResult) -> list[Table]:
    """By the witness on the columns of the check that failed most."""
    if not gate.low > gate.tolerance:
        return []
    sides = _gate_sides(gate)
    kernel = Automatic().on(*gate.checks[0].columns).adapt(sides.rows)
    witness = Function(kernel, sides.rows, sides.contrast)
    leading = [name for check in gate.checks for name in check.columns]
    return sides.typical(sides.held_out(witness, sides.contrast), leading)
