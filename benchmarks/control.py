"""Many levels against one control: python -m benchmarks.control NAME [runs]

The names are tails, discoveries, speed, pertpy and matrices.
In `tails` nothing differs, and each figure is the share of p-values below a level, over that level.
"""

import sys
import time

import numpy as np
from scipy.signal import lfilter

import meanmap as mm
from meanmap.kernels import Gaussian


def levels_of(control, count, size):
    return np.repeat(np.arange(count + 1), [control] + [size] * count)


def normal(rng, by):
    return rng.normal(size=(len(by), 10)), {}


def rare_cluster(rng, by):
    return rng.normal(size=(len(by), 30)) + 4 * (rng.random((len(by), 1)) < 0.01), {}


def sparse_counts(rng, by):
    return rng.poisson(np.geomspace(0.003, 3, 20) * rng.gamma(2, 0.5, (len(by), 1))), {}


def plates(rng, by):
    """Each level lies on one of 10 plates, which differ in centre and spread."""
    plate = np.where(by, by, np.arange(len(by))) % 10
    return rng.normal(size=(len(by), 10)) * (1 + plate[:, None] / 5) + plate[:, None], {"strata": plate}


def wells(rng, by):
    well = np.arange(len(by)) // 4
    return rng.normal(size=(len(by), 10)) + rng.normal(size=(well[-1] + 1, 10))[well], {"groups": well}


def series(rng, by):
    return lfilter([1], [1, -0.7], rng.normal(size=(len(by), 3)), axis=0), {}


def sensors(rng, by):
    """The levels take turns. Each has a memory of its own, and all share a season."""
    times = np.concat([np.arange(size) / size for size in np.bincount(by)])
    return series(rng, by)[0] + 3 * np.sin(9 * times)[:, None], {"time": times}


NULLS = [
    (normal, 5000, 5000, 20),
    (normal, 50, 200, 50),
    (rare_cluster, 5000, 5000, 20),
    (sparse_counts, 5000, 5000, 10),
    (plates, 5000, 5000, 20),
    (wells, 4000, 2500, 40),
    (series, 10_000, 500, 400),
    (sensors, 1000, 100, 1000),
]


def tails(runs):
    alphas = [5e-2, 1e-2, 1e-3, 1e-4, 1e-5]
    print("| Rows | Control | A level | Tests |", " | ".join(f"{a:g}" for a in alphas), "| Least p |")
    for make, control, count, size in NULLS:
        by, pvalues = levels_of(control, count, size), []
        for run in range(runs):
            x, options = make(np.random.default_rng([run, control]), by)
            pvalues += [
                pair.pvalue for pair in mm.compare(x, by, control=0, workers=1, **options).pairs.values()
            ]
        ratios = " | ".join(f"{np.mean(np.array(pvalues) <= a) / a:.2f}" for a in alphas)
        print(
            f"| {make.__name__} | {control:,} | {size} | {len(pvalues):,} | {ratios} | {min(pvalues):.1e} |"
        )


def screen(rng, count=1000):
    """A tenth of the levels each: one mean + 0.35, all means ± 0.08, and one spread × 1.3."""
    by = levels_of(10_000, count, 200)
    x, kind = rng.normal(size=(len(by), 50)), np.where(by, by % 10, 0)
    x[kind == 1, 0] += 0.35
    x[kind == 2] += 0.08 * (-1) ** np.arange(50)
    x[kind == 3, 1] *= 1.3
    return x, by


def discoveries(runs):
    figures = []
    for run in range(runs):
        kinds = np.array(mm.compare(*screen(np.random.default_rng(run)), control=0).discoveries) % 10
        figures.append([np.mean(~np.isin(kinds, [1, 2, 3])), *(np.sum(kinds == k) / 100 for k in (1, 2, 3))])
    print("False share of the discoveries, and the share found of each change:", np.mean(figures, 0).round(3))


def seconds(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def speed(runs):
    mm.compare(*screen(np.random.default_rng(0), 10), control=0)
    x, by = screen(np.random.default_rng(0))
    print(f"1,000 levels of 200 × 50: {seconds(mm.compare, x, by, control=0):.1f} s")
    x[by > 0] += 0.3
    print(f"The same, if all differ: {seconds(mm.compare, x, by, control=0):.1f} s")


def pertpy(runs):
    import anndata
    import pertpy

    x, by = screen(np.random.default_rng(0), 1)
    cells = anndata.AnnData(obs={"level": by.astype(str)}, obsm={"X_pca": x})
    for draws in (1, 1 + runs):
        test = pertpy.tl.DistanceTest("edistance", n_perms=draws, obsm_key="X_pca")
        print(f"One level, {draws} draws: {seconds(test, cells, 'level', '0', show_progressbar=False):.2f} s")


def plain_matrix(x, count, bandwidth):
    """One block of the upper triangle for each level, in NumPy."""
    size, norms, means = len(x) // count, (x**2).sum(axis=1), np.zeros((count, count))
    for i in range(count):
        own, later = slice(i * size, (i + 1) * size), slice(i * size, None)
        squares = norms[own, None] + norms[later] - 2 * x[own] @ x[later].T
        means[i, i:] = means[i:, i] = (
            np.exp(squares / (-2 * bandwidth**2)).mean(axis=0).reshape(-1, size).mean(1)
        )
    return means.diagonal()[:, None] + means.diagonal() - 2 * means


def matrices(runs):
    rng = np.random.default_rng(0)
    mm.mmd2_matrix(rng.normal(size=(8000, 50)), np.arange(8000) % 2)
    for size in (20, 100):
        x, by = rng.normal(size=(200 * size, 50)), np.repeat(np.arange(200), size)
        ours, plain = (
            seconds(mm.mmd2_matrix, x, by, kernel=Gaussian(10.0)),
            seconds(plain_matrix, x, 200, 10.0),
        )
        print(f"mmd2_matrix of 200 levels of {size} × 50: {ours:.2f} s, and plain NumPy {plain:.2f} s")
    x = rng.normal(size=(10_000, 100))
    pairs = 4950 / 10 * sum(seconds(mm.hsic, x[:, 0], x[:, j], normalize=True) for j in range(1, 11))
    print(f"hsic_matrix of 10,000 × 100: {seconds(mm.hsic_matrix, x):.2f} s, and pair by pair {pairs:.0f} s")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (tails, discoveries, speed, pertpy, matrices)}
    jobs[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 5)
