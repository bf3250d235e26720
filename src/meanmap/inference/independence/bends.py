"""Effects that bend or jump along a combination of the conditions, as a threshold on a score does.

Bumps on all columns would need far more rows to follow these. So the effect is fitted as a broken line, the
link, of a linear or quadratic index of the conditions, as in projection pursuit (Friedman and Stuetzle 1981).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from meanmap.inference.independence.regression import Extended
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.ranks import midranks

SCANNED_COLUMNS = 2
"""The leading features of a variable show where its others bend or jump."""
_HINT, _FEW_ROWS = 0.2, 400
"""With few rows, the p-value below which a bend is fitted, as the bumps hide most of a real one.

The misfit that would mislead the test shows as a χ² that grows with the root of the rows.
"""
_KNOTS, _ROUGH_STEPS, _FINE_STEPS = 4.0, 2, 4
"""Times the fourth root of the rows. Half as many serve while the index is still rough."""
_MOST_KNOTS = 40
_DAMPING = 1e-3
_FAR = 10.0
"""Beyond so many spreads of the noise from the middle, a link errs by more than the noise does."""
_WINDOW, _STEEP, _STEEPER = 32, 1.0, 3.0
"""A row is doubtful if, within such a part of the rows, the link rises by so many spreads of the noise and
by so many times its usual rise. A small error of the index would there outweigh the noise."""


@dataclass(frozen=True)
class _Target:
    values: Floats
    weights: Floats
    """The inverse of each row's error, in proportion."""

    def solved(self, design: Floats, damping: float = 1e-8) -> Floats:
        weighted = design.T * self.weights**2
        gram = weighted @ design
        return np.linalg.solve(gram + np.diag(damping * gram.diagonal() + 1e-12), weighted @ self.values)


@dataclass(frozen=True)
class _Link:
    """Broken lines along an index."""

    index: Floats
    knots: Floats
    segments: Ints
    hats: Floats
    """(rows, knots): from the heights at the knots to the line through them."""

    @classmethod
    def along(cls, index: Floats, count: int) -> _Link:
        ordered, rows = np.sort(index), np.arange(len(index))
        knots = np.unique(ordered[(_knot_shares(count) * rows[-1]).astype(np.intp)])
        knots = knots if len(knots) > 1 else np.append(knots, knots + 1)
        segments = np.searchsorted(knots[1:-1], index, side="right")
        hats = np.zeros((len(index), len(knots)))
        hats[rows, segments + 1] = shares = (index - knots[segments]) / np.diff(knots)[segments]
        hats[rows, segments] = 1 - shares
        return cls(index, knots, segments, hats)


@dataclass(frozen=True)
class _Bend:
    link: _Link
    curve: Floats
    """The link's height in each row."""
    tangents: Floats
    """(rows, coefficients): how the curve moves with each coefficient of the index."""
    error: float

    @classmethod
    def at(cls, polynomial: Floats, coefficients: Floats, target: _Target, knots: int) -> _Bend:
        """The link is fitted beside the polynomial, which takes what does not pass through the index."""
        link = _Link.along(polynomial @ coefficients, knots)
        unit = link.index / (np.linalg.norm(link.index) + 1e-300)
        beside = polynomial - np.outer(unit, unit @ polynomial)
        design = np.hstack([link.hats, beside])
        solution = target.solved(design)
        heights, errors = solution[: len(link.knots)], target.weights * (target.values - design @ solution)
        slopes = (np.diff(heights) / np.diff(link.knots))[link.segments]
        return cls(link, link.hats @ heights, polynomial * slopes[:, None], float(errors @ errors))

    @classmethod
    def refined(cls, polynomial: Floats, coefficients: Floats, target: _Target, knots: int) -> _Bend:
        """By the steps of Gauss and Newton, each halved while it does not lower the error."""
        for count, steps in ((knots // 2, _ROUGH_STEPS), (knots, _FINE_STEPS)):
            best, step = cls.at(polynomial, coefficients, target, count), None
            for _ in range(steps):
                if step is None:
                    design = np.hstack([best.link.hats, polynomial, best.tangents])
                    step = target.solved(design, _DAMPING)[-len(coefficients) :]
                if (tried := cls.at(polynomial, coefficients + step, target, count)).error < best.error:
                    best, coefficients, step = tried, coefficients + step, None
                else:
                    step = step / 2
        return best

    @property
    def cost(self) -> float:
        """Schwarz's criterion."""
        rows, coefficients = self.tangents.shape
        return float(rows * math.log(self.error + 1e-300) + coefficients * math.log(rows))

    def steep_rows(self, noise: float) -> Ints:
        order = np.argsort(self.link.index)
        window = max(len(order) // _WINDOW, 2)
        heights = np.pad(self.curve[order], window, mode="edge")
        rises = np.empty(len(order))
        rises[order] = abs(heights[2 * window :] - heights[: -2 * window])
        return np.flatnonzero(rises > max(_STEEP * noise, _STEEPER * float(np.median(rises))))


def with_bends(fit: Extended, features: Floats) -> Extended:
    """`fit`, of these `features`, with the bends that its residuals hint at."""
    from scipy.special import ndtri

    polynomials, knots = (
        fit.regression.conditions.polynomials,
        int(min(_KNOTS * len(features) ** 0.25, _MOST_KNOTS)),
    )
    hint = _HINT ** math.sqrt(max(len(features) / _FEW_ROWS, 1))
    for column, values in enumerate(features.T[: SCANNED_COLUMNS * bool(polynomials)]):
        # By ranks, so that no far value rules the first guess.
        scores = _Target(ndtri(midranks(values[None], np.zeros(1))[0]), np.ones(len(values)))
        guesses = [(each, scores.solved(each)) for each in polynomials]
        links = [_Link.along(each @ coefficients, knots // 2) for each, coefficients in guesses]
        if all(fit.pvalue(link.hats, column) > hint for link in links):
            continue
        distances = (values - np.median(values)) / (_FAR * _noise(fit, column))
        target = _Target(values, (1 + distances**2) ** -0.5)
        bend = min((_Bend.refined(*guess, target, knots) for guess in guesses), key=lambda each: each.cost)
        terms = np.hstack([bend.link.hats, bend.tangents])
        fit, design = fit.with_terms(terms), np.hstack([terms, polynomials[0]])
        errors = features - design @ _Target(features, target.weights).solved(design)
        fit = fit.doubting(bend.steep_rows(_noise(fit, column)), errors)
    return fit


def _noise(fit: Extended, column: int) -> float:
    """The spread of normal residuals, from their median size."""
    return 1.5 * float(np.median(abs(fit.residuals[:, column]))) + 1e-100


@cache
def _knot_shares(count: int) -> Floats:
    """Between even ranks, which suit a jump, and even normal scores, which suit a steep tail."""
    from scipy.special import ndtr

    shares = (ndtr(np.linspace(-2.7, 2.7, count)) + np.linspace(0, 1, count)) / 2
    shares[[0, -1]] = 0, 1
    return np.asarray(shares)
