"""The variance of the unbiased MMD², from Hoeffding's decomposition of each block of the Gram matrix."""

from typing import Any

from meanmap.data.convert import check_rows
from meanmap.data.missing import NAN_POLICIES, NanPolicy
from meanmap.data.pooling import pool
from meanmap.engine.threads import using_workers
from meanmap.engine.totals import margins
from meanmap.errors import check_choice
from meanmap.inference import formulas
from meanmap.inference.estimator_inputs import two_samples
from meanmap.kernels.base import Points, Use
from meanmap.kernels.custom import KernelLike, kernels_for
from meanmap.primitives.arrays import Array, is_tensor, like


def mmd2_variance(
    x: Any,
    y: Any,
    *,
    kernel: KernelLike | None = None,
    nan_policy: NanPolicy = "auto",
    workers: int = -1,
) -> Any:
    """The variance of `mmd2(x, y)` over new samples of these sizes.

    `x` and `y` are the samples, as for `mmd2`. Each needs at least 4 rows, and the rows must be independent.

    The variance is a term in 1/n, which is 0 if the laws are equal, plus one in 1/n². Each is estimated
    without bias, and the first is then kept from falling below 0. A kernel that makes MMD²/√variance large
    makes a powerful test.

    `kernel=None` is the automatic kernel. `nan_policy="auto"` lets it treat being missing as a value, and
    raises for any other; "omit" drops incomplete rows. `workers` counts threads. The result is a float, or a
    tensor with gradients if the data or a bandwidth is a tensor.

    >>> from meanmap.kernels import Linear
    >>> round(mmd2_variance([0, 0, 2, 2], [5, 5, 5, 5], kernel=Linear()), 3)
    20.444
    """
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    with using_workers(workers):
        (chosen,) = kernels_for(kernel, 1)
        samples, _ = two_samples(x, y, chosen, nan_policy)
        for sample in samples:
            check_rows(sample, 4, "the variance of the MMD²")
        pooled = pool(samples).loaded()
        points = chosen.adapt(pooled).points(pooled, Use(contrast=True))
        value = _variance(points, len(samples[0]))
    return like(value, points.diagonal()) if is_tensor(value) else float(value)


def _variance(points: Points, n: int) -> Array:
    m = len(points) - n
    rows, squares = margins(points, n)
    within, across = (rows[0, :n], rows[1, n:]), (rows[1, :n], rows[0, n:])
    # The variance of the kernel between the samples, less the mean of each row and of each column.
    explained = (across[0] ** 2).sum() / m + (across[1] ** 2).sum() / n - across[0].sum() ** 2 / (n * m)
    between = (squares[0, 1] - explained) / ((n - 1) * (m - 1))
    first, second = 0.0, 4 * between / (n * m)
    for side, (size, others) in enumerate([(n, m), (m, n)]):
        # The same within a sample is its unbiased HSIC with itself.
        own, total = within[side], within[side].sum()
        inside = formulas.hsic_unbiased(squares[side, side], (own**2).sum(), total, total, size)
        witness = own / (size - 2) - across[side] / others
        spread = ((witness - witness.mean()) ** 2).sum() / (size - 1)
        first = first + 4 * (spread - inside / (size - 2) - between / others) / size
        second = second + 2 * inside / (size * (size - 1))
    return _positive_part(first) + _positive_part(second)


def _positive_part(value: Array) -> Array:
    return (value + abs(value)) / 2
