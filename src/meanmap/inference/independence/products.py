"""Products of centred features, summed over bins of rows, for the nulls that move no row.

Independence gives every such product a mean of 0. The draws test that by rotating the cosine terms of a
series, or by flipping the signs of groups, so any memory and any sizes will do.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.pages import sum_rows
from meanmap.engine.sums import BinSums
from meanmap.inference.independence.tables import FeaturePairs
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.binning import make_partition
from meanmap.rows.drift import knot_count
from meanmap.rows.labels import straddling, subdivided
from meanmap.rows.partition import GramStatistic
from meanmap.rows.rotated import Rotated
from meanmap.rows.structure import Structure
from meanmap.rows.terms import Terms

_PAGE_ROWS = 8192


@dataclass(frozen=True)
class ProductSums:
    products: Floats
    """(bins, features of x, features of y)"""
    squares: Floats
    """(1 + features of x, 1 + features of y): the sums of products of their squares, with 1 before each."""

    @classmethod
    def of(cls, left: Floats, right: Floats, labels: Ints, bins: int) -> ProductSums:
        order = np.argsort(labels, kind="stable")
        left, right = left[order], right[order]
        edges = np.searchsorted(labels[order], np.arange(bins + 1)).tolist()
        products = np.stack([left[a:b].T @ right[a:b] for a, b in pairwise(edges)], dtype=np.float64)
        x, y = (np.hstack([np.ones((len(each), 1)), np.square(each)]) for each in (left, right))
        return cls(products, x.T @ y)

    def __add__(self, other: ProductSums) -> ProductSums:
        return ProductSums(self.products + other.products, self.squares + other.squares)

    @property
    def shown_variance(self) -> Floats:
        """The variance of each product over that which independent features would give it, at most 1.

        Two rare flags that never meet have small negative products in every row. Their sum would seem
        certain, although a single meeting would outweigh them all.
        """
        expected = np.outer(self.squares[1:, 0], self.squares[0, 1:]) / self.squares[0, 0]
        return np.minimum(self.squares[1:, 1:] / np.where(expected > 0, expected, 1), 1)


@dataclass(frozen=True)
class Bins:
    partition: Terms
    structure: Structure

    @classmethod
    def of(cls, count: int, structure: Structure, steadied: bool = False) -> Bins:
        """No seed has a part in them, so it moves a p-value only by the error of the draws.

        If every feature was `steadied` by a broken line, the products forget within about two of its knots.
        """
        partition = make_partition([count], structure, np.random.default_rng(0))
        assert isinstance(partition, Terms)
        if steadied and isinstance(partition, Rotated):
            partition = replace(partition, least_corner=knot_count(count) / 2)
        return cls(partition, structure)

    def __len__(self) -> int:
        return len(self.partition)

    @cached_property
    def weights(self) -> Floats:
        """For each bin, what a row counts in the mean that is tested."""
        return np.asarray(self.partition.group.given[0] @ self.partition.basis)

    def sums(self, left: Floats, right: Floats) -> ProductSums:
        return ProductSums.of(left, right, self.partition.labels, len(self.partition))

    def centred_sums(
        self, pairs: FeaturePairs, variables: Sequence[Sample], work: float
    ) -> list[ProductSums]:
        labels = self.partition.labels
        return centred_sums(pairs, variables, labels, self.structure.strata, self.weights[labels], work)

    @cached_property
    def centring_share(self) -> float:
        """The variance that the bins show over the true one. Centring ties together those of a stratum."""
        labels = self.partition.labels.astype(np.intp)
        strata = np.zeros_like(labels) if self.structure.strata is None else self.structure.strata
        if self.structure.kind == "series":
            return 1 - int(straddling(strata, labels).sum()) / len(labels)
        cells, weights = subdivided(strata, labels), self.weights[labels]
        own_share = np.bincount(cells, weights)[cells] / np.bincount(strata, weights)[strata]
        return 1 - float(weights @ (own_share * straddling(strata, labels)[strata]))

    def corrected(self, sums: Floats, shown: Floats | float) -> Floats:
        """(bins, features), with each mean shrunk to the spread of the bins, which is `shown` of the true."""
        flat = sums.reshape(len(sums), -1)
        excess = (1 - np.sqrt(np.ravel(shown))) * (self.weights @ flat)
        return np.asarray(flat - np.outer(self.partition.counts, excess))

    def norms(self, *sums: Floats) -> GramStatistic:
        """For each (bins, features) array, the squared norm of the features' mean in each draw."""
        grams = np.stack([each @ each.T for each in sums])
        return self.partition.gram_statistic(BinSums(grams, np.zeros(grams.shape[:2])))

    def doubt(self, sums: Floats) -> str | None:
        """Why a series is too short to judge these (bins, features) sums, if it is."""
        return self.norms(sums).doubt if self.structure.kind == "series" else None

    def scale_to(self, statistic: float, form: Callable[[Any], Floats]) -> float:
        """What takes the observed value of `form` to `statistic`."""
        observed = float(form(self.partition.arrange(self.partition.group.given))[0, 0])
        return statistic / observed if statistic > 0 and observed > 0 else 1.0


def centred_sums(
    pairs: FeaturePairs,
    variables: Sequence[Sample],
    labels: Ints,
    strata: Ints | None,
    weights: Floats,
    work: float,
) -> list[ProductSums]:
    """For each pair of features, less their weighted mean in each stratum. It takes two passes."""
    masses = weights.sum(keepdims=True) if strata is None else np.bincount(strata, weights)
    add = partial(_stratum_sums, pairs, len(masses))
    means = [each / masses[:, None] for each in sum_rows(add, variables, work, strata, weights)]
    multiply = partial(_centred_products, pairs, means, int(labels.max()) + 1)
    return sum_rows(multiply, variables, work, strata, labels, most=_PAGE_ROWS)


def _stratum_sums(
    pairs: FeaturePairs, count: int, page: list[Sample], strata: Ints | None, weights: Floats
) -> list[Floats]:
    from scipy.sparse import csc_array

    adder: Any = weights[None]
    if strata is not None:
        adder = csc_array((weights, strata, np.arange(len(strata) + 1)), (count, len(strata)))
    return [adder @ features for pair in pairs(page, strata) for features in pair]


def _centred_products(
    pairs: FeaturePairs, means: list[Floats], bins: int, page: list[Sample], strata: Ints | None, labels: Ints
) -> list[ProductSums]:
    centred = []
    for features, own in zip((each for pair in pairs(page, strata) for each in pair), means, strict=True):
        left = features - own.astype(features.dtype)[0 if strata is None else strata]
        # Of a feature that is constant within strata, only rounding errors are left.
        centred.append(left * (abs(left) > 4 * np.finfo(left.dtype).eps ** 0.75 * abs(features)))
    return [ProductSums.of(x, y, labels, bins) for x, y in zip(centred[::2], centred[1::2], strict=True)]
