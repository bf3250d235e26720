"""A beam search for the rule, of a few conditions, whose rows are most unevenly shared by the samples.

A rule's worth is the log likelihood ratio of its 2 × 2 table, less the cost of naming it among all rules.
So a condition joins a rule only if it adds more than the search would find by chance.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meanmap.inference.where.conditions import Conditions
from meanmap.primitives.arrays import Floats, Ints

MOST_CONDITIONS = 3
_BEAM = 8
_ROWS_A_PLACE, _MOST_PLACES = 100, 128
"""A fault in one place, such as a carrier at an airport, need not show in any one condition. So the largest
places stay in the beam whatever their worth: more of them where there are more rows."""
_CLEAR = 7.0
"""A rule of this worth has a p-value near 0.001 or below."""
_CATEGORY_COST, _CATEGORY_SHARE = 4.0, 0.08
"""A clear rule may pay this much, and this share of its worth, to name one more category."""


@dataclass(frozen=True)
class Rule:
    sample: int
    """The one that is set against all others."""
    conditions: tuple[int, ...] = ()
    worth: float = -math.inf


class RuleSearch:
    """Among these `rows` of `conditions`."""

    def __init__(self, conditions: Conditions, owners: Ints, weights: Floats | None, rows: Ints) -> None:
        self.conditions, self.owners, self.weights, self.rows = conditions, owners, weights, rows
        samples = int(owners.max()) + 1
        self.sizes = np.bincount(owners[rows], None if weights is None else weights[rows], samples)
        self.samples = range(samples if samples > 2 else 1)
        self._met: dict[tuple[int, ...], Ints] = {(): rows}
        self._tables: dict[tuple[int, tuple[int, ...]], Floats] = {}

    def best(self) -> Rule:
        beam = places = [Rule(sample) for sample in self.samples]
        best = beam[0]
        for length in range(MOST_CONDITIONS):
            longer = _distinct(rule for shorter in _distinct(beam + places) for rule in self._longer(shorter))
            beam = sorted(longer, key=self._appeal, reverse=True)[:_BEAM]
            best = max([best, *beam[:1]], key=self._appeal)
            places = self._largest_places(places) if length + 1 < MOST_CONDITIONS else []
        return self._refined(best) if best.worth > -_CLEAR else best

    def meet(self, conditions: tuple[int, ...]) -> Ints:
        """The rows that meet them all."""
        if conditions not in self._met:
            self._met[conditions] = self.conditions.meet(conditions[-1], self.meet(conditions[:-1]))
        return self._met[conditions]

    def cost(self, conditions: tuple[int, ...], more: int = 0) -> float:
        """−log of a rule's share of all rules, but for the costs of `more` conditions yet to be chosen."""
        choices = MOST_CONDITIONS * len(self.samples) / math.factorial(len(conditions) + more)
        return math.log(choices) + sum(float(self.conditions.cost[each]) for each in conditions)

    def _table(self, rule: Rule) -> Floats:
        """For `rule` with each further condition: its rows, and its worth."""
        if (key := (rule.sample, rule.conditions)) not in self._tables:
            rows, total = self.meet(rule.conditions), self.sizes.sum()
            own = self.owners[rows] == rule.sample
            ours, theirs = (self.conditions.counts(rows[side], self.weights) for side in (own, ~own))
            before = len(rows) if self.weights is None else self.weights[rows].sum()
            # Most rows are no segment, and their opposite says the same.
            both = ours + theirs
            new = np.flatnonzero((both > 0) & (both < before * (1 - 1e-9)) & (both <= total / 2))
            worth = np.full(len(both), -np.inf)
            worth[new] = _log_likelihood_ratio(ours[new], theirs[new], self.sizes[rule.sample], total)
            self._tables[key] = np.array([both, worth - self.conditions.cost - self.cost(rule.conditions, 1)])
        return self._tables[key]

    def _longer(self, rule: Rule) -> Iterator[Rule]:
        """`rule` with one more condition: the best of each of the best columns."""
        worth, edges = self._table(rule)[1], self.conditions.edges
        tops = np.maximum.reduceat(worth, edges[:-1])
        for column in np.argsort(-tops, kind="stable")[:_BEAM].tolist():
            if tops[column] > -np.inf:
                index = int(edges[column] + worth[edges[column] : edges[column + 1]].argmax())
                yield Rule(rule.sample, (*rule.conditions, index), float(tops[column]))

    def _largest_places(self, rules: Sequence[Rule]) -> list[Rule]:
        """`rules` with one more category, where that leaves most rows."""
        most, categories = min(len(self.rows) // _ROWS_A_PLACE, _MOST_PLACES), self.conditions.categories
        if not rules or not len(categories):
            return []
        rows, worth = np.stack([self._table(rule)[:, categories] for rule in rules], axis=1)
        # Each pair comes in both orders.
        largest = np.argsort(-np.where(worth > -np.inf, rows, 0), axis=None, kind="stable")[: 2 * most]
        found = zip(*np.unravel_index(largest, rows.shape), strict=True)
        return _distinct(
            Rule(rules[i].sample, (*rules[i].conditions, int(categories[j])))
            for i, j in found
            if worth[i, j] > -np.inf
        )[:most]

    def _refined(self, rule: Rule) -> Rule:
        """Each condition chosen again, or dropped, now that the others are known."""
        for condition in rule.conditions:
            rest = tuple(each for each in rule.conditions if each != condition)[: MOST_CONDITIONS - 1]
            shorter = [Rule(rule.sample, rest[:k]) for k in range(len(rest) + 1)]
            rule = max(
                [rule, *(longer for each in shorter for longer in self._longer(each))], key=self._appeal
            )
        return rule

    def _appeal(self, rule: Rule) -> float:
        """Of rules with nearly equal evidence, that which names rare categories says best where to look."""
        if rule.worth < _CLEAR:
            return rule.worth
        named = len(self._rare.intersection(rule.conditions))
        return rule.worth + named * (_CATEGORY_COST + _CATEGORY_SHARE * rule.worth)

    @cached_property
    def _rare(self) -> set[int]:
        categories = self.conditions.categories
        return set(categories[self._table(Rule(0))[0, categories] <= self.sizes.sum() / 2].tolist())


def _distinct(rules: Iterable[Rule]) -> list[Rule]:
    """Two orders of the same conditions are one rule."""
    return list({(rule.sample, frozenset(rule.conditions)): rule for rule in rules}.values())


def _log_likelihood_ratio(own: Floats, others: Floats, all_own: float, total: float) -> Floats:
    """Half the G statistic of each 2 × 2 table."""
    inside, all_others = own + others, total - all_own
    cells = _x_log_x(np.array([own, others, all_own - own, all_others - others, inside, total - inside]))
    margins = _x_log_x(np.array([all_own, all_others, total], np.float64)) @ [1, 1, -1]
    return np.asarray(np.array([1.0, 1, 1, 1, -1, -1]) @ cells - margins)


def _x_log_x(values: Floats) -> Floats:
    return np.asarray(values * np.log(np.maximum(values, 1e-300)))
