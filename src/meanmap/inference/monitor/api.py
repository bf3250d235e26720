"""The public monitor."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np

from meanmap.data.convert import as_sample, check_rows
from meanmap.data.sample import Name, Sample
from meanmap.engine.approximation import Rng
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError, check_positive, listing, option
from meanmap.inference.changes.periods import Every, step_length
from meanmap.inference.changes.timeline import Timeline
from meanmap.inference.monitor.calibration import calibrate
from meanmap.inference.monitor.fitting import Fit, fit_reference
from meanmap.inference.monitor.intake import Intake, with_new_level
from meanmap.inference.monitor.model import Model
from meanmap.inference.monitor.result import Alarm, History, Status
from meanmap.inference.monitor.state import State, kept_rows
from meanmap.inference.monitor.stepping import Stepping
from meanmap.inference.monitor.update import Update
from meanmap.options import Options, seed_from
from meanmap.primitives.arrays import Floats

Result = TypeVar("Result", bound=History)

_LEAST_ROWS = 30
_THREADED_CELLS = 2**12


class Monitor:
    """Learns from `reference` once, then raises an alarm when the rows that come differ from it.

    A step is `every` rows, or a period such as "1d" of `time`, which is a column's name or one value a row.
    By default it is the longest usual period that the reference has 60 of, or the spacing of its dates if
    it has 24, or else a hundredth of its rows. False alarms come once in `run_length` steps on average.
    Changes within `tolerance` are ignored: 0.2 is like a shift by 0.2 of a column's spread, and a mapping
    gives columns their own, with None for the rest. `columns` or `exclude` choose the columns, `workers` is
    the number of threads, and `rng` the seed of the calibration.

    >>> reference, new = np.random.default_rng(0).normal(size=(2, 2000, 3))
    >>> monitor = Monitor(reference, every=20, run_length=200)
    >>> monitor.update(new[:100]).alarm
    False
    >>> alarm = monitor.update(new[100:] + [0, 0, 3]).alarms[0]
    >>> alarm.step, list(alarm.columns)
    (6, [2])
    """

    def __init__(
        self,
        reference: Any,
        time: Any = None,
        every: Every = None,
        run_length: float = 1000,
        tolerance: float | Mapping[Name | None, float] = 0,
        *,
        columns: Any = None,
        exclude: Any = None,
        workers: int = -1,
        rng: Rng = 0,
    ) -> None:
        check_positive("run_length", run_length)
        if run_length < 2:
            raise InputError(
                f"{option('run_length')} counts steps between false alarms, so it must be at least 2."
            )
        options, step = Options(seed=seed_from(rng)), step_length(every)
        with using_workers(workers):
            table = as_sample(reference, "the reference", labels=(time,))
            check_rows(table, _LEAST_ROWS, "a monitor")
            timeline = Timeline.of(table, "the reference", time, step, columns, exclude, reorders=False)
            tolerances = _tolerances(tolerance, timeline.rows)
            stepping, edges, places = Stepping.of(timeline, step)
            rows = with_new_level(timeline.rows)
            fit = fit_reference(rows, edges, places, stepping.period, options.stream("fit"))
            thresholds = calibrate(fit, run_length, options)
        kept = options.stream("rows").permutation(len(table))[: kept_rows(timeline.rows.width)]
        model = Model(
            Intake.of(fit.features.encoder.space.schema, timeline, table),
            stepping,
            fit.memory,
            fit.features,
            fit.scores,
            thresholds,
            timeline.rows.host[kept],
            float(run_length),
            tolerances,
            (*timeline.notes, *_notes(fit, stepping)),
        )
        self._begin(model, State.empty(model), workers)

    def _begin(
        self, model: Model, state: State, workers: int, versions: frozenset[str] = frozenset()
    ) -> None:
        self._model, self._state, self._workers = model, state, workers
        self._versions = versions
        """The stamps of the saved files that this monitor descends from."""
        self._lock = threading.Lock()

    def update(self, rows: Any, time: Any = None) -> Status:
        """Take any number of `rows`, and judge the steps that they fill. If it fails, nothing was taken.

        `time` is one value a row, or one for all, if the reference's times were not a column.
        """
        arrival = self._model.intake.read(rows, time)
        with self._lock:
            if arrival is None:
                return self._result(Status, self._state.history.rows[:0], (), ())
            update = Update(self._model, self._state, arrival)
            if arrival.rows.values.size < _THREADED_CELLS:
                update.run()
            else:
                with using_workers(self._workers):
                    update.run()
            self._state = update.state
            history = update.state.history.rows
            steps = history[max(len(history) - update.judged, 0) :]
            return self._result(Status, steps, tuple(update.watch.raised), tuple(update.notes))

    def reset(self) -> None:
        """Close the alarm and forget recent rows, also those that wait. The history stays."""
        with self._lock:
            old = self._state
            kept = {
                name: getattr(old, name) for name in ("history", "steps", "rows", "alarms", "alarm_count")
            }
            self._state = replace(State.empty(self._model), **kept)

    @property
    def history(self) -> History:
        """The latest 10,000 steps and 1,000 alarms. It prints, plots and writes a report."""
        with self._lock:
            return self._result(History, self._state.history.rows, self._state.alarms, self._model.notes)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the whole state to the SQLite file `path`, or nothing if that fails.

        Steps in the file that this monitor does not know of are never lost, unless `overwrite` says so.
        """
        from meanmap.inference.monitor.store import save

        with self._lock:
            self._versions |= {save(path, self._model, self._state, self._versions, overwrite=overwrite)}

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, workers: int = -1) -> Self:
        """The monitor that was saved at `path`. Its updates use `workers` threads.

        Opening a file runs no code from it.
        """
        from meanmap.inference.monitor.store import opened

        with opened(path) as file:
            return cls._of(*file.read(), workers)

    @classmethod
    def _of(cls, model: Model, state: State, version: str, workers: int) -> Self:
        monitor = cls.__new__(cls)
        monitor._begin(model, state, workers, frozenset([version]))
        return monitor

    def plot(self) -> Any:
        """A Matplotlib figure of the history: its timeline, and a heat map of columns by time."""
        return self.history.plot()

    def report(self, path: str | os.PathLike[str], command: str | None = None) -> None:
        """Write the history as one self-contained web page.

        `path` must end in .html. `command` is text to show as the way to repeat the run.
        """
        self.history.report(path, command)

    def to_dict(self) -> dict[str, Any]:
        """The history, in plain values that strict JSON can hold."""
        return self.history.to_dict()

    def to_frame(self) -> Any:
        """The history, as a pandas frame with a row for each step."""
        return self.history.to_frame()

    def __repr__(self) -> str:
        return str(self.history)

    def __getstate__(self) -> tuple[Any, ...]:
        return self._model, self._state, self._workers, self._versions

    def __setstate__(self, parts: tuple[Any, ...]) -> None:
        model, state, *others = parts
        self._begin(model, state.detached(), *others)

    def _result(
        self, kind: type[Result], steps: Floats, alarms: tuple[Alarm, ...], notes: tuple[str, ...]
    ) -> Result:
        model, state = self._model, self._state
        return kind(
            steps.copy(), alarms, state.alarms[-1] if state.open else None, state.waiting, notes, model
        )


def _tolerances(tolerance: float | Mapping[Name | None, float], rows: Sample) -> Floats:
    own: Mapping[Name | None, float] = tolerance if isinstance(tolerance, Mapping) else {None: tolerance}
    for value in own.values():
        if value != 0:
            check_positive("tolerance", value)
    names = [rows.vectors.get(j, name) for j, name in enumerate(rows.names)]
    if unknown := [name for name in own if name is not None and name not in names]:
        raise InputError(f"{option('tolerance')} names column {listing(unknown)}, which is not watched.")
    return np.array([own.get(name, own.get(None, 0)) for name in names], np.float64)


def _notes(fit: Fit, stepping: Stepping) -> list[str]:
    notes = []
    if fit.memory is not None:
        notes.append(
            "The reference is a series, so each row is judged against what the row before foretells."
        )
    if fit.scores.tail is not None:
        notes.append(
            "Steps differ more than random rows do, so each is judged against the reference's own steps."
        )
    if len(fit.scores.frequencies):
        notes.append(f"A cycle of {1 / fit.scores.frequencies.min():.4g} steps is allowed for.")
        if stepping.period is None:
            notes.append("The cycle is counted in rows, so the new rows must go on where the reference ends.")
    return notes
