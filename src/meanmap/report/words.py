"""Numbers and users' text, made fit to show."""

import unicodedata

import numpy as np


def printable(text: object) -> str:
    """`text` with every character that could steer a terminal, or start a line, written as its escape."""
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in ("Cc", "Cf", "Cs", "Zl", "Zp") else letter
        for letter in str(text)
    )


def number(value: float | None, digits: int = 3) -> str:
    if value is None:
        return "none"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"


def distinct_numbers(values: list[float | None]) -> list[str]:
    """With as few digits as tell unequal values apart."""
    digits = next((d for d in range(3, 9) if len({number(v, d) for v in values}) == len(set(values))), 3)
    return [number(value, digits) for value in values]


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 or not share else f"{100 * share:.2g}%"


def series(items: list[str]) -> str:
    """a, b and c."""
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def shortened(text: object, most: int) -> str:
    """Printable, and at most `most` letters wide. The middle goes, since long names differ at an end."""
    shown = printable(text).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")
    width = sum(map(_width, shown))
    kept = max(int(most * len(shown) / max(width, 1)) - 1, 3)
    return shown if width <= most else f"{shown[: kept - kept // 3]}…{shown[-(kept // 3) :]}"


def _width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF" or letter in "MW@%":
        return 1.8
    return 1.5 if letter in "mw" else 1.2 if letter.isupper() else 0.9


def moment(seconds: float, *, by_day: bool = False) -> str:
    """Seconds since 1970 as a date, with its time of day unless that is midnight."""
    text = str(np.datetime64(int(seconds), "s"))
    return text[:-9] if by_day or text.endswith("T00:00:00") else text.replace("T", " ")
