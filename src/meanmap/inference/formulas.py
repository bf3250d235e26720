"""Each estimator as a formula of sums of Gram matrices: plain arithmetic for floats, arrays and tensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from meanmap.engine.blocks import BlockSums
from meanmap.primitives.arrays import Array

_ROUNDING = 1e-13
"""A variable's HSIC with itself is only rounding error below this share of its kernel's mean square."""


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


def hsic_and_normalized(
    product: Array, squares: Array, rows: Array, diagonal: Array, *, unbiased: bool
) -> tuple[Array, Array]:
    """HSIC(x, y), and it over √(HSIC(x, x) HSIC(y, y)), where `squares` holds ‖K‖² and ‖L‖².

    Both are 0 if a variable does not vary.
    """
    value = hsic_of_rows(product, rows, diagonal, unbiased=unbiased)
    own = [hsic_of_rows(squares[v], [rows[v]] * 2, [diagonal[v]] * 2, unbiased=unbiased) for v in (0, 1)]
    if any(own[v] <= _ROUNDING * squares[v] / len(rows[v]) ** 2 for v in (0, 1)):
        zero = abs(value) * 0
        return zero, zero
    return value, value / own[0] ** 0.5 / own[1] ** 0.5


@dataclass(frozen=True)
class HsicEstimates:
    """The unbiased ones are 0 for fewer than 4 rows."""

    biased: float
    unbiased: float
    normalized_biased: float
    normalized_unbiased: float


def hsic_estimates(sums: BlockSums, power: int = 0) -> HsicEstimates:
    """Every estimate for the rows as they are paired, whatever the blocks of `sums`."""
    product = sums.moving[power].trace() + 2 * sums.mixed[power].trace() + sums.fixed[power]
    parts = product, sums.squares[:, power], sums.rows[:, power], sums.diagonal[:, power]
    biased = hsic_and_normalized(*parts, unbiased=False)
    unbiased = hsic_and_normalized(*parts, unbiased=True) if sums.rows.shape[-1] >= 4 else (0.0, 0.0)
    return HsicEstimates(float(biased[0]), float(unbiased[0]), float(biased[1]), float(unbiased[1]))
