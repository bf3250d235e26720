"""Kernel mean matching, with weights as near to equal as the match allows.

The weights are exp(θ·features), as in entropy balancing, so none is negative and θ minimises a smooth, convex
function. A normal prior on θ, whose width the data choose, keeps them from chasing differences of chance.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from meanmap.data.convert import as_sample, check_rows
from meanmap.data.pooling import pool
from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.engine.approximation import DEFAULT_RANK, check_approximation
from meanmap.engine.costs import FEATURE_COST
from meanmap.engine.features import Nystrom
from meanmap.engine.pages import over_pages, over_rows, sum_rows
from meanmap.engine.threads import using_workers
from meanmap.engine.weights import mean_one
from meanmap.inference.two_sample.inputs import ColumnChoice, chosen_columns
from meanmap.kernels.custom import KernelLike, kernels_for
from meanmap.primitives.arrays import Floats
from meanmap.views.columns import ColumnFeatures

Encode = Callable[[Sample], Floats]

_FITTED_ROWS, _AXES_ROWS, _PAGE_ROWS = 2**17, 4096, 4096
_MOST_COLUMN_FEATURES = 768
_COLUMNS_VARIANCE = 0.5
"""That of all columns' own features together, which is about that of the automatic kernel's."""
_PRIOR_WIDTHS = np.geomspace(1e-3, 1e4, 57)
"""Variances of θ, for features whose variances sum to 1."""
_CLEAR = 10
"""A feature differs plainly if chance would take none of so many times as many features that far."""
_STEPS = 300


def reweight(
    source: Any,
    target: Any,
    *,
    kernel: KernelLike | None = None,
    rank: int = DEFAULT_RANK,
    columns: ColumnChoice = None,
    exclude: ColumnChoice = None,
    workers: int = -1,
) -> Floats:
    """A weight for each row of `source`, with mean 1, that makes it look like `target`.

    The weighted mean of `rank` features of the `kernel` is brought to that of `target`. The default kernel is
    the automatic one, and then each column's own distribution is matched too. Samples that differ by chance
    alone get weights near 1. No weights can supply rows that `source` lacks, so test the result with
    `mmd_test(source, target, weights=(weights, None))`.

    `columns` and `exclude` choose the columns, and by default identifiers and dates are left out. Nothing is
    random, and `workers` counts threads.

    >>> reweight(["a"] * 600 + ["b"] * 200, ["a", "b"] * 400)[[0, -1]].round(1)
    array([0.7, 2. ])
    """
    check_approximation("nystrom", rank)
    with using_workers(workers):
        (chosen,) = kernels_for(kernel, 1)
        samples = [as_sample(source, "source"), as_sample(target, "target")]
        samples, _ = chosen_columns(samples, chosen, columns, exclude)
        for sample in samples:
            check_rows(sample, 2, "reweighting")
            chosen.refuse_gaps(sample, "Drop that row, or fill the value in")
        pooled, count = pool(samples), len(samples[0])
        parts = pooled.take(slice(count)), pooled.take(slice(count, None))
        few = [part.take(evenly(len(part), _AXES_ROWS)).on_host() for part in parts]
        encode: Encode = Nystrom.of(chosen.adapt(pooled), pooled, rank)
        if kernel is None:
            encode = _with_columns(encode, ColumnFeatures.of(pooled), few)
        exponents = _exponents(encode, *parts, pool(few))
    return mean_one(np.exp(exponents - exponents.max()))


def _with_columns(encode: Encode, own: ColumnFeatures, few: list[Sample]) -> Encode:
    """Adds each column's own features. A longer feature is matched more closely."""
    if not len(own.column):
        return encode
    lengths = np.diff(own.members, append=len(own.column))
    shares = np.repeat(own.member_shares / lengths, lengths)
    shares /= shares.sum()
    # A few columns that plainly differ must not be drowned by many that do not.
    source, target = (own(rows) for rows in few)
    gaps = (source.mean(axis=0) - target.mean(axis=0)) ** 2
    noise = np.concat([source, target]).var(axis=0) * (1 / len(source) + 1 / len(target))
    clear = (gaps - 2 * np.log(_CLEAR * len(gaps)) * noise).clip(0)
    shares += clear / (clear.sum() or 1.0)
    kept = np.argsort(-shares, kind="stable")[:_MOST_COLUMN_FEATURES]
    scales = np.sqrt(_COLUMNS_VARIANCE * shares[kept] / shares[kept].sum())
    return lambda rows: np.concat([encode(rows), own(rows).take(kept, axis=1) * scales], axis=1)


def _exponents(encode: Encode, source: Sample, target: Sample, few: Sample) -> Floats:
    """θ·features for each row of `source`."""
    order = np.random.default_rng(0).permutation(len(source))
    fitted, others = np.sort(order[:_FITTED_ROWS]), np.sort(order[_FITTED_ROWS:])
    variances, axes = _axes(encode(few))
    if not len(variances):
        return np.zeros(len(source))
    row_work = FEATURE_COST * len(axes)
    (total,) = sum_rows(lambda page: [encode(page[0]).sum(axis=0)], [target], row_work)
    goal = total / len(target)

    def encoded(page: list[Sample]) -> Floats:
        return np.asarray((encode(page[0]) - goal) @ axes, np.float32)

    features = np.concat(list(over_rows(encoded, [source], row_work, rows=fitted)))
    noise = 1 / len(features) + 1 / len(target)
    ridge = noise / _prior_width(features.mean(axis=0, dtype=np.float64), variances, noise)
    theta = _balanced(features, variances, ridge)
    exponents = np.empty(len(source))
    exponents[fitted] = features @ theta
    if len(others):
        pages = over_rows(lambda page: encoded(page) @ theta, [source], row_work, rows=others)
        exponents[others] = np.concat(list(pages))
    return exponents


def _axes(features: Floats) -> tuple[Floats, Floats]:
    """The principal axes, so scaled that the variances along them sum to 1, and those variances."""
    centred = features - features.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = variances > max(1e-8 * variances.sum(), 1e-24 * np.mean(features**2))
    total = variances[kept].sum() or 1.0
    return variances[kept] / total, axes[:, kept] / np.sqrt(total)


def _prior_width(gaps: Floats, variances: Floats, noise: float) -> float:
    """The likeliest, if each gap is its feature's variance × θ, plus chance with `noise` × that variance."""
    spreads = noise * variances + _PRIOR_WIDTHS[:, None] * variances**2
    return float(_PRIOR_WIDTHS[np.argmin((np.log(spreads) + gaps**2 / spreads).sum(axis=1))])


def _balanced(features: Floats, variances: Floats, ridge: float) -> Floats:
    """The θ that minimises log Σ exp(θ·features) + ridge·‖θ‖²/2, for features about the target's mean."""
    from scipy.optimize import minimize

    # In these units the function is about equally curved in all directions.
    units = (variances + ridge) ** -0.5

    def objective(scaled: Floats) -> tuple[float, Floats]:
        theta = scaled * units

        def page_sums(cut: slice) -> Floats:
            exponents = features[cut] @ theta.astype(np.float32)
            weights = np.exp(np.maximum(exponents - exponents.max(), -60))
            return np.concat([[exponents.max(), weights.sum(dtype=np.float64)], weights @ features[cut]])

        sums = np.array(list(over_pages(page_sums, len(features), _PAGE_ROWS, features.size / 2)))
        top = sums[:, 0].max()
        totals = np.exp(sums[:, 0] - top) @ sums[:, 1:]
        value = top + np.log(totals[0]) + ridge * (theta @ theta) / 2
        return float(value), (totals[1:] / totals[0] + ridge * theta) * units

    # The gradient is in spreads of each feature, and a hundredth of a standard error is close enough.
    limits = {"maxiter": _STEPS, "gtol": 0.01 / len(features) ** 0.5, "ftol": 1e-8}
    found = minimize(objective, np.zeros(len(units)), jac=True, method="L-BFGS-B", options=limits)
    return np.asarray(found.x * units, np.float32)
