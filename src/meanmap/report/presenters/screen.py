"""A screen's result."""

from __future__ import annotations

from meanmap.inference.screen.result import Relation, Screening
from meanmap.report.charts import RANKED, Chart, Entry, Ranked, Scatter, ranked_title
from meanmap.report.charts.variables import drawable, own_variable, shown_rows, some_rows, variable_of
from meanmap.report.functions import PAIRED_ROWS
from meanmap.report.presenters.base import BasePresenter
from meanmap.report.summary import Summary, TextTable, aligned
from meanmap.report.words import column_label, number

_SHOWN = 20
_READINGS = {
    "missing values": "by being missing",
    "categories": "as categories",
    "steps": "by its steps",
    "trend": "by its trend",
}


class Presenter(BasePresenter[Screening]):
    def text(self) -> str:
        found = [self.result.columns[name] for name in self.result.discoveries]
        rows = [
            (
                str(each.name),
                f"effect {number(each.effect, 2)}",
                f"adjusted p = {number(each.qvalue, 2)}",
                self._remark(each),
            )
            for each in found[:_SHOWN]
        ]
        return Summary(self._headline(), notes=self.result.notes).text(aligned(rows, len(found)))

    def summary(self, *, whole: bool) -> Summary:
        result, relations = self.result, self.result.columns.values()
        table = TextTable(
            "Columns",
            ("Column", "Adjusted p", "Effect", "Rows", "Seen in"),
            tuple(
                (
                    column_label(each.name),
                    number(each.qvalue, 2),
                    number(each.effect, 2),
                    f"{each.rows:,}",
                    each.reading,
                )
                for each in relations
            ),
            "The effect is a normalised HSIC, from 0 for independence to 1.",
            tuple("found" if each.qvalue <= result.fdr else "quiet" for each in relations),
        )
        settings = ("False-discovery rate", f"{result.fdr:g}"), ("Rows", result.rows)
        return Summary(
            self._headline(), "found" if result.discoveries else "quiet", (), table, result.notes, settings
        )

    def charts(self, columns: int) -> list[Chart]:
        return screen_charts(self.result, columns)

    def _headline(self) -> str:
        result, count = self.result, len(self.result.columns)
        among = f"{count:,} column{'s' * (count != 1)}" + (f", given {result.given}" if result.given else "")
        terms = f"false-discovery rate {100 * result.fdr:g}%, {result.size:,} rows"
        if not result.discoveries:
            return f"No evidence that {result.target} depends on any of {among} ({terms})."
        return f"Dependent: {result.target} depends on {len(result.discoveries):,} of {among} ({terms})."

    def _remark(self, relation: Relation) -> str:
        fewer = f"on {relation.rows:,} rows" * (relation.rows < self.result.size)
        return _READINGS.get(relation.reading, fewer)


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
    single = (table.position(name) for name in screening.columns if name in table.names)
    leading = [j for j in single if j in axes][: max(columns | 1, 3)]
    caption = f"A dot is a row.{shown_rows(len(rows), len(screening.table))}"
    variables = [variable_of(table, j) for j in leading]
    return [
        ranking,
        *(Scatter(f"{target.label} against {x.label}", x, target, caption=caption) for x in variables),
    ]
