"""The cells of a workbook's sheet, spelled as a text file would hold them."""

from pathlib import Path
from typing import Any

from meanmap.data.files.rows import Row
from meanmap.data.numerals import DecimalMark, decimal_mark
from meanmap.errors import InputError, listing

_SEEN_ROWS = 200


def sheet_rows(
    file: Path, label: str, sheet: str | None, decimal: DecimalMark | None
) -> tuple[list[Row], DecimalMark | None]:
    """The rows, and the decimal mark of the numbers that were typed as text. True numbers get that too."""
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
    grid: list[list[Any]] = sheets[tables[0]].to_python(skip_empty_area=False, preserve_errors=True)
    texts = (cell for cells in grid[-_SEEN_ROWS:] for cell in cells if isinstance(cell, str))
    decimal = decimal or decimal_mark(texts)
    rows = [Row(line, [_spelled(cell, decimal) for cell in cells]) for line, cells in enumerate(grid, 1)]
    return [row._replace(comment=row.cells[0].startswith("# ")) for row in rows], decimal


def _spelled(cell: object, decimal: DecimalMark | None) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    return str(getattr(cell, "value", cell)).strip()  # an error's value is its text, such as #DIV/0!
