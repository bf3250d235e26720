"""How rows are cut into steps, and when the last step is full enough to be judged."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from meanmap.errors import InputError, option
from meanmap.inference.changes.periods import Period, run_edges, step_length
from meanmap.inference.changes.steps import Steps
from meanmap.inference.changes.timeline import Timeline
from meanmap.primitives.arrays import Floats, Ints

_STEPS = 100
_PERIODS = ("1y", "1mo", "1w", "1d", "6h", "1h", "15min", "5min", "1min", "10s", "1s")
_ENOUGH_PERIODS, _FEWEST_PERIODS = 60, 24
_FEWEST_STEPS = 4


@dataclass(frozen=True)
class Stepping:
    rows: int
    """In a step, or in a typical one if steps are periods."""
    period: Period | None = None
    least_rows: int = 0
    """A period that comes in one update needs so many rows to be judged before the next begins."""
    least_reach: float = 0.0
    """And a last row so many seconds after its start."""

    @classmethod
    def of(cls, timeline: Timeline, every: int | Period | None) -> tuple[Stepping, Ints, Ints]:
        """And the edges and places of the reference's full steps. Steps of rows count up to 0."""
        count, every = len(timeline.rows), every or _default_period(timeline) or _default_rows(timeline)
        if isinstance(every, Period):
            assert timeline.times is not None
            stepping, edges, places = cls._of_periods(timeline.times, every)
        else:
            stepping, edges = cls(every), np.arange(count % every, count + 1, every)
            places = np.arange(1 - len(edges), 0)
        if len(places) < _FEWEST_STEPS:
            raise InputError(
                f"The reference makes {len(places)} steps of {stepping}, and needs at least {_FEWEST_STEPS}."
                f" Give it more rows, or a shorter {option('every')}."
            )
        return stepping, edges, places

    @classmethod
    def _of_periods(cls, times: Floats, period: Period) -> tuple[Stepping, Ints, Ints]:
        numbers = period.numbers(times)
        edges = run_edges(numbers)
        # The reference may begin or end in the middle of a period.
        full = np.diff(edges) >= np.median(np.diff(edges)) * 0.75
        edges = edges[int(not full[0]) : len(edges) - int(not full[-1])]
        sizes, places = np.diff(edges), numbers[edges[:-1]]
        reach = float(np.quantile(times[edges[1:] - 1] - period.starts(places), 0.02))
        least = max(int(np.quantile(sizes, 0.1) / 2), 1)
        return cls(int(np.median(sizes)), period, least, 0.9 * reach), edges, places

    def is_full(self, size: int, place: int, last_time: float, whole: bool) -> bool:
        """`whole` says that the step began an update, as it does for a daily job."""
        if self.period is None:
            return size >= self.rows
        reach = last_time - self.period.starts(np.array(place))
        return size >= (self.least_rows if whole else self.rows) and not reach < self.least_reach

    def __str__(self) -> str:
        return str(self.period or ("1 row" if self.rows == 1 else f"{self.rows:,} rows"))


def _default_period(timeline: Timeline) -> Period | None:
    """The longest period of the calendar that the reference has enough of."""
    if not timeline.dated or timeline.times is None:
        return None
    distinct = timeline.times[run_edges(timeline.times)[:-1]]
    for period in map(step_length, _PERIODS):
        assert isinstance(period, Period)
        count = len(run_edges(period.numbers(distinct))) - 1
        if count >= _ENOUGH_PERIODS or count == len(distinct):
            return period if count >= _FEWEST_PERIODS else None
    return None


def _default_rows(timeline: Timeline) -> int:
    """Whole cycles, if a few fit, so that no step depends on where in a cycle it lies."""
    rows = max(round(len(timeline.rows) / _STEPS), 1)
    frequencies = Steps.of(timeline.rows.take(slice(-8192, None)), None, None).frequencies
    cycle = round(1 / min(frequencies, default=1))
    return cycle * max(round(rows / cycle), 1) if cycle <= 4 * rows else rows
