"""Numbers and users' text, made fit to show."""

import unicodedata
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

EFFECT_SCALE = "An effect of 0.2 is as large as a shift by 0.2 standard deviations."


def printable(text: object) -> str:
    """`text` with every character that could steer a terminal, or start a line, written as its escape."""
    if str(text).isprintable():
        return str(text)
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in ("Cc", "Cf", "Cs", "Zl", "Zp") else letter
        for letter in str(text)
    )


def number(value: float | None, digits: int = 3) -> str:
    if value is None or np.isnan(value):
        return "none"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"


def distinct_numbers(values: Sequence[float | None]) -> list[str]:
    """With as few digits as tell unequal values apart."""
    digits = next((d for d in range(3, 9) if len({number(v, d) for v in values}) == len(set(values))), 3)
    return [number(value, digits) for value in values]


def spreads(value: float | None) -> str:
    """An effect. A record holds an infinite one as None."""
    if value is None or value == np.inf:
        return "any size"
    return f"{value:.2f}" if value < 10 else number(value)


def with_interval(value: float | None, interval: Sequence[float | None] | None) -> str:
    return spreads(value) + (f" ({spreads(interval[0])} to {spreads(interval[1])})" if interval else "")


def steps(texts: Sequence[str]) -> str:
    """From one value to the next, in letters that every terminal has."""
    return " -> ".join(texts)


def column_label(name: object) -> str:
    """The columns of an array have only numbers."""
    return f"column {name}" if isinstance(name, int) else str(name)


def cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.6g}"
    return str(value)


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 or not share else f"{100 * share:.2g}%"


def series(items: Sequence[str]) -> str:
    """a, b and c."""
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def shortened(text: object, most: int) -> str:
    """Printable, and at most `most` letters wide. The middle goes, since long names differ at an end."""
    shown = printable(text).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")
    width = text_width(shown)
    kept = max(int(most * len(shown) / max(width, 1)) - 1, 3)
    return shown if width <= most else f"{shown[: kept - kept // 3]}…{shown[-(kept // 3) :]}"


def shortened_apart(texts: Sequence[str], most: int) -> list[str]:
    """As `shortened`, but texts that would then look alike lose the start that they share instead."""
    shown = [shortened(text, most) for text in texts]
    for short in {each for each in shown if shown.count(each) > 1}:
        alike = [i for i, each in enumerate(shown) if each == short]
        letters = zip(*(texts[i] for i in alike), strict=False)
        shared = len(list(takewhile(lambda each: len(set(each)) == 1, letters))) - most // 4
        if shared > 0 and len({texts[i] for i in alike}) > 1:
            for i in alike:
                shown[i] = shortened(f"…{texts[i][shared:]}", most)
    return shown


def text_width(text: str) -> float:
    """In letters of average width."""
    return sum(map(_width, text))


def _width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF" or letter in "MW@%":
        return 1.8
    return 1.5 if letter in "mw" else 1.2 if letter.isupper() else 0.9


def moment(seconds: float, *, by_day: bool = False) -> str:
    """Seconds since 1970 as a date, with its time of day unless that is midnight."""
    text = str(np.datetime64(int(seconds), "s"))
    return text[:-9] if by_day or text.endswith("T00:00:00") else text.replace("T", " ")
