"""Views of the columns' own distributions: one column of many, or many a little."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from meanmap.data.sample import Name
from meanmap.kernels.base import Kernel
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.caching import unlocked_property
from meanmap.views.base import FeatureView, excess, single_columns
from meanmap.views.columns import ASPECTS, ColumnFeatures
from meanmap.views.fitting import Fitting
from meanmap.views.ranks import CENTRE, SPREAD
from meanmap.views.space import Batch, Measure, Space, at_rung

_MANY_COLUMNS = 30
_CLEAR = 5.0
"""One column in 40 has so large a χ² by chance."""
_FEW_CENTRES = 2
_OVERALL_WORDS = (
    "the centres of many columns",
    "the spreads of many columns",
    "the centres of a few columns",
    "an offset common to the columns",
)


@dataclass(frozen=True, eq=False)
class _OfColumns(FeatureView):
    features: ColumnFeatures

    @property
    def source(self) -> Measure:
        return self.features.measure

    def measure(self, batch: Batch) -> Floats:
        return self.features.measure(batch)


@dataclass(frozen=True, eq=False)
class ColumnView(_OfColumns):
    """A change in one column of many, whatever its outliers. A member is one aspect of one column."""

    name = "columns"
    worth = 0.11

    @classmethod
    def fit(cls, rows: Fitting) -> Self | None:
        return cls(rows.columns) if len(rows.columns.column) else None

    @property
    def width(self) -> int:
        return len(self.features.column)

    @property
    def shares(self) -> Floats:
        return self.features.member_shares

    @property
    def coverage(self) -> float:
        """In very few columns, the views of all together see nearly as well."""
        return float(min(1, len(set(self.subjects.tolist())) / 6) ** 0.5)

    def combine(self, squares: Floats) -> Floats:
        starts = self.features.members
        members = squares[starts]
        for own, features in self._longer_runs:
            members[own] = squares[features].sum(axis=0)
        return members

    @unlocked_property
    def _longer_runs(self) -> list[tuple[Ints, Ints]]:
        """For each length above 1, the members of that length and their (length, members) features."""
        starts = self.features.members
        lengths = np.diff(starts, append=self.width)
        runs = {length: np.flatnonzero(lengths == length) for length in set(lengths.tolist()) - {1}}
        return [(own, starts[own] + np.arange(length)[:, None]) for length, own in runs.items()]

    @property
    def columns(self) -> Ints:
        return single_columns(self.features.column)

    @unlocked_property
    def subjects(self) -> Ints:
        """The column of each member."""
        return self.features.column[self.features.members]

    def member_columns(self, member: int) -> list[int]:
        return [int(self.subjects[member])]

    def aspect(self, member: int) -> str:
        return ASPECTS[self.features.aspect[self.features.members[member]]]

    def words(self, member: int, names: Sequence[Name]) -> str:
        return f"the {self.aspect(member)} of column {names[self.subjects[member]]!r}"


@dataclass(frozen=True, eq=False)
class VectorView(_OfColumns):
    """A change in a column of vectors as a whole: in the centres of its entries, or in their spreads."""

    chosen: Ints
    """Among the column features, member after member."""
    starts: Ints

    name = "vectors"
    worth = 0.08

    @classmethod
    def fit(cls, rows: Fitting) -> Self | None:
        features, titles = rows.columns, rows.space.schema.titles
        runs = []
        for vector in dict.fromkeys(rows.whole.vectors.values()):
            own = np.isin(features.column, [j for j, title in enumerate(titles) if title == vector])
            runs += [np.flatnonzero(own & (features.aspect == aspect)) for aspect in (CENTRE, SPREAD)]
        if not (runs := [run for run in runs if len(run)]):
            return None
        return cls(features, np.concat(runs), np.cumsum([0, *map(len, runs[:-1])]))

    @property
    def width(self) -> int:
        return len(self.chosen)

    def mix(self, measures: Floats) -> Floats:
        return measures[:, self.chosen]

    @property
    def shares(self) -> Floats:
        return np.where(self.features.aspect[self.chosen[self.starts]] == CENTRE, 2.0, 1.0)

    def combine(self, squares: Floats) -> Floats:
        return np.stack([own.sum(axis=0) for own in np.split(squares, self.starts[1:])])

    @property
    def columns(self) -> Ints:
        return single_columns(self.features.column[self.chosen])

    @property
    def subjects(self) -> Ints:
        """A column of each member's vector."""
        return self.features.column[self.chosen[self.starts]]

    def member_columns(self, member: int) -> list[int]:
        return list(map(int, np.split(self.columns[:, 0], self.starts[1:])[member]))

    def aspect(self, member: int) -> str:
        return ASPECTS[self.features.aspect[self.chosen[self.starts[member]]]]

    def words(self, member: int, names: Sequence[Name]) -> str:
        return f"the {self.aspect(member)} of column {names[self.subjects[member]]!r}"


@dataclass(frozen=True, eq=False)
class OverallView(_OfColumns):
    """Changes in many centres, in many spreads, in a few centres, or by one offset, as of a batch effect."""

    centres: Ints
    spreads: Ints
    offset_spread: float
    """The standard deviation of the sum of the centres' features."""

    name = "overall"
    worth = 0.14

    @classmethod
    def fit(cls, rows: Fitting) -> Self | None:
        centres, spreads = (np.flatnonzero(rows.columns.aspect == aspect) for aspect in (CENTRE, SPREAD))
        if len(centres) < 2:
            return None
        offset = rows.get(rows.columns.measure)[:, centres].sum(axis=1)
        return cls(rows.columns, centres, spreads, max(float(offset.std()), 1.0))

    @property
    def width(self) -> int:
        return len(self.centres) + len(self.spreads) + 1

    def mix(self, measures: Floats) -> Floats:
        centres = measures[:, self.centres]
        offset = centres.sum(axis=1, keepdims=True) / self.offset_spread
        return np.concat([centres, measures[:, self.spreads], offset], axis=1)

    @property
    def shares(self) -> Floats:
        return np.array([0.1, 0.08, 0.62 * min(1, len(self.centres) / _MANY_COLUMNS), 0.2])

    @property
    def coverage(self) -> float:
        return min(1, len(self.centres) / 6) * float(self.shares.sum())

    def combine(self, squares: Floats) -> Floats:
        centres, spreads = squares[: len(self.centres)], squares[len(self.centres) : -1]
        return np.stack([centres.sum(axis=0), spreads.sum(axis=0), excess(centres, _CLEAR), squares[-1]])

    @property
    def columns(self) -> Ints:
        return single_columns(np.append(self.features.column[np.append(self.centres, self.spreads)], -1))

    def lone_column(self, member: int, squares: Floats) -> int | None:
        """The member of `ColumnView` that holds most of what `member` saw in one draw, if there is one."""
        over = np.maximum(squares[: len(self.centres)] - _CLEAR, 0)
        if member != _FEW_CENTRES or over.max() <= over.sum() / 2:
            return None
        return int(np.searchsorted(self.features.members, self.centres[over.argmax()], side="right")) - 1

    def words(self, member: int, names: Sequence[Name]) -> str:
        return _OVERALL_WORDS[member]

    def witness(self, member: int, space: Space) -> Kernel:
        return at_rung(space.kernel, 2) if member == 1 else space.kernel
