"""A gate's result."""

from __future__ import annotations

from functools import cached_property
from typing import cast

import numpy as np

from meanmap.data.pooling import pool
from meanmap.inference.effects.checks import Check
from meanmap.inference.gate.result import GateResult
from meanmap.kernels.automatic import Automatic
from meanmap.report.charts import RANKED, Chart, Entry, Ranked, Tone, ranked_title
from meanmap.report.charts.variables import drawable
from meanmap.report.gate_words import details, happening, headline, size, subject, telling_checks
from meanmap.report.presenters.base import BasePresenter
from meanmap.report.sides import Sides
from meanmap.report.summary import Summary, TextTable, aligned
from meanmap.report.words import EFFECT_SCALE, column_label, shortened
from meanmap.rkhs.function import Function

_STANDINGS: dict[Tone, str] = {"fail": "beyond", "cannot tell": "undecided", "pass": "within"}
_TITLES = {"fail": "Beyond the tolerance", "cannot tell": "Undecided", "pass": "Largest changes"}
_REMARKS = {"missing values": " (missing)", "new categories": " (new)", "far values": " (far)"}
_SHOWN_CHECKS, _SHOWN_ON_PASS = 8, 3


class Presenter(BasePresenter[GateResult]):
    def text(self) -> str:
        gate, telling = self.result, telling_checks(self.result)
        passed, body = gate.verdict == "pass", []
        if len(telling) > (gate.verdict == "fail" and not gate.mismatches):
            shown = telling[: _SHOWN_ON_PASS if passed else _SHOWN_CHECKS]
            rows = [(subject(check), size(check), happening(check)) for check in shown]
            body = [f"{_TITLES[gate.verdict]}, in spreads:", *aligned(rows, 0 if passed else len(telling))]
        return Summary(headline(gate), self._tone(), tuple(details(gate)), notes=gate.notes).text(body)

    def summary(self, *, whole: bool) -> Summary:
        gate = self.result
        tones = tuple(map(self._tone, gate.checks))
        table = TextTable(
            "Checks",
            ("Column", "Tolerance", "Change", "What changed"),
            tuple(
                (
                    subject(check),
                    f"{_STANDINGS[tone]} {gate.tolerance_of(check):g}",
                    size(check),
                    happening(check),
                )
                for check, tone in zip(gate.checks, tones, strict=True)
            ),
            f"{EFFECT_SCALE} Its bounds are in brackets.",
            tones,
        )
        settings = ("Tolerance", f"{gate.tolerance:g}"), ("Rows", gate.rows), ("Seed", str(gate.seed))
        lines = tuple(details(gate))
        return Summary(
            headline(gate), self._tone(), lines, table if gate.checks else None, gate.notes, settings
        )

    def charts(self, columns: int) -> list[Chart]:
        gate = self.result
        if not gate.checks:
            return []
        entries = tuple(
            Entry(
                _short_subject(each),
                each.change,
                self._tone(each),
                (each.low, each.high),
                gate.tolerance_of(each),
            )
            for each in gate.checks[:RANKED]
        )
        ranking = Ranked(
            ranked_title("Checks", len(gate.checks)),
            "change in spreads, with its bounds",
            entries,
            _STANDINGS,
            caption="It passes if every bar ends left of its tolerance, and fails if one starts right of it.",
        )
        if not gate.subsamples:
            return [ranking]
        sides = self._sides
        axes = {sides.rows.names[j] for j in drawable(sides.rows)}
        leading = dict.fromkeys(check.columns[:2] for check in gate.checks if set(check.columns) <= axes)
        own = [
            sides.distributions(*names) if len(names) == 1 else sides.plane(*names)
            for names in list(leading)[: columns | 1]
        ]
        return [ranking, *own]

    def typical_rows(self) -> list[TextTable]:
        """By the witness on the columns of the check that failed most, if they were compared."""
        gate = self.result
        if not gate.subsamples or not gate.checks or gate.verdict_of(gate.checks[0]) != "fail":
            return []
        sides = self._sides
        leading = sides.rows.expand(name for check in gate.checks for name in check.columns)
        if leading[0] not in sides.rows.names:
            return []
        kernel = Automatic().on(*sides.rows.expand(gate.checks[0].columns)).adapt(sides.rows)
        witness = Function(kernel, sides.rows, sides.contrast)
        compared = [name for name in leading if name in sides.rows.names]
        return sides.typical(sides.held_out(witness, sides.contrast), compared)

    def _tone(self, check: Check | None = None) -> Tone:
        return cast(Tone, self.result.verdict if check is None else self.result.verdict_of(check))

    @cached_property
    def _sides(self) -> Sides:
        gate = self.result
        owners = np.repeat([0, 1], [len(rows) for rows in gate.subsamples])
        return Sides(pool(gate.subsamples), owners, gate.labels, sum(gate.sizes))


def _short_subject(check: Check) -> str:
    names = [shortened(column_label(name), 35 // len(check.columns) - 3) for name in check.columns]
    return " × ".join(names) + _REMARKS.get(check.aspect, "")
