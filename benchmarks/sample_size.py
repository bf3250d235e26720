"""Simulated power at the n that `sample_size` gives: `python -m benchmarks.sample_size [RUNS] [PILOT]`."""

import sys

import numpy as np

import meanmap as mm


def shifted(width, shift):
    return lambda rng, n: (
        rng.normal(size=(n, width)),
        rng.normal(size=(n, width)) + shift * np.eye(width)[0],
    )


def stretched(width, factor):
    return lambda rng, n: (rng.normal(size=(n, width)), factor * rng.normal(size=(n, width)))


def related(width, curve):
    def draw(rng, n):
        x, y = rng.normal(size=(2, n, width))
        return x, y + curve(x)

    return draw


PROBLEMS = {
    "shift 0.4, d=1": ("mmd", shifted(1, 0.4)),
    "shift 1.5, d=2": ("mmd", shifted(2, 1.5)),
    "shift 0.6, d=10": ("mmd", shifted(10, 0.6)),
    "spread × 1.3, d=5": ("mmd", stretched(5, 1.3)),
    "slope 0.3, d=1": ("hsic", related(1, lambda x: 0.3 * x)),
    "slope 1, d=1": ("hsic", related(1, lambda x: x)),
    "parabola, d=2": ("hsic", related(2, lambda x: 0.4 * x**2)),
    "slope 0.2, d=5": ("hsic", related(5, lambda x: 0.2 * x)),
}


def main(runs=1000, pilot=10_000):
    print(f"{'':24}" + f"{'asked':>8}{'n':>6}{'found':>7}" * 2)
    for name, (test, draw) in PROBLEMS.items():
        rng, line = np.random.default_rng(0), f"{test:5}{name:19}"
        data, run = draw(rng, pilot), mm.mmd_test if test == "mmd" else mm.hsic_test
        for power in (0.5, 0.8):
            plan = mm.sample_size(*data, test=test, power=power)
            options = {"kernel": plan.kernel, "n_resamples": 399, "rows": "independent", "rng": rng}
            found = np.mean([run(*draw(rng, plan.n), **options).pvalue <= 0.05 for _ in range(runs)])
            line += f"{power:8.2f}{plan.n:6}{found:7.2f}"
        print(line, flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
