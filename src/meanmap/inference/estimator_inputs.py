"""From the arguments of an estimator to the points that the engine sums."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from meanmap.data.convert import as_samples, check_paired
from meanmap.data.missing import NAN_POLICIES, NanPolicy, complete_rows
from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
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
from meanmap.engine.weights import check_weights, weights_of_samples
from meanmap.errors import InputError, check_choice, option
from meanmap.inference.formulas import distinct_share
from meanmap.kernels.base import Kernel, Points, Use, check_gaps
from meanmap.primitives.arrays import Array, Floats, is_tensor, to_numpy, widen

_REPEATED_CELLS = 2**22
_LEAST_DISTINCT = 1e-7
"""Where distinct rows have less of the weight, the unbiased formulas cancel all but a few digits."""
_JOINT_FEATURES = 2**18
"""By default, the features of three or more variables multiply out to about this many."""


def checked_options(approximation: Approximation, rank: int | None, nan_policy: NanPolicy, rng: Rng) -> Rng:
    """`rng`, if all options are sound."""
    check_approximation(approximation, rank)
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    try:
        return None if rng is None else np.random.default_rng(rng)  # seeding from the system is slow
    except (TypeError, ValueError):
        raise InputError(
            f"rng must be a whole number from 0, a NumPy Generator or None, not {rng!r}."
        ) from None


def complete(samples: list[Sample]) -> list[Sample]:
    return _complete(samples, None)[0]


def _complete(samples: list[Sample], weights: Array | None) -> tuple[list[Sample], Array | None]:
    kept = complete_rows(samples)
    if kept is None:
        return samples, weights
    samples = [replace(own.take(kept), label=f"{own.label}, without incomplete rows,") for own in samples]
    return samples, None if weights is None else weights[kept]


def _weighed(samples: list[Sample], checked: Floats, given: Any) -> tuple[list[Sample], Array]:
    """The rows that count, and their weights. Weights that need a gradient stay a tensor, zeros and all."""
    if is_tensor(given) and given.requires_grad:
        return samples, widen(given.reshape(-1))
    kept = np.flatnonzero(checked)
    return (samples, checked) if checked.all() else ([own.take(kept) for own in samples], checked[kept])


def two_samples(
    x: Any, y: Any, kernel: Kernel, nan_policy: NanPolicy, weights: Any = None, *, paired: bool = False
) -> tuple[list[Sample], list[Array] | None]:
    """What `kernel` reads of `x` and `y`, without the rows that do not count, and their weights if any."""
    samples, each = as_samples([x, y], labels=[weights]), [None, None]
    if weights is not None:
        samples, checked = weights_of_samples(weights, samples)
        for i, given in enumerate([None, None] if isinstance(weights, str) else weights):
            (samples[i],), each[i] = _weighed([samples[i]], checked[i], given)
    samples = [kernel.reads(sample) for sample in samples]
    if paired:
        check_paired(samples, 'estimator="paired"')
        samples = complete(samples) if nan_policy == "omit" else samples
    elif nan_policy == "omit":
        for i in (0, 1):
            (samples[i],), each[i] = _complete([samples[i]], each[i])
    for sample in samples:
        check_gaps(kernel, sample, nan_policy)
    return samples, None if weights is None else each


def paired_variables(
    data: Sequence[Any], kernels: Sequence[Kernel], nan_policy: NanPolicy, weights: Any = None
) -> tuple[list[Sample], Array | None]:
    """What each kernel reads of its variable, in the complete rows that count, and their weights if any."""
    samples = as_samples(data, labels=[weights])
    check_paired(samples, "HSIC")
    if isinstance(weights, str):
        holder = next((i for i, sample in enumerate(samples) if weights in sample.names), 0)
        samples, checked = weights_of_samples(weights, samples)
        samples, weights = _weighed(samples, checked[holder], None)
    elif weights is not None:
        samples, weights = _weighed(samples, check_weights(weights, samples[0]), weights)
    samples = [kernel.reads(sample) for kernel, sample in zip(kernels, samples, strict=True)]
    for kernel, sample in zip(kernels, samples, strict=True):
        check_gaps(kernel, sample, nan_policy)
    return _complete(samples, weights)


def shares_of(weights: Array, sample: Sample, distinct: int) -> Array:
    """The weights with a sum of 1, for an estimate that averages over so many `distinct` rows."""
    if not weights.any():
        raise InputError(f"The weights of {sample.label} are all 0.")
    shares = weights / weights.max()
    shares = shares / shares.sum()
    if distinct > 1 and distinct_share(shares, distinct) < _LEAST_DISTINCT:
        raise InputError(
            f"The weights of {sample.label} rest on fewer than the {distinct} rows that an unbiased estimate"
            ' needs. Even them out, or use estimator="biased".'
        )
    return shares


def repeated_rows(sample: Sample, weights: Array) -> Sample:
    """The rows that whole `weights` stand for, thinned evenly if they are very many. Otherwise `sample`."""
    counts = to_numpy(weights)
    if (counts != np.floor(counts)).any() or counts.max() > 2**32:
        return sample
    ends = np.cumsum(counts.astype(np.int64))
    places = evenly(int(ends[-1]), max(len(sample), _REPEATED_CELLS // sample.width))
    return sample.take(np.searchsorted(ends, places, side="right"))


def fitted_points(
    kernels: list[Kernel],
    samples: list[Sample],
    work: Callable[[list[Points]], float],
    approximation: Approximation,
    rank: int | None,
    rng: Rng,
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
    generator = np.random.default_rng(rng)
    maps = [feature_map(kernel, sample, approximation, rank, generator) for kernel, sample in fitted]
    if len(maps) > 1 and math.prod(each.mixing.shape[1] + 1 for each in maps) > MOST_CROSS_CELLS:
        most = int(MOST_CROSS_CELLS ** (1 / len(maps))) - 2
        remedy = f"Use {option('rank', most)} or less" if most > 0 else "Leave out approximation"
        raise InputError(f"The features of {len(maps)} variables multiply out to too many. {remedy}.")
    rows = [sample if sample.chunked else sample.on_host() for sample in samples]
    return [MappedPoints(each, sample) for each, sample in zip(maps, rows, strict=True)], model


def _differentiable(model: Array) -> bool:
    return is_tensor(model) and model.requires_grad
