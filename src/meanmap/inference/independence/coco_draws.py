"""COCO for each draw: the largest singular value of the covariance between two variables' features."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count as counting

import numpy as np

from meanmap.data.sample import Sample
from meanmap.inference.independence.measure import feature_covariance, typical_features
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.blocks import Blocks
from meanmap.rows.terms import Multipliers, Terms

USUAL_STEPS = 24
_SETTLED = 1e-12
_TIED = 1e-9
"""Draws tie within this share of the largest value that any pairing could have."""


@dataclass(frozen=True)
class TableCoco:
    """For few features: a draw's covariance is a sum of one stored table for each meeting of blocks."""

    meetings: Floats
    """(g, g, features of x, features of y)"""
    fixed: Floats
    noise: float

    @classmethod
    def of(
        cls, maps: Sequence[Callable[[Sample], Floats]], variables: Sequence[Sample], blocks: Blocks
    ) -> TableCoco:
        typical = typical_features(maps, variables)
        fixed, meetings = feature_covariance(maps, typical, variables, blocks)
        sizes = [np.sqrt(rows.var(axis=0).sum()) + 1e-5 * np.linalg.norm(rows[0]) for rows in typical]
        return cls(meetings, fixed, _TIED * float(sizes[0] * sizes[1]))

    @property
    def width(self) -> int:
        return 4 * self.fixed.size + 1

    @property
    def work(self) -> float:
        return float(self.fixed.size * (2 * len(self.meetings) + min(self.fixed.shape)))

    def __call__(self, partners: Ints) -> Floats:
        covariances = self.fixed + self.meetings[0, partners[:, 0]]
        for block in range(1, len(self.meetings)):
            covariances += self.meetings[block, partners[:, block]]
        return largest_singular(covariances)


@dataclass(frozen=True)
class TermCoco:
    """For rows that cannot swap: a draw's covariance is a combination of the terms of the bins' products."""

    terms: Floats
    """(terms, products)"""
    last: Ints
    """For each product, the last term that is used."""
    shape: tuple[int, ...]

    @classmethod
    def of(cls, partition: Terms, sums: Floats, shape: tuple[int, ...]) -> TermCoco:
        (terms,), noise = partition.terms(sums)
        return cls(terms, noise.last, shape)

    @property
    def noise(self) -> float:
        return 1e-6 * float(np.linalg.norm(self.terms))

    @property
    def width(self) -> int:
        return 4 * len(self.last)

    @property
    def work(self) -> float:
        return float(len(self.last) * (len(self.terms) / 10 + min(self.shape)))

    def __call__(self, draws: Multipliers) -> Floats:
        products = self.terms.T @ draws.values * np.sqrt(draws.inverse_norms[self.last])
        return largest_singular(products.T.reshape(-1, *self.shape))


def largest_singular(matrices: Floats) -> Floats:
    wide = matrices if matrices.shape[1] <= matrices.shape[2] else matrices.swapaxes(1, 2)
    return np.asarray(np.sqrt(np.linalg.eigvalsh(wide @ wide.swapaxes(1, 2)).max(axis=1, initial=0)))


@dataclass(frozen=True)
class RowCoco:
    """For many features: the covariances are never formed, only applied, for all draws in one product."""

    left: Floats
    """Centred features, block after block and then the rows that stay, over the number of rows."""
    right: Floats
    length: int
    """Of a block."""

    @classmethod
    def of(cls, features: Sequence[Floats], blocks: Blocks) -> RowCoco:
        count, length = len(features[0]), blocks.rows.shape[1]
        if blocks.centred:
            left, right = (np.concat(np.tensordot(blocks.centring, own[blocks.rows], 1)) for own in features)
            return cls(left / max(len(blocks.used()[0]), 1), right, length)
        order = np.append(blocks.rows, blocks.outside(count))
        return cls(features[0][order] / count, features[1][order], length)

    @property
    def noise(self) -> float:
        return _TIED * float(np.linalg.norm(self.left) * np.linalg.norm(self.right))

    @property
    def width(self) -> int:
        return 16 * len(self.left)

    @property
    def work(self) -> float:
        return USUAL_STEPS * (self.left.size + self.right.size) / 7

    def __call__(self, partners: Ints) -> Floats:
        draws, count = len(partners), len(self.left)
        met = np.tile(np.arange(count), (draws, 1))
        moved = partners[:, :, None] * self.length + np.arange(self.length)
        met[:, : moved[0].size] = moved.reshape(draws, -1)
        met += count * np.arange(draws)[:, None]

        # The recurrence takes fourth powers of the data's units, which must stay in range.
        unit = self.noise / _TIED or 1.0

        def there_and_back(vectors: Floats) -> Floats:
            on_y = np.empty((draws, count))
            on_y.ravel()[met] = vectors @ self.left.T / unit
            return np.asarray((on_y @ self.right @ self.right.T).take(met) @ self.left / unit)

        start = np.random.default_rng(0).standard_normal(count) @ self.left
        return unit * np.sqrt(_largest_eigenvalues(there_and_back, np.tile(start, (draws, 1))))


def _largest_eigenvalues(apply: Callable[[Floats], Floats], start: Floats) -> Floats:
    """Of several positive matrices, by Lanczos's recurrence. `apply` multiplies each row by its own."""
    diagonal, beside = [], [np.linalg.norm(start, axis=1)]
    vectors, rest, values = np.zeros_like(start), start, np.zeros(len(start))
    for step in counting(1):
        earlier, vectors = vectors, rest / np.maximum(beside[-1], np.finfo(float).tiny)[:, None]
        rest = apply(vectors) - beside[-1][:, None] * earlier
        diagonal.append(np.einsum("ij,ij->i", rest, vectors))
        rest -= diagonal[-1][:, None] * vectors
        beside.append(np.linalg.norm(rest, axis=1))
        if step % max(3, step // 8) == 0:
            small, each = np.zeros((len(start), step, step)), np.arange(step)
            small[:, each, each], small[:, each[1:], each[:-1]] = (
                np.transpose(diagonal),
                np.transpose(beside[1:-1]),
            )
            before, values = values, np.linalg.eigvalsh(small).max(axis=1, initial=0)
            if (values - before <= _SETTLED * values.max()).all():
                break
    return values
