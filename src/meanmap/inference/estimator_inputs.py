"""From the arguments of an estimator to the points that the engine sums."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from meanmap.data.missing import NAN_POLICIES, NanPolicy, complete_rows
from meanmap.data.sample import Sample
from meanmap.engine.approximation import (
    DEFAULT_RANK,
    Approximation,
    Rng,
    check_approximation,
    feature_map,
    full_points,
)
from meanmap.engine.lowrank import MOST_CROSS_CELLS
from meanmap.engine.mapped import MappedPoints
from meanmap.engine.tiles import model_of
from meanmap.errors import InputError, check_choice
from meanmap.kernels.base import Kernel, Points, Use
from meanmap.primitives.arrays import Array, is_tensor

_JOINT_FEATURES = 2**18
"""By default, the features of three or more variables multiply out to about this many."""


def checked_options(
    approximation: Approximation, rank: int | None, nan_policy: NanPolicy, rng: Rng
) -> np.random.Generator:
    """The generator that `rng` stands for, if all options are sound."""
    check_approximation(approximation, rank)
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(
            f"rng must be a whole number from 0, a NumPy Generator or None, not {rng!r}."
        ) from None


def check_paired(samples: Sequence[Sample], purpose: str) -> None:
    if len(set(map(len, samples))) > 1:
        sizes = ", ".join(f"{sample.label} has {len(sample)}" for sample in samples)
        raise InputError(f"{purpose} pairs the rows, so it needs equally many of each, but {sizes}.")


def complete(samples: list[Sample]) -> list[Sample]:
    kept = complete_rows(samples)
    if kept is None:
        return samples
    return [
        replace(sample.take(kept), label=f"{sample.label}, without incomplete rows,") for sample in samples
    ]


def fitted_points(
    kernels: list[Kernel],
    samples: list[Sample],
    work: Callable[[list[Points]], float],
    approximation: Approximation,
    rank: int | None,
    rng: np.random.Generator,
) -> tuple[list[Points], Array]:
    """Each sample as its fitted kernel or that kernel's features see it, and a tile of the exact kernel."""
    fitted = [(kernel.adapt(sample), sample) for kernel, sample in zip(kernels, samples, strict=True)]
    # Terms f(a) + f(b) cancel in MMD and HSIC, but not in a product of three kernels.
    use = Use(contrast=len(kernels) <= 2)

    def points(rows: list[Sample]) -> list[Points]:
        return [kernel.points(own, use) for (kernel, _), own in zip(fitted, rows, strict=True)]

    def work_if_optional(full: list[Points]) -> float:
        return 0.0 if _differentiable(model_of(*full)) else work(full)

    if exact := full_points(approximation, samples, points, work_if_optional, any_size=True):
        return exact, model_of(*exact)
    model = model_of(*points([sample.take(slice(1)) for sample in samples]))
    if _differentiable(model):
        raise InputError(
            f'approximation="{approximation}" gives no gradients. Leave it out, or detach the tensors.'
        )
    rank = rank or min(DEFAULT_RANK, round(_JOINT_FEATURES ** (1 / len(kernels))))
    maps = [feature_map(kernel, sample, approximation, rank, rng) for kernel, sample in fitted]
    if len(maps) > 1 and math.prod(each.mixing.shape[1] + 1 for each in maps) > MOST_CROSS_CELLS:
        most = int(MOST_CROSS_CELLS ** (1 / len(maps))) - 2
        remedy = f"Use rank={most} or less" if most > 0 else "Leave out approximation"
        raise InputError(f"The features of {len(maps)} variables multiply out to too many. {remedy}.")
    rows = [sample if sample.chunked else sample.on_host() for sample in samples]
    return [MappedPoints(each, sample) for each, sample in zip(maps, rows, strict=True)], model


def _differentiable(model: Array) -> bool:
    return is_tensor(model) and model.requires_grad
