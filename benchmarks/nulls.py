"""The approximate nulls: `python -m benchmarks.nulls levels|tails|costs [COUNT]`."""

import sys
import time
import tracemalloc

import numpy as np

import meanmap as mm
from meanmap.data.convert import as_sample
from meanmap.engine.centred import dense
from meanmap.engine.threads import using_workers
from meanmap.kernels import Energy, Gaussian, Laplace, Linear
from meanmap.nulls.independence import independence_null
from meanmap.nulls.two_sample import two_sample_null
from meanmap.options import CURVES

PROBLEMS = {
    "Gaussian, d=1": (Gaussian(), lambda rng, n: rng.normal(size=(n, 1))),
    "Gaussian, d=3": (Gaussian(), lambda rng, n: rng.normal(size=(n, 3))),
    "Gaussian, d=10": (Gaussian(), lambda rng, n: rng.normal(size=(n, 10))),
    "Gaussian, d=50": (Gaussian(), lambda rng, n: rng.normal(size=(n, 50))),
    "Gaussian(0.3), d=2": (Gaussian(0.3), lambda rng, n: rng.normal(size=(n, 2))),
    "Laplace, t(3), d=2": (Laplace(), lambda rng, n: rng.standard_t(3, size=(n, 2))),
    "Energy, exponential, d=2": (Energy(), lambda rng, n: rng.exponential(size=(n, 2))),
    "Linear, uniform, d=2": (Linear(), lambda rng, n: rng.uniform(size=(n, 2))),
}
N = 100


def points_of(kernel, rows):
    sample = as_sample(rows)
    return kernel.adapt(sample).points(sample)


def shuffled(values, count, rng):
    return np.vstack([values, rng.permuted(np.tile(values, (count, 1)), axis=1)])


def relabelled(test, kernel, draw, rng):
    """The nulls of one data set, and a function that gives its statistic, then under `count` shuffles."""
    k = points_of(kernel, draw(rng, 2 * N if test == "mmd" else N))
    gram = dense(k)
    gram = gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean()
    if test == "mmd":

        def mmd2(count):
            signs = shuffled(np.repeat([1.0, -1.0], N), count, rng)
            form = np.einsum("ij,ij->i", signs @ gram, signs)
            return (form / 2 - np.trace(gram)) / (N * (N - 1)) + form / (2 * N**2)

        return lambda method: two_sample_null(method, k, (N, N)), mmd2
    l = points_of(kernel, draw(rng, N))
    other = dense(l)

    def hsic(count):
        orders = shuffled(np.arange(N), count, rng)
        return np.array([np.vdot(gram, other.take(order, 0).take(order, 1)) for order in orders]) / N**2

    return lambda method: independence_null(method, k, l), hsic


def levels(runs=1000):
    """False alarms at α = 0.05, on fresh data each time."""
    print(f"{'':32}" + "".join(f"{method:>10}" for method in CURVES))
    for name, (kernel, draw) in PROBLEMS.items():
        for test in ("mmd", "hsic"):
            rng, alarms = np.random.default_rng(0), np.zeros(len(CURVES))
            for _ in range(runs):
                null, statistics = relabelled(test, kernel, draw, rng)
                alarms += [null(method).pvalue(statistics(0)[0]) <= 0.05 for method in CURVES]
            print(f"{test:6}{name:26}" + "".join(f"{count / runs:10.1%}" for count in alarms), flush=True)


def tails(draws=1_000_000):
    """Each p-value over that of many permutations, where the latter is 0.05, 0.01 and 0.001."""
    chances = np.array([0.05, 0.01, 0.001])
    print(f"{'':32}" + "".join(f"{method:>20}" for method in CURVES))
    for name, (kernel, draw) in PROBLEMS.items():
        for test in ("mmd", "hsic"):
            null, statistics = relabelled(test, kernel, draw, np.random.default_rng(0))
            marks = np.quantile(np.concat([statistics(5000)[1:] for _ in range(draws // 5000)]), 1 - chances)
            ratios = (null(method).tail(marks) / chances for method in CURVES)
            print(
                f"{test:6}{name:26}" + "".join("  {:6.2f}{:6.2f}{:6.2f}".format(*r) for r in ratios),
                flush=True,
            )


def costs(n=20_000):
    """Seconds and peak memory at d = 10, beside the permutation test with the same kernel."""
    x, y = np.random.default_rng(0).normal(size=(2, n, 10))
    for test in (mm.mmd_test, mm.hsic_test):

        def run(rows=n, test=test, **options):
            return test(x[:rows], y[:rows], kernel=Gaussian(), approximation=None, rng=0, **options)

        run(4000, method="spectral").confidence_interval()
        result, base = run(), None
        jobs = {method: lambda m=method, run=run: run(method=m) for method in ("permutation", *CURVES)}
        for name, job in {**jobs, "interval": result.confidence_interval}.items():
            start = time.perf_counter()
            job()
            seconds = time.perf_counter() - start
            tracemalloc.start()
            job()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            base = base or seconds
            print(
                f"{test.__name__:10}{name:12}{seconds:7.2f} s{seconds / base:6.1f}×{peak / 1e6:7.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    with using_workers(-1):
        {"levels": levels, "tails": tails, "costs": costs}[sys.argv[1]](*map(int, sys.argv[2:]))
