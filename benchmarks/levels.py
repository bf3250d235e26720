"""False alarms of the default tests at α = 0.05: python -m benchmarks.levels [runs] [word in a name]"""

import sys
from functools import partial

import numpy as np

import meanmap as mm
from benchmarks.problems import DATA, table
from benchmarks.simulate import simulate
from meanmap.kernels import Gaussian


def autoregressive(rng, n, d, rho):
    rows = rng.normal(size=(n, d))
    for i in range(1, n):
        rows[i] = rho * rows[i - 1] + (1 - rho**2) ** 0.5 * rows[i]
    return rows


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
    return {"n_resamples": 199, "workers": 1, "rng": rng}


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


def _weeks(grouped, rng):
    hours = table("hour").query("yr == 0")
    week = (hours["dteday"].factorize()[0] // 7).astype(int)
    side = (rng.permutation(week.max() + 1) % 2)[week]
    return mm.compare(hours.drop(columns="yr"), side, groups=week if grouped else None, **_quick(rng))


CASES = {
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
    **{
        f"{name}, AR(1) with ρ = {rho}": partial(test, partial(autoregressive, d=2, rho=rho), size)
        for name, test, size in (("MMD", _two, (500, 500)), ("HSIC", _pair, 500))
        for rho in (0.3, 0.6, 0.9)
    },
}
REAL_CASES = {
    "white wine, copies on one side": _wine_copies,
    "weeks of bike hours": partial(_weeks, False),
    "weeks of bike hours, as groups": partial(_weeks, True),
}


def outcome(case, rng):
    result = case(rng)
    return result.pvalue <= 0.05, result.rows == "series"


def main(runs=2000, word=""):
    print("| Case | Runs | False alarms | Taken for a series |\n|---|---|---|---|")
    for cases, count in ((CASES, int(runs)), (REAL_CASES, int(runs) // 5)):
        for name in (name for name in cases if word in name):
            alarms, series = simulate(name, partial(outcome, cases[name]), count).mean(axis=0)
            print(f"| {name} | {count:,} | {alarms:.1%} | {series:.2%} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
