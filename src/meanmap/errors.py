"""The errors that bad input raises, and the checks of options that raise them."""

import math
from collections.abc import Collection
from numbers import Integral
from typing import Any


class MeanmapError(Exception):
    """Something that the caller can mend. The message names the cause and the remedy."""


class InputError(MeanmapError, ValueError):
    """Data or an option has a value that cannot be used."""


class InputTypeError(MeanmapError, TypeError):
    """Data or an option is of a type that cannot be used."""


def check_choice(option: str, value: object, choices: Collection[str | None]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise InputError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(option: str, value: Any, low: int = 1, high: int | None = None) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputTypeError(f"{option} must be a whole number, not {value!r}.")
    if int(value) < low or (high is not None and int(value) > high):
        span = f"at least {low}" if high is None else f"from {low} to {high:,}"
        raise InputError(f"{option} must be {span}, not {value}.")


def check_positive(option: str, value: Any, below: float = math.inf) -> None:
    """Accept a number, or a tensor that holds one, strictly between 0 and `below`."""
    try:
        inside = bool(0 < value < below)
    except (TypeError, ValueError, RuntimeError):
        raise InputTypeError(f"{option} must be one number, not {value!r}.") from None
    if not inside:
        span = "positive and finite" if below == math.inf else f"between 0 and {below:g}"
        raise InputError(f"{option} must be {span}, not {value}.")


def listing(names: Collection[object], most: int = 6) -> str:
    """Quote a few of the user's names or values for a message."""
    shown = ", ".join(repr(name) for name in list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
