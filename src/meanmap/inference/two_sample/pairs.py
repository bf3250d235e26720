"""Each pair of several samples, with p-values that are adjusted for all pairs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np

from meanmap.engine.pages import over_items
from meanmap.engine.threads import using_workers
from meanmap.inference.pipeline import run
from meanmap.inference.results import TestResult
from meanmap.inference.two_sample.comparison import Comparison
from meanmap.inference.two_sample.inputs import Pooled
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel
from meanmap.options import MOST_RESAMPLES, Options
from meanmap.primitives.arrays import Floats

_REACH = 0.04
"""A pair that no draw reaches gets enough draws for an adjusted p-value this small."""


@dataclass(frozen=True)
class Pair:
    """Two samples, tested on their own."""

    labels: tuple[str, str]
    pvalue: float
    """Adjusted for all pairs, by Holm's method."""
    unadjusted: float
    effect: float
    statistic: float


@dataclass(frozen=True)
class Pairs(Mapping[tuple[Any, Any], Pair]):
    """A record for each pair of levels, strongest first, which is found under either order of the two."""

    records: dict[tuple[Any, Any], Pair]

    def __getitem__(self, key: tuple[Any, Any]) -> Pair:
        mirrored = key[::-1] if isinstance(key, tuple) else key
        return self.records[mirrored if mirrored in self.records else key]

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return iter(self.records)

    def __len__(self) -> int:
        return len(self.records)

    def __repr__(self) -> str:
        return repr(self.records)


def every_pair(pooled: Pooled, kernel: Kernel | None, options: Options, keys: Sequence[Any]) -> Pairs:
    """With no `kernel`, each pair has its own search. Its order and draws depend on its `keys` alone."""
    if len(set(keys)) < len(keys):
        keys = range(len(keys))
    numeric, labels = all(isinstance(key, Real) for key in keys), pooled.labels
    order = sorted(range(len(keys)), key=lambda i: keys[i] if numeric else str(keys[i]))
    pairs = list(combinations(order, 2))
    enough = min(math.ceil(len(pairs) / _REACH), MOST_RESAMPLES)
    # A second test of most pairs would cost more than a few more draws for all.
    draws = max(options.n_resamples, enough * (enough <= 4 * options.n_resamples))

    def examine(pair: tuple[int, int]) -> tuple[float, float, float]:
        first, second = options.stream(repr([str(keys[i]) for i in pair])).integers(2**32, size=2).tolist()
        rows = pooled.only(pair)

        def test(seed: int, count: int) -> TestResult:
            own = replace(options, seed=seed, n_resamples=count)
            return run(Comparison(rows, kernel or Automatic(), kernel is None, own))

        result = test(first, draws)
        pvalue = result.pvalue
        # Below the floor of the first draws, only the second can reject, so the lesser p-value is valid.
        if enough > draws + 1 and pvalue == 1 / (draws + 1):
            pvalue = min(pvalue, test(second, enough).pvalue)
        return pvalue, result.effect, result.statistic

    with using_workers(options.workers):
        found = np.array(list(over_items(examine, pairs, 1e8 * len(pairs), [pooled.rows])))
    adjusted = holm(found[:, 0])
    records = {}
    for index in np.lexsort([-found[:, 1], adjusted]):
        a, b = pairs[index]
        records[keys[a], keys[b]] = Pair(
            (labels[a], labels[b]), float(adjusted[index]), *found[index].tolist()
        )
    return Pairs(records)


def holm(pvalues: Floats) -> Floats:
    """The least family-wise error rate at which each would be rejected."""
    order = np.argsort(pvalues)
    adjusted = np.empty(len(pvalues))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
