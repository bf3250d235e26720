"""All that a contrast needs of one level: its sums in each stratum, and some of its units."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.distances import squared_norms

_ROUNDING = 1e-10
"""A scatter that is this share of the sum of squares is only rounding error."""


@dataclass(frozen=True)
class Side:
    """Of units, which are independent rows or the means of groups of rows. Arrays have a row a stratum."""

    strata: Ints
    """In rising order."""
    counts: Floats
    means: Floats
    scatter: Floats
    """Each feature's sum of squares about its mean."""
    kept: Floats
    """The features of all units, or of some thousands, stratum after stratum."""
    edges: Ints
    """Where each stratum starts in `kept`."""
    smallness: float
    """The mean of 1/rows over the units."""
    _norms: dict[int, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, pages: Iterable[tuple[Floats, Ints, Ints]], sizes: Ints) -> Side:
        """From pages of units in the order of their strata: the features, the strata and which to keep."""
        kept = []
        found: dict[int, tuple[Any, ...]] = {}
        for features, strata, keep in pages:
            kept.append(features if keep.all() else features[keep > 0])
            for start, stop in pairwise([*np.flatnonzero(np.diff(strata, prepend=-1)).tolist(), len(strata)]):
                own = features[start:stop].astype(np.float64)
                sums = len(own), keep[start:stop].sum(), np.ones(len(own)) @ own, squared_norms(own.T)
                before = found.get(strata[start], (0, 0, 0, 0))
                found[strata[start]] = tuple(map(operator.add, before, sums))
        counts, shown, totals, squares = map(np.array, zip(*found.values(), strict=True))
        means = totals / counts[:, None]
        scatter = squares - totals * means
        scatter[scatter <= _ROUNDING * squares] = 0
        edges = np.append(0, np.cumsum(shown))
        smallness = float(np.mean(1 / sizes))
        return cls(np.array(list(found)), counts * 1.0, means, scatter, np.concat(kept), edges, smallness)

    def norms(self, part: slice) -> Floats:
        """The squared norm of these features in each kept unit."""
        if part.start not in self._norms:
            self._norms[part.start] = squared_norms(self.kept[:, part])
        return self._norms[part.start]

    def runs(self, places: Ints) -> list[slice]:
        """The kept units of the strata at these places."""
        return list(map(slice, self.edges[places].tolist(), self.edges[places + 1].tolist()))
