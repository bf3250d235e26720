"""The charts of a gate, a screen and a sample size."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from meanmap.data.pooling import pool
from meanmap.kernels.automatic import Automatic
from meanmap.report.charts import Chart, Entry, PowerChart, Ranked, Scatter, Tone
from meanmap.report.display.evidence import RANKED, ranked_title
from meanmap.report.display.functions import PAIRED_ROWS
from meanmap.report.display.sides import Sides
from meanmap.report.display.variables import drawable, own_variable, shown_rows, some_rows, variable_of
from meanmap.report.gate_text import column_label, standing
from meanmap.report.summaries import STANDINGS, Table
from meanmap.report.words import shortened
from meanmap.rkhs.function import Function

if TYPE_CHECKING:
    from meanmap.inference.gate.checks import Check
    from meanmap.inference.gate.result import GateResult
    from meanmap.inference.power import SampleSize
    from meanmap.inference.screen.result import Screening

_REMARKS = {"missing values": " (missing)", "new categories": " (new)"}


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


def screen_charts(screening: Screening, columns: int) -> list[Chart]:
    relations, found = list(screening.columns.values()), set(screening.discoveries)
    ranking = Ranked(
        ranked_title("Columns", len(relations)),
        "effect, from 0 to 1",
        tuple(
            Entry(column_label(each.name), each.effect, "found" if each.name in found else "quiet")
            for each in relations[:RANKED]
        ),
        {"found": "related", "quiet": "no firm evidence"},
        caption=f"How strongly {screening.target} depends on each column.",
    )
    rows = some_rows(len(screening.table), PAIRED_ROWS)
    table, outcome = screening.table.take(rows), screening.outcome.take(rows)
    if not drawable(outcome):
        return [ranking]
    axes, target = set(drawable(table)), own_variable(outcome, 0)
    leading = [j for j in map(table.position, screening.columns) if j in axes][: max(columns | 1, 3)]
    caption = f"A dot is a row.{shown_rows(len(rows), len(screening.table))}"
    variables = [variable_of(table, j) for j in leading]
    return [
        ranking,
        *(Scatter(f"{target.label} against {x.label}", x, target, caption=caption) for x in variables),
    ]


def power_chart(plan: SampleSize) -> PowerChart:
    rows = "rows a sample" if plan.test == "mmd" else "rows"
    title = (
        f"{plan.n:,} {rows} give {100 * plan.power:g}% power" if plan.n else "The pilot gives no sample size"
    )
    caption = f"The chance that the test rejects at α = {plan.alpha:g}. The band is the pilot's own noise."
    return PowerChart(
        title, rows, plan.sizes, plan.powers, plan.power, plan.n, plan.low, plan.high, caption=caption
    )
