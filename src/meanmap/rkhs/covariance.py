"""The cross-covariance operator of paired rows."""

from typing import Any

import numpy as np

from meanmap.data.convert import as_samples, check_paired
from meanmap.data.sample import Sample
from meanmap.engine.approximation import Approximation, Rng
from meanmap.engine.costs import FEATURE_COST
from meanmap.engine.pages import sum_rows
from meanmap.kernels.custom import KernelChoice, kernels_for
from meanmap.primitives.arrays import Floats, to_numpy
from meanmap.primitives.distances import squared_norms
from meanmap.rkhs.coefficients import Coefficients
from meanmap.rkhs.embedding import fitted_rows
from meanmap.rkhs.lowrank import LowRank, low_ranks
from meanmap.rkhs.operator import Operator
from meanmap.rkhs.span import RowSpan

_PAGE_ROWS = 1024


def cross_covariance(
    x: Any,
    y: Any,
    kernel: KernelChoice = None,
    center: bool = True,
    *,
    approximation: Approximation = None,
    rank: int | None = None,
    rng: Rng = 0,
) -> Operator:
    """C = mean of k(xᵢ, ·) ⊗ l(yᵢ, ·), less μ_x ⊗ μ_y with `center`. So ⟨f, C g⟩ = cov(f(x), g(y)).

    `x` and `y` are paired rows. Without `center`, C is the embedding of their joint distribution. `kernel`
    is one kernel or a pair, each fitted on its own variable, and by default the automatic one. With an
    `approximation` ("nystrom", "fourier" or "auto"), C is held on `rank` features a variable. `rng` draws
    them if they are Fourier's.

    >>> from meanmap.kernels import Linear
    >>> cross_covariance([0, 2], [0, 6], Linear()).norm()
    3.0
    """
    return covariance_of(paired_spans(x, y, kernel), center, approximation, rank, rng)


def paired_spans(x: Any, y: Any, kernel: KernelChoice) -> tuple[RowSpan, RowSpan]:
    first, second = as_samples([x, y])
    check_paired([first, second], "A covariance")
    k, l = kernels_for(kernel, 2)
    return fitted_rows(first, k), fitted_rows(second, l)


def covariance_of(
    spans: tuple[RowSpan, RowSpan], center: bool, approximation: Approximation, rank: int | None, rng: Rng
) -> Operator:
    count = len(spans[0])
    if forms := low_ranks(spans, approximation, rank, rng):
        return _on_features(spans, forms, center)
    if center:
        return Operator(*spans, Coefficients.paired(count, center=True), (True, True))
    k, l = (to_numpy(span.kernel.points(span.read).diagonal()) for span in spans)
    own = count, float(np.mean(k * l))
    return Operator(*spans, Coefficients.paired(count, center=False), (False, False), own)


def _on_features(spans: tuple[RowSpan, RowSpan], forms: list[LowRank], center: bool) -> Operator:
    count, (left, right) = len(spans[0]), forms
    mixings = left.features.mixing, right.features.mixing

    def raw(page: list[Sample]) -> list[Floats]:
        return [form.features.raw(rows) for form, rows in zip(forms, page, strict=True)]

    # Features are taken about those of one row, which keeps the digits that centring would cancel.
    origins = [first * center for first in raw([span.sample.take(slice(1)) for span in spans])]

    def sum_page(page: list[Sample]) -> list[Any]:
        a, b = (np.subtract(own, origin, out=own) for own, origin in zip(raw(page), origins, strict=True))
        own = 0.0 if center else squared_norms(a @ mixings[0]) @ squared_norms(b @ mixings[1])
        return [a.T @ b, a.sum(axis=0), b.sum(axis=0), own]

    row_work = (len(left.span) + len(right.span)) * FEATURE_COST
    sums = sum_rows(sum_page, [span.sample for span in spans], row_work, most=_PAGE_ROWS)
    means = [each / count for each in sums]
    moments = mixings[0].T @ (means[0] - center * np.outer(means[1], means[2])) @ mixings[1]
    coefficients = Coefficients.factored(left.weights(moments), right.weights(np.eye(moments.shape[1])))
    own = None if center else (count, float(means[3]))
    return Operator(left.span, right.span, coefficients, (False, False), own)
