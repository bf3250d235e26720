"""A file becomes a table that DuckDB can scan, with the forms that each column takes in all of its rows."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntFlag
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb

from meanmap.data.files.formats import Format, is_utf8, open_text
from meanmap.data.files.layout import HEAD_LINES, Layout, find_layout
from meanmap.data.files.options import FileOptions, check_width
from meanmap.data.files.rows import BLANKS, ONE_COLUMN, Row, find_separator, sheet_rows, text_rows
from meanmap.data.files.tidy import FOOT_ROWS, is_footer, write_table
from meanmap.data.sample import Name
from meanmap.data.spellings import NO_NUMBER
from meanmap.errors import InputError

_TAIL_BYTES = 2**16


class Form(IntFlag):
    """The ways in which a column's cells are written. 1.234 and 1,234 may each be a whole number."""

    WHOLE = 1
    POINT = 2
    POINT_OR_THOUSANDS = 4
    COMMA = 8
    COMMA_OR_THOUSANDS = 16
    OTHER = 32


@dataclass(frozen=True)
class Table:
    """`source`, with `parameters`, is what follows FROM. It calls its columns c0, c1, ..."""

    connection: duckdb.DuckDBPyConnection
    source: str
    parameters: Mapping[str, Any]
    label: str
    names: tuple[Name, ...]
    types: tuple[str, ...]
    forms: Mapping[int, Form] = field(default_factory=dict)
    """For each column of a file that knows no types. An empty column has no form."""
    notes: tuple[str, ...] = ()

    def ask(self, query: str, **parameters: Any) -> list[tuple[Any, ...]]:
        """The rows of a `query` that reads `source`."""
        return self.connection.execute(query, {**self.parameters, **parameters}).fetchall()


def connect(folder: Path) -> duckdb.DuckDBPyConnection:
    settings: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    connection = duckdb.connect(config=settings | {"temp_directory": _spelled(folder / "spill")})
    # DuckDB would draw its own on standard output.
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


def open_table(
    connection: duckdb.DuckDBPyConnection,
    file: Path,
    kind: Format,
    label: str,
    options: FileOptions,
    folder: Path,
) -> Table:
    """`folder` takes a tidied copy, if the file needs one."""
    if kind == "parquet":
        return _parquet(connection, file, label)
    if kind == "json":
        return _json(connection, file, label, options, folder / "table")
    if kind == "workbook":
        rows = sheet_rows(file, label, options.sheet)
        layout = _layout(rows[: HEAD_LINES + (options.header_line or 0)], label, options)
        return _tidied(connection, rows, layout, label, folder / "table")
    return _text(connection, file, label, options, folder / "table")


def _spelled(path: Path) -> str:
    return os.fsencode(path.absolute()).decode(errors="replace")


def _literal(path: Path) -> dict[str, str]:
    """DuckDB takes every path for a pattern."""
    return {"path": glob.escape(_spelled(path))}


def _aliases(width: int) -> str:
    return ", ".join(f"c{j}" for j in range(width))


def _typed(connection: duckdb.DuckDBPyConnection, reader: str, file: Path, label: str) -> Table:
    described = connection.execute(f"DESCRIBE FROM {reader}", _literal(file)).fetchall()
    check_width(len(described), label)
    names, types = tuple(row[0] for row in described), tuple(row[1] for row in described)
    return Table(connection, f"{reader} AS rows({_aliases(len(names))})", _literal(file), label, names, types)


def _parquet(connection: duckdb.DuckDBPyConnection, file: Path, label: str) -> Table:
    table = _typed(connection, "read_parquet($path, hive_partitioning = false)", file, label)
    # DuckDB renames the second of two columns that differ only in letter case.
    fields = connection.execute(
        "SELECT name, num_children FROM parquet_schema($path)", _literal(file)
    ).fetchall()
    names, nested = [], 0
    for name, children in fields[1:]:
        if not nested:
            names.append(name)
        nested = max(nested - 1, 0) + (children or 0)
    return replace(table, names=tuple(names))


def parquet_copy(table: Table, sql: str, parameters: Mapping[str, Any], file: Path, side: int) -> Table:
    """The rows of a query on `table`, saved in `file` in groups of about `side`."""
    copy = f"COPY ({sql}) TO $copy (FORMAT parquet, COMPRESSION uncompressed, ROW_GROUP_SIZE {side})"
    if table.source.startswith("read_parquet"):
        table.connection.execute("SET threads = 1")  # several would hold whole row groups, to keep the order
    table.connection.execute(copy, {**parameters, "copy": _spelled(file)})
    table.connection.execute("RESET threads")
    return _parquet(table.connection, file, table.label)


def _json(
    connection: duckdb.DuckDBPyConnection, file: Path, label: str, options: FileOptions, copy: Path
) -> Table:
    with open_text(file, label, options.encoding) as stream, copy.open("w", encoding="utf-8") as target:
        shutil.copyfileobj(stream, target)
    # Dates stay text, since DuckDB would guess the order of day and month.
    reader = (
        "read_json($path, records = true, sample_size = -1, map_inference_threshold = -1,"
        " field_appearance_threshold = 0, dateformat = 'iso', timestampformat = 'iso',"
        " hive_partitioning = false)"
    )
    return _typed(connection, reader, copy, label)


def _layout(head: list[Row], label: str, options: FileOptions) -> Layout:
    check_width(max((len(row.cells) for row in head), default=0), label)
    return find_layout(head, label, options.header_line)


def _text(
    connection: duckdb.DuckDBPyConnection, file: Path, label: str, options: FileOptions, copy: Path
) -> Table:
    skipped = max((options.header_line or 0) - 1, 0)
    with open_text(file, label, options.encoding) as stream:
        lines = list(islice(stream, skipped + HEAD_LINES))
    separator = options.separator or find_separator(lines[skipped:], decimal_comma=options.decimal == ",")
    head = list(text_rows(lines, separator, label, whole=False))
    layout = _layout(head, label, options)
    in_place = is_utf8(options.encoding) and separator not in (BLANKS, ONE_COLUMN) and layout.first_line <= 2
    if in_place and not _has_footer(file, separator, len(layout.names)):
        try:
            return _surveyed(_delimited(connection, file, label, layout, separator, layout.first_line == 2))
        except (duckdb.InvalidInputException, duckdb.ConversionException):
            pass  # The rows are uneven. Tidying mends that, or names the line.
    with open_text(file, label, options.encoding) as stream:
        return _tidied(connection, text_rows(stream, separator, label), layout, label, copy)


def _has_footer(file: Path, separator: str, width: int) -> bool:
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - _TAIL_BYTES))
        lines = stream.read().decode(errors="replace").strip().splitlines()[-FOOT_ROWS:]
    return any(is_footer(row, width) for row in text_rows(lines, separator, "", whole=False) if row.filled)


def _tidied(
    connection: duckdb.DuckDBPyConnection, rows: Iterable[Row], layout: Layout, label: str, copy: Path
) -> Table:
    notes = write_table(rows, layout, label, copy)
    table = _delimited(connection, copy, label, layout, ",", header=False)
    return _surveyed(replace(table, notes=(*table.notes, *notes)), tidy=True)


def _delimited(
    connection: duckdb.DuckDBPyConnection,
    file: Path,
    label: str,
    layout: Layout,
    separator: str,
    header: bool,
) -> Table:
    # Nothing is left to the sniffer, which skips the rows that do not fit its guess.
    width = len(layout.names)
    columns = ", ".join(f"c{j}: 'VARCHAR'" for j in range(width))
    source = (
        f"read_csv($path, auto_detect = false, columns = {{{columns}}}, header = {header},"
        """ delim = $separator, quote = '"', escape = '"', strict_mode = true, compression = 'none',"""
        " hive_partitioning = false)"
    )
    parameters = _literal(file) | {"separator": separator}
    return Table(
        connection, source, parameters, label, layout.names, ("VARCHAR",) * width, notes=layout.notes
    )


# A cast also takes 1_000, which is more likely a label, and nan and inf, which may be words.
_FORM = f"""CASE
    WHEN cell IS NULL THEN 0
    WHEN isfinite(try_cast(cell AS DOUBLE)) AND NOT contains(cell, '_') THEN CASE
        WHEN NOT contains(cell, '.') THEN {Form.WHOLE}
        WHEN strlen(cell) - instr(cell, '.') = 3 AND abs(cell::DOUBLE) BETWEEN 1 AND 1000
            THEN {Form.POINT_OR_THOUSANDS}
        ELSE {Form.POINT} END
    WHEN contains(cell, ',') AND NOT contains(cell, '_')
        AND isfinite(try_cast(replace(cell, ',', '.') AS DOUBLE))
        THEN CASE WHEN regexp_full_match(cell, ' *[-+]?[1-9][0-9]?[0-9]?,[0-9]{{3}} *')
            THEN {Form.COMMA_OR_THOUSANDS} ELSE {Form.COMMA} END
    WHEN strlen(cell) < 16 AND list_contains($blanks, lower(trim(cell))) THEN 0
    ELSE {Form.OTHER} END"""


def _surveyed(table: Table, *, tidy: bool = False) -> Table:
    """One pass over every cell. Unless the table is `tidy`, an empty row raises DuckDB's error."""
    width = len(table.names)
    cells = _aliases(width)
    empty = f"CASE WHEN ascii(c0) > 32 THEN false ELSE trim(concat({cells})) = '' END"
    check = "" if tidy else f"WHERE CASE WHEN {empty} THEN error('an empty row') ELSE true END"
    # Judging the cells before they are unnested is several times faster on a wide table.
    rows = f"SELECT list_transform([{cells}], lambda cell: {_FORM}) AS forms FROM {table.source} {check}"
    long = f"SELECT unnest(range({width})) AS j, unnest(forms) AS form FROM ({rows})"
    forms = table.ask(f"SELECT j, bit_or(form) FROM ({long}) GROUP BY j", blanks=sorted(NO_NUMBER))
    if not forms:
        raise InputError(f"{table.label} has a header but no rows.")
    return replace(table, forms={j: Form(form) for j, form in forms})
