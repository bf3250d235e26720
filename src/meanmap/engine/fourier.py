"""Random Fourier features: k(a, b) is the mean of cos(φ(a) − φ(b)) over random phases φ."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from numbers import Real
from typing import TypeAlias

import numpy as np

from meanmap.data.pooling import match_columns
from meanmap.data.sample import Name, Sample
from meanmap.data.subsample import subsample
from meanmap.engine.features import FeatureMap
from meanmap.errors import InputError, option
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import EXACT, Kernel, OnColumns, Product, Sum, Use
from meanmap.kernels.delta import Delta
from meanmap.kernels.geometry import centre_of
from meanmap.kernels.radial import known_bandwidth
from meanmap.kernels.stationary import Stationary
from meanmap.primitives.arrays import Floats, Ints, to_numpy
from meanmap.primitives.copies import heavily_tied, row_hashes

_Precision: TypeAlias = type[np.floating]
_FITTING_ROWS = 256
_FARTHEST = 1e18
"""A row so many wavelengths away is unrelated to all others, and going no further keeps it finite."""


@dataclass(frozen=True, eq=False)
class FourierFeatures(FeatureMap):
    """The cosine and sine of each phase. They come in pairs, so an odd rank is rounded up."""

    terms: tuple[_Term, ...]
    """A phase is the sum of these."""
    columns: Sample
    """No rows, but the names and kinds of the columns that are read."""
    count: int
    amplitude: float
    fits_float32: bool = False

    @classmethod
    def of(cls, kernel: Kernel, sample: Sample, rank: int, rng: np.random.Generator) -> FourierFeatures:
        """For an adapted kernel. `sample` affects rounding only: the draws alone fix the features."""
        few, count = subsample(kernel.reads(sample), _FITTING_ROWS), -(-rank // 2)
        terms, mass = _draw(kernel, few, count, rng)
        features = cls(tuple(terms), few.take(np.arange(0)), count, math.sqrt(mass / count))
        phases = features._phases(few, np.float64)
        typical = float(np.median(abs(phases - np.median(phases, axis=0))))
        # The errors of copied rows add up instead of averaging out, and they break ties between draws.
        return replace(features, fits_float32=1e-2 < typical < 1e2 and not heavily_tied(phases[:, :8]))

    def _phases(self, sample: Sample, precision: _Precision) -> Floats:
        phases = self.terms[0](sample, precision)
        for term in self.terms[1:]:
            phases += term(sample, precision)
        return phases

    def raw(self, sample: Sample, use: Use = EXACT) -> Floats:
        if not set(self.columns.names) <= set(sample.names):
            sample = match_columns(sample, self.columns)
        precision = np.float32 if use.ranking and self.fits_float32 else np.float64
        phases = self._phases(sample.on_host(), precision)
        return np.concat([np.cos(phases), np.sin(phases, out=phases)], axis=1)

    @cached_property
    def mixing(self) -> Floats:
        return np.diag(np.full(2 * self.count, self.amplitude))

    def __call__(self, sample: Sample) -> Floats:
        return self.raw(sample) * self.amplitude


@dataclass(frozen=True, eq=False)
class _PlaneWaves:
    """The phases ω·row, computed about a centre so that an offset costs no digits."""

    columns: Sample
    automatic: Automatic | None
    centre: Floats
    unit: float
    frequencies: Floats
    """(coordinates + 1, count), for each `unit`. The last row is the phase at the centre."""

    def __call__(self, sample: Sample, precision: _Precision) -> Floats:
        offsets = (_coordinates(sample, self.columns, self.automatic) - self.centre) / self.unit
        rows = np.ones((len(sample), len(self.frequencies)), precision)
        rows[:, :-1] = offsets.clip(-_FARTHEST, _FARTHEST, out=offsets)
        return rows @ self.frequencies.astype(precision, copy=False)

    def only(self, kept: Floats) -> _PlaneWaves:
        return replace(self, frequencies=self.frequencies * kept)


@dataclass(frozen=True, eq=False)
class _LevelWaves:
    """The phases ±step, by a hash of one cell. Two unequal cells are cos²(step) alike."""

    name: Name
    multipliers: Ints
    steps: Floats

    def __call__(self, sample: Sample, precision: _Precision) -> Floats:
        hashed = _cell_keys(sample, sample.position(self.name))[:, None] * self.multipliers[0]
        hashed += self.multipliers[1]
        steps = self.steps.astype(precision)
        return np.where(hashed.view(np.int64) < 0, steps, -steps)

    def only(self, kept: Floats) -> _LevelWaves:
        return replace(self, steps=self.steps * kept)


_Term: TypeAlias = _PlaneWaves | _LevelWaves


def _draw(kernel: Kernel, sample: Sample, count: int, rng: np.random.Generator) -> tuple[list[_Term], float]:
    """The terms of `count` phases, and k(a, a)."""
    sample = kernel.reads(sample)
    if isinstance(kernel, OnColumns):
        return _draw(kernel.kernel, sample, count, rng)
    if isinstance(kernel, Product | Sum):
        parts, masses = zip(*(_draw(part, sample, count, rng) for part in kernel.parts), strict=True)
        if isinstance(kernel, Product):
            return [term for part in parts for term in part], math.prod(masses)
        # The measure of a sum is a mixture: each phase belongs to one part.
        owner = np.searchsorted(np.cumsum(masses) / sum(masses), (np.arange(count) + rng.random()) / count)
        terms = [term.only(owner == i) for i, part in enumerate(parts) for term in part]
        return terms, float(to_numpy(kernel.factor)) * sum(masses)
    if isinstance(kernel, Delta):
        return [_level_waves(name, 0.0, count, rng) for name in sample.names], 1.0
    if isinstance(kernel, Automatic):
        alike = math.exp(-(known_bandwidth(kernel.bandwidth) ** -2))
        levels = [_level_waves(sample.names[j], alike, count, rng) for j in sorted(sample.levels)]
        return [_plane_waves(kernel, sample, count, rng), *levels], 1.0
    if isinstance(kernel, Stationary):
        sample.numbers(type(kernel).__name__)
        return [_plane_waves(kernel, sample, count, rng)], kernel.mass(sample.width)
    raise InputError(
        f"{kernel!r} has no Fourier features, as it is not a function of the difference between two rows."
        f" Use {option('approximation', 'nystrom')}."
    )


def _plane_waves(kernel: Stationary, sample: Sample, count: int, rng: np.random.Generator) -> _PlaneWaves:
    automatic = kernel if isinstance(kernel, Automatic) else None
    centre = centre_of(_coordinates(sample, sample, automatic))
    omega = kernel.draw_frequencies(count, len(centre), rng).T
    unit = 1 / (float(abs(omega).max(initial=0)) or 1)
    frequencies = np.vstack([omega * unit, centre @ omega % (2 * np.pi)])
    return _PlaneWaves(sample.take(np.arange(0)), automatic, centre, unit, frequencies)


def _level_waves(name: Name, alike: float, count: int, rng: np.random.Generator) -> _LevelWaves:
    multipliers = rng.integers(2**64, size=(2, count), dtype=np.uint64) | 1
    return _LevelWaves(name, multipliers, np.full(count, math.acos(math.sqrt(alike))))


def _coordinates(sample: Sample, columns: Sample, automatic: Automatic | None) -> Floats:
    """Numbers whose layout depends on `columns` alone, and not on what these rows happen to hold."""
    sample = sample.select(columns.names)
    if automatic is None:
        return np.asarray(sample.numbers("This kernel"))
    sample = replace(sample, kinds={**sample.kinds, **columns.kinds})
    turns = np.radians(sample.host[:, [j for j in sorted(columns.kinds) if columns.kind(j) == "angle"]] % 360)
    gaps = np.delete(np.isnan(sample.host), list(columns.levels), axis=1)
    circle = np.nan_to_num(np.concat([np.cos(turns), np.sin(turns)], axis=1))
    return np.concat([automatic.scaled(sample), circle, math.sqrt(2) * gaps], axis=1)


def _cell_keys(sample: Sample, position: int) -> Ints:
    """64 bits for each cell of a column, which depend on what it says and not on its code."""
    values = sample.host[:, position]
    if position in sample.levels:
        present = ~np.isnan(values)
        codes, which = np.unique(values[present].astype(np.intp), return_inverse=True)
        values = values.copy()
        values[present] = np.array([_number_for(level) for level in sample.levels[position][codes]])[which]
    return row_hashes(values[:, None])


def _number_for(level: object) -> float:
    if isinstance(level, Real):
        return float(level)
    return math.pi * int.from_bytes(blake2b(ascii(str(level)).encode(), digest_size=6).digest())
