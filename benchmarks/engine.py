"""The engine's passes: their share of this machine's peak, and what the exact shortcuts save.

python -m benchmarks.engine
"""

import time

import numpy as np

import meanmap as mm
from meanmap.data.convert import as_sample
from meanmap.engine.blocks import block_sums
from meanmap.engine.sums import bin_sums
from meanmap.engine.threads import thread_count, using_workers
from meanmap.kernels import Delta, Energy, Gaussian, Laplace, Linear
from meanmap.kernels.base import Use

rng = np.random.default_rng(0)


def seconds(function, *arguments, repeats=3, **options):
    """The best of a few calls, after one that warms up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        function(*arguments, **options)
        times.append(time.perf_counter() - start)
    return min(times[1:])


def cloud(rows, width, powers=1):
    use = Use(contrast=True, ranking=True, squarings=powers - 1)
    return Gaussian((2 * width) ** 0.5).points(as_sample(rng.normal(size=(rows, width))), use)


def passes():
    square = rng.random((1024, 1024), np.float32)
    with using_workers(-1):
        peak = thread_count() * 2 * 1024**3 / seconds(np.matmul, square, square, repeats=10)
        print(f"peak: {peak / 1e9:.0f} GFLOP/s in float32, {thread_count()} times one core's matrix product")
        print("pass                     rows   columns   powers        ms   ns a pair a core   share of peak")

        def report(name, rows, width, powers, taken, flops):
            pairs = rows**2 / 2
            each, share = taken * thread_count() / pairs * 1e9, pairs * flops / taken / peak
            print(f"{name:20} {rows:8,} {width:9} {powers:8} {taken * 1e3:9.1f} {each:18.2f} {share:15.0%}")

        # A product costs 2 operations a column, exp about 20, and a squaring with its sum 3.
        large = [(8192, 10, 1), (8192, 10, 6), (32768, 10, 1), (8192, 384, 1)]
        for rows, width, powers in [*large, (2048, 10, 1), (2048, 10, 12), (500, 10, 12), (200, 10, 12)]:
            edges = np.linspace(0, rows, 129).astype(int)
            taken = seconds(bin_sums, cloud(rows, width, powers), edges, powers)
            report("bin_sums, 128 bins", rows, width, powers, taken, 2 * width + 20 + 3 * powers)
        for rows, width in [(1024, 10), (4096, 10), (4096, 384)]:
            taken = seconds(
                block_sums, cloud(rows, width), cloud(rows, width), np.arange(rows).reshape(16, -1)
            )
            report("block_sums, 16", rows, width, 1, taken, 2 * (2 * width + 20) + 2 * 16**2)


def shortcuts():
    print("\nwhole call, in ms        all pairs, n = 10,000   n = 10,000   100,000   1,000,000")
    for name, kernel, draw in [
        ("Gaussian, a line", Gaussian(1.0), lambda n: rng.normal(size=n)),
        ("Laplace, a line", Laplace(1.0), lambda n: rng.normal(size=n)),
        ("Energy, a line", Energy(), lambda n: rng.normal(size=n)),
        ("Linear, 10 columns", Linear(), lambda n: rng.normal(size=(n, 10))),
        ("Delta, 10 levels", Delta(), lambda n: rng.integers(10, size=n)),
    ]:
        for estimate in (mm.mmd2, mm.hsic):
            # A sum of kernels has no shortcut, so a factor of 1 gives the baseline.
            jobs = [(1.0 * kernel, 10**4), (kernel, 10**4), (kernel, 10**5), (kernel, 10**6)]
            ms = [1e3 * seconds(estimate, draw(n), draw(n), kernel=own, repeats=1) for own, n in jobs]
            print(f"{estimate.__name__} {name:20} {ms[0]:20.0f} {ms[1]:12.1f} {ms[2]:9.0f} {ms[3]:11.0f}")


if __name__ == "__main__":
    passes()
    shortcuts()
