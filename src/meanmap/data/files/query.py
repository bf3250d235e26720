"""How to read a table's columns, decided on all of their rows and written down as one query."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from meanmap.data.files.options import FileOptions
from meanmap.data.files.table import Form, Table
from meanmap.data.sample import Name
from meanmap.data.spellings import NO_NUMBER, DecimalMark, is_blank, looks_like_dates, parse_number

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
    position = {name: j for j, name in enumerate(table.names)}
    marks, codes = options.marks(names), options.missing_codes(names)
    decimal = options.decimal or _decimal_mark(table)
    as_written = {name for name, mark in marks.items() if mark != "angle"}
    plans: dict[Name, tuple[str, Reading]] = {
        name: _text(table, position[name])
        if name in as_written
        else _column(table, position[name], decimal, options)
        for name in names
    }
    texts = {
        name: sql for name, (sql, reading) in plans.items() if reading == "text" and name not in as_written
    }
    for name in _may_be_dates(table, texts, options):
        if date := _date(table, texts[name], options.date_format, codes[name]):
            plans[name] = date, "date"
    for name, (sql, reading) in plans.items():
        if reading == "number" and codes[name]:
            plans[name] = _without(sql, codes[name], decimal, table.types[position[name]]), reading
    selected = ", ".join(f"{sql} AS v{k}" for k, (sql, _) in enumerate(plans.values()))
    # DuckDB refuses a parameter that the query does not use.
    told = {"date_format": options.date_format} if "$date_format" in selected else {}
    readings = tuple(reading for _, reading in plans.values())
    return Query(
        f"SELECT {selected} FROM {table.source}",
        {**table.parameters, **told},
        tuple(names),
        readings,
        decimal,
    )


def _without(sql: str, codes: list[str], decimal: DecimalMark | None, declared: str) -> str:
    numbers = [parse_number(code, decimal or ".") if "," in code else parse_number(code) for code in codes]
    # In the column's own type, so that 99.9 matches its neighbour in float32.
    exact = "FLOAT" if declared == "FLOAT" else "DOUBLE"
    listed = ", ".join(f"'{number}'::{exact}" for number in numbers if not math.isnan(number))
    return f"CASE WHEN {sql} IN ({listed}) THEN NULL ELSE {sql} END" if listed else sql


def _decimal_mark(table: Table) -> DecimalMark | None:
    numeric = [form for form in table.forms.values() if Form.OTHER not in form]
    if any(Form.POINT in form for form in numeric):
        return "."
    return "," if any(Form.COMMA in form for form in numeric) else None


def _text(table: Table, j: int) -> tuple[str, Reading]:
    return (f"(c{j} ->> '$')" if table.types[j] == "JSON" else f"c{j}::VARCHAR"), "text"


def _column(table: Table, j: int, decimal: DecimalMark | None, options: FileOptions) -> tuple[str, Reading]:
    if j in table.forms:
        form = table.forms[j]
        if form in _POINTED and (decimal != "," or Form.POINT_OR_THOUSANDS not in form or Form.POINT in form):
            # DuckDB 2.0 moves the cast of a bare column into its scanner, which then fails on NA.
            return f"try_cast(trim(c{j}) AS DOUBLE)", "number"
        if form in _COMMAED and (decimal == "," or (Form.COMMA in form and not options.decimal)):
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


def _may_be_dates(table: Table, texts: Mapping[Name, str], options: FileOptions) -> list[Name]:
    """One look at the first rows spares most columns of text a query of their own."""
    if not texts or options.date_format:
        return list(texts)
    rows = table.ask(f"SELECT {', '.join(texts.values())} FROM {table.source} LIMIT {_GLANCE}")
    seen = [[cell for cell in cells if cell and not is_blank(cell)] for cells in zip(*rows, strict=True)]
    return [name for name, cells in zip(texts, seen, strict=False) if not cells or looks_like_dates(cells)]


def _date(table: Table, text: str, date_format: str | None, codes: list[str]) -> str | None:
    """The seconds in a column of text, if all its cells are dates and can be read in one way only."""
    text = f"trim({text})"
    blanks = sorted(NO_NUMBER | {code.lower() for code in codes})
    present = f"SELECT {text} AS cell FROM {table.source} WHERE NOT list_contains($blanks, lower({text}))"
    first = [cell for (cell,) in table.ask(f"{present} LIMIT {_GLANCE}", blanks=blanks)]
    if first and date_format:
        fits = f"SELECT bool_and(try_strptime(cell, $date_format) IS NOT NULL) FROM ({present})"
        if table.ask(fits, blanks=blanks, date_format=date_format)[0][0]:
            return f"epoch(try_strptime({text}, $date_format))::DOUBLE"
    if not looks_like_dates(first):
        return None
    if all(cell[:4].isdigit() and len(cell) > 7 for cell in first):
        # The connection's zone is UTC, so a time that names none is taken as it stands.
        ways = ["try_cast({} AS TIMESTAMPTZ)", "try_strptime({}, '%Y.%m.%d')"]
    else:
        # %Y would take 24 for the year 24.
        days = [day for day in _DAYS if ("%Y" in day) == bool(re.search(r"\d{4}", first[0]))]
        ways = [f"try_strptime({{}}, {[day + clock for clock in _CLOCKS]})" for day in days]
    # Ways that give the same dates, as %b and %B do in May, have the same sum of hashes.
    summaries = ", ".join(
        f"CASE WHEN bool_and({date} IS NOT NULL) THEN sum(hash(cell, {date})) END"
        for date in (way.format("cell") for way in ways)
    )
    [sums] = table.ask(f"SELECT {summaries} FROM (SELECT DISTINCT cell FROM ({present}))", blanks=blanks)
    fitting = {total: way for way, total in zip(ways, sums, strict=True) if total is not None}
    return f"epoch({fitting.popitem()[1].format(text)})::DOUBLE" if len(fitting) == 1 else None
