"""Which search suits the rows: that for independent rows, unless its changes fail to explain their order."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.inference.changes import memory
from meanmap.inference.changes.autoregression import memories
from meanmap.inference.changes.features import Features, standardised
from meanmap.inference.changes.periods import Period
from meanmap.inference.changes.rows import RowSplitter
from meanmap.inference.changes.search import Split, segment
from meanmap.inference.changes.steps import Steps
from meanmap.inference.changes.timeline import Timeline
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.views.encoder import Encoder
from meanmap.views.ranks import SHAPE

_MOST_CHANGES = 256
"""With more, or with one at every third step, changes are how these rows ordinarily behave."""
_CHECKED_CELLS, _WINDOWS = 2**20, 8
_CHECKED_FEATURES = 256
_RARE = 30
"""A feature with a greater kurtosis concerns too few rows for a normal approximation."""
_FEWEST_POINTS, _STEPS_A_CHANGE = 24, 10
"""The more changes a drift passed for, the more steps are averaged to show it above the noise."""
_MILD_INFLATION = 4.0
_SEARCH_COST = 7.0
"""About the log of the number of independent statistics that a search looks at."""


class Detection(NamedTuple):
    splits: list[Split]
    steps: Steps | None
    """The series that was searched, unless the rows were independent."""
    inflation: float = 1.0
    """Otherwise, the factor by which the variance of means was raised for mild memory."""


def detect(timeline: Timeline, every: int | Period | None, options: Options) -> Detection:
    rows, edges = timeline.rows, timeline.step_edges(every)
    times = timeline.times
    if isinstance(every, Period) and times is not None:
        times = every.numbers(times).astype(np.float64)
    steps = Steps.of(rows, edges, times)
    if options.rows == "series" or (timeline.groups is not None and options.rows == "auto"):
        return _as_series(steps, options)
    if edges is not None:
        rows = _shuffled_within(rows, edges, options.stream("steps"))
    splitter = RowSplitter(rows, edges, options)
    if options.rows == "independent":
        return Detection(segment(splitter, len(rows), options.alpha, len(rows), confirm=True), None)
    checks = _Checks(rows, edges)
    if checks.plainly_dependent():
        return _as_series(steps, options)
    most = _MOST_CHANGES if edges is None else min(_MOST_CHANGES, max(len(edges) // 3, 8))
    splits = segment(splitter, len(rows), options.alpha, most, confirm=True)
    in_steps = np.unique(np.searchsorted(steps.edges, _ends(splits, len(rows))))
    if memory.cycles_explain(steps.levels, steps.places, steps.frequencies, in_steps, timeline.dated):
        return _as_series(steps, options)
    if not splits:
        return Detection([], None)
    # Ranks magnify the wiggles of a trending column, which its own units show to be small.
    wandering = steps.levels[:, memories((steps.levels - steps.levels.mean(axis=0)).T)[:, 0] < len(steps) / 3]
    explained = checks.memory_explains(_ends(splits, len(rows))) or memory.memory_explains(
        wandering, in_steps
    )
    if (
        len(splits) <= most
        and not explained
        and (sure := _despite_memory(splits, checks, steps, options.alpha))
    ):
        return sure
    # Memory that hides beneath noise, as that of clusters does, shows in averages of several steps.
    width = 1 if wandering.size else min(_STEPS_A_CHANGE * len(splits) - 2, len(steps) // _FEWEST_POINTS)
    return _as_series(steps, options, max(width, 1))


def _despite_memory(splits: list[Split], checks: _Checks, steps: Steps, alpha: float) -> Detection | None:
    """The changes that stand when the variance of means is raised for memory, if that is mild."""
    splits = list(splits)
    while splits:
        ends = _ends(splits, checks.count)
        if (inflation := checks.inflation(ends)) == 1:
            return Detection(splits, None)
        if inflation > _MILD_INFLATION:
            break
        # Ranks within a stretch cannot tell a huge step from a large one, but the residuals can.
        searched = _SEARCH_COST - np.log([max(split.pvalue, 1e-300) for split in splits])
        in_units = memory.step_evidence(steps.levels, np.searchsorted(steps.edges, ends))
        # False changes have absorbed some of the memory, so its estimate is too low.
        evidence = np.maximum(searched, in_units) / inflation**1.5 - _SEARCH_COST
        if evidence.min() >= -math.log(alpha):
            weighed = zip(splits, np.exp(-evidence).tolist(), strict=True)
            return Detection([split._replace(pvalue=pvalue) for split, pvalue in weighed], None, inflation)
        del splits[int(evidence.argmin())]
    return None


def _ends(splits: list[Split], count: int) -> Ints:
    return np.array([0, *(split.position for split in splits), count])


def _as_series(steps: Steps, options: Options, least_width: int = 1) -> Detection:
    if len(steps) < 12:
        return Detection([], steps)
    splits = segment(steps.splitter(least_width), len(steps), options.alpha, len(steps), confirm=False)
    return Detection([split.at(steps.edges) for split in splits], steps)


def _shuffled_within(rows: Sample, edges: Ints, rng: np.random.Generator) -> Sample:
    """The order within a step, such as by the hour within a day, is no change."""
    return rows.take(np.argsort(np.repeat(np.arange(len(edges) - 1), np.diff(edges)) + rng.random(len(rows))))


class _Checks:
    """The checks of `memory`, on the centres, spreads and shares of the columns."""

    def __init__(self, rows: Sample, edges: Ints | None) -> None:
        self.edges, self.count = edges, len(rows)
        features = Features(Encoder.fit(rows, ["columns"], unseen=False, landmarks=8, smooth=1))
        self.chosen = _windows(len(rows), max(_CHECKED_CELLS // max(features.width, 1), 1024))
        self.scores: Floats = np.zeros((len(self.chosen), 0), np.float32)
        self.means: Floats | None = None
        if not features.width:
            return
        values = features(rows if len(self.chosen) == len(rows) else rows.take(self.chosen))
        aspects = features.of_columns.aspect
        kept = np.flatnonzero((aspects != SHAPE) & (values.std(axis=0) > 1e-3))
        kept = kept[np.mean(np.square(np.square(standardised(values[:, kept]))), axis=0) < _RARE]
        kept = kept[evenly(len(kept), _CHECKED_FEATURES)]
        self.scores = standardised(values[:, kept])
        if edges is not None and len(edges) <= len(rows) / 2:
            self.means = features.means(rows, edges)[:, kept] / values[:, kept].std(axis=0)

    def plainly_dependent(self) -> bool:
        if self.means is not None and self.edges is not None:
            return memory.steps_plainly_differ(self.means, np.diff(self.edges))
        return memory.plainly_remembers(self.scores)

    def memory_explains(self, ends: Ints) -> bool:
        if self.means is not None and self.edges is not None:
            return memory.memory_explains(self.means, np.searchsorted(self.edges, ends))
        return memory.memory_explains(self.scores, np.unique(np.searchsorted(self.chosen, ends)))

    def inflation(self, ends: Ints) -> float:
        if self.means is not None and self.edges is not None:
            return memory.step_inflation(self.means, np.diff(self.edges), np.searchsorted(self.edges, ends))
        return memory.row_inflation(self.scores, np.unique(np.searchsorted(self.chosen, ends)))


def _windows(count: int, most: int) -> Ints:
    """All rows, or else a few long runs of them."""
    if count <= most:
        return np.arange(count)
    starts = np.linspace(0, count - most // _WINDOWS, _WINDOWS).astype(np.intp)
    return (starts[:, None] + np.arange(most // _WINDOWS)).ravel()
