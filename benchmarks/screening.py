"""Screening: `python -m benchmarks.screening speed|tails|series [COUNT]`."""

import sys
import time

import numpy as np
from scipy import signal, stats

import meanmap as mm
from meanmap.inference.screen.evidence import Tables

ALPHAS = (5e-2, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)


def ranked(n):
    """The cells of a number without ties."""
    turns = np.arccos(1 - 2 * (np.arange(n) + 0.5) / n) * 24 / np.pi
    return np.bincount(turns.astype(int), minlength=24), True


def zero_inflated(n, others):
    counts = ranked(n)[0]
    top = np.cumsum(counts[::-1])[::-1] <= others
    return np.append(n - counts[top].sum(), counts[top]), True


def levels(*counts):
    return np.array(counts), False


MARGINS = {
    "number, number, n=1000": (ranked(1000), ranked(1000)),
    "number, number, n=100": (ranked(100), ranked(100)),
    "number, number, n=15": (ranked(15), ranked(15)),
    "number, halves, n=1000": (ranked(1000), levels(500, 500)),
    "number, 3 in 1000": (ranked(1000), levels(997, 3)),
    "number, 20 in 1000": (ranked(1000), levels(980, 20)),
    "number, 10 rare classes": (ranked(1000), levels(950, *[5] * 10)),
    "95% zeros, 20 in 1000": (zero_inflated(1000, 50), levels(980, 20)),
    "95% zeros, 95% zeros": (zero_inflated(1000, 50), zero_inflated(1000, 50)),
    "three tied values, number": ((np.array([900, 90, 10]), True), ranked(1000)),
    "long-tailed levels, 30 in 1000": (levels(700, 150, 70, 40, 20, 10, 5, 3, 1, 1), levels(970, 30)),
    "40 levels of 5, 20 in 200": (levels(*[5] * 40), levels(180, 20)),
    "rare levels, rare levels": (levels(960, 20, 10, 5, 3, 2), levels(950, 30, 15, 4, 1)),
}


def tails(draws=2_000_000):
    """The share of shuffled tables with p ≤ α, over α. Only tables whose χ² is large need their p-value."""
    rng = np.random.default_rng(0)
    print(f"{'margins':<32}" + "".join(f"{alpha:>8.0e}" for alpha in ALPHAS))
    for name, ((left, left_ordered), (right, right_ordered)) in MARGINS.items():
        law, ordered = stats.random_table(left[left > 0], right[right > 0]), (left_ordered, right_ordered)
        first = Tables.of(law.rvs(20_000, random_state=rng).astype(float), ordered)
        bulk, deep = first.pvalues(), []
        f, g = first.left.features[0], first.right.features[0]
        masks = first.masks()
        degrees = np.maximum(masks[1][0] * masks[2][0], 1)
        limits = stats.chi2.isf(1e-4, degrees) / (left.sum() - 1) * left.sum() ** 2
        for _ in range(draws // 20_000):
            counts = law.rvs(20_000, random_state=rng).astype(float)
            squares = (f.T @ counts @ g).reshape(len(counts), -1) ** 2 @ masks[0].reshape(len(limits), -1).T
            if (large := (squares >= limits).any(axis=1)).any():
                deep.append(Tables.of(counts[large], ordered).pvalues())
        deep = np.concat([[], *deep])
        shares = [np.mean(bulk <= a) if a > 1e-4 else np.sum(deep <= a) / draws for a in ALPHAS]
        print(
            f"{name:<32}" + "".join(f"{s / a:>8.2f}" for s, a in zip(shares, ALPHAS, strict=True)), flush=True
        )


def speed(runs=1):
    """10,000 columns of 1,000 rows, of which 200 are related, beside Spearman's correlation."""
    rng = np.random.default_rng(0)
    shares = {"meanmap": [], "Spearman": []}
    for _ in range(runs):
        table, target = rng.normal(size=(1000, 10_000)), rng.normal(size=1000)
        table[:, :100] += 0.15 * target[:, None]
        table[:, 100:200] += 0.15 * target[:, None] ** 2
        start = time.perf_counter()
        ours = np.array(mm.screen(table, target).discoveries)
        middle = time.perf_counter()
        pvalues = stats.pearsonr(stats.rankdata(table, axis=0), stats.rankdata(target)[:, None]).pvalue
        theirs = np.flatnonzero(stats.false_discovery_control(pvalues) <= 0.05)
        for name, found, seconds in (
            ("meanmap", ours, middle - start),
            ("Spearman", theirs, time.perf_counter() - middle),
        ):
            shares[name].append([seconds, np.mean(found >= 200), *np.histogram(found, [0, 100, 199.5])[0]])
    print(f"{'':<10}{'seconds':>9}{'false':>9}{'linear':>9}{'curved':>9}")
    for name, rows in shares.items():
        print(f"{name:<10}" + "".join(f"{value:>9.3g}" for value in np.mean(rows, axis=0)))


def series(runs=20):
    """Independent AR(1) series of 500 rows: the share of columns with p ≤ α, over α."""
    rng = np.random.default_rng(0)
    print(f"{'series':<32}" + "".join(f"{alpha:>8.0e}" for alpha in ALPHAS[:4]))
    for memory in (0.3, 0.9, 0.99, 1.0):
        for name, cut in (
            ("numbers", lambda v: v),
            ("rare spells", lambda v: v > np.quantile(v, 0.95, axis=0)),
        ):
            pvalues = []
            for _ in range(runs):
                values = cut(signal.lfilter([1], [1, -memory], rng.normal(size=(500, 501)), axis=0))
                pvalues += [each.pvalue for each in mm.screen(values, 0).columns.values()]
            shares = [np.mean(np.array(pvalues) <= alpha) / alpha for alpha in ALPHAS[:4]]
            print(
                f"{f'{name}, ρ = {memory}':<32}" + "".join(f"{share:>8.2f}" for share in shares), flush=True
            )


if __name__ == "__main__":
    {"speed": speed, "tails": tails, "series": series}[sys.argv[1]](*map(int, sys.argv[2:]))
