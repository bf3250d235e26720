"""The gate's time against SciPy's Kolmogorov-Smirnov test of each column.

python -m benchmarks.gate_speed [ROWSxCOLUMNS ...]
"""

import sys
import time

import numpy as np
from scipy.stats import ks_2samp

import meanmap as mm

SHAPES = ("3000x3", "3000x10", "3000x50", "10000x10", "30000x10", "30000x100", "300000x10", "1000000x5")


def best_time(call, budget=0.3):
    times = []
    while sum(times) < budget or len(times) < 2:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def main(shapes):
    print("| Rows a side × columns | Gate, ms | KS, ms | KS / gate |\n|---|---|---|---|")
    for shape in shapes:
        rows, width = map(int, shape.split("x"))
        x, y = np.random.default_rng(0).normal(size=(2, rows, width))
        ours = best_time(lambda x=x, y=y: mm.gate(x, y))
        theirs = best_time(lambda x=x, y=y: [ks_2samp(a, b) for a, b in zip(x.T, y.T, strict=True)])
        print(
            f"| {rows:,} × {width} | {1000 * ours:.1f} | {1000 * theirs:.1f} | {theirs / ours:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or SHAPES)
