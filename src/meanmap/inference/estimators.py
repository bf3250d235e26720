"""MMD² and HSIC as numbers, or as PyTorch losses."""

from typing import Any, Literal

import numpy as np

from meanmap.data.convert import as_samples, check_rows
from meanmap.data.missing import NanPolicy
from meanmap.data.pooling import pool
from meanmap.data.sample import Sample
from meanmap.engine.approximation import Approximation, Rng, affordable
from meanmap.engine.cluster import near
from meanmap.engine.joint import JointSums, joint_sums, joint_work, tiled_joint_work, u_centred_sums
from meanmap.engine.sums import pass_work
from meanmap.engine.threads import using_workers
from meanmap.engine.totals import paired_total, totals
from meanmap.errors import InputError, InputTypeError, check_choice
from meanmap.inference import formulas
from meanmap.inference.estimator_inputs import check_paired, checked_options, complete, fitted_points
from meanmap.kernels.base import Kernel, Points, check_gaps
from meanmap.kernels.custom import KernelChoice, KernelLike, kernels_for
from meanmap.primitives.arrays import Array, is_tensor, like, namespace


def mmd2(
    x: Any,
    y: Any,
    *,
    kernel: KernelLike | None = None,
    estimator: Literal["unbiased", "biased", "paired"] = "unbiased",
    approximation: Approximation = None,
    rank: int | None = None,
    nan_policy: NanPolicy = "auto",
    workers: int = -1,
    rng: Rng = None,
) -> Any:
    """The squared maximum mean discrepancy ‖μ_x − μ_y‖² between two samples.

    The biased estimate is mean(Kxx) + mean(Kyy) − 2 mean(Kxy). The unbiased one leaves out the diagonals of
    Kxx and Kyy, and may be negative. The paired one, for samples of one size, leaves out that of Kxy too.

    `kernel=None` is the automatic kernel, and whatever a kernel leaves open is chosen on the pooled rows.
    `approximation="nystrom"` or `"fourier"` uses `rank` features (256 by default), in time linear in the
    rows, and `"auto"` does so only for a long job. `rng` draws Fourier features. `nan_policy="auto"` lets the
    automatic kernel treat being missing as a value, and raises for any other.

    The result is a float. If the data or a bandwidth is a PyTorch tensor, it is a tensor with gradients.

    >>> from meanmap.kernels import Linear
    >>> round(mmd2([0, 2], [3, 5, 7], kernel=Linear(), estimator="biased"), 9)
    16.0
    """
    check_choice("estimator", estimator, ("unbiased", "biased", "paired"))
    generator = checked_options(approximation, rank, nan_policy, rng)
    with using_workers(workers), near(x, y):
        (chosen,) = kernels_for(kernel, 1)
        samples = [chosen.reads(sample) for sample in as_samples([x, y])]
        if estimator == "paired":
            check_paired(samples, 'estimator="paired"')
        if nan_policy == "omit":
            samples = complete(samples) if estimator == "paired" else [complete([s])[0] for s in samples]
        for sample in samples:
            check_gaps(chosen, sample, nan_policy)
            check_rows(sample, 1 if estimator == "biased" else 2, f"the {estimator} MMD²")
        (points,), model = fitted_points(
            [chosen], [pool(samples)], lambda each: pass_work(each[0]), approximation, rank, generator
        )
        n, m = map(len, samples)
        sums = totals(points, n)
        if estimator == "biased":
            value = formulas.mmd2_biased(sums.xx + sums.x_trace, sums.yy + sums.y_trace, sums.xy, n, m)
        elif estimator == "unbiased":
            value = formulas.mmd2_unbiased(sums.xx, sums.yy, sums.xy, n, m)
        else:
            value = formulas.mmd2_paired(sums.xx, sums.yy, sums.xy - paired_total(points[:n], points[n:]), n)
    return _result(value, model, squared_norm=estimator == "biased")


def hsic(
    x: Any,
    y: Any,
    *more: Any,
    kernel: KernelChoice = None,
    estimator: Literal["unbiased", "biased"] | None = None,
    normalize: bool = False,
    approximation: Approximation = None,
    rank: int | None = None,
    nan_policy: NanPolicy = "auto",
    workers: int = -1,
    rng: Rng = None,
) -> Any:
    """The Hilbert-Schmidt independence criterion ‖μ_xy − μ_x ⊗ μ_y‖² of variables on the same rows.

    The biased estimate is tr(KHLH)/n². The unbiased one (Song et al. 2012) is the default for two variables:
    it needs 4 rows, and may be negative. `normalize` divides by √(HSIC(x, x) HSIC(y, y)). A constant variable
    gives 0. For three or more variables this is dHSIC (Pfister et al. 2018), whose estimate is biased:
    mean(K * L * M) + mean(K) mean(L) mean(M) − 2 mean(row means of K * those of L * those of M).

    `kernel` is one kernel or one for each variable, and each is fitted on its own variable. With the
    automatic kernel `nan_policy="auto"` drops incomplete rows, and with any other it raises. The remaining
    options and the result are as for `mmd2`.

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
    if more and (normalize or estimator == "unbiased"):
        option = "normalize=True" if normalize else 'estimator="unbiased"'
        raise InputError(f"{option} is defined for two variables only. Leave it out for {2 + len(more)}.")
    unbiased = not more and estimator != "biased"
    generator = checked_options(approximation, rank, nan_policy, rng)
    with using_workers(workers), near(x, y, *more):
        kernels = kernels_for(kernel, 2 + len(more))
        samples = [k.reads(sample) for k, sample in zip(kernels, as_samples([x, y, *more]), strict=True)]
        check_paired(samples, "HSIC")
        for chosen, sample in zip(kernels, samples, strict=True):
            check_gaps(chosen, sample, nan_policy)
        samples = complete(samples)
        check_rows(samples[0], 4 if unbiased else 2, "the unbiased HSIC" if unbiased else "HSIC")
        points, model = fitted_points(kernels, samples, joint_work, approximation, rank, generator)
        varying, n = sum(not _constant(sample) for sample in samples), len(samples[0])
        if more:
            sums = joint_sums(points)
            means = sums.rows / n
            value = formulas.dhsic(sums.product / n / n, means.prod(0).mean(), means.mean(1))
        else:
            patient = affordable(tiled_joint_work(points)) or (normalize and approximation is None)
            error = namespace(model).finfo(model.dtype).eps
            value = patient_hsic(
                points, joint_sums(points), error, unbiased=unbiased, patient=patient and varying == 2
            )[bool(normalize)]
    if varying < 2:
        value = abs(value) * 0  # exactly, where a matrix product leaves rounding errors
    return _result(value, model, squared_norm=not unbiased)


def patient_hsic(
    points: list[Points], sums: JointSums, rounding: float, *, unbiased: bool, patient: bool
) -> tuple[Array, Array]:
    """HSIC and its normalised form. If `patient`, a second pass may be spent on digits that `sums` lost."""
    value, selves = formulas.hsic_and_selves(sums, unbiased=unbiased)
    scale, error = sums.squares / len(points[0]) ** 2, formulas.ROUNDINGS * rounding
    # A far outlier or a narrow bandwidth fills the sums with terms that the unbiased formula cancels.
    if unbiased and patient and any(own < 1e-4 * size for own, size in zip(selves, scale, strict=True)):
        value, selves = formulas.hsic_and_selves(u_centred_sums(points, sums), unbiased=True)
        error **= 2
    return value, formulas.normalized(value, selves, error * scale)


def _constant(sample: Sample) -> bool:
    if sample.chunked:
        return bool(np.array_equal(*sample.extremes))
    first = sample.values[0]
    return bool((sample.values[-1] == first).all() and (sample.values == first).all())


def _result(value: Array, model: Array, *, squared_norm: bool) -> Any:
    """A float, or a tensor like `model`. Rounding must not make a squared norm negative."""
    if is_tensor(model):
        value = like(value, model).reshape(())
        return value.clamp(min=0) if squared_norm else value
    return max(float(value), 0.0) if squared_norm else float(value)
