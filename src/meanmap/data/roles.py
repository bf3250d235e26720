"""Columns that label rows and measure nothing, so that any two tables would differ in them.

Leaving out a measurement hides a change, so a name only raises the question, and the values must answer it.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from meanmap.data.dates import looks_like_dates
from meanmap.data.sample import Name, Sample
from meanmap.primitives.arrays import Floats, Ints

COUNTER, IDENTIFIER, DATE, FREE_TEXT = "a row counter", "an identifier", "a date", "free text"
Tally = tuple[Floats | Ints, Ints]
"""The distinct values of a column in one sample, and how often each occurs."""

_GLANCE = 32
_WINDOWS, _WINDOW_ROWS = 16, 4096
_FEW_LEVELS = 24
"""So few values are categories, unless they name the subjects that were measured."""
_MODEST_LEVELS, _MODEST_ROWS = 1000, 5
"""Up to so many values, with at least so many rows each on average, have shares that can be compared."""
_TIES = 12
"""A measurement that should show this many ties shows none less than once in 100,000 times."""

_INDEX_NAME = re.compile(r"|unnamed 0( \d+)?|index|index level \d+|level 0|row ?names?")
_COUNTER_NAME = re.compile(
    rf"{_INDEX_NAME.pattern}|idx|rowid|no|nr|obs|record|row"
    r"|(row|line|record|obs|observation|sample|serial|sequence|seq|case) ?(number|num|no|nr|index|idx|id)"
)
_SUBJECT = "(animal|customer|donor|mouse|participant|patient|person|respondent|session|subject|user)"
_SUBJECT_NAME = re.compile(rf"(.* )?{_SUBJECT} ?(id|number|num|no|nr|key)|{_SUBJECT}")
_FIXED_SET_NAME = re.compile(
    r"\b(branch|category|channel|city|class|country|currency|department|location|merchant|plan|product|region"
    r"|shop|site|state|status|store|supplier|type|vendor|warehouse|zone) (id|identifier)$"
)
_IDENTIFIER_NAME = re.compile(
    rf"(.* )?(id|uuid|guid|identifier)( \d+)?|id .*|(order|item|{_SUBJECT})id"
    r"|(.* )?(account|customer|invoice|order|patient|phone|subject|ticket) (number|num|no|nr|key)"
)
_DATE_NAME = re.compile(r"(.* )?(?<!to )(date|datetime|timestamp)( .*)?|(created|updated) at")
_DATE_NUMBERS = ((25_000, 55_000), (19_000_101, 21_001_231), (6e8, 4e9), (6e11, 4e12))
"""Where dates lie as a spreadsheet's days, as YYYYMMDD, and as seconds or milliseconds since 1970."""
_MEASURE_NAME = re.compile(
    r"\b(age|amount|cost|count|depth|dose|height|hour|hr|income|length|mass|minute|month|price|quantity"
    r"|salary|score|size|temp|temperature|value|week|weight|width|year|yr)s?\b"
)


def unfit_columns(samples: Sequence[Sample]) -> dict[Name, str]:
    """The columns that a comparison of `samples` must leave out, each with words that complete "it is ...".

    The samples have the same columns in the same order. Arrays and single columns lose nothing. An identifier
    may recur, as a patient's does. A modest set of values that the samples share, such as stores, is kept.
    """
    model = next((sample for sample in samples if sample.named), None)
    samples = [sample for sample in samples if len(sample)]
    if model is None or model.width < 2 or not samples:
        return {}
    roles = {j: DATE for sample in samples for j, kind in sample.kinds.items() if kind == "date"}
    roles |= {j: IDENTIFIER for sample in samples for j, kind in sample.kinds.items() if kind == "key"}
    roles |= {
        j: DATE for j, name in enumerate(model.names) if _named_as_date(name) and _date_numbers(samples, j)
    }
    suspects = [j for j in _suspects(samples, model.names) if j not in roles]
    seen = [_windows(sample, suspects) for sample in samples] if suspects else []
    for k, j in enumerate(suspects):
        parts = [values[~np.isnan(values[:, k]), k] for values in seen]
        judge = _text_role if all(j in sample.levels for sample in samples) else _number_role
        if role := judge(_words(model.names[j]), parts, samples, j):
            roles[j] = role
    return {model.names[j]: roles[j] for j in sorted(roles)}


@lru_cache(maxsize=4096)
def _words(name: Name) -> str:
    """A name as lower-case words: PassengerId and passenger_id both give "passenger id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return re.sub(r"[\W_]+", " ", spaced.replace("#", " no ")).strip().lower() or spaced.strip()


def is_saved_index(name: Name) -> bool:
    """Whether a frame's index, saved with it, gets this name."""
    return bool(_INDEX_NAME.fullmatch(_words(name)))


def _named_as_label(words: str) -> bool:
    return any(pattern.fullmatch(words) for pattern in (_COUNTER_NAME, _IDENTIFIER_NAME, _SUBJECT_NAME))


def names_fixed_set(name: Name) -> bool:
    """Whether the name is that of things which stay from one batch of rows to the next, such as stores."""
    return bool(_FIXED_SET_NAME.search(_words(name)))


@lru_cache(maxsize=4096)
def _named_as_date(name: Name) -> bool:
    return bool(_DATE_NAME.fullmatch(_words(name)))


def _date_numbers(samples: Sequence[Sample], j: int) -> bool:
    ends = [end[j] for sample in samples if sample.kind(j) == "number" for end in sample.extremes]
    return bool(ends) and any(all(first <= end <= last for end in ends) for first, last in _DATE_NUMBERS)


def _suspects(samples: Sequence[Sample], names: Sequence[Name]) -> list[int]:
    """Text, and the whole numbers that a look at the first rows cannot clear."""
    whole, distinct = np.ones((2, len(names)), dtype=bool)
    for sample in samples:
        head = sample.take(slice(_GLANCE)).host
        whole &= ~(head != np.floor(head)).any(axis=0, where=~np.isnan(head))
        distinct &= ~(np.diff(np.sort(head, axis=0), axis=0) == 0).any(axis=0)
    return [
        j
        for j in np.flatnonzero(whole).tolist()
        if (kinds := {sample.kind(j) for sample in samples}) == {"text"}
        or (kinds == {"number"} and (distinct[j] or _named_as_label(_words(names[j]))))
    ]


def _windows(sample: Sample, columns: list[int]) -> Floats:
    """Runs of rows, not single ones: the ties of a sorted measurement lie next to each other."""
    if len(sample) <= _WINDOWS * _WINDOW_ROWS:
        return sample.take(slice(None)).host[:, columns]
    starts = np.linspace(0, len(sample) - _WINDOW_ROWS, _WINDOWS).astype(int).tolist()
    return np.concat([sample.take(slice(start, start + _WINDOW_ROWS)).host[:, columns] for start in starts])


def _number_role(words: str, parts: list[Floats], samples: Sequence[Sample], j: int) -> str | None:
    pooled = np.concat(parts)
    if (pooled != np.floor(pooled)).any():
        return None
    tallies = [np.unique_counts(part) for part in parts]
    counts = [len(tally.values) for tally in tallies]
    no_ties = sum(counts) == len(pooled)
    if _COUNTER_NAME.fullmatch(words):
        long_enough = max(counts) > 1 if no_ties else len(np.unique(pooled)) > _FEW_LEVELS
        # Joined tables repeat their indexes. Shuffled, they count only under a name that no one types.
        repeats = _MODEST_ROWS if _INDEX_NAME.fullmatch(words) and words != "index" else 1
        if long_enough and all(_counts_rows(part, repeats) for part in parts):
            return COUNTER
    if _IDENTIFIER_NAME.fullmatch(words) or _SUBJECT_NAME.fullmatch(words):
        return IDENTIFIER if _identifies(words, tallies) else None
    if not no_ties or not len(pooled) or pooled.min() < 0 or _MEASURE_NAME.search(words):
        return None
    lows, highs = (np.array([sample.extremes[end][j] for sample in samples]) for end in (0, 1))
    sizes, spans = np.array([len(sample) for sample in samples]), highs - lows + 1
    low, high = np.nanmin(lows), np.nanmax(highs)
    expected_ties = np.nansum(np.square(counts) / (2 * spans))
    if len(np.unique(pooled)) == len(pooled):
        expected_ties = max(expected_ties, len(pooled) ** 2 / (2 * (high - low + 1)))
    years = low >= 1700 and high <= 2100
    if expected_ties < _TIES or years or high <= _FEW_LEVELS or (sizes > spans).any():
        return None
    # A counter has hardly a gap, or else it was filtered and still starts near 0.
    step = (high - low + 1) / sizes.sum()
    gapless = step <= 1.1 or (spans <= 1.1 * sizes).all()
    return COUNTER if gapless or low <= 1 + 8 * step else None


def _counts_rows(values: Floats, most_repeats: int) -> bool:
    """Whether whole numbers rise from row to row, or else lie evenly over their range and seldom repeat."""
    if len(values) < 3 or (np.diff(values) > 0).mean() >= 0.9:
        return True
    distinct, repeats = np.unique_counts(values)
    if len(distinct) < 3 or repeats.max() > most_repeats:
        return False
    places = (distinct - distinct[0]) / (distinct[-1] - distinct[0])
    # Kolmogorov's distance from an even spread, which chance takes past 2/√n once in 1,500 times.
    return bool(abs(places - np.linspace(0, 1, len(places))).max() < 2 / len(places) ** 0.5)


def _identifies(words: str, tallies: Sequence[Tally]) -> bool:
    """Whether a column with an identifier's name labels rows or clusters of them, and is no category."""
    tallies = [tally for tally in tallies if len(tally[0])]
    if not tallies or max(len(values) for values, _ in tallies) < 2:
        return False
    if all(repeats.max() == 1 for _, repeats in tallies):
        return True
    values, holders = np.unique_counts(np.concat([values for values, _ in tallies]))
    rows = sum(int(repeats.sum()) for _, repeats in tallies)
    few = len(values) <= _FEW_LEVELS
    modest = rows / 2 if _FIXED_SET_NAME.search(words) else min(_MODEST_LEVELS, rows / _MODEST_ROWS)
    if not few and len(values) > modest:
        return True
    if len(tallies) == 1:
        if few:
            return bool(_SUBJECT_NAME.fullmatch(words) and _IDENTIFIER_NAME.fullmatch(words))
        return not _FIXED_SET_NAME.search(words)
    shared = values[holders > 1]
    # One sample is enough: stores that closed leave most values in the other sample alone.
    if any(repeats[np.isin(own, shared)].sum() >= repeats.sum() / 2 for own, repeats in tallies):
        return False
    return not few or bool(_SUBJECT_NAME.fullmatch(words))


def _text_role(words: str, parts: list[Floats], samples: Sequence[Sample], j: int) -> str | None:
    found = [np.unique_counts(part) for part in parts]
    used = [
        sample.levels[j][codes.astype(np.intp)] for sample, (codes, _) in zip(samples, found, strict=True)
    ]
    shown = [str(level) for levels in used for level in levels[:: 1 + len(levels) // _GLANCE]]
    if not shown:
        return None
    if looks_like_dates(shown):
        return DATE
    most = max(map(len, used))
    # Within samples, since the same things may be listed in each.
    variety = sum(map(len, used)) / sum(map(len, parts))
    wordy = np.mean([len(text.split()) for text in shown]) >= 3
    if not wordy and (_IDENTIFIER_NAME.fullmatch(words) or _SUBJECT_NAME.fullmatch(words)):
        keys = [np.array([hash(level) for level in levels], np.int64) for levels in used]
        tallies = [(own, repeats) for own, (_, repeats) in zip(keys, found, strict=True)]
        return IDENTIFIER if _identifies(words, tallies) else None
    # What is a category in one sample has changed, if it is free text in another.
    if any(0 < len(own) * _MODEST_ROWS <= len(part) for own, part in zip(used, parts, strict=True)):
        return None
    if wordy and variety > 0.5 and most > _FEW_LEVELS:
        return FREE_TEXT
    if (variety >= 0.9 and most >= 10) or (variety == 1 and most > 1 and _named_as_label(words)):
        return FREE_TEXT if wordy else IDENTIFIER
    return None
