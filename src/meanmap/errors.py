"""The errors that bad input raises, and the checks of options that raise them."""

import copy
import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any, Self, TypeAlias

Speller: TypeAlias = Callable[[str, object], str | None]
"""From an option's Python name and a value, or `...`, to what the user types. None keeps Python's way."""

_speller: ContextVar[Speller | None] = ContextVar("speller", default=None)


class MeanmapError(Exception):
    """Something that the caller can mend. The message names the cause and the remedy."""


class InputError(MeanmapError, ValueError):
    """Data or an option has a value that cannot be used."""


class InputTypeError(MeanmapError, TypeError):
    """Data or an option is of a type that cannot be used."""


class CellError(InputError):
    """One cell cannot be used. Rows count from 0."""

    def __init__(self, label: str, column: str | int, row: int, remedy: str) -> None:
        super().__init__(label, column, row, remedy)
        self.label, self.column, self.row, self.remedy = label, column, row, remedy

    def moved(self, *, row: int, label: str | None = None) -> Self:
        """The same fault, by its place in the table from which the faulty rows were taken."""
        error = copy.copy(self)
        CellError.__init__(error, label or self.label, self.column, int(row), self.remedy)
        return error


class MissingValueError(CellError):
    def __str__(self) -> str:
        return f"{self.label} has a missing value in column {self.column!r}, row {self.row}. {self.remedy}."


class InfiniteValueError(CellError):
    def __str__(self) -> str:
        return f"{self.label} has an infinite value in column {self.column!r}, row {self.row}. {self.remedy}."


class StrayWordError(CellError):
    def __init__(self, label: str, column: str | int, row: int, remedy: str, word: object = "") -> None:
        super().__init__(label, column, row, remedy)
        self.word = word

    def __str__(self) -> str:
        return (
            f"Column {self.column!r} of {self.label} mixes numbers with text, such as {self.word!r:.60}"
            f" in row {self.row}. {self.remedy}."
        )


@contextmanager
def spelling_options(speller: Speller) -> Iterator[None]:
    """Let messages and notes name options as a caller other than Python writes them."""
    token = _speller.set(speller)
    try:
        yield
    finally:
        _speller.reset(token)


def option(name: str, value: object = ...) -> str:
    """An option as the user writes it: `rows="series"` in Python, and `--rows series` in the command."""
    if (speller := _speller.get()) and (spelled := speller(name, value)):
        return spelled
    if value is ...:
        return f"{name}="
    return f'{name}="{value}"' if isinstance(value, str) else f"{name}={value!r}"


def remedy(*, python: str, command: str) -> str:
    """Advice that differs by more than an option's spelling."""
    return python if _speller.get() is None else command


def _bare(name: str) -> str:
    return option(name).removesuffix("=")


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise InputError(f"{_bare(name)} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: Any, low: int = 1, high: int | None = None) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputTypeError(f"{_bare(name)} must be a whole number, not {value!r}.")
    if int(value) < low or (high is not None and int(value) > high):
        span = f"at least {low}" if high is None else f"from {low} to {high:,}"
        raise InputError(f"{_bare(name)} must be {span}, not {value}.")


def check_positive(name: str, value: Any, below: float = math.inf) -> None:
    """Accept a number, or a tensor that holds one, strictly between 0 and `below`."""
    try:
        inside = bool(0 < value < below)
    except (TypeError, ValueError, RuntimeError):
        raise InputTypeError(f"{_bare(name)} must be one number, not {value!r}.") from None
    if not inside:
        span = "positive and finite" if below == math.inf else f"between 0 and {below:g}"
        raise InputError(f"{_bare(name)} must be {span}, not {value}.")


def listing(names: Collection[object], most: int = 6) -> str:
    """Quote a few of the user's names or values for a message."""
    shown = ", ".join(repr(name) for name in list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
