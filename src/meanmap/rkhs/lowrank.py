"""The few functions that stand for all rows, when an embedding or an operator is approximated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meanmap.engine.approximation import FULL_WORK, Approximation, Rng, feature_map
from meanmap.engine.features import APPROXIMATIONS, MOST_RANK, FeatureMap, Nystrom
from meanmap.engine.sums import pass_work
from meanmap.errors import InputError, check_choice, check_count
from meanmap.kernels.dot import DotPoints
from meanmap.primitives.arrays import Floats
from meanmap.rkhs.span import FeatureSpan, RowSpan, Span

DEFAULT_RANK = 256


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
    check_choice("approximation", approximation, APPROXIMATIONS)
    if rank is not None:
        check_count("rank", rank, 1, MOST_RANK)
        if approximation is None:
            raise InputError(
                'rank counts features, so it needs approximation="nystrom", "fourier" or "auto".'
            )
    if approximation is None or (approximation == "auto" and _is_cheap(spans)):
        return None
    if not (rng is None or isinstance(rng, np.random.Generator)):
        check_count("rng", rng, 0)
    # All spans share the seed, so that an operator acts on the embeddings that were made with it.
    seed = int(np.random.default_rng(rng).integers(2**63))
    method = "nystrom" if approximation == "auto" else approximation
    return [_low_rank(span, method, rank or DEFAULT_RANK, seed) for span in spans]


def _low_rank(span: RowSpan, method: str, rank: int, seed: int) -> LowRank:
    features = feature_map(span.kernel, span.sample, method, rank, np.random.default_rng(seed))
    if isinstance(features, Nystrom):
        return LowRank(features, RowSpan(span.kernel, features.landmarks))
    draw = len(features.mixing), seed
    return LowRank(features, FeatureSpan(span.kernel, span.sample.take(np.arange(1)), features, draw))


def _is_cheap(spans: Sequence[RowSpan]) -> bool:
    few = [span.kernel.points(span.sample.take(slice(256))) for span in spans]
    tiled = [points for points in few if not (isinstance(points, DotPoints) and points.degree == 1)]
    return sum(pass_work(points) * (len(spans[0]) / len(points)) ** 2 for points in tiled) <= FULL_WORK
