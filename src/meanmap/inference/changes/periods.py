"""The length of a step: so many rows, or a period of time."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from meanmap.errors import InputError, check_count, option
from meanmap.primitives.arrays import Floats, Ints

Every: TypeAlias = int | str | datetime.timedelta | np.timedelta64 | None
Moment: TypeAlias = datetime.datetime | float | None

DAY = 86_400
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_MONTHS = {"mo": 1, "q": 3, "y": 12}
_SPELLINGS = {"second": "s", "sec": "s", "minute": "min", "hour": "h", "day": "d", "week": "w"}
_SPELLINGS |= {"month": "mo", "quarter": "q", "year": "y"}
_FIRST_MONDAY = 4 * DAY


@dataclass(frozen=True)
class Period:
    """So many seconds, or so many calendar months. Weeks start on Monday, and days at midnight UTC."""

    seconds: float = 0.0
    months: int = 0

    def numbers(self, times: Floats) -> Ints:
        """Which period each time lies in."""
        if self.months:
            months = np.floor(times).astype("datetime64[s]").astype("datetime64[M]")
            return months.astype(np.int64) // self.months
        return ((times - _FIRST_MONDAY) // self.seconds).astype(np.int64)

    def starts(self, numbers: Ints) -> Floats:
        if self.months:
            months = (numbers * self.months).astype("datetime64[M]")
            return months.astype("datetime64[s]").astype(np.float64)
        return np.asarray(numbers * self.seconds + _FIRST_MONDAY, np.float64)

    def __str__(self) -> str:
        units, length = (_MONTHS, self.months) if self.months else (_SECONDS, self.seconds)
        unit = max((unit for unit in units if length % units[unit] == 0), key=units.__getitem__, default="s")
        return f"{length / units[unit]:g}{unit}"


def step_length(every: Any) -> int | Period | None:
    """The option `every`, checked."""
    if isinstance(every, np.timedelta64):
        every = every.astype("timedelta64[us]").item()
    if isinstance(every, datetime.timedelta):
        if every.total_seconds() <= 0:
            raise InputError(f"{option('every')} must be a positive period, not {every}.")
        return Period(seconds=every.total_seconds())
    if isinstance(every, str):
        return _parsed(every)
    if every is not None:
        check_count("every", every)
    return None if every is None else int(every)


def _parsed(text: str) -> int | Period:
    if match := re.fullmatch(r"\s*([0-9]{0,9})\s*([a-z]*)\s*", text.lower()):
        count, unit = int(match[1] or 1), _SPELLINGS.get(match[2].removesuffix("s"), match[2])
        if count and unit in _SECONDS:
            return Period(seconds=count * _SECONDS[unit])
        if count and unit in _MONTHS:
            return Period(months=count * _MONTHS[unit])
        if count and match[1] and not unit:
            return count
    raise InputError(
        f"{option('every')} must be a number of rows, or a period such as 30s, 15min, 6h, 1d, 1w, 1mo or 1y,"
        f" not {text!r}."
    )


def run_edges(labels: np.ndarray) -> Ints:
    """Where each run of equal labels starts, and then the end."""
    return np.concat([[0], np.flatnonzero(labels[1:] != labels[:-1]) + 1, [len(labels)]])


def moment_of(time: float, dated: bool) -> Moment:
    """A time as the user would write it: a date, a number, or None where there is none."""
    if np.isnan(time):
        return None
    return datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=float(time)) if dated else float(time)
