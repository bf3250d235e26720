"""A gate's result in words, the cause first."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from meanmap.data.sample import Name
from meanmap.errors import option
from meanmap.inference.effects.checks import Check
from meanmap.inference.gate.result import GateResult
from meanmap.report.words import (
    cell_text,
    column_label,
    distinct_numbers,
    percent,
    series,
    shortened,
    steps,
    with_interval,
)

_NAMED_COLUMNS = 4


def telling_checks(gate: GateResult) -> list[Check]:
    """Those that give the verdict, one for each column or set of columns."""
    first: dict[tuple[Name, ...], Check] = {}
    for check in gate.checks:
        if gate.verdict_of(check) == gate.verdict:
            first.setdefault(check.columns, check)
    return list(first.values())


def headline(gate: GateResult) -> str:
    (reference, new), telling = gate.labels, telling_checks(gate)
    if gate.mismatches:
        return f"Fail: {gate.mismatches[0]}"
    if gate.verdict == "fail":
        return f"Fail: {_cause(telling, new)}: {happening(telling[0], _from_to)}."
    within = f"within {'its tolerances' if gate.tolerances else f'{gate.tolerance:g} spreads'} of {reference}"
    if gate.verdict == "pass":
        return f"Pass: {new} is {within}."
    own = [check for check in telling if check.aspect != "relation"]
    held = _some([name for check in own or telling for name in check.columns])
    return f"Cannot tell whether {new} is {within}, because of {'the relations of ' * (not own)}{held}."


def _cause(failing: Sequence[Check], new: str) -> str:
    first = failing[0]
    if first.aspect != "relation":
        return f"{subject(first)} has changed in {new}"
    counts = Counter(name for check in failing for name in check.columns)
    (name, most), *others = counts.most_common()
    if name in first.columns and others and most > others[0][1]:
        partners = _some(
            [other for check in failing if name in check.columns for other in check.columns if other != name]
        )
        return f"{column_label(name)} no longer goes with {partners} in {new} as it did. For {subject(first)}"
    return f"the relation {'of' if others else 'within'} {subject(first)} has changed in {new}"


def _some(names: Sequence[Name]) -> str:
    shown = [column_label(name) for name in dict.fromkeys(names)]
    rest = len(shown) - _NAMED_COLUMNS
    return series(shown if rest <= 1 else [*shown[:_NAMED_COLUMNS], f"{rest:,} more"])


def details(gate: GateResult) -> list[str]:
    """The lines below the headline. Their figures are those of one check."""
    lines = list(gate.mismatches[1:])
    if gate.mismatches or not gate.checks:
        return lines
    first = gate.checks[0]
    lead = {
        "fail": "That",
        "pass": f"The largest change, in {subject(first)},",
        "cannot tell": f"The change in {subject(first)}",
    }
    lines.append(
        f"{lead[gate.verdict]} is {size(first)} spreads of {gate.labels[0]}, for a tolerance of"
        f" {gate.tolerance_of(first):g}, on {series([f'{count:,}' for count in gate.sizes])} rows."
    )
    return [*lines, _remedy(gate)] if gate.verdict == "cannot tell" else lines


def _remedy(gate: GateResult) -> str:
    if unique := [
        subject(check) for check in gate.checks if check.aspect == "unique values" and math.isinf(check.high)
    ]:
        return f"Values that do not recur have no shares to compare. Add rows, or leave out {series(unique)}."
    if gate.checks[0].aspect == "new strata":
        return f"Add rows of those strata to {gate.labels[0]}, or leave out {option('strata').rstrip('=')}."
    if gate.rows_needed is None:
        more = {"series": "A longer series", "groups": "More groups"}.get(gate.rows, "More rows")
        return f"There is too little data to judge its noise. {more} would settle it."
    wanted = [
        (rows, label)
        for rows, now, label in zip(gate.rows_needed, gate.sizes, gate.labels, strict=True)
        if rows > now
    ]
    where = "on each side" if len(wanted) > 1 else f"of {wanted[0][1]}"
    how = {"series": ", over a longer time,", "groups": ", in more groups,"}.get(gate.rows, "")
    enough = (
        ""
        if gate.tolerances
        else f" As it is, it would pass at a tolerance of {math.ceil(100 * gate.high) / 100:g}."
    )
    return f"About {wanted[0][0]:,} rows {where}{how} would settle it.{enough}"


def size(check: Check) -> str:
    return with_interval(check.change, (check.low, check.high))


def subject(check: Check) -> str:
    return series([column_label(name) for name in check.columns])


def _from_to(texts: Sequence[str]) -> str:
    return f"from {texts[0]} to {texts[1]}"


def happening(check: Check, steps: Callable[[Sequence[str]], str] = steps) -> str:
    """What changed, from what to what, in the data's own units."""
    aspect, values = check.aspect, check.values
    if values is None:
        words = {
            "relation": "a pattern other than a plain correlation",
            "unique values": "most values occur only once",
        }
        return words.get(aspect, "its shape, more than its mean or spread")
    if aspect in ("centre", "spread"):
        measure = "mean" if aspect == "centre" else "standard deviation"
        part = "" if check.level is None else f" of {check.level}"
        return f"{measure}{part} {steps(distinct_numbers(values))}"
    if aspect == "relation":
        return f"correlation {steps([f'{value:z.2f}' for value in values])}"
    level = shortened(cell_text(check.level), 40)
    example = "" if check.level is None else f", such as {level}"
    shares = steps([percent(share) for share in values])
    return {
        "shares": f"the share of {'rare values' if check.level is None else level} {shares}",
        "missing values": f"missing {shares}",
        "far values": f"values far outside the usual range {shares}{example}",
        "commonest value": f"rows with the commonest value {shares}"
        + f", which is {level}" * (check.level is not None and values[1] > values[0]),
        "new categories": f"rows in new categories {shares}{example}",
        "new strata": f"{percent(values[1])} of the rows are in strata that the reference lacks",
        "duplicates": f"values that repeat an earlier one {shares}",
        "unique values": "most values occur only once",
    }[aspect]
