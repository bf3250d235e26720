"""One update: rows become steps, and each step that is full becomes a vector of scores."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from meanmap.data.sample import Sample
from meanmap.errors import InputError, option
from meanmap.inference.changes.periods import run_edges
from meanmap.inference.monitor.alarms import Watch
from meanmap.inference.monitor.intake import Arrival
from meanmap.inference.monitor.model import Model
from meanmap.inference.monitor.result import history_rows
from meanmap.inference.monitor.state import LastStep, State
from meanmap.primitives.arrays import Floats, Ints

_SUMMED_CELLS = 2**21
_GOLDEN = (5**0.5 - 1) / 2


class Update:
    """Takes `arrival` into a copy of `state`."""

    def __init__(self, model: Model, state: State, arrival: Arrival) -> None:
        self.model, self.state, self.arrival = model, replace(state), arrival
        self.watch = Watch(model, self.state, arrival.new_levels)
        self.judged = 0
        self.notes = list(arrival.notes)

    def run(self) -> None:
        model, state, rows = self.model, self.state, self.arrival.rows
        edges, places, times = self._cut()
        earlier = state.last_step
        if earlier is not None and earlier.place != places[0]:
            if not earlier.judged:
                self._judge(
                    earlier.sums[None],
                    *(np.array([each]) for each in (earlier.size, earlier.place, earlier.time)),
                )
            earlier = None
        if earlier is not None and earlier.judged:
            self._take_back()
        self.watch.meet_faults(self.arrival.faults, float(times[0]))
        whitened = rows
        if model.memory is not None:
            whitened, state.last_row = model.memory.innovations(rows, state.last_row), rows.host[-1].copy()
        last_is_full = self._last_is_full(edges, places, earlier)
        per_page = max(_SUMMED_CELLS // model.features.width, 1)
        for first in range(0, len(places), per_page):
            own, starts = edges[first : first + per_page + 1], times[first : first + per_page]
            page = whitened if len(places) <= per_page else whitened.take(slice(own[0], own[-1]))
            sums, sizes = model.features.sums(page, own - own[0]), own[1:] - own[:-1]
            self.watch.new_rows = self._kept_rows(rows, own, sizes)
            if earlier is not None and not first:
                sums[0], sizes[0], starts[0] = sums[0] + earlier.sums, sizes[0] + earlier.size, earlier.time
            full = first + per_page < len(places) or last_is_full
            if count := len(sizes) - (not full):
                self._judge(sums[:count], sizes[:count], places[first : first + count], starts[:count])
            latest = [each[-state.recent_rows.most :] for each in self.watch.new_rows]
            state.recent_rows = state.recent_rows.extended(np.column_stack(latest))
        state.last_step = LastStep(int(places[-1]), float(starts[-1]), int(sizes[-1]), sums[-1].copy(), full)
        state.rows += len(rows)

    def _cut(self) -> tuple[Ints, Ints, Floats]:
        """The edges, the places and the times of the steps that the rows lie in."""
        stepping, times, count = self.model.stepping, self.arrival.times, len(self.arrival.rows)
        last = self.state.last_step
        if stepping.period is None:
            over = self.state.waiting
            edges: Ints = np.arange(-over, count + stepping.rows, stepping.rows)
            edges[0], edges[-1] = 0, count
            starts = np.full(len(edges) - 1, np.nan) if times is None else times[edges[:-1]]
            return edges, np.arange(self.state.steps, self.state.steps + len(starts)), starts
        if times is None:
            if not self.arrival.faults:
                raise InputError(
                    f"Steps of {stepping} need the time of each row. Give it as {option('time')}."
                )
            return np.array([0, count]), np.array([last.place + 1 if last else 0]), np.full(1, np.nan)
        numbers = stepping.period.numbers(times)
        if last is not None and numbers[0] < last.place <= numbers[-1]:
            late = int(np.searchsorted(numbers, last.place))
            numbers[:late] = numbers[late]
            self.notes.append(f"{late:,} of the rows came late, and were counted in a later step.")
        edges = run_edges(numbers)
        return edges, numbers[edges[:-1]], stepping.period.starts(numbers[edges[:-1]])

    def _last_is_full(self, edges: Ints, places: Ints, earlier: LastStep | None) -> bool:
        size, times = int(edges[-1] - edges[-2]), self.arrival.times
        if earlier is not None and len(places) == 1:
            if earlier.judged:
                return True
            size += earlier.size
        last_time = math.nan if times is None else float(times[-1])
        return self.model.stepping.is_full(size, int(places[-1]), last_time, whole=earlier is None)

    def _kept_rows(self, rows: Sample, edges: Ints, sizes: Ints) -> tuple[Ints, Floats]:
        """Their steps and values. Long steps are thinned, alike however the rows come in updates."""
        steps = np.arange(self.state.steps + 1, self.state.steps + 1 + len(sizes)).repeat(sizes)
        values = rows.host[edges[0] : edges[-1]]
        if (share := self.state.recent_rows.most / 2 / self.model.stepping.rows) >= 1:
            return steps, values
        kept = (self.state.rows + np.arange(edges[0], edges[-1])) * _GOLDEN % 1 < share
        return steps[kept], values[kept]

    def _judge(self, sums: Floats, sizes: Ints, places: Ints, times: Floats) -> None:
        scoring, state = self.model.scores, self.state
        counts = sizes.astype(np.float32)
        departures = scoring.departures(sums / counts[:, None], counts, places)
        scores = scoring(departures, state.departures[-1])
        state.departures = np.concat([state.departures, departures[-2:]])[-2:]
        steps = np.arange(state.steps + 1, state.steps + 1 + len(sizes))
        self.watch.judge(scores, history_rows(steps, times, sizes, len(self.model.names)))
        self.judged += len(sizes)

    def _take_back(self) -> None:
        """A period that was judged has got more rows, and is judged again. Its alarm, if any, stands."""
        state = self.state
        state.steps, state.fresh_steps = state.steps - 1, max(state.fresh_steps - 1, 0)
        state.recent_scores, state.history = state.recent_scores.without_last(), state.history.without_last()
        state.departures = state.departures[[0, 0]]
