"""The monitor's records as JSON and plain arrays. Reading them builds only the types that are listed here."""

from __future__ import annotations

import datetime
import io
import json
import math
from dataclasses import fields, replace
from typing import Any

import numpy as np

from meanmap.inference.changes.features import Features
from meanmap.inference.changes.periods import Period
from meanmap.inference.effects.checks import Check
from meanmap.inference.monitor.intake import Intake
from meanmap.inference.monitor.model import Model, RowMemory, StepScores, Thresholds
from meanmap.inference.monitor.result import Alarm
from meanmap.inference.monitor.state import LastStep, State
from meanmap.inference.monitor.stepping import Stepping
from meanmap.inference.monitor.tail import Tail
from meanmap.inference.results import plain
from meanmap.primitives.arrays import Floats
from meanmap.views.encoder import RECORDS
from meanmap.views.storage import flatten, rebuild

_TYPES = (
    *RECORDS,
    Model,
    Intake,
    Stepping,
    Period,
    RowMemory,
    Features,
    StepScores,
    Thresholds,
    State,
    LastStep,
    Tail,
)


def packed(record: Any) -> bytes:
    """A NumPy archive of the record's arrays, with the JSON that ties them together as "settings"."""
    settings, arrays = flatten(record)
    archive = io.BytesIO()
    np.savez(archive, settings=np.frombuffer(json.dumps(settings).encode(), np.uint8), **arrays)  # type: ignore[arg-type]
    return archive.getvalue()


def unpacked(data: bytes) -> Any:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        arrays = dict(archive)
    return rebuild(json.loads(arrays["settings"].tobytes()), arrays, _TYPES)


def packed_state(state: State) -> bytes:
    """Without the history and the alarms, which have tables of their own."""
    return packed(replace(state, history=state.history.emptied(), alarms=()).detached())


def state_of(data: bytes, model: Model, history: Floats, alarms: tuple[Alarm, ...]) -> State:
    state: State = unpacked(data)
    if len(history) < min(state.steps, 1) or len(alarms) < min(state.alarm_count, 1):
        raise ValueError("its history is missing")
    return replace(state, history=Tail.of(history, state.history.most), alarms=alarms)


def alarm_record(alarm: Alarm) -> dict[str, Any]:
    """Names that are numbers stay numbers, so the columns are a list of pairs."""
    return dict(plain(replace(alarm, columns={}))) | {"columns": plain(list(alarm.columns.items()))}


def alarm_of(record: dict[str, Any]) -> Alarm:
    own: dict[str, Any] = {each.name: record[each.name] for each in fields(Alarm)}
    for name in ("time", "since_time"):
        own[name] = datetime.datetime.fromisoformat(own[name]) if isinstance(own[name], str) else own[name]
    own["columns"] = {name: _check_of(check) for name, check in record["columns"]}
    own["effect"] = _size(record["effect"])
    return Alarm(**own)


def _check_of(record: dict[str, Any]) -> Check:
    change, low, high = (_size(record[name]) for name in ("change", "low", "high"))
    values = record["values"] and tuple(math.nan if each is None else each for each in record["values"])
    return Check(tuple(record["columns"]), record["aspect"], change, low, high, values, record["level"])


def _size(value: float | None) -> float:
    """JSON has no infinity."""
    return math.inf if value is None else value
