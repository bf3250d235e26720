"""Each kind of result, given as its plain record, as the words and tables of a page."""

from dataclasses import dataclass
from html import escape

from meanmap.report.charts import Tone
from meanmap.report.gate_text import (
    column_label,
    gate_figures,
    gate_headline,
    happening,
    spreads,
    standing,
    subject,
)
from meanmap.report.screen_text import screen_headline
from meanmap.report.text import Record, all_notes, change, figures, headline
from meanmap.report.words import number, printable

_ALPHA = 0.05
_NOTEBOOK_ROWS = 10
STANDINGS = {"fail": "beyond", "cannot tell": "undecided", "pass": "within"}


@dataclass(frozen=True)
class Table:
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
    columns: Table | None = None
    notes: tuple[str, ...] = ()
    settings: tuple[tuple[str, str], ...] = ()


def summary_of_text(text: str) -> Summary:
    first, *rest = text.splitlines()
    return Summary(first, lines=tuple(rest))


def summary_of_test(result: Record) -> Summary:
    found, columns = result["pvalue"] <= _ALPHA, list(result["columns"].values())
    two_sample = result["test"] == "mmd"
    table = Table(
        "Columns",
        ("Column", "Adjusted p", "Effect", "What changed" if two_sample else "Variable"),
        tuple(
            (
                column_label(column["name"]),
                number(column["pvalue"], 2),
                _with_interval(column["effect"], column.get("interval")),
                _described(column) if two_sample else column["variable"],
            )
            for column in columns
        ),
        "An effect of 0.2 is like a shift of 0.2 spreads. Its 95% interval is in brackets."
        if two_sample
        else "The effect is about the largest correlation of a function of a column with the other variable.",
        tuple("found" if found and column["pvalue"] <= _ALPHA else "quiet" for column in columns),
    )
    draws = f", {result['n_resamples']:,} draws" if result["n_resamples"] else ""
    settings = (
        ("Kernel", result["kernel"]),
        ("Null", result["method"] + draws),
        ("Approximation", result["approximation"] or "none"),
        ("Rows", result["rows"]),
        ("Seed", str(result["seed"])),
    )
    tone: Tone = "found" if found else "cannot tell" if result["verdict"] == "cannot tell" else "quiet"
    lines, notes = tuple(figures(result)), tuple(all_notes(result))
    return Summary(headline(result), tone, lines, table if columns else None, notes, settings)


def _described(column: Record) -> str:
    """Without evidence of a change, the aspect in which it looks largest is only noise."""
    return change(
        {**column, "aspect": "centre"}
        if column["pvalue"] > _ALPHA and column["aspect"] == "shape"
        else column
    )


def _with_interval(value: float | None, interval: list[float | None] | None) -> str:
    return spreads(value) + (f" ({spreads(interval[0])} to {spreads(interval[1])})" if interval else "")


def summary_of_gate(gate: Record) -> Summary:
    checks = gate["checks"]
    tones = tuple(standing(check, gate["tolerance"]) for check in checks)
    table = Table(
        "Checks",
        ("Column", "Tolerance", "Change", "What changed"),
        tuple(
            (subject(c), STANDINGS[tone], _with_interval(c["change"], [c["low"], c["high"]]), happening(c))
            for c, tone in zip(checks, tones, strict=True)
        ),
        "A change of 0.2 is as large as moving one column by 0.2 of its spread. Its bounds are in brackets.",
        tones,
    )
    settings = ("Tolerance", f"{gate['tolerance']:g}"), ("Rows", gate["rows"]), ("Seed", str(gate["seed"]))
    lines, notes = tuple(gate_figures(gate)), tuple(gate["notes"])
    return Summary(gate_headline(gate), gate["verdict"], lines, table if checks else None, notes, settings)


def summary_of_screen(result: Record) -> Summary:
    columns = list(result["columns"].values())
    table = Table(
        "Columns",
        ("Column", "Adjusted p", "Effect", "Rows"),
        tuple(
            (column_label(c["name"]), number(c["qvalue"], 2), number(c["effect"], 2), f"{c['rows']:,}")
            for c in columns
        ),
        "The effect is a normalised HSIC, from 0 for independence to 1.",
        tuple("found" if column["qvalue"] <= result["fdr"] else "quiet" for column in columns),
    )
    tone: Tone = "found" if result["discoveries"] else "quiet"
    settings = ("False-discovery rate", f"{result['fdr']:g}"), ("Rows", result["rows"])
    return Summary(screen_headline(result), tone, (), table, tuple(result["notes"]), settings)


def notebook_html(summary: Summary) -> str:
    """A fragment that takes the notebook's own colours. The classes keep MathJax off users' dollar signs."""

    def tagged(tag: str, *texts: str) -> str:
        return "".join(f'<{tag} style="text-align:left">{escape(printable(text))}</{tag}>' for text in texts)

    parts = [f"<p>{tagged('strong', summary.headline)}</p>", tagged("div", *summary.lines)]
    if table := summary.columns:
        rows = [tagged("th", *table.head), *(tagged("td", *row) for row in table.rows[:_NOTEBOOK_ROWS])]
        parts.append(f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>")
        if len(table.rows) > _NOTEBOOK_ROWS:
            parts.append(tagged("div", f"and {len(table.rows) - _NOTEBOOK_ROWS:,} more"))
    if summary.notes:
        parts.append(f"<ul>{tagged('li', *summary.notes)}</ul>")
    # JupyterLab looks for formulas before MathJax does, but not across elements.
    body = "".join(parts).replace("$", "<span>$</span>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
