"""Finding equal rows in time linear in the number of cells."""

import numpy as np

from meanmap.primitives.arrays import Floats, Ints


def row_hashes(rows: Floats) -> Ints:
    """64 bits for each row, which equal rows share. Zero's sign and NaN's payload do not count."""
    odd = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) * 2 + 1
    hashes = np.empty(len(rows), np.uint64)
    step = max(1, 2**16 // max(rows.shape[1], 1))
    for start in range(0, len(rows), step):
        cells = np.add(rows[start : start + step], 0.0, dtype=np.float64)
        cells[np.isnan(cells)] = np.inf
        bits = cells.view(np.uint64)
        # Round numbers differ in their high bits only, so fold those down, twice.
        bits ^= bits >> 32
        bits *= odd
        bits ^= bits >> 29
        hashes[start : start + step] = np.einsum("ij,j->i", bits, odd)
    return hashes


def equal_pairs(values: Floats | Ints) -> int:
    """The number of unordered pairs of equal entries."""
    ordered = np.sort(values)
    repeats = np.flatnonzero(ordered[1:] == ordered[:-1])
    if not len(repeats):
        return 0
    extra = np.diff(np.flatnonzero(np.diff(repeats, prepend=-2, append=len(values) + 2) > 1))
    return int(extra @ (extra + 1)) // 2


def heavily_tied(rows: Floats) -> bool:
    """Whether a typical row has several exact copies."""
    limit = 2 * len(rows)
    if not rows.shape[1]:
        return True
    return equal_pairs(rows[:, 0]) > limit and equal_pairs(row_hashes(rows)) > limit
