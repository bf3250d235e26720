"""The changes found in a table."""

from __future__ import annotations

import numpy as np

from meanmap.inference.changes.features import Features, standardised
from meanmap.inference.changes.periods import moment_of
from meanmap.inference.changes.result import Change, ChangePoints
from meanmap.primitives.arrays import Ints
from meanmap.primitives.labels import run_totals
from meanmap.report.charts import Chart, HeatMap
from meanmap.report.charts.variables import Variable, drawable, some_rows, variable_of
from meanmap.report.presenters.base import BasePresenter
from meanmap.report.summary import Summary, TextTable, aligned
from meanmap.report.timeline import HEAT_BINS, HEAT_COLUMNS, TimelineChart, column_rows, when
from meanmap.report.words import EFFECT_SCALE, column_label, number
from meanmap.views.columns import ASPECTS
from meanmap.views.encoder import Encoder
from meanmap.views.ranks import CENTRE, SHAPE

_PRINTED_CHANGES = 12
_DOTS, _JOINED_ROWS = 6000, 1000
_BIN_ROWS = 4
_FULL_COLOUR = 2.0


class Presenter(BasePresenter[ChangePoints]):
    def text(self) -> str:
        changes, body = self.result.changes, []
        for change in changes[:_PRINTED_CHANGES]:
            body.append(f"  {_place(change)} (rows {_interval(change)}), p = {number(change.pvalue, 2)}")
            body += [f"  {line}" for line in aligned(column_rows(change.columns))]
        if len(changes) > _PRINTED_CHANGES:
            body.append(f"  and {len(changes) - _PRINTED_CHANGES:,} more changes")
        return self.summary(whole=False).text([*body, f"  {EFFECT_SCALE}"] if changes else [])

    def summary(self, *, whole: bool) -> Summary:
        found, rows = self.result, []
        for change in found.changes:
            first, *others = column_rows(change.columns, 6)
            rows.append((_place(change), _interval(change), number(change.pvalue, 2), *first))
            rows += [("", "", "", *other) for other in others]
        head = "Change", "Plausible rows", "p", "Column", "Effect", "What changed"
        table = TextTable("Changes", head, tuple(rows), f"Rows count from 0, in time order. {EFFECT_SCALE}")
        count = len(found.changes)
        words = {0: "No evidence of a change", 1: "1 change"}.get(count, f"{count:,} changes")
        settings = ("Level", f"{found.alpha:g}"), ("Rows", found.rows), ("Seed", str(found.seed))
        headline = f"{words} in the {found.size:,} rows of {found.label}."
        return Summary(
            headline, "found" if count else "quiet", (), table if count else None, found.notes, settings
        )

    def charts(self, columns: int) -> list[Chart]:
        found, excerpt = self.result, self.result.excerpt
        rows = excerpt.rows
        bins = max(min(HEAT_BINS, len(rows) // _BIN_ROWS), 2)
        scale = bins / found.size
        edges = np.searchsorted(excerpt.positions * scale, np.arange(bins + 1))
        heat, leading = self._heat_map(edges)
        dots = some_rows(len(rows), _DOTS)
        shown = [j for j in leading if j in set(drawable(rows))]
        variable = (
            variable_of(rows.take(dots), shown[0]) if shown else Variable("", np.full(len(dots), np.nan))
        )
        chart = TimelineChart(
            self.summary(whole=False).headline.removesuffix("."),
            (excerpt.positions[dots] + 0.5) * scale,
            variable,
            heat,
            [position * scale for position in found.positions],
            [(change.interval[0] * scale, change.interval[1] * scale) for change in found.changes],
            joined=found.rows == "series" and found.size <= _JOINED_ROWS and variable.levels is None,
            caption="Red lines are changes. Below, the aspect of each column that varies most over time.",
            wide=True,
        )
        return [chart]

    def _heat_map(self, edges: Ints) -> tuple[HeatMap, list[int]]:
        """And the positions of its columns, those of the changes first."""
        excerpt, label = self.result.excerpt, "spreads from usual"
        rows, starts = excerpt.rows, edges[:-1].clip(0, len(excerpt.rows) - 1)
        times = np.full(len(starts), np.nan) if excerpt.times is None else excerpt.times[starts]
        ticks = [
            when(moment_of(time, excerpt.dated), f"row {position:,}")
            for time, position in zip(times, excerpt.positions[starts], strict=True)
        ]
        features = Features(Encoder.fit(rows, ["columns"], unseen=False))
        if not features.width:
            return HeatMap("", np.zeros((1, len(ticks))), ["all columns"], ticks, label, signed=True), [0]
        own = features.of_columns
        means = (run_totals(standardised(features(rows)).T, edges) / np.maximum(np.diff(edges), 1)).T
        # Simple aspects are preferred, as they are the easier to read.
        interest = means.var(axis=0) * np.select([own.aspect == CENTRE, own.aspect == SHAPE], [2, 0], 1)
        best = {int(own.column[k]): k for k in np.argsort(interest, kind="stable")}
        changed = {name for change in self.result.changes for name in list(change.columns)[:2]}
        order = sorted(best, key=lambda j: (rows.names[j] not in changed, -interest[best[j]]))[:HEAT_COLUMNS]
        aspects = [
            "" if own.aspect[best[j]] == CENTRE else f" ({ASPECTS[own.aspect[best[j]]]})" for j in order
        ]
        names = [column_label(rows.names[j]) + aspect for j, aspect in zip(order, aspects, strict=True)]
        values = means[:, [best[j] for j in order]].T.clip(-_FULL_COLOUR, _FULL_COLOUR)
        return HeatMap("", values, names, ticks, label, signed=True), order


def _place(change: Change) -> str:
    row = f"row {change.position:,}"
    return f"At {row}" if change.time is None else f"At {when(change.time, row)}, {row}"


def _interval(change: Change) -> str:
    return "{:,} to {:,}".format(*change.interval)
