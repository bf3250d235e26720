"""`thin` beside goodpoints and stein-thinning: python -m benchmarks.thinning [herding|stein]

Each figure is the mean over the runs. A discrepancy is the root of the biased estimate.
"""

import sys
import time

import numpy as np

import meanmap as mm
from meanmap.kernels import Energy, Gaussian, InverseMultiquadric

RUNS = 2


def timed(choose, *arguments):
    start = time.perf_counter()
    rows = choose(*arguments)
    return rows, time.perf_counter() - start


def mixture(rng, count, width):
    centres = 3 * np.random.default_rng(0).normal(size=(4, width))
    return centres[rng.integers(4, size=count)] + rng.normal(size=(count, width))


def herding():
    from goodpoints.compress import compresspp_kt

    def peer(x, n, kernel):
        """Kernel thinning in its fast, compiled form, which gives the root of the rows."""
        return compresspp_kt(x, b"gaussian", np.array([2 * kernel.bandwidth**2]), g=4, seed=0)

    print("| Rows | d | Chosen | goodpoints: MMD | s | thin: MMD | s |\n" + "|---" * 7 + "|")
    mm.thin(mixture(np.random.default_rng(0), 8192, 10), 8, Gaussian(1.0))  # loads the compiled loops
    for count, width in [(1024, 10), (4096, 2), (4096, 10), (16384, 10), (16384, 100), (65536, 4)]:
        n, figures = round(count**0.5), []
        for run in range(RUNS):
            x = mixture(np.random.default_rng(run), count, width)
            kernel = Gaussian((2 * width) ** 0.5)
            found = [timed(choose, x, n, kernel) for choose in (peer, mm.thin)]
            whole = mm.embed(x, kernel=kernel)
            own = whole.norm() ** 2
            squares = [own - 2 * whole(x[rows]).mean() + kernel(x[rows]).mean() for rows, _ in found]
            figures.append([squares[0] ** 0.5, found[0][1], squares[1] ** 0.5, found[1][1]])
        print(f"| {count:,} | {width} | {n} |", " | ".join(f"{v:.3g}" for v in np.mean(figures, axis=0)), "|")


def chain(rng, count, width):
    """Langevin steps for a standard normal, from a start ten spreads away."""
    from scipy.signal import lfilter

    steps = 0.2**0.5 * rng.normal(size=(count, width))
    steps[0] = 10
    return lfilter([1], [1, -0.9], steps, axis=0)


def stein():
    from stein_thinning.thinning import thin

    def peer(x, n, kernel):
        if kernel is None:
            return thin(x, -x, n)
        return thin(x, -x, n, standardize=False)

    def ours(x, n, kernel):
        return mm.thin(x, n, kernel, -x)

    unit = InverseMultiquadric(1.0)
    print("Under the peer's kernel the KSD counts. With defaults, the energy distance to 4,000 true draws.")
    print("| Rows | d | Chosen | Measure | stein-thinning | s | thin | s |\n" + "|---" * 8 + "|")
    for count, width, n in [(2000, 2, 40), (20000, 4, 100), (20000, 20, 100), (100000, 4, 200)]:
        for kernel in (unit, None):
            figures = []
            for run in range(RUNS):
                rng = np.random.default_rng(run)
                x, truth = chain(rng, count, width), rng.normal(size=(4000, width))
                for choose in (peer, ours):
                    rows, seconds = timed(choose, x, n, kernel)
                    if kernel:
                        square = mm.ksd2(x[rows], -x[rows], kernel=unit, estimator="biased")
                    else:
                        square = mm.mmd2(x[rows], truth, kernel=Energy(), estimator="biased")
                    figures += [square**0.5, seconds]
            means = " | ".join(f"{v:.3g}" for v in np.reshape(figures, (RUNS, 4)).mean(axis=0))
            print(f"| {count:,} | {width} | {n} | {'KSD' if kernel else 'energy'} | {means} |")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["herding", "stein"]:
        {"herding": herding, "stein": stein}[name]()
