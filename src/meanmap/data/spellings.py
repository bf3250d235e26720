"""How people write numbers, dates, missing values and the names of columns."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal, TypeAlias

DecimalMark: TypeAlias = Literal[".", ","]

NO_TEXT = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
"""Missing in any column of a file, in lower case."""
NO_NUMBER = NO_TEXT | {
    "none",
    "nil",
    "missing",
    "n.a.",
    "n.a",
    "#na",
    "-nan",
    "?",
    ".",
    "..",
    "-",
    "--",
    "–",
    "—",
}
"""Missing among numbers. Among words, these may well be categories."""


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:(?:[{thousands}]\d\d)*[{thousands}]\d{{3}}|(?:[{thousands} '’]\d{{3}})+)|\d+"
    digits = rf"(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?|inf|infinity"
    return re.compile(rf"([-+]?)(?:[$€£¥₹] ?)?([-+]?)({digits}) ?([%$€£¥₹]?)", re.IGNORECASE | re.ASCII)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_BARE = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th)?"
_DATE = re.compile(
    rf"""((mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\ )?
    ( (1[6-9]|2[01])\d\d[-/.](0?[1-9]|1[0-2])[-/.][0-3]?\d
    | (19|20)\d\d[-/](0[1-9]|1[0-2])
    | [0-3]?\d[-/.][0-3]?\d[-/.](1[6-9]|2[01])\d\d
    | [0-3]?\d[-/][0-3]?\d[-/]\d\d | [0-3]\d\.[01]\d\.\d\d
    | ({_DAY}\.?[-/\ ]?)?{_MONTH}[-/,\ ]*\d\d(\d\d)?
    | {_MONTH}[-/\ ]{_DAY}[-/,\ ]+\d\d(\d\d)?
    | \d{{4}}[-/\ ]{_MONTH}[-/\ ]\d\d?
    )([T,\ ]+\d\d?:\d\d.*)?""",
    re.IGNORECASE | re.VERBOSE,
)


def looks_like_dates(texts: Collection[str]) -> bool:
    """Whether these are dates in any usual spelling, apart from a stray word or two."""
    return sum(bool(_DATE.fullmatch(text.strip())) for text in texts) > 0.8 * len(texts)


def parse_number(text: str, decimal: DecimalMark = ".") -> float:
    """The number in "1.5", "1,234.5", "$12" or "12%" (which is 0.12), or NaN if `text` is not one."""
    text = text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-")
    text = text.strip()
    if text.endswith((")", "-")):
        # Accounts write a loss as (12) or 12-.
        text = "-" + (text[1:-1] if text[0] + text[-1] == "()" else text.removesuffix("-"))
    if not (match := _NUMBER[decimal].fullmatch(text)) or (match[1] and match[2]):
        return math.nan
    before, after, digits, unit = match.groups()
    value = float(digits.translate(_BARE[decimal])) / (100 if unit == "%" else 1)
    return -value if "-" in before + after else value


def is_number(text: str) -> bool:
    return not (math.isnan(parse_number(text, ".")) and math.isnan(parse_number(text, ",")))


def is_blank(text: str) -> bool:
    """Whether `text`, among numbers, stands for a missing one."""
    return text.strip().lower() in NO_NUMBER


def matching_name(name: str | int, names: Collection[str | int]) -> str | int | None:
    """`name` itself, or else the only one of `names` that differs from it just in letter case and spacing."""
    if name in names:
        return name
    alike = [other for other in names if folded(other) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def respelled(names: Sequence[str | int], model: Sequence[str | int]) -> tuple[str | int, ...]:
    """`names`, each spelled as in `model` where just one name on either side can be meant."""
    shared = set(names) & set(model)
    own = Counter(folded(name) for name in names if name not in shared)
    theirs = [(folded(name), name) for name in model if name not in shared]
    counts = Counter(key for key, _ in theirs)
    spelling = {key: name for key, name in theirs if counts[key] == own[key] == 1}
    return tuple(name if name in shared else spelling.get(folded(name), name) for name in names)


def folded(name: str | int) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())
