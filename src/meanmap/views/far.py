"""A view of rare values far from the rest, such as codes for missing values and gross errors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from meanmap.data.sample import Name
from meanmap.data.ties import LONE_SHARE, TIE_SHARE
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.caching import unlocked_property
from meanmap.views.base import FeatureView, single_columns
from meanmap.views.fitting import Fitting
from meanmap.views.space import Batch

_FENCES = np.array([4.0, 8.0, 32.0, 256.0])
"""In spreads from the centre. A last fence stands at the extreme itself, where codes and clipping pile up."""
_LEAST_ROWS, _TELLING_ROWS = 3, 12
"""Fewer rows than the first say nothing, and this many can settle a test alone."""
_MOST_SHARE = 0.1
"""Ranks see what is commoner than this."""
_THINNING = 0.8
"""A fence is dropped if the next one out keeps this share of its rows."""


@dataclass(frozen=True, eq=False)
class FarView(FeatureView):
    """Whether a value lies beyond a fence. Ranks cannot tell −999 from the least ordinary value.

    The fences are chosen by counts over all rows, since a subsample would miss the rarest values.
    """

    column: Ints
    side: Floats
    """1 for an upper fence, and −1 for a lower one."""
    fence: Floats
    """A value is beyond it if side·value ≥ fence."""
    count: Floats
    """The fitted rows beyond it, or ½ if there was none."""
    rows: int

    name = "far"
    worth = 0.06

    @classmethod
    def fit(cls, rows: Fitting) -> Self | None:
        whole, scaling = rows.whole, rows.space.kernel.scaling
        assert scaling is not None
        numeric = np.setdiff1d(rows.columns.numeric, np.flatnonzero(whole.gaps == len(whole)), True)
        column, side = np.tile(numeric, 2), np.repeat([-1.0, 1.0], len(numeric))
        centre, spread = side * scaling.arrays[0][column], np.nan_to_num(scaling.arrays[1][column], posinf=0)
        extreme = side * np.concat([end[numeric] for end in whole.extremes])
        with np.errstate(over="ignore"):
            fences = np.vstack([centre + _FENCES[:, None] * spread, extreme - TIE_SHARE * spread])
            # Rows to come may lie beyond all of these, though not just beyond, as new records do.
            outside = extreme + np.maximum(extreme / 2 - centre / 2 + spread, LONE_SHARE * abs(extreme))
        fences[(fences > fences[-1]) | (spread == 0)] = np.inf
        fences.sort(axis=0)
        counts = _counts(numeric, fences, rows.sample.host)
        fences[counts > _MOST_SHARE * len(rows.sample)] = np.inf
        if len(rows.sample) < len(whole):
            counts = sum(whole.map_rows(partial(_counts, numeric, fences)), np.zeros_like(counts))
        kept = np.isfinite(fences) & (counts >= _LEAST_ROWS)
        kept[:-1] &= counts[1:] < _THINNING * counts[:-1]
        own = np.nonzero(kept)[1]
        fence, count = fences[kept], counts[kept].astype(np.float64)
        if rows.unseen:
            own, fence = (
                np.append(own, np.arange(len(column))),
                np.append(fence, np.nextafter(outside, np.inf)),
            )
            count = np.append(count, np.full(len(column), 0.5))
        return cls(column[own], side[own], fence, count, len(whole)) if len(own) else None

    @property
    def width(self) -> int:
        return len(self.column)

    def measure(self, batch: Batch) -> Floats:
        beyond = batch.sample.host.T[self.column] * self.side[:, None] >= self.fence[:, None]
        return np.asarray(np.where(beyond, self._values[0], self._values[1]).T)

    @unlocked_property
    def _values(self) -> Floats:
        """Each feature beyond its fence, and within it."""
        share = self.count[:, None] / self.rows
        return (np.stack([1 - share, -share]) / np.sqrt(share * (1 - share))).astype(np.float32)

    @property
    def shares(self) -> Floats:
        return np.where(self.count < 1, 1, np.minimum(self.count / _TELLING_ROWS, 1) ** 2)

    @property
    def coverage(self) -> float:
        return float(self.shares.max())

    @property
    def columns(self) -> Ints:
        return single_columns(self.column)

    def member_columns(self, member: int) -> list[int]:
        return [int(self.column[member])]

    @property
    def subjects(self) -> Ints:
        return self.column

    def aspect(self, member: int) -> str:
        return "far values"

    def usual(self, member: int) -> tuple[float, float]:
        """The range that lies within a fence."""
        fence = float(self.fence[member])
        return (-np.inf, fence) if self.side[member] > 0 else (-fence, np.inf)

    def share_beyond(self, member: int, means: Floats) -> Floats:
        """From means of a feature to the shares of rows beyond its fence."""
        share = self.count[member] / self.rows
        shares = share + means * np.sqrt(share * (1 - share))
        return np.where(shares > 1e-4 * share, shares, 0.0)  # less is the rounding of the features

    def words(self, member: int, names: Sequence[Name]) -> str:
        far = "high" if self.side[member] > 0 else "low"
        return f"the very {far} values of column {names[self.column[member]]!r}"


def _counts(numeric: Ints, fences: Floats, values: Floats) -> Ints:
    """The rows beyond each of the (fences, lower sides and then upper sides) `fences`."""
    values = values if len(numeric) == values.shape[1] else values[:, numeric]
    low, high = np.split(fences.min(axis=0), 2)
    # Few values pass even the nearest fence, so only those are looked at again.
    lower, upper = np.flatnonzero(values <= -low), np.flatnonzero(values >= high)
    own = np.concat([lower % len(numeric), upper % len(numeric) + len(numeric)])
    beyond = np.concat([-values.take(lower), values.take(upper)]) >= fences[:, own]
    return np.stack([np.bincount(own[each], minlength=fences.shape[1]) for each in beyond])
