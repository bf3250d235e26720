"""How the cosine terms of a series stand to its mean.

Term j of a series with memory has less variance than term 0, the mean: about 1/(1 + (j/h)²) as much, above a
floor of noise. A small h is a long memory. The terms cannot settle h, so each feature gets a posterior over a
grid of such spectra, and counts only as many terms as that posterior is worth.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from meanmap.primitives.arrays import Floats, Ints

_CORNERS = 2.0 ** np.arange(-0.5, 8, 0.5)
"""The values of h, from a random walk to no memory."""
_FLOORS, _FLOOR_PRIOR = np.array([0, 0.03]), np.array([0.92, 0.08])
"""A slow drift may stand on independent noise."""
_OWN_PRIOR = 0.3
"""The share of the prior that is not learnt from the other features, so that one may differ from them all."""
_LEAST_TERMS = 5
_DOUBT_COST, _MOST_DOUBT = 0.9, 2.0
"""A short series looks less persistent than it is, so doubt raises the logarithm of its noise."""
_PEAK, _BELOW_PEAK = 25, 0.7
"""A term with this many times the power of the lower ones is a cycle, which leaks this far down."""
_SURE_CYCLE = 0.05
"""A bound on the chance that a peak in any feature is taken for a cycle of them all."""


@dataclass(frozen=True)
class Memory:
    gains: Floats
    """(terms, features): what gives each term the variance of the mean, and 0 for a term that is not used."""
    freedom: Ints
    """For each feature, how many terms are used."""
    corners: Floats
    """For each feature, its h. A series holds about 1.5 h independent stretches."""

    @classmethod
    def of(cls, powers: Floats, least_corner: float = 0.0) -> Memory:
        """From the squares of terms 1, 2, ... of each feature, as (terms, features)."""
        count, varies = len(powers), powers.any(axis=0)
        powers = powers / np.where(varies, powers.max(axis=0), 1) + 1e-12
        order = np.arange(count)[:, None]
        usable = _terms_below_cycles(powers)
        used = order < usable
        spectra, log_corners, prior = _spectra(count)
        prior = prior * (np.exp(log_corners) >= least_corner)[:, None]
        # For each spectrum and feature: the variance of the mean, and the profile likelihood.
        levels = np.log((1 / spectra) @ (powers * used) / usable)
        likelihood = -(usable * levels + np.log(spectra) @ used) / 2
        likelihood = np.exp(likelihood - likelihood.max(axis=0)) + 1e-300
        learnt = _normalised(prior * likelihood)[:, varies].sum(axis=1, keepdims=True) / max(varies.sum(), 1)
        posterior = _normalised((_OWN_PRIOR * prior + (1 - _OWN_PRIOR) * learnt) * likelihood)
        # By the mean deviation, which a remote chance of a long memory does not swell.
        doubt = np.pi / 2 * (posterior * abs(levels - (posterior * levels).sum(axis=0))).sum(axis=0) ** 2
        # The logarithm of a variance with ν degrees of freedom has a variance of 2/ν.
        freedom = np.minimum(np.maximum(2 / (doubt + 2 / usable) + 0.5, _LEAST_TERMS).astype(np.intp), usable)
        gains = np.exp((_DOUBT_COST * np.minimum(doubt, _MOST_DOUBT) - np.log(spectra).T @ posterior) / 2) * (
            order < freedom
        )
        return cls(gains, freedom, np.exp(log_corners @ posterior))


def _terms_below_cycles(powers: Floats) -> Ints:
    """A cycle says nothing of the mean's noise, and would only swell it."""
    count = len(powers)
    lower = (_BELOW_PEAK * np.arange(1, count + 1)).astype(np.intp).clip(1)
    sums = np.cumsum(powers, axis=0)[lower - 1]
    peaks = (powers * lower[:, None] > _PEAK * sums) & (lower >= _LEAST_TERMS)[:, None]
    # Rows that come in days differ from day to day in every feature, even where no cycle shows.
    chance = (1 + (peaks * powers / sums).max(axis=1, initial=0)) ** (-lower / 2)  # bounds Student's tail
    shared = np.append(np.flatnonzero(chance * powers.size < _SURE_CYCLE), count)[0]
    return np.where(peaks.any(axis=0), lower[peaks.argmax(axis=0)], count).clip(max=shared)


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=0))


@cache
def _spectra(count: int) -> tuple[Floats, Floats, Floats]:
    """(spectra, terms), each 1 at the mean; the logarithm of each one's h; and (spectra, 1), their prior."""
    corners, floors = (each.reshape(-1, 1) for each in np.meshgrid(_CORNERS, _FLOORS))
    spectra = floors + (1 - floors) / (1 + (np.arange(1, count + 1) / corners) ** 2)
    return spectra, np.log(corners[:, 0]), _normalised(np.repeat(_FLOOR_PRIOR, len(_CORNERS))[:, None])
