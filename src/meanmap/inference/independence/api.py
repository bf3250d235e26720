"""The public test of independence."""

from collections.abc import Sequence
from typing import Any

from meanmap.data.door import as_samples
from meanmap.data.missing import NanPolicy
from meanmap.engine.cluster import near
from meanmap.engine.pool import using_workers
from meanmap.inference.independence.inputs import paired_variables
from meanmap.inference.independence.run import run_pairing
from meanmap.inference.options import Approximation, Method, Options, Rng, Rows, seed_from
from meanmap.inference.results import TestResult
from meanmap.kernels.custom import KernelLike, kernels_for


def hsic_test(
    x: Any,
    y: Any,
    *,
    kernel: KernelLike | Sequence[KernelLike | None] | None = None,
    method: Method = "permutation",
    n_resamples: int = 1999,
    approximation: Approximation = "auto",
    rank: int | None = None,
    rows: Rows = "auto",
    groups: Any = None,
    strata: Any = None,
    nan_policy: NanPolicy = "auto",
    workers: int = -1,
    rng: Rng = None,
) -> TestResult:
    """Test whether paired variables are independent, by HSIC = tr(KHLH)/n².

    With no `kernel`, columns are scaled and matched, and the test searches over scales and views, at an
    exact level. `kernel` may be one kernel or one for each variable. `groups` and `strata` are a column's
    name, or one label a row. docs/api.md has each option.

    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 200))
    >>> hsic_test(x, x**2 + noise, rng=0).pvalue
    0.0005
    """
    options = Options(method, n_resamples, approximation, rank, rows, nan_policy, seed_from(rng))
    with using_workers(workers), near(x, y):
        samples = as_samples([x, y])
        kernels = kernels_for(kernel, len(samples))
        paired = paired_variables(samples, kernels, options, groups=groups, strata=strata)
        return run_pairing(paired, kernels, kernel is None, options, workers)
