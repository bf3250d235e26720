"""Opening and closing alarms, as the scores of the steps come."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from meanmap.data.sample import Name
from meanmap.inference.changes.effects import by_vector, checks_by_column
from meanmap.inference.changes.periods import moment_of
from meanmap.inference.effects.checks import Check
from meanmap.inference.monitor.evidence import column_strengths, finding, likeliest_length
from meanmap.inference.monitor.intake import NEW_LEVEL
from meanmap.inference.monitor.model import Model, due_windows, window_statistics
from meanmap.inference.monitor.result import COLUMNS, OPEN, SCORE, STEP, TIME, Alarm
from meanmap.inference.monitor.state import KEPT_ALARMS, State
from meanmap.primitives.arrays import Floats, Ints

_SCORED_CELLS = 2**16
_CALM, _LONGER = 0.6, 4
"""An alarm closes once a window 4 times as long as its own, and a quarter of its age, scores below 0.6."""
_GROWTH = 1.3
"""A change that was within the tolerance is measured again when a score has grown by this factor."""
_NAMED = 0.5
"""A column is named if its score is at least this share of the threshold, or of the strongest column's."""


class Watch:
    def __init__(self, model: Model, state: State, new_levels: Mapping[Name, Any]) -> None:
        self.model, self.state, self.new_levels = model, state, new_levels
        self.new_rows: tuple[Ints, Floats] = np.zeros(0, np.intp), model.reference[:0]
        """The steps and values of the rows being judged, unless they are among the recent ones."""
        self.raised: list[Alarm] = []

    def meet_faults(self, faults: dict[Name, Check], time: float) -> None:
        """A column that no longer matches needs no statistics, and is news even while an alarm is open."""
        state = self.state
        if not faults.keys() <= set(state.faults):
            moment = moment_of(time, self.model.intake.dated)
            self._raise(
                Alarm(
                    state.steps + 1,
                    state.steps + 1,
                    moment,
                    moment,
                    np.inf,
                    "columns that no longer match",
                    faults,
                ),
                1,
            )
        elif state.faults and not faults:
            self._close()
            state.departures = np.full_like(state.departures, np.nan)
        state.faults = tuple(faults)

    def _close(self) -> None:
        """The steps of a change that has passed are forgotten, or they would raise the same alarm again."""
        state = self.state
        state.open, state.fresh_steps, state.tolerated_since = False, 0, 0
        state.recent_scores = state.recent_scores.emptied()

    def judge(self, scores: Floats, records: Floats) -> None:
        """Fills in the `records` of the steps with these (steps, features) `scores`, and keeps them."""
        done, most = 0, max(_SCORED_CELLS // scores.shape[1], 1)
        while done < len(scores):
            count = self._advance(scores[done : done + most], records[done : done + most])
            self.state.history = self.state.history.extended(records[done : done + count])
            self.state.steps, done = self.state.steps + count, done + count

    def _advance(self, scores: Floats, records: Floats) -> int:
        """Judges steps up to one that closes an alarm, and returns their number."""
        state, thresholds = self.state, self.model.thresholds
        joined = np.concat([state.recent_scores.rows, scores])
        before = len(joined) - len(scores)
        counts = np.arange(state.fresh_steps + 1, state.fresh_steps + 1 + len(scores))
        at, which = due_windows(counts, thresholds.windows, thresholds.strides)
        statistics = window_statistics(
            self.model.features, joined, before + at + 1, thresholds.windows[which]
        )
        ratios = thresholds.ratios(statistics, which)
        table = np.full((len(scores), len(thresholds.windows)), np.nan)
        table[at, which] = ratios.max(axis=0)
        records[:, SCORE] = np.fmax.reduce(table, axis=1)
        by_column = ratios[self.model.column_members].max(axis=0)
        records[:, COLUMNS:] = np.maximum.reduceat(by_column, (which == 0).nonzero()[0], axis=1).T
        records[:, OPEN], first = state.open, 0
        if not state.open:
            for i in (records[:, SCORE] > 1).nonzero()[0].tolist():
                if self._opens(joined[: before + i + 1], table[i], ratios[:, at == i], records[: i + 1]):
                    records[i:, OPEN], first = True, i + 1
                    break
        if (
            state.open
            and (last := self._closing(table[first:], records[first:, STEP].astype(np.intp))) is not None
        ):
            records[first + last, OPEN] = False
            self._close()
            return first + last + 1
        state.recent_scores = state.recent_scores.extended(scores)
        state.fresh_steps += len(scores)
        return len(scores)

    def _opens(self, scores: Floats, windows: Floats, ratios: Floats, records: Floats) -> bool:
        """For the last of `records`, given each window's score, and each member's where that is due."""
        model, state, step = self.model, self.state, int(records[-1, STEP])
        tolerant = model.tolerances.any()
        if (
            tolerant
            and step < state.next_check
            and not (windows > np.maximum(_GROWTH * state.checked, 1)).any()
        ):
            return False
        member = int(ratios.max(axis=1).argmax())
        length = likeliest_length(model, scores, member)
        strengths = column_strengths(model, ratios.max(axis=1))
        order = np.argsort(-strengths, kind="stable")
        named = order[strengths[order] >= min(_NAMED * min(strengths.max(), 1), strengths.max())]
        for tried in self._lengths_to_measure(length, windows, step) if tolerant else [length]:
            checks = self._checks(step - tried + 1, step)
            if beyond := self._beyond(named, checks):
                named, length = np.array(beyond), tried
                break
        else:
            state.tolerated_since = state.tolerated_since or step - length + 1
            state.checked = np.fmax(windows, state.checked * (step < state.next_check))
            state.next_check = step + max(min(length, self._kept_steps) // _LONGER, 1)
            return False
        reference = model.intake.sample(model.reference)
        columns = by_vector(
            ((model.names[j], self._with_level(checks[model.names[j]])) for j in named), reference
        )
        known = np.concat([state.history.rows[-length:, TIME], records[:, TIME]])[-length:]
        since_time, time = (moment_of(each, model.intake.dated) for each in known[[0, -1]])
        effect = max(check.change for check in columns.values())
        self._raise(
            Alarm(step, step - length + 1, time, since_time, effect, finding(model, member), columns), length
        )
        return True

    def _lengths_to_measure(self, likeliest: int, windows: Floats, step: int) -> list[int]:
        """A new change may hide in a long one that is tolerated, and a small excess needs many rows."""
        short = self.model.thresholds.windows[::2][windows[::2] > 1].tolist()
        longest = step - (self.state.tolerated_since or step) + 1
        return [
            *(each for each in short if each < likeliest / 2),
            likeliest,
            *[longest] * (longest > likeliest),
        ]

    def _raise(self, alarm: Alarm, length: int) -> None:
        state = self.state
        self.raised.append(alarm)
        state.alarm_count += 1
        state.alarms, state.open, state.open_window = (*state.alarms[1 - KEPT_ALARMS :], alarm), True, length
        state.restless_step = alarm.step
        state.next_check, state.checked = alarm.step + 1, np.zeros(len(state.checked))

    def _closing(self, table: Floats, steps: Ints) -> int | None:
        """Which of these steps, if any, shows that the change has passed."""
        model, state = self.model, self.state
        if state.faults or not len(steps):
            return None
        least = max(_LONGER * state.open_window, model.thresholds.patience)
        lengths = np.maximum(least, (steps - state.alarms[-1].since) // _LONGER)
        which = np.minimum(np.searchsorted(model.thresholds.windows, lengths), table.shape[1] - 1)
        scores = table[np.arange(len(steps)), which]
        restless = np.maximum.accumulate(np.where(scores >= _CALM, steps, state.restless_step))
        state.restless_step = int(restless[-1])
        # A faint change dips below any level now and then, so where no window is long enough, time must pass.
        longest = model.thresholds.windows[-1]
        wait = np.clip(lengths - longest, 1, max(min(2 * longest, model.run_length / _LONGER), 1))
        calm = (scores < _CALM) & (steps - restless >= wait)
        end = int(calm.argmax()) if calm.any() else None
        for i in range(len(steps) if end is None else end) if model.tolerances.any() else ():
            if steps[i] >= state.next_check:
                checks = self._checks(max(steps[i] - lengths[i], state.alarms[-1].since - 1) + 1, steps[i])
                named = [j for j, name in enumerate(model.names) if checks[name].low > 0]
                if all(checks[model.names[j]].change <= model.tolerances[j] for j in named):
                    return i
                state.next_check = int(steps[i] + max(min(lengths[i], self._kept_steps) // _LONGER, 1))
        return end

    @property
    def _kept_steps(self) -> int:
        return max(self.state.recent_rows.most // self.model.stepping.rows, 1)

    def _checks(self, first: int, last: int) -> dict[Name, Check]:
        """The change of each column, from the rows that are kept of these steps."""
        recent, most = self.state.recent_rows.rows, self.state.recent_rows.most
        parts = [
            values[slice(*np.searchsorted(steps, [first, last + 1]))][-most:]
            for steps, values in ((recent[:, 0], recent[:, 1:]), self.new_rows)
        ]
        if not len(rows := np.concat(parts)[-most:]):
            return {name: Check((name,), "shape", 0.0, 0.0, np.inf) for name in self.model.names}
        return checks_by_column(*map(self.model.intake.sample, (self.model.reference, rows)))

    def _beyond(self, named: Ints, checks: dict[Name, Check]) -> list[int]:
        tolerances = self.model.tolerances
        return [
            j for j in named.tolist() if not tolerances[j] or checks[self.model.names[j]].low > tolerances[j]
        ]

    def _with_level(self, check: Check) -> Check:
        if isinstance(check.level, str) and check.level == NEW_LEVEL:
            return replace(check, level=self.new_levels.get(check.columns[0], NEW_LEVEL))
        return check
