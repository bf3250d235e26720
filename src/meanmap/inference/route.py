"""Whether a test runs on the full kernel or on features, and what it says about its kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from meanmap.data.sample import Sample
from meanmap.engine import approximation
from meanmap.kernels.base import Kernel, Points
from meanmap.nulls.curves import Null
from meanmap.options import Options
from meanmap.primitives.arrays import Floats

CURVE_ROWS = 32_768
"""On features, an approximate null is fitted on at most this many rows, and rescaled."""


def full_points(
    options: Options,
    samples: Sequence[Sample],
    points: Callable[[list[Sample]], list[Points]],
    work: Callable[[list[Points]], float],
) -> list[Points] | None:
    """The points for the full statistic, or None if features are to be used."""
    return approximation.full_points(options.approximation, samples, points, work)


def feature_method(options: Options) -> str:
    return "fourier" if options.approximation == "fourier" else "nystrom"


def feature_notes(options: Options, rank: int) -> list[str]:
    if options.approximation != "auto":
        return []
    exact = " The level is still exact." * (options.method == "permutation")
    return [f"With so many rows, the kernel was approximated by up to {rank} Nyström features.{exact}"]


def kernel_notes(kernel: Kernel, sample: Sample) -> list[str]:
    """For a kernel that is not yet adapted."""
    blind = [f"{kernel!r} is not characteristic: it cannot see {kernel.blind_spot}."]
    return kernel.notes(sample) + (blind if kernel.characteristic is False else [])


def distinct(notes: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(notes))


@dataclass(frozen=True)
class Shrunk(Null):
    """The null for `times` as many rows as `null` was fitted on. Both statistics shrink as 1/n."""

    null: Null
    times: float

    def tail(self, statistics: ArrayLike) -> Floats:
        return self.null.tail(np.multiply(statistics, self.times))

    def density(self, grid: ArrayLike) -> Floats:
        return self.null.density(np.multiply(grid, self.times)) * self.times

    def _exceeded_with(self, chance: float) -> float:
        return self.null.threshold(chance) / self.times
