"""A few standardised features of each column on its own, whatever it holds."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from meanmap.data.fingerprints import fingerprint
from meanmap.data.sample import Sample
from meanmap.data.subsample import subsample
from meanmap.data.ties import TIE_SHARE, merge_ties, recurring_whole_numbers
from meanmap.kernels.automatic import constant_columns, rounding_near
from meanmap.kernels.delta import comparable
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.caching import unlocked_property
from meanmap.views.ranks import CENTRE, MISSING, SHAPE, SPREAD, RankScores
from meanmap.views.space import Batch

SHARES = 8
ASPECTS = {CENTRE: "centre", SPREAD: "spread", SHAPE: "shape", MISSING: "missing values", SHARES: "shares"}
ASPECT_WEIGHTS = np.array([0.5, 0.38, 0.12, 0, 0, 0, 0, 0.3, 1.0])
FITTING_ROWS = 1024
_FITTING_CELLS, _LEAST_ROWS = 2**22, 128
_CODE_WEIGHT = 0.25
"""For the shares of a column of numbers, whose other aspects see most of what these do."""
_MOST_CODED = 32
"""Hundreds of columns of whole numbers are counts or pixels, not codes."""
_MOST_SHAPED = 256
"""Among more columns, a change of shape in one that leaves its centre and spread alone is past finding."""
_OWN_LEVELS, _SHARED_BUCKETS = 48, 16
"""The commonest levels have a feature each, and the others share a few."""
_RANK_ASPECTS = np.array([CENTRE, SPREAD, *[SHAPE] * (MISSING - SHAPE), MISSING])


def fitting_rows(sample: Sample) -> Sample:
    """The subsample that features are fitted on, with its ties made exact."""
    few = subsample(sample, min(FITTING_ROWS, max(_FITTING_CELLS // sample.width, _LEAST_ROWS)))
    return replace(few, values=merge_ties(few.host))


@dataclass(frozen=True, eq=False)
class ColumnFeatures:
    numeric: Ints
    ranks: RankScores
    kept: Ints
    """Which of the numeric columns' rank scores vary."""
    others: tuple[Levels | Codes | Angle, ...]
    column: Ints
    """For each feature, the position of its column."""
    aspect: Ints

    @classmethod
    def of(cls, sample: Sample, few: Sample | None = None, unseen: bool = False) -> ColumnFeatures:
        """`few` are the `fitting_rows`. With `unseen`, what is constant or complete here need not stay so."""
        few = fitting_rows(sample) if few is None else few
        partial = unseen or len(few) < len(sample)
        varies = ~constant_columns(sample) | unseen
        gappy = ((sample.gaps > 0) & (sample.gaps < len(sample))) | unseen
        special = [j for j in sorted(sample.kinds) if sample.kind(j) not in ("date", "key")]
        numeric = np.setdiff1d(np.flatnonzero(varies | gappy), special, assume_unique=True)
        values = few.host if len(numeric) == few.width else few.host[:, numeric]
        ranks = RankScores.of(values, rounding_near(sample, numeric), partial)
        orders = np.arange(MISSING + 1)
        if len(numeric) > _MOST_SHAPED:
            orders = orders[_RANK_ASPECTS != SHAPE]
        if not gappy[numeric].any():
            orders = orders[:-1]
        ranks = replace(ranks, table=ranks.table.take(orders, axis=2))
        live = ranks.table.any(axis=1) & np.where(
            orders == MISSING, gappy[numeric, None], varies[numeric, None]
        )
        others: list[Levels | Codes | Angle] = [
            Levels.of(few, j, partial) if j in sample.levels else Angle(j, bool(gappy[j]))
            for j in special
            if varies[j] or gappy[j]
        ]
        if len(numeric) <= _MOST_SHAPED:
            coded = [
                Codes.of(few.host[:, j], int(j), partial) for j in numeric[recurring_whole_numbers(values)]
            ]
            others += sorted(coded, key=lambda codes: -len(codes.numbers))[:_MOST_CODED]
        owner, order = np.nonzero(live)
        column = np.concat([numeric[owner], *(np.full(len(each.aspect), each.position) for each in others)])
        aspect = np.concat([_RANK_ASPECTS[orders[order]], *(each.aspect for each in others)])
        return cls(numeric, ranks, np.flatnonzero(live), tuple(others), column, aspect)

    @unlocked_property
    def members(self) -> Ints:
        """Where each run of features of one aspect of one column starts."""
        return np.flatnonzero(np.diff(self.column * (SHARES + 1) + self.aspect, prepend=-1))

    @property
    def member_shares(self) -> Floats:
        """What each member is worth among those of its column."""
        column, aspect = self.column[self.members], self.aspect[self.members]
        return np.where(
            (aspect == SHARES) & np.isin(column, self.numeric), _CODE_WEIGHT, ASPECT_WEIGHTS[aspect]
        )

    def __call__(self, sample: Sample) -> Floats:
        """(rows, features), in float32."""
        values = sample.host
        scores = self.ranks(values if len(self.numeric) == sample.width else values[:, self.numeric])
        scores = scores.reshape(len(sample), -1)
        if len(self.kept) < scores.shape[1]:
            scores = scores.take(self.kept, axis=1)
        if not self.others:
            return scores
        return np.concat([scores, *(each(values[:, each.position]) for each in self.others)], axis=1)

    def measure(self, batch: Batch) -> Floats:
        return self(batch.sample)


@dataclass(frozen=True, eq=False)
class Levels:
    """Indicators, scaled so that their squared differences add up to Pearson's χ²."""

    position: int
    bucket: Ints
    """For each code, then for a new level, and last for a missing value."""
    table: Floats

    @classmethod
    def of(cls, few: Sample, j: int, unseen: bool) -> Levels:
        levels = len(few.levels[j])
        canonical, ties = np.arange(levels + 2), np.arange(levels + 2)
        if few.kind(j) == "object":
            every = Sample(
                np.arange(float(levels))[:, None], (0,), levels={0: few.levels[j]}, kinds={0: "object"}
            )
            canonical[:levels] = comparable(every).host[:, 0]
        counts = np.bincount(canonical[_codes(few.host[:, j])], minlength=levels + 2)
        if few.kind(j) == "object":  # whose code tells its sample
            ties[:levels][counts[:levels] > 0] = list(map(fingerprint, few.levels[j][counts[:levels] > 0]))
        bucket, table = _indicators(counts, ties, unseen)
        return cls(j, bucket[canonical], table)

    @property
    def aspect(self) -> Ints:
        return np.full(self.table.shape[1], SHARES)

    def __call__(self, values: Floats) -> Floats:
        return self.table.take(self.bucket[_codes(values)], axis=0)


@dataclass(frozen=True, eq=False)
class Codes(Levels):
    """Recurring whole numbers, read as a category: status 201 is no nearer to 200 than 404 is."""

    numbers: Floats

    @classmethod
    def of(cls, values: Floats, j: int, unseen: bool) -> Codes:  # type: ignore[override]
        numbers, counts = np.unique_counts(values[~np.isnan(values)])
        counts = np.append(counts, [0, np.isnan(values).sum()])
        return cls(j, *_indicators(counts, np.arange(len(counts)), unseen), numbers)

    def __call__(self, values: Floats) -> Floats:
        codes = np.searchsorted(self.numbers[:-1], values - TIE_SHARE)
        codes[abs(self.numbers[codes] / 2 - values / 2) > TIE_SHARE / 2] = len(self.numbers)
        codes[np.isnan(values)] = -1
        return self.table.take(self.bucket[codes], axis=0)


def _indicators(counts: Ints, ties: Ints, unseen: bool) -> tuple[Ints, Floats]:
    """Each level's bucket, and each bucket's features. Levels that were not seen share one bucket."""
    place = np.argsort(np.lexsort([ties, -counts]))
    bucket = np.where(place < _OWN_LEVELS, place, _OWN_LEVELS + place % _SHARED_BUCKETS)
    absent = counts == 0
    bucket[absent] = bucket[~absent].max(initial=-1) + 1
    bucket[-1] += absent[-1]  # but a first missing value is another thing than a new level
    shares = np.bincount(bucket, counts) + 0.5 * unseen
    shares /= shares.sum()
    seen = shares > 0
    return bucket, ((np.eye(len(shares))[:, seen] - shares[seen]) / np.sqrt(shares[seen])).astype(np.float32)


def _codes(values: Floats) -> Ints:
    return np.fmax(values, -1).astype(np.intp)


@dataclass(frozen=True)
class Angle:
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
