"""The text of a file's column becomes numbers or categories."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from meanmap.data.columns import Column, coded
from meanmap.data.files.options import Mark
from meanmap.data.numerals import Numerals, are_codes, spelled_numbers
from meanmap.data.spellings import NO_TEXT, DecimalMark, is_blank, is_number, parse_number
from meanmap.errors import InputError, listing

_TRUTHS = {"false": 0.0, "true": 1.0}
_CLOCK = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_POINT_ZERO = re.compile(r"(?<=\d)\.0+$")


def read_cells(
    cells: Sequence[str | None],
    where: str,
    *,
    mark: Mark | None = None,
    missing: Collection[str] = (),
    decimal: DecimalMark | None = None,
    typed: bool = False,
) -> Column:
    """`typed` says that the file could have stored numbers, and chose text."""
    tidy = {cell: unicodedata.normalize("NFC", cell.strip()) for cell in set(cells) if cell is not None}
    gaps = _gaps(set(tidy.values()), mark, missing)
    if mark == "category":
        # Whoever saved a column of codes with a gap in it may have turned 1 into 1.0.
        tidy = {cell: _POINT_ZERO.sub("", text) if is_number(text) else text for cell, text in tidy.items()}
    texts = {cell: text for cell, text in tidy.items() if text not in gaps and cell.strip() not in gaps}
    declared = mark in ("category", "sequence")
    column = coded(list(map(texts.get, cells)), "category" if declared else "text")  # type: ignore[arg-type]
    assert column.levels is not None
    if declared or (typed and len(column.levels) and not mark and are_codes(column.levels)):
        return column
    if (meanings := _meanings(column.levels)) is not None:
        return Column(np.array([*meanings, np.nan])[np.nan_to_num(column.values, nan=-1).astype(np.intp)])
    numerals = Numerals(
        decimal,
        "Mend such cells, name them with --missing, or use --categorical or --exclude on the column",
        "Say which with --decimal , or --decimal .",
    )
    if (numbers := spelled_numbers(column.levels, column.values, where, numerals)) is not None:
        return Column(numbers)
    if mark == "angle":
        raise InputError(f"{where} holds text ({listing(column.levels, 3)}), but --angle needs degrees.")
    return column


def _gaps(texts: set[str], mark: Mark | None, codes: Collection[str]) -> set[str]:
    """The spellings of a missing value among `texts`."""
    usual = {""} if mark == "sequence" else NO_TEXT
    gaps = {text for text in texts if text.lower() in usual}
    words = texts - gaps
    if len(words) > 1 and all(len(word) == 2 and word.isalpha() and word.isupper() for word in words):
        gaps.discard("NA")  # Beside EU and AS, it is a place.
    if numbers := {parse_number(code) for code in codes if is_number(code)}:
        gaps |= {
            text for text in texts if parse_number(text) in numbers or parse_number(text, ",") in numbers
        }
    return gaps | set(codes)


def _meanings(levels: Collection[str]) -> list[float] | None:
    """Truth values as 0 and 1, or times of day in seconds, as a frame would hold them."""
    if all(level.lower() in _TRUTHS for level in levels):
        return [_TRUTHS[level.lower()] for level in levels]
    if all(map(_CLOCK.fullmatch, levels)):
        return [
            sum(float(part) * unit for part, unit in zip(level.split(":"), (3600, 60, 1), strict=False))
            for level in levels
        ]
    return None


def doubts(column: Column, where: str) -> list[str]:
    """Notes on categories that may not have been meant as they were read."""
    if column.kind != "text" or column.levels is None or len(column.levels) > 1000:
        return []
    words = [level for level in column.levels if not is_number(level) and not is_blank(level)]
    if len(words) < len(column.levels) / 2 and words:
        return [f"{where} was read as categories, since it holds {listing(words, 3)}. See --missing."]
    keys = [unicodedata.normalize("NFKC", word).casefold().rstrip(".") for word in words]
    counts = Counter(keys)
    alike = sorted((word for word, key in zip(words, keys, strict=True) if counts[key] > 1), key=str.casefold)
    return [
        f"{where} has categories that are nearly the same, and were kept apart: {listing(alike, 4)}."
    ] * bool(alike)
