"""Features of one variable, less what the conditions predict of them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from meanmap.data.columns import from_matrix
from meanmap.data.sample import Sample
from meanmap.data.ties import merge_ties
from meanmap.inference.independence.bends import with_bends
from meanmap.inference.independence.components import Components
from meanmap.inference.independence.jumps import with_jumps
from meanmap.inference.independence.regression import Extended, Fit, Regression
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints, to_numpy
from meanmap.primitives.ranks import midranks
from meanmap.views.ranks import MISSING, orthonormal_scores

_LANDMARKS, _FEATURES, _SMOOTH_FEATURES = 20, 16, 8
_RANKED_COLUMNS, _RANK_CELLS = 32, 256
_UNDERSMOOTHING, _KERNEL_UNDERSMOOTHING = 10, 1e4
"""Features of a variable itself follow the conditions far less smoothly than those of its departures do."""
_FAR, _FAR_SHARE = 20.0, 0.02
"""In mean residuals from the centre; and the most rows that are set aside for it."""
_FREED_ROWS = 16
"""So many of the farthest get a term each, or their errors would ripple through the fit of the others."""
_PLAINLY_LESS = 0.9
_TIED_SHARE = 0.2
_ROUNDING, _SMALL = 1e-6, 0.05


def leading_features(kernel: Kernel, sample: Sample, options: Options) -> Floats:
    components, known = Components.fit(kernel, sample, options, _LANDMARKS * min(sample.width, 4), _FEATURES)
    return components(sample) if known is None else known


def kernel_residuals(regression: Regression, features: Floats, *, jumps: bool = True) -> Fit:
    fit = regression.fit(features, _KERNEL_UNDERSMOOTHING)
    fit = with_jumps(_bent(regression, fit, features)) if jumps else fit
    return _undetermined(regression, fit, _spreads(features))


@dataclass(frozen=True)
class Standard:
    """A variable's coordinates, each of unit variance."""

    plain: Floats
    ranked: Floats
    """The normal scores of their ranks."""
    tied: bool
    """Whether every coordinate has one value in many of its rows, as flags and small counts have."""

    @classmethod
    def of(cls, kernel: Kernel, sample: Sample, options: Options) -> Standard:
        from scipy.special import ndtri

        assert isinstance(kernel, Automatic)
        sample = replace(sample, values=merge_ties(sample.host))
        if not sample.kinds and sample.width <= _RANKED_COLUMNS:
            # The kernel draws far values in, which would bend a steep effect out of the fit's reach.
            columns = sample.host / abs(sample.host).max(axis=0).clip(1e-300)
        elif (
            not sample.width <= (columns := to_numpy(kernel.coordinates(sample))).shape[1] <= _RANKED_COLUMNS
        ):
            columns = leading_features(kernel, sample, options)
        ranks = midranks(columns.T, np.zeros(columns.shape[1]))
        tied = all(
            np.bincount((own * len(own)).astype(np.intp)).max() > _TIED_SHARE * len(own) for own in ranks
        )
        return cls(_standardised(columns), _standardised(ndtri(ranks).T), tied)


def departure_features(regression: Regression, variable: Standard, options: Options) -> Fit:
    """Uncorrelated smooth functions of how far a row departs from what the conditions predict.

    These are functions of the variable and the conditions together, and see more than the variable's own when
    the conditions explain most of it.
    """
    if variable.tied:  # the departures of equal values would only be ranked by their conditions
        fit = kernel_residuals(regression, uncorrelated(_centred(_smooth(variable.ranked, options))))
        return replace(fit, residuals=uncorrelated(fit.residuals))
    first = _departures(regression, variable)
    kept = ~first.doubtful
    own = _smooth(_undetermined(regression, first, 1.0).residuals[kept], options)
    # A doubtful row gets the mean, or it would leave a pattern in the fit of its neighbours.
    smooth = np.zeros((len(kept), own.shape[1]))
    smooth[kept] = own - own.mean(axis=0)
    second = _undetermined(regression, regression.fit(smooth, _UNDERSMOOTHING), _spreads(smooth))
    second.residuals[first.doubtful] = 0
    return Fit(uncorrelated(second.residuals), min(first.penalty, second.penalty))


def _departures(regression: Regression, variable: Standard) -> Extended:
    """Each column is predicted as it is, or by its ranks if that fits better."""
    columns, as_given = np.hstack([variable.plain, variable.ranked]), np.arange(variable.plain.shape[1])
    both = regression.fit(columns, _UNDERSMOOTHING)
    plain, ranked = _spreads(both.residuals).reshape(2, -1)
    forms = [as_given + len(plain) * (ranked <= plain)]
    if (ranked < _PLAINLY_LESS * plain).any() and regression.conditions.polynomials:
        forms.append(as_given)  # ranks fit a steep effect better only until its bend is found
    fits = [_bent(regression, Fit(both.residuals[:, own], both.penalty), columns[:, own]) for own in forms]
    best = int(np.argmin([_spreads(each.residuals[~each.doubtful]).mean() for each in fits]))
    fit = with_jumps(fits[best])
    far = _far_out(columns[:, forms[best]], fit.residuals)
    if len(farthest := far[:_FREED_ROWS]):
        fit = fit.with_terms((np.arange(len(columns))[:, None] == farthest).astype(np.float64))
    return fit.doubting(far)


def _bent(regression: Regression, fit: Fit, features: Floats) -> Extended:
    return with_bends(Extended.of(regression, fit), features)


def _centred(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    return np.asarray(centred * (_spreads(centred) > _ROUNDING**2 * _spreads(columns)))


def _spreads(centred: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred)))


def _standardised(columns: Floats) -> Floats:
    centred = _centred(columns)
    return np.asarray(centred / np.maximum(_spreads(centred), 1e-300))


def _far_out(columns: Floats, residuals: Floats) -> Ints:
    """The few rows, the farthest first, in which a small relative error of the fit outweighs the noise."""
    predicted = columns - residuals
    distances = (abs(predicted - predicted.mean(axis=0)) / (abs(residuals).mean(axis=0) + 1e-300)).max(axis=1)
    far = np.flatnonzero(distances > _FAR)
    return far[np.argsort(-distances[far])[: math.ceil(_FAR_SHARE * len(columns))]]


def _undetermined(regression: Regression, fit: Fit, spread: Floats | float) -> Fit:
    """Zero for a feature that the conditions determine, of which only the error of the fit is left."""
    size = _spreads(fit.residuals)
    determined = size <= _ROUNDING * spread
    if (small := (size < _SMALL * spread) & ~determined).any():
        determined |= small & regression.are_smooth(fit.residuals)
    return replace(fit, residuals=fit.residuals * ~determined) if determined.any() else fit


def _smooth(columns: Floats, options: Options) -> Floats:
    """Smooth functions of all columns, the simplest first."""
    if columns.shape[1] == 1:
        ranks = midranks(columns.T, np.zeros(1))[0]
        return np.asarray(_rank_scores().take((ranks * _RANK_CELLS).astype(np.intp), axis=0))
    sample = from_matrix(columns, "departures")
    # The median distance of so many normal columns spares measuring a bandwidth.
    kernel = Automatic((2 * sample.width - 1.1) ** 0.5).adapt(sample)
    return leading_features(kernel, sample, options)[:, :_SMOOTH_FEATURES]


@cache
def _rank_scores() -> Floats:
    shares = np.append(np.full(_RANK_CELLS, 1 / _RANK_CELLS), 0)
    return np.asarray(orthonormal_scores(shares[None], MISSING)[0], np.float64)


def uncorrelated(features: Floats) -> Floats:
    """Each column less what the earlier ones explain, with unit length, and 0 if that is all of it."""
    gram = features.mT @ features
    sizes = gram.diagonal(axis1=-2, axis2=-1)[..., None, :]
    lower = np.linalg.cholesky(gram + np.eye(gram.shape[-1]) * (1e-10 * sizes + 1e-300))
    fresh = lower.diagonal(axis1=-2, axis2=-1)[..., None, :] ** 2 > 1e-7 * sizes + 1e-290
    return np.asarray(features @ (np.linalg.inv(lower).mT * fresh))
