"""The features that an `approximation` option asks for."""

from typing import Literal, TypeAlias

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.features import MOST_RANK, FeatureMap, Nystrom
from meanmap.engine.fourier import FourierFeatures
from meanmap.errors import check_choice, check_count
from meanmap.kernels.base import Kernel

Approximation: TypeAlias = Literal["auto", "nystrom", "fourier"] | None
Rng: TypeAlias = int | np.random.Generator | None

FULL_WORK = 8e9
"""The most work, a few seconds' worth, that `approximation="auto"` spends on the full kernel."""


def feature_map(
    kernel: Kernel, sample: Sample, approximation: str, rank: int, rng: np.random.Generator
) -> FeatureMap:
    """About `rank` features for an adapted `kernel`, for rows like those of `sample`."""
    check_choice("approximation", approximation, ("nystrom", "fourier"))
    check_count("rank", rank, 1, MOST_RANK)
    if approximation == "nystrom":
        return Nystrom.of(kernel, sample, rank)
    return FourierFeatures.of(kernel, sample, rank, rng)
