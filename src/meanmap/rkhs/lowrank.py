"""The few functions that stand for all rows, when an embedding or an operator is approximated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.approximation import (
    DEFAULT_RANK,
    Approximation,
    Rng,
    check_approximation,
    feature_map,
    full_points,
)
from meanmap.engine.features import FeatureMap, Nystrom
from meanmap.engine.sums import tiled_work
from meanmap.errors import check_count
from meanmap.kernels.base import Points
from meanmap.kernels.dot import linear_features
from meanmap.primitives.arrays import Floats
from meanmap.rkhs.span import FeatureSpan, RowSpan, Span


@dataclass(frozen=True)
class LowRank:
    """Orthonormal features, each of which is a function in `span`."""

    features: FeatureMap
    span: Span

    def weights(self, coordinates: Floats) -> Floats:
        """The weights in the span of the functions with these coordinates along the features."""
        return self.features.mixing @ coordinates if isinstance(self.span, RowSpan) else coordinates


def low_ranks(
    spans: Sequence[RowSpan], approximation: Approximation, rank: int | None, rng: Rng
) -> list[LowRank] | None:
    """What stands for the rows of each span, or None if they stand for themselves."""
    check_approximation(approximation, rank)

    def points(samples: list[Sample]) -> list[Points]:
        return [span.kernel.points(sample) for span, sample in zip(spans, samples, strict=True)]

    samples = [span.sample for span in spans]
    if approximation is None or full_points(approximation, samples, points, _inner_work, any_size=True):
        return None
    if not (rng is None or isinstance(rng, np.random.Generator)):
        check_count("rng", rng, 0)
    # All spans share the seed, so that an operator acts on the embeddings that were made with it.
    seed = int(np.random.default_rng(rng).integers(2**63))
    return [_low_rank(span, approximation, rank or DEFAULT_RANK, seed) for span in spans]


def _low_rank(span: RowSpan, method: str, rank: int, seed: int) -> LowRank:
    features = feature_map(span.kernel, span.sample, method, rank, np.random.default_rng(seed))
    if isinstance(features, Nystrom):
        return LowRank(features, RowSpan(span.kernel, features.landmarks))
    draw = len(features.mixing), seed
    return LowRank(features, FeatureSpan(span.kernel, span.sample.take(np.arange(1)), features, draw))


def _inner_work(kernels: list[Points]) -> float:
    """The work of an inner product, which takes a pass over all pairs unless the kernel is linear."""
    return sum(tiled_work(each) for each in kernels if linear_features(each) is None)
