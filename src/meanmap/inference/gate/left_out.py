"""Columns that label rows. Their values cannot be compared, but they can still go missing or go wrong."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from meanmap.data.dates import looks_like_dates
from meanmap.data.roles import COUNTER, DATE, IDENTIFIER, is_saved_index, names_fixed_set, unfit_columns
from meanmap.data.sample import Name, Sample
from meanmap.data.summaries import evenly
from meanmap.inference.effects.checks import Check
from meanmap.inference.effects.shares import measure_shares
from meanmap.primitives.arrays import Floats

_PIECES = 10
_UNIQUE = 0.01
"""A column counts as unique if at most this share of its values repeat an earlier one."""
_LARGER_DAY, _LARGER_CLUSTER = 10, 2
"""A day or a customer may have so many times the rows of the reference's largest."""
_VALUES_SEEN = 64
_ONE_WORD, _SENTENCE = 1.2, 3.0
"""Mean numbers of words."""


def left_out_roles(reference: Sample, new: Sample) -> dict[Name, str]:
    """The role of each column that is not compared. The reference decides, so a fault cannot hide."""
    alone = unfit_columns([reference])
    roles = unfit_columns([reference, new])
    # If all of the stores are others, that is news. With patients, it is not.
    roles = {name: role for name, role in roles.items() if name in alone or not names_fixed_set(name)}
    for name, role in alone.items():
        if name not in roles and (role != IDENTIFIER or not _shares_values(reference, new, name)):
            roles[name] = role
    return {name: roles[name] for name in reference.names if name in roles}


def _shares_values(reference: Sample, new: Sample, name: Name) -> bool:
    """Whether the reference's values recur, and the new sample has some of them."""
    before, after = (sample.column(sample.position(name)).tolist() for sample in (reference, new))
    known = set(before) - {None}
    return 2 * len(known) <= len(before) and not known.isdisjoint(after)


def changed_roles(samples: Sequence[Sample], roles: Mapping[Name, str]) -> Iterator[str]:
    """A sentence on each column whose values are now of another kind, as when two were swapped."""
    reference, new = samples
    for name, role in roles.items():
        before, after = (_some_values(sample, name) for sample in (reference, new))
        if before and after and type(before[0]) is type(after[0]) and _other_kind(role, before, after):
            yield (
                f"Column {name!r} holds values such as {before[0]!r:.60} in {reference.label}, but such as"
                f" {after[0]!r:.60} in {new.label}."
            )


def _some_values(sample: Sample, name: Name) -> list[Any]:
    j = sample.position(name)
    if sample.kind(j) not in ("text", "number"):
        return []
    cells = sample.take(evenly(len(sample), _VALUES_SEEN)).on_host().column(j).tolist()
    return [cell for cell in cells if isinstance(cell, str) or (cell is not None and not np.isnan(cell))]


def _other_kind(role: str, before: list[Any], after: list[Any]) -> bool:
    if isinstance(before[0], float):
        return role != DATE and all(map(float.is_integer, before)) and not all(map(float.is_integer, after))
    if role == DATE and looks_like_dates(before) != looks_like_dates(after):
        return True
    # Sentences may grow or shrink. An identifier does not become one, nor the reverse.
    fewer, more = sorted(np.mean([len(text.split()) for text in texts]) for texts in (before, after))
    return bool(fewer < _ONE_WORD and more >= _SENTENCE)


def left_out_checks(
    samples: Sequence[Sample], roles: Mapping[Name, str], kind: str, unit_rows: float, risk: float
) -> Iterator[Check]:
    """`kind` is how the rows relate, and `unit_rows` how many of them a group or a set of copies has."""
    for name, role in roles.items():
        parts = [sample.select([name]) for sample in samples]
        cells = [part.host[:, 0] for part in parts]
        gaps = [np.isnan(each) for each in cells]
        if gaps[0].any() or gaps[1].any():
            counts = np.array([[_by_piece(each), _by_piece(np.ones(len(each)))] for each in gaps]) / unit_rows
            rows = "series" if kind == "series" else "independent"
            found = measure_shares(counts[:, :1], counts[:, 1:], rows, risk, np.full(1, np.inf))
            yield found.check(0, name, "missing values")
        before, after = (each[~gap] for each, gap in zip(cells, gaps, strict=True))
        if len(before) and len(after):
            yield from _repeat_checks(parts[1], role, before, after, risk)


def _by_piece(values: Floats) -> Floats:
    return np.bincount(np.arange(len(values)) * _PIECES // len(values), values, _PIECES).astype(np.float64)


def _repeat_checks(column: Sample, role: str, before: Floats, after: Floats, risk: float) -> Iterator[Check]:
    name, sizes = column.names[0], (len(before), len(after))
    old, now = np.unique_counts(before), np.unique_counts(after)
    most, value = (old.counts.max(), now.counts.max()), now.values[now.counts.argmax()]
    unique = len(old.values) >= (1 - _UNIQUE) * len(before)
    # The batch of a later day has one date. Dates that are still text have no order.
    later = role == DATE and (bool(column.levels) or value >= old.values[-1])
    explained = most[1] <= most[0] * (_LARGER_DAY if later else _LARGER_CLUSTER * (role == IDENTIFIER))
    if most[1] > 2 and (unique or (most[1] > sizes[1] / 2 and not explained)):
        level = column.levels[0][int(value)] if column.levels else float(value)
        if column.kind(0) == "date":
            level = str(np.datetime64(int(value), "s"))
        check = _count_check(
            name, "commonest value", most, sizes, risk, level if column.kind(0) != "key" else None
        )
        if check.values and check.values[1] > check.values[0] and check.low > 0:
            yield check
    if unique and role in (IDENTIFIER, COUNTER) and not is_saved_index(name) and len(now.values) < len(after):
        # More rows collide more often, so both samples are cut to one size. Runs keep neighbours together.
        size = min(sizes)
        repeats = tuple(size - len(np.unique(each[:size])) for each in (before, after))
        if repeats[1] > repeats[0]:
            yield _count_check(name, "duplicates", repeats, (size, size), risk)


def _count_check(
    name: Name, aspect: str, counts: Sequence[int], sizes: Sequence[int], risk: float, level: object = None
) -> Check:
    events, totals = (np.reshape(each, (2, 1, 1)).astype(np.float64) for each in (counts, sizes))
    return measure_shares(events, totals, "independent", risk).check(0, name, aspect, level)
