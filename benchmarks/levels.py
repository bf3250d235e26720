"""Every check of a level or a plain change: python -m benchmarks.levels [RUNS] [WORDS ...]

It exits with status 1 if a null alarms too often, or a change is found too seldom, beyond chance.
"""

import sys
from functools import partial

import numpy as np
from scipy.stats import binom

import meanmap as mm
from benchmarks import hard_pairs, hard_samples
from benchmarks.problems import DATA
from benchmarks.simulate import simulate
from meanmap.kernels import Gaussian


def mixed(rng, n):
    size = np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(size=n))
    return {
        "size": size,
        "kind": rng.choice(list("abcd"), n, p=[0.6, 0.3, 0.08, 0.02]),
        "count": rng.poisson(2, n),
    }


def clustered(rng, sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return rng.normal(size=(len(sizes), 2))[groups] + rng.normal(size=(len(groups), 2)), groups


KINDS = {
    "normal": lambda rng, n: rng.normal(size=(n, 5)),
    "Cauchy": lambda rng, n: rng.standard_cauchy((n, 3)),
    "binary": lambda rng, n: rng.random((n, 8)) < 0.3,
    "tied": lambda rng, n: rng.normal(size=(n, 2)).round(),
    "mixed": mixed,
}


def _two(draw, sizes, rng, **options):
    return mm.mmd_test(*(draw(rng, n) for n in sizes), **options, **_quick(rng))


def _pair(draw, n, rng, **options):
    return mm.hsic_test(draw(rng, n), draw(rng, n), **options, **_quick(rng))


def _quick(rng):
    return {"workers": 1, "rng": rng}


def _five_rows(rng):
    rows = rng.normal(size=(5, 64))
    return _two(lambda rng, n: rows[rng.choice(5, n, p=[0.8, 0.05, 0.05, 0.05, 0.05])], (301, 301), rng)


def _groups(rng):
    (x, a), (y, b) = (clustered(rng, rng.integers(2, 12, count)) for count in (25, 18))
    return mm.mmd_test(x, y, groups=[a, b + 100], **_quick(rng))


def _paired_groups(rng):
    sizes = rng.integers(2, 12, 40)
    (x, groups), (y, _) = clustered(rng, sizes), clustered(rng, sizes)
    return mm.hsic_test(x, y, groups=groups, **_quick(rng))


def _strata(count, rng):
    means = 2 * rng.normal(size=(count, 2))
    a, b = ((count * rng.random(n) ** power).astype(int) for n, power in ((151, 1), (170, 2)))
    x, y = (means[each] + rng.normal(size=(len(each), 2)) for each in (a, b))
    return mm.mmd_test(x, y, strata=[a, b], **_quick(rng))


def _paired_strata(count, rng):
    strata = rng.integers(count, size=203)
    x, y = 2 * rng.normal(size=(count, 2))[strata] + rng.normal(size=(2, 203, 2))
    return mm.hsic_test(x, y, strata=strata, **_quick(rng))


def _wine_copies(rng):
    rows = np.loadtxt(DATA / "winequality-white.csv", delimiter=";", skiprows=1)
    rows = rng.permutation(rows)
    side = (rng.random(len(rows)) < 0.5)[np.unique(rows, axis=0, return_inverse=True)[1]]
    return mm.mmd_test(rows[side], rows[~side], **_quick(rng))


EXACT = {
    **{f"MMD, {name}": partial(_two, draw, (101, 83)) for name, draw in KINDS.items()},
    "MMD, 400 against 25": partial(_two, lambda rng, n: rng.normal(size=(n, 16)), (400, 25)),
    "MMD, 1,001 against 7": partial(_two, KINDS["Cauchy"], (1001, 7)),
    "MMD, three samples": partial(_two, KINDS["normal"], (151, 40, 9)),
    "MMD, five distinct rows": _five_rows,
    "MMD, one kernel": partial(_two, KINDS["normal"], (331, 269), kernel=Gaussian()),
    "MMD, Nyström": partial(_two, KINDS["normal"], (331, 269), approximation="nystrom", rank=32),
    "MMD, groups": _groups,
    "MMD, 4 strata": partial(_strata, 4),
    "MMD, 100 strata": partial(_strata, 100),
    **{f"HSIC, {name}": partial(_pair, draw, 101) for name, draw in KINDS.items()},
    "HSIC, one kernel": partial(_pair, KINDS["normal"], 331, kernel=Gaussian()),
    "HSIC, Nyström": partial(_pair, KINDS["normal"], 331, approximation="nystrom", rank=16),
    "HSIC, groups": _paired_groups,
    "HSIC, 4 strata": partial(_paired_strata, 4),
    "HSIC, 60 strata": partial(_paired_strata, 60),
}
EXACT_LEVEL, APPROXIMATE_LEVEL, PLAIN_POWER = 0.05, 0.08, 0.95
_CHANCE = 0.001
"""A check fails if a rate at its limit would give so bad a count this rarely."""


def _alarms(case, rng):
    return case(rng).pvalue <= 0.05


def two_sample_alarms(problem, rng, **options):
    samples, own = problem(rng)
    return mm.mmd_test(*samples, **own, **options, **_quick(rng)).pvalue <= 0.05


def _gate_fails(problem, rng):
    samples, own = problem(rng)
    return mm.gate(*samples, **own, **_quick(rng)).verdict == "fail"


def checks():
    """Each check's name, its trial, and the least and the greatest rate that it may have."""
    real = DATA.is_dir()
    exact = EXACT | ({"MMD, white wine with copies on one side": _wine_copies} if real else {})
    for name, case in exact.items():
        yield name, partial(_alarms, case), 0, EXACT_LEVEL
    nulls = hard_samples.NULLS | (hard_samples.REAL_NULLS if real else {})
    for problems, limits in (
        (nulls, (0, APPROXIMATE_LEVEL)),
        (hard_samples.CHANGES, (PLAIN_POWER, 1)),
        (hard_samples.SERIES_POWER, (0.55, 1)),
    ):
        for name, problem in problems.items():
            yield f"mmd: {name}", partial(two_sample_alarms, problem), *limits
    for name, problem in nulls.items():
        yield f"gate: {name}", partial(_gate_fails, problem), 0, EXACT_LEVEL
    for trials, limits in (
        (hard_pairs.NULLS, (0, APPROXIMATE_LEVEL)),
        (hard_pairs.CHANGES, (PLAIN_POWER, 1)),
    ):
        for name, trial in trials.items():
            yield name, trial, *limits


def main(runs=400, *words):
    runs, failed = int(runs), 0
    print("| Check | Runs | Rejected | |\n|---|---|---|---|")
    for name, trial, least, most in checks():
        if not words or any(word in name for word in words):
            count = int(simulate(name, trial, runs).sum())
            wrong = (
                min(binom.cdf(count, runs, least) if least else 1, binom.sf(count - 1, runs, most)) < _CHANCE
            )
            failed += wrong
            print(f"| {name} | {runs:,} | {count / runs:.1%} | {'FAILED' * bool(wrong)} |", flush=True)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
