"""The kernel for any table: a Gaussian on robustly scaled numbers and matched categories."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from meanmap.data.sample import Name, Sample
from meanmap.data.subsample import subsample
from meanmap.data.ties import LONE_SHARE, merge_ties
from meanmap.errors import InputError, listing
from meanmap.kernels.base import EXACT, Use
from meanmap.kernels.delta import comparable
from meanmap.kernels.geometry import RadialPoints, all_separations
from meanmap.kernels.radial import Gaussian
from meanmap.primitives.arrays import Array, Floats, Ints, is_tensor, like, namespace
from meanmap.primitives.caching import unlocked_property

_SCALE_ROWS = 2048
_TAIL = 8.0
"""Beyond this many spreads, a coordinate grows only logarithmically."""
_ONE_HOT_LEVELS = 24
"""Categories with more levels are compared by code, which is faster than so many columns."""
MOST_LEVELS = 100_000
_GAP = 1.2
"""From the 45th percentile of distances to the 50th is usually under half of the way from the 25th to it."""
_LEAST_PAIRS = 150
"""Fewer have such gaps by chance."""


@dataclass(frozen=True)
class Scaling:
    """The centre and spread of each column. The spread is infinite for constants and categories."""

    names: tuple[Name, ...]
    named: bool
    centre: tuple[float, ...]
    spread: tuple[float, ...]

    @classmethod
    def of(cls, sample: Sample) -> Scaling:
        low, high = sample.extremes
        varies = ~constant_columns(sample)
        varies[list(sample.levels)] = False
        centre, spread = _robust_scale(merge_ties(subsample(sample, _SCALE_ROWS).host), rounding_near(sample))
        # A column may vary in rows that are too rare for the subsample.
        centre = np.where(np.isnan(centre), np.nan_to_num(low), centre)
        spread = np.where(varies, np.where(spread > 0, spread, high / 4 - low / 4), np.inf)
        return cls(sample.names, sample.named, tuple(centre.tolist()), tuple(spread.tolist()))

    @unlocked_property
    def arrays(self) -> tuple[Floats, Floats]:
        return np.array(self.centre), np.array(self.spread)


def _check_categories(sample: Sample) -> None:
    """Matching is all that this kernel does with text and objects, so they must recur."""
    counts = {j: len(levels) for j, levels in sample.levels.items()}
    for j in (j for j in counts if sample.kind(j) == "object"):
        counts[j] = len(np.unique(comparable(sample).host[:, j]))
    if len(counts) == sample.width and len(sample) >= 16 and min(counts.values()) > 0.9 * len(sample):
        raise InputError(
            f"Nearly every value of column {listing(sample.names)} is different, so they cannot be matched as"
            " categories. Name a kernel that looks inside them: Spectrum for strings, WeisfeilerLehman for"
            " graphs, or a function of your own."
        )
    for j in (j for j in counts if counts[j] > MOST_LEVELS):
        raise InputError(
            f"Column {sample.names[j]!r} has {counts[j]:,} levels, and a category may have at most"
            f" {MOST_LEVELS:,}. Leave it out, or merge its rare levels."
        )


def rounding(sample: Sample) -> Floats:
    """For each column, a difference that is only rounding error wherever it lies."""
    low, high = sample.extremes
    # The smaller end, so that one huge outlier does not blur all other values.
    return np.nan_to_num(sample.rounding_shares * np.minimum(abs(low), abs(high)))


def rounding_near(sample: Sample, columns: Ints | slice = slice(None)) -> Callable[[Floats], Floats]:
    """From rows of values of these columns to the differences from them that are only rounding error."""
    share = sample.rounding_shares[columns]
    # A sum that should be 0 misses it too. The cap is for columns with huge outliers at both ends.
    around_zero = np.minimum(rounding(sample)[columns], share)
    return lambda values: np.fmax(share * abs(values), around_zero)


def constant_columns(sample: Sample) -> Array:
    """Which columns hold one value, apart from missing ones and rounding."""
    low, high = sample.extremes
    constant = ~(high / 2 - low / 2 > rounding(sample) / 2)
    if len(narrow := np.flatnonzero(~constant & (high / 2 - low / 2 <= LONE_SHARE * abs(high)))):
        seen = np.concat([subsample(sample, _SCALE_ROWS).host[:, narrow], [low[narrow], high[narrow]]])
        merged = merge_ties(seen)
        constant[narrow] = merged[-1] == merged[-2]
    return constant


def _robust_scale(values: Floats, error_near: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
    """The median, and a standard deviation that outliers cannot inflate and ties cannot make 0."""
    columns = values.T.copy()
    columns.sort(axis=1)
    missing, each = np.isnan(columns), np.arange(len(columns))
    counts = np.maximum(columns.shape[1] - missing.sum(axis=1), 1)
    columns /= 2  # the differences of halves cannot overflow
    centre = columns[each, (counts - 1) // 2] + columns[each, counts // 2]
    columns -= centre[:, None] / 2
    gaps, noise = abs(columns), error_near(centre) / 2
    gaps.sort(axis=1)
    ties = np.minimum((gaps <= noise[:, None]).sum(axis=1), counts - 1)
    typical = gaps[each, (ties + counts - 1) // 2]
    typical = np.where(typical > noise, typical, np.nan)
    with np.errstate(over="ignore"):
        columns /= typical[:, None]
    columns.clip(-5, 5, out=columns)
    columns[missing] = 0
    variance = np.vecdot(columns, columns) / counts - (columns.sum(axis=1) / counts) ** 2
    return centre, np.minimum(typical, 1e307) * np.sqrt(np.maximum(4 * variance, 1))


def _typical_distance(squares: Floats) -> float:
    """The median, unless it lies beyond a gap.

    Where two equal samples lie apart, half of the pairs straddle them. The median would then grow with the
    shift, and a larger shift would give a smaller MMD. So it stops where the shorter half of the pairs ends.
    """
    if not (count := len(squares)):
        return 0.0
    squares.partition(count // 2)
    shorter = squares[: (count + 1) // 2]
    median = float(np.sqrt([shorter.max(), squares[count // 2]]).mean())
    if count < _LEAST_PAIRS:
        return median
    shorter.partition(upper := int(0.45 * count))
    shorter[:upper].partition(count // 4)
    quartile, near_median = np.sqrt(shorter[[count // 4, upper]]).tolist()
    reach = near_median + _GAP * (near_median - quartile)
    if median > reach and np.isclose(shorter, shorter[upper]).mean() > 0.01:
        reach = max(reach, 2.001 * near_median)  # distances on a grid jump by up to 2 with no gap to cross
    return min(median, reach)


@dataclass(frozen=True)
class Automatic(Gaussian):
    """What `kernel=None` means.

    Each numeric column is divided by a robust spread. A category that differs, or a value that only one of
    two rows lacks, adds 2 to their squared distance, as a typical difference in a number does.

    `bandwidth` is in those spreads, and None means the median distance between rows. `scaling` holds each
    column's centre and spread. Leave it alone: `fit` sets it, and a test fits it on its own rows otherwise.

    >>> kernel = Automatic().fit({"kg": [60.0, 70, 80], "sex": ["f", "m", "m"]})
    >>> kernel.scaling.centre[0]
    70.0
    """

    scaling: Scaling | None = field(default=None, repr=False)
    accepts_missing = True

    def adapt(self, sample: Sample) -> Self:
        scaled = self
        if self.scaling is None:
            _check_categories(sample)
            scaled = replace(self, scaling=Scaling.of(sample))
        return super(Automatic, scaled).adapt(scaled.reads(sample))

    def _median_and_unit(self, few: Sample) -> tuple[float, float]:
        # Scaled columns need no other unit, and with their ties merged no distance is only rounding.
        points = replace(self, bandwidth=1.0).points(replace(few, values=merge_ties(few.host)))
        apart = all_separations(replace(points, cloud=replace(points.cloud, mend=True)))
        apart = apart[~np.tri(len(apart), dtype=bool)]
        return _typical_distance(apart[apart > 0]), 1.0

    def reads(self, sample: Sample) -> Sample:
        if self.scaling is None:
            return sample
        if sample.named and self.scaling.named and sample.names != self.scaling.names:
            return sample.select(self.scaling.names)
        if sample.width != len(self.scaling.names):
            raise InputError(
                f"This kernel was fitted on {len(self.scaling.names)} columns, but {sample.label} has"
                f" {sample.width}."
            )
        return sample

    def scaled(self, sample: Sample) -> Array:
        """The numeric columns that vary, in spreads from their centres. A missing value is at the centre."""
        assert self.scaling is not None
        sample = self.reads(sample)
        centre, spread = self.scaling.arrays
        used = np.isfinite(spread)
        used[_angles(sample)] = False
        if worded := [sample.names[j] for j in sample.levels if used[j]]:
            sample.select(worded).numbers("This fitted kernel")
        values = sample.values if used.all() else sample.values[:, np.flatnonzero(used)]
        with np.errstate(over="ignore"):
            scaled = values - like(centre[used], values)
            scaled /= like(spread[used], values)
        if is_tensor(scaled):
            scaled = scaled.nan_to_num()
            return scaled.clamp(-_TAIL, _TAIL) + scaled.sign() * (scaled.abs() / _TAIL).clamp(min=1).log()
        if not (scaled.max(initial=0) <= _TAIL and scaled.min(initial=0) >= -_TAIL):
            unusual = ~(abs(scaled) <= _TAIL)
            far = np.clip(scaled[unusual], -1e308, 1e308)
            scaled[unusual] = np.nan_to_num(np.sign(far) * (_TAIL + np.log(abs(far) / _TAIL)))
        return scaled

    def coordinates(self, sample: Sample) -> Array:
        sample = self.reads(sample)
        scaled, extra = self.scaled(sample), level_and_angle_coordinates(sample)
        if namespace(scaled).isnan(sample.values).any():
            gaps = gap_coordinates(sample)
            extra.append(gaps[:, gaps.any(axis=0)])
        if not extra:
            return scaled
        return namespace(scaled).concat([scaled, *(like(part, scaled) for part in extra)], axis=1)

    def points(self, sample: Sample, use: Use = EXACT) -> RadialPoints:
        points = super().points(sample, use)
        return self.with_codes(points, self.reads(sample))

    def with_codes(self, points: RadialPoints, sample: Sample) -> RadialPoints:
        """`points` with the categories that have too many levels for coordinates."""
        if codes := _codes(sample, few=False):
            assert self.bandwidth is not None
            return replace(points, codes=np.stack([*codes.values()], axis=1), mismatch=2 / self.bandwidth**2)
        return points

    def notes(self, sample: Sample) -> list[str]:
        sample = self.reads(sample)
        constant = np.flatnonzero(constant_columns(sample))
        ignored = [sample.names[j] for j in constant if sample.gaps[j] in (0, len(sample))]
        return [f"Ignored as constant: column {listing(ignored)}."] if ignored else []


def level_and_angle_coordinates(sample: Sample) -> list[Floats]:
    """A category has one for each level, for being missing and for a new level. An angle has two."""
    codes = _codes(sample, few=True)
    parts: list[Floats] = [
        own[:, None] == np.arange(-1, len(sample.levels[j]) + 1) for j, own in codes.items()
    ]
    for j in _angles(sample):
        turn = np.radians(sample.host[:, j] % 360)
        parts.append(np.nan_to_num(np.stack([np.cos(turn), np.sin(turn)], axis=1)))
    return parts


def gap_coordinates(sample: Sample) -> Floats:
    """For each column that is no category, √2 where its value is missing."""
    return 2**0.5 * np.delete(np.isnan(sample.host), list(sample.levels), axis=1)


def _angles(sample: Sample) -> list[int]:
    return [j for j in sorted(sample.kinds) if sample.kind(j) == "angle"]


def _codes(sample: Sample, *, few: bool) -> dict[int, Ints]:
    """The columns of categories that have few levels, or the others. Being missing has the code -1."""
    chosen = [j for j, levels in sample.levels.items() if (len(levels) <= _ONE_HOT_LEVELS) == few]
    values = comparable(sample).host if chosen else sample.values
    return {j: np.fmax(values[:, j], -1).astype(np.int32) for j in sorted(chosen)}
