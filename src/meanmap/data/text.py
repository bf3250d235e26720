"""A column of text becomes what it spells: numbers, dates, durations, or else categories."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from meanmap.data.columns import Column, Hints, coded, factorized
from meanmap.data.dates import looks_like_dates, read_dates, read_durations
from meanmap.data.numerals import is_number, parse_number, split_quantity
from meanmap.data.quantities import FEW_LEVELS, glance, read_quantities
from meanmap.data.spellings import NO_TEXT, is_blank
from meanmap.errors import InputError, listing
from meanmap.primitives.arrays import Ints

_TRUTHS = {"false": 0.0, "true": 1.0}
_POINT_ZERO = re.compile(r"(?<=\d)\.0+$")
_CODE = re.compile(r"0\d+|\d{16,}")
_VERSION = re.compile(r"\d+(\.(0|[1-9]\d?))?")
VERSION_NAME = re.compile(r"(?<![a-z])(version|firmware)(?![a-z])", re.IGNORECASE)


def read_text(cells: Collection[str | None], hints: Hints) -> Column:
    """Each distinct cell is looked at once."""
    written, places = factorized(cells)
    texts, own = factorized(_tidied(written, hints) if hints.tidy else written)
    codes = np.append(own, -1)[places]
    if hints.mark in ("category", "sequence"):
        return coded(texts, codes, "category")
    if not _are_codes(texts, len(cells), hints) and (column := spelled_values(texts, codes, hints)):
        return column
    if hints.mark == "angle":
        raise InputError(f"{hints.where} holds text ({listing(texts, 3)}), but --angle needs degrees.")
    return coded(texts, codes, "text")


def _tidied(written: Sequence[str], hints: Hints) -> list[str | None]:
    """Without the blanks around them, and with None for each spelling of a missing value."""
    texts = [unicodedata.normalize("NFC", cell.strip()) for cell in written]
    gaps = set(hints.missing)
    if hints.mark or not hints.typed:
        gaps |= {""} if hints.typed or hints.mark == "sequence" else _words_for_missing(texts)
    if numbers := {parse_number(code) for code in hints.missing if is_number(code)}:
        gaps |= {text for text in texts if {parse_number(text), parse_number(text, ",")} & numbers}
    if hints.mark == "category":
        # Whoever saved a column of codes with a gap in it may have turned 1 into 1.0.
        texts = [_POINT_ZERO.sub("", text) if is_number(text) else text for text in texts]
    return [None if text in gaps else text for text in texts]


def _words_for_missing(texts: Sequence[str]) -> set[str]:
    # Na, Nan and Nat are an element and two names.
    gaps = {text for text in texts if text.lower() in NO_TEXT} - {"Na", "Nan", "Nat"}
    words = set(texts) - gaps
    if len(words) > 1 and all(len(word) == 2 and word.isalpha() and word.isupper() for word in words):
        gaps.discard("NA")  # Beside EU and AS, it is a place.
    return gaps


def _are_codes(texts: Sequence[str], rows: int, hints: Hints) -> bool:
    """Whether numerals are text on purpose: a few labels or versions, or digits that no number would keep."""
    if hints.mark or not texts:
        return False
    if hints.typed and all(text.isdecimal() or is_blank(text) for text in texts):
        return len(texts) <= FEW_LEVELS or any(map(_CODE.fullmatch, texts))
    # Version 1.10 comes long after 1.1. A file without types needs the column's name to say so.
    meant = VERSION_NAME.search(str(hints.name)) or (hints.typed and len(texts) <= min(FEW_LEVELS, rows / 4))
    return bool(meant) and all(map(_VERSION.fullmatch, texts)) and not all(map(str.isdecimal, texts))


def spelled_values(
    texts: Sequence[str], codes: Ints, hints: Hints, *, beside_unit: bool = False
) -> Column | None:
    """What the `texts` at `codes` stand for, or None if they are truly text. A code of -1 is missing."""
    if not any(texts):
        return Column(np.full(len(codes), np.nan))
    if column := _dates_or_times(texts, codes, hints):
        return column
    return read_quantities(texts, codes, hints, beside_unit=beside_unit)


def _dates_or_times(texts: Sequence[str], codes: Ints, hints: Hints) -> Column | None:
    """Also truth values, as 0 and 1. These all remember their spelling, as they may be used as labels."""
    seen = [text.strip() for text in glance(texts) if not is_blank(text)]
    dated = bool(hints.date_format) or looks_like_dates(seen)
    truths = all(text.lower() in _TRUTHS for text in seen)
    timed = _look_like_durations(seen)
    if not seen or not (dated or truths or timed):
        return None
    present = [k for k, text in enumerate(texts) if not is_blank(text)]
    spelled = [texts[k].strip() for k in present]
    values = np.full(len(texts) + 1, np.nan)
    dates = read_dates(spelled, hints.date_format) if dated else None
    if dates:
        values[present] = dates
    elif truths:
        values[present] = [_TRUTHS.get(text.lower(), np.nan) for text in spelled]
    elif timed:
        # A lap of less than a minute has no colon.
        laps = any("." in text and ":" in text for text in seen)
        values[present] = [
            parse_number(text) if laps and np.isnan(seconds) else seconds
            for text, seconds in zip(spelled, read_durations(spelled), strict=True)
        ]
    if np.isnan(values[present]).any():
        return None
    column = Column(values[codes], "date" if dates else "number")
    return replace(column, spellings=dict(zip(values[present].tolist(), spelled, strict=True)))


def _look_like_durations(texts: Sequence[str]) -> bool:
    """5m alone is a number with a unit, which may as well be metres."""
    spans = [text for text, span in zip(texts, read_durations(texts), strict=True) if not np.isnan(span)]
    return any(split_quantity(text) is None or text.startswith("P") for text in spans)
