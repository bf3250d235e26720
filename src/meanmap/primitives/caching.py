"""A property that is computed once."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class unlocked_property(Generic[Value]):
    """A `functools.cached_property` that may wait for other threads.

    In Python 3.11 that one holds a lock for the whole class, which the threads could be waiting for in turn.
    """

    def __init__(self, function: Callable[[Any], Value]) -> None:
        self.function, self.__doc__ = function, function.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self.function.__name__] = self.function(instance)
        return value
