"""The kernel test of conditional independence (Zhang, Peters, Janzing and Schölkopf 2011), in low-rank form.

Features of x and of y are regressed on the conditions. If nothing else links the two, each product of their
residuals has mean 0, so the null flips the signs of sums of these products over bins of rows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanmap.data.convert import check_rows, from_matrix
from meanmap.data.sample import Name, Sample
from meanmap.engine.approximation import feature_map
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError
from meanmap.inference.independence.conditions import own_means
from meanmap.inference.independence.flips import Flips, product_views
from meanmap.inference.independence.inputs import DEPENDENCE, Paired
from meanmap.inference.independence.regression import Regression
from meanmap.inference.intervals import Interval, hsic_interval
from meanmap.inference.results import TestResult
from meanmap.inference.route import distinct, feature_method, kernel_notes
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel
from meanmap.kernels.dot import DotPoints
from meanmap.nulls.adaptive import Panel
from meanmap.nulls.curves import Null
from meanmap.nulls.permutation import Ranking
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints, to_numpy
from meanmap.rows.series import midranks
from meanmap.views.geometry import scale_in_words
from meanmap.views.ranks import MISSING, RankScores

_LEAST_ROWS, _MOST_RANK = 20, 320
_LANDMARKS, _FEATURES, _MODULATORS = 20, 16, 6
_RANKED_COLUMNS, _INTERVAL_ROWS = 32, 8192
_UNDERSMOOTHING, _BASE_UNDERSMOOTHING = 10, 1e4
"""Features of a variable itself follow the conditions far less smoothly than those of its departures do."""
_ROUNDING, _SMALL = 1e-6, 0.05


@dataclass(frozen=True)
class Conditioning:
    """The data of a conditional test, and the residuals of each variable's base features."""

    paired: Paired
    residuals: tuple[Floats, Floats]
    units: Ints | None
    unbiased: float
    options: Options
    workers: int

    def witness(self, kernel: Any) -> Any:
        raise InputError("This test has no witness: what it sees varies with the conditions.")

    def columns(self) -> Mapping[Name, Any]:
        return {}

    def intervals(self, statistic: float, effect: float, level: float) -> tuple[Interval, Interval]:
        count = len(self.paired)
        rows = np.sort(self.options.stream("subsample").permutation(count)[:_INTERVAL_ROWS])
        k, l = (DotPoints(each[rows]) for each in self.residuals)
        with using_workers(self.workers):
            units = self.paired.structure.take(rows).units
            return hsic_interval(k, l, units, self.unbiased, effect, level, total=count)


def run_conditional(
    paired: Paired, kernels: Sequence[Kernel], search: bool, options: Options, workers: int
) -> TestResult:
    """The last variable holds the conditions, and its kernel is the automatic one."""
    if options.approximation is None:
        raise InputError(
            "A conditional test on numbers, or on a series, runs on features. Use approximation='auto'."
        )
    check_rows(paired.variables[0], _LEAST_ROWS, "a conditional test on numbers or a series")
    variables, count = [variable.on_host() for variable in paired.variables], len(paired)
    notes = [note for k, v in zip(kernels, variables, strict=True) for note in kernel_notes(k, v)]
    kernels = [kernel.adapt(variable) for kernel, variable in zip(kernels[:2], variables, strict=False)]
    conditions = variables[2]
    rank = options.rank or int(
        min(count / 2, 2.7 * count**0.5, _MOST_RANK) if conditions.width > 1 else 8 * count**0.25
    )
    flips = Flips.of(count, paired.structure, options)
    # Slow drifts would pass for effects of the conditions, and make all pieces of a series agree in sign.
    pieces = flips.bins if paired.structure.kind == "series" else None
    levels = own_means(conditions, paired.structure.strata, pieces)
    regression = Regression(_at_unit_scale(conditions), conditions, levels, rank)
    pair = list(zip(kernels, variables, strict=False))
    features = [_leading(kernel, variable, options) for kernel, variable in pair]
    shortfall = 1.0
    if search and options.method == "permutation":
        first = regression.residuals([_columns(*each, options) for each in pair], [_UNDERSMOOTHING] * 2)
        features += [_departures(regression, residuals, options) for residuals, _ in first]
        shortfall = regression.shortfall(first[0][1], first[1][1])
    undersmoothing = [_BASE_UNDERSMOOTHING] * 2 + [_UNDERSMOOTHING] * (len(features) - 2)
    fits = regression.residuals(features, undersmoothing)
    residuals = [
        _undetermined(regression, fit[0], f.std(axis=0)) for fit, f in zip(fits, features, strict=True)
    ]
    (x, y), tested = residuals[:2], residuals[-2:]
    shortfall = min(shortfall, regression.shortfall(fits[-2][1], fits[-1][1]))
    covariance, scale = x.T @ y / count, np.linalg.norm(x.T @ x) * np.linalg.norm(y.T @ y) / count**2
    statistic = float(np.sum(covariance**2))
    unbiased = statistic - float(np.sum(x**2, axis=1) @ np.sum(y**2, axis=1)) / count**2
    null: Ranking | Null
    view = None
    if options.method != "permutation":
        null = flips.curve(x, y, shortfall)
    elif search:
        modulators = regression.leading(_MODULATORS)
        views = product_views(flips, tested[0], tested[1], modulators, shortfall)
        null, view = Panel(views, flips.signs, flips.shuffles, options).rank()
    else:
        null = flips.rank(flips.sums(x, y, shortfall), options)
        null = null.rescaled(statistic, statistic / null.score if null.score > 0 else 1.0)
    notes += [
        f"Nothing is left of {variable.label} once {conditions.label} is known."
        for variable, left in zip(variables, tested, strict=False)
        if not left.any()
    ]
    notes.append(
        f"The null is approximate: it holds as far as a smooth regression on {conditions.label} takes out all"
        " that it explains. Many conditions, or abrupt effects of them, need many rows."
    )
    return TestResult(
        wording=DEPENDENCE,
        labels=paired.labels[:2],
        sizes=(count, count),
        kernel=tuple(kernels),
        statistic=statistic,
        effect=float(np.clip(unbiased / scale, 0, 1)) if scale > 0 else 0.0,
        view=view[0] if view else scale_in_words(0),
        method=options.method,
        approximation=feature_method(options),
        rows=paired.structure.kind,
        seed=options.seed,
        notes=distinct([*paired.notes, *notes]),
        null=null,
        question=Conditioning(paired, (x, y), paired.structure.units, unbiased, options, workers),
        view_kernel=None,
        given=conditions.label,
    )


def _leading(kernel: Kernel, sample: Sample, options: Options) -> Floats:
    """The leading principal components of an adapted kernel's features, which keep their own variances."""
    landmarks = _LANDMARKS * min(sample.width, 4)
    mapping = feature_map(kernel, sample, feature_method(options), landmarks, options.stream("features"))
    features = np.concat([tile @ mapping.mixing for _, tile in mapping.tiles(sample)])
    size = float(np.sum(features**2))
    features -= features.mean(axis=0)
    values, vectors = np.linalg.eigh(features.T @ features)
    kept = np.flatnonzero(values > max(1e-5 * values.max(initial=0), 1e-20 * size))[::-1][:_FEATURES]
    return np.asarray(features @ vectors[:, kept]) if len(kept) else np.zeros((len(sample), 1))


def _undetermined(regression: Regression, residuals: Floats, spread: Floats | float) -> Floats:
    """Zero for a feature that the conditions determine, of which only the error of the fit is left."""
    size = residuals.std(axis=0)
    determined = size <= _ROUNDING * spread
    if (small := (size < _SMALL * spread) & ~determined).any():
        determined |= small & regression.are_smooth(residuals)
    return np.asarray(residuals * ~determined)


def _columns(kernel: Kernel, sample: Sample, options: Options) -> Floats:
    """The variable's coordinates, and then the normal scores of their ranks, each of unit variance."""
    from scipy.special import ndtri

    assert isinstance(kernel, Automatic)
    columns = to_numpy(kernel.coordinates(sample))
    if not sample.width <= columns.shape[1] <= _RANKED_COLUMNS:
        columns = _leading(kernel, sample, options)
    both = np.hstack([columns, ndtri(midranks(columns.T, np.zeros(columns.shape[1]))).T])
    spread = both.std(axis=0)
    return np.asarray(both / np.where(spread > 0, spread, np.inf))


def _departures(regression: Regression, residuals: Floats, options: Options) -> Floats:
    """Features of how far a row departs from what the conditions predict.

    These are functions of the variable and the conditions together, and see more than the variable's own when
    the conditions explain most of it. Each column is predicted as it is, or by its ranks if that fits better.
    """
    plain, ranked = np.hsplit(residuals, 2)
    better = np.where(plain.std(axis=0) < ranked.std(axis=0), plain, ranked)
    return _smooth(_undetermined(regression, better, 1.0), options)


def _smooth(columns: Floats, options: Options) -> Floats:
    """Smooth functions of all columns, the simplest first."""
    if columns.shape[1] == 1:
        return RankScores.of(columns, 0.0, unseen=False, features=MISSING)(columns)[:, 0].astype(np.float64)
    sample = from_matrix(columns, "departures")
    return _leading(_at_unit_scale(sample), sample, options)


def _at_unit_scale(sample: Sample) -> Automatic:
    """With the median distance of so many normal columns for a bandwidth, which spares measuring it."""
    return Automatic((2 * sample.width - 1.1) ** 0.5).adapt(sample)
