"""A plain copy of a table's data rows, for a file that DuckDB cannot scan as it is."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from meanmap.data.files.layout import Layout
from meanmap.data.files.rows import Row
from meanmap.errors import InputError

FOOT_ROWS = 5
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt)( \(.*\))?:?", re.IGNORECASE)


def is_footer(row: Row, width: int) -> bool:
    """Whether one of the last rows is a total, or a remark that stands alone in a wide table."""
    first = row.filled[0]
    if width > 1 and _TOTAL.fullmatch(first):
        return True
    remark = first.startswith(("#", "```")) or ": " in first
    return remark and width > 1 and row.filled == row.cells[:1] and (width > 2 or len(row.cells) == 1)


def write_table(rows: Iterable[Row], layout: Layout, label: str, target: Path) -> list[str]:
    """Write the data rows alone as plain CSV, and return a note on whatever else was among them."""
    notes: list[str] = []
    width = len(layout.names)
    data = _filled((row for row in rows if row.line >= layout.first_line), width, label, notes)
    with target.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerows(_cells(row, layout, label) for row in _above_footer(data, width, label, notes))
    return notes


def _filled(rows: Iterable[Row], width: int, label: str, notes: list[str]) -> Iterator[Row]:
    empty = gap = comments = 0
    for row in rows:
        if row.is_comment(width):
            comments += 1
        # Quoted emptiness is how a single column says that a value is missing.
        elif any(row.cells) or (width == 1 and row.cells):
            empty, gap = empty + gap, 0
            yield row
        else:
            gap += 1
    skipped = {"empty row": empty, "comment": comments}
    notes += [f"Skipped {n:,} {what}{'s' * (n > 1)} in {label}." for what, n in skipped.items() if n]


def _above_footer(rows: Iterable[Row], width: int, label: str, notes: list[str]) -> Iterator[Row]:
    last: deque[Row] = deque()
    totals: Counter[str] = Counter()
    for row in rows:
        last.append(row)
        totals.update(filter(_TOTAL.fullmatch, row.filled[:1]))
        if len(last) > FOOT_ROWS:
            yield last.popleft()
    # A total that comes more than once is a category.
    while last and last[-1].filled and is_footer(last[-1], width) and totals[last[-1].filled[0]] < 2:
        foot = last.pop()
        notes.append(f"Skipped line {foot.line} of {label}, below the table: {foot.filled[0][:40]!r}.")
    yield from last


def _cells(row: Row, layout: Layout, label: str) -> list[str]:
    cells, width = row.cells, len(layout.names)
    if len(cells) == width:
        return cells
    if len(cells) < layout.least or any(cells[width:]):
        raise InputError(
            f"Line {row.line} of {label} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the table has"
            f" {width} column{'s' * (width > 1)}. It begins {cells[0]!r:.40}. Mend the line, or say how"
            " to read the file with --separator and --header-line."
        )
    return cells[:width] + [""] * (width - len(cells))
