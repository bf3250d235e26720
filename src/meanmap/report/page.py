"""The report: one page that needs no other file and no network."""

import base64
import os
import secrets
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import jinja2

from meanmap.report.charts import Chart
from meanmap.report.figure import svg_of
from meanmap.report.summary import Summary, TextTable
from meanmap.report.words import printable

OPEN_ROWS, MOST_ROWS = 10, 2000
"""A table shows so many rows at once, and so many on request."""


def page_html(
    summary: Summary, charts: Sequence[Chart], typical: Sequence[TextTable], command: str | None
) -> str:
    environment = jinja2.Environment(
        autoescape=True, finalize=_shown, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    pictures = [(chart, base64.b64encode(svg_of(chart)).decode()) for chart in charts]
    return template.render(
        summary=summary,
        pictures=pictures,
        typical=typical,
        command=command,
        open_rows=OPEN_ROWS,
        most_rows=MOST_ROWS,
    )


def _shown(value: object) -> object:
    """What a macro gives is markup already."""
    return value if hasattr(value, "__html__") or str(value).isprintable() else printable(value)


def write_whole(path: Path, text: str) -> None:
    """A reader finds the old file or the new one, never a part. A link is replaced, not followed."""
    draft = path.with_name(f".meanmap-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
