"""Columns that label rows and measure nothing, so that any two tables would differ in them.

Leaving out a measurement hides a change, so a column is kept unless the evidence against it is strong.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from meanmap.data.sample import Name, Sample
from meanmap.data.spellings import looks_like_dates
from meanmap.primitives.arrays import Floats

COUNTER, IDENTIFIER, DATE, FREE_TEXT = "a row counter", "an identifier", "a date", "free text"

_GLANCE = 32
_WINDOWS, _WINDOW_ROWS = 16, 4096
_FEW_LEVELS = 24
"""So few values are categories, whatever the column is called."""
_TIES = 12
"""A measurement that should show this many ties shows none less than once in 100,000 times."""

_INDEX_NAME = re.compile(r"|unnamed 0( \d+)?|index|index level \d+|level 0|row ?names?")
_COUNTER_NAME = re.compile(
    rf"{_INDEX_NAME.pattern}|idx|rowid|no|nr|obs|record|row"
    r"|(row|line|record|obs|observation|sample|serial|sequence|seq|case) ?(number|num|no|nr|index|idx|id)"
)
_IDENTIFIER_NAME = re.compile(
    r"(.* )?(id|uuid|guid|identifier)( \d+)?|id .*|(user|customer|patient|subject|order|item|session)id"
    r"|(.* )?(account|customer|invoice|order|patient|phone|subject|ticket) (number|num|no|nr|key)"
)
_DATE_NAME = re.compile(r"(.* )?(?<!to )(date|datetime|timestamp)( .*)?|(created|updated) at")
_DATE_NUMBERS = ((25_000, 55_000), (19_000_101, 21_001_231), (6e8, 4e9), (6e11, 4e12))
"""Where dates lie as a spreadsheet's days, as YYYYMMDD, and as seconds or milliseconds since 1970."""
_FREE_TEXT_NAME = re.compile(r"(.* )?(comment|description|note|remark)s?")
_MEASURE_NAME = re.compile(
    r"\b(age|amount|cost|count|depth|dose|height|hour|hr|income|length|mass|minute|month|price|quantity"
    r"|salary|score|size|temp|temperature|value|week|weight|width|year|yr)s?\b"
)


def unfit_columns(samples: Sequence[Sample]) -> dict[Name, str]:
    """The columns that a comparison of `samples` must leave out, each with words that complete "it is ...".

    The samples have the same columns in the same order. Arrays and single columns lose nothing.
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
    return bool(_COUNTER_NAME.fullmatch(words) or _IDENTIFIER_NAME.fullmatch(words))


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
    counts = [len(np.unique(part)) for part in parts]
    no_ties = sum(counts) == len(pooled)
    if _named_as_label(words):
        labels = (no_ties and max(counts) > 1) or len(np.unique(pooled)) > _FEW_LEVELS
        return (COUNTER if _COUNTER_NAME.fullmatch(words) else IDENTIFIER) if labels else None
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


def _text_role(words: str, parts: list[Floats], samples: Sequence[Sample], j: int) -> str | None:
    used = [
        sample.levels[j][np.unique(part).astype(np.intp)] for sample, part in zip(samples, parts, strict=True)
    ]
    shown = [str(level) for levels in used for level in levels[:: 1 + len(levels) // _GLANCE]]
    if not shown:
        return None
    if looks_like_dates(shown):
        return DATE
    rows, most = sum(map(len, parts)), max(map(len, used))
    # Within samples, since the same things may be listed in each.
    variety = sum(map(len, used)) / rows
    wordy = np.mean([len(text.split()) for text in shown]) >= 3
    if wordy and most > 1 and (_FREE_TEXT_NAME.fullmatch(words) or (variety > 0.5 and most > _FEW_LEVELS)):
        return FREE_TEXT
    if _named_as_label(words) and (most > _FEW_LEVELS or (variety == 1 and most > 1)):
        return IDENTIFIER
    if variety >= 0.9 and most >= 10:
        return FREE_TEXT if wordy else IDENTIFIER
    return None
