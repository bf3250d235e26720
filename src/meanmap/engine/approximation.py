"""The features that an `approximation` option asks for."""

from typing import Literal, TypeAlias

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.features import APPROXIMATIONS, MOST_RANK, FeatureMap, Nystrom
from meanmap.engine.fourier import FourierFeatures
from meanmap.errors import InputError, check_choice, check_count
from meanmap.kernels.base import Kernel

Approximation: TypeAlias = Literal["auto", "nystrom", "fourier"] | None
Rng: TypeAlias = int | np.random.Generator | None

FULL_WORK = 8e9
"""The most work, a few seconds' worth, that `approximation="auto"` spends on the full kernel."""


def check_approximation(approximation: str | None, rank: int | None) -> None:
    check_choice("approximation", approximation, APPROXIMATIONS)
    if rank is not None:
        check_count("rank", rank, 1, MOST_RANK)
        if approximation is None:
            raise InputError("rank counts features, so it needs approximation='nystrom' or 'fourier'.")


def feature_map(
    kernel: Kernel, sample: Sample, approximation: str, rank: int, rng: np.random.Generator
) -> FeatureMap:
    """About `rank` features for an adapted `kernel`, for rows like those of `sample`."""
    check_choice("approximation", approximation, ("nystrom", "fourier"))
    check_count("rank", rank, 1, MOST_RANK)
    if approximation == "nystrom":
        return Nystrom.of(kernel, sample, rank)
    return FourierFeatures.of(kernel, sample, rank, rng)
