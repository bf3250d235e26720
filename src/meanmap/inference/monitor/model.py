"""What a monitor has learnt: how rows become one vector of scores a step, and which scores are too high.

These records are stored, so a field that is added needs a default, and none may be renamed.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from meanmap.data.sample import Name, Sample
from meanmap.inference.changes.cycles import waves
from meanmap.inference.changes.features import Features
from meanmap.inference.monitor.intake import Intake
from meanmap.inference.monitor.stepping import Stepping
from meanmap.primitives.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class RowMemory:
    """For each column, an AR(1) process. What it does not foretell is independent from row to row."""

    centre: Floats
    correlation: Floats

    def innovations(self, rows: Sample, previous: Floats) -> Sample:
        """`previous` is the row before the first, or NaN."""
        before = np.vstack([previous, rows.host[:-1]]) - self.centre
        offsets = rows.host - self.centre
        # With no past, a value is only scaled to the variance of the others.
        alone = offsets * np.sqrt(1 - self.correlation**2)
        return replace(rows, values=np.where(np.isnan(before), alone, offsets - self.correlation * before))


@dataclass(frozen=True, eq=False)
class StepScores:
    """From the mean features of each step to scores that have about mean 0 and variance 1."""

    full_rows: float
    """A step with fewer rows is noisier and counts for less. One with more counts no more."""
    frequencies: Floats
    """Of the cycles, in turns a step."""
    usual: Floats
    """(1 + 2 × cycles, features): the mean, then the weights of the waves."""
    correlation: Floats
    """Of each feature with its value a step earlier."""
    scale: Floats
    tail: Floats | None = None
    """For steps that differ more than random rows do: how soon a score grows only as its logarithm."""
    tail_scale: Floats | None = None

    def departures(self, means: Floats, sizes: Floats, places: Ints) -> Floats:
        """(steps, features) from what is usual at their `places` in the cycles."""
        departures = means - self.usual[0]
        if len(self.frequencies):
            departures -= waves(places, self.frequencies.tolist()).astype(np.float32) @ self.usual[1:]
        departures *= np.sqrt(np.minimum(sizes / self.full_rows, 1), dtype=np.float32)[:, None]
        return np.asarray(departures)

    def __call__(self, departures: Floats, previous: Floats) -> Floats:
        """`previous` is the departure of the step before the first, or NaN."""
        if self.tail is None or self.tail_scale is None:
            return departures / self.scale
        innovations = departures - self.correlation * np.vstack([previous, departures[:-1]])
        innovations = np.where(
            np.isnan(innovations), departures * np.sqrt(1 - self.correlation**2), innovations
        )
        return np.asarray(np.arcsinh(self.tail * innovations / self.scale) / self.tail_scale, np.float32)


@dataclass(frozen=True, eq=False)
class Thresholds:
    """For the windows of the latest 1, 2, 4, ... steps, (members, windows) of each member's statistic."""

    usual: Floats
    critical: Floats
    strides: Ints
    """Each window is scored once in so many steps."""
    patience: int
    """The fewest steps that must look ordinary for an alarm to close."""

    @cached_property
    def windows(self) -> Ints:
        return 2 ** np.arange(self.usual.shape[1])

    @cached_property
    def _inverse_spans(self) -> Floats:
        return np.asarray(1 / (self.critical - self.usual), np.float32)

    def ratios(self, statistics: Floats, which: Ints) -> Floats:
        """(members, means): 0 for what is usual in `which` window, and 1 at the threshold."""
        return np.asarray(
            (statistics - self.usual.take(which, axis=1)) * self._inverse_spans.take(which, axis=1)
        )


@dataclass(frozen=True, eq=False)
class Model:
    intake: Intake
    stepping: Stepping
    memory: RowMemory | None
    features: Features
    scores: StepScores
    thresholds: Thresholds
    reference: Floats
    """Some of its rows, against which the size of a change is measured."""
    run_length: float
    tolerances: Floats
    """For each column."""
    notes: tuple[str, ...]

    @property
    def names(self) -> tuple[Name, ...]:
        return self.intake.schema.names

    @cached_property
    def subjects(self) -> Ints:
        """(members, 2): the one or two columns that each speaks of, padded with -1."""
        views = self.features.encoder.views.values()
        own = [view.member_columns(member) for view in views for member in range(len(view.weights))]
        return np.array([[*columns, -1, -1][:2] if len(columns) <= 2 else [-1, -1] for columns in own])

    @cached_property
    def column_members(self) -> Ints:
        """(places, columns): the members that speak of each column alone, some of them repeated."""
        alone = np.where(self.subjects[:, 1] < 0, self.subjects[:, 0], -1)
        own = [np.flatnonzero(alone == j) for j in range(len(self.names))]
        return np.array([np.resize(each, max(map(len, own))) for each in own]).T


def due_windows(counts: Ints, windows: Ints, strides: Ints) -> tuple[Ints, Ints]:
    """Pairs of a step and a window to score, given how many steps have passed."""
    due = (counts[:, None] >= windows) & (counts[:, None] % strides == 0)
    steps, which = due.nonzero()
    return steps, which


def window_statistics(features: Features, scores: Floats, ends: Ints, lengths: Ints) -> Floats:
    """(members, windows) for the windows of (steps, features) `scores` with these `lengths` and `ends`."""
    first = int((ends - lengths).min())
    totals = np.zeros((int(ends.max()) - first + 1, scores.shape[1]), np.float32)
    np.cumsum(scores[first : first + len(totals) - 1], axis=0, out=totals[1:])
    sums = totals.take(ends - first, axis=0)
    sums -= totals.take(ends - lengths - first, axis=0)
    sums *= sums
    return np.asarray(features.combine(sums.T) / lengths.astype(np.float32))
