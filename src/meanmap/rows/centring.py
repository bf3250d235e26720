"""A kernel on a few rows, with the mean of each stratum taken out of its features."""

import numpy as np

from meanmap.kernels.base import Points
from meanmap.primitives.arrays import Floats, Ints, to_numpy, widen


def centred_gram(points: Points, strata: Ints, keep: Ints | None = None) -> Floats:
    """With `keep`, a stratum's mean gives the same weight to each of these labels that it has."""
    same = strata[:, None] == strata
    weights = np.ones(len(strata)) if keep is None else 1 / (same & (keep[:, None] == keep)).sum(axis=1)
    centring = np.eye(len(strata)) - same * weights / (same @ weights)[:, None]
    gram = to_numpy(widen(points.gram(points)))
    centred = centring @ gram @ centring.T
    # Of a variable that is constant within strata, only rounding errors are left.
    return np.asarray(centred * (abs(centred).max() > 1e-13 * abs(gram).max()))
