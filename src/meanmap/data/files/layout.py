"""Where the table lies in a text file or a sheet: below its titles, names and units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from meanmap.data.files.rows import Row, usual_width
from meanmap.data.sample import Name
from meanmap.data.spellings import is_blank, is_number, looks_like_dates, parse_number
from meanmap.errors import InputError, listing

HEAD_LINES = 200
_JUDGED_COLUMNS = 60
_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")


@dataclass(frozen=True)
class Layout:
    names: tuple[Name, ...]
    """Positions, if there is no header."""
    first_line: int
    """No line above this one holds data."""
    least: int
    """The cells that a row must have. Any further columns have no name."""
    notes: tuple[str, ...] = ()


def find_layout(head: Sequence[Row], label: str, header_line: int | None) -> Layout:
    rows = [row for row in head if row.filled and not (row.line == 1 and row.cells[0] == "sep=")]
    rows = [row for row in rows if row.line >= (header_line or 0)]
    if not rows or (header_line and rows[0].line != header_line):
        raise InputError(f"Line {header_line} of {label} is empty." if header_line else f"{label} is empty.")
    width = usual_width([row.cells for row in rows])
    body = [row.cells for row in rows[len(rows) // 4 or 1 :] if len(row.cells) == width]
    numeric = [
        j
        for j in range(min(width, _JUDGED_COLUMNS))
        if _holds_values([cells[j] for cells in body[:: 1 + len(body) // 24]])
    ]
    if header_line is None:
        start, has_header = _find_start(rows, body, numeric)
    else:
        start, has_header = 0, header_line > 0
    notes = []
    if titles := [" ".join(row.filled)[:40] for row in rows[:start]]:
        notes.append(f"Skipped above the table in {label}: {listing(titles, 3)}. See --header-line.")
    if not has_header:
        notes.append(f"{label} has no header, so its columns are named 0, 1, ... See --header-line.")
        return Layout(tuple(range(width)), rows[start].line, width, tuple(notes))
    header, below = rows[start], rows[start + 1 :]
    if header_line is None and numeric and _values(header.cells, numeric)[0]:
        notes.append(
            f"Line {header.line} of {label} holds numbers, and was taken for the header. See --header-line."
        )
    first_line = header.line + 1
    if below and _is_units(below[0].cells, numeric):
        notes.append(f"Skipped line {below[0].line} of {label} as units: {listing(below[0].filled, 3)}.")
        first_line = below[0].line + 1
    names = _names(header.cells, body, width)
    least = max(j + 1 for j, name in enumerate(names) if name)
    return Layout(
        tuple(name or f"Unnamed: {j}" for j, name in enumerate(names)), first_line, least, tuple(notes)
    )


def _is_value(cell: str) -> bool:
    return is_number(cell) or looks_like_dates([cell])


def _holds_values(cells: list[str]) -> bool:
    present = [cell for cell in cells if not is_blank(cell)]
    return sum(map(_is_value, present)) > 0.75 * len(present)


def _values(cells: list[str], numeric: list[int]) -> tuple[int, int]:
    """How many numbers or dates, and how many words, a row has in the columns that hold the former."""
    present = [cells[j] for j in numeric if j < len(cells) and not is_blank(cells[j])]
    values = sum(map(_is_value, present))
    return values, len(present) - values


def _find_start(rows: Sequence[Row], body: list[list[str]], numeric: list[int]) -> tuple[int, bool]:
    """The first row of the table, and whether it is a header."""
    usual = sorted(sum(map(bool, cells)) for cells in body)[len(body) // 2] if body else 1
    full = [i for i, row in enumerate(rows) if _reach(row) > usual / 2] or [0]
    if not numeric:
        start = max(full[:3], key=lambda i: min(len(rows[i].filled), usual))
        return start, not _recurs(rows[start].cells, [row.cells for row in rows[start + 1 :]])
    data = _first_values(rows, full, numeric)
    headers = [i for i in full if i < data and _values(rows[i].cells, numeric)[1]]
    if data < len(rows) and _counts_columns(rows[data].cells, body, numeric, bool(headers)):
        return data, True
    if not headers:
        # Rows that lack most values are data too, if nothing sets them apart.
        while data and _is_sparse_data(rows[data - 1], rows[data:], numeric):
            data -= 1
        above = rows[data - 1].cells if data else []
        if len(above) > 1 and all(above) and not above[0].startswith("#") and not any(map(_is_value, above)):
            # Too few names, as decimal commas between commas leave, are an error and not a title.
            return data - 1, True
        return min(data, len(rows) - 1), False
    # An empty line parts titles from the table. Names are more varied than group names or units.
    parted = [i for i in headers if i and rows[i].line > rows[i - 1].line + 1]
    last_block = [i for i in headers if i >= max(parted, default=0)]
    widest = max(len(set(rows[i].filled)) for i in headers)
    named = [i for i in last_block if len(set(rows[i].filled)) == widest]
    named = named or [i for i in headers if len(set(rows[i].filled)) == widest]
    return next((i for i in named if not rows[i].cells[0].startswith("#")), named[0]), True


def _reach(row: Row) -> int:
    """The filled cells, and the empty one that stands above a saved index."""
    return len(row.filled) + (not row.cells[0] and all(row.cells[1:]))


def _first_values(rows: Sequence[Row], full: list[int], numeric: list[int]) -> int:
    """The first row of numbers, unless fuller names follow and show it to be a title: "Sales, 2024"."""
    first, fullest = len(rows), 0
    for i in full:
        values, words = _values(rows[i].cells, numeric)
        if values > words:
            first, fullest = min(first, i), max(fullest, len(rows[i].filled))
        elif words == len(numeric) and len(rows[i].filled) > fullest:
            named_above = any(len(rows[k].filled) >= len(rows[i].filled) for k in full if k < i)
            first = first if named_above else len(rows)
    return first


def _is_sparse_data(row: Row, below: Sequence[Row], numeric: list[int]) -> bool:
    if not below or len(row.cells) != len(below[0].cells) or _values(row.cells, numeric)[1]:
        return False
    return (
        len(row.filled) > 1
        or bool(_values(row.cells, numeric)[0])
        or _recurs(row.cells, [r.cells for r in below])
    )


def _recurs(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row of words is data: it has levels from below, or a sequence as long as those there."""
    columns = [
        (cell, [other[j] for other in below if j < len(other)]) for j, cell in enumerate(cells) if cell
    ]
    if any(len(cell) >= 20 and set(map(len, column)) == {len(cell)} for cell, column in columns):
        return True
    known = [cell in column for cell, column in columns if column and len(set(column)) <= len(column) / 2]
    return sum(known) > len(known) / 2


def _counts_columns(cells: list[str], body: list[list[str]], numeric: list[int], below_header: bool) -> bool:
    """Whether a row of numbers is a header: pandas' 0, 1, 2, years, or wavelengths after a name."""
    if below_header:
        return False
    texts = [cells[j] for j in numeric if j < len(cells) and is_number(cells[j])]
    steps = {parse_number(b) - parse_number(a) for a, b in pairwise(texts)}
    if _values(cells, numeric)[1]:
        return len(texts) > 2 and min(steps) > 0
    whole = all(row[j].isdigit() for row in body[-20:] for j in numeric)
    if cells[bool(not cells[0]) :] == [str(j) for j in range(len(cells) - (not cells[0]))]:
        return (
            len(texts) > 4
            or not cells[0]
            or all("." in row[0] for row in body)
            or (len(texts) > 1 and not whole)
        )
    return len(texts) > 2 and steps == {1} and all(1900 <= parse_number(text) <= 2100 for text in texts)


def _is_units(cells: list[str], numeric: list[int]) -> bool:
    """Units stand above numbers only, unless brackets or a # set their row apart."""
    words = {j: cell for j, cell in enumerate(cells) if cell.strip("-=:")}
    if cells[0].startswith("#") or all(cell[0] + cell[-1] in ("()", "[]") for cell in words.values()):
        return not _values(cells, numeric)[0] and not any(map(_ERROR.fullmatch, cells))
    values, units = _values(cells, numeric)
    above_text = any(j not in numeric for j in words if j < _JUDGED_COLUMNS)
    return not values and units > 1 and not above_text and not any(map(_ERROR.fullmatch, cells))


def _names(header: list[str], body: list[list[str]], width: int) -> list[str]:
    """A name, or "", for each column. If the header is too short, the rows will be found too long."""
    names = [header[0].removeprefix("#").strip() or header[0], *header[1:]]
    if names[0] == "#" and len(names) == width + 1:
        return names[1:]
    while len(names) > width and not names[-1]:
        names.pop()
    if not any(cell for cells in body for cell in cells[len(names) :]):
        return names + [""] * (width - len(names))
    # R gives no name to its column of row names.
    row_names = len(names) == width - 1 and len({cells[0] for cells in body}) == len(body)
    return ["", *names] if row_names else names
