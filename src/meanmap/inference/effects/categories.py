"""Changes in a column of categories, and in the values that recur in a column of numbers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanmap.data.sample import Name, Sample
from meanmap.inference.effects.bins import means_and_errors
from meanmap.inference.effects.checks import Bounds, Check, least_error, length_bounds
from meanmap.inference.effects.shares import LEAST_SPREAD, measure_shares, share_change
from meanmap.kernels.delta import comparable
from meanmap.primitives.arrays import Floats, Ints

_RARE_ROWS = (5, 30)
"""A level counts as having so many rows at least, among a few levels and among many. Dividing by the noisy
shares of rarer ones would add a bias that no correction removes."""
_RIVAL_VALUES = 100
"""About so many values could have been the commonest by chance."""
_SINGLE_LEVELS = 16
"""So many of the levels that moved most get bounds of their own."""


@dataclass(frozen=True)
class Levels:
    """A code for each cell of a column of categories. A gap has the last one."""

    levels: Sequence[Any]
    codes: Ints
    """For each level and then for a gap. Equal objects share one."""

    @classmethod
    def of(cls, rows: Sample, j: int) -> Levels:
        levels = rows.levels[j]
        places = np.arange(len(levels), dtype=float)[:, None]
        every = Sample(places, (rows.names[j],), levels={0: levels}, kinds={0: rows.kind(j)})
        return cls(levels.tolist(), np.append(comparable(every).host[:, 0], len(levels)).astype(np.intp))

    def __call__(self, values: Floats) -> Ints:
        return self.codes[np.fmin(values, len(self.levels)).astype(np.intp)]


def level_checks(
    name: Name, levels: Sequence[Any], counts: Floats, kind: str, risk: float
) -> Iterator[Check]:
    """Of the shares among the values that are present. `counts` is (samples, levels, bins)."""
    used = np.flatnonzero(counts.any(axis=(0, 2)))
    counts = counts[:, used]
    present, totals = counts.sum(axis=1, keepdims=True), counts.sum(axis=2)
    if len(used) < 2:
        return
    shares = totals / totals.sum(axis=1, keepdims=True)
    if len(used) == 2:
        rarer = int(np.argmin(shares[0]))
        flag = measure_shares(counts[:, [rarer]], present, kind, risk)
        yield flag.check(0, name, "shares", levels[used[rarer]])
        return
    # The level that names the change is one that many rows have, not one that the reference lacks by chance.
    moved = int(np.argmax((shares[1] - shares[0]) ** 2 / np.sqrt(shares.sum(axis=0))))
    before, after = shares[:, moved].tolist()
    yield Check((name,), "shares", *_all_levels(counts, risk), (before, after), levels[used[moved]])
    leading = np.argsort(-abs(share_change(*shares)))[:_SINGLE_LEVELS]
    single = measure_shares(counts[:, leading], present, kind, risk / len(used))
    # Among many levels one always looks doubtful, so a level counts alone only once it has surely moved.
    if single.evident[best := int(np.argmax(single.low))]:
        yield single.check(best, name, "shares", levels[used[leading[best]]])
    # With weights, a single row counts as about 1 or less.
    if (once := (totals * (totals < 1.5)).sum(axis=1) / totals.sum(axis=1))[0] > 0.5:
        # Whatever took their place would look just the same.
        yield Check((name,), "unique values", 0.0, 0.0, math.inf, (float(once[0]), float(once[1])))


def _all_levels(counts: Floats, fail_risk: float) -> Bounds:
    """The largest shift that any numbering of the levels would show: √Σ (q − p)²/p, for shares p and q."""
    sizes = counts.sum(axis=(1, 2))
    shares, errors = means_and_errors(counts, counts.sum(axis=1, keepdims=True))
    gaps = shares[1] - shares[0]
    rare = np.maximum(np.clip(len(gaps) / 5, *_RARE_ROWS) / sizes.min(), LEAST_SPREAD**2 * abs(gaps))
    variances = np.maximum(shares[0], rare)
    # The reference's share is also the divisor, so its error counts twice.
    slope = 1 + (shares[0] > rare) * gaps / (2 * variances)
    errors = (errors[1] - errors[0] * slope[:, None]) / np.sqrt(variances)[:, None]
    return length_bounds(gaps / np.sqrt(variances), errors, float(least_error(sizes)), fail_risk)


def new_levels(counts: Floats) -> tuple[Floats, int]:
    """(samples, bins): the rows whose level is unknown, and the commonest such level of the new sample.

    A bin of the reference has levels that its other bins lack, too. Only an excess over that is news.
    """
    holders = np.count_nonzero(counts[0], axis=1)
    unknown = np.stack([counts[0, holders == 1].sum(axis=0), counts[1, holders == 0].sum(axis=0)])
    return unknown, int(np.argmax(counts[1].sum(axis=1) * (holders == 0)))


def commonest_check(
    name: Name, levels: Sequence[Any], counts: Floats, kind: str, risk: float
) -> Iterator[Check]:
    """Of the share that each sample's commonest value has, which a default or a stuck sensor raises.

    Which value that is does not count, so that a small shift of tied values stays a small change.
    """
    first, second = counts[:, :-1].sum(axis=2).argmax(axis=1).tolist()
    events = np.stack([counts[0, [first]], counts[1, [second]]])
    found = measure_shares(events, counts.sum(axis=1, keepdims=True), kind, risk / _RIVAL_VALUES)
    if found.evident[0]:
        before, after = found.values[:, 0]
        yield found.check(0, name, "commonest value", levels[second if after > before else first])
