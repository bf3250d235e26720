"""The words and tables of a result, for a terminal, a notebook or a page."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

from meanmap.report.charts.base import Tone
from meanmap.report.words import printable

_NOTEBOOK_ROWS = 10


@dataclass(frozen=True)
class TextTable:
    title: str
    head: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    caption: str = ""
    tones: tuple[str, ...] = ()
    """One for each row, or none."""


@dataclass(frozen=True)
class Summary:
    headline: str
    tone: Tone = "found"
    lines: tuple[str, ...] = ()
    """Plain words first, and the technical figures last."""
    columns: TextTable | None = None
    notes: tuple[str, ...] = ()
    settings: tuple[tuple[str, str], ...] = ()
    more: tuple[TextTable, ...] = ()
    """Tables that follow `columns`."""

    @property
    def tables(self) -> tuple[TextTable, ...]:
        return (self.columns, *self.more) if self.columns else self.more

    def text(self, body: Iterable[str] = ()) -> str:
        """For a terminal, with the lines of `body` in place of the tables."""
        lines = [self.headline, *(f"  {line}" for line in self.lines), *body]
        if self.notes:
            lines += ["Notes:", *(f"  - {note}" for note in self.notes)]
        return "\n".join(map(printable, lines))

    def notebook_html(self) -> str:
        """A fragment in the notebook's own colours. The classes keep MathJax off users' dollar signs."""
        parts = [f"<p>{_tagged('strong', self.headline)}</p>", _tagged("div", *self.lines)]
        for table in self.tables:
            rows = [_tagged("th", *table.head), *(_tagged("td", *row) for row in table.rows[:_NOTEBOOK_ROWS])]
            parts.append(f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>")
            if len(table.rows) > _NOTEBOOK_ROWS:
                parts.append(_tagged("div", f"and {len(table.rows) - _NOTEBOOK_ROWS:,} more"))
            parts.append(_tagged("small", table.caption))
        if self.notes:
            parts.append(f"<ul>{_tagged('li', *self.notes)}</ul>")
        # JupyterLab looks for formulas before MathJax does, but not across elements.
        body = "".join(parts).replace("$", "<span>$</span>")
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _tagged(tag: str, *texts: str) -> str:
    return "".join(f'<{tag} style="text-align:left">{escape(printable(text))}</{tag}>' for text in texts)


def aligned(rows: Sequence[Sequence[str]], total: int = 0) -> list[str]:
    """Indented lines whose cells stand below each other, and a count of the rest if there are `total`."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return [*lines, f"  and {total - len(rows):,} more"] if total > len(rows) else lines
