"""A number for any Python object that depends on what it holds, and not on where it stands."""

import dataclasses
import re
import reprlib
import zlib
from typing import Any

_ADDRESS = re.compile(r"0x[0-9a-fA-F]+")


class _Content(reprlib.Repr):
    """Text of a bounded length, with sets in a fixed order and no memory addresses."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 4
        self.maxtuple = self.maxlist = self.maxdict = self.maxset = self.maxfrozenset = 32
        self.maxstring = 256

    def repr_instance(self, x: Any, level: int) -> str:
        if hasattr(x, "is_directed"):
            return self.repr1((dict(x.nodes(data=True)), list(x.edges())), level)
        if dataclasses.is_dataclass(x):
            return self.repr1([getattr(x, field.name) for field in dataclasses.fields(x)], level)
        if not any("__repr__" in vars(base) for base in type(x).__mro__[:-1]):
            return self.repr1(getattr(x, "__dict__", None), level)
        return _ADDRESS.sub("", repr(x))


_content = _Content()


def fingerprint(cell: object) -> int:
    """Equal content gives equal numbers in every process. Unequal content may, now and then."""
    return zlib.crc32(ascii(_content.repr(cell)).encode())
