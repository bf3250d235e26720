"""Whether a statistic is computed on the full kernel or on features, and on which features."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.costs import FULL_WORK
from meanmap.engine.features import FeatureMap, Nystrom
from meanmap.engine.fourier import FourierFeatures
from meanmap.errors import InputError, check_choice, check_count, option
from meanmap.kernels.base import Kernel, Points
from meanmap.kernels.geometry import RadialPoints

Approximation: TypeAlias = Literal["auto", "nystrom", "fourier"] | None
Rng: TypeAlias = int | np.random.Generator | None

DEFAULT_RANK = 256
MOST_RANK = 8192
FULL_ROWS = 400_000
"""With more rows, a test uses features whatever the full statistic would cost."""
_FULL_CELLS = 2**25
_SPARSE_CELLS = 2**24
"""A larger sparse matrix is not made dense unasked."""
_FEW_DIMENSIONS = 12
"""Up to here, the default number of features gives an effect to within a few per cent."""
_CELL_COST = 1 / 60
"""The least work for one column of one pair of rows, counting each pair once."""


def check_approximation(approximation: str | None, rank: int | None) -> None:
    check_choice("approximation", approximation, (None, "auto", "nystrom", "fourier"))
    if rank is not None:
        check_count("rank", rank, 1, MOST_RANK)
        if approximation is None:
            named = " or ".join(option("approximation", name) for name in ("nystrom", "fourier"))
            raise InputError(f"{option('rank').removesuffix('=')} counts features, so it needs {named}.")


def affordable(work: float) -> bool:
    """Whether so much work may be spent without being asked for."""
    return work <= FULL_WORK


def full_points(
    approximation: str | None,
    samples: Sequence[Sample],
    points: Callable[[list[Sample]], list[Points]],
    work: Callable[[list[Points]], float],
    *,
    any_size: bool = False,
    search_rows: float = math.inf,
) -> list[Points] | None:
    """The `points` of the loaded `samples` if the full kernel is to be used, or None for features.

    `"auto"` uses it where its `work` is affordable. Very large samples are not even looked at, unless they
    are in memory and `any_size` is set, as it is for an estimate that an exact shortcut may reach.

    A search has other views, so it wants the kernel mostly for its statistic. In few dimensions features
    give that well, and above `search_rows` they are much faster.
    """
    if approximation not in (None, "auto"):
        return None
    in_reach = any_size and not any(sample.chunked for sample in samples)
    if approximation == "auto" and not in_reach and _too_large(samples):
        return None
    full = points([sample.loaded() for sample in samples])
    if approximation is None:
        return full
    narrow = all(isinstance(each, RadialPoints) and each.dimensions <= _FEW_DIMENSIONS for each in full)
    if narrow and len(full[0]) > search_rows:
        return None
    return full if affordable(work(full)) else None


def _too_large(samples: Sequence[Sample]) -> bool:
    rows, cells = len(samples[0]), sum(len(sample) * sample.width for sample in samples)
    if any(sample.sparse and len(sample) * sample.width > _SPARSE_CELLS for sample in samples):
        return True
    return rows > FULL_ROWS or (cells > _FULL_CELLS and not affordable(rows * cells * _CELL_COST))


def feature_map(
    kernel: Kernel, sample: Sample, approximation: str | None, rank: int, rng: np.random.Generator
) -> FeatureMap:
    """About `rank` features of an adapted `kernel`: Fourier's if they are asked for, and else Nyström's."""
    check_count("rank", rank, 1, MOST_RANK)
    if approximation == "fourier":
        return FourierFeatures.of(kernel, sample, rank, rng)
    return Nystrom.of(kernel, sample, rank)
