"""How every result reaches `report`, which lies above it."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Presentable:
    """A result that prints, plots, shows in a notebook and writes a page."""

    @property
    def _presenter_module(self) -> str:
        """The module of `report.presenters` whose `Presenter` shows this result."""
        raise NotImplementedError

    def _presenter(self) -> Any:
        return import_module(f"meanmap.report.presenters.{self._presenter_module}").Presenter(self)

    def plot(self) -> Figure:
        """A Matplotlib figure of this result, in the data's own units. Save it with `savefig`.

        It is not registered with pyplot, so it needs no display and no closing.
        """
        figure: Figure = self._presenter().figure()
        return figure

    def report(self, path: str | os.PathLike[str], command: str | None = None) -> None:
        """Write one self-contained web page, whole or not at all. `command` is the way to repeat it."""
        self._presenter().write_page(path, command)

    def _repr_html_(self) -> str:
        return str(self._presenter().notebook_html())

    def __str__(self) -> str:
        return str(self._presenter().text())

    def __repr__(self) -> str:
        return str(self)
