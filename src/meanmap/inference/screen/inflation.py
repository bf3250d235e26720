"""How many rows of a series, or of groups, are worth one independent row to a correlation.

If a column and the target are independent, the variance of their correlation follows from how each resembles
itself between rows. Features come as (columns, rows, features).
"""

import numpy as np

from meanmap.primitives.arrays import Floats, Ints

_BAND_RATIO, _WIDEST_BAND = 1.15, 8
_FEW_PERIODS, _WAVES_A_PERIOD = 10, 10


def series_inflation(own: Floats, target: Floats, slowest: int) -> Floats:
    """(columns, features, features of the target): Bartlett's Σ ρ(lag)·ρ′(lag), from the two spectra.

    Spectra are averaged only over near frequencies, so two trends or cycles count as the few waves they are.
    """
    (theirs,), widths = _spectra(target, slowest)
    ours, _ = _spectra(own, slowest)
    return np.asarray(widths.sum() * (ours / widths) @ theirs.T)


def slowest_band(codes: Ints) -> int:
    """If the target only names a few periods, its slowest waves are pooled, as a two-sample test does."""
    periods = 1 + int(np.count_nonzero(np.diff(codes)))
    return _WAVES_A_PERIOD * periods if periods == len(np.unique(codes)) <= _FEW_PERIODS else 1


def _spectra(features: Floats, slowest: int) -> tuple[Floats, Ints]:
    """(columns, features, bands): the share of each feature's power in each band, and each band's width."""
    from scipy.fft import dct, next_fast_len

    # Cosines keep a trend in their lowest terms, where Fourier's terms would spread it over many.
    length = next_fast_len(features.shape[1], real=True)
    powers = np.arange(np.log(length - 1) / np.log(_BAND_RATIO))
    starts = np.union1d((_BAND_RATIO**powers).astype(np.intp), np.arange(_WIDEST_BAND, length, _WIDEST_BAND))
    starts = starts[(starts == 1) | (starts > slowest)]
    waves = dct(np.ascontiguousarray(features.mT, np.float32), n=length)
    power = np.add.reduceat(np.square(waves, out=waves), starts, axis=2, dtype=np.float64)
    widths = np.diff(starts, append=length)
    return power / np.maximum(power.sum(axis=2, keepdims=True), 1e-300), widths


def group_inflation(own: Floats, target: Floats, groups: Ints) -> Floats:
    """Kish's design effect, 1 + (m − 1)·ρ·ρ′, for a typical group of m rows and each side's likeness."""
    sizes = np.bincount(groups)
    typical = float(sizes @ sizes) / len(groups)
    return np.asarray(1 + (typical - 1) * _likeness(own, groups)[:, :, None] * _likeness(target, groups))


def _likeness(features: Floats, groups: Ints) -> Floats:
    """(columns, features): the correlation of two rows of one group.

    Each group counts by its rows and not by its pairs, as centring hides how a huge one differs.
    """
    sizes, ordered = np.bincount(groups), features[:, np.argsort(groups, kind="stable")]
    sums, squares = (
        np.add.reduceat(each, np.cumsum(sizes) - sizes, axis=1) for each in (ordered, ordered**2)
    )
    products = np.einsum("cgf,g->cf", sums**2 - squares, 1 / np.maximum(sizes - 1, 1))
    variances = np.maximum(squares.sum(axis=1) / len(groups), 1e-300)
    # Centring on the mean of all rows makes any two of them a little unlike.
    likeness = products / max(sizes[sizes > 1].sum(), 1) / variances + 1 / (len(groups) - 1)
    return np.asarray(likeness.clip(0, 1))
