"""Text files and sheets, which know no types, as DuckDB scans them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import duckdb

from meanmap.data.files.formats import is_utf8, open_text
from meanmap.data.files.layout import Layout, find_layout
from meanmap.data.files.options import FileOptions
from meanmap.data.files.rows import BLANKS, ONE_COLUMN, Row, find_separator, text_rows
from meanmap.data.files.sheets import sheet_rows
from meanmap.data.files.source import Source, aliases, literal
from meanmap.data.files.tidy import FOOT_ROWS, is_footer, write_table
from meanmap.data.spellings import NO_NUMBER
from meanmap.errors import InputError

_HEAD_LINES, _HEAD_CHARACTERS = 2000, 2**20
"""The head ends after this much, not counting comments. It must reach below any titles."""
_LEAST_LINES, _MOST_LINES = 50, 200_000
_TAIL_BYTES = 2**16


def open_sheet(
    connection: duckdb.DuckDBPyConnection, file: Path, label: str, options: FileOptions, copy: Path
) -> Source:
    rows, decimal = sheet_rows(file, label, options.sheet, options.decimal)
    head = rows[: _HEAD_LINES + (options.header_line or 0)]
    return _tidied(connection, rows, find_layout(head, label, options.header_line, decimal), label, copy)


def open_delimited(
    connection: duckdb.DuckDBPyConnection, file: Path, label: str, options: FileOptions, copy: Path
) -> Source:
    """`copy` takes the data rows alone, if DuckDB cannot scan the file as it is."""
    skipped = max((options.header_line or 0) - 1, 0)
    with open_text(file, label, options.encoding) as stream:
        titles, lines = list(islice(stream, skipped)), list(_head(stream))
    separator = options.separator or find_separator(lines, decimal_comma=options.decimal == ",")
    head = list(text_rows(lines, separator, label, first_line=len(titles) + 1, whole=False))
    layout = find_layout(head, label, options.header_line, options.decimal)
    in_place = is_utf8(options.encoding) and separator not in (BLANKS, ONE_COLUMN) and layout.first_line <= 2
    if in_place and separator.isascii() and not _has_footer(file, separator, len(layout.names)):
        try:
            return _scanned(connection, file, label, layout, separator)
        except (duckdb.InvalidInputException, duckdb.ConversionException):
            pass  # Tidying mends the rows, or names the line.
    with open_text(file, label, options.encoding) as stream:
        below = islice(stream, layout.first_line - 1, None)
        return _tidied(connection, text_rows(below, separator, label, layout.first_line), layout, label, copy)


def _head(stream: Iterable[str]) -> Iterator[str]:
    lines = characters = 0
    for line in islice(stream, _MOST_LINES):
        yield line
        if line.strip() and not line.startswith("#"):
            lines, characters = lines + 1, characters + len(line)
        if lines >= _HEAD_LINES or (lines >= _LEAST_LINES and characters >= _HEAD_CHARACTERS):
            return


def _has_footer(file: Path, separator: str, width: int) -> bool:
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - _TAIL_BYTES))
        lines = stream.read().decode(errors="replace").strip().splitlines()[-FOOT_ROWS:]
    return any(is_footer(row, width) for row in text_rows(lines, separator, "", whole=False) if row.filled)


def _tidied(
    connection: duckdb.DuckDBPyConnection, rows: Iterable[Row], layout: Layout, label: str, copy: Path
) -> Source:
    notes = write_table(rows, layout, label, copy)
    return _scanned(connection, copy, label, replace(layout, notes=(*layout.notes, *notes)), None)


def _scanned(
    connection: duckdb.DuckDBPyConnection, file: Path, label: str, layout: Layout, separator: str | None
) -> Source:
    """One strict pass over every cell, which finds the columns that DuckDB's own cast reads as numbers.

    With a `separator` the file is the user's own, and anything that needs tidying raises DuckDB's error.
    """
    width, header = len(layout.names), separator is not None and layout.first_line == 2
    # Nothing is left to the sniffer, which skips the rows that do not fit its guess.
    columns = ", ".join(f"c{j}: 'VARCHAR'" for j in range(width))
    scan = (
        f"read_csv($path, auto_detect = false, columns = {{{columns}}}, header = {header},"
        """ delim = $separator, quote = '"', escape = '"', strict_mode = true, compression = 'none',"""
        " hive_partitioning = false)"
    )
    parameters = literal(file) | {"separator": separator or ","}
    source = Source(connection, scan, parameters, label, layout.names, ("VARCHAR",) * width)
    # DuckDB 2.0 moves the cast of a bare column into its scanner, which then fails on NA.
    cast = (
        "try_cast(replace({}, ',', '.') AS DOUBLE)"
        if layout.decimal == ","
        else "try_cast(trim({}) AS DOUBLE)"
    )
    found = source.ask(
        _survey(scan, width, layout.decimal == ",", separator is None), blanks=sorted(NO_NUMBER)
    )
    if not found:
        raise InputError(f"{label} has a header but no rows.")
    return replace(
        source,
        count=found[0][2],
        typed=False,
        casts={j: cast.format(f"c{j}") for j, worst, _ in found if worst == _NUMBER},
        empty=frozenset(j for j, worst, _ in found if worst == _BLANK),
        decimal=layout.decimal,
        notes=layout.notes,
    )


_BLANK, _NUMBER, _OTHER = range(3)


def _survey(scan: str, width: int, decimal_comma: bool, tidy: bool) -> str:
    """A query for each column's position, the worst of its cells, and their number."""
    # A cast also takes 1_000, which is more likely a label, and nan and inf, which may be words.
    plain = "isfinite(try_cast(cell AS DOUBLE))"
    if decimal_comma:
        plain = "isfinite(try_cast(replace(cell, ',', '.') AS DOUBLE)) AND NOT contains(cell, '.')"
    untidy = "WHEN cell LIKE ' %\"%' THEN error('blanks before a quote')"
    judged = f"""CASE WHEN cell IS NULL THEN {_BLANK}
        WHEN {plain} AND NOT contains(cell, '_') THEN {_NUMBER}
        WHEN strlen(cell) < 16 AND list_contains($blanks, lower(trim(cell))) THEN {_BLANK}
        {"" if tidy else untidy} ELSE {_OTHER} END"""
    no_row = f"""CASE WHEN ascii(c0) > 47 OR ascii(c0) = 45 THEN false
        ELSE trim(concat({aliases(width)})) = '' OR regexp_matches(c0, '^ *(#|//|%)([ #]|$)') END"""
    check = "" if tidy else f"WHERE CASE WHEN {no_row} THEN error('an empty row or a comment') ELSE true END"
    # Judging the cells before they are unnested is several times faster on a wide table.
    rows = f"SELECT list_transform([{aliases(width)}], lambda cell: {judged}) AS cells FROM {scan} {check}"
    long = f"SELECT unnest(range({width})) AS j, unnest(cells) AS cell FROM ({rows})"
    return f"SELECT j, max(cell), count(*) FROM ({long}) GROUP BY j"
