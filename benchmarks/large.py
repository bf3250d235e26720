"""Speed, memory and power on many rows.

python -m benchmarks.large {peer,growth,steps,memory,peer-power,power,dependence-power} [--runs N]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import duckdb
import numpy as np

import meanmap as mm
from benchmarks.problems import DEPENDENCE, PUBLISHED
from meanmap.kernels import Gaussian

WIDTH = 10
BANDWIDTH = 4.3
"""About the median distance between standard normal rows."""


def shifted(rng, n, shift):
    x, y = rng.normal(size=(2, n, WIDTH))
    y[:, 0] += shift
    return x, y


def seconds(function, *arguments, repeats=1, **options):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(*arguments, **options)
        times.append(time.perf_counter() - start)
    return min(times)


def ours(x, y, seed=0):
    return mm.mmd_test(x, y, kernel=Gaussian(BANDWIDTH), approximation="nystrom", rng=seed).pvalue <= 0.05


def theirs(x, y, seed=0):
    from goodpoints.ctt import ctt

    return ctt(x, y, g=2, B=1999, s=64, lam=2**0.5 * BANDWIDTH, null_seed=seed, statistic_seed=seed).rejects


def peer(_):
    x, y = shifted(np.random.default_rng(0), 262_144, 0.012)
    ours(x, y), theirs(x[:1024], y[:1024])
    own, other = seconds(ours, x, y, repeats=3), seconds(theirs, x, y)
    print(f"262,144 rows a side: meanmap {own:.3f} s, goodpoints {other:.1f} s, {other / own:.0f} times")


def growth(_):
    x, y = shifted(np.random.default_rng(0), 1_000_000, 0.006)
    print(f"{'test':<26}{'100,000':>9}{'1,000,000':>11}{'ratio':>7}")
    for test in (mm.mmd_test, mm.hsic_test):
        for name, kernel in (("default", None), ("one Gaussian", Gaussian())):
            small = seconds(test, x[:100_000], y[:100_000], kernel=kernel, rng=0, repeats=2)
            large = seconds(test, x, y, kernel=kernel, rng=0)
            print(f"{test.__name__ + ', ' + name:<26}{small:9.2f}{large:11.2f}{large / small:7.1f}")


def steps(_):
    """How much longer any size takes than a larger one, at sizes on both sides of each change of method."""
    sizes = (
        500,
        1000,
        1800,
        2900,
        4000,
        6000,
        6100,
        8192,
        8300,
        20_000,
        30_000,
        49_000,
        51_000,
        199_000,
        201_000,
    )
    for test, width in product((mm.mmd_test, mm.hsic_test), (1, 3, WIDTH, 30)):
        x, y = np.random.default_rng(0).normal(size=(2, sizes[-1], width))
        times = np.array([seconds(test, x[:n], y[:n], rng=0, repeats=2) for n in sizes])
        ratios = times / np.minimum.accumulate(times[::-1])[::-1]
        print(
            f"{test.__name__}, {width} columns: {ratios.max():.2f} at {sizes[ratios.argmax()]:,}", flush=True
        )


_MEASURED = """
import re, sys, time
from pathlib import Path
import meanmap as mm
start, cpu = time.perf_counter(), time.process_time()
result = getattr(mm, sys.argv[1])(Path(sys.argv[2]), Path(sys.argv[3]), rng=0)
wall, cpu = time.perf_counter() - start, time.process_time() - cpu
str(result), result.columns
peak = int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6
print(f"{sys.argv[1]:<10}{result.sizes[0]:>12,}{wall:9.1f}{cpu:9.1f}{peak:9.0f}{result.pvalue:9.4f}")
"""


def memory(options):
    """Each test in a process of its own, on Linux. The peak includes `result.columns`. The times do not."""
    print(f"{'test':<10}{'rows a side':>12}{'seconds':>9}{'CPU s':>9}{'peak MB':>9}{'p':>9}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, name)) for name in ("x.parquet", "y.parquet")]
        duckdb.execute("SET enable_progress_bar = false")
        for n in (options.rows // 10, options.rows):
            for path, shift in zip(paths, (0, 0.002), strict=True):
                columns = ", ".join(f"random() + {shift * (j == 0)} AS c{j}" for j in range(WIDTH))
                duckdb.execute(f"COPY (SELECT {columns} FROM range({n})) TO $path", {"path": path})
            subprocess.run([sys.executable, "-c", _MEASURED, options.test, *paths], check=True)


def peer_power(options):
    print(f"{'shift':<8}{'meanmap':>9}{'goodpoints':>12}   (16,384 rows a side, {options.runs} runs)")
    found = []
    for run in range(options.first, options.first + options.runs):
        x, y = shifted(np.random.default_rng(run), 16_384, 0.048)
        found.append((ours(x, y, run), theirs(x, y, run)))
    own, other = np.mean(found, axis=0)
    print(f"{0.048:<8}{own:9.3f}{other:12.3f}")


def _drawn(problem, rng, n):
    """Real tables have too few rows for one draw, so theirs come with replacement."""
    try:
        return problem.draw(rng, n)
    except ValueError:
        parts = [problem.draw(rng, problem.n) for _ in range(-(-n // problem.n))]
        return tuple(np.concat(each)[:n] for each in zip(*parts, strict=True))


def _diluted(problem, rng, n, *, paired):
    """The problem at `n` rows, in so few of which it shows that the power stays about as it was."""
    x, y = _drawn(problem, rng, n if paired else 2 * n)
    plain = rng.random(n) > 1.2 * (problem.n / n) ** 0.5
    y = y[:n].copy()
    y[plain] = rng.permutation(y[plain]) if paired else x[n:][plain]
    return x[:n], y


def _kept_power(test, problems, options):
    ways = [(kernel, each) for kernel in (None, Gaussian()) for each in (None, "nystrom")]
    print(
        f"{options.size:,} rows, {options.runs} runs{'default: full':>27} features  Gaussian: full features"
    )
    powers = []
    for index, problem in list(enumerate(problems))[options.first :]:
        found = []
        for run in range(options.runs):
            rng = np.random.default_rng([index, run])
            x, y = _diluted(problem, rng, options.size, paired=test is mm.hsic_test)
            fixed = {"n_resamples": 199, "rows": "independent", "rng": run}
            found.append([test(x, y, kernel=k, approximation=a, **fixed).pvalue <= 0.05 for k, a in ways])
        powers.append(np.mean(found, axis=0))
        print(f"{problem.name:<36}" + "".join(f"{each:11.2f}" for each in powers[-1]), flush=True)
    mean = np.mean(powers, axis=0)
    print(f"{'mean':<36}" + "".join(f"{each:11.3f}" for each in mean))
    print(f"{'kept':<36}{mean[1] / mean[0]:22.0%}{mean[3] / mean[2]:22.0%}")


PARTS = {
    "peer": peer,
    "growth": growth,
    "steps": steps,
    "memory": memory,
    "peer-power": peer_power,
    "power": lambda options: _kept_power(mm.mmd_test, PUBLISHED, options),
    "dependence-power": lambda options: _kept_power(mm.hsic_test, DEPENDENCE, options),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rows", type=int, default=10_000_000, help="for memory")
    parser.add_argument("--test", choices=["mmd_test", "hsic_test"], default="mmd_test", help="for memory")
    parser.add_argument("--size", type=int, default=2048, help="rows a side, for power")
    parser.add_argument("--first", type=int, default=0, help="skip so many problems, or runs of peer-power")
    arguments = parser.parse_args()
    PARTS[arguments.part](arguments)
