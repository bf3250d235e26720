"""Tests of models: python -m benchmarks.models [ksd|relative] [runs] [part of a name]

Each figure is the share of runs with p <= 0.05. KSDAgg's stored powers on the gamma problem are .175, .495
and .82 (Schrab, Guedj and Gretton 2022).
"""

import sys
import zlib

import numpy as np
from scipy.signal import lfilter

import meanmap as mm


def autoregressive(rng, count, width, memory):
    steps = rng.normal(size=(count, width)) * (1 - memory**2) ** 0.5
    steps[0] = rng.normal(size=width)
    return lfilter([1], [1, -memory], steps, axis=0)


def metropolis(rng, count, width, step):
    """A random walk for the standard normal, started in it."""
    chain, here = np.empty((count, width)), rng.normal(size=width)
    for i, (move, chance) in enumerate(
        zip(rng.normal(0, step, (count, width)), rng.random(count), strict=True)
    ):
        there = here + move
        chain[i] = here = there if np.log(chance) < (here @ here - there @ there) / 2 else here
    return chain


def gamma(delta):
    return lambda rng: (x := rng.gamma(5 + delta, 5, 500), 4 / x - 1 / 5)


def normal(make):
    return lambda rng: (x := make(rng), -x)


KSD = {
    "null: gamma": gamma(0),
    "null: 30 × 2": normal(lambda rng: rng.normal(size=(30, 2))),
    "null: 200 × 30": normal(lambda rng: rng.normal(size=(200, 30))),
    "null: AR(0.9), 500 × 2": normal(lambda rng: autoregressive(rng, 500, 2, 0.9)),
    "null: Metropolis, 1,000 × 5": normal(lambda rng: metropolis(rng, 1000, 5, 1.05)),
    "null: Metropolis that accepts 3%": normal(lambda rng: metropolis(rng, 1000, 5, 2.6)),
    "gamma, shape + 0.1": gamma(0.1),
    "gamma, shape + 0.2": gamma(0.2),
    "gamma, shape + 0.3": gamma(0.3),
    "Laplace, 200 × 5": normal(lambda rng: rng.laplace(0, 0.5**0.5, (200, 5))),
    "one of 30 means + 0.3": normal(lambda rng: rng.normal(size=(200, 30)) + 0.3 * np.eye(30)[0]),
    "Metropolis, all spreads × 1.2": normal(lambda rng: 1.2 * metropolis(rng, 1000, 5, 1.05)),
}


def shifted(sizes, width, a, b):
    return lambda rng: [rng.normal(mean, 1, (n, width)) for n, mean in zip(sizes, (0, a, b), strict=True)]


def chains(shift):
    return lambda rng: (
        rng.normal(size=(400, 5)),
        rng.normal(size=(400, 5)) + shift,
        autoregressive(rng, 400, 5, 0.8) - shift,
    )


RELATIVE = {
    "null: opposite shifts": shifted((200, 200, 200), 2, 0.5, -0.5),
    "null: the same shift": shifted((200, 200, 200), 2, 0.5, 0.5),
    "null: all three alike": shifted((100, 100, 100), 10, 0, 0),
    "null: 15 rows of a": shifted((200, 15, 200), 2, 0.5, -0.5),
    "null: 15 rows of b": shifted((200, 200, 15), 2, 0.5, -0.5),
    "null: 15 rows of the reference": shifted((15, 200, 200), 2, 0.5, -0.5),
    "null: b is a chain": chains(0.4),
    "null: b is a chain, all alike": chains(0),
    "shifts of 0.3 and 0.5": shifted((200, 200, 200), 2, 0.3, 0.5),
}


def main(name="ksd", runs=200, part=""):
    test, problems = {"ksd": (mm.ksd_test, KSD), "relative": (mm.relative_test, RELATIVE)}[name]
    for words in (words for words in problems if part in words):
        generators = (np.random.default_rng([zlib.crc32(words.encode()), run]) for run in range(int(runs)))
        found = [test(*problems[words](rng), workers=1, rng=rng).pvalue <= 0.05 for rng in generators]
        print(f"| {words} | {np.mean(found):.3f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
