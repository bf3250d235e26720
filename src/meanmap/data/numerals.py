"""Text that is really numbers. A stray word among them is an error, since categories would hide a change."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanmap.data.spellings import DecimalMark, is_blank, is_number, parse_number
from meanmap.errors import InputError
from meanmap.primitives.arrays import Floats

_GLANCE = 64
_FEW_CODES = 24
_WITH_UNIT = re.compile(r"([-+]?[\d.,]+)( [^\d\s]{1,8}[23]?|(?!st|nd|rd|th)[a-zµ°][a-zCF/]{0,4})")
_CODE = re.compile(r"0\d+|\d{16,}")


@dataclass(frozen=True)
class Numerals:
    """What is known of how numbers are written, and the remedies that a message can offer."""

    decimal: DecimalMark | None = None
    """Decides between 1234 and 1.234 where a column itself does not."""
    for_words: str = "Mend such cells, or declare the column categorical"
    for_commas: str = "Convert the column to numbers"


IN_MEMORY = Numerals()


def spelled_numbers(
    levels: NDArray[np.object_], codes: Floats, where: str, numerals: Numerals = IN_MEMORY
) -> Floats | None:
    """The number in each row of a text column, or None if the column is truly text."""
    glance = [text for text in levels[:: 1 + len(levels) // _GLANCE] if isinstance(text, str)]
    unit = _unit(glance)
    if not unit and not any(map(is_number, glance)):
        return None
    positions = np.nan_to_num(codes, nan=len(levels)).astype(np.intp)
    counts = np.bincount(positions, minlength=len(levels) + 1)[:-1]
    blank = np.array([is_blank(text) for text in levels])
    point = np.array([parse_number(text.removesuffix(unit), ".") for text in levels])
    comma = np.array([parse_number(text.removesuffix(unit), ",") for text in levels])
    lead = counts[~np.isnan(point)].sum() - counts[~np.isnan(comma)].sum()
    numbers = point if lead > 0 or (lead == 0 and numerals.decimal != ",") else comma
    words = np.isnan(numbers) & ~blank & (counts > 0)
    if words.any():
        if not _are_strays(numbers, words, counts):
            return None
        row = int(np.argmax(np.append(words, False)[positions]))
        raise stray_word(where, levels[positions[row]], row, numerals)
    if lead == 0 and numerals.decimal is None:
        for text in (text for text in levels[~np.isnan(point) & (point != comma)] if "," in text):
            raise InputError(
                f"{where} holds {text!r}, whose comma may mark decimals or thousands. {numerals.for_commas}."
            )
    return np.append(numbers, np.nan)[positions]


def _unit(texts: list[str]) -> str:
    """The unit that follows most of these measurements, as in 39.1 mm. A few whole numbers are labels."""
    matches = [match for text in texts if (match := _WITH_UNIT.fullmatch(text)) and is_number(match[1])]
    if len(matches) <= len(texts) / 2 or (
        len(matches) <= 10 and all(match[1].isdigit() for match in matches)
    ):
        return ""
    return str(Counter(match[2] for match in matches).most_common(1)[0][0])


def _are_strays(numbers: Floats, words: NDArray[np.bool_], counts: NDArray[Any]) -> bool:
    """Whether the words are accidents among measurements, and not labels beside numerals as in 1, 2, 3+."""
    found = np.isfinite(numbers)
    word_rows, number_rows = counts[words].sum(), counts[found].sum()
    if (word_rows == 1 and number_rows >= 3) or word_rows <= 0.05 * number_rows:
        return True
    measured = found.sum() > 10 or (numbers[found] % 1 != 0).any()
    few = words.sum() <= max(5, found.sum() / 10) or word_rows <= 0.1 * number_rows
    return bool(measured and few and found.sum() > words.sum())


def stray_word(where: str, cell: object, row: int, numerals: Numerals) -> InputError:
    return InputError(
        f"{where} mixes numbers with text, such as {cell!r:.60} in row {row}. {numerals.for_words}."
    )


def are_codes(levels: Collection[Any]) -> bool:
    """Whether numerals were stored as text on purpose: a few labels, or digits that no number would keep."""
    if not all(text.isdecimal() or is_blank(text) for text in levels):
        return False
    return len(levels) <= _FEW_CODES or any(map(_CODE.fullmatch, levels))
