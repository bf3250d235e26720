"""What the results of all tests share. A subclass supplies the words of its own question."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from meanmap.inference.results import TestResult
from meanmap.nulls.permutation import Ranking
from meanmap.report.charts import RANKED, Chart, Entry, NullChart, Ranked, Tone, ranked_title
from meanmap.report.presenters.base import BasePresenter
from meanmap.report.summary import Summary, TextTable, aligned
from meanmap.report.words import column_label, number, series, with_interval

LISTED = 8
"""The rows of a printed table."""
NAMED = 4
"""More samples or variables than this are counted, and not named."""
_ORDINARY = 0.1
"""Above this, a p-value reads better as a share of all tries."""


class TestPresenter(BasePresenter[TestResult]):
    __test__ = False  # the name is not a request to pytest

    finding: ClassVar[str]
    """The first word of the headline if the null is rejected, such as "Different"."""
    pattern: ClassVar[str]
    """What chance might have given, such as "a difference"."""
    scale: ClassVar[str] = ""
    """A sentence on what the effect of a column means."""
    column_verb: ClassVar[str] = "changed"
    """What the columns with evidence did."""

    @abstractmethod
    def claim(self) -> str:
        """Such as "x and y differ", to follow "No evidence that"."""

    def plain_lines(self, *, whole: bool) -> list[str]:
        """What was found, or what the lack of it means, for a reader who knows no statistics."""
        return []

    def rows_used(self) -> str:
        sizes = self.result.sizes
        return series([f"{size:,}" for size in sizes]) if len(sizes) <= NAMED else f"{sum(sizes):,}"

    def shown_columns(self, *, whole: bool) -> Sequence[Any]:
        """The records of the columns, unless they would cost more than they are worth."""
        return list(self.result.columns.values()) if whole or self.found else []

    def describe(self, column: Any) -> str:
        """What there is to say of a column, besides its p-value and effect."""
        return ""

    def notes(self) -> list[str]:
        return list(self.result.notes)

    def charts(self, columns: int) -> list[Chart]:
        return [*self.column_ranking(), self.null_chart()]

    @property
    def found(self) -> bool:
        return self.result.pvalue <= self.result.alpha

    def summary(self, *, whole: bool) -> Summary:
        result = self.result
        opening: tuple[str, Tone] = f"{self.finding}:", "found"
        if result.verdict == "cannot tell":
            opening = "Cannot tell whether", "cannot tell"
        elif not self.found:
            opening = "No evidence that", "quiet"
        lines = [*self.plain_lines(whole=whole), self._how_sure(), self._figures()]
        draws = f", {result.null.count:,} draws" if whole and isinstance(result.null, Ranking) else ""
        settings = {
            "Kernel": repr(result.kernel),
            "Null": result.method + draws,
            "Level": f"{result.alpha:g}",
            "Approximation": result.approximation or "none",
            "Rows": result.rows,
            "Seed": str(result.seed),
        }
        return Summary(
            f"{opening[0]} {self.claim()}.",
            opening[1],
            tuple(lines),
            self._column_table(self.shown_columns(whole=whole)),
            tuple(self.notes()),
            tuple(settings.items()),
        )

    def text(self) -> str:
        return self.summary(whole=False).text(self.body(whole=False))

    def whole_text(self) -> str:
        return self.summary(whole=True).text(self.body(whole=True))

    def body(self, *, whole: bool) -> list[str]:
        """The printed lines between the figures and the notes."""
        columns = self.shown_columns(whole=whole)
        if not (clear := self.clear(columns)):
            return []
        rows = [
            (column_label(each.name), *evidence_cells(each), self.describe(each)) for each in clear[:LISTED]
        ]
        title = f"Columns that {self.column_verb} ({len(clear):,} of {len(columns):,}):"
        return [title, *aligned(rows, len(clear)), f"  {self.scale}"]

    def clear(self, records: Sequence[Any]) -> list[Any]:
        """Those with evidence."""
        return [record for record in records if record.pvalue <= self.result.alpha]

    def tones(self, records: Sequence[Any]) -> tuple[Tone, ...]:
        return tuple("found" if record.pvalue <= self.result.alpha else "quiet" for record in records)

    def _how_sure(self) -> str:
        result = self.result
        p = f"p = {number(result.pvalue, 2)}"
        if result.verdict == "cannot tell":
            return f"{self._doubt().rstrip('.')} ({p})."
        if result.pvalue > _ORDINARY:
            often = f"{float(number(result.pvalue, 2)):.0%} of the time"
        elif result.pvalue < 1e-6:
            often = "less than once in a million tries"
        else:
            at_most = "at most" if result.pvalue <= result.pvalue_floor else "about"
            often = f"{at_most} once in {float(f'{1 / result.pvalue:.2g}'):,.0f} tries"
        level = "" if self.found else f", which is above the level of {result.alpha:g}"
        return f"Chance alone would give {self.pattern} this clear {often} ({p}{level})."

    def _doubt(self) -> str:
        result = self.result
        if result.doubt:
            return result.doubt
        reach = f"No p-value below {number(result.pvalue_floor, 2)} was within reach"
        if isinstance(result.null, Ranking) and result.null.enumerated:
            return f"{reach}, and the level is {result.alpha:g}. More independent rows or groups are needed."
        return f"{reach}, and the level is {result.alpha:g}. Ask for more resamples."

    def _figures(self) -> str:
        result = self.result
        statistic = f"{result.wording.statistic} {number(result.statistic)}"
        clearest = f" Clearest in {result.view}." if self.found else ""
        return f"Effect {_effect(result.effect)}, {statistic}, on {self.rows_used()} rows.{clearest}"

    def _column_table(self, columns: Sequence[Any]) -> TextTable | None:
        if not columns:
            return None
        rows = tuple(
            (
                column_label(column.name),
                number(column.pvalue, 2),
                with_interval(column.effect, getattr(column, "interval", None)),
                self.describe(column),
            )
            for column in columns
        )
        caption = self.scale + " Its 95% interval is in brackets." * hasattr(columns[0], "interval")
        return TextTable(
            "Columns", ("Column", "Adjusted p", "Effect", "Detail"), rows, caption, self.tones(columns)
        )

    def null_chart(self) -> NullChart:
        result, null = self.result, self.result.null
        if isinstance(null, Ranking):
            places, heights = null.draws, None
        else:
            ends = null.threshold(0.9995), null.threshold(0.0005)
            places = np.linspace(*ends, 200) if all(map(math.isfinite, ends)) else np.array([result.score])
            # The mass of each step, since a density may be infinite where the curve starts.
            heights = -np.diff(null.tail(places), append=null.tail(places[-1:]))
        one_view = math.isclose(result.score, result.statistic, rel_tol=1e-6, abs_tol=1e-12)
        return NullChart(
            f"Could it be chance? p = {number(result.pvalue, 2)}",
            result.wording.statistic if one_view else "evidence, over all views",
            result.score,
            result.threshold(),
            result.alpha,
            places,
            heights,
            caption="Grey is what chance alone gives. A value to the right of the dashed line is evidence.",
        )

    def column_ranking(self) -> list[Chart]:
        columns = self.shown_columns(whole=True)
        if len(columns) <= 1:
            return []
        entries = tuple(
            Entry(column_label(column.name), column.effect, tone, getattr(column, "interval", None))
            for column, tone in zip(columns[:RANKED], self.tones(columns), strict=False)
        )
        ranking = Ranked(
            ranked_title("Columns", len(columns)),
            "effect, with its 95% interval" if entries[0].interval else "effect",
            entries,
            {"found": self.column_verb, "quiet": "no firm evidence"},
            caption=f"The strongest evidence comes first, adjusted for the number of columns. {self.scale}",
        )
        return [ranking]


def evidence_cells(record: Any) -> tuple[str, str]:
    return f"p = {number(record.pvalue, 2)}", f"effect {_effect(record.effect)}"


def _effect(value: float) -> str:
    """Samples that do not vary are infinitely far apart."""
    return "infinite" if value == math.inf else number(value, 2)
