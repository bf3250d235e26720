"""From a result's words and charts to a figure, a page or a notebook's cell."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from meanmap.errors import InputError, MeanmapError
from meanmap.report.charts import Chart
from meanmap.report.summaries import Summary, Table, notebook_html, summary_of_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Result = TypeVar("Result")

_PLOTTED_COLUMNS, _REPORTED_COLUMNS = 1, 4


class MissingExtraError(MeanmapError, ImportError):
    """An optional library is needed. The message has the command that installs it."""


def check_plot_extra(*, report: bool) -> None:
    for library in ("matplotlib", "jinja2")[: 1 + report]:
        if find_spec(library) is None:
            raise MissingExtraError(
                f'Plots and reports need {library}. In a clone of meanmap, run: pip install ".[plot]"'
            )


class BasePresenter(ABC, Generic[Result]):
    def __init__(self, result: Result) -> None:
        self.result = result

    @abstractmethod
    def text(self) -> str: ...

    @abstractmethod
    def charts(self, columns: int) -> list[Chart]:
        """With a chart of their own for about so many of the leading columns."""

    def summary(self, *, whole: bool) -> Summary:
        """Without `whole`, it costs no more than printing."""
        return summary_of_text(self.text())

    def typical_rows(self) -> list[Table]:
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
        return notebook_html(self.summary(whole=False))
