"""Where the table lies in a text file or a sheet: below its titles, names and units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from meanmap.data.dates import looks_like_dates
from meanmap.data.files.options import check_width
from meanmap.data.files.rows import Row, body, usual_width, without_comments
from meanmap.data.numerals import DecimalMark, decimal_mark, is_number, parse_number, split_quantity
from meanmap.data.sample import Name
from meanmap.data.spellings import is_blank
from meanmap.errors import InputError, listing

_JUDGED_COLUMNS = 60
_JUDGED_ROWS = 200
_RUN = 20
"""So many rows of numbers are the table, whatever follows them."""
_LEAST_TABLE = 5
_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")


@dataclass(frozen=True)
class Layout:
    names: tuple[Name, ...]
    """Positions, if there is no header."""
    first_line: int
    """No line above this one holds data."""
    least: int
    """The cells that a row must have. Any further columns have no name."""
    decimal: DecimalMark | None
    notes: tuple[str, ...]


def find_layout(
    head: Sequence[Row], label: str, header_line: int | None, decimal: DecimalMark | None
) -> Layout:
    """The body gives the table's width and its columns of numbers, and those show where it begins."""
    every = [row for row in head if row.filled and not (row.line == 1 and row.cells[0] == "sep=")]
    every = [row for row in every if row.line >= (header_line or 0)]
    if header_line and (not every or every[0].line != header_line):
        raise InputError(f"Line {header_line} of {label} is empty.")
    if not (sure := without_comments(every)):
        raise InputError(f"{label} has only comments." if every else f"{label} is empty.")
    check_width(width := usual_width(sure), label)
    # Every line is as wide as one column, so there all that begin with # above the first other are comments.
    least_line = sure[0].line if width == 1 else 0
    rows = [
        row
        for row in every
        if row.line == header_line or (row.line >= least_line and not row.is_comment(width))
    ]
    filled = [len(row.filled) for row in body(rows) if len(row.cells) == width] or [1]
    usual = sorted(filled)[len(filled) // 2]
    # Titles that a spreadsheet padded to the table's width have few filled cells.
    table = [
        row.cells
        for row in rows[len(rows) // 4 or 1 :]
        if len(row.cells) == width and _reach(row) > usual / 2
    ]
    numeric = [
        j
        for j in range(min(width, _JUDGED_COLUMNS))
        if _holds_values([cells[j] for cells in table[:: 1 + len(table) // 24]])
    ]
    start, has_header = (
        _find_start(rows, table, numeric, width, usual) if header_line is None else (0, header_line > 0)
    )
    header, below = (rows[start], rows[start + 1 :]) if has_header else (None, rows[start:])
    if header is None and header_line is None:
        header = _comment_with_names([row for row in every if row.line < below[0].line], width)
    top = (header or below[0]).line
    notes = []
    if header_line is None:
        _check_titles([row for row in rows if row.line < top], top, header is not None, label)
    if titles := [" ".join(row.filled)[:40] for row in every if row.line < top]:
        notes.append(f"Skipped above the table in {label}: {listing(titles, 3)}. See --header-line.")
    seen = [row.cells for row in below[:_JUDGED_ROWS] if len(row.cells) == width]
    seen += table[-_JUDGED_ROWS:]
    decimal = decimal or decimal_mark(cells[j] for cells in seen for j in numeric)
    if header is None:
        notes.append(f"{label} has no header, so its columns are named 0, 1, ... See --header-line.")
        return Layout(tuple(range(width)), top, width, decimal, tuple(notes))
    if header_line is None and numeric and _values(header.cells, numeric)[0]:
        notes.append(f"Line {top} of {label} holds numbers, and was taken for the header. See --header-line.")
    first_line = top + header.lines
    if below and _is_units(below[0].cells, numeric, [row.cells for row in below[1:_JUDGED_ROWS]]):
        notes.append(f"Skipped line {below[0].line} of {label} as units: {listing(below[0].filled, 3)}.")
        first_line = below[0].line + below[0].lines
    names = _names(header.cells, table, width, numeric)
    least = max(j + 1 for j, name in enumerate(names) if name)
    named = tuple(name or f"Unnamed: {j}" for j, name in enumerate(names))
    return Layout(named, first_line, least, decimal, tuple(notes))


def _check_titles(titles: Sequence[Row], top: int, has_header: bool, label: str) -> None:
    """Many rows of numbers are no titles, but a table of another width."""
    data = [
        row for row in titles[-_JUDGED_ROWS:] if 2 * sum(map(is_number, row.cells)) > max(len(row.cells), 2)
    ]
    if len(data) >= _LEAST_TABLE:
        advice = f"Remove one, or read the lower with --header-line {top}" if has_header else "Mend the lines"
        raise InputError(
            f"{label} seems to hold two tables: its rows change in width at line {top}. {advice}."
        )


def _comment_with_names(above: Sequence[Row], width: int) -> Row | None:
    """The last comment that names each column, unless it gives the units of the one before."""
    fitting = [
        row
        for row in above[-3:]
        if row.comment and len(row.filled) == width and not any(map(_is_value, row.cells))
        if (width > 1 or " " not in row.cells[0]) and any(map(str.isalpha, "".join(row.cells)))
    ]
    if len(fitting) > 1 and (
        len(set(last := fitting[-1].cells)) < width or re.search(r"[/(\[%]", "".join(last))
    ):
        fitting.pop()
    return fitting[-1] if fitting else None


def _is_value(cell: str) -> bool:
    quantity = split_quantity(cell)
    if quantity and quantity.after and not quantity.before and "." in quantity.digits:
        return True
    return is_number(cell) or looks_like_dates([cell])


def _holds_values(cells: list[str]) -> bool:
    present = [cell for cell in cells if not is_blank(cell)]
    return sum(map(_is_value, present)) > 0.75 * len(present)


def _values(cells: list[str], numeric: list[int]) -> tuple[int, int]:
    """How many numbers or dates, and how many words, a row has in the columns that hold the former."""
    present = [cells[j] for j in numeric if j < len(cells) and not is_blank(cells[j])]
    values = sum(map(_is_value, present))
    return values, len(present) - values


def _find_start(
    rows: Sequence[Row], table: list[list[str]], numeric: list[int], width: int, usual: int
) -> tuple[int, bool]:
    """The first row of the table, and whether it is a header. A `usual` row has so many filled cells."""
    full = [i for i, row in enumerate(rows) if _reach(row) > usual / 2] or [0]
    # Prose has more words than the table has columns.
    fitting = [i for i in full if not any(rows[i].cells[width + (rows[i].cells[0] == "#") :])] or full
    if not numeric:
        start = max(fitting[:3], key=lambda i: min(len(rows[i].filled), usual))
        return start, not _recurs(rows[start].cells, [row.cells for row in rows[start + 1 :][:_JUDGED_ROWS]])
    data = _first_values(rows, full, numeric, width)
    headers = [i for i in full if i < data and _values(rows[i].cells, numeric)[1]]
    # A header that is too wide is an error, unless a better one follows it.
    headers = sorted(set(headers) & set(fitting)) or headers[-1:]
    if data < len(rows) and _counts_columns(rows[data].cells, table, numeric, bool(headers)):
        return data, True
    if not headers:
        # Rows that lack most values are data too, if nothing sets them apart.
        while data and _is_sparse_data(rows[data - 1], rows[data:][:_JUDGED_ROWS], numeric):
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


def _first_values(rows: Sequence[Row], full: list[int], numeric: list[int], width: int) -> int:
    """The first row of numbers, unless fuller names follow and show it to be a title: "Sales, 2024"."""
    first, fullest = len(rows), 0
    for i in full:
        if i > first + _RUN and len(rows[first].cells) == len(rows[i].cells) == width:
            break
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


def _counts_columns(cells: list[str], table: list[list[str]], numeric: list[int], below_header: bool) -> bool:
    """Whether a row of numbers is a header: pandas' 0, 1, 2, years, or wavelengths after a name."""
    if below_header:
        return False
    texts = [cells[j] for j in numeric if j < len(cells) and is_number(cells[j])]
    steps = {parse_number(b) - parse_number(a) for a, b in pairwise(texts)}
    if _values(cells, numeric)[1]:
        return len(texts) > 2 and min(steps) > 0
    whole = all(row[j].isdigit() for row in table[-20:] for j in numeric)
    if cells[bool(not cells[0]) :] == [str(j) for j in range(len(cells) - (not cells[0]))]:
        return (
            len(texts) > 4
            or not cells[0]
            or all("." in row[0] for row in table)
            or (len(texts) > 1 and not whole)
        )
    return len(texts) > 2 and steps == {1} and all(1900 <= parse_number(text) <= 2100 for text in texts)


def _is_units(cells: list[str], numeric: list[int], below: list[list[str]]) -> bool:
    """Units stand above several columns of numbers, or brackets or a # set their row apart."""
    words = {j: cell for j, cell in enumerate(cells) if cell.strip("-=:")}
    marked = cells[0].startswith("#") and not (below and below[0][0].startswith("#"))
    if marked or all(cell[0] + cell[-1] in ("()", "[]") for cell in words.values()):
        return not _values(cells, numeric)[0] and not any(map(_ERROR.fullmatch, cells))
    values, units = _values(cells, numeric)
    # A level that recurs below shows a row of data, in which words stand for missing numbers.
    recurs = any(other[j] == cell for j, cell in words.items() for other in below if j < len(other))
    return not values and units > 1 and not recurs and not any(map(_ERROR.fullmatch, cells))


def _names(header: list[str], table: list[list[str]], width: int, numeric: list[int]) -> list[str]:
    """A name, or "", for each column. If the header is too short, the rows will be found too long."""
    names = [header[0].removeprefix("#").strip() or header[0], *header[1:]]
    if names[0] == "#" and len(names) == width + 1:
        return names[1:]
    while len(names) > width and not names[-1]:
        names.pop()
    if not any(cell for cells in table for cell in cells[len(names) :]):
        return names + [""] * (width - len(names))
    # R gives no name to its column of row names, and others none to a first column of labels.
    row_names = len({cells[0] for cells in table}) == len(table)
    # Whole numbers alone may be decimals that were cut at their commas.
    labels = 0 not in numeric and width - 1 in numeric and any("." in "".join(cells[1:]) for cells in table)
    return ["", *names] if len(names) == width - 1 and (row_names or labels) else names
