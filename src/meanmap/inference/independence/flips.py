"""The null of a conditional test: products of residuals, summed over bins of rows whose signs are flipped."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from meanmap.nulls import curves
from meanmap.nulls.adaptive import View, shared_weight
from meanmap.nulls.cumulants import Cumulants
from meanmap.nulls.curves import Null
from meanmap.nulls.permutation import Ranking, Resampler, Shuffles
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.structure import Structure, contiguous_pieces

_BINS, _SERIES_BINS, _CURVE_BINS = 48, 12, 512
_SPANS = {(1, 1): 0.45, (2, 2): 0.16, (1, 3): 0.06, (3, 1): 0.06, (4, 4): 0.08, (8, 8): 0.04}
_VARYING_WEIGHT = 0.15


@dataclass(frozen=True)
class Flips:
    bins: Ints
    """The bin of each row. Groups and copies share one, and a series is cut into a few long ones."""
    method: str

    @classmethod
    def of(cls, count: int, structure: Structure, options: Options) -> Flips:
        if structure.kind == "series":
            return cls(contiguous_pieces(np.zeros(count, np.intp), np.array([_SERIES_BINS])), options.method)
        units = np.arange(count) if structure.units is None else structure.units
        most = _BINS if options.method == "permutation" else _CURVE_BINS
        return cls(options.stream("bins").permutation(units.max() + 1)[units] % most, options.method)

    def __len__(self) -> int:
        return int(self.bins.max()) + 1

    @property
    def shuffles(self) -> Shuffles:
        """A flip is a swap of two places."""
        return Shuffles(np.arange(2 * len(self)) // 2, np.arange(2 * len(self)) % 2)

    def signs(self, rearrangements: Ints) -> Floats:
        """(bins, draws)"""
        return (1 - 2 * (rearrangements[:, ::2] & 1)).astype(np.float32).T

    def sums(self, left: Floats, right: Floats, shortfall: float) -> Floats:
        """(features of x, features of y, bins): means of products, whose total is scaled by `shortfall`."""
        sizes = np.bincount(self.bins)
        order = np.argsort(self.bins, kind="stable")
        left, right = left[order], right[order]
        edges = np.cumsum([0, *sizes]).tolist()
        sums = np.stack([left[a:b].T @ right[a:b] for a, b in pairwise(edges)], axis=2) / len(left)
        return np.asarray(sums - (1 - shortfall) * sums.mean(axis=2, keepdims=True))

    def rank(self, sums: Floats, options: Options) -> Ranking:
        flat = sums.reshape(-1, len(self))
        resampler = Resampler(self.shuffles, options, len(flat), flat.size / 10)
        scores = resampler.scores(lambda draws: np.square(flat @ self.signs(draws)).sum(axis=0))
        return Ranking.of(scores, 1e-10 * float(np.sum(flat**2)), resampler.enumerates)

    def curve(self, left: Floats, right: Floats, shortfall: float) -> Null:
        """A curve for the weighted χ² law that the flips tend to."""
        flat = self.sums(left, right, 1.0).reshape(-1, len(self)) / max(shortfall, 1e-9)
        weights = np.linalg.eigvalsh(flat @ flat.T).clip(0)
        if not (spread := float(np.sqrt(2 * weights @ weights))):
            return curves.Degenerate()
        cumulants = Cumulants(float(weights.sum()), spread, 8 * float(np.sum((weights / spread) ** 3)))
        if self.method == "gamma":
            return curves.gamma(cumulants.mean, spread)
        return curves.pearson(cumulants) if self.method == "pearson" else curves.spectral(cumulants, weights)


def product_views(
    flips: Flips, x: Floats, y: Floats, modulators: Floats, shortfall: float
) -> list[View[Floats]]:
    """The smoothest features of the departures, and those times features of the conditions."""
    x, y = _uncorrelated(x[:, :8]), _uncorrelated(y[:, :8])
    smooth = _studentised(flips.sums(x, y, shortfall))
    varying = _studentised(flips.sums(modulators * x[:, :1], y[:, :1], shortfall))
    down, across = np.indices(smooth.shape[:2]).reshape(2, -1)
    spans = np.array([(down < a) & (across < b) for a, b in _SPANS])
    leading = np.arange(len(varying)) < np.array([[2], [len(varying)]])
    return [
        _view(
            smooth, spans, np.array(list(_SPANS.values())), "a smooth relation of what the conditions leave"
        ),
        _view(
            varying,
            leading,
            shared_weight(_VARYING_WEIGHT, [1, 1]),
            "a relation that varies with the conditions",
        ),
    ]


def _uncorrelated(features: Floats) -> Floats:
    """Each feature less what the earlier ones explain, and 0 if that is all of it."""
    basis, triangle = np.linalg.qr(features)
    return np.asarray(basis * (abs(triangle.diagonal()) > 1e-6 * np.linalg.norm(features, axis=0) + 1e-300))


def _studentised(sums: Floats) -> Floats:
    size = np.linalg.norm(sums, axis=-1, keepdims=True)
    return np.asarray(sums / np.where(size > 0, size, np.inf))


def _view(sums: Floats, members: NDArray[np.bool_], weights: Floats, words: str) -> View[Floats]:
    flat, adder = sums.reshape(-1, sums.shape[-1]).astype(np.float32), members.astype(np.float32)
    return View(
        lambda signs: adder @ np.square(flat @ signs),
        weights,
        1e-5,
        lambda _: (words, None),
        len(flat),
        flat.size / 25,
    )
