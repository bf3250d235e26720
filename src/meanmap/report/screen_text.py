"""A screen's result, given as its plain record, in words."""

from meanmap.report.text import Record
from meanmap.report.words import number, printable

_SHOWN = 20


def screen_text(result: Record) -> str:
    lines = [screen_headline(result), *_relation_lines(result)]
    if result["notes"]:
        lines += ["Notes:", *(f"  - {note}" for note in result["notes"])]
    return "\n".join(map(printable, lines))


def screen_headline(result: Record) -> str:
    found, count = len(result["discoveries"]), len(result["columns"])
    among = f"{count:,} column{'s' * (count != 1)}"
    terms = f"false-discovery rate {100 * result['fdr']:g}%, {result['size']:,} rows"
    if not found:
        return f"No evidence that {result['target']} depends on any of {among} ({terms})."
    return f"Dependent: {result['target']} depends on {found:,} of {among} ({terms})."


def _relation_lines(result: Record) -> list[str]:
    found = len(result["discoveries"])
    shown = list(result["columns"].values())[: min(found, _SHOWN)]
    names = [printable(column["name"]) for column in shown]
    lines = [
        f"  {name:<{max(map(len, names))}}  effect {number(column['effect'], 2):<7}"
        f"  adjusted p = {number(column['qvalue'], 2):<8}"
        + f"  on {column['rows']:,} rows"
        * (column["rows"] < result["size"])
        for name, column in zip(names, shown, strict=True)
    ]
    return [line.rstrip() for line in lines] + [f"  and {found - _SHOWN:,} more"] * (found > _SHOWN)
