"""Each estimator as a formula of sums of Gram matrices: plain arithmetic for floats, arrays and tensors."""

import math
from collections.abc import Sequence

from meanmap.engine.joint import JointSums
from meanmap.primitives.arrays import Array

ROUNDINGS = 100
"""A variable's HSIC with itself is noise below so many rounding errors of its kernel's mean square."""


def mmd2_biased(xx: Array, yy: Array, xy: Array, n: Array, m: Array) -> Array:
    """mean(Kxx) + mean(Kyy) − 2 mean(Kxy), from the sums of the three blocks."""
    return xx / n / n + yy / m / m - 2 * xy / n / m


def mmd2_unbiased(xx: Array, yy: Array, xy: Array, n: Array, m: Array) -> Array:
    """The same from sums that leave out the diagonals of Kxx and Kyy."""
    return xx / n / (n - 1) + yy / m / (m - 1) - 2 * xy / n / m


def mmd2_paired(xx: Array, yy: Array, xy: Array, n: Array) -> Array:
    """The same from sums that leave out the diagonal of Kxy too."""
    return (xx + yy - 2 * xy) / n / (n - 1)


def hsic_biased(product: Array, rows_product: Array, k_total: Array, l_total: Array, n: Array) -> Array:
    """tr(KHLH)/n², from ⟨K, L⟩, Σᵢ (K1)ᵢ(L1)ᵢ, 1ᵀK1 and 1ᵀL1."""
    return dhsic(product / n / n, rows_product / n / n / n, [k_total / n / n, l_total / n / n])


def hsic_unbiased(product: Array, rows_product: Array, k_total: Array, l_total: Array, n: Array) -> Array:
    """The estimate of Song et al. (2012), from the same sums without the diagonals of K and L."""
    return (product - 2 * rows_product / (n - 2) + k_total * l_total / (n - 1) / (n - 2)) / n / (n - 3)


def dhsic(product: Array, rows_product: Array, means: Sequence[Array]) -> Array:
    """Pfister et al. (2018), from the mean product of the kernels, that of their row means, and each mean."""
    return product - 2 * rows_product + math.prod(means)


def hsic_of_rows(
    product: Array, rows: Sequence[Array], diagonal: Sequence[Array], *, unbiased: bool
) -> Array:
    """Either estimate from ⟨K, L⟩, and the row sums and the diagonals of K and of L."""
    k, l = rows
    if unbiased:
        product, k, l = product - (diagonal[0] * diagonal[1]).sum(), k - diagonal[0], l - diagonal[1]
    return (hsic_unbiased if unbiased else hsic_biased)(product, (k * l).sum(), k.sum(), l.sum(), len(k))


def hsic_and_selves(sums: JointSums, *, unbiased: bool) -> tuple[Array, list[Array]]:
    """HSIC(x, y), and HSIC(x, x) and HSIC(y, y)."""
    selves = [
        hsic_of_rows(square, [rows, rows], [diagonal, diagonal], unbiased=unbiased)
        for square, rows, diagonal in zip(sums.squares, sums.rows, sums.diagonal, strict=True)
    ]
    return hsic_of_rows(sums.product, sums.rows, sums.diagonal, unbiased=unbiased), selves


def normalized(value: Array, selves: Sequence[Array], noise: Array) -> Array:
    """HSIC(x, y)/√(HSIC(x, x) HSIC(y, y)), or 0 if one of those does not rise above its `noise`."""
    if selves[0] <= noise[0] or selves[1] <= noise[1]:
        return abs(value) * 0
    return value / selves[0] ** 0.5 / selves[1] ** 0.5


def biased_unless_constant(sums: JointSums) -> float:
    """The biased HSIC, and exactly 0 if a variable varies by no more than rounding."""
    biased, selves = hsic_and_selves(sums, unbiased=False)
    noise = ROUNDINGS * 2.0**-52 * sums.squares / len(sums.rows[0]) ** 2
    return 0.0 if (selves <= noise).any() else float(biased)
