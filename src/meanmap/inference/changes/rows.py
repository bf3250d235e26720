"""The strongest change in a stretch of rows that are independent between changes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from meanmap.data.sample import Sample
from meanmap.inference.changes.features import Features
from meanmap.inference.changes.locate import locate
from meanmap.inference.changes.scan import SIDE, strongest_contrast
from meanmap.inference.changes.search import Split
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.views.encoder import Encoder

_VIEWS = ("columns", "far", "overall", "pairs", "linear", "leverage", "density", "smooth")
_HELD_CELLS = 2**23
"""A stretch with more values in its features is searched through the means of runs of rows."""
_RUNS = 4096
_FEW_ROWS, _PLAIN = 512, 1e-6
_SHARP, _MARGIN = 6, 256
"""A change that lies within 6 runs is placed exactly, with at least 256 rows on each side."""


def fitted_features(rows: Sample) -> Features:
    return Features(Encoder.fit(rows, _VIEWS, unseen=False, landmarks=64, smooth=min(32, len(rows) // 4)))


@dataclass(frozen=True)
class RowSplitter:
    rows: Sample
    edges: Ints | None
    """The only rows at which a change may lie."""
    options: Options

    def __call__(self, start: int, end: int, level: float) -> Split | None:
        if end - start < 2 * SIDE or not len(self._allowed(start, end)):
            return None
        rng = self.options.stream("changes", start * len(self.rows) + end)
        if end - start > self._most_rows:
            features, edges, means = self._runs
            inside = slice(int(np.searchsorted(edges, start)), int(np.searchsorted(edges, end, "right")) - 1)
            return self._coarsely(features, means[inside], edges[inside], start, end, level, rng)
        # Fitted to this stretch alone, the features resolve what a change elsewhere would have dwarfed.
        stretch = self.rows.take(slice(start, end))
        features = fitted_features(stretch)
        if not features.width:
            return None
        if len(stretch) > 6 * _FEW_ROWS:
            # A plain change shows in a few of the rows, which saves the features of all the others.
            places = np.sort(rng.choice(len(stretch), _FEW_ROWS, replace=False))
            few = features(stretch.take(places))
            if plain := self._coarsely(features, few, start + places, start, end, _PLAIN * level, rng):
                return plain
        values = features(stretch)
        if (found := strongest_contrast(features, values, level, rng)) is None:
            return None
        first, last = start + found.start, start + found.end
        if not len(self._allowed(first, last)):
            first, last = start, end
        window = values[first - start : last - start]
        return locate(
            window,
            features.centres,
            start + found.split - first,
            self._allowed(first, last) - first,
            found.pvalue,
        ).moved(first)

    def _allowed(self, start: int, end: int) -> Ints:
        if self.edges is None:
            return np.arange(start + 1, end)
        return self.edges[np.searchsorted(self.edges, start + 1) : np.searchsorted(self.edges, end)]

    @property
    def _most_rows(self) -> int:
        return max(_HELD_CELLS // (16 * self.rows.width + 64), _RUNS // 2)

    @cached_property
    def _runs(self) -> tuple[Features, Ints, Floats]:
        """The features of the whole table, and the edges and mean features of its runs."""
        features = fitted_features(self.rows)
        # The shortest stretch that is searched this way must still hold many runs.
        count = min(max(_RUNS, 64 * len(self.rows) // self._most_rows), len(self.rows) // 2)
        edges = np.linspace(0, len(self.rows), count + 1).astype(np.intp)
        return features, edges, features.means(self.rows, edges) if features.width else np.zeros((count, 0))

    def _coarsely(
        self,
        features: Features,
        values: Floats,
        places: Ints,
        start: int,
        end: int,
        level: float,
        rng: np.random.Generator,
    ) -> Split | None:
        """From `values` that stand for the rows from each of `places` on, then from the rows near."""
        if not features.width or (found := strongest_contrast(features, values, level, rng)) is None:
            return None
        window = values[found.start : found.end]
        rough = locate(
            window, features.centres, found.split - found.start, np.arange(1, len(window)), found.pvalue
        )
        sharp = rough.high - rough.low <= _SHARP
        rough = rough.moved(found.start).at(places)
        margin = max(_MARGIN, 4 * (end - start) // len(places))
        first, last = max(start, rough.low - margin), min(end, rough.high + margin)
        if sharp and len(allowed := self._allowed(first, last)):
            values = features(self.rows.take(slice(first, last)))
            return locate(
                values, features.centres, rough.position - first, allowed - first, rough.pvalue
            ).moved(first)
        if end - start <= self._most_rows:
            return None  # All its rows can be looked at.
        allowed = self._allowed(start, end)
        position, low, high = (int(allowed[abs(allowed - place).argmin()]) for place in rough[:3])
        return Split(position, low, high, rough.pvalue)
