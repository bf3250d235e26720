"""What every result can do besides print."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from meanmap.errors import InputError, MeanmapError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from meanmap.report.charts import Chart
    from meanmap.report.summaries import Summary, Table

_PLOTTED_COLUMNS, _REPORTED_COLUMNS = 1, 4


class MissingExtraError(MeanmapError, ImportError):
    """An optional library is needed. The message has the command that installs it."""


def check_plot_extra(*, report: bool) -> None:
    for library in ("matplotlib", "jinja2")[: 1 + report]:
        if find_spec(library) is None:
            raise MissingExtraError(
                f'Plots and reports need {library}. In a clone of meanmap, run: pip install ".[plot]"'
            )


class Presentable(ABC):
    """A result that plots, shows in a notebook and writes a page."""

    @abstractmethod
    def _charts(self, columns: int) -> list[Chart]:
        """With a chart of their own for about so many of the leading columns."""

    def _digest(self, *, whole: bool) -> Summary:
        """Without `whole`, it costs no more than printing."""
        from meanmap.report.summaries import summary_of_text

        return summary_of_text(str(self))

    def _typical_rows(self) -> list[Table]:
        return []

    def plot(self) -> Figure:
        """A Matplotlib figure of this result, in the data's own units. Save it with `savefig`.

        It is not registered with pyplot, so it needs no display and no closing.
        """
        check_plot_extra(report=False)
        from meanmap.report.figure import figure_of

        if not (charts := self._charts(_PLOTTED_COLUMNS)):
            raise InputError(
                "Nothing was measured, so there is nothing to plot. Print the result for the reason."
            )
        return figure_of(charts)

    def report(self, path: str | os.PathLike[str], command: str | None = None) -> None:
        """Write one self-contained web page, whole or not at all. `command` is the way to repeat it."""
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

        charts = self._charts(_REPORTED_COLUMNS)
        write_whole(target, page_html(self._digest(whole=True), charts, self._typical_rows(), command))

    def _repr_html_(self) -> str:
        from meanmap.report.summaries import notebook_html

        return notebook_html(self._digest(whole=False))
