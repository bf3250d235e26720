"""A beam search for the rule, of a few conditions, whose rows are most unevenly shared by the samples.

A rule's worth is the log likelihood ratio of its 2 × 2 table, less the cost of naming it among all rules.
So a condition joins a rule only if it adds more than the search would find by chance.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from meanmap.inference.where.conditions import Conditions
from meanmap.primitives.arrays import Floats, Ints

MOST_CONDITIONS = 3
_BEAM = 8
_SMALLER_FIRST = 1e-3
"""A condition and its opposite tell the samples apart equally well. The one with fewer rows says more."""


@dataclass(frozen=True)
class Rule:
    sample: int
    """The one that is set against all others."""
    conditions: tuple[int, ...] = ()
    worth: float = -math.inf


class RuleSearch:
    """Among the `rows` of `conditions`, which belong to `owners`."""

    def __init__(self, conditions: Conditions, owners: Ints, weights: Floats | None, rows: Ints) -> None:
        self.conditions, self.owners, self.weights, self.rows = conditions, owners, weights, rows
        samples = int(owners.max()) + 1
        self.sizes = np.bincount(owners[rows], None if weights is None else weights[rows], samples)
        self.samples = range(samples if samples > 2 else 1)
        self.columns = np.flatnonzero(np.diff(conditions.column, prepend=-1))
        """Where each column's conditions start."""

    def best(self) -> Rule:
        beam = [Rule(sample) for sample in self.samples]
        best = beam[0]
        for _ in range(MOST_CONDITIONS):
            # Two orders of the same conditions are one rule.
            longer = {
                (rule.sample, frozenset(rule.conditions)): rule
                for shorter in beam
                for rule in self._extended(shorter, _BEAM)
            }
            beam = sorted(longer.values(), key=_worth, reverse=True)[:_BEAM]
            best = max([best, *beam[:1]], key=_worth)
        return self._refined(best) if len(best.conditions) > 1 and best.worth > 0 else best

    def _refined(self, rule: Rule) -> Rule:
        """Each condition chosen again, or dropped, now that the others are known."""
        for condition in rule.conditions:
            rest = tuple(each for each in rule.conditions if each != condition)
            shorter = [self._extended(Rule(rule.sample, rest[:k]), 1) for k in range(len(rest) + 1)]
            rule = max([rule, *(each for found in shorter for each in found)], key=_worth)
        return rule

    def meet(self, rule: Rule, rows: Ints) -> Ints:
        for condition in rule.conditions:
            rows = self.conditions.meet(condition, rows)
        return rows

    def cost(self, conditions: tuple[int, ...], more: int = 0) -> float:
        """−log of a rule's share of all rules, but for the costs of `more` conditions yet to be chosen."""
        orders = math.factorial(len(conditions) + more)
        choices = MOST_CONDITIONS * len(self.samples) / orders
        return math.log(choices) + float(self.conditions.cost[list(conditions)].sum())

    def _extended(self, rule: Rule, most: int) -> Iterator[Rule]:
        """`rule` with one more condition: the best of each of the `most` best columns."""
        rows = self.meet(rule, self.rows)
        own = self.owners[rows] == rule.sample
        inside = [self.conditions.counts(rows[side], self.weights) for side in (own, ~own)]
        sizes = self.sizes[rule.sample], self.sizes.sum() - self.sizes[rule.sample]
        both = inside[0] + inside[1]
        worth = _log_likelihood_ratio(*inside, *sizes) - self.conditions.cost
        worth -= self.cost(rule.conditions, 1) + _SMALLER_FIRST * both / max(sum(sizes), 1)
        # A condition that all the rows meet, or none, makes no new rule.
        total = len(rows) if self.weights is None else self.weights[rows].sum()
        worth[(both <= 0) | (both >= total * (1 - 1e-9))] = -np.inf
        ends = [*self.columns[1:], len(worth)]
        for column in np.argsort(-np.maximum.reduceat(worth, self.columns), kind="stable")[:most]:
            index = int(self.columns[column] + worth[self.columns[column] : ends[column]].argmax())
            if worth[index] > -np.inf:
                yield Rule(rule.sample, (*rule.conditions, index), float(worth[index]))


def _worth(rule: Rule) -> float:
    return rule.worth


def _log_likelihood_ratio(own: Floats, others: Floats, all_own: float, all_others: float) -> Floats:
    """Half the G statistic of each 2 × 2 table."""
    inside, total = own + others, all_own + all_others
    cells = _x_log_x(np.array([own, others, all_own - own, all_others - others, inside, total - inside]))
    margins = _x_log_x(np.array([all_own, all_others, total], np.float64)) @ [1, 1, -1]
    return np.asarray(np.array([1.0, 1, 1, 1, -1, -1]) @ cells - margins)


def _x_log_x(values: Floats) -> Floats:
    return np.asarray(values * np.log(np.maximum(values, 1e-300)))
