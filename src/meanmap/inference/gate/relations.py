"""Changes in how columns go together, whatever happened to each column alone.

A correlation r is the angle arcsin r between two columns, and a column must move by about the change of that
angle, in spreads, to bring it about. Correlations are taken between simple features of different columns.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from meanmap.data.summaries import evenly
from meanmap.engine.tiles import run_totals, stripes
from meanmap.inference.gate.checks import Check, least_error, length_bounds
from meanmap.inference.gate.lots import Lots, Page, means_and_errors
from meanmap.inference.gate.numbers import Numbers
from meanmap.inference.gate.shares import coded
from meanmap.primitives.arrays import Floats, Ints

VALUE, FOLD, GAP, LEVEL, PRODUCT = range(5)
"""A column's value, its distance from its mean, being missing, having a level, and two values multiplied."""
MOST_FEATURES = 2048
_FOLDED_COLUMNS, _MULTIPLIED_COLUMNS, _OWN_LEVELS = 256, 16, 64
_EXAMINED_PAIRS = 512
_LEAST_ROWS = 5
_HELD = 3.0
_FULL_DEVIATION = 0.6
"""A feature whose mean absolute deviation is less than this is about few rows, and counts for less."""


@dataclass(frozen=True)
class Features:
    """Values are standardised within their own sample, so that a shift or a stretch changes no feature."""

    numbers: Numbers
    codes: dict[int, Ints]
    kind: Ints
    first: Ints
    """The position of each feature's column."""
    second: Ints
    """The other column of a product. Other features have `first` again."""
    level: Ints

    @classmethod
    def of(cls, lots: Lots, numbers: Numbers, codes: dict[int, Ints], counts: dict[int, Ints]) -> Features:
        varied = numbers.ruler.positions[(numbers.spreads > numbers.spread / 8).all(axis=0)].tolist()
        gappy = np.flatnonzero((lots.rows.gaps > 0) & (lots.rows.gaps < len(lots.rows))).tolist()
        listed = [(VALUE, j, j, 0) for j in varied]
        listed += [(FOLD, j, j, 0) for j in varied if len(varied) <= _FOLDED_COLUMNS]
        listed += [(GAP, j, j, 0) for j in gappy]
        for j, table in counts.items():
            held = table[:, :-1].sum(axis=2).min(axis=0)
            commonest = np.argsort(-held, kind="stable")[:_OWN_LEVELS]
            listed += [(LEVEL, j, j, level) for level in commonest.tolist() if held[level] >= _LEAST_ROWS]
        if lots.rows.width > 2 and len(varied) <= _MULTIPLIED_COLUMNS:
            listed += [(PRODUCT, a, b, 0) for a in varied for b in varied if a < b]
        return cls(numbers, codes, *np.array(listed, np.intp).reshape(-1, 4).T)

    def take(self, kept: Ints) -> Features:
        kind, first, second, level = np.stack([self.kind, self.first, self.second, self.level])[:, kept]
        return replace(self, kind=kind, first=first, second=second, level=level)

    def __call__(self, columns: Floats, owner: int) -> Floats:
        """(features, rows)"""
        numbers, own = self.numbers, [self.kind == kind for kind in range(PRODUCT + 1)]
        values = np.empty(columns.shape)
        offsets = numbers.ruler(columns) - numbers.means[owner, :, None]
        scaled = offsets / np.maximum(numbers.spreads[owner], numbers.spread / 8)[:, None]
        values[numbers.ruler.positions] = np.where(np.isnan(scaled), 0, np.clip(scaled, -_HELD, _HELD))
        for j, codes in self.codes.items():
            values[j] = coded(columns[j], codes)
        features = values[self.first]
        features[own[FOLD]] = abs(features[own[FOLD]])
        features[own[GAP]] = np.isnan(columns[self.first[own[GAP]]])
        features[own[LEVEL]] = features[own[LEVEL]] == self.level[own[LEVEL], None]
        a, b = (np.clip(values[each[own[PRODUCT]]], -1, 1) for each in (self.first, self.second))
        features[own[PRODUCT]] = a * b
        return features

    def weights(self, lots: Lots) -> Floats:
        """How much each feature's correlations count, from 0 to 1."""
        weights = np.ones(len(self.kind))
        for owner, glimpse in enumerate(lots.glimpses):
            offsets = self(glimpse.host.T, owner)
            offsets -= offsets.mean(axis=1, keepdims=True)
            deviation, spread = abs(offsets).mean(axis=1), offsets.std(axis=1)
            # The fold of a column with two even values is nearly constant, and its sign is chance.
            useful = spread > np.where(self.kind == FOLD, 0.3, 1e-6)
            weights = np.minimum(weights, useful * deviation / np.maximum(spread, 1e-6) / _FULL_DEVIATION)
        return weights


def relation_checks(features: Features, lots: Lots, fail_risk: float) -> tuple[list[Check], list[str]]:
    """The relations that changed most, one for each set of columns, and notes."""
    if len(np.unique(features.first)) < 2:
        return [], []
    thinned = len(features.kind) > MOST_FEATURES
    notes = [f"Relations were checked among {MOST_FEATURES:,} of {len(features.kind):,} features."] * thinned
    features = features.take(evenly(len(features.kind), MOST_FEATURES))
    weights = features.weights(lots)
    features, weights = features.take(np.flatnonzero(weights)), weights[weights > 0]
    if len(np.unique(features.first)) < 2:
        return [], notes
    means, spreads, correlations = _moments(features, lots)
    # The levels of a column are judged together: these weights add their squared correlations up to η².
    is_level = features.kind == LEVEL
    own_weights = np.where(is_level, np.sqrt(1 - np.clip(means.mean(axis=0), 0, 1)), weights)
    scale = np.where(is_level[:, None], np.outer(own_weights, weights), np.minimum.outer(weights, weights))
    gaps = np.diff(np.arcsin(correlations), axis=0)[0] * scale
    floor = float(least_error(lots.sizes))
    runs, partners, searched = _largest(features, gaps, scale * floor)
    if not runs:
        return [], notes
    left, right = np.concat(runs), np.repeat(partners, [len(run) for run in runs])
    errors = _angle_errors(features, lots, means, spreads, correlations[:, left, right], left, right)
    errors *= scale[left, right][:, None]
    parts = np.split(errors, np.cumsum([len(run) for run in runs])[:-1])
    checks = []
    for run, partner, part in zip(runs, partners, parts, strict=True):
        bounds = length_bounds(gaps[run, partner], part, floor, fail_risk / searched)
        involved = sorted({features.first[run[0]], features.first[partner], features.second[partner]})
        before, after = correlations[:, run[0], partner].tolist()
        plain = features.kind[run[0]] == features.kind[partner] == VALUE
        names = tuple(lots.rows.names[j] for j in involved)
        checks.append(Check(names, "relation", *bounds, (before, after) if plain else None))
    return _merged(checks), notes


def _moments(features: Features, lots: Lots) -> tuple[Floats, Floats, Floats]:
    """For each sample: the features' means, standard deviations and correlations."""

    def products(page: Page) -> Floats:
        rows = np.concat([features(page.columns, page.owner), np.ones((1, page.columns.shape[1]))])
        return np.asarray(rows @ rows.T)

    count = len(features.kind)
    moments = lots.total(products, 10 * count + count**2 / 20) / np.reshape(lots.sizes, (2, 1, 1))
    means = moments[:, -1, :-1]
    covariances = moments[:, :-1, :-1] - means[:, :, None] * means[:, None, :]
    spreads = np.sqrt(np.maximum(np.einsum("sii->si", covariances), 1e-12))
    return means, spreads, np.clip(covariances / spreads[:, :, None] / spreads[:, None, :], -1, 1)


def _largest(features: Features, gaps: Floats, noise: Floats) -> tuple[list[Ints], Ints, int]:
    """The runs of features, with their partners, whose relation changed most; and how many were searched."""
    kind, first, second = features.kind, features.first, features.second
    starts = np.flatnonzero((kind != LEVEL) | (np.diff(first * (PRODUCT + 1) + kind, prepend=-1) != 0))
    lengths, own = np.diff(starts, append=len(kind)), kind[starts, None]
    allowed = (first[starts, None] != first) & (first[starts, None] != second)
    allowed &= (own == LEVEL) | (
        (starts[:, None] < np.arange(len(kind))) & (kind != LEVEL) & ((kind != PRODUCT) | (own == VALUE))
    )
    squares, chance = (np.add.reduceat(each**2, starts) for each in (gaps, noise))
    found = np.flatnonzero(allowed)
    size = (squares - chance * (1 - 1 / lengths[:, None])).ravel()[found]
    run, partner = np.divmod(found[np.argsort(-size, kind="stable")[:_EXAMINED_PAIRS]], len(kind))
    kept = np.cumsum(lengths[run]) <= _EXAMINED_PAIRS
    return [starts[i] + np.arange(lengths[i]) for i in run[kept]], partner[kept], len(found)


def _angle_errors(
    features: Features, lots: Lots, means: Floats, spreads: Floats, r: Floats, left: Ints, right: Ints
) -> Floats:
    """(pairs, lots): each lot's part in the error of the change of angle, by the influence of r."""
    used, places = np.unique_inverse(np.stack([left, right]))
    chosen = features.take(used)

    def sums(page: Page) -> Floats:
        scores = chosen(page.columns, page.owner) - means[page.owner, used, None]
        scores /= spreads[page.owner, used, None]
        squares = run_totals(scores**2, page.edges)[places].sum(axis=0)
        products = [
            run_totals(scores[places[0, cut]] * scores[places[1, cut]], page.edges)
            for cut in stripes(len(left), 32)
        ]
        return np.concat([np.concat(products) - r[page.owner, :, None] / 2 * squares, [np.diff(page.edges)]])

    totals = lots.total(sums, 3 * len(left) + 10 * len(used))
    errors = means_and_errors(totals[:, :-1], totals[:, -1:])[1]
    errors /= np.sqrt(np.maximum(1 - r**2, 1 / min(lots.sizes)))[:, :, None]
    # A sample that happens to lack the rows which sway r also understates its error. The other one shows it.
    variances, sizes = (errors**2).sum(axis=2), np.array(lots.sizes)[:, None]
    worst = (variances * sizes).max(axis=0) * (1 / sizes).sum()
    return np.asarray((errors[1] - errors[0]) * np.sqrt(worst / (variances.sum(axis=0) + 1e-300))[:, None])


def _merged(checks: list[Check]) -> list[Check]:
    """For each set of columns, its largest change, with the largest of its bounds."""
    merged: dict[object, Check] = {}
    for check in sorted(checks, key=lambda check: -check.change):
        first = merged.setdefault(check.columns, check)
        merged[check.columns] = replace(
            first, low=max(first.low, check.low), high=max(first.high, check.high)
        )
    return list(merged.values())
