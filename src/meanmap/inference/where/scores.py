"""A score for each row, which is high where the other samples have few such rows.

It has two parts, and both are fitted without the row's fold, so that no row or group vouches for itself.

- The witnesses of all views, each shrunk to 0 unless its evidence is beyond chance, add up to about the log
  odds of the row's own sample.
- The distance to the nearest row of another sample finds the few strange rows that no view has evidence of.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.features import Nystrom
from meanmap.engine.pages import over_pages, over_rows, sum_rows
from meanmap.inference.where.compared import Compared
from meanmap.kernels.base import Use
from meanmap.primitives.arrays import Floats, Ints, to_numpy

Features = Callable[[Sample], list[Floats]]
"""From rows to each view's features, of about unit variance."""

_FOLDS, _SERIES_FOLDS, _FOLDS_OF_ALL_SAMPLES = 32, 8, 256
_PAGE_ROWS, _TILE_CELLS = 4096, 2**19
_LANDMARKS, _SMOOTH_FEATURES, _SMOOTHEST = 256, 48, 8
_PAIRS, _LEAST_NEIGHBOURS, _MOST_NEIGHBOURS = 2**28, 512, 8192
"""Every row is measured against as many others as this number of pairs allows."""
_OWN_NEIGHBOURS, _OWN_WEIGHT = 4, 0.4
"""Company in its own sample tells a row of a new kind from a stray one. At 1, strays would go unseen."""
_DISTANCE_WEIGHT = 0.15
"""So the strangest row of a thousand gains 1, which is half of what a view gives a row that it is sure of."""
_FENCE = 4.0
"""In steps from the median distance to the ninth decile. Few rows of clean Gaussian samples lie beyond."""


def row_scores(compared: Compared) -> list[Floats]:
    """For the tested rows of each sample."""
    count = _SERIES_FOLDS if compared.structure.kind == "series" else _FOLDS
    folds = compared.folds(int(np.clip(_FOLDS_OF_ALL_SAMPLES // len(compared.sizes), 4, count)))
    odds, distances = (
        np.split(part(compared, folds), compared.starts[1:-1]) for part in (_log_odds, _strangeness)
    )
    rng = compared.options.stream("ties")
    return [
        own + _DISTANCE_WEIGHT * _logit_ranks(far, rng) + _beyond_the_fence(far)
        for own, far in zip(odds, distances, strict=True)
    ]


def _features(compared: Compared) -> Features:
    """Those of the test's views, and the smoothest functions that its kernel holds."""
    nystrom, encoder = Nystrom.of(compared.kernel, compared.table, _LANDMARKS), compared.encoder
    seen = nystrom.raw(nystrom.landmarks)
    centre = seen.mean(axis=0)
    _, lengths, axes = np.linalg.svd(seen - centre, full_matrices=False)
    kept = np.flatnonzero(lengths > 1e-6 * max(lengths[0], abs(seen).max()))[:_SMOOTH_FEATURES]
    whitening = axes[kept].T * math.sqrt(len(seen)) / lengths[kept]

    def features(rows: Sample) -> list[Floats]:
        views = encoder.transform(rows).values() if encoder else ()
        return [*np.split((nystrom.raw(rows) - centre) @ whitening, [_SMOOTHEST], axis=1), *views]

    return features


def _log_odds(compared: Compared, folds: Ints) -> Floats:
    features, table, samples = _features(compared), compared.table, len(compared.sizes)
    widths = [own.shape[1] for own in features(table.take(slice(2)).on_host())]
    if not sum(widths):
        return np.zeros(len(folds))
    cells, count = folds * samples + compared.owners, (int(folds.max()) + 1) * samples
    weights = compared.balancing_weights()
    weights = np.ones(len(cells)) if weights is None else weights

    def joined(page: list[Sample]) -> Floats:
        return np.concat(features(page[0]), axis=1, dtype=np.float32)

    def add(page: list[Sample], cells: Ints, weights: Floats) -> list[Floats]:
        members = (cells == np.arange(count)[:, None]) * weights
        own = joined(page).astype(np.float64)
        return [members @ own, weights @ own**2]

    work = 20.0 * sum(widths)
    sums, squares = sum_rows(add, [table], work, cells, weights, most=_PAGE_ROWS)
    # A feature of a rare level, which the encoder may have fitted on few rows, can vary far more than 1.
    variance = (squares - sums.sum(axis=0) ** 2 / weights.sum()) / weights.sum()
    spread = np.sqrt(np.maximum(variance, 1))
    totals = (1.0 * np.bincount(cells, weights**power, count).reshape(-1, samples, 1) for power in (1, 2))
    slopes, offsets = _discriminants(
        (sums / spread).reshape(-1, samples, len(spread)), *totals, widths=widths
    )
    slopes = (slopes / spread).astype(np.float32)

    def score(page: list[Sample], cells: Ints) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", joined(page), slopes[cells]) - offsets[cells])

    return np.concat(list(over_rows(score, [table], work, cells, most=_PAGE_ROWS)))


def _discriminants(
    sums: Floats, rows: Floats, squares: Floats, *, widths: list[int]
) -> tuple[Floats, Floats]:
    """For each fold and sample, the linear rule that the other folds give for that sample against the rest.

    The arguments are (folds, samples, ...): the sums of features, of weights, and of squared weights.
    """
    own = [each.sum(axis=0) - each for each in (sums, rows, squares)]
    rest = [each.sum(axis=1, keepdims=True) - each for each in own]
    means = [total / np.maximum(count, 1e-9) for total, count, _ in (own, rest)]
    variance = sum((square + 1e-9) / (count**2 + 1e-18) for _, count, square in (own, rest))
    gaps = means[0] - means[1]
    evidence = np.split(gaps**2 / variance, np.cumsum(widths)[:-1], axis=2)
    slopes = gaps * np.concat([_shrinkage(view) for view in evidence if view.size], axis=2)
    offsets = (slopes * (means[0] + means[1]) / 2).sum(axis=2)
    return slopes.reshape(offsets.size, -1), offsets.ravel()


def _shrinkage(squares: Floats) -> Floats:
    """From the squared z-scores of one view: James and Stein's factor, for all together or for each alone."""
    width = squares.shape[2]
    # Each bar is what chance passes about once in a hundred times.
    together = (1 + 3.3 / math.sqrt(width) + 3 / width) / (squares.mean(axis=2, keepdims=True) + 1e-9)
    alone = (6.6 + 2 * math.log(width)) / (squares + 1e-9)
    return np.asarray(np.maximum(1 - np.minimum(together, alone), 0))


def _strangeness(compared: Compared, folds: Ints) -> Floats:
    """The squared distance, in the kernel's space, to another sample, less a part of that to its own."""
    table, owners = compared.table, compared.owners
    most = int(np.clip(_PAIRS // len(table), _LEAST_NEIGHBOURS, _MOST_NEIGHBOURS))
    chosen = compared.some_rows(most, "neighbours")
    chosen = chosen[np.lexsort([folds[chosen], owners[chosen]])]
    neighbours = Nystrom(compared.kernel, table.take(chosen).on_host())
    # Only the nearest row of each fold of each sample is kept, which needs no sort.
    starts = np.flatnonzero(np.diff(folds[chosen], prepend=-1) | np.diff(owners[chosen], prepend=-1))
    run_folds, run_owners = folds[chosen[starts]], owners[chosen[starts]]

    def measure(page: list[Sample], folds: Ints, owners: Ints) -> Floats:
        rows, others = neighbours.points(page[0], Use(contrast=True, ranking=True))
        half = to_numpy(others.diagonal()) / 2

        def nearest(cut: slice) -> Floats:
            closeness = to_numpy(rows[cut].gram(others))
            closeness -= half.astype(closeness.dtype)
            return np.asarray(np.maximum.reduceat(closeness, starts, axis=1))

        closest = np.concat(list(over_pages(nearest, len(rows), _TILE_CELLS // len(others))))
        apart = to_numpy(rows.diagonal())[:, None] - 2 * closest.astype(np.float64)
        apart[folds[:, None] == run_folds] = np.inf
        own = owners[:, None] == run_owners
        return _mean_of_least(apart, ~own, 1) - _OWN_WEIGHT * _mean_of_least(apart, own, _OWN_NEIGHBOURS)

    work = len(chosen) * (1 + table.width / 30)
    return np.concat(list(over_rows(measure, [table], work, folds, owners, most=_PAGE_ROWS)))


def _mean_of_least(apart: Floats, allowed: Ints, count: int) -> Floats:
    least = np.sort(np.where(allowed, apart, np.inf), axis=1)[:, :count]
    found = np.isfinite(least)
    return np.asarray(least.sum(axis=1, where=found) / np.maximum(found.sum(axis=1), 1))


def _beyond_the_fence(distances: Floats) -> Floats:
    """What ranks cannot say: that a row is many times further out than the rest."""
    median, decile, furthest = np.quantile(distances, [0.5, 0.9, 1])
    # Tied distances have no step of their own.
    step = max(decile - median, (furthest - median) / 100, 1e-9)
    return np.asarray(np.log1p(np.maximum((distances - median) / step - _FENCE, 0)))


def _logit_ranks(values: Floats, rng: np.random.Generator) -> Floats:
    """Symmetric about 0 whatever the values and their ties, so that ranks alone tell no samples apart."""
    share = (np.argsort(np.lexsort([rng.random(len(values)), values])) + 1) / (len(values) + 1)
    return np.asarray(np.log(share / (1 - share)))
