"""A few standardised features of each column on its own, whatever it holds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from meanmap.data.fingerprints import fingerprint
from meanmap.data.sample import Sample
from meanmap.data.subsample import subsample
from meanmap.kernels.automatic import constant_columns, rounding_near
from meanmap.kernels.delta import comparable
from meanmap.primitives.arrays import Floats, Ints
from meanmap.views.ranks import CENTRE, MISSING, SHAPE, SPREAD, RankScores

SHARES = 8
ASPECTS = {CENTRE: "centre", SPREAD: "spread", SHAPE: "shape", MISSING: "missing values", SHARES: "shares"}
ASPECT_WEIGHTS = np.array([0.45, 0.35, 0.2, 0, 0, 0, 0, 0.3, 1.0])
FITTING_ROWS = 1024
_OWN_LEVELS, _SHARED_BUCKETS = 48, 16
"""The commonest levels have a feature each, and the others share a few."""
_RANK_ASPECTS = np.array([CENTRE, SPREAD, *[SHAPE] * (MISSING - SHAPE), MISSING])


@dataclass(frozen=True)
class ColumnFeatures:
    numeric: Ints
    ranks: RankScores
    kept: Ints
    """Which of the numeric columns' rank scores vary."""
    others: tuple[Levels | _Angle, ...]
    column: Ints
    """For each feature, the position of its column."""
    aspect: Ints

    @classmethod
    def of(cls, sample: Sample) -> ColumnFeatures:
        few = subsample(sample, FITTING_ROWS)
        varies = ~constant_columns(sample)
        gappy = (sample.gaps > 0) & (sample.gaps < len(sample))
        special = {j for j in sample.kinds if sample.kind(j) not in ("date", "key")}
        numeric = np.array([j for j in np.flatnonzero(varies | gappy) if j not in special], np.intp)
        ranks = RankScores.of(few.host[:, numeric], rounding_near(sample, numeric), len(few) < len(sample))
        live = np.asarray(ranks.table.any(axis=1))
        live[:, :MISSING] &= varies[numeric, None]
        live[:, MISSING] &= gappy[numeric]
        others = tuple(
            Levels.of(few, j, len(few) < len(sample)) if j in sample.levels else _Angle(j, bool(gappy[j]))
            for j in sorted(special)
            if varies[j] or gappy[j]
        )
        owner, order = np.nonzero(live)
        column = np.concat([numeric[owner], *(np.full(len(each.aspect), each.position) for each in others)])
        aspect = np.concat([_RANK_ASPECTS[order], *(each.aspect for each in others)])
        return cls(numeric, ranks, np.flatnonzero(live), others, column, aspect)

    @property
    def members(self) -> Ints:
        """Where each run of features of one aspect of one column starts."""
        return np.flatnonzero(np.diff(self.column * (SHARES + 1) + self.aspect, prepend=-1))

    def __call__(self, sample: Sample) -> Floats:
        """(rows, features), in float32."""
        scores = self.ranks(sample.host[:, self.numeric]).reshape(len(sample), -1).take(self.kept, axis=1)
        if not self.others:
            return scores
        return np.concat([scores, *(each(sample.host[:, each.position]) for each in self.others)], axis=1)


@dataclass(frozen=True)
class Levels:
    """Indicators, scaled so that their squared differences add up to Pearson's χ²."""

    position: int
    bucket: Ints
    """For each code, and last for a missing value."""
    table: Floats

    @classmethod
    def of(cls, few: Sample, j: int, unseen: bool) -> Levels:
        levels = len(few.levels[j])
        every = Sample(
            np.arange(levels, dtype=float)[:, None], (0,), levels={0: few.levels[j]}, kinds={0: few.kind(j)}
        )
        canonical = np.append(comparable(every).host[:, 0], levels).astype(np.intp)
        counts = np.bincount(canonical[_codes(few.host[:, j])], minlength=levels + 1)
        ties = np.arange(levels + 1)
        if few.kind(j) == "object":  # whose code tells its sample
            ties[:-1][counts[:-1] > 0] = list(map(fingerprint, few.levels[j][counts[:-1] > 0]))
        place = np.argsort(np.lexsort([ties, -counts]))[canonical]
        bucket = np.where(place < _OWN_LEVELS, place, _OWN_LEVELS + place % _SHARED_BUCKETS)
        shares = np.bincount(bucket[_codes(few.host[:, j])], minlength=bucket.max() + 1) + 0.5 * unseen
        shares = shares / shares.sum()
        seen = shares > 0
        table = (np.eye(len(shares))[:, seen] - shares[seen]) / np.sqrt(shares[seen])
        return cls(j, bucket, table.astype(np.float32))

    @property
    def aspect(self) -> Ints:
        return np.full(self.table.shape[1], SHARES)

    def __call__(self, values: Floats) -> Floats:
        return self.table.take(self.bucket[_codes(values)], axis=0)


def _codes(values: Floats) -> Ints:
    return np.where(np.isnan(values), -1, values).astype(np.intp)


@dataclass(frozen=True)
class _Angle:
    """The first three harmonics."""

    position: int
    gappy: bool

    @property
    def aspect(self) -> Ints:
        return np.array([CENTRE] * 2 + [SHAPE] * 4 + [MISSING] * self.gappy)

    def __call__(self, degrees: Floats) -> Floats:
        turn = np.radians(degrees % 360)
        waves = [2**0.5 * wave(order * turn) for order in (1, 2, 3) for wave in (np.cos, np.sin)]
        return np.nan_to_num(np.stack(waves + [2.0 * np.isnan(turn)] * self.gappy, axis=1, dtype=np.float32))
