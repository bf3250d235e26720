"""The rows that views are fitted on, and the fitted parts that several of them share."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.subsample import subsample
from meanmap.data.summaries import evenly
from meanmap.data.ties import merge_ties
from meanmap.kernels.automatic import Automatic
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.caching import unlocked_property
from meanmap.views.axes import Axes
from meanmap.views.columns import ColumnFeatures, fitting_rows
from meanmap.views.schema import Schema
from meanmap.views.space import Batch, Space, Spacing


class Fitting(Batch):
    """A subsample of `whole`, chosen by content alone, so that nothing fitted can depend on a label."""

    def __init__(
        self,
        whole: Sample,
        kernel: Automatic,
        spacing: Spacing | None,
        unseen: bool,
        landmarks: int,
        smooth: int,
    ) -> None:
        super().__init__(fitting_rows(whole))
        self.whole, self.smooth = whole, smooth
        self.unseen = unseen
        """Whether rows that are not in `whole` will be transformed."""
        self.partial = unseen or len(self.sample) < len(whole)
        """Whether rows that are not in the subsample will be."""
        self.landmark_rows = _spread_first(evenly(len(self.sample), max(landmarks, 2 * smooth)), 2 * smooth)
        self.space = Space.of(Schema.of(whole), kernel, self.sample.host[self.landmark_rows], spacing)

    @unlocked_property
    def columns(self) -> ColumnFeatures:
        return ColumnFeatures.of(self.whole, self.sample, self.unseen)

    @unlocked_property
    def factorised(self) -> Floats:
        """The scaled rows that the axes are fitted on, which may have to be more or fewer."""
        scaled = self.get(self.space.scaled)
        wanted = Axes.rows_wanted(len(self.whole), *scaled.shape)
        if wanted > len(scaled):
            more = subsample(self.whole, wanted)
            scaled = self.space.kernel.scaled(replace(more, values=merge_ties(more.host)))
        return scaled if wanted == len(scaled) else scaled[evenly(len(scaled), wanted)]

    @unlocked_property
    def axes(self) -> Axes:
        return Axes.of(self.space, self.factorised)


def _spread_first(rows: Ints, count: int) -> Ints:
    """`rows`, with `count` evenly spaced ones in front."""
    leading = evenly(len(rows), count)
    return np.concat([rows[leading], np.delete(rows, leading)])
