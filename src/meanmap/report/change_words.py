"""What happened to a column between samples, in its own units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanmap.report.words import (
    cell_text,
    column_label,
    distinct_numbers,
    moment,
    number,
    percent,
    series,
    shortened,
    steps,
)

_DAY = 86_400
_LISTED_SAMPLES = 4
_NOTABLE_GAPS = 0.05


@dataclass(frozen=True)
class Measure:
    """One measure of a column, for each sample."""

    name: str
    """In a table, such as "median"."""
    subject: str
    """In a sentence, such as "the median of price"."""
    values: Sequence[float]
    texts: Sequence[str]

    def _ends(self) -> list[int]:
        """All samples if they are few, or else the lowest and the highest."""
        if len(self.values) <= _LISTED_SAMPLES or np.isnan(self.values).all():
            return list(range(len(self.values)))[:_LISTED_SAMPLES]
        return [int(np.nanargmin(self.values)), int(np.nanargmax(self.values))]

    def cell(self) -> str:
        texts = [self.texts[i] for i in self._ends()]
        if len(self.values) > _LISTED_SAMPLES:
            return f"{self.name} from {texts[0]} to {texts[-1]}"
        return f"{self.name} {steps(texts) if len(texts) == 2 else ' / '.join(texts)}"

    def sentence(self, labels: Sequence[str]) -> str:
        parts = [f"{self.texts[i]} in {labels[i]}" for i in self._ends()]
        if len(self.values) > _LISTED_SAMPLES:
            return f"{self.subject} runs from {parts[0]} to {parts[-1]}"
        return f"{self.subject} is {series(parts)}"


def change_cell(column: Any, *, clear: bool) -> str:
    """Without `clear` evidence, the aspect in which a change looks largest is only noise."""
    if column.kind == "vector":
        return "a column of vectors"
    cells = [measure.cell() for measure in _measures(column)]
    return ", ".join([*cells, "mostly in shape"] if clear and column.aspect == "shape" else cells)


def change_sentence(column: Any, labels: Sequence[str]) -> str:
    """On the measure that shows the change best."""
    name, measures = column_label(column.name), _measures(column)
    if column.kind == "vector":
        return f"The clearest change is in the vectors of {name}."
    if not measures:
        return f"The clearest change is in {name}."
    leading = {"spread": "spread", "missing values": "missing"}.get(column.aspect)
    measure = next((each for each in measures if each.name == leading), measures[0])
    if column.aspect == "shape" or len(set(measure.texts)) == 1:
        return f"The clearest change is in the shape of {name}, more than in its centre or spread."
    return f"The clearest change: {measure.sentence(labels)}."


def share_sentence(subject: str, shares: Sequence[float], labels: Sequence[str]) -> str:
    return _shares("", subject, shares).sentence(labels)


def _measures(column: Any) -> list[Measure]:
    name = column_label(column.name)
    measures = []
    if column.aspect == "far values":
        measures.append(_far_values(column, name))
    if column.shares and (column.aspect == "shares" or not column.centre):
        moved = sorted(column.shares.items(), key=lambda level: min(level[1]) - max(level[1]))
        for level, shares in moved[:2]:
            text = shortened(cell_text(level), 40)
            cell = text if isinstance(level, str) else f"value {text}:"
            measures.append(_shares(cell, f"the share of rows with {name} = {text}", shares))
    elif column.centre and column.aspect != "missing values":
        measures += _dates(column, name) if column.kind == "date" else _numbers(column, name)
    if column.aspect == "missing values" or np.ptp(column.missing) > _NOTABLE_GAPS:
        measures.append(_shares("missing", f"the share of rows that lack {name}", column.missing))
    return measures


def _shares(name: str, subject: str, shares: Sequence[float]) -> Measure:
    return Measure(name, subject, shares, [percent(share) for share in shares])


def _far_values(column: Any, name: str) -> Measure:
    low, high = column.usual
    side, end = ("<=", low) if np.isfinite(low) else (">=", high)
    where = f"{side} {moment(end) if column.kind == 'date' else number(end)}"
    return _shares(f"values {where}:", f"the share of rows with {name} {where}", column.far)


def _numbers(column: Any, name: str) -> list[Measure]:
    word, centres = "direction" if column.kind == "angle" else "median", column.centre
    if len(set(centres)) == 1:
        word, centres = "mean", column.mean
    return [
        Measure(word, f"the {word} of {name}", centres, distinct_numbers(centres)),
        Measure("spread", f"the spread of {name}", column.spread, [number(each) for each in column.spread]),
    ]


def _dates(column: Any, name: str) -> list[Measure]:
    days = [spread / _DAY for spread in column.spread]
    by_day = any(each > 10 for each in days)
    dates = ["none" if np.isnan(each) else moment(each, by_day=by_day) for each in column.centre]
    return [
        Measure("median", f"the median of {name}", column.centre, dates),
        Measure("spread", f"the spread of {name}", days, [f"{number(each)} days" for each in days]),
    ]
