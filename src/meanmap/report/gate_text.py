"""A gate's result, given as its plain record, in words."""

import math

from meanmap.report.text import Record
from meanmap.report.words import distinct_numbers, number, percent, printable, series

_SHOWN_CHECKS, _SHOWN_ON_PASS = 8, 3


def gate_text(gate: Record) -> str:
    lines = [gate_headline(gate), *(f"  {line}" for line in gate_figures(gate))]
    telling = [check for check in gate["checks"] if standing(check, gate["tolerance"]) == gate["verdict"]]
    shown = telling[: _SHOWN_ON_PASS if gate["verdict"] == "pass" else _SHOWN_CHECKS]
    if shown:
        title = {"pass": "Largest changes", "fail": "Beyond the tolerance", "cannot tell": "Undecided"}
        lines.append(f"{title[gate['verdict']]}, in spreads:")
    names = [printable(subject(check)) for check in shown]
    for name, check in zip(names, shown, strict=True):
        size = f"{spreads(check['change'])} ({spreads(check['low'])} to {spreads(check['high'])})"
        lines.append(f"  {name:<{max(map(len, names))}}  {size:<19}  {happening(check)}")
    if gate["verdict"] != "pass" and len(telling) > len(shown):
        lines.append(f"  and {len(telling) - len(shown):,} more")
    if gate["notes"]:
        lines += ["Notes:", *(f"  - {note}" for note in gate["notes"])]
    return "\n".join(map(printable, lines))


def standing(check: Record, tolerance: float) -> str:
    """The verdict that this check alone would give."""
    if check["low"] > tolerance:
        return "fail"
    return "pass" if check["high"] is not None and check["high"] <= tolerance else "cannot tell"


def gate_headline(gate: Record) -> str:
    (reference, new), tolerance = gate["labels"], f"{gate['tolerance']:g}"
    if gate["mismatches"]:
        return f"Fail: the columns of {new} no longer match those of {reference}."
    return {
        "pass": f"Pass: {new} is within {tolerance} spreads of {reference}.",
        "fail": f"Fail: {new} is more than {tolerance} spreads from {reference}.",
        "cannot tell": f"Cannot tell whether {new} is within {tolerance} spreads of {reference}.",
    }[gate["verdict"]]


def gate_figures(gate: Record) -> list[str]:
    lines = list(gate["mismatches"])
    if gate["checks"]:
        most = "with no upper bound" if gate["high"] is None else f"at most {spreads(gate['high'])}"
        bounds = f"at least {spreads(gate['low'])}, {most}"
        rows = series([f"{size:,}" for size in gate["sizes"]])
        lines.append(f"Largest change {spreads(gate['change'])} ({bounds}), on {rows} rows.")
    return lines + [_remedy(gate)] * (gate["verdict"] == "cannot tell")


def _remedy(gate: Record) -> str:
    more = {"series": "A longer series", "groups": "More groups"}.get(gate["rows"], "More rows")
    if unique := [subject(check) for check in gate["checks"] if check["aspect"] == "unique values"]:
        return f"Values that do not recur have no shares to compare. Add rows, or leave out {series(unique)}."
    if gate["high"] is None:
        return f"There is too little data to judge its noise. {more} would settle it."
    enough = f"{math.ceil(100 * gate['high']) / 100:g}"
    small, large = sorted(gate["sizes"])
    where = f"of {gate['labels'][gate['sizes'].index(small)]}" if 2 * small < large else "on both sides"
    return f"{more} {where} would narrow the bounds. As it is, it would pass at a tolerance of {enough}."


def spreads(value: float | None) -> str:
    return "any size" if value is None else f"{value:.2f}" if value < 10 else number(value)


def subject(check: Record) -> str:
    return series([column_label(name) for name in check["columns"]])


def column_label(name: object) -> str:
    """The columns of an array have only numbers."""
    return f"column {name}" if isinstance(name, int) else str(name)


def happening(check: Record) -> str:
    """What changed, in the data's own units."""
    aspect, values = check["aspect"], check["values"]
    if aspect in ("centre", "spread"):
        return f"{'mean' if aspect == 'centre' else aspect} {' → '.join(distinct_numbers(values))}"
    if aspect == "relation":
        return (
            "how they go together" if values is None else f"correlation {values[0]:z.2f} → {values[1]:z.2f}"
        )
    if aspect in ("shape", "unique values"):
        return "shape" if aspect == "shape" else "most values occur only once"
    if aspect == "new categories":
        return f"{percent(values[1])} in new categories, such as {check['level']}"
    return f"{check['level'] if aspect == 'shares' else 'missing'} {' → '.join(map(percent, values))}"
