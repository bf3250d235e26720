"""The public test of independence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from meanmap.data.convert import as_samples
from meanmap.data.missing import NanPolicy, refuse_missing
from meanmap.engine.approximation import Approximation, Rng
from meanmap.engine.cluster import near
from meanmap.engine.threads import using_workers
from meanmap.errors import InputTypeError
from meanmap.inference.independence.conditional import run_conditional
from meanmap.inference.independence.conditions import are_levels, crossed, split_conditions, without_columns
from meanmap.inference.independence.inputs import paired_variables, row_labels, steadied
from meanmap.inference.independence.joint import check_joint, run_joint
from meanmap.inference.independence.run import run_pairing
from meanmap.inference.results import TestResult
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel
from meanmap.kernels.custom import KernelLike, kernels_for
from meanmap.options import Method, Options, Rows, seed_from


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
    nan_policy: NanPolicy = "auto",
    workers: int = -1,
    rng: Rng = None,
) -> TestResult:
    """Test whether paired variables are independent, by HSIC = tr(KHLH)/n².

    With no `kernel`, columns are scaled and matched, and the test searches over scales and views, at an
    exact level. `kernel` may be one kernel or one for each variable. `groups` and `strata` are a column's
    name, or one label a row. docs/api.md has each option.

    Three or more variables are tested for joint independence, by dHSIC at two scales. `given` asks
    whether x and y are independent once it is known: exactly if it holds categories, and otherwise by the
    residuals of a kernel regression, whose null is approximate.

    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 200))
    >>> hsic_test(x, x**2 + noise, rng=0).pvalue
    0.0005
    """
    options = Options(method, n_resamples, approximation, rank, rows, nan_policy, seed_from(rng))
    with using_workers(workers), near(x, y):
        if any(isinstance(each, Kernel) for each in more):
            raise InputTypeError("Options are given by name: write hsic_test(x, y, kernel=...).")
        samples = as_samples([x, y, *more])
        kernels, search = kernels_for(kernel, len(samples)), kernel is None
        if more:
            check_joint(options, given, strata)
            paired = paired_variables(samples, kernels, options, groups=groups)
            return run_joint(paired, kernels, search, options)
        if given is None:
            paired = paired_variables(samples, kernels, options, groups=groups, strata=strata)
            return run_pairing(steadied(paired, search), kernels, search, options, workers)
        samples, conditions = split_conditions(samples, given)
        if method == "permutation" and are_levels(conditions):
            labels = row_labels(strata, "strata", samples)
            samples, strata = without_columns(samples, strata), crossed(conditions, labels)
            if nan_policy == "raise":
                refuse_missing(conditions)
            paired = paired_variables(samples, kernels, options, groups=groups, strata=strata)
            # Pieces of a series cannot swap within levels that come in spells, but their signs can flip.
            if paired.structure.kind != "series":
                return replace(run_pairing(paired, kernels, search, options, workers), given=conditions.label)
        kernels.append(Automatic())
        paired = paired_variables([*samples, conditions], kernels, options, groups=groups, strata=strata)
        return run_conditional(paired, kernels, search, options, workers)
