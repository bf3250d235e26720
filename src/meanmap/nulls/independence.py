"""Approximate nulls of the biased HSIC."""

import numpy as np

from meanmap.engine.moments import Invariants, invariants, leading_eigenvalues
from meanmap.errors import InputError, check_choice, option
from meanmap.kernels.base import Points
from meanmap.nulls import curves
from meanmap.nulls.cumulants import permutation_cumulants
from meanmap.nulls.curves import Null
from meanmap.options import CURVES


def independence_null(method: str, k: Points, l: Points) -> Null:
    """The null of tr(KHLH)/n²."""
    check_choice("method", method, CURVES)
    n, least = len(k), 6 if method == "gamma" else 4
    if n < least:
        raise InputError(
            f"{option('method', method)} needs at least {least} rows, not {n}."
            f" Use {option('method', 'permutation')}."
        )
    a, b = (invariants(points, third=method != "gamma") for points in (k, l))
    cumulants = permutation_cumulants(a, b).times(1 / n**2)
    if method == "pearson" or cumulants.degenerate:
        return curves.pearson(cumulants)
    if method == "gamma":
        return _gamma(a, b)
    # Every eigenvalue holds an equal share of the trace, which moves the mean and adds no variance.
    left, right = (
        (leading_eigenvalues(points) - sums.trace / (n - 1)).clip(0) for points, sums in ((k, a), (l, b))
    )
    return curves.spectral(cumulants, np.outer(left, right).ravel() / (n**2 * (n - 1)))


def _gamma(a: Invariants, b: Invariants) -> Null:
    """With the two moments of Pfister, Bühlmann, Schölkopf and Peters (2018)."""
    n = a.rows
    factor = 2 * (n - 4) * (n - 5) / (n * (n - 1) * (n - 2) * (n - 3))
    spread = (factor * a.centred_squares) ** 0.5 * b.centred_squares**0.5 / n**2
    return curves.gamma(a.trace * b.trace / n**3, spread)
