"""Both tests beside the fastest peers, with 1,999 draws, and mmd2 beside KeOps.

python -m benchmarks.speed [mmd|hsic|mmd2|memory ...] [--size ROWS COLUMNS]
"""

import argparse
import subprocess
import sys
import time
from functools import partial
from itertools import cycle

import numpy as np

import meanmap as mm
from benchmarks.baselines import causal_learn, goodpoints, keops_mmd2
from meanmap.kernels import Gaussian


def seconds(call, budget=1.5):
    """The median time of as many calls as fit the budget, after one that loads and warms up."""
    start = time.perf_counter()
    call()
    if (first := time.perf_counter() - start) > 2 * budget:
        return first
    times = []
    while sum(times) < budget and len(times) < 25:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


_NULL_DRAWS = 9
# goodpoints drops rows unless n is a power of 4.
JOBS = {
    "mmd": (
        mm.mmd_test,
        goodpoints,
        [(64, 5), (256, 10), (1024, 10), (4096, 10), (16384, 10), (256, 768), (4096, 384)],
    ),
    "hsic": (mm.hsic_test, causal_learn, [(100, 10), (4096, 10), (4096, 384)]),
}
_PEAK = """
import numpy as np, meanmap as mm
x, y = np.random.default_rng(0).normal(size=(2, 30_000, 10))
mm.{}(x, y, kernel={}, approximation=None)
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024)
"""


def memory():
    for test in ("mmd_test", "hsic_test"):
        for kernel in ("mm.kernels.Gaussian()", None):
            peak = subprocess.check_output([sys.executable, "-c", _PEAK.format(test, kernel)], text=True)
            print(f"{test}, kernel={kernel}, n = 30,000, d = 10: {peak.strip()} MB", flush=True)


def estimate(n, d):
    (x, y), bandwidth = np.random.default_rng(n).normal(size=(2, n, d)), d**0.5
    ours = partial(mm.mmd2, kernel=Gaussian(bandwidth), estimator="biased")
    gap = ours(x[:500], y[:500]) - keops_mmd2(x[:500], y[:500], bandwidth)  # which also compiles it
    own, other = seconds(partial(ours, x, y)), seconds(partial(keops_mmd2, x, y, bandwidth))
    print(f"mmd2, {n:,} × {d}: {own:.3f} s, KeOps {other:.2f} s, {other / own:.1f}x (values {gap:.0e} apart)")


def tests(name, size):
    """The default stops early if nothing is there, so it is also timed with a plain change."""
    test, peer, sizes = JOBS[name]
    print(f"| {name}: n × d | {peer.__name__} | One kernel | Default | With a change |\n" + "|---" * 5 + "|")
    for n, d in [size] if size else sizes:
        draws = np.random.default_rng(n).normal(size=(_NULL_DRAWS, 2, n, d))
        (x, y), turns = draws[0], cycle(draws)
        other = seconds(partial(peer, x, y))
        ours = (
            seconds(partial(test, x, y, kernel=Gaussian(), rng=0)),
            seconds(lambda turns=turns: test(*next(turns), rng=0)),
            seconds(partial(test, x, y + (x if name == "hsic" else 0.5), rng=0)),
        )
        cells = " | ".join(f"{own * 1000:.0f} ms, {other / own:.2f}x" for own in ours)
        print(f"| {n:,} × {d} | {other * 1000:.0f} ms | {cells} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=[*JOBS, "memory"])
    parser.add_argument("--size", nargs=2, type=int)
    options = parser.parse_args()
    for job in options.jobs:
        if job == "memory":
            memory()
        elif job == "mmd2":
            estimate(*options.size or (20_000, 10))
        else:
            tests(job, options.size)
