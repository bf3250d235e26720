"""Whether the order of the rows would mislead a test that shuffles them.

It would if runs of rows vary more than shuffled runs do, at any scale and in any column. So each row is
multiplied by the sum of the 1, 4, 16, ... rows before it. Order that the table itself explains is taken out
first, which leaves a sorted file without memory.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.pages import sum_rows
from meanmap.kernels.automatic import constant_columns
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.labels import tally
from meanmap.primitives.loops import line_sums
from meanmap.rows.sorting import Flags, SortOrder, centred_runs, level_changes
from meanmap.rows.structure import places_in_time

FLAGGED = 0.02
"""A loose bound on the share of tables with independent rows that are taken for series."""
_FLAGGED_VARIABLE = 0.03
"""The same for each of two paired variables, which must both have memory."""
_TRACE, _BEYOND_A_TRACE = 0.3, 1e-6
"""A real sorted file keeps a trace of its order. That is no series, if sorting explains all but this share of
the evidence, as the logarithm of the p-value, and the p-value of the rest is above this one."""
_SAMPLES, _WINDOWS = 16, 4
_WHOLE_ROWS, _WHOLE_CELLS, _LEAST_ROWS = 4096, 2**17, 256
"""A larger sample is seen in a few windows of rows, and as a whole through the sums of its bins."""
_BINS, _BIN_CELLS = 512, 2**18
_STEP, _LEAST_WINDOWS = 4, 6
"""A scale is used if so many of its windows fit in a run of rows."""
_RANGE_ROWS = 63


def memory_pvalue(variables: Sequence[Sample], sizes: Sequence[int], time: Floats | None) -> float | None:
    """The chance that shuffled rows would show as much memory, or None if that is plausible.

    The rows are those of consecutive samples of `sizes`. Of several paired `variables`, two must have memory:
    while all but one have independent rows, any shuffle is valid.
    """
    layout = _Layout.of(variables, sizes, time)
    level = FLAGGED if len(variables) == 1 else _FLAGGED_VARIABLE
    needed = min(len(variables), 2)
    flagged: list[_Sequences] = []
    for index, variable in enumerate(variables):
        if len(flagged) + len(variables) - index < needed:
            return None
        if (seen := _Sequences.of(variable, layout)).pvalue < level:
            flagged.append(seen)
    if len(flagged) < needed:
        return None
    together = _Sequences.joined(flagged)
    if (unexplained := together.unexplained()) >= np.clip(together.pvalue**_TRACE, _BEYOND_A_TRACE, FLAGGED):
        return None
    return max(unexplained, sorted(seen.pvalue for seen in flagged)[needed - 1])


def is_sorted(variables: Sequence[Sample], sizes: Sequence[int]) -> bool:
    """Whether the rows stand in the order of some of their own columns."""
    layout = _Layout.of(variables, sizes, None)
    seen = _Sequences.joined([_Sequences.of(variable, layout) for variable in variables])
    return all(SortOrder.of(values, seen.categories).keyed for values in seen.values)


@dataclass(frozen=True)
class _Layout:
    """Which rows are looked at."""

    sizes: tuple[int, ...]
    time: Floats | None
    length: int

    @classmethod
    def of(cls, variables: Sequence[Sample], sizes: Sequence[int], time: Floats | None) -> _Layout:
        rows = _WHOLE_CELLS // sum(variable.width for variable in variables)
        return cls(tuple(sizes), time, min(_WHOLE_ROWS, max(_LEAST_ROWS, rows)))

    @cached_property
    def samples(self) -> list[int]:
        return sorted(np.argsort(self.sizes)[-_SAMPLES:].tolist())

    @cached_property
    def windows(self) -> list[Ints]:
        """For each sample, (windows, rows) in time order."""
        ends, found = np.cumsum([0, *self.sizes]), []
        for i in self.samples:
            places, size = np.arange(min(self.sizes[i], self.length))[None], self.sizes[i]
            if size > self.length:
                width = self.length // _WINDOWS
                places = np.linspace(0, size - width, _WINDOWS).astype(np.intp)[:, None] + np.arange(width)
            if self.time is not None:
                places = np.argsort(self.time[ends[i] : ends[i + 1]], kind="stable")[places]
            found.append(ends[i] + places)
        return found

    def bin_means(self, features: _Features, sample: Sample) -> list[Floats]:
        """For each sample that the windows do not cover, the means of its bins."""
        large = [i for i in self.samples if self.sizes[i] > self.length]
        if not large:
            return []
        count = min(_BINS, self.length // 2, max(64, _BIN_CELLS // sample.width // len(large)))
        labels, ends = places_in_time(self.sizes, self.time), np.cumsum([0, *self.sizes])
        for i, size in enumerate(self.sizes):
            own, width = labels[ends[i] : ends[i + 1]], size / count
            own[:] = own / width + count * large.index(i) if i in large else count * len(large)
        summing = partial(features.bin_sums, count * len(large) + 1)
        means = (
            sum_rows(summing, [sample], 8 * sample.width, labels)[0][:, :-1]
            / tally(labels)[: count * len(large)]
        )
        return np.split(means.astype(np.float32).reshape(2, sample.width, -1), len(large), axis=2)


@dataclass(frozen=True)
class _Features:
    """Two bounded features of each column: where a value lies, and how far from the middle."""

    middle: Floats
    inverse_radius: Floats
    categories: list[int]

    @classmethod
    def of(cls, sample: Sample, shown: Floats) -> _Features:
        few = np.sort(shown[np.random.default_rng(0).integers(len(shown), size=_RANGE_ROWS)], axis=0)
        last = np.maximum((~np.isnan(few)).sum(axis=0) - 1, 0)
        low, high = np.take_along_axis(few, np.stack([last // 25, last - last // 25]), axis=0)
        sparse = ~(high / 2 - low / 2 > sample.rounding_shares * abs(low))
        low, high = (np.where(sparse, *each) for each in zip(sample.extremes, (low, high), strict=True))
        # The code of an object is only its row's number.
        blind = constant_columns(sample) | [sample.kind(j) == "object" for j in range(sample.width)]
        radius = np.where(blind, np.inf, np.maximum(high / 2 - low / 2, 1e-300))
        categories = [j for j in sample.levels if not blind[j]]
        return cls(np.nan_to_num(low / 2 + high / 2), 1 / radius, categories)

    def __call__(self, values: Floats) -> Floats:
        """(2, columns, rows). A missing value lies beyond all others, and levels are spread at random."""
        features = np.empty((2, *values.shape[::-1]), np.float32)
        places = features[0]
        with np.errstate(over="ignore", invalid="ignore"):
            offsets = np.subtract(values.T, self.middle[:, None], order="C")
            np.multiply(offsets, self.inverse_radius[:, None], out=places, casting="unsafe")
        if self.categories:
            places[self.categories] = np.sin((values.T[self.categories] + 1) ** 2)
        np.fmax(places.clip(-1, 1, out=places), -1.5, out=places)
        np.abs(places, out=features[1])
        return features

    def bin_sums(self, bins: int, page: list[Sample], labels: Ints) -> list[Floats]:
        values, sums = page[0].host, np.zeros((2 * page[0].width, bins))
        if (labels[1:] < labels[:-1]).any():
            order = np.argsort(labels, kind="stable")
            values, labels = values[order], labels[order]
        starts = np.flatnonzero(np.diff(labels, prepend=-1))
        sums[:, labels[starts]] = np.add.reduceat(self(values).reshape(len(sums), -1), starts, axis=1)
        return [sums]


@dataclass(frozen=True)
class _Sequences:
    """Each list has an entry for a sample."""

    values: list[Floats]
    """(windows, rows, columns)"""
    categories: Flags
    features: list[Floats]
    """(2, columns, rows)"""
    bin_means: list[Floats]

    @classmethod
    def of(cls, sample: Sample, layout: _Layout) -> _Sequences:
        shown = sample.take(np.concat(layout.windows, axis=None)).host
        features = _Features.of(sample, shown)
        ends = np.cumsum([rows.size for rows in layout.windows])[:-1]
        objects = [j for j in sample.levels if j not in features.categories]
        shown[:, objects] = 0
        values = [
            own.reshape(*rows.shape, -1)
            for own, rows in zip(np.split(shown, ends), layout.windows, strict=True)
        ]
        categories = np.isin(np.arange(sample.width), features.categories)
        return cls(
            values, categories, np.split(features(shown), ends, axis=2), layout.bin_means(features, sample)
        )

    @classmethod
    def joined(cls, variables: Sequence[_Sequences]) -> _Sequences:
        values, features, means = (
            [np.concat(own, axis) for own in zip(*(getattr(each, name) for each in variables), strict=True)]
            for name, axis in (("values", 2), ("features", 1), ("bin_means", 1))
        )
        return cls(values, np.concat([each.categories for each in variables]), features, means)

    @cached_property
    def pvalue(self) -> float:
        fine = _pvalue(self.features, [_starts(own) for own in self.features])
        coarse = _pvalue(self.bin_means, [_starts(own) for own in self.bin_means])
        return min(fine, coarse) * (1 + bool(self.bin_means))

    def unexplained(self) -> float:
        """The p-value once sort keys and a handful of level changes are allowed for."""
        orders = [SortOrder.of(values, self.categories) for values in self.values]
        found = []
        runs = [
            (own, order.starts)
            for own, order in zip(self.features, orders, strict=True)
            if order.along is None
        ]
        found.append(_pvalue([own for own, _ in runs], [level_changes(*each) for each in runs]))
        if departures := [
            o.departures(own) for own, o in zip(self.values, orders, strict=True) if o.along is not None
        ]:
            products = np.concat(departures, axis=2)
            least = len(departures) ** 2 / products.shape[2]
            found.append(_tail(_scores(products, least)[None] / SortOrder.OVERLAP))
        if self.bin_means and not any(order.keyed for order in orders):
            starts = [level_changes(own, _starts(own)) for own in self.bin_means]
            found.append(_pvalue(self.bin_means, starts))
        return min(found) * len(found)


def _starts(features: Floats) -> Flags:
    return np.asarray(np.arange(features.shape[2]) == 0)


def _pvalue(features: Sequence[Floats], starts: Sequence[Flags]) -> float:
    """For memory within the runs of rows that begin at `starts`."""
    if not features:
        return 1.0
    begins = np.concat(starts)
    own, first, length = centred_runs(np.ascontiguousarray(np.concat(features, axis=2)), begins)
    own = _unit_length(own)
    scores = [_window_scores(own, first, length, 1)]
    while length.max() >= _STEP * _LEAST_WINDOWS:
        scores.append(_window_scores(own, first, length, _STEP))
        if length.max() <= _STEP * (_STEP * _LEAST_WINDOWS - 1):
            break
        blocks = np.flatnonzero((np.arange(len(first)) - first) % _STEP == 0)
        own, first, length = centred_runs(_block_sums(own, blocks), first[blocks] == blocks)
        own = _unit_length(own)
    return _tail(np.array(scores))


def _unit_length(centred: Floats) -> Floats:
    centred *= _inverse_root(np.vecdot(centred, centred))[:, :, None]
    return centred


def _block_sums(own: Floats, blocks: Ints) -> Floats:
    if own.shape[2] != _STEP * len(blocks):
        return np.add.reduceat(own, blocks, axis=2)
    return np.asarray((own.reshape(-1, _STEP) @ np.ones(_STEP, own.dtype)).reshape(*own.shape[:2], -1))


def _window_scores(own: Floats, first: Ints, length: Ints, window: int) -> Floats:
    """Each entry times the sum of the `window` before it in its run."""
    earlier = np.minimum(np.arange(len(first)) - first, window)
    # Centring makes the other entries of a run lean away from each one, which this term undoes.
    products = own * (earlier / np.maximum(length - 1, 1)).astype(np.float32)
    # As one long line, the features take a shift in one sweep.
    line, sums = own.reshape(-1), products.reshape(-1)
    for lag in range(1, window + 1):
        outside = np.flatnonzero(earlier < lag)
        kept = products[..., outside]
        sums[lag:] += line[:-lag]
        products[..., outside] = kept
    products *= own
    return _scores(products, float(earlier.mean()) / len(first))


def _scores(products: Floats, least: float) -> Floats:
    """(2, 1 + columns): each sum in its own standard errors, that of all columns together first.

    The products of a feature with a few rare values may all be tiny, so a variance counts as no less than
    the `least` that shuffles give it.
    """
    parts = products.sum(axis=1, keepdims=True), products
    sums = np.hstack([line_sums(part, 2) for part in parts])
    squares = np.hstack([np.vecdot(part, part) for part in parts])
    floors = least * (squares > 0)
    floors[:, 0] = floors[:, 1:].sum(axis=1)
    return np.asarray(sums * _inverse_root(np.maximum(squares, floors)))


def _tail(scores: Floats) -> float:
    """Bonferroni's bound over (scales, 2, 1 + columns), with half the chance for all columns together."""
    parts = scores[:, :, :1], scores[:, :, 1:]
    return min(part.size * math.erfc(float(part.max()) / 2**0.5) for part in parts)


def _inverse_root(squares: Floats) -> Floats:
    return np.asarray(np.where(squares > 1e-9, squares, np.inf) ** -0.5, np.float32)
