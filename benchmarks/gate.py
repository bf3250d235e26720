"""The gate's rates of pass, fail and cannot tell at tolerance 0.2, against the true change and the rows.

python -m benchmarks.gate [RUNS [PROBLEM ...]]
"""

import sys
from collections import Counter

import numpy as np
from scipy.signal import lfilter

import meanmap as mm

CHANGES = (0, 0.2, 0.3)
SIZES = (30, 300, 2000, 10_000)


def shift(rng, n, change):
    """One of five normal columns moves."""
    return rng.normal(size=(n, 5)) + np.array([change, 0, 0, 0, 0])


def skewed(rng, n, change):
    return rng.exponential(size=n) + change


def correlation(rng, n, change):
    rows = rng.normal(size=(n, 3))
    rows[:, 1] = np.sin(change) * rows[:, 0] + np.cos(change) * rows[:, 1]
    return rows


def spread(rng, n, change):
    """Stretching a normal column by s moves its values by (s − 1)·√(2/π) on average."""
    return rng.normal(size=n) * (1 + change * np.sqrt(np.pi / 2))


def missing(rng, n, change):
    """From none to the share p with p/(0.3·√p) = change."""
    return np.where(rng.random(n) < (0.3 * change) ** 2, np.nan, rng.normal(size=n))


def sentinel(rng, n, change):
    return np.nan_to_num(missing(rng, n, change), nan=-999)


def flag(rng, n, change):
    """From 2%, whose spread is 0.6·√v + 0.8·v for v = 0.02·0.98."""
    return rng.random(n) < 0.02 + change * 0.09968


def shares(rng, n, change):
    """Ten categories, of which five gain what five lose: g/√(1/4) = change."""
    gain = change / 2
    return rng.choice(list("abcdefghij"), n, p=np.repeat([0.5 + gain, 0.5 - gain], 5) / 5)


def series(rng, n, change):
    """An AR(1) series with ρ = 0.8."""
    return lfilter([0.6], [1, -0.8], rng.normal(size=n + 50))[50:] + change


def copies(rng, n, change):
    """Each row three times."""
    return rng.permutation(np.repeat(rng.normal([change, 0], size=(n // 3, 2)), 3, axis=0))


def awkward(rng, n, change):
    """A normal column moves, beside heavy tails, rare flags, gaps and a long tail of categories."""
    z = rng.normal(size=n)
    return {
        "moved": rng.normal(change, size=n),
        "cauchy": rng.standard_cauchy(n),
        "lognormal": np.exp(2 * z),
        "flag": z > 2,
        "mostly 0": (rng.random(n) < 0.1) * rng.exponential(size=n),
        "gappy": np.where(z > 1.5, np.nan, z),
        "city": np.char.add("c", rng.zipf(1.5, n).astype(str)),
    }


def main(runs, names):
    print(f"Per cent pass / fail / cannot tell, over {runs} runs\n")
    print("| Change in | Rows a side | " + " | ".join(map(str, CHANGES)) + " |")
    print("|---" * (2 + len(CHANGES)) + "|")
    rng = np.random.default_rng(0)
    problems = (shift, skewed, spread, correlation, missing, sentinel, flag, shares, series, copies, awkward)
    for draw in (each for each in problems if not names or each.__name__ in names):
        for n in SIZES if draw is shift else SIZES[:3] if draw is awkward else SIZES[2:]:
            cells = []
            for change in CHANGES:
                seen = Counter(
                    mm.gate(draw(rng, n, 0), draw(rng, n, change), workers=1).verdict for _ in range(runs)
                )
                cells.append(
                    " / ".join(f"{100 * seen[v] / runs:.0f}" for v in ("pass", "fail", "cannot tell"))
                )
            print(f"| {draw.__name__} | {n:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200, sys.argv[2:])
