"""Mean embeddings."""

from typing import Any

import numpy as np

from meanmap.data.convert import as_sample
from meanmap.data.missing import refuse_missing
from meanmap.data.sample import Sample
from meanmap.engine.approximation import Approximation, Rng
from meanmap.engine.costs import FEATURE_COST
from meanmap.engine.paging import feature_sums
from meanmap.errors import InputError
from meanmap.kernels.base import Kernel
from meanmap.kernels.custom import KernelLike, kernels_for
from meanmap.primitives.arrays import Floats
from meanmap.rkhs.function import Function, sums_to_zero
from meanmap.rkhs.lowrank import low_ranks
from meanmap.rkhs.span import RowSpan


def embed(
    x: Any,
    kernel: KernelLike | None = None,
    weights: Any = None,
    *,
    approximation: Approximation = None,
    rank: int | None = None,
    rng: Rng = 0,
) -> Function:
    """The mean embedding μ = Σ wᵢ·k(xᵢ, ·), where w is `weights` divided by their sum.

    `x` holds the rows, which count alike without `weights`. `kernel` is by default the automatic one, and
    whatever it leaves open is fitted on `x`. To compare embeddings, fit it once on all the data. With an
    `approximation` ("nystrom", "fourier" or "auto"), μ is held as `rank` landmarks or Fourier features
    (drawn from `rng`).

    >>> from meanmap.kernels import Linear
    >>> (embed([0, 2], Linear()) - embed([3, 5, 7], Linear())).norm()
    4.0
    """
    rows = fitted_rows(as_sample(x), kernels_for(kernel, 1)[0])
    shares = _shares(weights, len(rows))
    forms = low_ranks([rows], approximation, rank, rng)
    if forms is None:
        return Function.over(rows, shares)
    (form,), one_bin = forms, np.zeros(len(rows), np.int8)
    row_work = len(form.span) * FEATURE_COST
    sums = feature_sums(form.features.tiles, rows.sample, one_bin, 1, row_work, weights=shares)[0, 0]
    return Function.over(form.span, form.weights(sums @ form.features.mixing))


def fitted_rows(sample: Sample, kernel: Kernel) -> RowSpan:
    """The functions k(row, ·), for `kernel` fitted on these rows."""
    sample = sample if sample.chunked else sample.on_host()
    kernel = kernel.adapt(kernel.checked([sample]))
    # Data of a kind that the kernel cannot read is refused now, and not when the result is first used.
    kernel.points(kernel.reads(sample.take(slice(256))).on_host())
    return RowSpan(kernel, sample.snapshot())


def _shares(weights: Any, count: int) -> Floats:
    if weights is None:
        return np.full(count, 1 / count)
    given = as_sample(weights, "weights")
    refuse_missing(given, "Give every row a weight")
    if given.levels or given.values.shape != (count, 1):
        raise InputError(f"weights must hold one number for each of the {count:,} rows of x.")
    values = given.host[:, 0] / (abs(given.host).max() or 1)
    if values.sum() < 0 or sums_to_zero(values):
        raise InputError("weights must have a positive sum. For a difference, subtract two embeddings.")
    return np.asarray(values / values.sum())
