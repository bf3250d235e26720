"""The kernel Stein discrepancy: how far rows are from a model that is known only by its score."""

from typing import Any, Literal

from meanmap.data.convert import check_rows
from meanmap.engine.approximation import Rng
from meanmap.engine.threads import using_workers
from meanmap.engine.totals import totals
from meanmap.engine.weights import check_weights, mean_one
from meanmap.errors import check_choice
from meanmap.inference.models.goodness import Goodness
from meanmap.inference.models.stein_kernel import Scored
from meanmap.inference.pipeline import run
from meanmap.inference.results import TestResult
from meanmap.kernels.base import Kernel
from meanmap.options import ALPHA, Options, Rows, seed_from
from meanmap.primitives.arrays import is_tensor
from meanmap.rows.decision import RowFacts, decide
from meanmap.rows.labels import given_labels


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


def ksd_test(
    x: Any,
    score: Any,
    *,
    kernel: Kernel | None = None,
    n_resamples: int = 1999,
    approximation: Literal["auto", "nystrom"] | None = "auto",
    rank: int | None = None,
    rows: Rows = "auto",
    groups: Any = None,
    weights: Any = None,
    alpha: float = ALPHA,
    workers: int = -1,
    rng: Rng = None,
) -> TestResult:
    """Test whether the rows of `x` come from the model that has this `score`. They may be an MCMC chain.

    Parameters
    ----------
    x, score
        As for `ksd2`. The density must be smooth, and fall to 0 at the edge of its support. A chain's rows
        must be in their order. Stack several chains one after another.
    kernel
        None searches five bandwidths, and the centre and spread of each column. Or as for `ksd2`.
    n_resamples
        The draws of the null: random signs, or for a chain rotations of its cosine terms.
    approximation, rank
        "auto" takes `rank` Nyström features for large data. Also "nystrom", or None for never.
    rows
        "auto" finds chains and copies. "independent" or "series" says what the rows are.
    groups, weights
        One value a row. Rows of a group are one observation. Weights are those of importance sampling.
    alpha, workers, rng
        The level of the verdict, the threads (-1 is one a core), and a seed or NumPy Generator.

    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=(300, 2))
    >>> ksd_test(x, lambda x: -x, rng=0).verdict, ksd_test(x, lambda x: -x / 2, rng=0).verdict
    ('no evidence', 'differ')
    """
    check_choice("approximation", approximation, ("auto", "nystrom", None))
    options = Options(
        "permutation", n_resamples, approximation, rank, rows, "raise", seed_from(rng), workers, alpha
    )
    with using_workers(workers):
        scored = Scored.of(x, score, kernel).on_host()
        check_rows(scored.rows, 2, "a test")
        sizes = [len(scored.rows)]
        facts = RowFacts(
            groups=None if groups is None else given_labels(groups, "groups", sizes),
            weights=None if weights is None else mean_one(check_weights(weights, scored.rows)),
        )
        structure, notes = decide([scored.rows], sizes, facts, options)
        said = [*scored.rows.notes, *([] if kernel is None else kernel.notes(scored.rows)), *notes]
        return run(Goodness(scored, kernel is None, structure, tuple(said), options))
