"""The conditional test beside causal-learn.

`python -m benchmarks.conditional rates N RUNS [PEER_RUNS]`, or with `speed`, `series`, `joint` or `penguins`.
"""

import sys
import time
from functools import partial
from itertools import combinations

import numpy as np
from scipy import signal

import meanmap as mm


def post_nonlinear(rng, z, noise):
    """Zhang and others' model: a random distortion of a noisy function of the conditions."""
    bends = [lambda v: v, np.square, lambda v: v**3, np.tanh, lambda v: np.exp(-abs(v))]
    index = z.sum(axis=1) / z.shape[1] ** 0.5
    return [bends[rng.integers(len(bends))](index + each) for each in noise]


def additive(rng, z, noise):
    shared = (np.sin(2 * z) + z**2 / 2).sum(axis=1) / z.shape[1] ** 0.5
    return shared + noise[0] / 2, np.cos(2 * z[:, 0]) + shared + noise[1] / 2


def interacting(rng, z, noise):
    """With noise whose spread depends on the conditions too."""
    shared, spread = np.tanh(z[:, 0] * z[:, -1]) + z[:, z.shape[1] // 2], 0.3 + abs(z[:, 0]) / 2
    return shared + spread * noise[0], shared**2 / 2 + spread * noise[1]


PROBLEMS = (post_nonlinear, additive, interacting)


def draw(problem, n, conditions, link, seed):
    """x, y and z. The noises of x and y have the correlation `link`."""
    rng = np.random.default_rng([seed, n, conditions])
    z, noise = rng.normal(size=(n, conditions)), rng.normal(size=(2, n))
    noise[1] = link * noise[0] + (1 - link**2) ** 0.5 * noise[1]
    return *(each[:, None] for each in problem(rng, z, noise)), z


def ours(x, y, z):
    return mm.hsic_test(x, y, given=z, rng=0).pvalue


def peer(name, x, y, z):
    from causallearn.utils.cit import CIT

    return CIT(np.hstack([x, y, z]), name)(0, 1, list(range(2, 2 + z.shape[1])))


TESTS = {"meanmap": ours, "KCI": partial(peer, "kci"), "RCIT": partial(peer, "rcit")}


def rates(n, runs, peer_runs=0):
    """False alarms, then power, at α = 0.05."""
    counts = {"meanmap": runs} | ({"KCI": peer_runs, "RCIT": peer_runs} if peer_runs else {})
    print(f"{f'n = {n}':<22}" + "".join(f"{name:>14}" for name in counts))
    for problem in PROBLEMS:
        for conditions in (1, 5):
            shares = [
                np.mean(
                    [TESTS[name](*draw(problem, n, conditions, link, seed)) <= 0.05 for seed in range(count)]
                )
                for name, count in counts.items()
                for link in (0, 4 / n**0.5)
            ]
            print(
                f"{problem.__name__:<16}d = {conditions} " + "".join(f"{s:>7.3f}" for s in shares), flush=True
            )


def speed(with_kci=0):
    for n, conditions in ((500, 3), (2000, 1), (2000, 3), (2000, 5)):
        for name in ("meanmap", "RCIT", "KCI")[: 2 + with_kci]:
            TESTS[name](*draw(additive, 100, conditions, 0, 0))
            seconds = []
            for seed in range(1 if name == "KCI" else 10):
                data = draw(additive, n, conditions, 0.3 * (seed % 2), seed)
                start = time.perf_counter()
                TESTS[name](*data)
                seconds.append(time.perf_counter() - start)
            print(f"n = {n:,}, d = {conditions}, {name:<8}{np.median(seconds):>8.3f} s", flush=True)


def series(runs=200):
    """False alarms when the conditions and both noises are AR(1) series of 500 rows."""
    for memory in (0.5, 0.9, 0.99, 1.0):
        alarms = []
        for seed in range(runs):
            z, a, b = signal.lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(3, 500)))
            alarms.append(
                [test(*(v[:, None] for v in (z + a, z + b, z))) <= 0.05 for test in (ours, TESTS["RCIT"])]
            )
        print(
            f"ρ = {memory:<5} meanmap {np.mean(alarms, axis=0)[0]:.3f}  RCIT {np.mean(alarms, axis=0)[1]:.3f}"
        )


def joint(runs=200):
    """Exclusive-or beside hyppo's dHSIC, and false alarms on independent normals."""
    from hyppo.d_variate import dHsic

    rng = np.random.default_rng(0)
    x, y = rng.integers(2, size=(2, 100, 1)).astype(float)
    bits = x, y, abs(x - y)
    for name, test in (
        ("meanmap", lambda *each: mm.hsic_test(*each, rng=0).pvalue),
        ("hyppo", lambda *each: dHsic().test(*each, reps=1999).pvalue),
    ):
        pairs = [f"{test(*pair):.2g}" for pair in combinations(bits, 2)]
        start, pvalue = time.perf_counter(), test(*bits)
        print(f"{name:<8} jointly p = {pvalue:.2g} in {time.perf_counter() - start:.2f} s; pairs", *pairs)
    for n in (40, 400):
        pvalues = [
            mm.hsic_test(*rng.normal(size=(3, n)), n_resamples=99, rng=rng).pvalue for _ in range(runs)
        ]
        print(f"false alarms at n = {n}: {np.mean(np.array(pvalues) <= 0.05):.3f}")


def penguins():
    """Bill length and depth, given species."""
    import pandas as pd

    from tests.shared import data_file

    table = pd.read_csv(data_file("penguins.csv")).dropna(subset="bill_depth_mm")
    x, y = (table[[name]].to_numpy() for name in ("bill_length_mm", "bill_depth_mm"))
    for name, test in TESTS.items():
        print(f"{name:<8} p = {test(x, y, pd.get_dummies(table['species'], dtype=float).to_numpy()):.2g}")


if __name__ == "__main__":
    {"rates": rates, "speed": speed, "series": series, "joint": joint, "penguins": penguins}[sys.argv[1]](
        *map(int, sys.argv[2:])
    )
