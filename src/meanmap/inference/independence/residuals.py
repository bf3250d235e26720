"""Features of one variable, less what the conditions predict of them."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from meanmap.data.columns import from_matrix
from meanmap.data.sample import Sample
from meanmap.data.ties import merge_ties
from meanmap.inference.independence.components import Components
from meanmap.inference.independence.regression import Fit, Regression
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, to_numpy
from meanmap.primitives.ranks import midranks
from meanmap.views.ranks import MISSING, orthonormal_scores

_LANDMARKS, _FEATURES, _SMOOTH_FEATURES = 20, 16, 8
_RANKED_COLUMNS, _RANK_CELLS = 32, 256
_UNDERSMOOTHING, _KERNEL_UNDERSMOOTHING = 10, 1e4
"""Features of a variable itself follow the conditions far less smoothly than those of its departures do."""
_FAR, _FAR_SHARE = 20.0, 0.02
"""In mean residuals from the centre; and the most rows that are set aside for it."""
_ROUNDING, _SMALL = 1e-6, 0.05


def leading_features(kernel: Kernel, sample: Sample, options: Options) -> Floats:
    return Components.of(kernel, sample, options, _LANDMARKS * min(sample.width, 4), _FEATURES)(sample)


def kernel_residuals(regression: Regression, features: Floats) -> Fit:
    fit, _ = regression.without_jumps(regression.fit(features, _KERNEL_UNDERSMOOTHING), features)
    return _undetermined(regression, fit, features.std(axis=0))


def standard_columns(kernel: Kernel, sample: Sample, options: Options) -> Floats:
    """The variable's coordinates, and then the normal scores of their ranks, each of unit variance."""
    from scipy.special import ndtri

    assert isinstance(kernel, Automatic)
    sample = replace(sample, values=merge_ties(sample.host))
    columns = to_numpy(kernel.coordinates(sample))
    if not sample.width <= columns.shape[1] <= _RANKED_COLUMNS:
        columns = leading_features(kernel, sample, options)
    elif not sample.kinds:
        # The kernel draws far values in, which would bend a steep or skewed effect out of the fit's reach.
        columns = sample.host / abs(sample.host).max(axis=0).clip(1e-300)
    both = np.hstack([columns, ndtri(midranks(columns.T, np.zeros(columns.shape[1]))).T])
    both -= both.mean(axis=0)
    spread = both.std(axis=0)
    return np.asarray(both / np.where(spread > 1e-14, spread, np.inf))


def departure_features(regression: Regression, columns: Floats, options: Options) -> Fit:
    """Uncorrelated smooth functions of how far a row departs from what the conditions predict.

    These are functions of the variable and the conditions together, and see more than the variable's own when
    the conditions explain most of it. Each column is predicted as it is, or by its ranks if that fits better.
    """
    first = regression.fit(columns, _UNDERSMOOTHING)
    plain, ranked = np.split(first.residuals.std(axis=0), 2)
    better = np.arange(len(plain)) + len(plain) * (ranked <= plain)
    first, doubtful = regression.without_jumps(
        replace(first, residuals=first.residuals[:, better]), columns[:, len(plain) :]
    )
    doubtful |= _far_out(columns[:, better], first.residuals)
    smooth = _smooth(_undetermined(regression, first, 1.0).residuals, options)
    second = _undetermined(regression, regression.fit(smooth, _UNDERSMOOTHING), smooth.std(axis=0))
    return Fit(uncorrelated(second.residuals * ~doubtful[:, None]), min(first.penalty, second.penalty))


def _far_out(columns: Floats, residuals: Floats) -> NDArray[np.bool_]:
    """The few rows whose predictions are so extreme that a small relative error outweighs the noise."""
    predicted = columns - residuals
    distances = (abs(predicted - predicted.mean(axis=0)) / (abs(residuals).mean(axis=0) + 1e-300)).max(axis=1)
    if distances.max() <= _FAR:
        return np.zeros(len(columns), bool)
    return np.asarray(distances > max(_FAR, np.quantile(distances, 1 - _FAR_SHARE)))


def _undetermined(regression: Regression, fit: Fit, spread: Floats | float) -> Fit:
    """Zero for a feature that the conditions determine, of which only the error of the fit is left."""
    size = fit.residuals.std(axis=0)
    determined = size <= _ROUNDING * spread
    if (small := (size < _SMALL * spread) & ~determined).any():
        determined |= small & regression.are_smooth(fit.residuals)
    return replace(fit, residuals=fit.residuals * ~determined)


def _smooth(columns: Floats, options: Options) -> Floats:
    """Smooth functions of all columns, the simplest first."""
    if columns.shape[1] == 1:
        ranks = midranks(columns.T, np.zeros(1))[0]
        return _rank_scores().take((ranks * _RANK_CELLS).astype(np.intp), axis=0)
    sample = from_matrix(columns, "departures")
    # The median distance of so many normal columns spares measuring a bandwidth.
    kernel = Automatic((2 * sample.width - 1.1) ** 0.5).adapt(sample)
    return leading_features(kernel, sample, options)[:, :_SMOOTH_FEATURES]


@cache
def _rank_scores() -> Floats:
    shares = np.append(np.full(_RANK_CELLS, 1 / _RANK_CELLS), 0)
    return orthonormal_scores(shares[None], MISSING)[0].astype(np.float64)


def uncorrelated(features: Floats) -> Floats:
    """Each column less what the earlier ones explain, with unit length, and 0 if that is all of it."""
    gram = features.mT @ features
    sizes = gram.diagonal(axis1=-2, axis2=-1)[..., None, :]
    lower = np.linalg.cholesky(gram + np.eye(gram.shape[-1]) * (1e-10 * sizes + 1e-300))
    fresh = lower.diagonal(axis1=-2, axis2=-1)[..., None, :] ** 2 > 1e-7 * sizes + 1e-290
    return np.asarray(features @ (np.linalg.inv(lower).mT * fresh))
