"""Views of where a row lies among the landmarks: how crowded it is there, and in which cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from meanmap.data.sample import Name
from meanmap.data.summaries import evenly
from meanmap.kernels.base import Kernel
from meanmap.nulls.adaptive import log_sum_exp
from meanmap.primitives.arrays import Floats
from meanmap.views.base import FeatureView, excess
from meanmap.views.fitting import Fitting
from meanmap.views.ranks import RankScores
from meanmap.views.space import Batch, Space, at_rung

_CENTRES = 192
_NOTABLE = 4.0
_SOFTNESS = 0.4
"""Below ½, the mean of exp(softness·χ²) is finite."""


@dataclass(frozen=True, eq=False)
class DensityView(FeatureView):
    """A change of spread or of tails, in any dimension.

    The features are the normal score of a row's crowding, and its square, at up to three scales.
    """

    space: Space
    ranks: RankScores

    name = "density"
    worth = 0.09

    @classmethod
    def fit(cls, rows: Fitting) -> Self | None:
        view = cls(rows.space, RankScores.of(rows.get(rows.space.crowding), 1e-4, rows.partial, features=2))
        return view if view.ranks.table.any() else None

    @property
    def width(self) -> int:
        return 2 * len(self.ranks.table)

    def measure(self, batch: Batch) -> Floats:
        return self.ranks(batch.get(self.space.crowding)).reshape(len(batch.sample), -1)

    @property
    def shares(self) -> Floats:
        return np.tile([2.0, 1.0], self.width // 2)

    def words(self, member: int, names: Sequence[Name]) -> str:
        return "how many rows lie in sparse regions"


@dataclass(frozen=True, eq=False)
class ClusterView(FeatureView):
    """A cluster of rows that one sample has more of.

    A feature is how much of a row reaches some landmark, by one step or three between neighbouring
    landmarks. A walk stays within a cluster of any shape.
    """

    space: Space
    walks: Floats
    """(landmarks, features): from a row's share in each of its nearest landmarks."""

    name = "clusters"
    worth = 0.15

    @classmethod
    def fit(cls, rows: Fitting) -> Self | None:
        nearest = rows.get(rows.space.nearest)
        step = nearest[rows.landmark_rows]
        one = step[:, evenly(len(step), _CENTRES)]
        walks = np.concat([one, step @ (step @ one)], axis=1)
        mean = nearest.mean(axis=0) @ walks
        reached = nearest @ walks
        reached -= mean
        spread = np.sqrt(np.einsum("ij,ij->j", reached, reached) / len(reached))
        # A row's shares add up to 1, so the mean can be taken off the matrix.
        return cls(rows.space, (walks - mean) / np.where(spread > 1e-4, spread, np.inf))

    @property
    def width(self) -> int:
        return int(self.walks.shape[1])

    def measure(self, batch: Batch) -> Floats:
        return batch.get(self.space.nearest)

    def mix(self, measures: Floats) -> Floats:
        return (measures.astype(np.float32, copy=False) @ self.walks).astype(measures.dtype, copy=False)

    @property
    def shares(self) -> Floats:
        return np.ones(3)

    def combine(self, squares: Floats) -> Floats:
        """The soft maximum over the walks of each length, and the excess of the short ones."""
        walks = squares.reshape(2, self.width // 2, -1)
        return np.concat([log_sum_exp(walks * np.float32(_SOFTNESS)), excess(walks[0], _NOTABLE)[None]])

    def words(self, member: int, names: Sequence[Name]) -> str:
        return "a cluster of rows"

    def witness(self, member: int, space: Space) -> Kernel:
        return at_rung(space.kernel, space.spacing.rung(min(len(space.landmarks), 128), 1.1) + 1)
