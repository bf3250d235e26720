"""From the structure of the rows to their partition."""

from collections.abc import Sequence

import numpy as np

from meanmap.errors import InputError
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.labels import lean_type, renumbered, tally
from meanmap.rows.bins import dealt_bins
from meanmap.rows.flipped import Flipped
from meanmap.rows.labels import dense, places_within, straddling
from meanmap.rows.partition import Partition
from meanmap.rows.rotated import Rotated
from meanmap.rows.structure import SERIES_PIECES, Structure, places_in_time

_SERIES_BINS, _STRATIFIED_BINS, _PIECES = 96, 32, 64
_ALL_BINS, _FEWEST_BINS = 1024, 8
_GROSS_RATIO, _CHANCE = 2.0, 0.01
"""Groups differ in size between the samples if they are this much larger in one, or beyond this chance."""


def make_partition(sizes: Sequence[int], structure: Structure, rng: np.random.Generator) -> Partition:
    """For consecutive samples of `sizes` rows. Bins swap between the samples wherever that is exact."""
    owners = np.repeat(np.arange(len(sizes), dtype=np.int16), sizes)
    if structure.kind == "series":
        return _rotated(sizes, owners, structure)
    if len(sizes) == 1 or structure.weights is not None or unequal_units(owners, structure) is not None:
        return _flipped(owners, structure, rng)
    return dealt_bins(owners, structure, rng)


def independent_pieces(
    sizes: Sequence[int], structure: Structure, count: int, rng: np.random.Generator
) -> Ints:
    """For each row, one of at most `count` nearly independent pieces, which have rows of every sample.

    Groups and copies lie whole in one. Piece i of several series is the i-th run of each, so that a season
    which all go through is not taken for noise.
    """
    owners = np.repeat(np.arange(len(sizes), dtype=np.int16), sizes)
    if structure.kind == "series":
        return _runs(sizes, owners, structure.time, min(count, *sizes))
    return _dealt_pieces(owners, structure, count, rng)


def interval_units(sizes: Sequence[int], structure: Structure) -> Ints | None:
    """For each row, the independent piece that an interval counts it in. None if each row is its own."""
    if structure.kind != "series":
        return structure.units
    runs = independent_pieces(sizes, structure, SERIES_PIECES, np.random.default_rng(0))
    return dense(runs + SERIES_PIECES * np.repeat(np.arange(len(sizes)), sizes))


def unequal_units(owners: Ints, structure: Structure) -> Floats | None:
    """Each sample's mean rows in a group, or in a set of copies, if those sizes tell the samples apart.

    Swapping such groups would compare the observed value with draws that are less noisy, or more.
    """
    if structure.units is None or structure.kind == "series" or not owners[-1]:
        return None
    samples = int(owners[-1]) + 1
    parts = renumbered(structure.units.astype(lean_type(len(owners) * samples)) * samples + owners)
    sizes, part_owners = tally(parts).astype(np.float64), np.empty(parts.max() + 1, np.intp)
    part_owners[parts] = owners
    counts, rows = np.bincount(part_owners), np.bincount(part_owners, sizes)
    typical = np.bincount(part_owners, sizes**2) / rows
    if typical.max() > _GROSS_RATIO * typical.min():
        return np.asarray(rows / counts)
    for score in (sizes, np.log(sizes)):
        between = counts @ (np.bincount(part_owners, score) / counts - score.mean()) ** 2
        if between > (score.var() + 1e-9) * _chi_square_limit(samples - 1):
            return np.asarray(rows / counts)
    return None


def overlap_weights(owners: Ints, strata: Ints, weights: Floats | None) -> Floats:
    """Weights for a like mix of strata: a row counts by the share of its stratum that other samples hold."""
    weights = np.ones(len(strata)) if weights is None else weights
    parts = np.unique_inverse(strata.astype(np.int64) * (int(owners[-1]) + 1) + owners).inverse_indices
    own = np.bincount(parts, weights)[parts] / np.bincount(strata, weights)[strata]
    return np.asarray(weights * (1 - own))


def _chi_square_limit(freedom: int) -> float:
    from scipy.special import chdtri

    return float(chdtri(freedom, _CHANCE))


def _bins_each(samples: int, wanted: int) -> int:
    return max(_FEWEST_BINS, min(wanted, _ALL_BINS // samples))


def _rotated(sizes: Sequence[int], owners: Ints, structure: Structure) -> Rotated:
    samples, strata, weights = len(sizes), structure.strata, structure.weights
    if strata is None or samples == 1:
        count = _bins_each(samples, _SERIES_BINS)
        pieces = _runs(sizes, owners, structure.time, count)
    else:
        count = _bins_each(samples, _STRATIFIED_BINS)
        pieces = (_aligned_times(sizes, owners, strata, structure.time) * count).astype(np.int16)
        weights = _balanced(owners, dense(strata * count + pieces), weights)
    labels, bins = _bins(owners * np.int32(count) + pieces, weights)
    return Rotated(labels, bins // count, weights)


def _runs(sizes: Sequence[int], owners: Ints, time: Floats | None, count: int) -> Ints:
    return np.asarray(places_in_time(sizes, time) * (count / np.array(sizes))[owners], np.int16)


def _aligned_times(sizes: Sequence[int], owners: Ints, strata: Ints, time: Floats | None) -> Floats:
    """From 0 to 1, such that the rows of a stratum run through the same times in every sample."""
    times = (places_in_time(sizes, time) + 0.5) / np.array(sizes)[owners]
    order, parts, shares = np.lexsort([times, strata]), strata * len(sizes) + owners, np.empty(len(times))
    shares[order] = (places_within(parts[order]) + 0.5) / np.bincount(parts)[parts[order]]
    counts = np.bincount(strata)
    places = (np.cumsum(counts) - counts)[strata] + (shares * counts[strata]).astype(np.intp)
    return np.asarray(times[order][places])


def _flipped(owners: Ints, structure: Structure, rng: np.random.Generator) -> Flipped:
    samples, weights = int(owners[-1]) + 1, structure.weights
    if structure.strata is not None and samples > 1:
        weights = _balanced(owners, structure.strata, weights)
    count = _bins_each(samples, _PIECES)
    pieces = _dealt_pieces(owners, structure, count, rng)
    labels, bins = _bins(owners * np.int32(count) + pieces, weights)
    effective = []
    for owner in range(samples):
        rows = slice(*np.searchsorted(owners, [owner, owner + 1]))
        masses = np.ones(rows.stop - rows.start) if weights is None else weights[rows]
        masses = masses if structure.units is None else np.bincount(structure.units[rows], masses)
        effective.append(
            np.count_nonzero(masses) if weights is None else masses.sum() ** 2 / (masses @ masses)
        )
    return Flipped(labels, bins // count, weights, dense(bins % count), np.array(effective, np.float64))


def _dealt_pieces(owners: Ints, structure: Structure, count: int, rng: np.random.Generator) -> Ints:
    """Units are dealt in turn, so that each piece gets its share of every sample and stratum."""
    units, kinds = structure.units, owners
    if units is None and structure.strata is None:  # the same deal in an eighth of the memory
        pieces = np.tile(np.arange(count, dtype=np.int16), len(owners) // count + 1)[: len(owners)]
        for own in np.split(pieces, np.flatnonzero(owners[1:] != owners[:-1]) + 1):
            rng.shuffle(own)
        return pieces
    if structure.strata is not None:
        kinds = owners * (structure.strata.max() + 1) + structure.strata
    if units is not None:
        kinds, by_row = np.empty(units.max() + 1, np.int64), kinds
        kinds[units] = by_row
        kinds[straddling(units, owners)] = -1
    shuffled = rng.permutation(len(kinds))
    pieces = np.empty(len(kinds), np.int16)
    pieces[shuffled[np.argsort(kinds[shuffled], kind="stable")]] = np.arange(len(kinds)) % count
    return pieces if units is None else pieces[units]


def _balanced(owners: Ints, cells: Ints, weights: Floats | None) -> Floats:
    """Weights that give each cell the same total in every sample, and none to one that a sample lacks."""
    samples = int(owners[-1]) + 1
    totals = np.bincount(cells * samples + owners, weights, (cells.max() + 1) * samples).reshape(-1, samples)
    shared = totals.all(axis=1)
    if not shared.any():
        raise InputError("No stratum has rows in every sample, so there is nothing to compare within strata.")
    inverse = 1 / np.where(totals > 0, totals, 1)
    factors = inverse * (shared / inverse.mean(axis=1))[:, None]
    return np.asarray(factors[cells, owners] * (1 if weights is None else weights))


def _bins(keys: Ints, weights: Floats | None) -> tuple[Ints, Ints]:
    """Each row's bin, and each bin's key. Rows of a key with no weight join a neighbour, and add nothing."""
    used = (tally(keys) if weights is None else np.bincount(keys, weights)) > 0
    return np.maximum(np.cumsum(used) - 1, 0).astype(np.int16)[keys], np.flatnonzero(used)
