"""How to read a table's columns, decided on all of their rows and written down as one query."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from meanmap.data.files_options import FileOptions
from meanmap.data.files_table import Form, Table
from meanmap.data.sample import Name
from meanmap.data.spellings import NO_NUMBER, DecimalMark, looks_like_dates, parse_number

Reading: TypeAlias = Literal["number", "date", "text", "object"]

_NUMERIC = re.compile(r"BOOLEAN|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DOUBLE|DECIMAL.*")
_POINTED = Form.WHOLE | Form.POINT | Form.POINT_OR_THOUSANDS
_COMMAED = Form.WHOLE | Form.COMMA | Form.COMMA_OR_THOUSANDS
_DAYS = (
    *("%d/%m/%y", "%m/%d/%y", "%d-%m-%y", "%m-%d-%y", "%d.%m.%y", "%d-%b-%y", "%d %b %y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%Y.%m.%d", "%Y-%m"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%b %Y", "%B %Y"),
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_GLANCE = 100


@dataclass(frozen=True)
class Query:
    """A SELECT with one column for each name, in the file's order of rows.

    A number or a date (in seconds) comes as a float, and text as it was written: `files_cells` reads that.
    """

    sql: str
    parameters: Mapping[str, Any]
    names: tuple[Name, ...]
    readings: tuple[Reading, ...]
    decimal: DecimalMark | None
    """The decimal mark of the file as a whole, if it shows one."""


def plan_query(table: Table, names: Sequence[Name], options: FileOptions) -> Query:
    """The query for the columns called `names`."""
    positions = {name: j for j, name in enumerate(table.names)}
    marks, codes = options.marks(names), options.missing_codes(names)
    decimal = options.decimal or _decimal_mark(table)
    parameters = dict(table.parameters)
    selected: list[str] = []
    readings: list[Reading] = []
    for name in names:
        j = positions[name]
        as_written = marks.get(name) in ("category", "sequence")
        sql, reading = (
            _text(table, j) if as_written else _column(table, j, decimal, options.decimal is not None)
        )
        if (
            reading == "text"
            and not as_written
            and (date := _date(table, j, options, codes[name], parameters))
        ):
            sql, reading = date, "date"
        numbers = [parse_number(code, decimal or ".") for code in codes[name]]
        if reading == "number" and (numbers := [number for number in numbers if math.isfinite(number)]):
            # In the column's own type, so that 99.9 matches its float32 neighbour.
            listed = ", ".join(
                f"{number!r}::{'FLOAT' if table.types[j] == 'FLOAT' else 'DOUBLE'}" for number in numbers
            )
            sql = f"CASE WHEN {sql} IN ({listed}) THEN NULL ELSE {sql} END"
        selected.append(f"{sql} AS v{len(selected)}")
        readings.append(reading)
    sql = f"SELECT {', '.join(selected)} FROM {table.source}"
    return Query(sql, parameters, tuple(names), tuple(readings), decimal)


def _decimal_mark(table: Table) -> DecimalMark | None:
    numeric = [form for form in table.forms.values() if Form.OTHER not in form]
    if any(Form.POINT in form for form in numeric):
        return "."
    return "," if any(Form.COMMA in form for form in numeric) else None


def _text(table: Table, j: int) -> tuple[str, Reading]:
    return (f"c{j} ->> '$'" if table.types[j] == "JSON" else f"c{j}::VARCHAR"), "text"


def _column(table: Table, j: int, decimal: DecimalMark | None, told: bool) -> tuple[str, Reading]:
    if j in table.forms:
        form = table.forms[j]
        if form in _POINTED and (decimal != "," or Form.POINT_OR_THOUSANDS not in form or Form.POINT in form):
            # DuckDB 2.0 moves the cast of a bare column into its scanner, which then fails on NA.
            return f"try_cast(trim(c{j}) AS DOUBLE)", "number"
        if form in _COMMAED and (decimal == "," or (Form.COMMA in form and not told)):
            return f"try_cast(replace(c{j}, ',', '.') AS DOUBLE)", "number"
        return _text(table, j)
    declared = table.types[j]
    if declared.endswith("]") or declared.startswith(("STRUCT", "MAP", "BLOB")):
        return f"c{j}", "object"
    if declared == "FLOAT":
        return f"c{j}", "number"
    if _NUMERIC.fullmatch(declared):
        return f"c{j}::DOUBLE", "number"
    if declared.startswith(("DATE", "TIME", "INTERVAL")):
        return f"epoch(c{j})::DOUBLE", "date" if declared.startswith(("DATE", "TIMESTAMP")) else "number"
    return _text(table, j)


def _date(
    table: Table, j: int, options: FileOptions, codes: list[str], parameters: dict[str, Any]
) -> str | None:
    """The seconds in a column of text, if all its cells are dates and can be read in one way only."""
    text = f"trim({_text(table, j)[0]})"
    blanks = sorted(NO_NUMBER | {code.lower() for code in codes})
    present = f"SELECT {text} AS cell FROM {table.source} WHERE NOT list_contains($blanks, lower({text}))"

    def ask(query: str, **more: Any) -> list[tuple[Any, ...]]:
        return table.connection.execute(query, {**table.parameters, "blanks": blanks, **more}).fetchall()

    first = [cell for (cell,) in ask(f"{present} LIMIT {_GLANCE}")]
    if not first or not (options.date_format or looks_like_dates(first)):
        return None
    if options.date_format:
        unread = "count(*) FILTER (try_strptime(cell, $date_format) IS NULL)"
        [(failures,)] = ask(f"SELECT {unread} FROM ({present})", date_format=options.date_format)
        if not failures:
            parameters["date_format"] = options.date_format
            return f"epoch(try_strptime({text}, $date_format))::DOUBLE"
    if all(cell[:4].isdigit() and len(cell) > 7 for cell in first):
        ways = ["try_cast({} AS TIMESTAMP)", "try_strptime({}, '%Y.%m.%d')"]
    else:
        # %Y would take 24 for the year 24.
        days = [day for day in _DAYS if ("%Y" in day) == bool(re.search(r"\d{4}", first[0]))]
        ways = [f"try_strptime({{}}, {[day + clock for clock in _CLOCKS]})" for day in days]
    summaries = ", ".join(
        f"bool_and({way.format('cell')} NOT NULL), sum(hash(cell, {way.format('cell')}))" for way in ways
    )
    [summary] = ask(f"SELECT {summaries} FROM (SELECT DISTINCT cell FROM ({present}))")
    fitting = {total: way for way, fits, total in zip(ways, summary[::2], summary[1::2], strict=True) if fits}
    return f"epoch({fitting.popitem()[1].format(text)})::DOUBLE" if len(fitting) == 1 else None
