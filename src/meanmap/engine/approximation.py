"""The features that an `approximation` option asks for."""

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.features import MOST_RANK, FeatureMap, Nystrom
from meanmap.engine.fourier import FourierFeatures
from meanmap.errors import check_choice, check_count
from meanmap.kernels.base import Kernel


def feature_map(
    kernel: Kernel, sample: Sample, approximation: str, rank: int, rng: np.random.Generator
) -> FeatureMap:
    """About `rank` features for an adapted `kernel`, for rows like those of `sample`."""
    check_choice("approximation", approximation, ("nystrom", "fourier"))
    check_count("rank", rank, 1, MOST_RANK)
    if approximation == "nystrom":
        return Nystrom.of(kernel, sample, rank)
    return FourierFeatures.of(kernel, sample, rank, rng)
