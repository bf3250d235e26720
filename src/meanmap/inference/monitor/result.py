"""What a monitor returns: its alarms, the status after an update, and its history."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np

from meanmap.data.sample import Name
from meanmap.inference.changes.periods import Moment, moment_of
from meanmap.inference.effects.checks import Check
from meanmap.inference.monitor.model import Model
from meanmap.inference.results import plain
from meanmap.inference.tabular import frame_of
from meanmap.presentable import Presentable
from meanmap.primitives.arrays import Floats, Ints

STEP, TIME, ROWS, SCORE, OPEN, COLUMNS = range(6)
"""The columns of a history's matrix. From the last on, it has a score for each column that is watched."""


@dataclass(frozen=True)
class Alarm:
    step: int
    """The step that raised it, counted from 1."""
    since: int
    """The step at which the change most likely began."""
    time: Moment
    """When `step` began, if the rows have times."""
    since_time: Moment
    effect: float
    """The largest change among `columns` since then, in spreads of the reference."""
    finding: str
    """What showed it most plainly, in words."""
    columns: dict[Name, Check]
    """By name, the strongest evidence first. Each has its `values` in the reference and since the change."""


class Step(NamedTuple):
    step: int
    time: Moment
    rows: int
    score: float
    """About 0 where nothing is unusual, and 1 at the threshold."""
    alarm: bool
    """Whether one was open after this step."""


@dataclass(frozen=True, eq=False, repr=False)
class History(Presentable, Sequence[Step]):
    """The latest steps of a monitor, as a sequence, and its alarms."""

    matrix: Floats
    alarms: tuple[Alarm, ...]
    open: Alarm | None
    waiting: int
    """The rows that fill no step yet."""
    notes: tuple[str, ...]
    model: Model

    def __len__(self) -> int:
        return len(self.matrix)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        step, time, rows, score, alarm = self.matrix[index, :COLUMNS].tolist()
        return Step(int(step), moment_of(time, self.model.intake.dated), int(rows), score, bool(alarm))

    @property
    def alarm(self) -> bool:
        """Whether an alarm is open."""
        return self.open is not None

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        names = ["alarm", "open", "alarms", "waiting", "notes"]
        tolerances = plain(dict(zip(self.model.names, self.model.tolerances, strict=True)))
        settings = {
            "every": str(self.model.stepping),
            "run_length": self.model.run_length,
            "tolerance": tolerances,
        }
        steps = [plain(step._asdict()) for step in self]
        return (
            {"test": "monitor"}
            | {name: plain(getattr(self, name)) for name in names}
            | settings
            | {"steps": steps}
        )

    def to_frame(self) -> Any:
        """A pandas frame with a row for each step."""
        return frame_of([step._asdict() for step in self], empty=Step._fields)

    @property
    def _presenter_module(self) -> str:
        return "monitor"


@dataclass(frozen=True, eq=False, repr=False)
class Status(History):
    """The steps that one update judged, and the alarms that it raised. `alarm` says whether one is open."""

    def __bool__(self) -> bool:
        return self.alarm


def history_rows(steps: Ints, times: Floats, sizes: Ints, width: int) -> Floats:
    rows = np.zeros((len(steps), COLUMNS + width))
    rows[:, STEP], rows[:, TIME], rows[:, ROWS] = steps, times, sizes
    return rows
