"""What the stream has left in a monitor. These records are stored, like those of the model."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from meanmap.data.sample import Name
from meanmap.inference.monitor.model import Model
from meanmap.inference.monitor.result import COLUMNS, Alarm
from meanmap.inference.monitor.tail import Tail
from meanmap.primitives.arrays import Floats

KEPT_ALARMS = 1000
_KEPT_STEPS, _HISTORY_CELLS = 10_000, 2**20
_KEPT_ROWS, _ROW_CELLS = 8192, 2**19


@dataclass(frozen=True, eq=False)
class LastStep:
    """The latest step, which more rows may still join."""

    place: int
    time: float
    size: int
    sums: Floats
    judged: bool


@dataclass
class State:
    """An update works on a shallow copy, and never writes into an array that the original shows."""

    recent_scores: Tail
    recent_rows: Tail
    """Each row's step, and then its values."""
    history: Tail
    departures: Floats
    """Of the last two steps that were judged."""
    last_row: Floats
    checked: Floats
    """Each window's score when a change was last found to be within the tolerance."""
    last_step: LastStep | None = None
    steps: int = 0
    rows: int = 0
    fresh_steps: int = 0
    """Since the recent scores were last forgotten."""
    alarms: tuple[Alarm, ...] = ()
    alarm_count: int = 0
    """With those that are no longer kept."""
    open: bool = False
    """Whether the last alarm is."""
    open_window: int = 0
    restless_step: int = 0
    """The last step that spoke for keeping the alarm open."""
    faults: tuple[Name, ...] = ()
    """The columns that did not match in the last update."""
    tolerated_since: int = 0
    next_check: int = 0

    @classmethod
    def empty(cls, model: Model) -> State:
        width, features = len(model.names), model.features.width
        return cls(
            Tail.of(np.zeros((0, features), np.float32), int(model.thresholds.windows[-1]) + 1),
            Tail.of(np.zeros((0, 1 + width)), kept_rows(width)),
            Tail.of(np.zeros((0, COLUMNS + width)), min(_KEPT_STEPS, max(_HISTORY_CELLS // width, 256))),
            np.full((2, features), np.nan, np.float32),
            np.full(width, np.nan),
            np.zeros(len(model.thresholds.windows)),
        )

    def detached(self) -> State:
        """A copy that can be updated beside this one."""
        scores, rows, history = (
            Tail.of(tail.rows.copy(), tail.most)
            for tail in (self.recent_scores, self.recent_rows, self.history)
        )
        return replace(self, recent_scores=scores, recent_rows=rows, history=history)

    @property
    def waiting(self) -> int:
        return self.last_step.size if self.last_step and not self.last_step.judged else 0


def kept_rows(width: int) -> int:
    return min(_KEPT_ROWS, max(_ROW_CELLS // width, 256))
