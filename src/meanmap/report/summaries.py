"""To be taken over by the presenters of the gate and the screen."""

from meanmap.report.gate_text import gate_figures, gate_headline, happening, standing, subject
from meanmap.report.summary import Summary
from meanmap.report.summary import TextTable as Table
from meanmap.report.text import Record
from meanmap.report.words import with_interval as _with_interval

STANDINGS = {"fail": "beyond", "cannot tell": "undecided", "pass": "within"}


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
