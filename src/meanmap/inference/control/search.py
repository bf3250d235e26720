"""The features that every level is compared in, and the search through them for one level."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.subsample import subsample
from meanmap.engine.approximation import DEFAULT_RANK, feature_map
from meanmap.engine.features import FeatureMap
from meanmap.inference.control.contrast import Contrast
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel
from meanmap.nulls.curves import SMALLEST_PVALUE
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.views.base import FeatureView
from meanmap.views.encoder import Encoder
from meanmap.views.marginal import ColumnView
from meanmap.views.ranks import CENTRE, SPREAD

_TOGETHER = "all columns together"
_KERNEL_WEIGHT = 0.35
_MANY = {CENTRE: ("the centres of many columns", 0.1), SPREAD: ("the spreads of many columns", 0.1)}
_MANY_COLUMNS = 6
"""Fewer are seen as well one at a time."""
_SINGLE_WEIGHTS = {"columns": 0.35, "pairs": 0.07, "far": 0.03}
_ROUGH_ABOVE = math.log(0.2)
"""A larger p-value is no discovery either way, so the normal curve will do for it."""
_MOST_REFINED = 4
"""Members that stay rough beyond these are given up, which can only raise the p-value."""


@dataclass(frozen=True)
class Search:
    """The kernel's features come first. Any others are those of single columns and pairs."""

    kernel_features: FeatureMap
    offset: Floats
    unit: float
    """About the mean and the size of the kernel's features, without which float32 might not hold them."""
    encoder: Encoder | None
    order: Ints
    """The encoder's features, so arranged that each sum below takes a run of them."""
    sums: tuple[tuple[str, slice], ...]
    """The members that are the squared norm of several features. Each of the encoder's is a member too."""
    log_weights: Floats

    @classmethod
    def of(cls, rows: Sample, kernel: Kernel, options: Options, *, views: bool) -> Search:
        """For a fitted kernel. Only the automatic one has further `views`."""
        rank, rng = options.rank or DEFAULT_RANK, options.stream("features")
        features = feature_map(kernel, rows, options.approximation, rank, rng)
        few = features(subsample(rows, 64))
        offset, unit = few.mean(axis=0), float(np.ptp(few, axis=0).max(initial=0)) or 1.0
        sums, weights = [(_TOGETHER, slice(0, len(offset)))], [_KERNEL_WEIGHT]
        encoder = None
        if views and isinstance(kernel, Automatic):
            encoder = Encoder.fit(rows, tuple(_SINGLE_WEIGHTS), kernel, unseen=False)
        if encoder is None or "columns" not in encoder.views:
            return cls(features, offset, unit, None, np.arange(0), tuple(sums), np.zeros(1))
        singles, aspects = _feature_weights(encoder)
        order = np.argsort(aspects, kind="stable")
        for aspect, (words, weight) in _MANY.items():
            start, stop = (len(offset) + np.searchsorted(aspects[order], [aspect, aspect + 1])).tolist()
            if stop - start >= _MANY_COLUMNS:
                sums.append((words, slice(start, stop)))
                weights.append(weight)
        every = np.append(weights, singles[order])
        return cls(features, offset, unit, encoder, order, tuple(sums), np.log(every / every.sum()))

    @property
    def kernel_part(self) -> slice:
        return self.sums[0][1]

    @property
    def width(self) -> int:
        return len(self.offset) + len(self.order)

    def encode(self, rows: Sample) -> Floats:
        """(rows, features), in float32."""
        features = np.empty((len(rows), self.width), np.float32)
        features[:, self.kernel_part] = (self.kernel_features(rows) - self.offset) / self.unit
        if self.encoder:
            found = np.concat(list(self.encoder.transform(rows).values()), axis=1)
            features[:, len(self.offset) :] = found.take(self.order, axis=1)
        return features

    def mmd2(self, contrast: Contrast) -> float:
        return contrast.mmd2(self.kernel_part) * self.unit**2

    def __call__(self, contrast: Contrast) -> tuple[float, int]:
        """The p-value of the whole search, by a weighted Bonferroni bound, and the member that gave it."""
        singles = contrast.rough_feature_tails(slice(len(self.offset), None))
        rough = np.append([contrast.rough_norm_tail(part) for _, part in self.sums], singles)
        rough -= self.log_weights
        best, winner = math.inf, int(rough.argmin())
        for member in self._promising(rough):
            if rough[member] >= best:
                break
            if rough[member] > _ROUGH_ABOVE:
                found = rough[member]
            elif member < len(self.sums):
                found = contrast.norm_tail(self.sums[member][1]) - self.log_weights[member]
            else:
                feature = len(self.offset) + member - len(self.sums)
                found = contrast.feature_tail(feature) - self.log_weights[member]
            best, winner = min((best, winner), (found, member))
        return max(math.exp(min(max(best, contrast.log_floor), 0)), SMALLEST_PVALUE), winner

    def _promising(self, rough: Floats) -> list[int]:
        """Every sum and the best few features, best first. Rare values flatter many features at once."""
        singles = len(self.sums) + np.argsort(rough[len(self.sums) :])[:_MOST_REFINED]
        return sorted([*range(len(self.sums)), *singles.tolist()], key=rough.__getitem__)

    def words(self, member: int) -> str:
        if member < len(self.sums):
            return self.sums[member][0]
        assert self.encoder is not None
        feature = int(self.order[member - len(self.sums)])
        for view in self.encoder.fitted:
            if feature < view.width:
                return view.words(int(_members(view)[feature]), self.encoder.names)
            feature -= view.width
        raise AssertionError(member)


def _members(view: FeatureView) -> Ints:
    """For each feature, the member that speaks of it alone, or of its aspect of a column."""
    features = np.arange(view.width)
    if isinstance(view, ColumnView):
        return np.searchsorted(view.features.members, features, side="right") - 1
    return features + len(view.shares) - view.width


def _feature_weights(encoder: Encoder) -> tuple[Floats, Ints]:
    """What each of the encoder's features is worth on its own, and its aspect if it is of one column."""
    weights, aspects = [], []
    for view in encoder.fitted:
        members = _members(view)
        shares = view.shares[members] / np.bincount(members)[members]
        weights.append(_SINGLE_WEIGHTS[view.name] * view.coverage * shares / shares.sum())
        aspects.append(view.features.aspect if isinstance(view, ColumnView) else np.full(view.width, -1))
    return np.concat(weights), np.concat(aspects)
