"""The kernels behind the views, from which their witnesses are made."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from meanmap.data.pooling import match_columns
from meanmap.data.sample import Sample
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import EXACT, Kernel, Points, Use
from meanmap.kernels.dot import DotPoints
from meanmap.views.geometry import Geometry


def on_columns(sample: Sample, positions: Iterable[int]) -> Kernel:
    """The automatic kernel on these columns alone, yet to be adapted."""
    names = [sample.names[j] for j in positions]
    return Automatic() if len(names) == sample.width else Automatic().on(names)


@dataclass(frozen=True, eq=False)
class FeatureKernel(Kernel):
    """The inner product of some of the features in a `Placed`."""

    geometry: Geometry = field(repr=False)
    facet: str
    start: int
    stop: int
    accepts_missing = True

    @property
    def characteristic(self) -> bool | None:
        return False

    def reads(self, sample: Sample) -> Sample:
        return match_columns(self.geometry.kernel.reads(sample), self.geometry.survey.landmarks)

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        tiles = [getattr(placed, self.facet) for _, placed in self.geometry.tiles(self.reads(sample), EXACT)]
        chosen = [tile.reshape(len(tile), -1)[:, self.start : self.stop] for tile in tiles]
        return DotPoints(np.concat(chosen, dtype=np.float64))
