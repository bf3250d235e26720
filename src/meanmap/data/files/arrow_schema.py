"""What Parquet's own types do not say, but pandas, Polars and Arrow save beside them.

Durations, periods and coded categories are all stored as bare integers. The schema that tells them apart is a
FlatBuffer, laid out as in Arrow's Schema.fbs. Reading its few fields here spares a dependency on pyarrow.
"""

from __future__ import annotations

import base64
import json
import struct
from dataclasses import dataclass
from typing import NamedTuple

_CONTINUATION = b"\xff" * 4
_DURATION = 18
_TICKS_A_SECOND = (1, 10**3, 10**6, 10**9)


class ArrowField(NamedTuple):
    categorical: bool
    ticks_a_second: int | None
    """Of a duration."""
    period: str | None
    """The frequency of a pandas period, such as "M" or "Q-DEC"."""


@dataclass(frozen=True)
class _Record:
    """A FlatBuffer table. Its fields are known by their numbers."""

    buffer: bytes
    start: int

    def _number(self, code: str, at: int) -> int:
        return int(struct.unpack_from("<" + code, self.buffer, at)[0])

    def _place(self, field: int) -> int | None:
        index = self.start - self._number("i", self.start)
        slot = 4 + 2 * field
        offset = self._number("H", index + slot) if slot < self._number("H", index) else 0
        return self.start + offset if offset else None

    def _followed(self, at: int) -> _Record:
        return _Record(self.buffer, at + self._number("I", at))

    def scalar(self, field: int, code: str, default: int = 0) -> int:
        return default if (at := self._place(field)) is None else self._number(code, at)

    def has(self, field: int) -> bool:
        return self._place(field) is not None

    def record(self, field: int) -> _Record:
        if (at := self._place(field)) is None:
            raise ValueError("a field of the Arrow schema is absent")
        return self._followed(at)

    def records(self, field: int) -> list[_Record]:
        if not self.has(field):
            return []
        at = self.record(field).start
        return [self._followed(at + 4 + 4 * k) for k in range(self._number("I", at))]

    def text(self, field: int) -> str:
        at = self.record(field).start
        return self.buffer[at + 4 : at + 4 + self._number("I", at)].decode()


def arrow_fields(encoded: bytes) -> list[ArrowField]:
    """One for each column, from the value of "ARROW:schema". None if that is damaged, as it is optional."""
    try:
        buffer = base64.b64decode(encoded).removeprefix(_CONTINUATION)[4:]
        message = _Record(buffer, struct.unpack_from("<I", buffer)[0])
        return [_field(each) for each in message.record(2).records(1)]
    except (ValueError, LookupError, struct.error):
        return []


def _field(field: _Record) -> ArrowField:
    ticks = _TICKS_A_SECOND[field.record(3).scalar(0, "h", 1)] if field.scalar(2, "B") == _DURATION else None
    metadata = {pair.text(0): pair.text(1) for pair in field.records(6)}
    is_period = metadata.get("ARROW:extension:name") == "pandas.period"
    period = json.loads(metadata["ARROW:extension:metadata"])["freq"] if is_period else None
    return ArrowField(field.has(4), ticks, period)
