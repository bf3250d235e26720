"""The rows of a text file, as lists of cells."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec, module_from_spec
from typing import Any, NamedTuple, TypeVar

from meanmap.data.numerals import is_number
from meanmap.errors import InputError

Item = TypeVar("Item")

BLANKS = " "
ONE_COLUMN = "\x1f"
"""A separator that no text holds."""
_LONGEST_CELL = 2**30
_BODY_ROWS, _LEAST_RUN = 60, 4
_WIDE_BLANK = re.compile(r"(?<!\d)\xa0|\xa0(?!\d{3})")
"""A no-break space within a number groups its digits."""
_COMMENT = re.compile(r" *(#+|//|%)( +|$)| *##+")


class Row(NamedTuple):
    line: int
    cells: list[str]
    comment: bool = False
    """Whether it began with a comment's mark and a blank, which `cells` lacks."""
    lines: int = 1

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def is_comment(self, width: int) -> bool:
        """A # with no blank after it may also begin a name or a colour, in a row as wide as the table."""
        return self.comment or (
            len(self.cells) != width and bool(self.cells) and self.cells[0].startswith("#")
        )


@cache
def _csv() -> Any:
    """A copy of the module behind `csv`, since its limit on a cell's length is shared by all its users."""
    spec = find_spec("_csv")
    assert spec is not None and spec.loader is not None  # noqa: PT018
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(_LONGEST_CELL)
    return module


def text_rows(
    lines: Iterable[str], separator: str, label: str, first_line: int = 1, *, whole: bool = True
) -> Iterator[Row]:
    """The cells, without the blanks around them. Unless the lines are `whole`, they may end within quotes."""
    record: list[str] = []
    comment = False

    def remembered() -> Iterator[str]:
        nonlocal comment
        for line in lines:
            if separator == BLANKS:
                line = (line if line.isascii() else _WIDE_BLANK.sub(" ", line)).replace(
                    "\t", " "
                ).strip() + "\n"
            mark = None if record else _COMMENT.match(line)
            record.append(line)
            comment = mark is not None
            yield line[mark.end() :].replace('"', "") if mark else line  # a comment need not close its quotes

    number = first_line
    for cells in _csv().reader(remembered(), delimiter=separator, skipinitialspace=True):
        if whole and len(record) > 1:
            _check_quotes(record, separator, f"Line {number} of {label}")
        yield Row(number, list(map(str.strip, cells)) if record[0].strip(" \n") else [], comment, len(record))
        number += len(record)
        record.clear()


def _check_quotes(record: list[str], separator: str, where: str) -> None:
    """A quote that is never closed would swallow the rows below it."""
    try:
        list(_csv().reader(record, delimiter=separator, skipinitialspace=True, strict=True))
    except _csv().Error:
        raise InputError(f"{where} opens a quote that it does not close. Close it, or remove it.") from None


def body(rows: Sequence[Item]) -> Sequence[Item]:
    """The last rows of a file's head, which lie in the table however much stands above it."""
    return rows[max(len(rows) // 4, len(rows) - _BODY_ROWS) :]


def usual_width(rows: Sequence[Row]) -> int:
    """That of the last rows if they agree, since titles may outnumber a short table. Else that of most."""
    last = [row.cells for row in rows[-_LEAST_RUN:]]
    agree = len(last) == _LEAST_RUN and len(set(map(len, last))) == 1
    if agree and len(last[0]) > 1 and any(map(is_number, last[0] + last[-1])):
        return len(last[0])
    counts = Counter(len(row.cells) for row in body(rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def without_comments(rows: Iterable[Row]) -> list[Row]:
    """The rows that are surely no comments, or if there are hardly any, those that may be none."""
    filled = [row for row in rows if row.filled and not row.comment]
    sure = [row for row in filled if not row.cells[0].startswith("#")]
    return sure if len(sure) > 1 else filled


def find_separator(lines: Sequence[str], *, decimal_comma: bool) -> str:
    """The separator that cuts the body into equally many cells, and of several the most into numbers.

    DuckDB's sniffer knows no runs of blanks, and takes decimal commas for separators where no header helps.
    """
    if lines and lines[0].startswith("sep=") and len(lines[0].strip("\n")) == 5 and lines[0][4] != '"':
        return lines[0][4]
    scores, last_lines = {ONE_COLUMN: (0.5, 0.0, 1)}, "".join(lines[-4 * _BODY_ROWS :])
    for separator in (each for each in "\t;|," + BLANKS if each in last_lines):
        rows = without_comments(text_rows(lines, separator, "", whole=False))
        width = usual_width(rows)
        if width < 2 or (separator == "," and _split_decimals(rows, decimal_comma)):
            continue
        even = [row.cells for row in body(rows) if len(row.cells) == width]
        start = next(k for k, row in enumerate(body(rows)) if len(row.cells) == width)
        evenness = (
            round(len(even) / (len(body(rows)) - start), 1) if len(even) > 2 else len(even) / len(body(rows))
        )
        if separator == BLANKS and len(rows[-1].cells) == 1 and len(scores) > 1:
            continue  # They cut only the prose above the table.
        seen = [cell for cells in even[-8:] for cell in cells[:50]]
        numeric = sum(map(is_number, seen)) / len(seen)
        named = len(rows[0].cells) == width and not any(map(is_number, " ".join(rows[0].cells).split()))
        if separator == "\t" and not named and all(any(map(_holds_numbers, cells)) for cells in even[-8:]):
            continue  # Tabs are only some of the blanks here.
        if separator != BLANKS:
            scores[separator] = (max(0.6, evenness), numeric, width)
        elif numeric > 0 and evenness > 0.5 and not _one_name(rows):
            # Words, and the blank after a comma, hold blanks too: these win only against an uneven cut.
            scores[separator] = (evenness - 0.25 * (len(scores) > 1), numeric, width)
    return max(scores, key=scores.__getitem__)


def _holds_numbers(cell: str) -> bool:
    return " " in cell and not is_number(cell) and all(map(is_number, cell.split()))


def _one_name(rows: Sequence[Row]) -> bool:
    """Whether a single word stands right above the numbers, so that they form one column."""
    first, second = rows[0].cells, rows[min(1, len(rows) - 1)].cells
    numbers = list(map(is_number, second))
    return (
        len(first) == 1
        and not is_number(first[0])
        and any(numbers)
        and (len(second) <= 2 or not all(numbers))
    )


def _split_decimals(rows: Sequence[Row], decimal_comma: bool) -> bool:
    """Whether the commas belong to one column of numbers."""
    split = (",".join(row.cells) for row in rows[1:] if len(row.cells) > 1)
    return (decimal_comma or _one_name(rows)) and all(map(is_number, split))
