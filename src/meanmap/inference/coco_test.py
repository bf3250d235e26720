"""The test of independence by the constrained covariance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from meanmap.data.columns import from_matrix
from meanmap.data.convert import as_samples
from meanmap.data.missing import NanPolicy
from meanmap.data.sample import Sample
from meanmap.engine.approximation import Approximation, Rng, feature_map
from meanmap.engine.cholesky import centred_features
from meanmap.engine.costs import FULL_WORK
from meanmap.engine.threads import using_workers
from meanmap.errors import check_choice
from meanmap.inference.independence.coco_draws import (
    USUAL_STEPS,
    RowCoco,
    TableCoco,
    TermCoco,
    largest_singular,
)
from meanmap.inference.independence.inputs import paired_variables
from meanmap.inference.independence.layout import Layout, draws_of
from meanmap.inference.independence.measure import RANK, lowered
from meanmap.inference.independence.pairing import SINGLE_ROWS, Pairing
from meanmap.inference.independence.products import Bins, centred_sums
from meanmap.inference.independence.views import lone_view
from meanmap.inference.intervals import Interval
from meanmap.inference.notes import feature_method, feature_notes
from meanmap.inference.pipeline import run
from meanmap.inference.question import Measurement, Wording
from meanmap.inference.results import TestResult
from meanmap.kernels.base import Kernel, Use
from meanmap.kernels.custom import KernelChoice, kernels_for
from meanmap.options import ALPHA, Options, Rows, labelled, seed_from
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rkhs.operator import Operator, outer
from meanmap.rows.binning import independent_pieces
from meanmap.rows.blocks import MOST_BLOCKS

_EXACT_ROWS = 50_000
_COMPONENTS = 12
"""Where rows cannot swap, the draws use so many of each kernel's leading features."""
_INTERVAL_PIECES, _INTERVAL_DRAWS = 16, 999


def coco_test(
    x: Any,
    y: Any,
    *,
    kernel: KernelChoice = None,
    method: Literal["permutation"] = "permutation",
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
    """Test whether paired variables are independent, by the largest cov(f(x), g(y)) over functions of norm 1.

    There is no search. The result's `statistic` is COCO, its `witness` is f ⊗ g, and its `effect` is the
    normalised HSIC.

    Parameters
    ----------
    x, y
        The variables, with the same rows.
    kernel
        None is a Gaussian on scaled columns. Or one kernel, or one for each variable.
    method, n_resamples
        The null has so many draws, and no closed form.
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
    >>> coco_test(x, x**2 + noise, rng=0).pvalue
    0.0005
    """
    check_choice("For COCO, method", method, ("permutation",))
    options = Options(
        method, n_resamples, approximation, rank, rows, nan_policy, seed_from(rng), workers, alpha
    )
    with using_workers(workers):
        kernels = tuple(kernels_for(kernel, 2))
        samples = labelled(
            [each.on_host() for each in as_samples([x, y], labels=(groups, strata, time))], labels
        )
        paired = paired_variables(samples, kernels, options, groups=groups, strata=strata, time=time)
        return run(Covarying(paired, kernels, False, options))


@dataclass(frozen=True)
class Covarying(Pairing):
    """The effect and the columns describe the dependence, whichever statistic tests it."""

    wording = Wording("coco", "COCO", "dependent", "dependence")

    def measure(self) -> Measurement:
        kernels, options = self.adapted(self.variables), self.options
        exact, rank = self._exact_features(kernels), options.rank or RANK
        route = (None, None) if exact else (feature_method(options), rank)
        routed = replace(options, approximation=route[0], rank=route[1])
        fitted, hsic = replace(self, kernels=kernels, options=routed).estimated(None)
        maps, variables = fitted.maps or [_values, _values], fitted.variables
        if exact:
            variables = tuple(from_matrix(own, "features") for own in exact)
        layout = self.layout(SINGLE_ROWS if exact else MOST_BLOCKS)
        form: RowCoco | TableCoco | TermCoco
        doubt, scale = None, 1.0
        if isinstance(layout, Bins):
            sums, shape = self.binned_products(layout, _COMPONENTS)
            form, doubt = TermCoco.of(layout.partition, sums, shape), layout.doubt(sums)
            statistic = float(
                largest_singular(
                    _products(maps, variables, self.structure.strata, np.zeros(len(self.paired), np.intp))
                )[0]
            )
            scale = layout.scale_to(statistic, partial(_drawn, form, layout))
        else:
            few = not exact or (
                len(layout) <= MOST_BLOCKS and exact[0].shape[1] * exact[1].shape[1] <= RANK**2
            )
            form = TableCoco.of(maps, variables, layout) if few else RowCoco.of(exact, layout)
            statistic = float(form(layout.shuffles.given)[0])
        group, arrange = draws_of(layout)
        return Measurement(
            question=fitted,
            kernel=kernels,
            statistic=statistic,
            effect=hsic.effect,
            group=group,
            arrange=arrange,
            views=[lone_view(partial(_drawn, form, layout), form.noise, form.width, form.work, kernels)],
            approximation=route[0],
            notes=self.notes(bool(self.paired.drifting)) + ([] if exact else feature_notes(options, rank)),
            doubt=doubt,
            scale=scale,
            bound=self.trend(),
        )

    def _exact_features(self, kernels: Sequence[Kernel]) -> list[Floats]:
        """Features for the full statistic, or none if it is not asked for or would cost too much."""
        count, approximation = len(self.paired), self.options.approximation
        if approximation is not None and (approximation != "auto" or count > _EXACT_ROWS):
            return []
        affordable = int(FULL_WORK / Options.n_resamples / (2 * USUAL_STEPS * count / 7))
        most = count if approximation is None else max(affordable, RANK)
        found = []
        for kernel, variable in zip(kernels, self.variables, strict=True):
            points = kernel.points(variable, Use(contrast=True))
            features = centred_features(points, int(variable.content_order[count // 2]), most)
            if features is None:
                return []
            found.append(features if features.size else np.zeros((count, 1)))
        return found

    def witness(self, kernel: Sequence[Kernel]) -> Operator:
        with using_workers(self.options.workers):
            (f,), _, (g,) = super().witness(kernel).svd(1)
        return outer(f, g)

    def intervals(self, statistic: float, effect: float, level: float) -> tuple[Interval, Interval]:
        """COCO errs by at most the largest singular value of the error in the covariance, so this is wide."""
        with using_workers(self.options.workers):
            error = self._error(level)
        own = Interval(max(statistic - error, 0.0), statistic + error)
        return own, super().intervals(statistic, effect, level)[1]

    def _error(self, level: float) -> float:
        """That quantile of the error, from the scatter of independent pieces, as in Student's interval."""
        count, rng = len(self.paired), self.options.stream("interval")
        pieces = independent_pieces([count], self.structure, _INTERVAL_PIECES, rng)
        if (number := int(pieces.max()) + 1) < 2:
            return np.inf
        pairs = zip(self.kernels, self.variables, strict=True)
        maps = self.maps or [
            feature_map(kernel, variable, "nystrom", RANK, rng) for kernel, variable in pairs
        ]
        own = _products(maps, self.variables, self.structure.strata, pieces)
        scatter = own - np.multiply.outer(np.bincount(pieces) / count, own.sum(axis=0))
        multipliers = rng.standard_normal((_INTERVAL_DRAWS, number))
        multipliers *= np.sqrt(number / rng.chisquare(number - 1, (_INTERVAL_DRAWS, 1)))
        errors = [
            largest_singular(np.tensordot(part, scatter, 1)) for part in np.array_split(multipliers, 16)
        ]
        return float(np.quantile(np.concat(errors), level))


def _drawn(form: RowCoco | TableCoco | TermCoco, layout: Layout, draws: Any) -> Floats:
    return form(draws if isinstance(layout, Bins) else draws.partners)[None]


def _products(maps: Sequence[Any], variables: Sequence[Sample], strata: Ints | None, pieces: Ints) -> Floats:
    """(pieces, features of x, features of y): each piece's part of the covariance within strata."""
    weights = np.full(len(pieces), 1 / len(pieces))
    (sums,) = centred_sums(
        partial(lowered, maps, (0.0, 0.0)), variables, pieces, strata, weights, 2.0 * RANK**2
    )
    return np.asarray(sums.products / len(pieces))


def _values(sample: Sample) -> Floats:
    return sample.host
