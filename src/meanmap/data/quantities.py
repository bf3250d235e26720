"""Text that is really numbers. A stray word among them is an error, since categories would hide a change."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from meanmap.data.columns import Column, Hints, coded, factorized
from meanmap.data.numerals import Quantity, split_quantity
from meanmap.data.sample import SEVERAL_UNITS
from meanmap.data.spellings import is_blank
from meanmap.errors import InputError, StrayWordError, remedy
from meanmap.primitives.arrays import Floats, Ints

FEW_LEVELS = 24
"""So few distinct texts may well be labels, whatever they spell."""
_FEW_WHOLE_NUMBERS = 10
"""As in "36 months" and "60 months"."""
_MOST_UNITS = 8
_GLANCE = 64
_CURRENCY_CODE = re.compile(r"[A-Z]{3} ")
_ORDINALS = ("st", "nd", "rd", "th")


def glance(texts: Sequence[str]) -> Sequence[str]:
    """Enough of the distinct texts to tell what they are not."""
    return texts[:: 1 + len(texts) // _GLANCE]


def read_quantities(
    texts: Sequence[str], codes: Ints, hints: Hints, *, beside_unit: bool = False
) -> Column | None:
    """The numbers in the `texts` at `codes`, and their unit: any constant text around them.

    `beside_unit` says that another sample has numbers with a unit here, so that a few are no labels.
    """
    seen = [each for each in map(split_quantity, glance(texts)) if each]
    measured = [each for each in seen if not each.is_plain]
    with_units = len(measured) > len(glance(texts)) / 2 and (
        beside_unit or _are_amounts(measured, len(texts))
    )
    if not with_units and len(measured) == len(seen):
        return None
    counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
    quantities = [
        each if each and (with_units or each.is_plain) else None for each in map(split_quantity, texts)
    ]
    numbers = _values(quantities, counts, hints)
    units, unit_codes = factorized([each.unit if each else None for each in quantities])
    unit_rows = np.bincount(unit_codes + 1, counts * ~np.isnan(numbers), len(units) + 1)[1:]
    unit = max(filter(None, units), key=lambda unit: unit_rows[units.index(unit)], default="")
    other_unit = np.array([own not in ("", unit) for own in units] + [False])[unit_codes]
    words = np.array(
        [np.isnan(number) and not is_blank(text) for text, number in zip(texts, numbers, strict=True)]
    )
    strays = (words | other_unit) & (counts > 0)
    if not strays.any():
        return Column(np.append(numbers, np.nan)[codes], unit=unit)
    if hints.is_label:
        return None
    if _are_accidents(np.where(strays, np.nan, numbers), strays, counts):
        row = int(np.argmax(np.append(strays, False)[codes]))
        raise stray_word(hints, texts[codes[row]], row)
    if words.any() or len(texts) <= FEW_LEVELS or not _have_few_units(measured or seen, units):
        return None
    # Numbers in several units cannot be compared, but how often each unit comes can.
    column = coded([own or "no unit" for own in units], np.append(unit_codes, -1)[codes], "category")
    return Column(column.values, column.kind, column.levels, SEVERAL_UNITS)


def _are_amounts(quantities: Sequence[Quantity], levels: int) -> bool:
    """Whether these measure something, unlike 3rd, 12A, store 7 or v1.2."""
    whole = all(each.digits.isdecimal() for each in quantities)
    if whole and any(each.after in _ORDINALS or re.match(r"0\d", each.digits) for each in quantities):
        return False
    before = Counter(each.before for each in quantities).most_common(1)[0][0]
    if not before:
        return not whole or levels > _FEW_WHOLE_NUMBERS
    if any(unicodedata.category(letter) == "Sc" for letter in before):
        return True
    return levels > FEW_LEVELS and (not whole or bool(_CURRENCY_CODE.fullmatch(before)))


def _have_few_units(quantities: Sequence[Quantity], units: Sequence[str]) -> bool:
    """Unlike seats such as 12A, or diagnoses such as E11.9."""
    lettered = any(each.before[-1:].isalpha() for each in quantities)
    whole = all(each.digits.isdecimal() and not each.is_plain for each in quantities)
    return len(units) <= _MOST_UNITS and not lettered and not whole


def _values(quantities: Sequence[Quantity | None], counts: Ints, hints: Hints) -> Floats:
    """Under the decimal mark that reads more rows."""
    point = np.array([each.value(".") if each else np.nan for each in quantities])
    all_read = np.isnan(point).sum() == quantities.count(None)
    if all_read and hints.decimal != "," and not any("," in each.digits for each in quantities if each):
        return point
    comma = np.array([each.value(",") if each else np.nan for each in quantities])
    lead = counts[~np.isnan(point)].sum() - counts[~np.isnan(comma)].sum()
    unsure = np.flatnonzero(~np.isnan(point) & (point != comma))
    if lead == 0 and hints.decimal is None:
        for each in (quantities[k] for k in unsure.tolist()):
            if each and "," in each.digits:
                raise InputError(
                    f"{hints.where} holds {each.digits!r}, whose comma may mark decimals or thousands. "
                    + remedy(
                        python="Convert the column to numbers.",
                        command="Say which with --decimal , or --decimal .",
                    )
                )
    return point if lead > 0 or (lead == 0 and hints.decimal != ",") else comma


def _are_accidents(numbers: Floats, words: NDArray[np.bool_], counts: Ints) -> bool:
    """Whether the words strayed among measurements, and are not labels beside numerals as in 1, 2, 3+."""
    found = np.isfinite(numbers)
    word_rows, number_rows = counts[words].sum(), counts[found].sum()
    if (word_rows == 1 and number_rows >= 3) or word_rows <= 0.05 * number_rows:
        return True
    measured = found.sum() > _FEW_WHOLE_NUMBERS or (numbers[found] % 1 != 0).any()
    few = words.sum() <= max(5, found.sum() / 10) or word_rows <= 0.1 * number_rows
    return bool(measured and few and found.sum() > words.sum())


def stray_word(hints: Hints, cell: object, row: int) -> StrayWordError:
    advice = remedy(
        python="Mend such cells, or declare the column categorical",
        command="Mend such cells, name them with --missing, or use --categorical or --exclude on the column",
    )
    return StrayWordError(hints.label, hints.name, row, advice, cell)
