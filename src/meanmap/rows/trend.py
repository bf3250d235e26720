"""Whether a series rises or falls more steadily than its own memory explains."""

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.structure import Structure

_ROWS, _CELLS, _TERMS = 4096, 2**22, 48
_LEAST_ROWS, _ROUNDING = 16, 1e-18
_CORNERS, _FLOORS = np.append(0, 2.0 ** np.arange(8)), np.array([0, 0.002])
"""Spectra as in `nulls.memory`: from a random walk to no memory, on some independent noise."""
_PLAUSIBLE = 2.5
"""In units of log-likelihood from the best spectrum."""


def is_clock(sample: Sample, structure: Structure) -> bool:
    """Whether it is one number that only moves one way in time."""
    if sample.width > 1 or sample.levels:
        return False
    steps = np.diff(sample.take(_in_order(sample, structure)).host[:, 0])
    return bool((steps >= 0).all() or (steps <= 0).all())


def trend_pvalues(sample: Sample, structure: Structure) -> Floats:
    """For each column, Student's test of its slope against the cosine terms that the straight line leaves.

    Those terms show its memory, so a random walk has no trend. Categories have none either.
    """
    from scipy.special import stdtr

    values = sample.take(_in_order(sample, structure)).host
    if len(values) < _LEAST_ROWS:
        return np.ones(sample.width)
    centred = values - np.nan_to_num(np.fmin.reduce(values))
    centred = np.nan_to_num(centred / np.fmax(np.fmax.reduce(centred), 1e-300), nan=-1)
    centred[:, list(sample.levels)] = 0
    times = (np.arange(len(values)) + 0.5) / len(values)
    waves = np.cos(np.pi * np.outer(times, np.arange(2 + min(_TERMS, len(values) // 2))))
    waves[:, 1] = times
    slopes, *others = np.linalg.qr(waves).Q[:, 1:].T @ centred
    noise = _noise(np.square(others) + _ROUNDING)
    return np.asarray(2 * stdtr(len(others) / 2, -abs(slopes) / noise))


def _noise(powers: Floats) -> Floats:
    """The spread of term 1, from the squares of those after it, under the longest memory that they allow."""
    corners, floors = (each.reshape(-1, 1) for each in np.meshgrid(_CORNERS, _FLOORS))
    spectra = floors + (corners**2 + 1) / (corners**2 + np.arange(2, 2 + len(powers)) ** 2)
    variances = (1 / spectra) @ powers / len(powers)
    likelihood = -(len(powers) * np.log(variances) + np.log(spectra).sum(axis=1, keepdims=True)) / 2
    return np.asarray(np.sqrt((variances * (likelihood > likelihood.max(axis=0) - _PLAUSIBLE)).max(axis=0)))


def _in_order(sample: Sample, structure: Structure) -> Ints:
    """Some rows, evenly spaced in time."""
    rows = evenly(len(sample), min(_ROWS, max(_CELLS // sample.width, 4 * _TERMS)))
    return rows if structure.time is None else np.argsort(structure.time, kind="stable")[rows]
