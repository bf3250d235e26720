"""Rules that pick out rows of which one sample has far more, or fewer, than the others.

For independent rows, Fisher's exact test is multiplied by the number of rules that could have been chosen.
Other rows do not follow that law. There, a rule is found on one half of the groups or of the series, and
tested on the other half under the test's own null.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from meanmap.data.sample import Name, Sample
from meanmap.engine.pages import sum_rows
from meanmap.inference.where.compared import Compared
from meanmap.inference.where.conditions import Condition, Conditions
from meanmap.inference.where.rules import Rule, RuleSearch
from meanmap.kernels.custom import Precomputed
from meanmap.primitives.arrays import Floats, Ints

MOST_SEGMENTS = 3
_SEARCHED_CELLS, _LEAST_SEARCHED_ROWS, _MOST_SEARCHED_ROWS = 2**21, 2**12, 2**17
_SLACK = 3.0
"""A test may still find evidence in a rule whose worth is this far below 0."""
_SAME_ROWS = 0.5
"""A rule adds nothing if an earlier one has this share of its rows."""

Found = tuple[float, tuple[Condition, ...]]
"""A p-value, and its rule."""


@dataclass(frozen=True)
class Segment:
    """The rows that meet a rule."""

    rule: str
    """In words, such as "carrier = B6 and distance > 2,600"."""
    shares: tuple[float, ...]
    """Of each sample's rows."""
    pvalue: float
    """It allows for the search among all rules."""
    conditions: tuple[Condition, ...] = field(repr=False)
    """Each with `column`, `operator` and `value`."""

    @property
    def columns(self) -> tuple[Name, ...]:
        return tuple(dict.fromkeys(condition.column for condition in self.conditions))


def searched_columns(compared: Compared) -> list[Name]:
    """One entry of a vector, a graph or a row number would tell the reader nothing."""
    rows = compared.rows
    if isinstance(compared.kernel, Precomputed):
        return []
    return [name for j, name in enumerate(rows.names) if rows.kind(j) != "object" and j not in rows.vectors]


def find_segments(compared: Compared, most: int = MOST_SEGMENTS) -> tuple[Segment, ...]:
    """Those with evidence at the test's level, strongest first."""
    if not (names := searched_columns(compared)):
        return ()
    count = int(np.clip(_SEARCHED_CELLS // len(names), _LEAST_SEARCHED_ROWS, _MOST_SEARCHED_ROWS))
    chosen, weights = compared.some_rows(count, "segments"), compared.balancing_weights()
    rows = compared.rows.select(names).take(chosen).on_host()
    if compared.structure.kind == "independent" and weights is None:
        found = _by_exact_test(rows, compared.owners[chosen], compared.options.alpha)
    else:
        found = _on_held_out_rows(compared, chosen, rows, weights)
    return tuple(
        Segment(" and ".join(map(str, rule)), _shares(compared, rule), pvalue, rule)
        for pvalue, rule in islice(found, most)
    )


def _rules(rows: Sample, owners: Ints, weights: Floats | None) -> Iterator[tuple[RuleSearch, Rule]]:
    """The best rule, then the best among the rows that it leaves, and so on, while they show promise."""
    conditions, left = Conditions.of(rows), np.arange(len(rows))
    for _ in range(MOST_SEGMENTS if len(conditions.cost) else 0):
        search = RuleSearch(conditions, owners, weights, left)
        if (rule := search.best()).worth < -_SLACK:
            return
        yield search, rule
        left = np.setdiff1d(left, search.meet(rule.conditions), assume_unique=True)


def _spelled(search: RuleSearch, rule: Rule) -> tuple[Condition, ...]:
    """Single values first, as they name the place, and the ranges say what happened there."""
    conditions = map(search.conditions.condition, sorted(rule.conditions))
    return tuple(sorted(conditions, key=lambda condition: condition.operator != "="))


def _by_exact_test(rows: Sample, owners: Ints, alpha: float) -> Iterator[Found]:
    pvalue = 0.0
    for search, rule in _rules(rows, owners, None):
        # A later rule must stand out among all rows, and also among those that the earlier ones left.
        for among in (search, RuleSearch(search.conditions, owners, None, np.arange(len(rows)))):
            own, inside = (owners[among.meet(each)] == rule.sample for each in ((), rule.conditions))
            tail = _log_hypergeometric_tail(int(inside.sum()), len(inside), int(own.sum()), len(own))
            pvalue = max(pvalue, math.exp(min(math.log(2) + tail + search.cost(rule.conditions), 0)))
        if pvalue > alpha:
            return
        yield max(pvalue, float(np.finfo(float).tiny)), _spelled(search, rule)


def _log_hypergeometric_tail(hits: int, drawn: int, marked: int, total: int) -> float:
    """The log chance of so many marked rows among those drawn, or of a count still farther from its mean."""
    if hits * total < drawn * marked:
        hits, marked = drawn - hits, total - marked
    first = _log_choose(marked, hits) + _log_choose(total - marked, drawn - hits) - _log_choose(total, drawn)
    k = np.arange(hits, min(drawn, marked), dtype=np.float64)
    ratios = (marked - k) * (drawn - k) / ((k + 1) * (total - marked - drawn + k + 1))
    return first + math.log1p(float(np.cumprod(ratios).sum()))


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _on_held_out_rows(
    compared: Compared, chosen: Ints, rows: Sample, weights: Floats | None
) -> Iterator[Found]:
    halves, owners = compared.folds(2)[chosen], compared.owners[chosen]
    if len(np.unique(2 * owners + halves)) < 2 * len(compared.sizes):
        return

    def tested(half: int) -> Iterator[Found]:
        """In a fixed order until one fails, which needs no adjustment but for the two halves."""
        seen, unseen, pvalue = np.flatnonzero(halves == half), np.flatnonzero(halves != half), 0.0
        for found in _rules(
            rows.take(seen), owners[seen], None if weights is None else weights[chosen[seen]]
        ):
            met = _meets(rule := _spelled(*found), rows)[unseen, None].astype(np.float64)
            pvalue = max(pvalue, 2 * float(compared.test_means(chosen[unseen], met)[0]))
            if pvalue > compared.options.alpha:
                return
            yield pvalue, rule

    covered = np.zeros(len(rows), bool)
    for pvalue, rule in heapq.merge(tested(0), tested(1), key=lambda found: found[0]):
        if covered[met := _meets(rule, rows)].mean() < _SAME_ROWS:
            covered |= met
            yield pvalue, rule


def _meets(rule: tuple[Condition, ...], rows: Sample) -> NDArray[np.bool_]:
    return np.asarray(np.all([condition.holds(rows) for condition in rule], axis=0))


def _shares(compared: Compared, rule: tuple[Condition, ...]) -> tuple[float, ...]:
    samples, owners, weights = len(compared.sizes), compared.owners, compared.weights

    def count(page: list[Sample], owners: Ints, weights: Floats | None) -> list[Floats]:
        met = _meets(rule, page[0])
        return [np.bincount(owners, met if weights is None else met * weights, samples).astype(np.float64)]

    read = compared.rows.select(dict.fromkeys(condition.column for condition in rule))
    return tuple((sum_rows(count, [read], 1.0, owners, weights)[0] / np.bincount(owners, weights)).tolist())
