"""A matrix of MMD² or of HSIC."""

import numpy as np

from meanmap.inference.matrices import Matrix
from meanmap.report.charts import Chart, HeatMap
from meanmap.report.presenters.base import BasePresenter
from meanmap.report.presenters.test import LISTED
from meanmap.report.summary import Summary, TextTable, aligned
from meanmap.report.words import column_label, number

_REPORTED = 50


class Presenter(BasePresenter[Matrix]):
    @property
    def of_levels(self) -> bool:
        return self.result.statistic == "MMD²"

    @property
    def names(self) -> list[str]:
        return [str(label) if self.of_levels else column_label(label) for label in self.result.labels]

    def summary(self, *, whole: bool) -> Summary:
        matrix, names = self.result, self.names
        first, second = np.triu_indices(len(names), 1)
        values = matrix.values[first, second]
        count = min(len(values), _REPORTED if whole else LISTED)
        largest = np.argpartition(-values, count - 1)[:count]
        rows = tuple(
            (names[first[i]], names[second[i]], number(values[i]))
            for i in largest[np.argsort(-values[largest], kind="stable")]
        )
        things, title = ("levels", "Farthest apart") if self.of_levels else ("columns", "Most dependent")
        return Summary(
            f"The {matrix.statistic} between {len(names):,} {things}.",
            "quiet",
            (f"It runs from {number(values.min())} to {number(values.max())}. These are sizes, not tests.",),
            TextTable(title, ("First", "Second", matrix.statistic), rows),
            matrix.notes,
        )

    def text(self) -> str:
        summary = self.summary(whole=False)
        (table,) = summary.tables
        return summary.text([f"{table.title}:", *aligned(table.rows)])

    def charts(self, columns: int) -> list[Chart]:
        matrix, order, names = self.result, self.result.order, self.names
        values, shown = matrix.values[np.ix_(order, order)], [names[i] for i in order]
        # A column's dependence on itself would take the whole range of colour.
        np.fill_diagonal(values, 0 if self.of_levels else np.nan)
        title = "How far apart the levels are" if self.of_levels else "Which columns depend on each other"
        caption = "Clustered, so that like ones stand side by side."
        return [HeatMap(title, values, shown, shown, matrix.statistic, caption=caption)]
