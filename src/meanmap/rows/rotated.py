"""The partition of series, whose draws rotate the mean among its cosine terms."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meanmap.engine.sums import BinSums
from meanmap.nulls.memory import Memory
from meanmap.nulls.multipliers import Rotations
from meanmap.nulls.permutation import Group
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.terms import Multipliers, Noise, Terms, pooled_ratio

_MOST_TERMS, _LOWEST_TERMS = 48, 8
_FEWEST_CORNER = 2.0
"""With a memory this long, a series holds about three independent stretches."""
_FEW_STRETCHES = "The rows drift so slowly that they hold few independent stretches. More time is needed."
_AXES = 16
"""A kernel is seen along so many main axes of its bins, each with a memory of its own."""


@dataclass(frozen=True)
class Rotated(Terms):
    """Contiguous bins of each series, in time order."""

    least_corner: float = 0.0
    """If slow swings were taken out of the features, no spectrum with a smaller h is possible."""

    @cached_property
    def basis(self) -> Floats:
        fewest = min(map(len, self._members))
        count = 1 + min(_MOST_TERMS, max(fewest // 2, min(fewest - 1, _LOWEST_TERMS)))
        basis = np.zeros((count, len(self)))
        for own in self._members:
            shares = self.sizes[own] / self.sizes[own].sum()
            waves = np.cos(np.pi * np.outer(np.cumsum(shares) - shares / 2, np.arange(count)))
            # Bins differ a little in size, so the waves are made orthonormal again.
            unit, triangle = np.linalg.qr(waves * np.sqrt(shares)[:, None])
            basis[:, own] = (unit * np.sign(triangle.diagonal())).T / np.sqrt(shares) / self.sizes[own].sum()
        return basis

    @property
    def group(self) -> Group:
        return Rotations(len(self.basis))

    def noise(self, contrasts: Floats, samples: Floats) -> Noise:
        if len(contrasts) == 1:
            nothing = np.zeros(contrasts.shape[1])
            return Noise(nothing[None], nothing.astype(np.intp), nothing, nothing)
        memory, sizes = Memory.of(contrasts[1:], self.least_corner), self.sample_sizes
        # The slow swings that a short sample cannot show, windows of a long one do.
        bands = np.maximum(sizes // sizes.min(), _LOWEST_TERMS).astype(np.intp)
        variances = np.stack(
            [own[1 : 1 + band].mean(axis=0) for own, band in zip(samples, bands, strict=True)]
        )
        low = contrasts[1 : 1 + _LOWEST_TERMS].mean(axis=0)
        estimated = np.sum(contrasts[1:] * memory.gains**2, axis=0) / memory.freedom
        ratio = pooled_ratio(variances, sizes)
        lacking = ratio * np.minimum(low / np.where(estimated > 0, estimated, np.inf), 1)
        gains = np.vstack([np.ones(len(low)), memory.gains])
        return Noise(gains, memory.freedom, np.maximum(lacking, 1) ** -0.5, memory.corners)

    def gram_statistic(self, sums: BinSums) -> _Axes:
        axes = _main_axes(self.centred_gram(sums))
        terms, noise = self.terms(np.concat(list(axes), axis=1))
        assert noise.corners is not None
        doubt = _FEW_STRETCHES if noise.corners[0] < _FEWEST_CORNER else None
        return _Axes(
            np.ascontiguousarray(terms.mT) / self.balance**0.5, noise.last, self.rounding(sums), doubt
        )


def _main_axes(grams: Floats) -> Floats:
    """(kernels, bins, axes), whose inner products are nearly the `grams`, by subspace iteration."""
    span = np.random.default_rng(0).standard_normal((grams.shape[1], min(_AXES, grams.shape[1])))
    for _ in range(3):
        span = np.linalg.qr(grams @ span).Q
    values, vectors = np.linalg.eigh(span.mT @ grams @ span)
    values *= values > 1e-12 * values[:, -1:]
    return np.asarray(span @ vectors * np.sqrt(abs(values))[:, None])[:, :, ::-1]


@dataclass(frozen=True)
class _Axes:
    terms: Floats
    """(contrasts, the axes of one kernel after another, terms)"""
    last: Ints
    noise: Floats
    doubt: str | None

    def __call__(self, draws: Multipliers) -> Floats:
        squares = sum(np.square(own @ draws.values) for own in self.terms) * draws.inverse_norms[self.last]
        return np.asarray(squares.reshape(len(self.noise), -1, squares.shape[1]).sum(axis=1))

    @property
    def work(self) -> float:
        return self.terms.size / 12
