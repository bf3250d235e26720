"""The public test of independence."""

from collections.abc import Sequence
from typing import Any

from meanmap.data.convert import as_samples
from meanmap.data.missing import NanPolicy, refuse_missing
from meanmap.engine.approximation import Approximation, Rng
from meanmap.engine.cluster import near
from meanmap.engine.threads import using_workers
from meanmap.errors import InputTypeError
from meanmap.inference.independence.conditional import Conditioning
from meanmap.inference.independence.conditions import are_levels, crossed, split_conditions
from meanmap.inference.independence.inputs import paired_variables, row_labels, without_columns
from meanmap.inference.independence.joint import Joining, check_joint
from meanmap.inference.independence.pairing import Pairing
from meanmap.inference.pipeline import run
from meanmap.inference.results import TestResult
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel
from meanmap.kernels.custom import KernelLike, kernels_for
from meanmap.options import ALPHA, Method, Options, Rows, labelled, seed_from


def hsic_test(
    x: Any,
    y: Any,
    *more: Any,
    given: Any = None,
    kernel: KernelLike | Sequence[KernelLike | None] | None = None,
    method: Method = "permutation",
    n_resamples: int = 1999,
    approximation: Approximation = "auto",
    rank: int | None = None,
    rows: Rows = "auto",
    groups: Any = None,
    strata: Any = None,
    time: Any = None,
    nan_policy: NanPolicy = "auto",
    alpha: float = ALPHA,
    labels: Sequence[str] | None = None,
    workers: int = -1,
    rng: Rng = None,
) -> TestResult:
    """Test whether paired variables are independent, by HSIC = tr(KHLH)/n².

    Parameters
    ----------
    x, y, *more
        The variables, with the same rows. Three or more are tested for joint independence, by dHSIC.
    given
        Conditions, or the names of their columns: is there a link once they are known? Categories are
        handled exactly, and anything else by the residuals of a regression, whose null is approximate.
    kernel
        None scales the columns and searches many scales and views. Or one kernel, or one for each variable.
    method, n_resamples
        The null: so many draws, or the closed form "pearson", "gamma" or "spectral" for independent rows.
    approximation, rank
        "auto" takes `rank` Nyström features for large data. Also "nystrom", "fourier", or None for never.
    rows
        "auto" finds series, clusters and copies. "independent" or "series" says what the rows are.
    groups, strata, time
        Rows of a group are one observation; rows are compared only within their stratum; and `time` gives
        their order. Each is the name of a column of a variable, or one value a row.
    nan_policy
        "auto" drops incomplete rows under the automatic kernel, and raises for others. Or "raise", "omit".
    alpha, labels
        The level of the verdict, and what the output calls the variables.
    workers, rng
        The threads (-1 is one a core), and a seed or NumPy Generator.

    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 200))
    >>> hsic_test(x, x**2 + noise, rng=0).pvalue
    0.0005
    """
    options = Options(
        method, n_resamples, approximation, rank, rows, nan_policy, seed_from(rng), workers, alpha
    )
    with using_workers(workers), near(x, y):
        if any(isinstance(each, Kernel) for each in more):
            raise InputTypeError("Options are given by name: write hsic_test(x, y, kernel=...).")
        samples = labelled(as_samples([x, y, *more], labels=(given, groups, strata, time)), labels)
        kernels, search = tuple(kernels_for(kernel, len(samples))), kernel is None
        if more:
            check_joint(options, given, strata)
        if given is None:
            paired = paired_variables(samples, kernels, options, groups=groups, strata=strata, time=time)
            return run((Joining if more else Pairing)(paired, kernels, search, options))
        samples, conditions = split_conditions(samples, given)
        if method == "permutation" and are_levels(conditions):
            if nan_policy == "raise":
                refuse_missing(conditions)
            levels, samples = (
                crossed(conditions, row_labels(strata, "strata", samples)),
                without_columns(samples, strata),
            )
            paired = paired_variables(samples, kernels, options, groups=groups, strata=levels, time=time)
            return run(Pairing(paired, kernels, search, options, conditions.label))
        every = [*samples, conditions], [*kernels, Automatic()]
        paired = paired_variables(*every, options, groups=groups, strata=strata, time=time)
        return run(Conditioning(paired, kernels, search, options, conditions.label))
