"""How many rows a test needs, judged from pilot data."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from meanmap.data.convert import as_samples, check_paired, check_rows
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError, check_choice, check_positive
from meanmap.inference.estimator_inputs import complete
from meanmap.inference.forecast import Forecast
from meanmap.inference.intervals import LEAST_PIECES, bounds
from meanmap.inference.tabular import frame_of
from meanmap.kernels.base import Kernel, Use
from meanmap.kernels.custom import KernelChoice, kernels_for
from meanmap.presentable import Presentable

RANGE_LEVEL = 0.8
"""That of the range given for the answer."""
_SIZES = range(4, 10**12)
_CURVE_POINTS = 40


@dataclass(frozen=True)
class SampleSize(Presentable):
    """The rows that a test needs. For `test="mmd"` every count is of the rows in each sample."""

    n: int | None
    """None if the pilot shows no effect."""
    low: int | None
    """What the largest effect that the pilot allows, with 90% confidence, would need."""
    high: int | None
    """What the smallest would need."""
    sizes: tuple[int, ...]
    powers: tuple[float, ...]
    """The power curve at `sizes`, for the pilot's estimate."""
    test: str
    power: float
    alpha: float
    statistic: float
    """The pilot's unbiased MMD² or HSIC."""
    kernel: Kernel | tuple[Kernel, ...]
    """The fitted kernel or pair, with which the planned test is to be run."""

    @property
    def _presenter_module(self) -> str:
        return "sample_size"

    def to_frame(self) -> Any:
        """The power curve as a pandas frame, with the columns `n` and `power`."""
        curve = zip(self.sizes, self.powers, strict=True)
        return frame_of(({"n": n, "power": power} for n, power in curve), empty=("n", "power"))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        plain = {each.name: getattr(self, each.name) for each in fields(self)}
        return plain | {"sizes": list(self.sizes), "powers": list(self.powers), "kernel": repr(self.kernel)}


def sample_size(
    x: Any,
    y: Any,
    *,
    test: Literal["mmd", "hsic"] = "mmd",
    power: float = 0.8,
    alpha: float = 0.05,
    kernel: KernelChoice = None,
    workers: int = -1,
) -> SampleSize:
    """The least n at which the permutation test with one kernel reaches `power`, for data like x and y.

    With n independent rows the statistic has the pilot's estimate θ as its mean, and a variance a·θ/n + b/n².
    The power is the chance that a Pearson III curve with those moments and its skewness passes the null's
    threshold. It is that of the test with `kernel=result.kernel`, not of the search that `kernel=None` runs.

    `x` and `y` are the pilot: two samples for `test="mmd"`, or two paired variables for `test="hsic"`. The
    planned test rejects at level `alpha`. `kernel` is one kernel, or one for each variable, and by default
    the automatic one. `workers` is the number of threads, or -1 for one a core.

    >>> rng = np.random.default_rng(0)
    >>> plan = sample_size(rng.normal(size=500), rng.normal(0.5, size=500))
    >>> plan.low < plan.n < plan.high < 200
    True
    """
    check_choice("test", test, tuple(_FORECASTS))
    check_positive("alpha", alpha, 1)
    check_positive("power", power, 1)
    if power <= alpha:
        raise InputError(
            f"power must be above alpha, which chance alone reaches: {power} is not above {alpha}."
        )
    with using_workers(workers):
        forecast, fitted = _FORECASTS[test](x, y, kernel)

    def needed(value: float) -> int | None:
        if value <= 0:
            return None
        place = bisect_left(_SIZES, True, key=lambda n: forecast.power(n, value, alpha) >= power)
        return _SIZES[place] if place < len(_SIZES) else None

    plausible = bounds(forecast.estimate, forecast.pilot, RANGE_LEVEL)
    value = forecast.estimate if plausible.low > 0 else 0.0
    n, low, high = map(needed, (value, plausible.high, plausible.low))
    sizes = [] if n is None else sorted({n, *np.linspace(4, 3 * n, _CURVE_POINTS).astype(int).tolist()})
    powers = tuple(forecast.power(size, value, alpha) for size in sizes)
    return SampleSize(
        n, low, high, tuple(sizes), powers, test, float(power), float(alpha), forecast.estimate, fitted
    )


def _of_mmd(x: Any, y: Any, kernel: KernelChoice) -> tuple[Forecast, Kernel]:
    (chosen,), samples = kernels_for(kernel, 1), as_samples([x, y])
    for sample in samples:
        check_rows(sample, LEAST_PIECES, "a pilot")
    pooled = chosen.checked(samples)
    fitted = chosen.adapt(pooled)
    points = fitted.points(pooled, Use(contrast=True))
    return Forecast.of_mmd(points, (len(samples[0]), len(samples[1]))), fitted


def _of_hsic(x: Any, y: Any, kernel: KernelChoice) -> tuple[Forecast, tuple[Kernel, ...]]:
    kernels, samples = kernels_for(kernel, 2), as_samples([x, y])
    check_paired(samples, 'test="hsic"')
    samples = complete([each.checked([sample]) for each, sample in zip(kernels, samples, strict=True)])
    check_rows(samples[0], LEAST_PIECES, "a pilot")
    fitted = tuple(each.adapt(sample) for each, sample in zip(kernels, samples, strict=True))
    points = (each.points(sample, Use(contrast=True)) for each, sample in zip(fitted, samples, strict=True))
    return Forecast.of_hsic(*points), fitted


_FORECASTS: dict[str, Callable[..., tuple[Forecast, Any]]] = {"mmd": _of_mmd, "hsic": _of_hsic}
