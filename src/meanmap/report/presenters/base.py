"""From a result's words and charts to a figure, a page or a notebook's cell."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from meanmap.errors import InputError
from meanmap.presentable import require
from meanmap.report.charts import Chart
from meanmap.report.summary import Summary, TextTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Result = TypeVar("Result")

_PLOTTED_COLUMNS, _REPORTED_COLUMNS = 1, 4


def check_plot_extra(*, report: bool) -> None:
    for library in ("matplotlib", "jinja2") if report else ("matplotlib",):
        require(
            library, f'Plots and reports need {library}. In a clone of meanmap, run: pip install ".[plot]"'
        )


class BasePresenter(ABC, Generic[Result]):
    def __init__(self, result: Result) -> None:
        self.result = result

    @abstractmethod
    def text(self) -> str:
        """What printing shows. It must cost less than the result did."""

    def whole_text(self) -> str:
        return self.text()

    @abstractmethod
    def charts(self, columns: int) -> list[Chart]:
        """With a chart of their own for about so many of the leading columns."""

    def summary(self, *, whole: bool) -> Summary:
        """Without `whole`, it costs no more than printing."""
        headline, *lines = self.text().splitlines()
        return Summary(headline, lines=tuple(lines))

    def typical_rows(self) -> list[TextTable]:
        """For a page: the rows of each side that show the finding best."""
        return []

    def figure(self) -> Figure:
        check_plot_extra(report=False)
        from meanmap.report.figure import figure_of

        if not (charts := self.charts(_PLOTTED_COLUMNS)):
            raise InputError(
                "Nothing was measured, so there is nothing to plot. Print the result for the reason."
            )
        return figure_of(charts)

    def write_page(self, path: str | os.PathLike[str], command: str | None) -> None:
        target = Path(path)
        if target.suffix.lower() not in (".html", ".htm"):
            # So that a slip cannot replace a file of data.
            raise InputError(
                f"A report is a web page, so its name must end in .html, unlike {str(target)!r}."
            )
        if target.is_dir() or not target.parent.is_dir():
            raise InputError(f"A report must be a file in a folder that exists, unlike {str(target)!r}.")
        check_plot_extra(report=True)
        from meanmap.report.page import page_html, write_whole

        charts = self.charts(_REPORTED_COLUMNS)
        write_whole(target, page_html(self.summary(whole=True), charts, self.typical_rows(), command))

    def notebook_html(self) -> str:
        return self.summary(whole=False).notebook_html()
