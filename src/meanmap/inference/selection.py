"""Columns that tell of a target and do not repeat each other, by forward steps of the HSIC Lasso.

The target's centred Gram matrix is regressed on those of the columns, whose inner products are their HSIC.
"""

from typing import Any

import numpy as np

from meanmap.data.convert import as_sample
from meanmap.data.sample import Name, Sample
from meanmap.data.ties import recurring_whole_numbers
from meanmap.engine.threads import using_workers
from meanmap.inference.column_hsic import column_hsic, whole_columns
from meanmap.inference.screen.api import screen
from meanmap.kernels.automatic import Automatic
from meanmap.primitives.arrays import Floats, Ints

_ROWS = 4096
"""Redundancy is judged on so many rows. Relevance, which picks the candidates, is judged on all."""
_CANDIDATES, _LEAST_CANDIDATES = 10, 200
"""For each column to choose, and in all."""
_REDUNDANT = 0.02
"""A column is a copy of those chosen if they leave less than this share of its Gram matrix."""


def relevance(table: Sample, target: Any, workers: int = -1) -> tuple[tuple[Name, ...], Floats, Floats]:
    """The columns, with one name for a column of vectors, and the screen's effect and p-value of each."""
    names = whole_columns(table)
    found = screen(table, target, workers=workers).columns
    effects = np.array([found[name].effect if name in found else 0.0 for name in names])
    return names, effects, np.array([found[name].pvalue if name in found else 1.0 for name in names])


def select_columns(table: Sample, target: Any, count: int, workers: int = -1) -> tuple[Ints, Floats, Floats]:
    """The positions of `count` columns, in the order chosen, and each column's effect and p-value."""
    names, effects, pvalues = relevance(table, target, workers)
    ranked = np.lexsort([pvalues, -effects])
    candidates = ranked[pvalues[ranked] < 1][: max(_CANDIDATES * count, _LEAST_CANDIDATES)]
    chosen: list[int] = []
    if len(candidates):
        outcome = as_sample(target, "the target")
        known = np.flatnonzero(~outcome.rows_where(np.isnan))
        rows = np.sort(np.random.default_rng(0).permutation(known)[:_ROWS])
        some = table.take(rows)
        variables = [*(some.select([names[j]]).on_host() for j in candidates), _both_ways(outcome.take(rows))]
        with using_workers(workers):
            kernels = [Automatic().adapt(variable) for variable in variables]
            matrix, _ = column_hsic(kernels, variables, unbiased=True, normalize=True)
        chosen = candidates[_forward_steps(matrix, count)].tolist()
    return np.array(list(dict.fromkeys([*chosen, *ranked.tolist()]))[:count]), effects, pvalues


def _both_ways(target: Sample) -> Sample:
    """Whole numbers that recur may be classes or counts, so the kernel sees them as both."""
    if target.width > 1 or target.levels or not recurring_whole_numbers(target.host)[0]:
        return target
    return as_sample(
        {"count": target.host[:, 0], "class": np.char.add("class ", target.host[:, 0].astype(str))}
    )


def _forward_steps(matrix: Floats, count: int) -> list[int]:
    """Each step takes the column that explains most of what is left of the last one, which is the target."""
    left, chosen = matrix.copy(), []
    for _ in range(count):
        own = left.diagonal()[:-1]
        gains = np.where(own > _REDUNDANT, left[-1, :-1] / np.sqrt(own.clip(_REDUNDANT)), -np.inf)
        if gains[best := int(gains.argmax())] == -np.inf:
            break
        chosen.append(best)
        left -= np.outer(left[best], left[best]) / left[best, best]
    return chosen
