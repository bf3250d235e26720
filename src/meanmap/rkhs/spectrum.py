"""MMD² split by frequency."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanmap.data.convert import as_samples
from meanmap.engine.costs import FEATURE_COST
from meanmap.engine.pages import over_pages
from meanmap.errors import InputError, listing
from meanmap.kernels import Automatic, Gaussian, Sinc
from meanmap.kernels.base import Kernel, OnColumns
from meanmap.kernels.custom import KernelLike, as_kernel
from meanmap.kernels.periodic import Circular
from meanmap.kernels.radial import Radial, known_bandwidth
from meanmap.presentable import Presentable, require
from meanmap.primitives.arrays import Floats
from meanmap.rkhs.function import Function, net_weights

_PAGE_ROWS = 1024
_BANDS = 128
_NODES = 16
_PANEL_TURN = 12.0
"""The radians of one wave that `_NODES` Gauss-Legendre nodes integrate to rounding."""
_FAR = 1000
"""So many bandwidths apart, rows are as unrelated in every band as they would be any farther."""
_MOST_FREQUENCIES = 2**22


@dataclass(frozen=True, eq=False, repr=False)
class MmdSpectrum(Presentable):
    """contributions[i] is the part of the biased MMD² at the angular frequencies ±frequencies[i].

    For a periodic kernel, entry l is that of l cycles in a period. On a line, it is the band from `edges[i]`
    to `edges[i + 1]`, whose middle is `frequencies[i]`. The last band has no end, and stands at its start.
    """

    kernel: Kernel
    frequencies: Floats
    contributions: Floats
    weights: Floats
    """The kernel's spectral measure of each entry: how much a difference there counts."""
    period: float | None = None
    edges: Floats | None = None

    @property
    def total(self) -> float:
        """The biased MMD²."""
        return float(self.contributions.sum())

    def to_frame(self) -> Any:
        """A pandas frame with a row for each entry: its `frequency`, `contribution` and `weight`."""
        require("pandas", "to_frame() needs pandas. Run: pip install pandas")
        from pandas import DataFrame

        return DataFrame(
            {"frequency": self.frequencies, "contribution": self.contributions, "weight": self.weights}
        )

    @property
    def _presenter_module(self) -> str:
        return "spectrum"

    def __repr__(self) -> str:
        peak = self.frequencies[self.contributions.argmax()]
        return f"MmdSpectrum(total={self.total:.4g}, largest at the angular frequency {peak:.4g})"


def mmd_spectrum(x: Any, y: Any, kernel: KernelLike | None = None) -> MmdSpectrum:
    """The terms of MMD² = ∫ |φ_x(ω) − φ_y(ω)|² dΛ(ω), for one column of numbers or angles.

    `x` and `y` are the two samples of that column, and may differ in size.

    φ are the samples' characteristic functions, and Λ is the spectral measure of `kernel`: a periodic kernel,
    or a translation-invariant one. None is the Gaussian kernel with the median bandwidth.

    >>> from meanmap.kernels import Fourier
    >>> mmd_spectrum([0, 180], [90, 270], Fourier([1, 1, 1], period=360)).contributions.round(9)
    array([0., 0., 8.])
    """
    samples = as_samples([x, y])
    given = Gaussian() if kernel is None else as_kernel(kernel)
    pooled = given.checked(samples).on_host()
    inner = given
    while isinstance(inner, OnColumns):
        inner = inner.kernel
        pooled = inner.reads(pooled)
    if isinstance(inner, Automatic) or not isinstance(inner, Circular | Radial | Sinc):
        raise InputError(
            "mmd_spectrum needs one periodic or translation-invariant kernel in the data's own units, such"
            f" as Periodic() or Gaussian(), not {given!r}. For a sum, take the spectrum of each term."
        )
    if pooled.width != 1:
        raise InputError(
            f"mmd_spectrum needs one column, not {listing(pooled.names)}. Choose one with kernel.on(name)."
        )
    n, m = map(len, samples)
    signed = np.repeat([1 / n, -1 / m], [n, m])
    places, which = np.unique(pooled.numbers("mmd_spectrum")[:, 0], return_inverse=True)
    fitted = inner.adapt(pooled)
    if isinstance(fitted, Circular):
        return _on_circle(fitted, places, net_weights(signed, which))
    assert isinstance(fitted, Radial | Sinc)
    return _on_line(fitted, places, net_weights(signed, which), Function(fitted, pooled, signed))


def _on_circle(kernel: Circular, places: Floats, signed: Floats) -> MmdSpectrum:
    count = kernel.highest_order + 1
    _check_size(count)
    orders, side = np.arange(count), math.isqrt(count) + 1
    angles = places % kernel.period * (2 * math.pi / kernel.period)
    gaps = _squared_gaps(angles, signed, side * np.arange(side, dtype=float), np.arange(side, dtype=float))
    weights = kernel.fourier_coefficients(orders) * np.where(orders, 2, 1)
    frequencies = orders * (2 * math.pi / kernel.period)
    return MmdSpectrum(kernel, frequencies, weights * gaps[:count], weights, period=kernel.period)


def _on_line(kernel: Radial | Sinc, places: Floats, signed: Floats, difference: Function) -> MmdSpectrum:
    bandwidth = known_bandwidth(kernel.bandwidth)
    # The Gaussian and the sinc kernel have nothing above their tops. The others leave a rest.
    top = (1 if isinstance(kernel, Sinc) else 8 if isinstance(kernel, Gaussian) else 16) / bandwidth
    steps = np.diff(places, prepend=places[0])
    # The sinc kernel's tails are so long that an outlier still matters from farther away.
    places = np.cumsum(np.minimum(steps, _FAR * bandwidth * (_FAR if isinstance(kernel, Sinc) else 1)))
    panels = max(1, math.ceil(top / _BANDS * places[-1] / _PANEL_TURN))
    _check_size(_BANDS * panels * _NODES)
    nodes, shares = np.polynomial.legendre.leggauss(_NODES)
    edges, width = np.linspace(0, top, _BANDS + 1), top / _BANDS / panels
    within = ((np.arange(panels)[:, None] + (nodes + 1) / 2) * width).ravel()
    density = kernel.spectral_density((edges[:-1, None] + within).ravel()).reshape(_BANDS, -1)
    measure = density * np.tile(shares * width, panels)
    gaps = _squared_gaps(places - places[-1] / 2, signed, edges[:-1], within).reshape(_BANDS, -1)
    contributions, weights = (measure * gaps).sum(axis=1), measure.sum(axis=1)
    rest = 0.0 if isinstance(kernel, Gaussian | Sinc) else difference.norm() ** 2 - contributions.sum()
    return MmdSpectrum(
        kernel,
        np.append((edges[:-1] + edges[1:]) / 2, top),
        np.append(contributions, max(rest, 0.0)),
        np.append(weights, max(1 - weights.sum(), 0.0)),
        edges=np.append(edges, np.inf),
    )


def _check_size(frequencies: int) -> None:
    if frequencies > _MOST_FREQUENCIES:
        raise InputError(
            f"The bandwidth is so narrow for the data's range that its spectrum needs {frequencies:,}"
            " frequencies. Use a wider one, or leave out the farthest outliers."
        )


def _squared_gaps(places: Floats, signed: Floats, coarse: Floats, fine: Floats) -> Floats:
    """|Σ signed·exp(iω·place)|² at each ω = coarse + fine. Waves multiply, so one product gives them all."""

    def sum_page(cut: slice) -> Any:
        waves = [np.exp(1j * np.outer(omega, places[cut])) for omega in (coarse, fine)]
        return waves[0] * signed[cut] @ waves[1].T

    work = 4 * (len(coarse) + len(fine)) * len(places) * FEATURE_COST
    return np.ravel(abs(sum(over_pages(sum_page, len(places), _PAGE_ROWS, work))) ** 2)
