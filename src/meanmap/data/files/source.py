"""A file as DuckDB scans it, and the formats that know their own types: Parquet and JSON."""

from __future__ import annotations

import calendar
import glob
import json
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import duckdb

from meanmap.data.files.arrow_schema import arrow_fields
from meanmap.data.files.formats import open_text
from meanmap.data.files.options import check_width
from meanmap.data.numerals import DecimalMark
from meanmap.data.sample import Name
from meanmap.errors import InputError

_PERIODS = {"Y": "12 months", "A": "12 months", "Q": "3 months", "M": "1 month", "W": "7 days", "D": "1 day"}
_PERIODS |= {
    "h": "1 hour",
    "H": "1 hour",
    "min": "1 minute",
    "T": "1 minute",
    "s": "1 second",
    "S": "1 second",
}
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
_GUESSED_TYPE = re.compile(r"(?<![^ ])(DATE|TIME(STAMP)?(TZ|_NS| WITH TIME ZONE)?|UUID)(?=[,)\[]|$)")


@dataclass(frozen=True)
class Source:
    """`scan`, with `parameters`, is what follows FROM. It calls its columns c0, c1, ..."""

    connection: duckdb.DuckDBPyConnection
    scan: str
    parameters: Mapping[str, Any]
    label: str
    names: tuple[Name, ...]
    types: tuple[str, ...]
    count: int = 0
    typed: bool = True
    casts: Mapping[int, str] = field(default_factory=dict)
    """The values of the columns that are stored as another type than they hold."""
    categories: frozenset[int] = frozenset()
    empty: frozenset[int] = frozenset()
    decimal: DecimalMark | None = None
    """The decimal mark of the file as a whole, if it shows one."""
    notes: tuple[str, ...] = ()

    def ask(self, query: str, **parameters: Any) -> list[tuple[Any, ...]]:
        """The rows of a `query` that reads `scan`."""
        return self.connection.execute(query, {**self.parameters, **parameters}).fetchall()


def connect(folder: Path) -> duckdb.DuckDBPyConnection:
    settings: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    connection = duckdb.connect(config=settings | {"temp_directory": spelled(folder / "spill")})
    # DuckDB would draw its own on standard output.
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


def spelled(path: Path) -> str:
    return os.fsencode(path.absolute()).decode(errors="replace")


def literal(path: Path) -> dict[str, Any]:
    """DuckDB takes every path for a pattern."""
    return {"path": glob.escape(spelled(path))}


def aliases(width: int) -> str:
    return ", ".join(f"c{j}" for j in range(width))


def _described(connection: duckdb.DuckDBPyConnection, reader: str, parameters: Any, label: str) -> Source:
    described = connection.execute(f"DESCRIBE FROM {reader}", parameters).fetchall()
    check_width(len(described), label)
    names, types = tuple(row[0] for row in described), tuple(row[1] for row in described)
    return Source(connection, f"{reader} AS rows({aliases(len(names))})", parameters, label, names, types)


def _counted(source: Source) -> Source:
    return replace(source, count=source.ask(f"SELECT count(*) FROM {source.scan}")[0][0])


def open_parquet(connection: duckdb.DuckDBPyConnection, file: Path, label: str) -> Source:
    source = _described(connection, "read_parquet($path, hive_partitioning = false)", literal(file), label)
    # DuckDB renames the second of two columns that differ only in letter case.
    names, nested = [], 0
    for name, children in source.ask("SELECT name, num_children FROM parquet_schema($path)")[1:]:
        if not nested:
            names.append(name)
        nested = max(nested - 1, 0) + (children or 0)
    saved = source.ask("SELECT value FROM parquet_kv_metadata($path) WHERE key = 'ARROW:schema'")
    fields = dict(enumerate(arrow_fields(saved[0][0])[: len(names)] if saved else []))
    whole = {j: each for j, each in fields.items() if source.types[j] == "BIGINT"}
    casts = {j: f"c{j} / {each.ticks_a_second}" for j, each in whole.items() if each.ticks_a_second}
    casts |= {j: _period_start(j, each.period) for j, each in whole.items() if each.period}
    categories = frozenset(j for j, each in fields.items() if each.categorical)
    return _counted(replace(source, names=tuple(names), casts=casts, categories=categories))


def _period_start(j: int, frequency: str) -> str:
    """pandas numbers its periods from 1970, and names a week, quarter or year by its end."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    months = [name.upper() for name in calendar.month_abbr]
    if end in _WEEKDAYS:
        shift = f"{(_WEEKDAYS.index(end) - 4) % 7 - 12} days"
    else:
        shift = f"{months.index(end) - 12 if end and end in months else 0} months"
    return f"TIMESTAMP '1970-01-01' + INTERVAL '{shift}' + c{j} * INTERVAL '{_PERIODS.get(unit, '1 day')}'"


def open_json(
    connection: duckdb.DuckDBPyConnection, file: Path, label: str, encoding: str | None, copy: Path
) -> Source:
    with open_text(file, label, encoding) as stream, copy.open("w", encoding="utf-8") as target:
        shutil.copyfileobj(stream, target)
    reader = "read_json($path, records = true, hive_partitioning = false, {})"
    on_all_rows = "sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0"
    try:
        guess = _described(connection, reader.format(on_all_rows), literal(copy), label)
    except duckdb.InvalidInputException:
        _check_lines(copy, label)
        raise
    # Text stays text, since DuckDB would guess the order of day and month.
    types = [_GUESSED_TYPE.sub("VARCHAR", each) for each in guess.types]
    # It renames the second of two keys that differ only in letter case, and could not find that by its name.
    keys = {re.sub(r"_\d+$", "", str(name)) for name in guess.names}
    if len({key.lower() for key in keys}) < len(keys):
        return _counted(guess)
    parameters = literal(copy) | {"columns": dict(zip(guess.names, types, strict=True))}
    return _counted(_described(connection, reader.format("columns = $columns"), parameters, label))


def _check_lines(file: Path, label: str) -> None:
    """DuckDB's message counts records, and not always rightly."""
    with file.open(encoding="utf-8") as stream:
        for number, line in enumerate(stream, 1):
            try:
                json.loads(line.strip() or "0")
            except (ValueError, RecursionError):
                if number == 1 and line.lstrip().startswith(("[", "{")) and not line.rstrip().endswith("}"):
                    return  # Records span lines here.
                raise InputError(
                    f"Line {number} of {label} is not a JSON record: {line.strip()!r:.40}. Mend or remove it."
                ) from None
