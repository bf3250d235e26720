"""Changes in how columns go together, whatever happened to each column alone.

A correlation r is the angle arcsin r between two columns, and a column must move by about the change of that
angle, in spreads, to bring it about. Some rows show which pairs matter, and all rows measure those.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from meanmap.data.summaries import evenly
from meanmap.inference.effects.bins import SUBSAMPLE_ROWS, BinnedRows, Page, means_and_errors
from meanmap.inference.effects.checks import Check, least_error, length_bounds
from meanmap.inference.effects.columns import Columns
from meanmap.inference.gate.features import FOLD, LEVEL, PRODUCT, VALUE, Features
from meanmap.primitives.arrays import Floats, Ints

_MOST_FEATURES = 2048
_SEARCH_ERRORS, _SEARCH_CELLS = 6, 2**24
"""The search takes enough rows for the tolerance to be so many standard errors, as far as memory allows."""
_NEAR_ERRORS = 3
"""A pair is measured if the search puts it within so many standard errors of the tolerance."""
_LEAST_PAIRS, _MOST_PAIRS, _MOST_CORRELATIONS = 1, 24, 256
_FULL_DEVIATION = 0.6
"""A feature whose mean absolute deviation is less than this is about few rows, and counts for less."""


class Pair(NamedTuple):
    """One feature, or all the levels of a column, against a feature of another column."""

    run: Ints
    partner: int
    weights: Floats
    """How much each correlation counts, from 0 to 1."""


def relation_checks(
    columns: Columns, tolerances: Floats, skipped: Collection[int], fail_risk: float
) -> tuple[list[Check], list[str]]:
    """The relations that changed most, one for each set of columns, and notes. `tolerances` go by place."""
    binned = columns.binned
    if binned.rows.width - len(skipped) < 2:
        return [], []
    count = max(int(2 * (_SEARCH_ERRORS / max(tolerances.min(), 1e-3)) ** 2), 1024)
    features, notes = Features.of(columns, skipped, count), []
    if len(features) > _MOST_FEATURES:
        notes.append(f"Relations were checked among {_MOST_FEATURES:,} of {len(features):,} features.")
        features = features.take(evenly(len(features), _MOST_FEATURES))
    if len(np.unique(features.first)) < 2:
        return [], notes
    count = min(count, _SEARCH_CELLS // max(len(features), binned.rows.width))
    pages = [
        binned.subsamples[owner].take(slice(count))
        if count <= SUBSAMPLE_ROWS
        else binned.subsample(owner, count)
        for owner in (0, 1)
    ]
    pairs, searched = _search(features, pages, tolerances)
    if not pairs:
        return [], notes
    lengths = [len(pair.run) for pair in pairs]
    left = np.concat([pair.run for pair in pairs])
    right = np.repeat([pair.partner for pair in pairs], lengths)
    correlations, errors = _correlations(features, binned, left, right)
    # A product has memory only as far as both of its factors do.
    errors *= np.minimum(*(binned.widened(features.first[side]) for side in (left, right)))[:, None]
    gaps = np.arcsin(correlations[1]) - np.arcsin(correlations[0])
    floor, checks = float(least_error(binned.totals.sum(axis=1))), []
    for (run, partner, weights), stop in zip(pairs, np.cumsum(lengths), strict=True):
        own = slice(stop - len(run), stop)
        bounds = length_bounds(
            gaps[own] * weights, errors[own] * weights[:, None], floor, fail_risk / searched
        )
        before, after = correlations[:, own.start].tolist()
        plain = features.kind[run[0]] == features.kind[partner] == VALUE
        names = tuple(binned.rows.names[j] for j in features.columns_of([run[0], partner]))
        checks.append(Check(names, "relation", *bounds, (before, after) if plain else None))
    return merged(checks), notes


def _search(features: Features, pages: list[Page], tolerances: Floats) -> tuple[list[Pair], int]:
    """The pairs whose relation changed most, and how many were searched."""
    kind, first, second = features.kind, features.first, features.second
    means, weights, angles, sizes = zip(*(_moments(features, page) for page in pages), strict=True)
    weight, is_level = np.minimum(*weights), kind == LEVEL
    # The levels of a column are judged together: these weights add their squared correlations up to η².
    level_weight = np.sqrt(1 - np.clip((means[0] + means[1]) / 2, 0, 1)) * (weight > 0)
    scale = np.outer(np.where(is_level, level_weight, weight), weight)

    starts = np.flatnonzero(~is_level | (np.diff(first * (PRODUCT + 1) + kind, prepend=-1) != 0))
    lengths, own = np.diff(starts, append=len(kind)), kind[starts, None]
    allowed = (first[starts, None] != first) & (first[starts, None] != second)
    allowed &= (own == LEVEL) | ((starts[:, None] < np.arange(len(kind))) & ~is_level)
    allowed &= (kind != PRODUCT) | (own == VALUE)
    error = float(least_error(sizes))
    squares, chance = ((angles[1] - angles[0]) * scale) ** 2, (scale * error) ** 2
    if is_level.any():
        squares, chance = np.add.reduceat(squares, starts), np.add.reduceat(chance, starts)
    found = np.flatnonzero(allowed & (chance > 0))
    run, partner = np.divmod(found, len(kind))
    size = np.sqrt(np.maximum(squares.ravel()[found] - chance.ravel()[found] * (1 - 1 / lengths[run]), 0))
    limit = np.maximum(tolerances[first], tolerances[second])
    nearness = (size + _NEAR_ERRORS * error) / np.maximum(limit[starts[run]], limit[partner])
    leading = (
        np.argpartition(-nearness, _MOST_PAIRS)[:_MOST_PAIRS]
        if len(found) > _MOST_PAIRS
        else np.arange(len(found))
    )
    leading = leading[np.argsort(-nearness[leading], kind="stable")]
    leading = leading[(nearness[leading] > 1) | (np.arange(len(leading)) < _LEAST_PAIRS)]
    pairs = []
    for k in leading[np.cumsum(lengths[run[leading]]) <= _MOST_CORRELATIONS]:
        members = starts[run[k]] + np.arange(lengths[run[k]])
        pairs.append(Pair(members, int(partner[k]), scale[members, partner[k]].astype(np.float64)))
    return pairs, len(found)


def _moments(features: Features, page: Page) -> tuple[Floats, Floats, Floats, float]:
    """The features' means, how much they count, the angles between them, and the effective number of rows."""
    offsets = features(page)
    shares = (np.ones(offsets.shape[1]) if page.weights is None else page.weights + 1e-30).astype(np.float32)
    shares /= shares.sum()
    means = offsets @ shares
    offsets -= means[:, None]
    deviation = abs(offsets) @ shares
    offsets *= np.sqrt(shares)
    covariances = offsets @ offsets.T
    spread = np.sqrt(np.maximum(covariances.diagonal(), 1e-12))
    # The fold of a column with two even values is nearly constant, and its sign is chance.
    useful = spread > np.where(features.kind == FOLD, 0.3, 1e-4)
    weights = np.minimum(useful * deviation / spread / _FULL_DEVIATION, 1)
    return (
        means,
        weights,
        np.arcsin(np.clip(covariances / spread / spread[:, None], -1, 1)),
        1 / float(shares @ shares),
    )


def _correlations(features: Features, binned: BinnedRows, left: Ints, right: Ints) -> tuple[Floats, Floats]:
    """(samples, pairs) correlations over all rows, and (pairs, bins) parts of the error of their change."""
    used, places = np.unique_inverse(np.stack([left, right]))
    sums = np.zeros((2, 2 * len(used) + len(left), binned.count))
    step = partial(_page_sums, features.take(used), places, binned.count)
    for owner, part in binned.map(step, 8 * sums.shape[1]):
        sums[owner] += part
    means, errors = means_and_errors(sums, binned.totals[:, None])
    centres, centre_errors = means[:, : len(used), None], errors[:, : len(used)]
    squares = slice(len(used), 2 * len(used))
    variances = np.maximum(means[:, squares, None] - centres**2, 1e-12)
    relative_errors = (errors[:, squares] - 2 * centres * centre_errors) / variances

    (a, b), products = places, slice(2 * len(used), None)
    scale = np.sqrt(variances[:, a] * variances[:, b])
    r = np.clip((means[:, products, None] - centres[:, a] * centres[:, b]) / scale, -1, 1)
    errors = errors[:, products] - centres[:, a] * centre_errors[:, b] - centres[:, b] * centre_errors[:, a]
    errors = errors / scale - r / 2 * (relative_errors[:, a] + relative_errors[:, b])
    sizes = binned.totals.sum(axis=1, keepdims=True)
    errors /= np.sqrt(np.maximum(1 - r**2, 1 / sizes.min()))
    # A sample that happens to lack the rows which sway r also understates its error. The other one shows it.
    noise = (errors**2).sum(axis=2)
    worst = (
        (noise * sizes).max(axis=0) * (1 / sizes).sum() if binned.kind == "independent" else noise.sum(axis=0)
    )
    return r[:, :, 0], (errors[1] - errors[0]) * np.sqrt(worst / (noise.sum(axis=0) + 1e-300))[:, None]


def _page_sums(features: Features, places: Ints, bins: int, page: Page) -> Floats:
    """For each bin: of the features, their squares, and the products of the pairs at `places`."""
    values = features(page).astype(np.float64)
    weighted = page.weighted(values)
    terms = np.concat([weighted, weighted * values, weighted[places[0]] * values[places[1]]])
    labels = page.bins.astype(np.intp)
    return np.array([np.bincount(labels, term, bins) for term in terms])


def merged(checks: list[Check]) -> list[Check]:
    """For each set of columns and aspect, the largest change, with the largest of the bounds."""
    leading: dict[object, Check] = {}
    for check in sorted(checks, key=lambda check: -check.change):
        if (first := leading.setdefault(key := (check.columns, check.aspect), check)) is not check:
            leading[key] = replace(first, low=max(first.low, check.low), high=max(first.high, check.high))
    return list(leading.values())
