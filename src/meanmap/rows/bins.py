"""Rows become bins, and draws move whole bins between samples.

The moves form a group that was chosen without looking at the values, so the level is exact. Rows that fill no
bin stay where they are, and still count.
"""

from __future__ import annotations

import numpy as np

from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.labels import lean_type, renumbered, tally
from meanmap.rows.labels import dense, places_within, straddling
from meanmap.rows.structure import Structure
from meanmap.rows.swaps import Swapped

BINS = 128
_SINGLE_ROWS = 160
_MOVING = 192
"""The most bins of one sample that move against those of another."""
_LARGE_CELL = 1 / 64


def dealt_bins(owners: Ints, structure: Structure, rng: np.random.Generator) -> Swapped:
    """`owners` gives the sample of each row, in rising order."""
    samples = int(owners[-1]) + 1
    units, unit_owners, cells, centred = _units(owners, structure)
    dealer = _Dealer(samples, len(unit_owners), rng)
    if cells is None:
        edges = np.searchsorted(unit_owners, np.arange(samples + 1, dtype=unit_owners.dtype))
        dealt = dealer.deal_cell(np.diff(edges), 1.0)
        unit_bins = np.concat([rng.permutation(each) for each in dealt])
    else:
        unit_bins = dealer.deal_cells(unit_owners, cells, None if units is None else tally(units))
    labels = unit_bins.astype(np.int16) if units is None else unit_bins.astype(np.int16)[units]
    used = tally(labels, length=len(dealer.bins)) > 0
    bin_owners, classes, families = np.array(dealer.bins)[used].T
    labels = (np.cumsum(used) - 1).astype(np.int16)[labels]
    return Swapped(labels, bin_owners, None, dense(classes), families if centred else None)


def _units(owners: Ints, structure: Structure) -> tuple[Ints | None, Ints, Ints | None, bool]:
    """Each row's unit; each unit's sample and cell of exchangeable units (-1: none); whether to centre."""
    units, strata = structure.units, structure.strata
    if units is None:
        return None, owners, strata, strata is not None
    across = straddling(units, owners)[units]
    parts, samples = units, int(owners[-1]) + 1
    if across.any():
        parts = renumbered(units.astype(lean_type(len(units) * samples)) * samples + owners)
    row = np.empty(parts.max() + 1, lean_type(len(parts)))
    row[parts] = np.arange(len(parts), dtype=row.dtype)
    across, unit_owners = across[row], owners[row]
    cells = np.zeros(len(row), np.int8) if strata is None else _make_up(parts, strata)
    if structure.kind == "copies":
        del row
        sizes = tally(parts).astype(np.int8)  # large sets of copies were broken up
        by_size = np.where(across, -1, cells * (sizes.max() + 1) + sizes)
        # Where only one sample has copies, sets of a size would have nothing to swap with.
        cells = by_size if _movable(by_size, unit_owners, sizes) > 0.25 else np.where(across, -1, cells)
        return parts, unit_owners, cells, strata is not None
    # The parts of a group that lies in several samples swap only with each other.
    cells = np.where(across, cells + (units[row] + np.int64(1)) * (int(cells.max()) + 1), cells)
    return parts, unit_owners, cells, bool(across.any()) or strata is not None


def _make_up(units: Ints, strata: Ints) -> Ints:
    """A label for each unit, shared by those that lie in one stratum or have equally many rows in each."""
    stratum = np.empty(units.max() + 1, np.intp)
    stratum[units] = strata
    codes = np.random.default_rng(0).integers(1, 2**32, strata.max() + 1)
    return dense(np.where(straddling(units, strata), -np.bincount(units, codes[strata]), stratum))


def _movable(cells: Ints, owners: Ints, sizes: Ints) -> float:
    """The least share of a sample's rows whose cell also has units of another sample."""
    shared = straddling(cells + 1, owners)[cells + 1] & (cells >= 0)
    return float((tally(owners, sizes * shared) / tally(owners, sizes)).min())


def _water_level(wanted: Ints, budget: int) -> int:
    """The highest cap on each of `wanted` that keeps their sum within `budget`."""
    ordered = np.sort(wanted)
    return int(((budget - np.cumsum(ordered) + ordered) // np.arange(len(ordered), 0, -1)).max())


class _Dealer:
    """Opens bins, each with a sample, a class and a family. Bin a holds what sample a has in no family."""

    def __init__(self, samples: int, units: int, rng: np.random.Generator) -> None:
        self.samples, self.units, self.rng = samples, units, rng
        self.bins = [(owner, owner, -1) for owner in range(samples)]

    def _open(self, counts: Ints, family: int) -> list[Ints]:
        """A new class with `counts[a]` bins of sample a."""
        first = len(self.bins)
        self.bins += [(owner, first, family) for owner in np.repeat(np.arange(self.samples), counts).tolist()]
        return np.split(np.arange(first, len(self.bins), dtype=np.int32), np.cumsum(counts)[:-1])

    def deal_cell(self, counts: Ints, share: float) -> list[Ints]:
        """For a cell with `share` of all rows and `counts[a]` units in sample a, the bin of each unit."""
        family, left = len(self.bins), counts.copy()
        dealt: list[list[Ints]] = [[] for _ in counts]
        fewest = max(1, round(share * np.clip(BINS // self.samples, 2, 8)))
        budget = max(8 * self.samples, round(share * (_MOVING + BINS)))
        # Small bins suit the smallest sample. If several larger ones are left mostly whole, they meet again.
        while np.count_nonzero(active := left * (8 * left > counts)) > 1:
            least = active[active > 0].min()
            size = 1 if self.units <= _SINGLE_ROWS else -(-active.sum() // max(2, round(BINS * share)))
            size = max(1, least // max(fewest, -(-least // size)))
            most = min(_water_level(active // size, budget), max(8, round(share * _MOVING)))
            opened = self._open(np.minimum(active // size, max(most, least // size)), family)
            for owner, bins in enumerate(opened):
                dealt[owner].append(np.repeat(bins, size))
                left[owner] -= size * len(bins)
        for owner, count in enumerate(left):
            dealt[owner].append(np.full(count, len(self.bins), np.int32))
            self.bins.append((owner, len(self.bins), family))
        return [np.concat(each) for each in dealt]

    def deal_cells(self, owners: Ints, cells: Ints, sizes: Ints | None) -> Ints:
        """The bin of each unit."""
        unit_bins = owners.astype(np.int32)
        cells = renumbered(cells) + bool(cells.min() >= 0)  # cell 0 is for units that stay
        shares = tally(cells, sizes) / (len(cells) if sizes is None else sizes.sum())
        shares[0] = 0
        for cell in np.flatnonzero(shares >= _LARGE_CELL):
            inside = cells == cell
            dealt = self.deal_cell(tally(owners[inside], length=self.samples), shares[cell])
            for owner, bins in enumerate(dealt):
                unit_bins[inside & (owners == owner)] = self.rng.permutation(bins)
        small = np.flatnonzero(((shares > 0) & (shares < _LARGE_CELL))[cells])
        if len(small):
            small = self.rng.permutation(small)
            present, own_cells = np.unique_inverse(cells[small])
            unit_bins[small] = self._deal_in_step(owners[small], own_cells, shares[present])
        return unit_bins

    def _deal_in_step(self, owners: Ints, cells: Ints, shares: Floats) -> Ints:
        """Small cells that fill the same number of bins in each sample share them, and so move in step."""
        lots = cells * self.samples + owners
        counts = np.bincount(lots, minlength=len(shares) * self.samples).reshape(-1, self.samples)
        size = np.where(counts > 0, counts, counts.max()).min(axis=1)
        filled = np.minimum(counts // size[:, None], 4 if self.samples == 2 else 1)
        patterns, pattern = np.unique(filled, axis=0, return_inverse=True)
        first = np.full(counts.shape, -1)
        weights = np.bincount(pattern, shares)
        for index in np.argsort(-weights, kind="stable"):
            if np.count_nonzero(patterns[index]) < 2 or len(self.bins) > 4 * BINS + 4 * self.samples:
                continue
            members = self.rng.permutation(np.flatnonzero(pattern == index))
            wanted = max(1, round(_SINGLE_ROWS * weights[index] / patterns[index].sum()))
            for team in np.array_split(members, min(wanted, len(members))):
                opened = self._open(patterns[index], len(self.bins))
                first[team] = [bins[0] if len(bins) else -1 for bins in opened]
        offset = places_within(lots) // size[cells]
        return np.where(
            (first[cells, owners] >= 0) & (offset < filled[cells, owners]),
            first[cells, owners] + offset,
            owners,
        )
