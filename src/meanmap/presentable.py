"""How every result reaches `report`, which lies above it."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from meanmap.errors import MeanmapError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class MissingExtraError(MeanmapError, ImportError):
    """An optional library is needed. The message has the command that installs it."""


def require(library: str, message: str) -> None:
    if find_spec(library) is None:
        raise MissingExtraError(message)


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
        """Write one self-contained web page to `path`, whole or not at all. It holds rows of the data.

        `path` must end in .html. `command` is text to show as the way to repeat the run.
        """
        self._presenter().write_page(path, command)

    def explain(self) -> str:
        """What printing shows, with the parts that it leaves out because they take longer than the test."""
        return str(self._presenter().whole_text())

    def _repr_html_(self) -> str:
        return str(self._presenter().notebook_html())

    def __str__(self) -> str:
        # A name in another script would make `print` raise on a terminal that lacks its letters.
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return str(self._presenter().text()).encode(encoding, "backslashreplace").decode(encoding)

    def __repr__(self) -> str:
        return str(self)
