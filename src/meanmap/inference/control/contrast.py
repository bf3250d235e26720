"""One level's features against the control's, within strata: the MMD², and p-values without draws."""

import math

import numpy as np

from meanmap.inference.control import saddlepoint
from meanmap.inference.control.side import Side
from meanmap.nulls import chisquares
from meanmap.primitives.arrays import Floats
from meanmap.primitives.distances import squared_norms

_ROUNDING = 1e-6
"""Means of float32 features that differ by this share are equal."""


class Contrast:
    """Σ (label − its mean in the stratum) × features, over the units of a level and of the control.

    The control has units in all of the level's strata. Arrays for both sides have the level first.
    """

    def __init__(self, level: Side, control: Side) -> None:
        self.sides = level, control
        self.places = np.arange(len(level.strata)), np.searchsorted(control.strata, level.strata)
        self.counts = np.stack([level.counts, control.counts[self.places[1]]])
        self.scatter = np.stack([level.scatter, control.scatter[self.places[1]]])
        self.pooled = self.counts.sum(axis=0)
        self.labels = np.stack([self.counts[1], -self.counts[0]]) / self.pooled
        self.balance = level.counts * self.labels[0]
        self.gaps = level.means - control.means[self.places[1]]
        self.gaps[abs(self.gaps) <= _ROUNDING * abs(level.means)] = 0
        self.total = self.balance @ self.gaps
        scatter = self.scatter.sum(axis=0) + self.balance[:, None] * self.gaps**2
        self.variances = self.balance / (self.pooled - 1) @ scatter
        """Those of `total`, over permutations within the strata."""

    @property
    def log_floor(self) -> float:
        """No p-value can be below one in the number of ways to label the units."""
        from scipy.special import gammaln

        return float(gammaln(self.counts + 1).sum() - gammaln(self.pooled + 1).sum())

    def mmd2(self, part: slice) -> float:
        """Unbiased. A side with one unit in a stratum borrows the other's variance, or else their gap."""
        spreads = self.scatter[:, :, part].sum(axis=2) / np.maximum(self.counts - 1, 1)
        borrowed = np.where(self.pooled > 2, spreads[::-1], squared_norms(self.gaps[:, part]) / 2)
        chance = self.balance**2 @ (np.where(self.counts > 1, spreads, borrowed) / self.counts).sum(axis=0)
        return float((self.total[part] @ self.total[part] - chance) / self.balance.sum() ** 2)

    def rough_feature_tails(self, part: slice) -> Floats:
        """log p of each feature on its own, by the normal curve."""
        from scipy.special import log_ndtr

        spreads = np.sqrt(np.where(self.variances[part] > 0, self.variances[part], np.inf))
        return np.asarray(math.log(2) + log_ndtr(-abs(self.total[part]) / spreads))

    def feature_tail(self, feature: int) -> float:
        """log p of one feature, on two sides."""
        sign = np.sign(self.total[feature])
        scores = [
            sign * side.kept[run, feature]
            for side, places in zip(self.sides, self.places, strict=True)
            for run in side.runs(places)
        ]
        return math.log(2) + self._tail(scores, abs(self.total[feature]))

    def rough_norm_tail(self, part: slice) -> float:
        """log p of the squared norm of some features, by a χ² with three moments of the normal case."""
        from scipy.special import chdtrc

        if not (trace := self.variances[part].sum()):
            return 0.0
        weights = self.variances[part] / trace
        second, third = weights @ weights, weights**2 @ weights
        degrees = second**3 / third**2
        value = degrees + self._excess(part) / trace * second / third
        return math.log(max(chdtrc(degrees, max(value, 0)), 1e-308))

    def norm_tail(self, part: slice) -> float:
        """log p of the squared norm of some features.

        Each unit is scored along the observed difference, leaving out its own share of that. The tail of
        those scores says how far out the difference lies, and normal features that lie as far give p.
        """
        from scipy.special import ndtri_exp

        total, weights = self.total[part], self.variances[part]
        deviate = -float(ndtri_exp(self._tail(self._witness(part), self._excess(part))))
        if not (deviate > 0 and total.any()):
            return 0.0
        reach = deviate * math.sqrt(weights @ total**2 / (total @ total))
        # The norm t at which (t² − Σ weights)/t is `reach`.
        norm = (reach + math.sqrt(reach**2 + 4 * weights.sum())) / 2
        return float(chisquares.log_tail(norm**2, weights))

    @property
    def _own_shares(self) -> Floats:
        """What a unit adds to its own score, for each of its squared distance from the stratum's mean."""
        return np.asarray(self.labels * self.pooled / (self.pooled - 1))

    def _excess(self, part: slice) -> float:
        """The squared norm of `total`, without each unit's product with itself."""
        offsets = self.counts * self.labels**2 * squared_norms(self.gaps[:, part])
        distances = self.scatter[:, :, part].sum(axis=2) + offsets
        return float(self.total[part] @ self.total[part] - np.vdot(self.labels * self._own_shares, distances))

    def _witness(self, part: slice) -> list[Floats]:
        """For each side and stratum, the kept units' scores. Their contrast is `_excess`."""
        centres = self.sides[0].means[:, part] - self.labels[0, :, None] * self.gaps[:, part]
        scores = []
        for side, places, shares in zip(self.sides, self.places, self._own_shares, strict=True):
            directions = (self.total[part] + 2 * shares[:, None] * centres).astype(side.kept.dtype)
            norms, offsets = side.norms(part), squared_norms(centres)
            for s, run in enumerate(side.runs(places)):
                scores.append(side.kept[run, part] @ directions[s] - shares[s] * (norms[run] + offsets[s]))
        return scores

    def _tail(self, scores: list[Floats], observed: float) -> float:
        # At worst a group's mean has a variance that goes as 1/rows, so small groups count as that noisy.
        smallness = np.array([side.smallness for side in self.sides])
        noisier = np.maximum(smallness / np.average(smallness, weights=self.counts.sum(axis=1)), 1)
        multipliers = self.labels * np.sqrt(noisier[:, None] * self.pooled / (self.pooled - 1))
        strata = np.repeat(np.tile(self.places[0], 2), list(map(len, scores)))
        return saddlepoint.log_tail(np.concat(scores), strata, self.counts, multipliers, observed)
