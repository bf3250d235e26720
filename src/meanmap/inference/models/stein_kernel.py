"""The Stein kernel, whose features have mean 0 under the model that has the given score."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from meanmap.data.convert import as_sample
from meanmap.data.missing import refuse_missing
from meanmap.data.pooling import match_columns
from meanmap.data.sample import Sample
from meanmap.errors import InputError, InputTypeError
from meanmap.kernels.base import Points
from meanmap.kernels.geometry import centre_of, in_range
from meanmap.kernels.radial import Gaussian, InverseMultiquadric, known_bandwidth
from meanmap.primitives.arrays import Array, Ints, is_tensor, like, namespace, to_numpy, widen
from meanmap.primitives.distances import squared_norms
from meanmap.primitives.loops import decay, root

SmoothKernel = Gaussian | InverseMultiquadric


@dataclass(frozen=True)
class Scored:
    """Rows, the gradient of the model's log density at each, and the fitted base kernel."""

    rows: Sample
    scores: Array
    kernel: SmoothKernel

    @classmethod
    def of(cls, x: Any, score: Any, kernel: object) -> Scored:
        """Without a kernel, each column is measured in its own mean deviation."""
        if kernel is not None and type(kernel) not in (Gaussian, InverseMultiquadric):
            raise InputTypeError(
                "A Stein discrepancy differentiates its kernel, so kernel must be None, Gaussian() or"
                f" InverseMultiquadric(), not {kernel!r}."
            )
        rows = as_sample(x).loaded()
        if rows.levels:
            name = rows.names[next(iter(rows.levels))]
            raise InputTypeError(f"A score is a gradient, so x must hold numbers, unlike column {name!r}.")
        refuse_missing(rows, "Drop that row")
        if callable(score):
            score = score(np.asarray(x, float) if isinstance(x, list | tuple) else x)
        values, scores = widen(rows.values), widen(_checked_scores(score, rows))
        if is_tensor(scores):
            values = like(values, scores)
        scores = like(scores, values)
        if kernel is None:
            deviations = abs(rows.host - np.median(rows.host, axis=0)).mean(axis=0)
            units = like(np.where(deviations > 0, deviations, 1.0), values)
            values, scores = values / units, scores * units
        rows = replace(rows, values=values)
        base: Any = kernel or InverseMultiquadric()
        return cls(rows, scores, base.adapt(rows))

    def on_host(self) -> Scored:
        """In NumPy, without gradients."""
        kernel = replace(self.kernel, bandwidth=known_bandwidth(self.kernel.bandwidth))
        return Scored(self.rows.on_host(), to_numpy(self.scores), kernel)

    def points(self, stretch: float = 1.0) -> SteinPoints:
        """At `stretch` times the kernel's bandwidth."""
        values, scores, bandwidth = self.rows.values, self.scores, self.kernel.bandwidth
        if is_tensor(bandwidth) and not is_tensor(values):
            values, scores = like(values, widen(bandwidth)), like(scores, widen(bandwidth))
        unit = like(bandwidth, values) * stretch
        places = in_range("A Stein kernel", (values - centre_of(values)) / unit, 0, 1e7)
        slopes = in_range("A Stein kernel", scores * unit, 0, 1e70)
        xp, norms = namespace(places), squared_norms(places)
        tail = xp.stack([norms, (places * slopes).sum(1), xp.ones_like(norms)], axis=1)
        exponent = self.kernel.exponent if isinstance(self.kernel, InverseMultiquadric) else None
        return SteinPoints(xp.concat([places, slopes, tail], axis=1), exponent, unit**-2)


def _checked_scores(score: Any, rows: Sample) -> Array:
    scores = as_sample(score, "score")
    if (len(scores), scores.width) != (len(rows), rows.width):
        raise InputError(
            f"score must give the gradient of the log density at every row: {len(rows):,} × {rows.width}"
            f" numbers, not {len(scores):,} × {scores.width}. A function is called once, on all of x."
        )
    refuse_missing(scores, "Check that the row lies where the model has a density")
    return match_columns(scores, rows).numbers("A score")


@dataclass(frozen=True)
class SteinPoints(Points):
    """f·s·s′ + 2f′·((s′ − s)·(x − x′) − d) − 4f″·r², for a base kernel f(r²) and scores s."""

    rows: Array
    """x and s, in units of the bandwidth, and then ‖x‖², x·s and 1."""
    exponent: float | None
    """That of the inverse multiquadric, or None for the Gaussian."""
    scale: Array
    """1/bandwidth², which brings the values back to the units of the data."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return replace(self, rows=self.rows[rows])

    @property
    def width(self) -> int:
        return int(self.rows.shape[1] - 3) // 2

    def gram(self, other: Self) -> Array:
        xp, d = namespace(self.rows), self.width
        x, s = self.rows[:, :d], self.rows[:, d : 2 * d]
        norm, along, one = (self.rows[:, j, None] for j in (-3, -2, -1))
        # Each of the three terms is linear in the other row, so one product gives them all.
        forms = [
            [-2 * x, 0 * s, one, 0 * one, norm],
            [0 * x, s, 0 * one, 0 * one, 0 * one],
            [s, x, 0 * one, -one, -along - d],
        ]
        terms = xp.concat([xp.concat(form, axis=1) for form in forms], axis=0) @ other.rows.T
        return self._combined(*terms.reshape(3, len(self), len(other)))

    def diagonal(self) -> Array:
        products = squared_norms(self.rows[:, self.width : 2 * self.width])
        return self._combined(0 * products, products, 0 * products - self.width)

    def _combined(self, squared: Array, products: Array, drift: Array) -> Array:
        """From r², s·s′ and (s′ − s)·(x − x′) − d."""
        if self.exponent is None:
            return (products - drift - squared) * decay(squared, 0.5) * self.scale
        power, inverse = self.exponent, 1 / (1 + squared)
        bend = (drift + 2 * (power + 1) * squared * inverse) * inverse
        base = root(inverse) if power == 0.5 else inverse**power
        return (products - 2 * power * bend) * base * self.scale

    @property
    def repeatable(self) -> bool:
        return True

    @property
    def cost(self) -> float:
        return 16 + self.width / 3
