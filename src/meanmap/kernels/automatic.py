"""The kernel for any table: a Gaussian on robustly scaled numbers and matched categories."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from meanmap.data.sample import Name, Sample
from meanmap.data.subsample import subsample
from meanmap.errors import InputError, listing
from meanmap.kernels.base import EXACT, Use
from meanmap.kernels.delta import comparable
from meanmap.kernels.geometry import RadialPoints
from meanmap.kernels.radial import Gaussian
from meanmap.primitives.arrays import Array, Floats, Ints, is_tensor, like, namespace

_SCALE_ROWS = 2048
_TAIL = 8.0
"""Beyond this many spreads, a coordinate grows only logarithmically."""
_ONE_HOT_LEVELS = 24
"""Categories with more levels are compared by code, which is faster than so many columns."""
MOST_LEVELS = 100_000


@dataclass(frozen=True)
class Scaling:
    """The centre and spread of each column. The spread is infinite for constants and categories."""

    names: tuple[Name, ...]
    named: bool
    centre: tuple[float, ...]
    spread: tuple[float, ...]

    @classmethod
    def of(cls, sample: Sample) -> Scaling:
        _check_categories(sample)
        low, high = sample.extremes
        varies = ~constant_columns(sample)
        varies[list(sample.levels)] = False
        centre, spread = _robust_scale(subsample(sample, _SCALE_ROWS).host, rounding_near(sample))
        # A column may vary in rows that are too rare for the pilot.
        centre = np.where(np.isnan(centre), np.nan_to_num(low), centre)
        spread = np.where(varies, np.where(spread > 0, spread, high / 4 - low / 4), np.inf)
        return cls(sample.names, sample.named, tuple(centre.tolist()), tuple(spread.tolist()))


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
    return ~(high / 2 - low / 2 > rounding(sample) / 2)


def _robust_scale(values: Floats, error_near: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
    """The median, and a standard deviation that outliers cannot inflate and ties cannot make 0."""
    columns = np.sort(values.T, axis=1)
    counts = np.maximum((~np.isnan(columns)).sum(axis=1), 1)
    each = np.arange(len(columns))
    centre = columns[each, (counts - 1) // 2] / 2 + columns[each, counts // 2] / 2
    offsets, noise = columns / 2 - centre[:, None] / 2, error_near(centre) / 2  # halves cannot overflow
    gaps = np.sort(abs(offsets), axis=1)
    ties = np.minimum((gaps <= noise[:, None]).sum(axis=1), counts - 1)
    typical = gaps[each, (ties + counts - 1) // 2]
    typical = np.where(typical > noise, typical, np.nan)
    clipped = np.nan_to_num(np.clip(offsets / 5, -typical[:, None], typical[:, None]) / typical[:, None] * 5)
    variance = (clipped**2).sum(axis=1) / counts - (clipped.sum(axis=1) / counts) ** 2
    return centre, np.minimum(typical, 1e307) * np.sqrt(np.maximum(4 * variance, 1))


@dataclass(frozen=True)
class Automatic(Gaussian):
    """What `kernel=None` means.

    Each numeric column is divided by a robust spread. A category that differs, or a value that only one of
    two rows lacks, adds 2 to their squared distance, as a typical difference in a number does.
    """

    scaling: Scaling | None = field(default=None, repr=False)
    accepts_missing = True

    def adapt(self, sample: Sample) -> Self:
        scaled = self if self.scaling else replace(self, scaling=Scaling.of(sample))
        return super(Automatic, scaled).adapt(scaled.reads(sample))

    def reads(self, sample: Sample) -> Sample:
        if self.scaling is None:
            return sample
        if sample.named and self.scaling.named:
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
        centre, spread = np.array(self.scaling.centre), np.array(self.scaling.spread)
        used = np.isfinite(spread) & np.array([sample.kind(j) != "angle" for j in range(sample.width)])
        sample.select(sample.names[j] for j in sample.levels if used[j]).numbers("This fitted kernel")
        values = sample.values if used.all() else sample.values[:, np.flatnonzero(used)]
        with np.errstate(over="ignore"):
            scaled = values - like(centre[used], values)
            scaled /= like(spread[used], values)
        if is_tensor(scaled):
            scaled = scaled.nan_to_num()
            return scaled.clamp(-_TAIL, _TAIL) + scaled.sign() * (scaled.abs() / _TAIL).clamp(min=1).log()
        unusual = ~((scaled <= _TAIL) & (scaled >= -_TAIL))
        if unusual.any():
            far = np.clip(scaled[unusual], -1e308, 1e308)
            scaled[unusual] = np.nan_to_num(np.sign(far) * (_TAIL + np.log(abs(far) / _TAIL)))
        return scaled

    def coordinates(self, sample: Sample) -> Array:
        sample = self.reads(sample)
        scaled = self.scaled(sample)
        extra = [codes[:, None] == np.arange(codes.max() + 1) for codes in _codes(sample, few=True)]
        for j in (j for j in sample.kinds if sample.kind(j) == "angle"):
            turn = np.radians(sample.host[:, j] % 360)
            extra.append(np.nan_to_num(np.stack([np.cos(turn), np.sin(turn)], axis=1)))
        gaps = namespace(scaled).isnan(sample.values)
        if gaps.any():
            gaps = np.delete(np.isnan(sample.host), list(sample.levels), axis=1)
            extra.append(2**0.5 * gaps[:, gaps.any(axis=0)])
        if not extra:
            return scaled
        return namespace(scaled).concat([scaled, *(like(part, scaled) for part in extra)], axis=1)

    def points(self, sample: Sample, use: Use = EXACT) -> RadialPoints:
        points = super().points(sample, use)
        if codes := _codes(self.reads(sample), few=False):
            assert self.bandwidth is not None
            return replace(points, codes=np.stack(codes, axis=1), mismatch=2 / self.bandwidth**2)
        return points

    def notes(self, sample: Sample) -> list[str]:
        sample = self.reads(sample)
        constant = np.flatnonzero(constant_columns(sample))
        ignored = [sample.names[j] for j in constant if sample.gaps[j] in (0, len(sample))]
        return [f"Ignored as constant: column {listing(ignored)}."] if ignored else []


def _codes(sample: Sample, *, few: bool) -> list[Ints]:
    """The columns of categories that have few levels, or the others. Being missing is one more level."""
    chosen = [j for j, levels in sample.levels.items() if (len(levels) <= _ONE_HOT_LEVELS) == few]
    values = comparable(sample).host if chosen else sample.values
    return [np.nan_to_num(values[:, j], nan=len(sample.levels[j])).astype(np.int32) for j in sorted(chosen)]
