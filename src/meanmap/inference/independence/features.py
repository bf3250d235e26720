"""The features of two variables that the adaptive independence test correlates, in one linear pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from meanmap.data.sample import Sample
from meanmap.inference.independence.correlations import Correlations, correlations
from meanmap.inference.independence.products import Bins
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.blocks import WIDE_COLUMNS, Blocks
from meanmap.views.base import FeatureKernel
from meanmap.views.columns import SHARES
from meanmap.views.encoder import Encoder
from meanmap.views.marginal import ColumnView
from meanmap.views.ranks import CENTRE, MISSING, SPREAD

_VIEWS = ("columns", "linear", "density", "smooth")
_LANDMARKS, _SMOOTH, _LINEAR, _PARTNERS = 256, 32, 32, 4
_BROAD_SMOOTH = 8
"""Finer features rest on too few stretches or groups for their products to show their own noise."""
_ALL_PAIRS, _MOST_PAIRS = 8192, 65_536
_SHAPED, _WIDE = 32, 256
"""Between two variables wider than these, one column's shape, and then its spread, is past finding."""
_OWN_STRATA, _STRATUM_FEATURES = 12, 9


@dataclass(frozen=True)
class Features:
    """Those of one variable."""

    encoder: Encoder
    schema: Sample
    """The variable without rows."""
    column: Ints
    """For each feature of a single column, its position."""
    aspect: Ints

    @classmethod
    def of(cls, sample: Sample, kernel: Kernel, *, broad: bool) -> Features:
        assert isinstance(kernel, Automatic)
        smooth = int(np.clip(len(sample) // 6, 4, _BROAD_SMOOTH if broad else _SMOOTH))
        encoder = Encoder.fit(sample, _VIEWS, kernel, unseen=False, landmarks=_LANDMARKS, smooth=smooth)
        schema, columns = (
            replace(encoder.space.schema.empty, label=sample.label),
            encoder.views.get("columns"),
        )
        if not isinstance(columns, ColumnView):
            return cls(replace(encoder), schema, np.zeros(0, np.intp), np.zeros(0, np.intp))
        return cls(replace(encoder), schema, columns.features.column, columns.features.aspect)

    def __call__(self, page: Sample) -> tuple[Floats, Floats, Floats]:
        """The features of each column; the whitened columns; and the density, then the smooth features."""
        views, parts = self.encoder.views, []
        for _, batch in self.encoder.space.batches(page):
            nothing = np.zeros((len(batch.sample), 1), np.float32)
            columns, linear, density, smooth = (views[n](batch) if n in views else nothing for n in _VIEWS)
            linear = linear[:, : _LINEAR * ("linear" in views)]
            parts.append((columns[:, : len(self.column)], linear, np.hstack([density[:, :1], smooth])))
        columns, linear, smooth = map(np.concat, zip(*parts, strict=True))
        if len(centres := self.having(CENTRE)) == 1:
            linear = columns[:, centres]
        return columns, linear, smooth

    def having(self, *aspects: int) -> Ints:
        return np.flatnonzero(np.isin(self.aspect, aspects))

    def kernel_of(self, view: str, count: int = _LINEAR) -> Kernel:
        """The inner product of the leading features of one of the encoder's views."""
        if view not in self.encoder.views:
            return self.encoder.kernel
        return FeatureKernel(self.encoder.space, self.encoder.views[view], 0, count)

    def name(self, column: int) -> str:
        own = self.schema
        if own.width == 1:
            return own.label
        return repr(own.names[column]) if own.named else f"{own.label}[{own.names[column]}]"


@dataclass(frozen=True)
class Related:
    """The correlations that the views are made of."""

    x: Features
    y: Features
    paired: tuple[Ints, Ints]
    """The features of single columns that meet each other in `pairs`."""
    alone: tuple[Ints, Ints]
    """Those that meet the smoothest features of the other variable, in `of_x` and `of_y`."""
    strata: int
    """The number of strata in `by_stratum`, which is empty unless they are few."""
    smooth: Correlations
    linear: Correlations
    pairs: Correlations
    of_x: Correlations
    of_y: Correlations
    by_stratum: Correlations

    @classmethod
    def of(
        cls, x: Features, y: Features, variables: Sequence[Sample], layout: Blocks | Bins, strata: Ints | None
    ) -> Related:
        paired = _paired(x, y)
        alone: tuple[Ints, Ints] = np.arange(len(x.column)), np.arange(len(y.column))
        if (width := min(x.schema.width, y.schema.width)) > _SHAPED:
            aspects = (CENTRE, SHARES) if width > _WIDE else (CENTRE, SHARES, SPREAD, MISSING)
            alone = x.having(*aspects), y.having(*aspects)
        few = strata is not None and 0 < strata.max() < _OWN_STRATA
        scales = (len(strata) / np.bincount(strata)) ** 0.5 if strata is not None and few else np.zeros(0)
        work = x.encoder.row_work + y.encoder.row_work + 20 * (len(x.column) + len(y.column))
        work += len(paired[0]) * len(paired[1]) + 1000
        pairs = partial(_feature_pairs, x, y, paired, alone, scales.astype(np.float32))
        return cls(x, y, paired, alone, len(scales), *correlations(pairs, variables, layout, strata, work))


def _paired(x: Features, y: Features) -> tuple[Ints, Ints]:
    """Centres and spreads if their pairs are few, else centres, and none of very wide variables."""
    for aspects, most in (((CENTRE, SPREAD, SHARES, MISSING), _ALL_PAIRS), ((CENTRE, SHARES), _MOST_PAIRS)):
        left, right = x.having(*aspects), y.having(*aspects)
        if len(left) * len(right) <= most:
            return left, right
    return x.having(), y.having()


def _feature_pairs(
    of_x: Features,
    of_y: Features,
    paired: tuple[Ints, Ints],
    alone: tuple[Ints, Ints],
    stratum_scales: Floats,
    page: list[Sample],
    strata: Ints | None,
) -> list[tuple[Floats, Floats]]:
    (x, x_linear, x_smooth), (y, y_linear, y_smooth) = of_x(page[0]), of_y(page[1])
    partners = slice(1, 1 + _PARTNERS // (1 + (max(each.width for each in page) > WIDE_COLUMNS)))
    apart = x_smooth[:, :0]
    if len(stratum_scales):
        inside = np.diag(stratum_scales)[strata]
        apart = (inside[:, :, None] * x_smooth[:, None, :_STRATUM_FEATURES]).reshape(len(x), -1)
    return [
        (x_smooth, y_smooth),
        (x_linear, y_linear),
        (x[:, paired[0]], y[:, paired[1]]),
        (x[:, alone[0]], y_smooth[:, partners]),
        (x_smooth[:, partners], y[:, alone[1]]),
        (apart, y_smooth[:, :_STRATUM_FEATURES]),
    ]
