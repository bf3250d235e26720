"""The grammar of dates, times of day and durations. Each is read as seconds."""

import calendar
import datetime
import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

_MONTHS = (
    "january february march april may june july august september october november december".split()  # noqa: SIM905
)
_MONTH_NUMBERS = {name[:end]: k for k, name in enumerate(_MONTHS, 1) for end in (3, 4, None)}
_FIELDS = {
    "year": r"(?P<year>(?:1[6-9]|2[01])\d\d)",
    "any_year": r"(?P<year>\d{4})",
    "short_year": r"(?P<year>(?:(?:1[6-9]|2[01]))?\d\d)",
    "month": r"(?P<month>[01]?\d)",
    "day": r"(?P<day>[0-3]?\d)",
    "name": rf"(?P<month>{'|'.join(_MONTH_NUMBERS)})\.?",
    "nth": r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?",
}


def _patterns(*templates: str) -> list[re.Pattern[str]]:
    return [re.compile(template.format(**_FIELDS), re.IGNORECASE | re.ASCII) for template in templates]


_IN_ONE_ORDER = _patterns(
    r"{any_year}-(?P<month>\d\d)-(?P<day>\d\d)",
    r"{year}[-/.]{month}[-/.]{day}",
    r"(?=19|20){year}[-/](?P<month>0[1-9]|1[0-2])",
    r"{year}[-/ ]{name}[-/ ]{day}",
    r"{nth}\.?[-/ ]?{name}[-/, ]*{short_year}",
    r"{name}[-/ ]{nth}[-/, ]+{short_year}",
    r"{name}[-/, ]*{year}",
)
_DAY_FIRST = _IN_ONE_ORDER + _patterns(
    r"{day}[-/]{month}[-/]{short_year}",
    r"{day}\.{month}\.{year}",
    r"(?P<day>[0-3]\d)\.(?P<month>[01]\d)\.(?P<year>\d\d)",
)
_MONTH_FIRST = _IN_ONE_ORDER + _patterns(r"{month}[-/]{day}[-/]{short_year}")
_UNREADABLE = _patterns(r"{name}[-/ ]*\d\d", r"{month}\.{day}\.{year}")
"""Jan 24 may be a day or a month, and points stand between day and month in that order."""

_MOMENT = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?(.{5,24}?)(?:[T, ]+(\d\d?:\d\d.{0,32}))?",
    re.IGNORECASE | re.ASCII,
)
_STANDARD = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?", re.ASCII)
_CLOCK = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?([ap]m)? ?(?:Z|UTC|GMT)? ?(?:([-+])(\d\d):?(\d\d)?)?",
    re.IGNORECASE | re.ASCII,
)
_SPAN = re.compile(r"(?:(-?\d{1,9}) days?,? \+?|(-))?(\d{1,6}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?", re.ASCII)
_AMOUNT = r"(?:(\d{1,9}(?:\.\d+)?) ?(?:%s) ?)?"
_PARTS = re.compile(
    "(-?)P?" + _AMOUNT % "days?|d" + "T?" + _AMOUNT % "h" + _AMOUNT % "min|m" + _AMOUNT % "s",
    re.IGNORECASE | re.ASCII,
)
_SECONDS = (86_400, 3600, 60, 1)
_CENTURY_TURN = 69
"""Two digits from this one on are a year of the 1900s, as in POSIX."""
_EPOCH = datetime.date(1970, 1, 1).toordinal()


def _match(patterns: Sequence[re.Pattern[str]], text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(text) for pattern in patterns)), None)


def looks_like_dates(texts: Collection[str]) -> bool:
    """Whether these are dates in any usual spelling, apart from a stray word or two."""
    moments = filter(None, (_MOMENT.fullmatch(text.strip()) for text in texts))
    patterns = _DAY_FIRST + _MONTH_FIRST[len(_IN_ONE_ORDER) :] + _UNREADABLE
    return sum(bool(_match(patterns, moment[1])) for moment in moments) > 0.8 * len(texts)


def read_dates(texts: Sequence[str], date_format: str | None = None) -> list[float] | None:
    """The seconds since 1970, if all are dates and can be read in one way only."""
    if date_format:
        try:
            return [_since_1970(datetime.datetime.strptime(text, date_format)) for text in texts]
        except (ValueError, re.error):
            pass  # The format may be meant for another column.
    if all(map(_STANDARD.fullmatch, texts)):
        with suppress(ValueError):  # NumPy reads these several times faster
            return list((np.array(texts, "datetime64[us]").astype(np.int64) / 1e6).tolist())
    days, clocks = [], []
    for text in texts:
        if not (moment := _MOMENT.fullmatch(text)):
            return None
        days.append(moment[1])
        clocks.append(moment[2])
    readings = [_days(set(days), order) for order in (_DAY_FIRST, _MONTH_FIRST)]
    if not any(readings) or (all(readings) and readings[0] != readings[1]):
        return None
    starts, since_midnight = readings[0] or readings[1], cache(_microseconds)
    times = [since_midnight(clock) if clock else 0 for clock in clocks]
    if any(map(math.isnan, times)):
        return None
    return [(starts[day] * 86_400_000_000 + time) / 1e6 for day, time in zip(days, times, strict=True)]


def _since_1970(moment: datetime.datetime) -> float:
    return (calendar.timegm(moment.utctimetuple()) * 10**6 + moment.microsecond) / 1e6


def _days(texts: set[str], patterns: Sequence[re.Pattern[str]]) -> dict[str, int]:
    """The days since 1970, or nothing unless the patterns fit every text."""
    days = {}
    for text in texts:
        if not (match := _match(patterns, text)):
            return {}
        year, month = int(match["year"]), _MONTH_NUMBERS.get(match["month"].lower()) or int(match["month"])
        if len(match["year"]) == 2:
            year += 1900 if year >= _CENTURY_TURN else 2000
        try:
            days[text] = datetime.date(year, month, int(match.groupdict().get("day", 1))).toordinal() - _EPOCH
        except ValueError:
            return {}
    return days


def _microseconds(clock: str) -> float:
    """Since midnight in UTC, or NaN. A time that names no zone is taken as it stands."""
    if not (match := _CLOCK.fullmatch(clock)):
        return math.nan
    hour, minute, second, half, side, zone_hours, zone_minutes = match.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half.lower() == "pm")
    offset = (60 * int(zone_hours) + int(zone_minutes)) * (-1 if side == "-" else 1)
    return (60 * hours + int(minute) - offset) * 60_000_000 + round(1e6 * float(second.replace(",", ".")))


def read_durations(texts: Sequence[str]) -> list[float]:
    """The seconds in times of day and in durations such as 1:32.456, 0 days 00:08:20 or 8m 20s, or NaN."""
    spans = list(map(_SPAN.fullmatch, texts))
    # 1:32 counts hours, unless it stands beside times such as 1:32.456.
    laps = any(span and span[6] and not span[5] for span in spans)
    return [_span(span, laps) if span else _in_words(text) for text, span in zip(texts, spans, strict=True)]


def _span(match: re.Match[str], laps: bool) -> float:
    days, minus, first, second, third, fraction = match.groups("")
    whole = 60 * int(first) + int(second)
    if third or not laps:
        whole = 60 * whole + int(third or 0)
    microseconds = (86_400 * int(days or 0) + whole) * 10**6 + round(1e6 * float(f"0.{fraction[1:]}"))
    return microseconds / (-1e6 if minus else 1e6)


def _in_words(text: str) -> float:
    if (match := _PARTS.fullmatch(text)) and any(match.groups()[1:]):
        seconds = sum(float(part) * unit for part, unit in zip(match.groups("0")[1:], _SECONDS, strict=True))
        return -seconds if match[1] else seconds
    return _microseconds(text) / 1e6
