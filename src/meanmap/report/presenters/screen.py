"""A screen's result."""

from __future__ import annotations

from meanmap.inference.screen.result import Screening
from meanmap.report.charts import Chart, Entry, Ranked, Scatter
from meanmap.report.display.evidence import RANKED, ranked_title
from meanmap.report.display.functions import PAIRED_ROWS
from meanmap.report.display.variables import drawable, own_variable, shown_rows, some_rows, variable_of
from meanmap.report.gate_text import column_label
from meanmap.report.presenters.base import BasePresenter
from meanmap.report.screen_text import screen_text
from meanmap.report.summaries import Summary, summary_of_screen


class Presenter(BasePresenter[Screening]):
    def text(self) -> str:
        return screen_text(self.result.to_dict())

    def summary(self, *, whole: bool) -> Summary:
        return summary_of_screen(self.result.to_dict())

    def charts(self, columns: int) -> list[Chart]:
        return screen_charts(self.result, columns)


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
