"""Rows in bins. One pass sums over the bins, and every draw of a null is made from those sums."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from meanmap.engine.sums import BinSums, bin_sums
from meanmap.kernels.base import Points
from meanmap.nulls.permutation import Group
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.labels import tally


class FeatureStatistic(Protocol):
    def __call__(self, draws: Any, strongest: bool = False) -> Floats:
        """(features, draws), about χ² for a feature of unit variance.

        With `strongest`, it is that of the one sample that differs most from all the others together.
        """

    @property
    def work(self) -> float: ...


class GramStatistic(Protocol):
    def __call__(self, draws: Any) -> Floats:
        """(kernels, draws): the MMD², or one sample's squared norm of its mean, up to a constant."""

    @property
    def noise(self) -> Floats:
        """For each kernel, the differences that are only rounding error."""

    @property
    def doubt(self) -> str | None:
        """Why the rows are too few to show anything, if they are."""

    @property
    def work(self) -> float: ...


@dataclass(frozen=True)
class Partition(ABC):
    """The null is that the samples have equal means, or that a lone sample has mean 0."""

    labels: Ints
    """The bin of each row."""
    owners: Ints
    """The sample of each bin."""
    weights: Floats | None
    """How much each row counts in the sums."""

    exact: ClassVar[bool] = False
    """Whether the null holds for any feature, even one that rests on a few rows."""

    def __len__(self) -> int:
        return len(self.owners)

    @cached_property
    def counts(self) -> Ints:
        """The rows of each bin."""
        return tally(self.labels, length=len(self))

    @cached_property
    def sizes(self) -> Floats:
        """The weight of each bin."""
        sizes = self.counts if self.weights is None else np.bincount(self.labels, self.weights, len(self))
        return sizes.astype(np.float64)

    @cached_property
    def sample_sizes(self) -> Floats:
        return np.bincount(self.owners, self.sizes).astype(np.float64)

    @property
    def balance(self) -> float:
        """Σ n_a·n_b/N over pairs of samples: the weight of a squared difference in a sum of squares."""
        sizes = self.sample_sizes
        return float((sizes.sum() - sizes @ sizes / sizes.sum()) / 2 if len(sizes) > 1 else sizes[0])

    @property
    def compared_balance(self) -> float:
        """As `balance`, counting only the pairs of rows that are compared, as within strata."""
        return self.balance

    def centred(self, sums: Floats) -> Floats:
        """Sums over the bins, along the first axis, less what their mean under the null accounts for."""
        if len(self.sample_sizes) == 1:
            return sums
        return np.asarray(sums - self.sizes[:, None] * (sums.sum(axis=0) / self.sizes.sum()))

    def gram_sums(self, points: Points, powers: int = 1) -> BinSums:
        order = np.argsort(self.labels, kind="stable")
        weights = None if self.weights is None else self.weights[order]
        return bin_sums(points[order], np.append(0, np.cumsum(self.counts)), powers, weights=weights)

    def centred_gram(self, sums: BinSums) -> Floats:
        """(kernels, bins, bins): the inner products of the centred sums."""
        whole = sums.between + sums.diagonal[:, :, None] * np.eye(len(self))
        return np.stack([self.centred(self.centred(matrix).T) for matrix in whole])

    @property
    @abstractmethod
    def group(self) -> Group: ...

    @abstractmethod
    def arrange(self, draws: Any) -> Any:
        """From draws of `group` to what the statistics take."""

    @abstractmethod
    def feature_statistic(self, sums: Floats) -> FeatureStatistic:
        """From the (bins, features) sums."""

    @abstractmethod
    def gram_statistic(self, sums: BinSums) -> GramStatistic: ...
