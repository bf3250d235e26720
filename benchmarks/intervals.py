"""Coverage and width of the 95% intervals: `python -m benchmarks.intervals [RUNS] [WORD IN THE CASE]`."""

import sys
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from meanmap.data.convert import as_sample
from meanmap.engine.threads import using_workers
from meanmap.inference.expansions import Centred, Difference, hsic_sums
from meanmap.inference.intervals import hsic_interval, mmd_interval
from meanmap.inference.variance import Cells
from meanmap.kernels import Gaussian, Linear
from meanmap.kernels.base import Use


@dataclass(frozen=True)
class Case:
    """Rows whose population values are known in closed form."""

    test: str
    sizes: tuple[int, ...]
    width: int
    strength: float
    """The shift of the first column, or the correlation of the first columns."""
    bandwidth: float | None = None
    """None is the linear kernel."""
    rows: str = "independent"
    chosen: int | None = None
    """The variance is taken from this many rows a sample."""

    def __str__(self):
        kernel = f"h={self.bandwidth}" if self.bandwidth else "linear"
        rows = f"{self.chosen} chosen" if self.chosen else self.rows
        sizes = "+".join(map(str, self.sizes))
        return f"{self.test} n={sizes} d={self.width} {kernel} {rows}, {self.strength}"

    def truth(self):
        if self.bandwidth is None:
            effect = self.strength / self.width**0.5 if self.test == "mmd" else self.strength**2 / self.width
            return self.strength**2, effect
        a = self.bandwidth**-2
        mean = (1 + 2 * a) ** -0.5
        if self.test == "mmd":
            value = 2 * mean**self.width * -np.expm1(-(self.strength**2) * a / (2 + 4 * a))
            return value, (value / (1 - mean**self.width)) ** 0.5

        def hsic(correlations):
            joint = np.prod((1 + 2 * a) ** 2 - (2 * a * correlations) ** 2) ** -0.5
            mixed = np.prod((1 + 2 * a) ** 2 - (a * correlations) ** 2) ** -0.5
            return joint - 2 * mixed + mean ** (2 * self.width)

        value = hsic(self.strength * np.eye(self.width)[0])
        return max(value, 0) * bool(self.strength), max(value, 0) * bool(self.strength) / hsic(
            np.ones(self.width)
        )

    def draw(self, rng, n):
        """Rows of mean 0 and variance 1, and the piece that each lies in."""
        noise = rng.normal(size=(n, self.width))
        if self.rows == "series":
            noise[0] /= (1 - 0.7**2) ** 0.5
            return lfilter([(1 - 0.7**2) ** 0.5], [1, -0.7], noise, axis=0), np.arange(n) * 10 // n
        if self.rows == "clusters":
            units = rng.integers(20, size=n)
            return 0.6 * noise + 0.8 * rng.normal(size=(20, self.width))[units], units
        return rng.exponential(size=noise.shape) - 1 if self.rows == "skewed" else noise, None

    def points(self, rows):
        kernel = Gaussian(self.bandwidth) if self.bandwidth else Linear()
        return kernel.points(as_sample(rows), Use(contrast=True))

    def intervals(self, rng):
        """The two intervals of one data set, and its two estimates."""
        n, m = self.sizes[0], self.sizes[-1]
        (x, units), (y, more) = self.draw(rng, n), self.draw(rng, m)
        if self.test == "mmd":
            y[:, 0] += self.strength
            points = self.points(np.concat([x, y]))
            value, variance = Difference.of(points, Cells.of((n, m), None), (n, m)).estimates(
                independent=False
            )
            estimates = value, (max(value, 0) / variance) ** 0.5
            units = None if units is None else np.concat([units, more + n])
            a, b = self.chosen or n, self.chosen or m
            chosen = points[np.r_[:a, n : n + b]]
            return mmd_interval(chosen, (a, b), units, *estimates, 0.95, total=(n, m)), estimates
        if self.rows == "clusters":
            y = 0.6 * rng.normal(size=x.shape) + 0.8 * rng.normal(size=(20, self.width))[units]
        y[:, 0] = self.strength * x[:, 0] + (1 - self.strength**2) ** 0.5 * y[:, 0]
        k, l, cells = self.points(x), self.points(y), Cells.of((n,), np.arange(n) % 8)
        a, b = (Centred.of(each, cells, independent=True) for each in (k, l))
        xy, xx, yy = (hsic_sums(*pair, cells, independent=True)[0] for pair in ((a, b), (a, a), (b, b)))
        estimates, chosen = (xy, max(xy, 0) / (xx * yy) ** 0.5), slice(self.chosen)
        return hsic_interval(k[chosen], l[chosen], units, *estimates, 0.95, total=n), estimates


CASES = [
    Case(test, sizes, width, strength, bandwidth, rows, chosen)
    for test, sizes, width, strengths, bandwidth, rows, chosen in [
        ("mmd", (100, 100), 1, (0, 0.15, 0.3, 0.6, 3), 1.0, "independent", None),
        ("mmd", (100, 100), 10, (0, 0.4, 0.8, 3), 4.0, "independent", None),
        ("mmd", (30, 30), 1, (0, 0.5, 1, 4), None, "independent", None),
        ("mmd", (150, 15), 2, (0, 0.5, 1.5, 5), 1.5, "independent", None),
        ("mmd", (100, 30), 3, (0, 0.4, 1.5), None, "skewed", None),
        ("mmd", (200, 200), 2, (0, 0.5, 2), 1.5, "series", None),
        ("mmd", (120, 120), 2, (0, 0.6, 2), 1.5, "clusters", None),
        ("mmd", (5000, 3000), 3, (0, 0.06, 0.5), None, "independent", 100),
        ("hsic", (100,), 1, (0, 0.2, 0.4, 0.7, 0.95), 1.0, "independent", None),
        ("hsic", (100,), 5, (0, 0.5, 0.95), 3.0, "independent", None),
        ("hsic", (40,), 1, (0, 0.4, 0.9), None, "independent", None),
        ("hsic", (200,), 2, (0, 0.2, 0.6), None, "skewed", None),
        ("hsic", (200,), 2, (0, 0.5, 0.9), 1.5, "series", None),
        ("hsic", (120,), 2, (0, 0.5, 0.9), 1.5, "clusters", None),
        ("hsic", (3000,), 2, (0, 0.06, 0.5), None, "independent", 200),
    ]
    for strength in strengths
]


def measure(case, runs):
    """For statistic and effect: the shares missed on each side, and the width over the estimate's range."""
    rng = np.random.default_rng(0)
    intervals, estimates = zip(*(case.intervals(rng) for _ in range(runs)), strict=True)
    low, high = np.array([[(each.low, each.high) for each in pair] for pair in intervals]).transpose(2, 0, 1)
    span = np.ptp(np.quantile(estimates, [0.025, 0.975], axis=0), axis=0)
    truth = np.array(case.truth())
    return np.transpose([(low > truth).mean(0), (high < truth).mean(0), (high - low).mean(0) / span])


def main(runs="1000", word=""):
    print(f"{'':50}{'statistic':^30}{'effect':^30}\n{'':50}" + "  covers   below   above width" * 2)
    for case in (case for case in CASES if word in str(case)):
        cells = (f"{1 - a - b:8.1%}{a:8.1%}{b:8.1%}{width:6.2f}" for a, b, width in measure(case, int(runs)))
        print(f"{case!s:50}" + "".join(cells), flush=True)


if __name__ == "__main__":
    with using_workers(1):
        main(*sys.argv[1:])
