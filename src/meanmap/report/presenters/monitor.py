"""A monitor's history, or its status after an update."""

from __future__ import annotations

import numpy as np

from meanmap.inference.monitor.result import COLUMNS, OPEN, SCORE, STEP, Alarm, History, Status
from meanmap.report.charts import Chart, HeatMap, Tone, Variable
from meanmap.report.presenters.base import BasePresenter
from meanmap.report.summary import Summary, TextTable, aligned
from meanmap.report.timeline import HEAT_BINS, HEAT_COLUMNS, TimelineChart, column_rows, when
from meanmap.report.words import EFFECT_SCALE, cell_text, column_label, series

_PRINTED_ALARMS = 5
_HIGHEST_SCORE = 4.0
"""Higher scores are drawn as this, so that the threshold stays in sight."""


class Presenter(BasePresenter[History]):
    def text(self) -> str:
        alarms, body = self._alarms(), []
        if len(alarms) > _PRINTED_ALARMS:
            body.append(f"  {len(alarms) - _PRINTED_ALARMS:,} earlier alarms, and:")
        for alarm in alarms[-_PRINTED_ALARMS:]:
            body.append(
                f"  Alarm at {_raised(alarm)}, for a change since {_since(alarm)}, seen in {alarm.finding}"
            )
            body += [f"  {line}" for line in aligned(column_rows(alarm.columns))]
        return self.summary(whole=False).text([*body, f"  {EFFECT_SCALE}"] if alarms else [])

    def summary(self, *, whole: bool) -> Summary:
        history, model, rows = self.result, self.result.model, []
        for alarm in reversed(self._alarms()):
            first, *others = column_rows(alarm.columns, 6)
            rows.append((_raised(alarm), _since(alarm), alarm.finding, *first))
            rows += [("", "", "", *other) for other in others]
        head = "Raised", "Since", "Seen in", "Column", "Effect", "What changed"
        table = TextTable("Alarms", head, tuple(rows), EFFECT_SCALE) if rows else None
        tone: Tone = "fail" if history.alarm else "pass"
        tolerances = series([cell_text(each) for each in np.unique(model.tolerances).tolist()])
        settings = (
            ("Step", str(model.stepping)),
            ("Run length", f"{model.run_length:g}"),
            ("Tolerance", tolerances),
        )
        return Summary(self._headline(), tone, tuple(self._lines()), table, history.notes, settings)

    def _alarms(self) -> tuple[Alarm, ...]:
        history = self.result
        return history.alarms or (() if history.open is None else (history.open,))

    def _headline(self) -> str:
        history = self.result
        if history.open is None:
            passed = isinstance(history, Status) and history.alarms
            return "An alarm was raised, and the change has passed." if passed else "No alarm is open."
        names = [column_label(name) for name in history.open.columns]
        named = series(names if len(names) <= 3 else [*names[:2], f"{len(names) - 2:,} more"])
        return f"Alarm: {named} changed, since {_since(history.open)}."

    def _lines(self) -> list[str]:
        history, model = self.result, self.result.model
        lines = []
        if len(history):
            first, last = history[0], history[-1]
            steps = (
                f"Steps {first.step:,} to {last.step:,} were"
                if len(history) > 1
                else f"Step {last.step:,} was"
            )
            lines.append(f"{steps} judged. The last scored {last.score:.2f}, against a threshold of 1.")
        if history.waiting:
            rows = "1 row waits" if history.waiting == 1 else f"{history.waiting:,} rows wait"
            lines.append(f"{rows} for a step of {model.stepping} to fill.")
        if not isinstance(history, Status):
            lines.append(
                f"A step is {model.stepping}. False alarms come once in about {model.run_length:,g} steps."
            )
        return lines

    def charts(self, columns: int) -> list[Chart]:
        history, matrix = self.result, self.result.matrix
        if not len(history):
            return []
        starts = np.linspace(0, len(matrix), min(len(matrix), HEAT_BINS), endpoint=False).astype(np.intp)
        binned, titles = np.maximum.reduceat(matrix[:, COLUMNS:], starts), history.model.intake.schema.titles
        strongest: dict[object, np.ndarray] = {}
        for j in np.argsort(-binned.max(axis=0), kind="stable"):
            strongest[titles[j]] = np.maximum(strongest.get(titles[j], 0), binned[:, j])
        names = list(strongest)[:HEAT_COLUMNS]
        ticks = [when(history[start].time, f"step {history[start].step:,}") for start in starts.tolist()]
        values = np.array([strongest[name] for name in names])
        heat = HeatMap("", values, [column_label(name) for name in names], ticks, "score", top=1.5)
        scale, first = len(starts) / len(matrix), matrix[0, STEP]
        opened = np.flatnonzero(np.diff(matrix[:, OPEN], prepend=0, append=0)).reshape(-1, 2)
        chart = TimelineChart(
            self._headline().removesuffix("."),
            (np.arange(len(matrix)) + 0.5) * scale,
            Variable("score", matrix[:, SCORE].clip(0, _HIGHEST_SCORE)),
            heat,
            [(alarm.step - first) * scale for alarm in history.alarms if alarm.step >= first],
            [(start * scale, end * scale) for start, end in opened.tolist()],
            joined=len(matrix) > 1,
            threshold=1.0,
            caption="A red line is an alarm, open where it is shaded. Below, each column's score.",
            wide=True,
        )
        return [chart]


def _raised(alarm: Alarm) -> str:
    step = f"step {alarm.step:,}"
    return step if alarm.time is None else f"{when(alarm.time, step)} ({step})"


def _since(alarm: Alarm) -> str:
    return when(alarm.since_time, f"step {alarm.since:,}")
