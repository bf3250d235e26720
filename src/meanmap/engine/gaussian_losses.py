"""MMD² and HSIC of tensors under Gaussian kernels, with the gradient taken in the same pass.

Both are Σ C∘K for some matrix C, and a Gaussian is its own derivative. So one product with a tile gives its
share of the gradient, and no tile is kept. On a small batch the number of PyTorch calls is what takes the
time, which is why this works in place, on the tensors themselves.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import torch

from meanmap.engine.tiles import side_for, stripes
from meanmap.kernels.geometry import PRODUCT_REACH, centre_of
from meanmap.primitives.arrays import Array
from meanmap.primitives.loops import LEAST_EXPONENT

Gaussians = Sequence[tuple[float, float]]
"""The factor and the bandwidth of each term of a sum."""


class Loss(NamedTuple):
    value: Array
    gradients: Sequence[Array | None]


class _Rows:
    """Rows z in units of the narrowest bandwidth, and for each the sum of pulls Σ C·K′·(z′, 1, ·) on it."""

    def __init__(self, values: Array, gaussians: Gaussians, *, pulled: bool) -> None:
        self.unit = min(bandwidth for _, bandwidth in gaussians)
        self.terms = [(factor, (self.unit / bandwidth) ** 2) for factor, bandwidth in gaussians]
        self.height = sum(factor for factor, _ in gaussians)
        self.z = (values - centre_of(values)).div_(self.unit)
        self.halves = (self.z * self.z).sum(1, keepdim=True).mul_(-0.5)
        ones = torch.ones_like(self.halves)
        # Their product is minus half of the squared distance.
        self.left, self.right = (
            torch.cat([self.z, ones, self.halves], 1),
            torch.cat([self.z, self.halves, ones], 1),
        )
        self.pulls = torch.zeros_like(self.left) if pulled else None

    def out_of_reach(self) -> bool:
        """Whether a product would lose digits, or meet a missing value. A device is not asked."""
        return self.z.is_cpu and not -2 * self.halves.min().item() <= PRODUCT_REACH

    def tile(self, a: slice, b: slice, diagonal: float) -> tuple[Array, Array]:
        """The kernel and its derivative by the exponent, which may be one tensor."""
        exponents = torch.nn.functional.linear(_cut(self.left, a), _cut(self.right, b))
        least = LEAST_EXPONENT[exponents.dtype.itemsize]
        if self.terms == [(1, 1)]:
            tile = slope = exponents.clamp_(least, 0).exp_()
        else:
            tile, slope, term = (
                torch.zeros_like(exponents),
                torch.zeros_like(exponents),
                torch.empty_like(exponents),
            )
            for factor, stretch in self.terms:
                torch.mul(exponents, stretch, out=term).clamp_(least, 0).exp_()
                tile.add_(term, alpha=factor)
                slope.add_(term, alpha=factor * stretch)
        if a is b:
            slope.fill_diagonal_(0)
            tile.fill_diagonal_(diagonal)
        return tile, slope

    def pull(self, a: slice, b: slice, slopes: Array, share: float) -> None:
        if self.pulls is not None:
            _cut(self.pulls, a).addmm_(slopes, _cut(self.left, b), alpha=2 * share / self.unit)
            if a is not b:
                _cut(self.pulls, b).addmm_(slopes.T, _cut(self.left, a), alpha=2 * share / self.unit)

    def gradient(self) -> Array | None:
        if self.pulls is None:
            return None
        return torch.addcmul(self.pulls[:, :-2], self.pulls[:, -2:-1], self.z, value=-1)


def _cut(rows: Array, cut: slice) -> Array:
    return rows if cut.stop - cut.start == rows.shape[0] else rows[cut]


def _add(total: Array | None, tile: Array, share: float) -> Array:
    part = tile.sum(1).sum(dtype=torch.float64)
    return part.mul_(share) if total is None else total.add_(part, alpha=share)


def gaussian_mmd2(
    x: Array, y: Array, gaussians: Gaussians, biased: bool, pulled: Sequence[bool]
) -> Loss | None:
    """For matrices without gradients, of which those that are `pulled` get one. None if out of reach."""
    rows, n, m = _Rows(torch.cat([x, y]), gaussians, pulled=any(pulled)), x.shape[0], y.shape[0]
    if rows.out_of_reach():
        return None
    within = [1 / size / (size if biased else size - 1) for size in (n, m)]
    side, total = side_for(n + m, x), None
    for a, b in combinations_with_replacement(stripes(n, side) + stripes(m, side, n), 2):
        share = -1 / n / m if a.start < n <= b.start else within[a.start >= n]
        tile, slope = rows.tile(a, b, rows.height * biased)
        total = _add(total, tile, share if a is b else 2 * share)
        rows.pull(a, b, slope, share)
    gradient = rows.gradient()
    return Loss(total, [None, None] if gradient is None else gradient.split([n, m]))


def gaussian_hsic(
    x: Array, y: Array, gaussians: Sequence[Gaussians], biased: bool, pulled: Sequence[bool]
) -> Loss | None:
    """⟨K̃, L̃⟩ for the centred matrices, whose derivative by K is L̃. The rest is as for `gaussian_mmd2`."""
    both = [
        _Rows(own, terms, pulled=flag) for own, terms, flag in zip((x, y), gaussians, pulled, strict=True)
    ]
    if any(rows.out_of_reach() for rows in both):
        return None
    n, total = x.shape[0], None
    share = 1 / n / (n if biased else n - 3)
    pairs = list(combinations_with_replacement(stripes(n, side_for(n, x)), 2))

    def tiles(a: slice, b: slice) -> list[tuple[Array, Array]]:
        return [rows.tile(a, b, rows.height * biased) for rows in both]

    if kept := tiles(*pairs[0]) if len(pairs) == 1 else None:
        sums = torch.stack([tile.sum(1) for tile, _ in kept])
    else:
        sums = x.new_zeros((2, n))
        for a, b in pairs:
            for own, (tile, _) in zip(sums, tiles(a, b), strict=True):
                own[a] += tile.sum(1)
                own[b] += 0 if a is b else tile.sum(0)
    shifts = _shifts(sums, biased).unbind()
    for a, b in pairs:
        found = kept or tiles(a, b)
        k, l = (
            (tile - _cut(own, b)).sub_(_cut(own, a)[:, None])
            for (tile, _), own in zip(found, shifts, strict=True)
        )
        for rows, (_, slope), other in zip(both, found, (l, k), strict=True):
            if rows.pulls is not None:
                rows.pull(a, b, slope.mul_(other), share)
        k.mul_(l)
        total = _add(
            total, k.fill_diagonal_(0) if a is b and not biased else k, share if a is b else 2 * share
        )
    return Loss(total, [rows.gradient() for rows in both])


def _shifts(sums: Array, biased: bool) -> Array:
    """From the row sums of each K, which it overwrites, the a for which K̃ is K less a[i] + a[j]."""
    n = sums.shape[1]
    return sums.sub_(sums.sum(1, keepdim=True), alpha=0.5 / (n if biased else n - 1)).div_(
        n if biased else n - 2
    )
