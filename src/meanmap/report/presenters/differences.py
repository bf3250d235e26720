"""The result of a comparison of samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from meanmap.errors import option
from meanmap.inference.where.compared import Compared
from meanmap.inference.where.overlap import SHARED, near_copy_notes
from meanmap.inference.where.segments import Segment, find_segments, searched_columns
from meanmap.kernels.custom import Precomputed
from meanmap.report.change_words import change_cell, change_sentence, share_sentence
from meanmap.report.charts import Chart
from meanmap.report.presenters.test import LISTED, NAMED, TestPresenter, evidence_cells
from meanmap.report.sides import EXAMPLES, row_table
from meanmap.report.summary import Summary, TextTable, aligned
from meanmap.report.witness import witness_charts
from meanmap.report.words import EFFECT_SCALE, number, percent, series, shortened

_PRINTED_WIDTH = 64
"""In a wider table, columns under a named kernel and segments cost more than the test did."""
_EXAMPLE_SAMPLES = 6


class Presenter(TestPresenter):
    finding = "Different"
    pattern = "a difference"
    scale = EFFECT_SCALE

    @cached_property
    def compared(self) -> Compared:
        return self.result.question.compared()

    def claim(self) -> str:
        labels = self.result.labels
        return f"{series(labels) if len(labels) <= NAMED else f'the {len(labels)} samples'} differ"

    def plain_lines(self, *, whole: bool) -> list[str]:
        lines, labels, columns = [], self.result.labels, self.shown_columns(whole=whole)
        if self.found and (clear := columns if len(columns) == 1 else self.clear(columns)):
            lines.append(change_sentence(clear[0], labels))
        elif self.found and columns:
            lines.append("No single column changed clearly: the change is joint, or spread thinly over many.")
        elif self.result.verdict == "no evidence":
            lines.append(
                "That does not make them the same: a difference may be too small to show in these rows."
            )
        # A rule on one column says no more than that column's own line, if it has one.
        if (segment := self._first_segment(whole=whole)) and (len(segment.columns) > 1 or not self.found):
            where = share_sentence(f"the share of rows with {segment.rule}", segment.shares, labels)
            opening = (
                "Where:" if self.found else "Yet one segment stands out, which a test of all rows can miss:"
            )
            lines.append(f"{opening} {where} (p = {number(segment.pvalue, 2)}).")
        return lines

    @property
    def _searched(self) -> bool:
        """Whether the test looked through all views, beside which columns and a segment cost little."""
        return self.compared.encoder is not None

    def shown_columns(self, *, whole: bool) -> Sequence[Any]:
        cheap = self._searched or self.compared.rows.width <= _PRINTED_WIDTH or self.result._has("columns")
        return super().shown_columns(whole=whole) if whole or cheap else []

    def _first_segment(self, *, whole: bool) -> Segment | None:
        if whole or self.result._has("segments"):
            return next(iter(self.result.segments), None)
        narrow = 1 < len(searched_columns(self.compared)) <= _PRINTED_WIDTH
        if self._searched and narrow and len(self.result.labels) <= NAMED:
            return next(iter(find_segments(self.compared, most=1)), None)
        return None

    def describe(self, column: Any) -> str:
        return change_cell(column, clear=column.pvalue <= self.result.alpha)

    def notes(self) -> list[str]:
        result, notes = self.result, super().notes()
        if not self.found and not any(note.startswith(SHARED) for note in notes):
            notes += near_copy_notes(self.compared)
        if result.statistic < 0:
            notes.append("MMD² is negative because its estimate is unbiased, and the true value is near 0.")
        return notes

    def _pairs(self, *, whole: bool) -> list[Any] | None:
        """Each pair costs about as much as the test did."""
        if len(self.result.labels) == 2 or not (self.found or self.result._has("pairs")):
            return []
        return self.result._pairs_at_hand() if whole or self.result._has("pairs") else None

    def body(self, *, whole: bool) -> list[str]:
        lines = super().body(whole=whole)
        if self.found and not whole and not self.shown_columns(whole=False) and self.compared.rows.width > 1:
            lines.append("To see which columns changed, read .columns or print .explain().")
        if (pairs := self._pairs(whole=whole)) is None:
            otherwise = f"choose fewer samples with {option('levels')}" if whole else "print .explain()"
            return [*lines, f"To see which pairs differ, read .pairs or {otherwise}."]
        if not (clear := self.clear(pairs)):
            return [*lines, "No single pair differs clearly."] if pairs and self.found else lines
        why = "" if self.found else ", though they are lost in the test of all samples"
        lines.append(f"Pairs that differ ({len(clear)} of {len(pairs)}){why}:")
        lines += aligned(
            [(series(pair.labels), *evidence_cells(pair)) for pair in clear[:LISTED]], len(clear)
        )
        if 0 < len(others := pairs[len(clear) :]) <= LISTED:
            lines.append(f"No evidence for: {'; '.join(series(pair.labels) for pair in others)}.")
        return lines

    def summary(self, *, whole: bool) -> Summary:
        more = []
        if whole and (segments := self.result.segments):
            more.append(self._segment_table(segments))
        if pairs := self._pairs(whole=whole):
            rows = tuple(
                (series(pair.labels), number(pair.pvalue, 2), number(pair.effect, 2)) for pair in pairs
            )
            caption = "Each pair is tested on its own, and its p-value is adjusted for all pairs."
            more.append(
                TextTable("Pairs", ("Samples", "Adjusted p", "Effect"), rows, caption, self.tones(pairs))
            )
        return replace(super().summary(whole=whole), more=tuple(more))

    def _segment_table(self, segments: Sequence[Segment]) -> TextTable:
        head = ("Rows with", *(shortened(label, 30) for label in self.result.labels), "Adjusted p")
        rows = tuple((each.rule, *map(percent, each.shares), number(each.pvalue, 2)) for each in segments)
        caption = "The share of each sample's rows that meet a rule. Its p-value allows for the search."
        return TextTable("Segments", head, rows, caption, self.tones(segments))

    def charts(self, columns: int) -> list[Chart]:
        overall, own = witness_charts(self.result, self.compared, columns)
        return [*overall, *self.column_ranking(), *own, self.null_chart()]

    def typical_rows(self) -> list[TextTable]:
        result, compared = self.result, self.compared
        if not (self.found or result.segments):
            return []
        leading = [name for segment in result.segments[:1] for name in segment.columns] + [*result.columns]
        # Under a precomputed kernel, the rows hold only their numbers.
        shown = compared.rows.select([]) if isinstance(result.kernel, Precomputed) else compared.rows
        highest = result._highest(EXAMPLES)
        strangest = sorted(range(len(highest)), key=lambda i: -result._tested_scores[i][highest[i]].mean())
        tables = []
        for i in sorted(strangest[:_EXAMPLE_SAMPLES]):
            origin, rows = compared.origins[i], highest[i]
            aside = None if origin.aside is None else origin.aside.take(origin.given_rows(rows))
            own = shown.take(rows + compared.starts[i])
            tables.append(row_table(result.labels[i], own, leading, origin.positions(rows), aside))
        return tables
