"""The public two-sample test."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from meanmap.data.convert import as_samples
from meanmap.data.missing import NanPolicy
from meanmap.engine.approximation import Approximation, Rng
from meanmap.engine.cluster import near
from meanmap.engine.threads import using_workers
from meanmap.inference.pipeline import run
from meanmap.inference.results import TestResult
from meanmap.inference.two_sample.comparison import Comparison
from meanmap.inference.two_sample.inputs import ColumnChoice, pooled_samples
from meanmap.inference.two_sample.pairs import every_pair
from meanmap.kernels.custom import KernelLike, kernels_for
from meanmap.options import ALPHA, Method, Options, Rows, labelled, seed_from


def mmd_test(
    x: Any,
    y: Any,
    *more: Any,
    kernel: KernelLike | None = None,
    method: Method = "permutation",
    n_resamples: int = 1999,
    approximation: Approximation = "auto",
    rank: int | None = None,
    rows: Rows = "auto",
    groups: Any = None,
    strata: Any = None,
    time: Any = None,
    weights: Any = None,
    columns: ColumnChoice = None,
    exclude: ColumnChoice = None,
    layer: str | None = None,
    nan_policy: NanPolicy = "auto",
    alpha: float = ALPHA,
    labels: Sequence[str] | None = None,
    workers: int = -1,
    rng: Rng = None,
) -> TestResult:
    """Test whether the samples come from one distribution, by MMD² = ‖μ_x − μ_y‖².

    Parameters
    ----------
    x, y, *more
        The samples, with one row for each observation: arrays, lists, frames, tensors or paths.
    kernel
        None scales the columns and searches many scales and views. A named kernel sees the data as given.
    method, n_resamples
        The null: so many draws, or the closed form "pearson", "gamma" or "spectral" for independent rows.
    approximation, rank
        "auto" takes `rank` Nyström features for large data. Also "nystrom", "fourier", or None for never.
    rows
        "auto" finds series, clusters and copies. "independent" or "series" says what the rows are.
    groups, strata, time
        Rows of a group are one observation; rows are compared only within their stratum; and `time` gives
        their order. Each is a column's name, one value for each pooled row, or a sequence for each sample.
    weights
        Survey or importance weights: a column's name, or a sequence (or None) for each sample.
    columns, exclude
        Use exactly these columns, or leave these out. Counters, identifiers, dates and free text are left
        out unless named.
    layer
        For AnnData, the entry of its layers or obsm to use in place of X.
    nan_policy
        "auto" lets the automatic kernel compare what is missing, and raises for others. Or "raise", "omit".
    alpha, labels
        The level of the verdict, and what the output calls the samples.
    workers, rng
        The threads (-1 is one a core), and a seed or NumPy Generator.

    >>> import numpy as np
    >>> x, y = np.random.default_rng(0).normal(size=(2, 100, 3))
    >>> mmd_test(x, y + [0, 1, 0], rng=0).pvalue
    0.0005
    """
    options = Options(
        method, n_resamples, approximation, rank, rows, nan_policy, seed_from(rng), workers, alpha
    )
    (chosen,) = kernels_for(kernel, 1)
    with using_workers(workers), near(x, y, *more):
        samples = labelled(
            as_samples([x, y, *more], labels=(groups, strata, time, weights), layer=layer), labels
        )
        pooled = pooled_samples(
            samples,
            chosen,
            options,
            groups=groups,
            strata=strata,
            time=time,
            weights=weights,
            columns=columns,
            exclude=exclude,
        )
        result = run(Comparison(pooled, chosen, kernel is None, options))
    # A named kernel stays as it was fitted to all samples, so that the pairs' statistics can be compared.
    fitted = None if kernel is None else result.kernel
    return replace(result, pair_tests=partial(every_pair, pooled, fitted, options))
