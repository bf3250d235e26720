"""Rows seen through approximate features, which are computed chunk by chunk and never stored."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.costs import FEATURE_COST, PRODUCT_COST
from meanmap.engine.features import FeatureMap
from meanmap.engine.lowrank import chunks, factor_work
from meanmap.engine.threads import run
from meanmap.engine.tiles import SIDE
from meanmap.kernels.base import Points
from meanmap.kernels.shortcuts import Factor
from meanmap.primitives.arrays import Array, Floats, Ints
from meanmap.primitives.distances import squared_norms


@dataclass(frozen=True)
class MappedPoints(Points):
    """The linear kernel on the `features` of `sample`."""

    features: FeatureMap
    sample: Sample

    def __len__(self) -> int:
        return len(self.sample)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return replace(self, sample=self.sample.take(rows))

    def gram(self, other: Self) -> Array:
        return self.features(self.sample) @ self.features(other.sample).T

    def diagonal(self) -> Array:
        factor = _MappedFactor(self)
        cuts, work = chunks(len(self), factor.width), factor_work(factor, len(self), factor.rank)
        return np.concat(
            list(run(lambda cut: squared_norms(self.features(self.sample.take(cut))), cuts, work))
        )

    def factor(self, squarings: int = 0) -> Factor | None:
        return None if squarings else _MappedFactor(self)

    @property
    def cost(self) -> float:
        width, rank = self.features.mixing.shape
        return float(rank * PRODUCT_COST + 2 * width * (FEATURE_COST + rank * PRODUCT_COST) / SIDE)


@dataclass(frozen=True)
class _MappedFactor(Factor):
    points: MappedPoints

    def basis(self, rows: slice | Ints) -> Floats:
        return self.points.features.raw(self.points.sample.take(rows))

    @property
    def width(self) -> int:
        return len(self.points.features.mixing)

    @property
    def rank(self) -> int:
        return int(self.points.features.mixing.shape[1])

    @property
    def cost(self) -> float:
        return FEATURE_COST * self.width

    @cached_property
    def spectrum(self) -> tuple[Floats | None, Floats]:
        return self.points.features.mixing, np.ones(self.rank)
