"""Each column becomes a few cells, so that all it shares with the target is one small table of counts."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from meanmap.data.sample import Sample
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.ranks import midranks
from meanmap.rows.labels import dense
from meanmap.views.columns import Levels
from meanmap.views.ranks import MISSING, orthonormal_scores

_RANK_CELLS, _SECTORS, _MOST_CODES = 24, 12, 64


@dataclass(frozen=True)
class Cells:
    codes: Ints
    """(columns, rows). A missing value has the code `count`."""
    count: int
    ordered: bool
    """Whether the cells are ranges of a number, and not categories."""

    @classmethod
    def of(cls, sample: Sample, columns: Ints, tolerance: Floats) -> Cells:
        """For columns that are all ordered, or all not. Numbers within a column's `tolerance` tie."""
        values = np.ascontiguousarray(sample.host[:, columns].T)
        gaps, ordered = np.isnan(values), is_ordered(sample, columns[0])
        if ordered:
            codes, count = _rank_cells(values, gaps, tolerance[columns]), _RANK_CELLS
        else:
            present = np.nan_to_num(values)
            codes = np.stack([_level_cells(sample, j, row) for j, row in zip(columns, present, strict=True)])
            count = int(codes.max()) + 1
        codes[gaps] = count
        return cls(codes, count, ordered)

    @classmethod
    def of_codes(cls, values: Floats) -> Cells:
        """Each whole number of (columns, rows) as a category. Beyond `_MOST_CODES`, they share cells."""
        gaps = np.isnan(values)
        codes = np.stack([dense(column) for column in np.nan_to_num(values)]) % _MOST_CODES
        count = int(codes.max()) + 1
        codes[gaps] = count
        return cls(codes, count, False)

    @classmethod
    def of_gaps(cls, values: Floats) -> Cells:
        """Whether each value of (columns, rows) is missing."""
        return cls(np.isnan(values).astype(np.intp), 2, False)

    def by_row(self) -> Floats:
        """(columns, rows, features), each of unit variance among the rows that have a value, and else 0."""
        places = self.codes + (self.count + 1) * np.arange(len(self.codes))[:, None]
        counts = np.bincount(places.ravel(), minlength=len(places) * (self.count + 1))
        table, _ = features(counts.reshape(len(places), -1)[:, :-1].astype(np.float64), self.ordered)
        return np.concat(np.pad(table, ((0, 0), (0, 1), (0, 0)))).take(places, axis=0)

    def tables(self, target: Cells) -> Floats:
        """(columns, cells, cells of the target): the counts of the rows that have both values."""
        shape = (len(self.codes), self.count + 1, target.count + 1)
        keys = (self.codes + shape[1] * np.arange(shape[0])[:, None]) * shape[2] + target.codes
        counts = np.bincount(keys.ravel(), minlength=shape[0] * shape[1] * shape[2]).reshape(shape)
        return counts[:, :-1, :-1].astype(np.float64)


def is_ordered(sample: Sample, position: int) -> bool:
    return sample.kind(position) in ("number", "date")


def features(counts: Floats, ordered: bool) -> tuple[Floats, Ints]:
    """(tables, cells, features), centred and whitened for each row of `counts`, and the dimension of each.

    Ordered cells get smooth functions of their ranks, the simplest first. Categories get indicators.
    """
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    freedom = np.maximum(np.count_nonzero(shares, axis=1) - 1, 0)
    if not ordered:
        scale = np.where(shares > 0, shares, np.inf) ** -0.5
        return (np.eye(shares.shape[1]) - shares[:, None]) * scale[:, None], freedom
    # Columns without ties or gaps have the same shares, which need whitening only once.
    distinct, index = np.unique(shares, axis=0, return_inverse=True)
    scores = orthonormal_scores(np.pad(distinct, ((0, 0), (0, 1))), MISSING)[:, :-1].astype(np.float64)
    live = scores.any(axis=1)
    scores = np.take_along_axis(scores, np.argsort(~live, axis=1, kind="stable")[:, None], axis=2)
    return scores[index], np.minimum(live.sum(axis=1)[index], freedom)


def steps(sample: Sample) -> Sample:
    """From each row to the next: the rise of a number or a flag, and an angle's turn. Others have none."""
    moves = np.diff(sample.host, axis=0)
    moves[:, [j for j, levels in sample.levels.items() if len(levels) > 2]] = 0
    angles = [j for j, kind in sample.kinds.items() if kind == "angle"]
    moves[:, angles] = (moves[:, angles] + 180) % 360 - 180
    return replace(sample, values=moves, levels={}, kinds={})


def _rank_cells(values: Floats, gaps: Ints, tolerance: Floats) -> Ints:
    """Narrower in the tails. Tied values go by their middle rank, so a common one has a cell to itself."""
    lacking = gaps.mean(axis=1, keepdims=True)
    ranks = (midranks(values, tolerance) - lacking) / np.maximum(1 - lacking, 1e-300) * ~gaps
    turns = np.arccos(1 - 2 * ranks.astype(np.float32)) * np.float32(_RANK_CELLS / np.pi)
    return np.asarray(np.minimum(turns.astype(np.intp), _RANK_CELLS - 1))


def _level_cells(sample: Sample, position: int, values: Floats) -> Ints:
    if position not in sample.levels:
        return np.asarray((values * _SECTORS // 360 % _SECTORS).astype(np.intp))
    return Levels.of(sample, position, unseen=False).bucket[values.astype(np.intp)]
