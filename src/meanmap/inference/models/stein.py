"""The kernel Stein discrepancy: how far rows are from a model that is known only by its score."""

from typing import Any, Literal

from meanmap.data.convert import check_rows
from meanmap.engine.threads import using_workers
from meanmap.engine.totals import totals
from meanmap.errors import check_choice
from meanmap.inference.models.stein_kernel import Scored
from meanmap.kernels.base import Kernel
from meanmap.primitives.arrays import is_tensor


def ksd2(
    x: Any,
    score: Any,
    *,
    kernel: Kernel | None = None,
    estimator: Literal["unbiased", "biased"] = "unbiased",
    workers: int = -1,
) -> Any:
    """The squared kernel Stein discrepancy between the rows of `x` and a model. It needs no model draws.

    `score` is the gradient of the model's log density at each row: an array shaped like `x`, or a function
    that returns that array when it is called on `x`. The density need not be normalised.

    `kernel` is `Gaussian` or `InverseMultiquadric`. By default it is the latter, with the median bandwidth,
    on columns divided by their mean deviations. To compare several samples, give one kernel with a bandwidth.
    The unbiased `estimator` leaves out each row with itself, and may be negative. `workers` counts threads.

    The result is a float, or a tensor with gradients if the rows, the scores or the bandwidth are tensors.

    >>> from meanmap.kernels import Gaussian
    >>> ksd2([2.0], lambda x: -x, kernel=Gaussian(1.0), estimator="biased")
    5.0
    """
    check_choice("estimator", estimator, ("unbiased", "biased"))
    with using_workers(workers):
        scored = Scored.of(x, score, kernel)
        check_rows(scored.rows, 1 if estimator == "biased" else 2, f"the {estimator} KSD²")
        n = len(scored.rows)
        sums = totals(scored.points(), n)
    value = (sums.xx + sums.x_trace) / n**2 if estimator == "biased" else sums.xx / (n * (n - 1))
    return value if is_tensor(value) else float(value)
