"""The memory that the default test needs beyond two sparse matrices of counts, 5% filled.

python -m benchmarks.reading_sparse [ROWS] [COLUMNS] [WORKERS]
"""

import resource
import sys
import time

import numpy as np
from scipy import sparse

import meanmap as mm

SPACING = 20
STEP_ROWS = 1000


def counts(rows: int, columns: int, rng: np.random.Generator) -> sparse.csr_matrix:
    """One count in each run of `SPACING` columns. It is built in steps, to leave no peak of its own."""
    filled = columns // SPACING
    places, values = np.empty((rows, filled), np.int32), np.empty((rows, filled), np.float32)
    for start in range(0, rows, STEP_ROWS):
        shape = places[start : start + STEP_ROWS].shape
        places[start : start + STEP_ROWS] = SPACING * np.arange(filled) + rng.integers(SPACING, size=shape)
        values[start : start + STEP_ROWS] = rng.integers(1, 6, size=shape)
    starts = filled * np.arange(rows + 1, dtype=np.int32)
    return sparse.csr_matrix((values.ravel(), places.ravel(), starts), shape=(rows, columns))


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main(rows: int = 100_000, columns: int = 20_000, workers: int = -1) -> None:
    rng = np.random.default_rng(0)
    x, y = counts(rows // 2, columns, rng), counts(rows // 2, columns, rng)
    mm.mmd_test(*rng.normal(size=(2, 50, 3)))  # loads the libraries
    before, start = peak_megabytes(), time.process_time()
    result = mm.mmd_test(x, y, workers=workers, rng=0)
    print(f"{rows:,} x {columns:,}: {result.verdict}, rows taken as {result.rows}")
    seconds = time.process_time() - start
    print(f"{peak_megabytes() - before:,.0f} MB beyond the matrices, {seconds:.0f} CPU-seconds")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
