"""The constrained covariance, COCO."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.approximation import Approximation, Rng
from meanmap.engine.threads import using_workers
from meanmap.errors import check_count
from meanmap.kernels.custom import KernelChoice
from meanmap.presentable import Presentable
from meanmap.primitives.arrays import Floats
from meanmap.rkhs.covariance import covariance_of, paired_spans
from meanmap.rkhs.function import Function
from meanmap.rkhs.operator import MOST_COMPONENTS


@dataclass(frozen=True, eq=False, repr=False)
class Coco(Presentable):
    """Pairs of functions of norm 1 with cov(f[i](x), g[i](y)) = values[i], the largest first."""

    values: Floats
    f: tuple[Function, ...]
    g: tuple[Function, ...]
    x: Sample
    y: Sample

    @property
    def value(self) -> float:
        return float(self.values[0])

    @property
    def alpha(self) -> Floats:
        """f[i] = Σⱼ alpha[i, j]·(k(xⱼ, ·) − μ_x). Under an approximation, the weights of its features."""
        return np.array([function.weights for function in self.f])

    @property
    def beta(self) -> Floats:
        """As `alpha`, for g."""
        return np.array([function.weights for function in self.g])

    @property
    def _presenter_module(self) -> str:
        return "coco"

    def __repr__(self) -> str:
        return f"Coco(values={np.array2string(self.values, precision=4, separator=', ', threshold=8)})"


def coco(
    x: Any,
    y: Any,
    kernel: KernelChoice = None,
    n_components: int = 1,
    *,
    approximation: Approximation = None,
    rank: int | None = None,
    workers: int = -1,
    rng: Rng = 0,
) -> Coco:
    """The largest cov(f(x), g(y)) over functions of norm 1: √(the largest eigenvalue of K̃L̃)/n.

    Further components are the next singular values of the cross-covariance. The squares of all of them add
    up to the biased HSIC. Components beyond the operator's rank have the value 0, and functions that are 0.

    `x` and `y` are paired rows, and `kernel` is one kernel or a pair, each fitted on its own variable.
    `n_components` is the number of pairs of functions. With an `approximation` ("nystrom", "fourier" or
    "auto") they are held on `rank` features, of which Fourier's are drawn from `rng`. `workers` is the number
    of threads, or -1 for one a core.

    >>> from meanmap.kernels import Linear
    >>> round(coco([0, 2], [0, 6], Linear()).value, 9)
    3.0
    """
    check_count("n_components", n_components, 1, MOST_COMPONENTS)
    with using_workers(workers):
        spans = paired_spans(x, y, kernel)
        f, values, g = covariance_of(spans, True, approximation, rank, rng).svd(n_components)
    return Coco(values, f, g, spans[0].sample, spans[1].sample)
