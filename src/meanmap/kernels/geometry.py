"""Rows as points in space: the distance that all radial kernels share, and its median."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from meanmap.data.summaries import evenly
from meanmap.errors import InputError
from meanmap.kernels.base import Points, Use
from meanmap.kernels.shortcuts import Factor, Interpolated, Semiseparable, Tabulated, few_distinct, squared
from meanmap.primitives.arrays import (
    Array,
    Floats,
    Ints,
    is_tensor,
    like,
    namespace,
    readable,
    to_numpy,
    widen,
)
from meanmap.primitives.copies import heavily_tied
from meanmap.primitives.distances import Cloud, squared_norms
from meanmap.primitives.loops import decay, differences

Corner: TypeAlias = tuple[tuple[float, ...], float]
"""The coefficients and the rate of a kernel that is polynomial(r)·exp(−rate·r) of the distance r."""

MEDIAN_ROWS = 512
_CENTRE_ROWS = 31
PRODUCT_REACH = 500
"""A product errs by as many roundings as a row's squared norm in bandwidths. Up to here that is harmless."""
_FLOAT32_ROWS = 512
"""Below this, float32 saves too little to be worth checking for."""


def gaussian_profile(squared: Array) -> Array:
    return decay(squared, 0.5)


@dataclass(frozen=True)
class Mixture:
    """The profile Σ factor·profile(stretch·squared), by which kernels share one matrix of distances."""

    terms: tuple[tuple[Array, Callable[[Array], Array], Array], ...]
    """Each factor, profile and stretch."""

    def __call__(self, squared: Array) -> Array:
        total = None
        for factor, profile, stretch in self.terms:
            term = profile(squared * stretch)
            term = term * factor if is_tensor(factor) or factor != 1 else term
            total = term if total is None else total + term
        return total


@dataclass(frozen=True)
class RadialPoints(Points):
    """Points in units of the bandwidth, whose kernel is a `profile` of their squared distance."""

    cloud: Cloud
    profile: Callable[[Array], Array]
    manhattan: bool = False
    """The profile takes the sum of absolute differences instead."""
    codes: Ints | None = None
    """Columns of categories. Each one in which two rows differ adds `mismatch`."""
    mismatch: float = 0.0
    corner: Corner | None = None
    repeatable = True

    def __len__(self) -> int:
        return len(self.cloud)

    def __getitem__(self, rows: slice | Ints) -> Self:
        codes = None if self.codes is None else self.codes[rows]
        return type(self)(self.cloud[rows], self.profile, self.manhattan, codes, self.mismatch, self.corner)

    @property
    def model(self) -> Array:
        return self[:1].gram(self[:1]) if isinstance(self.profile, Mixture) else self.cloud.rows[:0]

    @property
    def dimensions(self) -> float:
        """Those of the space, or infinitely many if it has categories of many levels."""
        return self.cloud.coordinates.shape[1] if self.codes is None else np.inf

    def separation(self, other: Self) -> Array:
        if self.manhattan:
            return differences(self.cloud.coordinates, other.cloud.coordinates, absolute=True)
        tile = self.cloud.squared_distances(other.cloud)
        if self.codes is not None and other.codes is not None:
            for left, right in zip(self.codes.T, other.codes.T.copy(), strict=True):
                tile += like(left[:, None] != right, tile) * like(self.mismatch, tile)
        return tile

    def gram(self, other: Self) -> Array:
        return self.profile(self.separation(other))

    def diagonal(self) -> Array:
        return self.profile(namespace(self.cloud.rows).zeros_like(self.cloud.rows[:, -1]))

    @cached_property
    def _line(self) -> Floats | None:
        """The rows' positions, if they lie on a line."""
        coordinates = self.cloud.coordinates
        plain = coordinates.shape[1] == 1 and self.codes is None and not is_tensor(coordinates)
        return np.ascontiguousarray(coordinates[:, 0]) if plain else None

    @cached_property
    def _table(self) -> Tabulated | None:
        if is_tensor(self.cloud.rows):
            return None
        distinct = few_distinct(self.cloud.coordinates, *([] if self.codes is None else [self.codes]))
        if distinct is None:
            return None
        few = self[distinct[0]]
        few = replace(few, cloud=Cloud.of(widen(few.cloud.coordinates), mend=True))
        return Tabulated(few.gram(few), distinct[1])

    def factor(self, squarings: int = 0) -> Factor | None:
        forms: list[Factor | None] = []
        if self._table:
            forms.append(replace(self._table, table=squared(self._table.table.copy(), squarings)))
        if self._line is not None and self.corner is None and not self.manhattan:
            forms.append(Interpolated.of(self._line, lambda tile: squared(self.profile(tile), squarings)))
        return min(filter(None, forms), key=lambda form: form.width, default=None)

    def semiseparable(self) -> Semiseparable | None:
        if self._line is None or self.corner is None:
            return None
        # A sweep cannot lower the kernel first, so one that is nearly constant would lose its digits.
        return (
            None if 0 < self.corner[1] * self._line.std() < 0.05 else Semiseparable(self._line, *self.corner)
        )

    def joined(self, other: Self) -> Self | None:
        if self._line is None:
            return None
        return replace(self, cloud=replace(self.cloud, rows=np.concat([self.cloud.rows, other.cloud.rows])))

    @property
    def cost(self) -> float:
        width = self.cloud.coordinates.shape[1]
        per_column = 1 / 10 if self.manhattan else 1 / 30
        codes = 0 if self.codes is None else self.codes.shape[1]
        profiles = len(self.profile.terms) if isinstance(self.profile, Mixture) else 1
        return float((0.7 * profiles + width * per_column) * self.cloud.rows.dtype.itemsize / 4 + codes)


def gaussian_cloud(points: Points) -> Cloud | None:
    """The rows z, if the kernel is exp(−‖z − z′‖²/2) and a plain product gives it exactly enough."""
    plain = isinstance(points, RadialPoints) and points.profile is gaussian_profile and points.codes is None
    return points.cloud if isinstance(points, RadialPoints) and plain and not points.cloud.mend else None


def centre_of(values: Array) -> Array:
    """A point amid the rows. Where it lies affects rounding only, so a few rows decide."""
    if not is_tensor(values):
        few = values[evenly(len(values), _CENTRE_ROWS)]
        return np.sort(few, axis=0)[len(few) // 2]
    values, count = values.detach(), values.shape[0]
    if readable(values):  # PyTorch sorts slowly, and here a poor centre is noticed and mended
        a, b, c = values[count // 6], values[count // 2], values[5 * count // 6]
        return c.clamp(a.minimum(b), a.maximum(b))
    few = values[:: -(-count // _CENTRE_ROWS)]
    return few.sort(0).values[few.shape[0] // 2]


def in_range(kernel: object, values: Array, least: float, most: float, *, blind: bool = False) -> Array:
    """`values`, unless their size would put the products of a kernel without a bandwidth out of range."""
    if blind:
        return values
    size = (
        abs(values).max().item() if is_tensor(values) else max(values.max(initial=0), -values.min(initial=0))
    )
    if size > most or 0 < size < least:
        raise InputError(f"{kernel!r} cannot be computed on values of size {size:.0e}. Mend or rescale them.")
    return values


def cloud_for(values: Array, unit: Array, use: Use, *, sharp: bool) -> Cloud:
    """`values` in multiples of `unit`, in the cheapest precision that cannot matter to `use`.

    A `sharp` kernel has a corner at distance 0, where it magnifies rounding errors.
    """
    if use.ranking and readable(values) and (is_tensor(values) or is_tensor(unit)):  # no gradient is wanted
        values, unit = widen(to_numpy(values)), to_numpy(unit)
    if is_tensor(unit) and not is_tensor(values):
        values = like(values, widen(unit))  # or the gradient of a learned bandwidth would be lost
    coordinates = values - centre_of(values)
    if is_tensor(values):
        cloud = Cloud.of(coordinates / like(unit, values), mend=sharp, blind=use.blind)
        if use.blind:
            return cloud
        norms = cloud.rows.detach()[:, -2]
    else:
        coordinates /= like(unit, values)
        norms = squared_norms(coordinates)
    reach = float(norms.max()) * 2**use.squarings
    if not reach < 1e300:
        raise InputError("Some values lie more than 1e150 bandwidths from the rest. Mend or rescale them.")
    mend = sharp or reach > PRODUCT_REACH
    if is_tensor(values):
        return Cloud(cloud.rows, mend)
    if use.ranking and len(norms) > _FLOAT32_ROWS and _fits_float32(norms, reach):
        rounded = coordinates.astype(np.float32)
        # The errors of copied rows add up instead of averaging out, and they break ties between draws.
        if not heavily_tied(rounded):
            coordinates = rounded
    return Cloud.of(coordinates, mend=mend)


def _fits_float32(norms: Floats, reach: float) -> bool:
    """Whether coordinates keep 1e-4 of the narrowest bandwidth, and kernel values differ well enough."""
    return reach < 1e7 and float(np.median(norms[evenly(len(norms), 255)])) > 1e-2


def all_separations(points: RadialPoints) -> Floats:
    return to_numpy(points.separation(points))


def median_separation(points: RadialPoints) -> float:
    """The median of the distances between `points` that are not 0, or 0 if there is none."""
    apart = all_separations(points)[~np.tri(len(points), dtype=bool)]
    apart = apart[apart > 0]
    if not len(apart):
        return 0.0
    apart.partition(len(apart) // 2)
    middle = np.array([apart[: (len(apart) + 1) // 2].max(), apart[len(apart) // 2]])
    return float(np.mean(middle if points.manhattan else np.sqrt(middle)))
