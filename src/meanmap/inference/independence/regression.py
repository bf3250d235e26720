"""Ridge regression on the conditions, which leaves what they do not explain."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from meanmap.data.summaries import evenly
from meanmap.engine.pages import over_pages
from meanmap.inference.independence.basis import Basis, Conditions
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.distances import Cloud
from meanmap.rows.drift import broken_lines
from meanmap.rows.structure import Structure, places_in_time

Result = TypeVar("Result")

_HELD_CELLS, _PAGE_ROWS = 2**25, 4096
_PENALTIES = np.logspace(-12, -1, 34)
"""For each row."""
_MODULATORS, _PROBES = 6, 16
_SPANNED = 1e-8
"""A fit that leaves less than this share of a term has no use for it."""


class FixedEffects:
    """Terms that no penalty shrinks: a mean for each level of each factor, and any further sparse columns."""

    def __init__(self, count: int, factors: Sequence[Ints], further: Any = None) -> None:
        self.rows, self.design, self.freedom = count, None, 1
        if not factors and further is None:
            return
        from scipy import sparse
        from scipy.sparse.linalg import splu

        parts = [sparse.csr_array((np.ones(count), codes, np.arange(count + 1))) for codes in factors]
        parts += [] if further is None else [further]
        self.design = sparse.hstack(parts, format="csr")
        # Each part holds the constant, so a hair of ridge makes the system regular.
        gram = self.design.T @ self.design + 1e-9 * sparse.eye_array(self.design.shape[1])
        self.factored = splu(gram.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0)
        # A level that the others span, as a store's region is, leaves a pivot of only that hair.
        self.freedom = int(np.count_nonzero(self.factored.U.diagonal() > 1e-4))

    def sums(self, values: Floats, rows: slice = slice(None)) -> Floats:
        if self.design is None:
            return (np.ones(len(values)) @ values)[None]
        return np.asarray(self.design[rows].T @ values)

    def coefficients(self, sums: Floats) -> Floats:
        return sums / self.rows if self.design is None else np.asarray(self.factored.solve(sums))

    def fitted(self, coefficients: Floats) -> Floats:
        return coefficients if self.design is None else np.asarray(self.design @ coefficients)


@dataclass(frozen=True)
class Fit:
    residuals: Floats
    penalty: float


class Regression:
    """Strata get means of their own. If the variables `drift`, a broken line in time takes that out."""

    def __init__(
        self, conditions: Conditions, structure: Structure, rank: int | None = None, drift: bool = False
    ) -> None:
        count, self.held = len(conditions), None
        factors = conditions.factors() + ([] if structure.strata is None else [structure.strata])
        slow = broken_lines(count)[places_in_time([count], structure.time)] if drift else None
        self.effects = effects = FixedEffects(count, factors, slow)
        self.conditions, self.structure, self.basis = conditions, structure, Basis.of(conditions, rank)
        first = self.basis(slice(_PAGE_ROWS))
        self.width = first.shape[1]
        if count <= _PAGE_ROWS:
            self.held = first
        elif count * self.width <= _HELD_CELLS:
            held = np.empty((count, self.width))
            list(self._pages(held.__setitem__))
            self.held = held
        gram: Any = 0
        sums: Any = 0
        for own_gram, own_sums in self._pages(lambda cut, rows: (rows.T @ rows, effects.sums(rows, cut))):
            gram, sums = gram + own_gram, sums + own_sums
        self.means = effects.coefficients(sums)
        values, self.directions = np.linalg.eigh(gram - sums.T @ self.means)
        self.values = values.clip(0)
        self.freedom = count - effects.freedom
        # Below this, the penalty would be lost in the rounding errors of the eigenvalues.
        self.penalties = np.maximum(_PENALTIES * count, 1e-14 * np.trace(gram))[:, None]

    def _pages(self, function: Callable[[slice, Floats], Result]) -> Iterator[Result]:
        count = len(self.conditions)
        if (held := self.held) is not None:
            return over_pages(lambda cut: function(cut, held[cut]), count, _PAGE_ROWS, 2.0 * held.size)
        work = count * self.width * (20.0 + self.width / 10)
        return over_pages(lambda cut: function(cut, self.basis(cut)), count, _PAGE_ROWS, work)

    def fit(self, features: Floats, undersmoothing: float) -> Fit:
        """With a penalty that is `undersmoothing` times less than the one that predicts best.

        What remains of the conditions raises false alarms, whereas too close a fit only costs a little power.
        """
        centred, along = self._projected(features)
        penalty = self._penalty(centred, along, undersmoothing)
        return Fit(self._left(centred, along, penalty), penalty)

    def residuals(self, features: Floats, penalty: float) -> Floats:
        return self._left(*self._projected(features), penalty)

    def gram_left(self, features: Floats, penalty: float) -> Floats:
        """The inner products of `features` with their residuals, at half the cost of those."""
        centred, along = self._projected(features)
        return np.asarray(centred.T @ centred - along.T @ (along / (self.values[:, None] + penalty)))

    def freedom_left(self, penalty: float) -> float:
        return self.freedom - float(np.sum(self.values / (self.values + penalty)))

    def _projected(self, features: Floats) -> tuple[Floats, Floats]:
        centred = features - self.effects.fitted(self.effects.coefficients(self.effects.sums(features)))
        return centred, self.directions.T @ sum(self._pages(lambda cut, rows: rows.T @ centred[cut]))

    def _left(self, centred: Floats, along: Floats, penalty: float) -> Floats:
        weights = self.directions @ (along / (self.values[:, None] + penalty))
        predicted = np.concat(list(self._pages(lambda _, rows: rows @ weights)))
        return np.asarray(centred - predicted + self.effects.fitted(self.means @ weights))

    def _penalty(self, centred: Floats, along: Floats, undersmoothing: float) -> float:
        """By generalised cross-validation, among the penalties that leave half of the rows' freedom."""
        left = self.penalties / (self.values + self.penalties)
        explained = ((1 + left) / (self.values + self.penalties)) @ (along**2).sum(axis=1)
        freedom = self.freedom - (1 - left).sum(axis=1)
        allowed = freedom >= self.freedom / 2
        allowed[-1] = True
        errors = (np.vdot(centred, centred) - explained) / np.maximum(freedom, 1e-9) ** 2
        best = self.penalties[np.argmin(np.where(allowed, errors, np.inf)), 0]
        return float(max(best / undersmoothing, self.penalties[allowed][0, 0]))

    def retained(self, fit: Fit) -> float:
        """The share that the fit would leave of noise which is as alike between rows as its residuals may be.

        Such noise holds fewer independent values than rows, so the fit uses up more of them.
        """
        noise: Floats
        if (units := self.structure.units) is not None:
            noise = np.random.default_rng(0).standard_normal((int(units.max()) + 1, _PROBES))[units]
        elif self.structure.kind == "series":
            # Backwards in time, the residuals keep their memory and lose their tie to the conditions.
            places = places_in_time([len(fit.residuals)], self.structure.time)
            noise = fit.residuals[np.argsort(places)[::-1][places], :_PROBES]
        else:
            return 1.0
        size = float(np.vdot(noise, noise))
        return float(np.vdot(noise, self.residuals(noise, fit.penalty))) / size if size else 1.0

    @cached_property
    def modulators(self) -> Floats:
        """The functions of the conditions that vary most, bounded so that no far row rules them."""
        scaled = self.directions / np.sqrt(self.values / len(self.conditions) + 1e-9)
        scores = np.concat(list(self._pages(lambda _, rows: rows @ scaled[:, ::-1][:, :_MODULATORS])))
        return np.asarray(np.tanh((scores - scores.mean(axis=0)) / 2))

    def are_smooth(self, residuals: Floats) -> NDArray[np.bool_]:
        """Whether each column mostly has the same sign in rows with near conditions, as noise would not."""
        rows = evenly(len(residuals), _PAGE_ROWS)
        points, asked = Cloud.of(self.conditions.coordinates[rows], mend=False), evenly(len(rows), 128)
        apart = points[asked].squared_distances(points)
        nearest = np.where(apart > 1e-12, apart, np.inf).argmin(axis=1)
        agree = (residuals[rows[asked]] * residuals[rows[nearest]] > 0).mean(axis=0)
        return np.asarray(agree > 0.5 + 2.5 / len(asked) ** 0.5)

    def shown_variance(self, x: Fit, y: Fit) -> float:
        """The variance that products of residuals seem to have over the true one.

        Fitting shrinks each residual, but also ties them together, which gives back part of the variance.
        """
        left, right = (fit.penalty / (self.values + fit.penalty) for fit in (x, y))
        untouched = self.freedom - self.width
        seeming = (untouched + left @ left) * (untouched + right @ right) / len(self.conditions)
        by_row = float(seeming / max(untouched + left**2 @ right**2, 1e-9))
        kept = self.retained(x), self.retained(y)
        # A series' residuals have lost their share once already, so each one's counts.
        by_memory = kept[0] * kept[1] if self.structure.kind == "series" else min(kept)
        return max(min(by_row, by_memory), 0)


@dataclass(frozen=True)
class Extended(Fit):
    """A fit that takes further terms, which no penalty shrinks, and sets rows aside."""

    regression: Regression
    doubtful: NDArray[np.bool_]
    """The rows whose residuals may be mostly the error of the fit."""
    taken: Floats
    """(rows, directions): what is left of the further terms, whitened."""

    @classmethod
    def of(cls, regression: Regression, fit: Fit) -> Extended:
        nothing = fit.residuals[:, :0]
        return cls(fit.residuals, fit.penalty, regression, np.zeros(len(nothing), bool), nothing)

    def left_of(self, terms: Floats) -> Floats:
        """What the fit so far leaves of (rows, terms)."""
        return self.regression.residuals(terms, self.penalty) - self.taken @ (self.taken.T @ terms)

    def pvalue(self, terms: Floats, column: int) -> float:
        """For what these terms would explain of a column of the residuals."""
        from scipy.special import chdtrc

        residuals, shared = self.residuals[:, column], self.taken.T @ terms
        gram = self.regression.gram_left(terms, self.penalty) - shared.T @ shared
        explained = np.sum((residuals @ terms @ _whitening(terms, gram)) ** 2)
        variance = residuals @ residuals / max(self.regression.freedom_left(self.penalty), 1)
        return float(chdtrc(terms.shape[1] - 1, explained / (variance + 1e-300)))

    def with_terms(self, terms: Floats) -> Extended:
        lefts = self.left_of(terms)
        whitening = _whitening(terms, terms.T @ lefts)
        fresh = lefts @ whitening
        residuals = self.residuals - fresh @ (whitening.T @ (terms.T @ self.residuals))
        return replace(self, residuals=residuals, taken=np.hstack([self.taken, fresh]))

    def doubting(self, rows: Ints, errors: Floats | None = None) -> Extended:
        """The `errors` of these rows are taken out of the features, lest they sway the fit of the others."""
        added = np.bincount(rows, minlength=len(self.doubtful)) > 0
        swayed = 0 if errors is None else self.left_of(errors * added[:, None])
        return replace(self, residuals=self.residuals - swayed, doubtful=self.doubtful | added)


def _whitening(terms: Floats, gram: Floats) -> Floats:
    """(terms, directions), without those that the fit spans already."""
    scales = 1 / np.sqrt(np.einsum("ij,ij->j", terms, terms) + 1e-300)
    values, vectors = np.linalg.eigh(gram * np.outer(scales, scales))
    kept = values > _SPANNED
    return np.asarray(scales[:, None] * vectors[:, kept] / np.sqrt(values[kept]))
