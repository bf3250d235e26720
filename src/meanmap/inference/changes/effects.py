"""What differs between the rows before a change and those after it, on the gate's scale."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from meanmap.data.sample import Name, Sample
from meanmap.inference.changes.features import standardised
from meanmap.inference.effects.checks import RISK, Check, critical_value
from meanmap.inference.effects.columns import column_changes

_RELATED_COLUMNS = 64
_RELATED_ROWS = 8


def checks_by_column(before: Sample, after: Sample) -> dict[Name, Check]:
    """Each column's own change, or that of its relation to another where that alone is sure or is larger."""
    checks = column_changes(before, after)
    for relation in _relations(before, after):
        if relation.low > max(checks[name].change * (checks[name].low > 0) for name in relation.columns):
            checks |= dict.fromkeys(relation.columns, relation)
    return checks


def by_vector(checks: Iterable[tuple[Name, Check]], rows: Sample) -> dict[Name, Check]:
    """With the first check of each column of vectors standing for all its parts."""
    first: dict[Name, Check] = {}
    for name, check in checks:
        if (vector := rows.vectors.get(rows.position(name))) is not None:
            name, check = vector, replace(check, columns=(vector,), values=None)
        first.setdefault(name, check)
    return first


def _relations(before: Sample, after: Sample) -> list[Check]:
    """The correlations that surely changed, the weakest first. The measure is the change in arcsin r."""
    numeric = [j for j in range(before.width) if j not in before.kinds][:_RELATED_COLUMNS]
    if len(numeric) < 2 or min(len(before), len(after)) < _RELATED_ROWS:
        return []
    correlations = np.array([_correlations(each.host[:, numeric]) for each in (before, after)])
    changes = abs(np.diff(np.arcsin(correlations), axis=0)[0])
    pairs = np.triu_indices(len(numeric), 1)
    error = np.sqrt(1 / (len(before) - 3) + 1 / (len(after) - 3))
    margin = error * critical_value(min(len(before), len(after)), RISK / 2 / len(pairs[0]))
    relations = [
        Check(
            (before.names[numeric[a]], before.names[numeric[b]]),
            "relation",
            float(changes[a, b]),
            float(changes[a, b] - margin),
            float(changes[a, b] + margin),
            (float(correlations[0, a, b]), float(correlations[1, a, b])),
        )
        for a, b in zip(*pairs, strict=True)
        if changes[a, b] > margin
    ]
    return sorted(relations, key=lambda check: check.change)


def _correlations(values: np.ndarray) -> np.ndarray:
    """With each column held within its central 98%, and a gap taken for its median."""
    ordered, counts = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    places = (np.array([[0.01], [0.5], [0.99]]) * np.maximum(counts - 1, 0)).round().astype(np.intp)
    low, middle, high = np.nan_to_num(np.take_along_axis(ordered, places, axis=0)) / 2
    offsets = np.nan_to_num(np.clip(values / 2, low, high) - middle) / np.where(
        high > low, high - low, np.inf
    )
    scores = standardised(offsets)
    return np.asarray(np.clip(scores.T @ scores / len(scores), -1, 1))
