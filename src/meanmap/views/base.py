"""What every view provides, and the kernels whose witnesses show what it saw."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from meanmap.data.pooling import match_columns
from meanmap.data.sample import Name, Sample
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import EXACT, Kernel, Points, Use
from meanmap.kernels.dot import DotPoints
from meanmap.primitives.arrays import Floats, Ints
from meanmap.views.fitting import Fitting
from meanmap.views.space import Batch, Measure, Space


class FeatureView(ABC):
    """Features of single rows, with about mean 0 and variance 1, and the members that pool their evidence.

    A view is a frozen dataclass of arrays, plain values and other such records, so that it can be stored.
    """

    name: ClassVar[str]
    worth: ClassVar[float]
    """Its share of the search, before any label is seen."""

    @classmethod
    @abstractmethod
    def fit(cls, rows: Fitting) -> Self | None:
        """The view of these rows, or None if it has nothing to see in them."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of features."""

    @abstractmethod
    def measure(self, batch: Batch) -> Floats:
        """(rows, measures), which `mix` turns into the features."""

    @abstractmethod
    def words(self, member: int, names: Sequence[Name]) -> str:
        """What a member looks at."""

    def mix(self, measures: Floats) -> Floats:
        """A linear map of each row. It can wait until the rows have been summed, when it costs nothing."""
        return measures

    @property
    def source(self) -> Measure:
        """`measure`, or the same function under the name that several views share."""
        return self.measure

    @property
    def shares(self) -> Floats:
        """How the members split the view's worth. Unless a view says otherwise, each feature is a member."""
        return np.ones(self.width)

    def combine(self, squares: Floats) -> Floats:
        """(members, draws), larger for more evidence, from the features' squared z-scores in each draw."""
        return squares

    @property
    def columns(self) -> Ints:
        """(features, 2): the positions of the one or two columns that each speaks of, padded with -1."""
        return np.full((self.width, 2), -1)

    def member_columns(self, member: int) -> list[int]:
        """The positions of the columns that a member speaks of, unless it speaks of all."""
        return []

    def witness(self, member: int, space: Space) -> Kernel:
        """The kernel whose witness function shows what a member saw."""
        if columns := self.member_columns(member):
            return on_columns(space.schema.empty, columns)
        return FeatureKernel(space, self, member, member + 1)

    @property
    def weights(self) -> Floats:
        """What each member is worth beforehand."""
        shares = self.shares
        return np.asarray(self.worth * self.coverage * shares / shares.sum())

    @property
    def coverage(self) -> float:
        """A factor on its worth: below 1 where it has so little to look at that it adds little."""
        return 1.0

    def __call__(self, batch: Batch) -> Floats:
        """(rows, features), in float32."""
        return self.mix(batch.get(self.source)).astype(np.float32, copy=False)


def excess(squares: Floats, threshold: float) -> Floats:
    """For each draw, the sum of what `squares` have above `threshold`. It suits a change in a few of many."""
    return np.asarray(np.maximum(squares, np.float32(threshold)).sum(axis=0) - threshold * len(squares))


def on_columns(sample: Sample, positions: Iterable[int]) -> Kernel:
    """The automatic kernel on these columns alone, yet to be adapted."""
    names = [sample.names[j] for j in positions]
    return Automatic() if len(names) == sample.width else Automatic().on(names)


@dataclass(frozen=True, eq=False)
class FeatureKernel(Kernel):
    """The inner product of a run of one view's features."""

    space: Space = field(repr=False)
    view: FeatureView = field(repr=False)
    start: int
    stop: int
    accepts_missing = True

    @property
    def characteristic(self) -> bool | None:
        return False

    def reads(self, sample: Sample) -> Sample:
        return match_columns(self.space.kernel.reads(sample), self.space.schema.empty)

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        batches = self.space.batches(self.reads(sample))
        chosen = [self.view(batch)[:, self.start : self.stop] for _, batch in batches]
        return DotPoints(np.concat(chosen, dtype=np.float64))


def single_columns(positions: Ints) -> Ints:
    """`FeatureView.columns`, for features that each speak of one column."""
    return np.stack([positions, np.full(len(positions), -1)], axis=1)
