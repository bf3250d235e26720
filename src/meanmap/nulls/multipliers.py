"""Draws that multiply terms instead of moving rows: rotations for series, and signs for unequal groups."""

from dataclasses import dataclass

import numpy as np

from meanmap.nulls.permutation import Group
from meanmap.primitives.arrays import Floats


@dataclass(frozen=True)
class Rotations(Group):
    """Directions among `terms` terms that share a law, of which term 0 is the observed one.

    A draw has normal entries, so any leading part of it, scaled to unit length, is a uniform direction too.
    """

    terms: int

    @property
    def given(self) -> Floats:
        return np.eye(1, self.terms, dtype=np.float32)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.standard_normal((count, self.terms), np.float32)


@dataclass(frozen=True)
class Signs(Group):
    """A sign for each of `terms` independent terms. Statistics are even, so the first sign stays."""

    terms: int

    @property
    def given(self) -> Floats:
        return np.ones((1, self.terms), np.float32)

    @property
    def count(self) -> float:
        return 2.0 ** min(self.terms - 1, 64)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return 1 - 2 * rng.integers(2, size=(count, self.terms), dtype=np.int8).astype(np.float32)

    def others(self) -> Floats:
        bits = np.arange(1, int(self.count))[:, None] >> np.arange(self.terms)[::-1] & 1
        return (1 - 2 * bits).astype(np.float32)
