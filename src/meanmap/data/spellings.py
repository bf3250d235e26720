"""How people write dates."""

import re
from collections.abc import Collection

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
