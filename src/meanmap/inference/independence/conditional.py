"""The kernel test of conditional independence (Zhang, Peters, Janzing and Schölkopf 2011), in low-rank form.

Features of x and of y are regressed on the conditions. If nothing else links the two, each product of their
residuals has mean 0.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meanmap.data.convert import check_rows
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError, option
from meanmap.inference.independence.basis import Conditions
from meanmap.inference.independence.correlations import binned
from meanmap.inference.independence.dependence import Dependence
from meanmap.inference.independence.measure import share
from meanmap.inference.independence.products import Bins, ProductSums
from meanmap.inference.independence.regression import Fit, Regression
from meanmap.inference.independence.residuals import (
    Standard,
    departure_features,
    kernel_residuals,
    leading_features,
)
from meanmap.inference.independence.views import lone_view, span_view
from meanmap.inference.intervals import Interval, hsic_interval
from meanmap.inference.notes import feature_method
from meanmap.inference.question import Measurement
from meanmap.kernels.dot import DotPoints
from meanmap.nulls import curves
from meanmap.nulls.adaptive import View
from meanmap.nulls.cumulants import Cumulants
from meanmap.primitives.arrays import Floats
from meanmap.rows.binning import interval_units

LEAST_ROWS = 20
_CURVE_BINS, _INTERVAL_ROWS = 512, 8192
_SPANS = {(1, 1): 0.45, (2, 2): 0.16, (1, 3): 0.06, (3, 1): 0.06, (4, 4): 0.08, (8, 8): 0.04}
"""How many features of the departures of x and of y, and what that is worth beforehand."""
_MODULATORS = {2: 0.075, 6: 0.075}
"""The same for features of the conditions, which multiply the first product."""


@dataclass(frozen=True)
class Conditioning(Dependence):
    """The last of the paired variables holds the conditions."""

    shown: float = 1.0
    """The variance that products of the residuals show, over their true one."""

    def measure(self) -> Measurement:
        options, count = self.options, len(self.paired)
        if options.approximation is None:
            remedy = option("approximation", "auto")
            raise InputError(f"A conditional test on numbers runs on features. Use {remedy}.")
        check_rows(self.variables[0], LEAST_ROWS, "a conditional test on numbers")
        variables = tuple(variable.on_host() for variable in self.variables)
        drifts = sum(len(own) > 0 for own in self.paired.drifting[:2]) == 2
        kernels, bins = self.adapted(variables), Bins.of(count, self.structure, steadied=drifts)
        conditions = Conditions.of(self.paired.variables[2].on_host())
        regression = Regression(conditions, self.structure, options.rank, drifts)
        pairs = list(zip(kernels, variables, strict=True))
        x, y = tested = [
            kernel_residuals(regression, leading_features(*each, options), jumps=not self.searching)
            for each in pairs
        ]
        statistic, _, effect = _estimates(x.residuals, y.residuals)
        shown, scale = 1.0 if self.searching else regression.shown_variance(x, y), 1.0
        if self.searching:
            tested = [departure_features(regression, Standard.of(*each, options), options) for each in pairs]
            view, doubt = departure_view(regression, bins, *tested)
        else:
            sums = bins.sums(x.residuals, y.residuals)
            norms = bins.norms(bins.corrected(sums.products, shown * sums.shown_variance))
            view, doubt = lone_view(norms, norms.noise, len(bins), norms.work, None), norms.doubt
            scale = bins.scale_to(statistic, norms)
        notes = [
            f"Nothing is left of {variable.label} once {self.given} is known."
            for variable, fit in zip(variables, tested, strict=True)
            if not fit.residuals.any()
        ]
        notes.append(
            f"The null is approximate: it holds as far as a regression on {self.given} takes out all that it"
            " explains. An intricate effect of several conditions together may be missed."
        )
        return Measurement(
            question=replace(self, kernels=kernels, residuals=(x.residuals, y.residuals), shown=shown),
            kernel=kernels,
            statistic=statistic,
            effect=effect,
            group=bins.partition.group,
            arrange=bins.partition.arrange,
            views=[view],
            approximation=feature_method(options),
            notes=[*self.notes(drifts), *notes],
            doubt=doubt,
            given=self.given,
            scale=scale,
        )

    def curve(self) -> curves.Null:
        """A curve for the weighted χ² law that flips of the signs tend to."""
        assert self.residuals is not None
        count = len(self.paired)
        sums = ProductSums.of(*self.residuals, np.arange(count) % _CURVE_BINS, min(count, _CURVE_BINS))
        shown = np.maximum(self.shown * sums.shown_variance, 1e-9)
        flat = (sums.products / (count * np.sqrt(shown))).reshape(len(sums.products), -1)
        weights = np.linalg.eigvalsh(flat.T @ flat).clip(0)
        if not (spread := float(np.sqrt(2 * weights @ weights))):
            return curves.Degenerate()
        cumulants = Cumulants(float(weights.sum()), spread, 8 * float(np.sum((weights / spread) ** 3)))
        if self.options.method == "gamma":
            return curves.gamma(cumulants.mean, spread)
        pearson = self.options.method == "pearson"
        return curves.pearson(cumulants) if pearson else curves.spectral(cumulants, weights)

    def witness(self, kernel: Any) -> Any:
        raise InputError("This test has no witness: what it sees varies with the conditions.")

    def intervals(self, statistic: float, effect: float, level: float) -> tuple[Interval, Interval]:
        assert self.residuals is not None
        rows, unbiased = self.some_rows(_INTERVAL_ROWS), _estimates(*self.residuals)[1]
        k, l = (DotPoints(each[rows]) for each in self.residuals)
        with using_workers(self.options.workers):
            units = interval_units([len(rows)], self.structure.take(rows))
            return hsic_interval(k, l, units, unbiased, effect, level, total=len(self.paired))


def _estimates(x: Floats, y: Floats) -> tuple[float, float, float]:
    """The squared norm of the residuals' covariance, the same without its bias, and that normalised."""
    biased = float(np.sum((x.T @ y) ** 2)) / len(x) ** 2
    unbiased = biased - float(np.sum(x**2, axis=1) @ np.sum(y**2, axis=1)) / len(x) ** 2
    return biased, unbiased, share(unbiased, np.linalg.norm(x.T @ x) * np.linalg.norm(y.T @ y) / len(x) ** 2)


def departure_view(regression: Regression, bins: Bins, x: Fit, y: Fit) -> tuple[View[Any], str | None]:
    """Products of the departures' smoothest features, and the first times features of the conditions."""
    own = x.residuals.shape[1]
    sums = bins.sums(np.hstack([x.residuals, regression.modulators * x.residuals[:, :1]]), y.residuals)
    down, across = np.indices(sums.products.shape[1:])
    members = [(down < min(a, own)) & (across < b) for a, b in _SPANS]
    members += [(down >= own) & (down < own + count) & (across == 0) for count in _MODULATORS]
    used = np.asarray(np.any(members, axis=0))
    found = binned(bins, sums.products[:, used], regression.shown_variance(x, y) * sums.shown_variance[used])
    words = "a smooth relation of what the conditions leave", "a relation that varies with the conditions"
    weights = np.array([*_SPANS.values(), *_MODULATORS.values()])
    view = span_view(
        found, list(np.array(members)[:, used]), weights, lambda i: (words[int(i >= len(_SPANS))], None)
    )
    return view, found.doubt
