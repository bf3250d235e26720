"""The rows of a text file or a sheet, as lists of cells."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from meanmap.data.spellings import is_number
from meanmap.errors import InputError, listing

BLANKS = " "
ONE_COLUMN = "\x1f"
"""A separator that no text holds."""
_LONGEST_CELL = 2**30


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def text_rows(lines: Iterable[str], separator: str, label: str, *, whole: bool = True) -> Iterator[Row]:
    """The cells, without the blanks around them. Unless the lines are `whole`, they may end within quotes."""
    csv.field_size_limit(_LONGEST_CELL)
    record: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            record.append(line.replace("\t", " ").strip() + "\n" if separator == BLANKS else line)
            yield record[-1]

    number = 1
    for cells in csv.reader(remembered(), delimiter=separator, skipinitialspace=True):
        if whole and len(record) > 1:
            _check_quotes(record, separator, f"Line {number} of {label}")
        yield Row(number, [cell.strip() for cell in cells] if record[0].strip(" \n") else [])
        number += len(record)
        record.clear()


def _check_quotes(record: list[str], separator: str, where: str) -> None:
    """A quote that is never closed would swallow the rows below it."""
    try:
        list(csv.reader(record, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise InputError(f"{where} opens a quote that it does not close. Close it, or remove it.") from None


def find_separator(lines: Sequence[str], *, decimal_comma: bool) -> str:
    """The separator that cuts the most lines into equally many cells, and of several the most into numbers.

    DuckDB's sniffer knows no runs of blanks, and takes decimal commas for separators where no header helps.
    """
    if lines and lines[0].startswith("sep=") and len(lines[0].strip("\n")) == 5:
        return lines[0][4]
    scores = {ONE_COLUMN: (0.5, 0.0, 1)}
    for separator in (each for each in "\t;|," + BLANKS if any(each in line for line in lines)):
        rows = [row.cells for row in text_rows(lines, separator, "", whole=False) if row.filled]
        width = usual_width(rows)
        even = [cells for cells in rows if len(cells) == width]
        seen = [cell for cells in even[-8:] for cell in cells[:50]]
        if width < 2 or (separator == "," and _split_decimals(lines, rows, decimal_comma)):
            continue
        numeric = sum(map(is_number, seen)) / len(seen)
        if separator != BLANKS:
            scores[separator] = (max(0.6, _evenness(rows, width)), numeric, width)
        elif numeric > 0 and _evenness(rows, width) > 0.5 and not _one_name(rows):
            # Words, and the blank after a comma, hold blanks too: these win only against an uneven cut.
            scores[separator] = (_evenness(rows, width) - 0.25 * (len(scores) > 1), numeric, width)
    return max(scores, key=scores.__getitem__)


def _evenness(rows: Sequence[list[str]], width: int) -> float:
    body = rows[len(rows) // 4 :]
    return round(sum(len(cells) == width for cells in body) / len(body), 1)


def _one_name(rows: Sequence[list[str]]) -> bool:
    """Whether a single word stands right above the numbers, so that they form one column."""
    return (
        len(rows[0]) == 1 and not is_number(rows[0][0]) and any(map(is_number, rows[min(1, len(rows) - 1)]))
    )


def _split_decimals(lines: Sequence[str], rows: Sequence[list[str]], decimal_comma: bool) -> bool:
    """Whether the commas belong to one column of numbers."""
    return (decimal_comma or _one_name(rows)) and all(is_number(line) for line in lines[1:] if "," in line)


def usual_width(rows: Sequence[list[str]]) -> int:
    counts = Counter(map(len, rows[len(rows) // 4 :]))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def sheet_rows(file: Path, label: str, sheet: str | None) -> list[Row]:
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise InputError(f"{label} is a workbook. In a clone, run: pip install '.[excel]'") from None
    try:
        with file.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{label} has no sheet {sheet!r}. It has {listing(book.sheet_names, 20)}.")
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([sheet] if sheet else book.sheet_names)
        }
    except CalamineError as error:
        raise InputError(f"{label} cannot be read as a workbook: {error}.") from None
    tables = [name for name, each in sheets.items() if each.height > 2] or list(sheets)[:1]
    if len(tables) > 1:
        raise InputError(f"{label} has the sheets {listing(tables, 20)}. Choose one with --sheet.")
    grid = sheets[tables[0]].to_python(skip_empty_area=False)
    return [Row(line, [_spelled(cell) for cell in cells]) for line, cells in enumerate(grid, 1)]


def _spelled(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
