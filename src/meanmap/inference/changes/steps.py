"""A table as a few series with one value a step, without their cycles."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.inference.changes.autoregression import SMOOTH, Autoregression
from meanmap.inference.changes.cycles import cycle_frequencies, without_cycles
from meanmap.inference.changes.features import Features
from meanmap.inference.changes.series import SeriesSplitter, ranked_unless_wandering
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.labels import run_totals
from meanmap.views.encoder import Encoder
from meanmap.views.ranks import CENTRE, SHAPE

_MOST_STEPS, _MOST_CELLS = 20_000, 2**21
_CYCLIC_COLUMNS = 16
_MOST_GAPS = 2
"""Times lie on a grid if it has at most so many places for each."""
_LEVEL_SHARE = 0.7
_FEATURE_POINTS, _FEATURE_ROWS = 160, 32
"""Features are searched in averages of at least 32 rows, unless that leaves fewer than 160."""
_VIEW_SHARES = {"columns": 0.6, "far": 0.05, "pairs": 0.15, "linear": 0.1, "density": 0.1}


@dataclass(frozen=True)
class Steps:
    rows: Sample
    edges: Ints
    places: Ints
    """Each step's place on a regular grid, which has gaps where times are skipped."""

    @classmethod
    def of(cls, rows: Sample, edges: Ints | None, times: Floats | None) -> Steps:
        edges = np.arange(len(rows) + 1) if edges is None else edges
        most = max(min(_MOST_STEPS, _MOST_CELLS // rows.width), 1024)
        if (width := -(-(len(edges) - 1) // most)) > 1:
            edges = np.append(edges[:-1:width][: (len(edges) - 1) // width], len(rows))
            times = None
        return cls(rows, edges, _grid_places(None if times is None else times[edges[:-1]], len(edges) - 1))

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def _numeric(self) -> Ints:
        low, high = self.rows.extremes
        numbers = [j for j in range(self.rows.width) if self.rows.kind(j) in ("number", "date")]
        return np.array([j for j in numbers if high[j] > low[j]], np.intp)

    @cached_property
    def levels(self) -> Floats:
        """(steps, numeric columns): the means, in a range of about 1, with gaps filled from their sides."""
        low, high = (end[self._numeric] / 2 for end in self.rows.extremes)
        levels = np.empty((len(self), len(self._numeric)))
        for k, j in enumerate(self._numeric):
            values = (self.rows.host[:, j] / 2 - low[k]) / (high[k] - low[k])
            counts = run_totals(~np.isnan(values), self.edges)
            seen = np.flatnonzero(counts)
            means = run_totals(np.nan_to_num(values), self.edges)[seen] / counts[seen]
            levels[:, k] = np.interp(np.arange(len(self)), seen, means)
        return levels

    @cached_property
    def frequencies(self) -> list[float]:
        """In cycles a place of the grid."""
        return cycle_frequencies(self._on_grid(self.levels[:, evenly(self.levels.shape[1], _CYCLIC_COLUMNS)]))

    def splitter(self, least_width: int) -> SeriesSplitter:
        levels = self._adjusted(self.levels)
        single = len(self) == len(self.rows)
        rows = self._innovations(levels) if single else self.rows
        features = Features(Encoder.fit(rows, tuple(_VIEW_SHARES), unseen=False, landmarks=64, smooth=8))
        means: Floats = np.zeros((len(self), 0))
        weights: Floats = np.zeros(0)
        if features.width:
            weights = self._weights(features, single)
            means = self._adjusted(features.means(rows, self.edges)[:, weights > 0])
            weights = weights[weights > 0] / max(weights.sum(), 1e-300)
        share = _LEVEL_SHARE * len(self._numeric) / self.rows.width if len(weights) else 1
        points = max(_FEATURE_POINTS, len(self.rows) // _FEATURE_ROWS)
        level_weight = share / max(len(self._numeric), 1)
        return SeriesSplitter(levels.T, means.T, level_weight, (1 - share) * weights, least_width, points)

    def _innovations(self, levels: Floats) -> Sample:
        """The rows, with each number replaced by what its own past does not foretell."""
        values = self.rows.host.copy()
        if len(self._numeric):
            scores = ranked_unless_wandering(levels.T)
            innovations = Autoregression.fit(scores).innovations.T
            innovations *= innovations.std(axis=0) > SMOOTH * scores.std(axis=1)
            innovations = np.pad(innovations, ((len(values) - len(innovations), 0), (0, 0)), mode="reflect")
            values[:, self._numeric] = np.where(np.isnan(values[:, self._numeric]), np.nan, innovations)
        return replace(self.rows, values=values)

    def _weights(self, features: Features, single: bool) -> Floats:
        """Of innovations, the centres and the finer shapes add nothing to what the levels show."""
        weights = []
        for name, view in features.encoder.views.items():
            own = np.ones(view.width)
            if name == "columns":
                aspect, column = features.of_columns.aspect, features.of_columns.column
                own = 1 / np.bincount(column * 16 + aspect)[column * 16 + aspect]
                own[single & np.isin(column, self._numeric) & np.isin(aspect, (CENTRE, SHAPE))] = 0
            elif name == "linear" and single:
                own[:] = 0
            weights.append(_VIEW_SHARES[name] * own / max(own.sum(), 1))
        return np.concat(weights)

    def _on_grid(self, series: Floats) -> Floats:
        if self.places[-1] < len(self) or not series.shape[1]:
            return series
        grid = np.arange(self.places[-1] + 1)
        return np.stack([np.interp(grid, self.places, each) for each in series.T], axis=1)

    def _adjusted(self, series: Floats) -> Floats:
        if not self.frequencies or not series.shape[1]:
            return series
        return without_cycles(self._on_grid(series), self.frequencies)[self.places]


def _grid_places(times: Floats | None, count: int) -> Ints:
    if times is not None and count > 2 and (gaps := np.diff(times)).min() > 0:
        strides = np.maximum(np.rint(gaps / np.median(gaps)), 1)
        if strides.sum() <= _MOST_GAPS * count:
            return np.concat([[0], np.cumsum(strides)]).astype(np.intp)
    return np.arange(count)
