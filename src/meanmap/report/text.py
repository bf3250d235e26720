"""A test's result, given as its plain record, in words."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from meanmap.report.words import distinct_numbers, moment, number, percent, printable, series

Record: TypeAlias = Mapping[str, Any]

_ALPHA = 0.05
_DAY = 86_400
_SHOWN_COLUMNS, _SHOWN_SAMPLES = 8, 4
_STATISTICS = {"mmd": "MMD²", "hsic": "HSIC", "coco": "COCO"}


def verdict_text(result: Record) -> str:
    lines = [headline(result), *(f"  {line}" for line in figures(result))]
    lines += _column_lines(result) + _pair_lines(result)
    if notes := all_notes(result):
        lines += ["Notes:", *(f"  - {note}" for note in notes)]
    return "\n".join(map(printable, lines))


def headline(result: Record) -> str:
    labels = result["labels"]
    things = "samples" if result["test"] == "mmd" else "variables"
    who = series(labels) if len(labels) <= _SHOWN_SAMPLES else f"the {len(labels)} {things}"
    claim = f"{who} differ" if result["test"] == "mmd" else f"{who} depend on each other"
    if result["test"] != "mmd" and len(labels) > 2:
        claim = f"{who} depend jointly"
    if result.get("given"):
        claim += f", given {result['given']}"
    p = f"p = {number(result['pvalue'], 2)}"
    if result["verdict"] == "cannot tell":
        return f"Cannot tell whether {claim} ({p})."
    if result["verdict"] == "no evidence":
        return f"No evidence that {claim} ({p})."
    floor = (
        f", the floor with {result['n_resamples']:,} draws"
        if result["pvalue"] <= result["pvalue_floor"]
        else ""
    )
    return f"{'Different' if result['test'] == 'mmd' else 'Dependent'}: {claim} ({p}{floor})."


def figures(result: Record) -> list[str]:
    sizes = result["sizes"]
    few = result["test"] == "mmd" and len(sizes) <= _SHOWN_SAMPLES
    rows = (
        series([f"{size:,}" for size in sizes])
        if few
        else f"{sum(sizes) if result['test'] == 'mmd' else sizes[0]:,}"
    )
    statistic = f"{_STATISTICS[result['test']]} {number(result['statistic'])}"
    lines = [f"Effect {_effect(result)}, {statistic}, on {rows} rows."]
    if result["pvalue"] <= _ALPHA:
        lines.append(f"Clearest in {result['view']}.")
    return lines


def _effect(record: Record) -> str:
    """Samples that do not vary are infinitely far apart, which a record holds as None."""
    return "infinite" if record["effect"] is None else number(record["effect"], 2)


def all_notes(result: Record) -> list[str]:
    notes = list(result["notes"])
    if result["test"] == "mmd" and result["statistic"] < 0:
        notes.append(
            "MMD² is negative because its estimate is unbiased: these samples are closer than two draws"
            " from one distribution usually are."
        )
    if result["verdict"] == "cannot tell":
        remedy = (
            "More independent rows, groups or pieces are needed"
            if result["enumerated"]
            else "Ask for more resamples"
        )
        notes.insert(0, f"No p-value below {number(result['pvalue_floor'], 2)} was within reach. {remedy}.")
    return notes


def _column_lines(result: Record) -> list[str]:
    columns = result["columns"]
    if result["pvalue"] > _ALPHA or not columns or (result["test"] != "mmd" and len(columns) <= 2):
        return []
    found = [column for column in columns.values() if column["pvalue"] <= _ALPHA]
    if not found:
        joint = "No single column changed clearly: the change is joint, or spread thinly over many."
        return (
            []
            if len(columns) == 1
            else [joint if result["test"] == "mmd" else "No single column carries it."]
        )
    shown, did = found[:_SHOWN_COLUMNS], "changed" if result["test"] == "mmd" else "take part"
    names = [printable(column["name"]) for column in shown]
    lines = [f"Columns that {did} ({len(found)} of {len(columns)}):"]
    for name, column in zip(names, shown, strict=True):
        numbers = f"p = {number(column['pvalue'], 2):<6}  effect {number(column['effect'], 2):<5}"
        lines.append(f"  {name:<{max(map(len, names))}}  {numbers}  {change(column)}".rstrip())
    return lines + [f"  and {len(found) - len(shown)} more"] * (len(found) > len(shown))


def _pair_lines(result: Record) -> list[str]:
    if "pairs" not in result or result["pvalue"] > _ALPHA:
        return []
    if result["pairs"] is None:
        return ["There are too many pairs to test unasked. Choose some samples with levels=, or see .pairs."]
    found = [pair for pair in result["pairs"] if pair["pvalue"] <= _ALPHA]
    others = result["pairs"][len(found) :]
    if not found:
        return ["No single pair differs clearly."]
    names = [printable(series(pair["labels"])) for pair in found[:_SHOWN_COLUMNS]]
    lines = [f"Pairs that differ ({len(found)} of {len(result['pairs'])}):"]
    for name, pair in zip(names, found, strict=False):
        numbers = f"p = {number(pair['pvalue'], 2):<6}  effect {_effect(pair)}"
        lines.append(f"  {name:<{max(map(len, names))}}  {numbers}")
    lines += [f"  and {len(found) - len(names)} more"] * (len(found) > len(names))
    if 0 < len(others) <= _SHOWN_COLUMNS:
        lines.append(f"No evidence for: {'; '.join(series(pair['labels']) for pair in others)}.")
    return lines


def change(column: Record) -> str:
    """What happened to a column, in its own units."""
    if "aspect" not in column:
        return ""
    parts = []
    if column["shares"]:
        moved = sorted(column["shares"].items(), key=lambda level: min(level[1]) - max(level[1]))
        parts += [f"{level:.40} {_steps(list(map(percent, shares)), shares)}" for level, shares in moved[:2]]
    elif column["kind"] == "date" and column["aspect"] != "missing values":
        days = [None if spread is None else spread / _DAY for spread in column["spread"]]
        by_day = any(spread and spread > 10 for spread in days)
        dates = ["none" if each is None else moment(each, by_day=by_day) for each in column["centre"]]
        parts.append(f"median {_steps(dates, column['centre'])}")
        parts.append(f"spread {_steps(list(map(number, days)), days)} days")
    elif column["aspect"] != "missing values":
        name = "centre" if len(set(column["centre"])) > 1 else "mean"
        label = {"centre": "direction" if column["kind"] == "angle" else "median", "mean": "mean"}[name]
        parts.append(f"{label} {_steps(distinct_numbers(column[name]), column[name])}")
        parts.append(f"spread {_steps(list(map(number, column['spread'])), column['spread'])}")
        if column["aspect"] == "shape":
            parts.append("mostly in shape")
    if column["aspect"] == "missing values" or max(column["missing"]) - min(column["missing"]) > 0.05:
        parts.append(f"missing {_steps(list(map(percent, column['missing'])), column['missing'])}")
    return ", ".join(parts)


def _steps(texts: list[str], values: list[float | None]) -> str:
    if len(texts) <= _SHOWN_SAMPLES:
        return " → ".join(texts) if len(texts) == 2 else " / ".join(texts)
    ordered = sorted((value, text) for value, text in zip(values, texts, strict=True) if value is not None)
    return f"from {ordered[0][1]} to {ordered[-1][1]}" if ordered else "none"
