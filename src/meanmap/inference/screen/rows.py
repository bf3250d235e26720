"""What a screen makes of rows that are not independent."""

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.inference.screen.cells import Cells, features
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.copies import equal_pairs
from meanmap.rows.copies import copies_in_samples
from meanmap.rows.series import is_series
from meanmap.rows.structure import SERIES_PIECES

_BAND_RATIO = 1.15
_GLANCED_COLUMNS, _LAG = 24, 16


def looks_like_series(table: Sample, target: Sample, cells: Cells) -> bool:
    """With an independent target any shuffle is valid, but one that seems sorted may come in spells."""
    if is_series(target, [len(target)], 4e-3):
        return True
    own, codes = _target_features(cells)[0], cells.codes[0]
    neighbours = np.bincount(codes[1:] * cells.count + codes[:-1], minlength=cells.count**2)
    alike = np.einsum("ab,af,bf->f", neighbours.reshape(cells.count, -1), own, own)
    if alike.max() <= 3 * len(codes) ** 0.5:
        return False
    spells = [_in_spells(table.host[:, j]) for j in evenly(table.width, _GLANCED_COLUMNS)]
    enough = 0 if _in_spells(target.host[:, 0]) else 0.5
    return bool(np.mean(spells) > enough) or is_series(table, [len(table)], 4e-3)


def _in_spells(values: Floats) -> bool:
    """Whether values recur, as a sort key's do not, and neighbours agree far more than rows further apart."""
    values = values[~np.isnan(values)]
    near, far = (np.count_nonzero(values[lag:] != values[:-lag]) for lag in (1, _LAG))
    return bool(len(np.unique(values)) <= near < 0.75 * far - far**0.5)


def copies(table: Sample, target: Sample) -> Ints | None:
    """A label for each row, if equal rows have equal targets too, as chance would not make them."""
    keys, own = table.content_keys, target.content_keys
    whole = Sample(np.stack([keys, own], axis=1), (0, 1))
    equal, parted = equal_pairs(keys), 1 - equal_pairs(own) / (len(own) * (len(own) - 1) / 2)
    if table.width < 2 or equal - equal_pairs(whole.content_keys) > equal * parted / 4:
        return None
    return copies_in_samples(whole, np.zeros(len(keys), np.intp))


def inflation(columns: Cells, own_features: Floats, target: Cells) -> Floats:
    """(columns, features, features of the target): Bartlett's Σ ρ(lag)·ρ′(lag), from the two spectra.

    Spectra are averaged only over near frequencies, so that two trends count as the few waves that they are.
    """
    (theirs,), widths = _spectra(target, _target_features(target), _slowest_band(target))
    ours, _ = _spectra(columns, own_features, _slowest_band(target))
    return np.asarray(widths.sum() * (ours / widths) @ theirs.T)


def _target_features(target: Cells) -> Floats:
    counts = np.bincount(target.codes[0], minlength=target.count + 1)[None, :-1].astype(np.float64)
    return features(counts, target.ordered)[0]


def _slowest_band(target: Cells) -> int:
    """If the target names a few periods, they count as in a two-sample test: as long, unrelated pieces."""
    periods = 1 + int(np.count_nonzero(np.diff(target.codes[0])))
    return SERIES_PIECES * periods // 2 if periods == len(np.unique(target.codes[0])) <= SERIES_PIECES else 1


def _spectra(cells: Cells, table: Floats, slowest: int) -> tuple[Floats, Ints]:
    """(columns, features, bands): the share of each feature's power in each band, and each band's width."""
    from scipy.fft import next_fast_len, rfft

    length = next_fast_len(cells.codes.shape[1], real=True)
    powers = np.arange(np.log(length // 2) / np.log(_BAND_RATIO))
    starts = np.unique((_BAND_RATIO**powers).astype(np.intp))
    starts = starts[(starts == 1) | (starts > slowest)]
    bands = []
    for feature in np.pad(table, ((0, 0), (0, 1), (0, 0))).astype(np.float32).transpose(2, 0, 1):
        waves = rfft(np.take_along_axis(feature, cells.codes, axis=1), length)
        bands.append(np.add.reduceat(waves.real**2 + waves.imag**2, starts, axis=1, dtype=np.float64))
    power = np.stack(bands, axis=1)
    return power / np.maximum(power.sum(axis=2, keepdims=True), 1e-300), np.diff(
        starts, append=length // 2 + 1
    )
