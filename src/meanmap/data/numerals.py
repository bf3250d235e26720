"""The grammar of numbers, with or without a unit."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

DecimalMark: TypeAlias = Literal[".", ","]

_QUANTITY = re.compile(
    r"""(?P<outer_sign>[-+]?)
    (?P<before>[^\d\s<>≤≥~=+.,(-][^\d<>≤≥]{0,23}?)??
    (?P<inner_sign>[-+]?)
    (?P<digits>(?:\d(?:[\d.,'’]|\ (?=\d))*+|(?<![^\W\d])[.,]\d++)(?:[eE][-+]?\d++)?)
    \ ?(?P<after>(?<![.,])(?:/?[^\W\d_]|[^\w\s<>≤≥~=+.,:;@#&*?!|/\\()-])
        (?:\D|(?<=[/^])-?\d++){0,24}[23]?)?""",
    re.VERBOSE,
)
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


def _digits_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # Indian numbers have groups of two before the last group of three.
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{thousands}]\d\d)*[{thousands}]\d{{3}}|(?:[{thousands} '’]\d{{3}})+)"
    return re.compile(rf"(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?|inf")


_DIGITS = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}
_BARE = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


class Quantity(NamedTuple):
    """A text that holds one number, cut into its parts."""

    sign: int
    before: str
    digits: str
    after: str

    @property
    def unit(self) -> str:
        # "1 day" and "2 days" have one unit, but "m" and "ms" do not.
        after = self.after.removesuffix("s") if len(self.after) > 3 else self.after
        return f"{self.before.strip()} {after}".strip()

    @property
    def is_plain(self) -> bool:
        """Whether it has no unit but a currency's symbol or %, and so cannot be a label."""
        unit = self.unit
        return unit in ("", "%") or (len(unit) == 1 and unicodedata.category(unit) == "Sc")

    def value(self, decimal: DecimalMark = ".") -> float:
        """NaN if the digits are not grouped as this decimal mark asks."""
        if not _DIGITS[decimal].fullmatch(self.digits):
            return math.nan
        return self.sign * float(self.digits.translate(_BARE[decimal])) / (100 if self.after == "%" else 1)


def split_quantity(text: str) -> Quantity | None:
    text = text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-")
    text = text.strip()
    # Accounts write a loss as (12) or 12-.
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if match := _QUANTITY.fullmatch(text):
        outer, before, inner, digits, after = match.groups("")
        return None if outer and inner else Quantity(-1 if "-" in outer + inner else 1, before, digits, after)
    return Quantity(-1 if text[0] == "-" else 1, "", "inf", "") if _INFINITY.fullmatch(text) else None


def parse_number(text: str, decimal: DecimalMark = ".") -> float:
    """The number in "1.5", "1,234.5", "$12" or "12%" (which is 0.12), or NaN if `text` is not one."""
    quantity = split_quantity(text)
    return quantity.value(decimal) if quantity and quantity.is_plain else math.nan


def is_number(text: str) -> bool:
    return not (math.isnan(parse_number(text, ".")) and math.isnan(parse_number(text, ",")))


def decimal_mark(texts: Iterable[str]) -> DecimalMark | None:
    """The mark that some of these numbers can only be read with. If both are needed, the point."""
    found: DecimalMark | None = None
    for text in (text for text in texts if "." in text or "," in text):
        point, comma = (not math.isnan(parse_number(text, mark)) for mark in (".", ","))
        if point and not comma:
            return "."
        found = "," if comma and not point else found
    return found
