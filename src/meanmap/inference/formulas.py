"""Each estimator as a formula of sums of Gram matrices: plain arithmetic for floats, arrays and tensors."""

import math
from collections.abc import Sequence

from meanmap.engine.joint import JointSums
from meanmap.primitives.arrays import Array, namespace
from meanmap.primitives.loops import hollow, inner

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
    return product - 2 * rows_product + math.prod(means[1:], start=means[0])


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


def normalized(value: Array, selves: Sequence[Array], noise: Sequence[Array]) -> Array:
    """HSIC(x, y)/√(HSIC(x, x) HSIC(y, y)), or 0 if one of those does not rise above its `noise`."""
    xp, flat = namespace(value), (selves[0] <= noise[0]) | (selves[1] <= noise[1])
    first, second = (xp.where(flat, 1.0, own) for own in selves)
    return xp.where(flat, 0.0, value / first**0.5 / second**0.5)


def hsic_of_grams(k: Array, l: Array, rounding: float, *, unbiased: bool, normalize: bool) -> Array:
    """From two whole Gram matrices, which it may overwrite. Centring them outright takes the fewest steps."""
    n = len(k)
    k, l = (hollow(k), hollow(l)) if unbiased else (k, l)
    first, second = _centred(k, unbiased), _centred(l, unbiased)
    if not normalize:
        return inner(first, second) / (n * (n - 3) if unbiased else n * n)
    noise = [(ROUNDINGS * rounding) ** 2 * inner(own, own) for own in (k, l)]
    return normalized(inner(first, second), [inner(first, first), inner(second, second)], noise)


def _centred(gram: Array, unbiased: bool) -> Array:
    """HKH, or for a matrix without its diagonal the U-centred one. The second step takes up rounding."""
    n = len(gram)
    if not unbiased:
        gram = gram - gram.mean(0)
        return gram - gram.mean(1)[:, None]
    for _ in range(2):
        sums = gram.sum(0)
        shifts = (sums - sums.sum() / (2 * (n - 1))) / (n - 2)
        gram = hollow(gram - shifts - shifts[:, None])
    return gram


def hsic_weighted(product: Array, k: Array, l: Array, shares: Array) -> Array:
    """The mean of HSIC's U-statistic over sets of four rows, each weighted by the product of its `shares`.

    With V the shares, their squares and their cubes, `product` is Vᵀ(K * L)V, and `k` and `l` are KV and LV,
    all without the diagonals. Each sum over distinct rows is a free sum less its coincidences.
    """
    (k1, k2), (l1, l2), p, q = k.T[:2], l.T[:2], shares, shares**2
    pairs = (1 - q.sum()) * product[0, 0] - 4 * product[0, 1] + 4 * product[0, 2] + 2 * product[1, 1]
    triples = p @ ((1 - p) * k1 * l1 - k2 * l1 - k1 * l2) - product[0, 1] + product[1, 1] + 2 * product[0, 2]
    quadruples = (p @ k1) * (p @ l1) - 4 * (q @ (k1 * l1)) + 2 * product[1, 1]
    return (pairs - 2 * triples + quadruples) / distinct_share(shares, 4)


def distinct_share(shares: Array, count: int) -> Array:
    """The chance that two, or four, rows drawn with these `shares` are all different."""
    second, third, fourth = ((shares**power).sum() for power in (2, 3, 4))
    return 1 - second if count == 2 else 1 - 6 * second + 3 * second**2 + 8 * third - 6 * fourth


def dhsic_weighted(product: Array, rows: Sequence[Array], diagonal: Sequence[Array], shares: Array) -> Array:
    """The biased estimate for rows with these `shares`, from the same sums as `hsic_weighted`."""
    means = [own[:, 0] + shares * itself for own, itself in zip(rows, diagonal, strict=True)]
    whole = product[0, 0] + shares**2 @ math.prod(diagonal)
    return dhsic(whole, shares @ math.prod(means), [shares @ own for own in means])


def biased_unless_constant(sums: JointSums) -> float:
    """The biased HSIC, and exactly 0 if a variable varies by no more than rounding."""
    biased, selves = hsic_and_selves(sums, unbiased=False)
    noise = ROUNDINGS * 2.0**-52 * sums.squares / len(sums.rows[0]) ** 2
    return 0.0 if (selves <= noise).any() else float(biased)
