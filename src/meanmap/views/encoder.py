"""All that is fitted to the data, as one object that turns any rows into the features of each view."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanmap.data.sample import Name, Sample
from meanmap.engine.pages import over_jobs, over_rows
from meanmap.engine.paging import feature_sums
from meanmap.errors import check_choice
from meanmap.kernels.automatic import Automatic, Scaling
from meanmap.kernels.base import Kernel
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.caching import unlocked_property
from meanmap.views.axes import Axes
from meanmap.views.base import FeatureView
from meanmap.views.columns import Angle, Codes, ColumnFeatures, Levels
from meanmap.views.far import FarView
from meanmap.views.fitting import Fitting
from meanmap.views.linear import Leverage, LeverageView, LinearView
from meanmap.views.marginal import ColumnView, OverallView, VectorView
from meanmap.views.neighbours import ClusterView, DensityView
from meanmap.views.pairs import PairView
from meanmap.views.ranks import RankScores
from meanmap.views.schema import Schema
from meanmap.views.smooth import Bumps, KernelView, SmoothView
from meanmap.views.space import Batch, Measure, Space, Spacing
from meanmap.views.storage import flatten, rebuild
from meanmap.views.within import WithinView

_CHAINS: tuple[tuple[type[FeatureView], ...], ...] = (
    (ColumnView, VectorView, FarView, OverallView, PairView, WithinView),
    (LinearView, LeverageView),
    (DensityView, SmoothView, ClusterView, KernelView),
)
"""The views of the columns' own features, of the principal axes, and of the distances from landmarks."""
_VIEWS = tuple(view for chain in _CHAINS for view in chain)
VIEWS = {view.name: view for view in _VIEWS}
DEFAULT_VIEWS = tuple(name for name in VIEWS if name != "kernel")
_LANDMARKS = ((4096, 256), (100_000, 512), (400_000, 256), (np.inf, 128))


@dataclass(frozen=True, eq=False)
class Encoder:
    """The schema, scales, landmarks and views of some rows. No label has a part in them.

    >>> from meanmap.data.convert import as_sample
    >>> rows = as_sample(np.random.default_rng(0).normal(size=(200, 3)))
    >>> Encoder.fit(rows, ["linear"]).transform(rows.take(slice(5)))["linear"].shape
    (5, 3)
    """

    space: Space
    fitted: tuple[FeatureView, ...]

    @classmethod
    def fit(
        cls,
        sample: Sample,
        views: Sequence[str] = DEFAULT_VIEWS,
        kernel: Automatic | None = None,
        spacing: Spacing | None = None,
        unseen: bool = True,
        landmarks: int | None = None,
        smooth: int = 64,
    ) -> Encoder:
        """The named `views` of `sample`, without those that have nothing to see in it.

        Pass the `kernel` and its `spacing` if they are known already. Without `unseen`, only rows of `sample`
        will be transformed, so no features are kept for new levels, gaps and extremes. Rows are placed among
        so many `landmarks`, and have at most so many `smooth` features.
        """
        for name in views:
            check_choice("view", name, tuple(VIEWS))
        kernel = (kernel or Automatic()).adapt(sample)
        rows = Fitting(sample, kernel, spacing, unseen, landmarks or _landmarks_for(len(sample)), smooth)
        encoder = cls(rows.space, _fitted_views(views, rows))
        if len(rows.sample) == len(sample) and not unseen:
            vars(encoder)["_measured"] = rows
        return encoder

    @unlocked_property
    def views(self) -> dict[str, FeatureView]:
        return {view.name: view for view in self.fitted}

    @property
    def names(self) -> tuple[Name, ...]:
        return self.space.schema.names

    @property
    def kernel(self) -> Automatic:
        return self.space.kernel

    @property
    def spacing(self) -> Spacing:
        return self.space.spacing

    @property
    def row_work(self) -> float:
        """About what the features of one row cost."""
        landmarks, width = self.space.landmarks.shape
        return float(landmarks * (9 + width / 30) + 5 * sum(view.width for view in self.fitted))

    def transform(self, sample: Sample) -> dict[str, Floats]:
        """For each view, (rows, features) in float32. Columns are matched by name."""
        if (rows := self._already_measured(sample)) is not None:
            places = np.argsort(sample.content_order)
            return {view.name: view(rows)[places] for view in self.fitted}
        if len(sample) <= self.space.batch_rows:
            parts = self._transform([sample])
        else:
            parts = [part for page in over_rows(self._transform, [sample], self.row_work) for part in page]
        return (
            parts[0] if len(parts) == 1 else {v: np.concat([part[v] for part in parts]) for v in self.views}
        )

    def _transform(self, page: list[Sample]) -> list[dict[str, Floats]]:
        return [{view.name: view(batch) for view in self.fitted} for _, batch in self.space.batches(page[0])]

    def sums(
        self, sample: Sample, labels: Ints, bins: int, weights: Floats | None = None
    ) -> dict[str, Floats]:
        """For each view, (bins, features): the sums over the rows with each label, each `weights` times."""
        if not self.fitted:
            return {}
        sources = list(dict.fromkeys(view.source for view in self.fitted))
        if (rows := self._already_measured(sample)) is not None:
            del vars(self)["_measured"]  # a result keeps its encoder, and need not keep megabytes with it
            adder = np.zeros((bins, len(sample)), np.float32)
            order = sample.content_order
            adder[labels[order], np.arange(len(order))] = 1 if weights is None else weights[order]
            parts = [(adder @ rows.get(source)).astype(np.float64) for source in sources]
        else:
            probe = Batch(replace(self.space.schema.empty, values=self.space.landmarks[:1]))  # for the widths
            ends = np.cumsum([probe.get(source).shape[1] for source in sources])
            tiles = partial(_tiles, self.space, sources)
            summed = feature_sums(tiles, sample, labels, bins, self.row_work, weights=weights)[0]
            parts = np.split(summed, ends[:-1], axis=1)
        return {view.name: view.mix(parts[sources.index(view.source)]) for view in self.fitted}

    def _already_measured(self, sample: Sample) -> Fitting | None:
        """Small data is fitted on all of its rows, so their features are known, in the order of content."""
        rows: Fitting | None = vars(self).get("_measured")
        return rows if rows is not None and rows.whole is sample else None

    def explain(self, name: str, member: int) -> tuple[str, Kernel]:
        """A member of a view in words, and the kernel whose witness shows what it saw."""
        view = self.views[name]
        return view.words(member, self.space.schema.titles), view.witness(member, self.space)

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Settings that JSON can hold, and arrays of numbers, in the form that `storage.py` describes."""
        return flatten(self)

    @classmethod
    def from_arrays(cls, settings: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Encoder:
        encoder: Encoder = rebuild(settings, arrays, RECORDS)
        return encoder


RECORDS = (
    *(Encoder, Space, Schema, Automatic, Scaling, Spacing, Axes, Leverage, Bumps),
    *(ColumnFeatures, RankScores, Levels, Codes, Angle),
    *_VIEWS,
)
"""All that a stored encoder may hold."""


def _fitted_views(names: Sequence[str], rows: Fitting) -> tuple[FeatureView, ...]:
    """Views that share no costly part are fitted side by side."""
    chains = [own for chain in _CHAINS if (own := [view for view in chain if view.name in names])]
    landmarks, width = rows.space.landmarks.shape
    work = len(rows.whole) * landmarks * (9 + width / 30)
    fits = over_jobs([lambda own=own: [view.fit(rows) for view in own] for own in chains], work)
    found = {view.name: view for views in fits for view in views if view}
    return tuple(found[name] for name in names if name in found)


def _landmarks_for(rows: int) -> int:
    """Few rows have no finer clusters to show, and in very many, coarse features find tiny changes."""
    return next(landmarks for most, landmarks in _LANDMARKS if rows < most)


def _tiles(space: Space, sources: Sequence[Measure], page: Sample) -> Iterator[tuple[slice, list[Floats]]]:
    for cut, batch in space.batches(page):
        yield cut, [batch.get(source) for source in sources]
