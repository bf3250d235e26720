"""Approximate nulls of the unbiased MMD²."""

from dataclasses import replace

import numpy as np

from meanmap.engine.moments import Invariants, invariants, leading_eigenvalues
from meanmap.engine.sums import bin_sums
from meanmap.errors import InputError, check_choice, option
from meanmap.kernels.base import Points
from meanmap.nulls import curves
from meanmap.nulls.cumulants import permutation_cumulants
from meanmap.nulls.curves import Null
from meanmap.options import CURVES


def two_sample_null(method: str, points: Points, sizes: tuple[int, ...]) -> Null:
    """The null of the unbiased MMD² between consecutive samples of `sizes` rows.

    For more than two, the statistic is the mean of the pairwise MMD², weighted by the products of the sizes.
    """
    check_choice("method", method, CURVES)
    if min(sizes) < 2:
        raise InputError(f"{option('method', method)} needs at least 2 rows in each sample.")
    kernel = invariants(points, third=method != "gamma")
    cumulants = permutation_cumulants(kernel, label_invariants(sizes))
    if method == "pearson" or cumulants.degenerate:
        return curves.pearson(cumulants)
    if method == "gamma":
        return _gamma(points, sizes, kernel)
    n = len(points)
    values = (leading_eigenvalues(points) - kernel.trace / (n - 1)) * null_scale(sizes) / (n - 1)
    return curves.spectral(cumulants, np.tile(values, len(sizes) - 1))


def label_invariants(sizes: tuple[int, ...]) -> Invariants:
    """Those of the matrix W for which the unbiased MMD² is ⟨W, K⟩. It is U-centred as it stands."""
    counts, n, pairs = np.array(sizes, float), sum(sizes), _pairs(sizes)
    within, inner = (n - counts) / (counts - 1) / pairs, counts * (counts - 1)
    return Invariants(
        n,
        squares=float(inner @ within**2 + 2 / pairs),
        cubes=float(inner @ within**3 - 2 / pairs**2),
        triangles=float((len(sizes) - 1) * (n / pairs) ** 3 - (counts - 1) @ within**3),
    )


def null_scale(sizes: tuple[int, ...]) -> float:
    """What the null shrinks with as the samples grow. For two samples it is 1/n + 1/m."""
    return sum(sizes) / _pairs(sizes)


def _pairs(sizes: tuple[int, ...]) -> float:
    """How many pairs of rows lie in different samples."""
    return float(sum(sizes) ** 2 - sum(int(size) ** 2 for size in sizes)) / 2


def _gamma(points: Points, sizes: tuple[int, ...], kernel: Invariants) -> Null:
    """The gamma law of the biased statistic, moved down by what that exceeds the unbiased one in the data."""
    counts, n, contrasts = np.array(sizes, float), len(points), len(sizes) - 1
    # The biased statistic is `null_scale` times ⟨P, K⟩, where P projects on the contrasts between samples.
    diagonal_squares = float(counts @ (1 / counts - len(sizes) / n) ** 2)
    labels = Invariants(n, trace=contrasts, diagonal_squares=diagonal_squares)
    labels = replace(labels, squares=contrasts - labels.centred_squares)
    biased = permutation_cumulants(kernel, labels).times(null_scale(sizes))
    sums = bin_sums(points, np.cumsum([0, *sizes]))
    variances = sums.diagonal[0] / counts - sums.between[0].diagonal() / (counts * (counts - 1))
    return curves.gamma(biased.mean, biased.spread, -float((n - counts) @ variances) / _pairs(sizes))
