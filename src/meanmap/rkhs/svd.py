"""The leading singular values of an operator, from products with its two Gram matrices.

A block of directions on one side, sent through the operator, extends the other side's basis, and so on in
turn (Golub and Kahan's bidiagonalisation). The operator between the two bases is small enough to decompose.
"""

from __future__ import annotations

from itertools import count as counting

import numpy as np

from meanmap.primitives.arrays import Floats
from meanmap.rkhs.coefficients import Coefficients
from meanmap.rkhs.span import Span

_SPARE = 11
"""Directions beyond those asked for. A pass costs hardly more with them, and far fewer passes are needed."""
_MOST_BLOCKS = 12
_SETTLED = 1e-11
"""The values have settled once a pass on each side raises them by less than this share of the largest."""
_NOISE = 4e-15
"""Directions in which a Gram matrix has less than this share of its size are only rounding."""


class _Side:
    """Weights in a span, as orthonormal columns, beside their products with its Gram matrix."""

    def __init__(self, span: Span, balanced: bool) -> None:
        self.multiply, trace = span.gram(balanced=balanced)
        self.noise = _NOISE * trace / len(span) ** 0.5
        self.balanced = balanced
        self.basis: Floats = np.zeros((len(span), 0))
        self.products: Floats = self.basis
        self.unit: Floats = np.zeros((0, 0))
        """Combinations of the columns that are orthonormal as functions."""

    def extend(self, block: Floats) -> None:
        block = block / np.maximum(abs(block).sum(axis=0), np.finfo(float).tiny) * len(block) ** 0.5
        for least in (1e-12, 0.5):  # the second round removes what rounding left of the first
            block = block - block.mean(axis=0) if self.balanced else block
            block, sizes, _ = np.linalg.svd(block - self.basis @ (self.basis.T @ block), full_matrices=False)
            block = block[:, sizes > least]
        if block.shape[1]:
            self._set(np.hstack([self.basis, block]), np.hstack([self.products, self.multiply(block)]))

    def shrink(self, kept: Floats) -> None:
        """Keep only these combinations of the columns."""
        rotation = np.linalg.qr(kept)[0]
        self._set(self.basis @ rotation, self.products @ rotation)

    def _set(self, basis: Floats, products: Floats) -> None:
        gram = basis.T @ products
        values, vectors = np.linalg.eigh((gram + gram.T) / 2)
        kept = values > max(self.noise, _NOISE * values.max(initial=0))
        self.basis, self.products, self.unit = basis, products, vectors[:, kept] / np.sqrt(values[kept])


def leading_singular(
    spans: tuple[Span, Span], matrix: Coefficients, balanced: tuple[bool, bool], count: int
) -> tuple[Floats, Floats, Floats]:
    """The weights of `count` left functions in rows, their singular values, and those of the right ones.

    Beyond the operator's rank, all three are 0.
    """
    sides = [_Side(span, flag) for span, flag in zip(spans, balanced, strict=True)]
    block = min(count + _SPARE, *map(len, spans))
    sides[1].extend(matrix.T @ np.random.default_rng(0).standard_normal((len(spans[0]), block)))
    directions, history = [sides[0].unit, sides[1].unit], []
    for step in counting():
        near, far = step % 2, 1 - step % 2
        sent = sides[far].products @ directions[far][:, :block]
        sides[near].extend((matrix.T if near else matrix) @ sent)
        directions, values = _decompose(sides, matrix, count)
        history.append(values)
        if step > 1 and (values - history[-3]).max() <= _SETTLED * values[0]:
            break
        if sides[near].basis.shape[1] >= _MOST_BLOCKS * block:
            for side, own in zip(sides, directions, strict=True):
                side.shrink(own[:, : 3 * block])
            directions, values = _decompose(sides, matrix, count)
    rank = int((values > _NOISE * values[0]).sum())
    # The sign of a pair is free. The left function is made positive where it is largest.
    heights = sides[0].products @ directions[0][:, :rank]
    signs = np.sign(heights[abs(heights).argmax(axis=0), np.arange(rank)])
    left, right = (
        np.pad((side.basis @ own[:, :rank] * signs).T, ((0, count - rank), (0, 0)))
        for side, own in zip(sides, directions, strict=True)
    )
    return left, np.pad(values[:rank], (0, count - rank)), right


def _decompose(sides: list[_Side], matrix: Coefficients, count: int) -> tuple[list[Floats], Floats]:
    """The singular functions within the two bases, as combinations of their columns, and `count` values."""
    left, right = sides
    u, values, vt = np.linalg.svd(left.unit.T @ (left.products.T @ (matrix @ right.products)) @ right.unit)
    return [left.unit @ u, right.unit @ vt.T], np.pad(values, (0, count))[:count]
