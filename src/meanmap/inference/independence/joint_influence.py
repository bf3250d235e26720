"""What each row adds to the joint embedding less the product of the marginal ones, summed over bins.

That is the product of its features, less the terms in which at most one variable departs from its mean. For
two variables it is the product of the centred features. Under joint independence its mean is 0.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.features import Nystrom, inverse_root
from meanmap.engine.pages import sum_rows
from meanmap.inference.independence.joint_statistics import joint_landmarks
from meanmap.inference.independence.products import Bins, ProductSums
from meanmap.kernels.base import Kernel
from meanmap.primitives.arrays import Floats, Ints

_COMPONENTS = 64


def influence_sums(kernels: Sequence[Kernel], variables: Sequence[Sample], bins: Bins, rank: int) -> Floats:
    """(bins, features), along the directions in which independent variables would give it most variance."""
    maps, gram = joint_landmarks(kernels, variables, rank)
    labels, work = bins.partition.labels, len(maps) * len(gram) * (20 + len(gram) / 20)
    moments = sum_rows(partial(_moments, maps), variables, work, bins.weights[labels])
    means, mixing = np.array(moments[0]), inverse_root(gram, 1e-7)
    covariance = _influence(moments[1], means[:, :, None] * means[:, None])
    variances, axes = np.linalg.eigh(mixing.T @ covariance @ mixing)
    kept = np.flatnonzero(variances > 1e-12 * gram.diagonal().mean())[-_COMPONENTS:]
    if not len(kept):
        return np.zeros((len(bins), 1))
    add = partial(_binned, maps, means, mixing @ axes[:, kept], len(bins))
    (sums,) = sum_rows(add, variables, work, labels)
    # As in `ProductSums.shown_variance`, rare values that never meet show too little of their variance.
    shown = np.minimum(sums.squares[1:, 0] / len(labels) / variances[kept], 1)
    return bins.corrected(sums.products, bins.centring_share * shown)


def _influence(values: Floats, means: Floats) -> Floats:
    """Variables lie along the first axis. With second moments for `values`, this is the covariance."""
    others = [np.delete(means, each, axis=0).prod(axis=0) for each in range(len(means))]
    alone = sum((value - mean) * rest for value, mean, rest in zip(values, means, others, strict=True))
    return np.asarray(values.prod(axis=0) - means.prod(axis=0) - alone)


def _raw(maps: Sequence[Nystrom], page: list[Sample]) -> Floats:
    return np.stack([each.raw(rows) for each, rows in zip(maps, page, strict=True)])


def _moments(maps: Sequence[Nystrom], page: list[Sample], weights: Floats) -> list[Floats]:
    raw = _raw(maps, page)
    return [weights @ raw, raw.mT * weights @ raw]


def _binned(
    maps: Sequence[Nystrom], means: Floats, axes: Floats, bins: int, page: list[Sample], labels: Ints
) -> list[ProductSums]:
    features = _influence(_raw(maps, page), means[:, None]) @ axes
    return [ProductSums.of(features, np.ones((len(labels), 1)), labels, bins)]
