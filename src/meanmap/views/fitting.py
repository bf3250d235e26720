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
    def factorised(self) -> tuple[Axes, Floats]:
        """The axes, and the components of the rows behind them, which may have to be more or fewer."""
        own = scaled = self.get(self.space.scaled)
        wanted = Axes.rows_wanted(len(self.whole), *own.shape)
        if wanted > len(own):
            more = subsample(self.whole, wanted)
            scaled = self.space.kernel.scaled(replace(more, values=merge_ties(more.host)))
        elif wanted < len(own):
            scaled = own[evenly(len(own), wanted)]
        axes, components = Axes.of(self.space, scaled)
        if scaled is own:
            self.known[axes.components] = components
        return axes, components

    @property
    def axes(self) -> Axes:
        return self.factorised[0]


def _spread_first(rows: Ints, count: int) -> Ints:
    """`rows`, with `count` evenly spaced ones in front."""
    leading = evenly(len(rows), count)
    return np.concat([rows[leading], np.delete(rows, leading)])
