"""MMD² and HSIC as numbers, or as PyTorch losses."""

from typing import Any, Literal

import numpy as np

from meanmap.data.convert import check_rows
from meanmap.data.missing import NanPolicy
from meanmap.data.pooling import pool
from meanmap.data.sample import Sample
from meanmap.engine.approximation import Approximation, Rng, affordable
from meanmap.engine.cluster import near
from meanmap.engine.joint import joint_work
from meanmap.engine.products import tiled_joint_work, weighted_work
from meanmap.engine.sums import pass_work
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError, InputTypeError, check_choice
from meanmap.inference.estimator_inputs import (
    checked_options,
    fitted_points,
    paired_variables,
    repeated_rows,
    shares_of,
    two_samples,
)
from meanmap.inference.estimator_tensors import as_result, direct_hsic, direct_mmd2, promoted
from meanmap.inference.estimator_values import (
    hsic_value,
    mmd2_value,
    varying,
    weighted_hsic_value,
    weighted_mmd2_value,
)
from meanmap.kernels.base import Kernel
from meanmap.kernels.custom import KernelChoice, KernelLike, kernels_for
from meanmap.primitives.arrays import to_numpy


def mmd2(
    x: Any,
    y: Any,
    *,
    kernel: KernelLike | None = None,
    estimator: Literal["unbiased", "biased", "paired"] = "unbiased",
    weights: Any = None,
    approximation: Approximation = None,
    rank: int | None = None,
    nan_policy: NanPolicy = "auto",
    workers: int = -1,
    rng: Rng = None,
) -> Any:
    """The squared maximum mean discrepancy ‖μ_x − μ_y‖² between two samples.

    `x` and `y` have one row for each observation and the same columns: arrays, lists, frames or tensors.

    `estimator="biased"` is mean(Kxx) + mean(Kyy) − 2 mean(Kxy). "unbiased" leaves out the diagonals of Kxx
    and Kyy, and may be negative. "paired", for samples of one size, leaves out that of Kxy too.

    `kernel=None` is the automatic kernel, and whatever a kernel leaves open is chosen on the pooled rows.
    `approximation="nystrom"` or `"fourier"` uses `rank` features (256 by default), in time linear in the
    rows, and `"auto"` does so only for a long job. `rng` draws Fourier features. `nan_policy="auto"` lets the
    automatic kernel treat being missing as a value, and raises for any other. "raise" always refuses
    incomplete rows, and "omit" drops them.

    `weights` is a column's name, or a sequence (or None) for each sample. Each mean then counts a pair of
    rows by the product of their weights, so whole numbers give the biased estimate of the repeated rows.
    `workers` is the number of threads, or -1 for one a core.

    The result is a float. If the data or a bandwidth is a PyTorch tensor, it is a tensor with gradients.

    >>> from meanmap.kernels import Linear
    >>> round(mmd2([0, 2], [3, 5, 7], kernel=Linear(), estimator="biased"), 9)
    16.0
    """
    check_choice("estimator", estimator, ("unbiased", "biased", "paired"))
    if weights is not None and estimator == "paired":
        raise InputError('estimator="paired" takes no weights. Use "unbiased" or "biased".')
    (chosen,), data, biased = kernels_for(kernel, 1), promoted([x, y]), estimator == "biased"
    plain = weights is None and approximation is None and rank is None and nan_policy == "auto"
    if plain and (loss := direct_mmd2(data, chosen, estimator)) is not None:
        return loss
    checked_options(approximation, rank, nan_policy, rng)
    with using_workers(workers), near(x, y):
        samples, each = two_samples(
            data[0], data[1], chosen, nan_policy, weights, paired=estimator == "paired"
        )
        for sample in samples:
            check_rows(sample, 1 if biased else 2, f"the {estimator} MMD²")
        pooled = pool(samples)
        if each and biased:
            chosen = chosen.adapt(repeated_rows(pooled, np.concat([to_numpy(own) for own in each])))
        (points,), model = fitted_points(
            [chosen], [pooled], lambda own: pass_work(own[0]), approximation, rank, rng
        )
        if each:
            shares = [
                shares_of(own, sample, 1 if biased else 2) for own, sample in zip(each, samples, strict=True)
            ]
            value = weighted_mmd2_value(points, *shares, biased=biased)
        else:
            value = mmd2_value(points, len(samples[0]), estimator)
    return as_result(value, data, model, squared_norm=biased)


def hsic(
    x: Any,
    y: Any,
    *more: Any,
    kernel: KernelChoice = None,
    estimator: Literal["unbiased", "biased"] | None = None,
    normalize: bool = False,
    weights: Any = None,
    approximation: Approximation = None,
    rank: int | None = None,
    nan_policy: NanPolicy = "auto",
    workers: int = -1,
    rng: Rng = None,
) -> Any:
    """The Hilbert-Schmidt independence criterion ‖μ_xy − μ_x ⊗ μ_y‖² of variables on the same rows.

    `x`, `y` and any `more` are the variables. Each has its own columns, and row i of each is one observation.

    The biased estimate is tr(KHLH)/n². The unbiased one (Song et al. 2012) is the default for two variables:
    it needs 4 rows, and may be negative. `normalize` divides by √(HSIC(x, x) HSIC(y, y)). A constant variable
    gives 0. For three or more variables this is dHSIC (Pfister et al. 2018), whose estimate is biased:
    mean(K * L * M) + mean(K) mean(L) mean(M) − 2 mean(row means of K * those of L * those of M).

    `kernel` is one kernel or one for each variable, and each is fitted on its own variable. With the
    automatic kernel `nan_policy="auto"` drops incomplete rows, and with any other it raises. "omit" and
    "raise" do so for every kernel. `weights` is one number a row, or the name of a column of one variable.
    The unbiased estimate counts each set of four rows by the product of their weights.

    `estimator` is "unbiased" or "biased". `approximation="nystrom"` or `"fourier"` uses `rank` features a
    variable, in time linear in the rows, and `"auto"` does so only for a long job. `rng` draws Fourier
    features, and `workers` is the number of threads. The result is a float, or a tensor as for `mmd2`.

    >>> from meanmap.kernels import Linear
    >>> round(hsic([0, 1, 2, 3], [1, 3, 5, 7], kernel=Linear(), normalize=True), 9)
    1.0
    """
    if estimator is not None:
        check_choice("estimator", estimator, ("unbiased", "biased"))
    if not isinstance(normalize, bool | np.bool_):
        raise InputTypeError(f"normalize must be True or False, not {normalize!r}.")
    if any(isinstance(each, Kernel) for each in more):
        raise InputTypeError("Options are given by name: write hsic(x, y, kernel=...).")
    if len(more) and (normalize or estimator == "unbiased"):
        option = "normalize=True" if normalize else 'estimator="unbiased"'
        raise InputError(f"{option} is defined for two variables only. Leave it out for {2 + len(more)}.")
    unbiased, normalize = len(more) == 0 and estimator != "biased", bool(normalize)
    kernels, data = kernels_for(kernel, 2 + len(more)), promoted([x, y, *more])
    plain = weights is None and approximation is None and rank is None and nan_policy == "auto"
    if plain and (loss := direct_hsic(data, kernels, unbiased=unbiased, normalize=normalize)) is not None:
        return loss
    checked_options(approximation, rank, nan_policy, rng)
    with using_workers(workers), near(*data):
        samples, weights = paired_variables(data, kernels, nan_policy, weights)
        check_rows(samples[0], 4 if unbiased else 2, "the unbiased HSIC" if unbiased else "HSIC")
        if weights is not None and not unbiased:
            kernels = [k.adapt(repeated_rows(own, weights)) for k, own in zip(kernels, samples, strict=True)]
        work = joint_work if weights is None else weighted_work
        points, model = fitted_points(kernels, samples, work, approximation, rank, rng)
        varies = sum(map(_varies, samples)) >= 2
        if weights is None:
            patient = varies and (
                affordable(tiled_joint_work(points)) or (normalize and approximation is None)
            )
            value = hsic_value(points, unbiased=unbiased, normalize=normalize, patient=patient)
        else:
            shares = shares_of(weights, samples[0], 4 if unbiased else 1)
            value = weighted_hsic_value(points, shares, unbiased=unbiased, normalize=normalize)
    return as_result(value if varies else abs(value) * 0, data, model, squared_norm=not unbiased)


def _varies(sample: Sample) -> bool:
    return not np.array_equal(*sample.extremes) if sample.chunked else varying(sample.values)
