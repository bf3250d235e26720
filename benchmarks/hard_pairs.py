"""Rows that mislead the tests of dependence: python -m benchmarks.hard_pairs [RUNS] [WORDS ...]

`NULLS` and `CHANGES` map a name to a function of a generator, which says whether the test alarmed.
"""

import json
import sys
import zlib
from functools import cache, partial

import numpy as np

import meanmap as mm
from benchmarks.hard_samples import autoregressive, garch, metropolis
from benchmarks.problems import DATA


def _alarms(test, *variables, **options):
    rng = options.pop("rng")
    return test(*variables, workers=1, rng=rng, **options).pvalue <= 0.05


def _screen(x, y, rng, **options):
    """The target is the first column of y."""
    return bool(mm.screen(x, np.reshape(y, (len(y), -1))[:, 0], workers=1, **options).discoveries)


TESTS = {
    "hsic": lambda x, y, z, **options: _alarms(mm.hsic_test, x, y, **options),
    "one kernel": lambda x, y, z, **options: _alarms(
        mm.hsic_test, x, y, kernel=mm.kernels.Gaussian(), **options
    ),
    "coco": lambda x, y, z, **options: _alarms(mm.coco_test, x, y, **options),
    "joint": lambda x, y, z, **options: _alarms(mm.hsic_test, x, y, z, **options),
    "given": lambda x, y, z, **options: _alarms(mm.hsic_test, x, y, given=z, **options),
    "screen": lambda x, y, z, **options: _screen(x, y, **options),
}
PAIRS = ("hsic", "one kernel", "coco", "screen")
GIVEN = ("given", "screen given")
TESTS["screen given"] = lambda x, y, z, **options: _screen(x, y, given=z, **options)
EVERY = ("hsic", "one kernel", "coco", "joint", "given", "screen")


def thrice(draw, *arguments):
    """Three independent variables."""
    return lambda rng: ([draw(rng, *arguments) for _ in range(3)], {})


def ar(rng, n, rho):
    return autoregressive(rng, n, 1, rho)[:, 0]


def walk(rng, n, noise=0.0, trend=0.0):
    return (trend + rng.normal(size=n)).cumsum() + noise * rng.normal(size=n)


def clustered(rng, ids):
    return rng.normal(size=ids.max() + 1)[ids] + rng.normal(size=len(ids))


def _patients(rng, sizes, shuffled=False, named=False):
    ids = np.repeat(np.arange(len(sizes)), sizes)
    ids = rng.permutation(ids) if shuffled else ids
    x, y, z = (clustered(rng, ids) for _ in range(3))
    if named:
        return [x, y, z], {"groups": ids}
    return [{"patient_id": [f"p{i}" for i in ids], "a": x} if shuffled else x, y, z], {}


def _labelled_patients(rng, **options):
    ids = np.repeat(np.arange(40), 20)
    return [
        np.stack([clustered(rng, ids) for _ in range(10)], axis=1),
        rng.permutation(40)[ids] % 2,
        None,
    ], options


def _rare_groups(rng):
    ids = np.repeat(np.arange(120), rng.integers(1, 15, 120))
    return [rng.permutation(120)[ids] < 10 for _ in range(3)], {"groups": ids}


def _paired_groups(rng):
    ids = np.repeat(np.arange(60), rng.integers(2, 12, 60))
    return [clustered(rng, ids) + 2 * np.sin(ids // 2) for _ in range(3)], {"groups": ids, "strata": ids // 2}


def _group_conditions(rng):
    ids = np.repeat(np.arange(50), 8)
    z = rng.normal(size=(50, 2))[ids]
    return [z[:, 0] + clustered(rng, ids), z[:, 0] + clustered(rng, ids), z], {"groups": ids}


def _dated(rng):
    order, dates = rng.permutation(400), np.datetime64("2020-01-01") + np.arange(400)
    x, y, z = (ar(rng, 400, 0.9)[order] for _ in range(3))
    return [{"date": dates[order], "value": x}, y, z], {}


def _spells(rng):
    strata = ar(rng, 500, 0.97) > 0
    return [ar(rng, 500, 0.99) + 2 * strata for _ in range(3)], {"strata": strata}


def _driven(rng, rho, link=0.0):
    z, a, b = (walk(rng, 500) if rho == 1 else ar(rng, 500, rho) for _ in range(3))
    return [z + a, z + b + link * a, z], {}


def _gains(rng):
    before = rng.normal(70, 10, 400).round(1)
    after = (before + rng.choice([0.1, 0.2, 0.3], 400)).round(1)
    return [before, after - before, rng.normal(size=400)], {}


def shared(effect, n, width=1, noise=0.5, law=lambda rng, shape: rng.normal(size=shape)):
    """x and y are the same function of the conditions, plus noise of their own."""

    def draw(rng):
        z = law(rng, (n, width))
        return [*(effect(*z.T) + noise * rng.normal(size=(2, n))), z], {}

    return draw


def _lognormal(rng, shape):
    return rng.lognormal(0, 1.5, shape)


def _stores(rng, spelled=int, link=0.0):
    store, product = rng.integers(60, size=1000), rng.integers(50, size=1000)
    x, y = rng.normal(size=(2, 1000))
    effects = rng.normal(size=60)[store] + rng.normal(size=50)[product]
    given = {"store": [*map(spelled, store)], "product": [*map(spelled, product)]}
    return [effects + x, effects + y + link * x, given], {}


def _rare_outcomes(rng):
    z = rng.normal(size=600)
    return [*(rng.random((2, 600)) < 1 / (1 + np.exp(3.5 - z))), z], {}


@cache
def _real(name):
    import pandas as pd

    if name == "wind":
        return pd.read_csv(DATA / "46002c2016.txt", sep=r"\s+", skiprows=[1])
    if name in ("flights", "dry_beans"):
        return pd.read_parquet(DATA / f"{name}.parquet")
    if name == "tcpd":
        return {key: own["values"] for key, own in json.loads((DATA / "tcpd.json").read_text()).items()}
    return pd.read_csv(DATA / f"{name}.csv", sep=";" if "wine" in name else ",")


def windows(n, *sources):
    """A run of rows from anywhere in each of some unrelated tables."""

    def draw(rng):
        found = []
        for name, column in sources:
            values = np.array(_real(name)[column], float)
            values = values[~np.isnan(values.reshape(len(values), -1)).any(axis=1)]
            found.append(values[rng.integers(len(values) - n + 1) :][:n])
        return found, {}

    return draw


_WIND, _TEMPERATURE, _DELAY = ("wind", "WSPD"), ("hour", "temp"), ("flights", "dep_delay")
_RED, _WHITE = ("winequality-red", ["alcohol", "pH"]), ("winequality-white", ["density", "chlorides"])
_NULLS = {
    "AR(0.3), n = 500": (thrice(ar, 500, 0.3), EVERY),
    "AR(0.8), n = 60": (thrice(ar, 60, 0.8), EVERY),
    "AR(0.95), n = 200": (thrice(ar, 200, 0.95), EVERY),
    "AR(0.99), n = 500": (thrice(ar, 500, 0.99), EVERY),
    "AR(0.9), 900 × 10": (thrice(autoregressive, 900, 10, 0.9), EVERY),
    "AR(0.98) under noise": (thrice(lambda rng: ar(rng, 500, 0.98) / 2 + rng.normal(size=500)), EVERY),
    "GARCH": (thrice(garch, 1000), EVERY),
    "Metropolis chains": (thrice(metropolis, 1000, 1.05), EVERY),
    "Metropolis chains that accept 2%": (thrice(metropolis, 1000, 3.0), EVERY),
    "three sensors, interleaved": (thrice(lambda rng: autoregressive(rng, 200, 3, 0.9).ravel()), EVERY),
    "one series in 60 columns": (
        thrice(lambda rng: np.c_[ar(rng, 300, 0.9), rng.normal(size=(300, 59))]),
        PAIRS,
    ),
    "rare spells": (thrice(lambda rng: ar(rng, 1000, 0.9) > 1.5), EVERY),
    "a shuffled series with dates": (_dated, EVERY),
    "walks of 30": (thrice(walk, 30), EVERY),
    "walks of 100": (thrice(walk, 100), EVERY),
    "walks of 500 under noise": (thrice(walk, 500, 5.0), EVERY),
    "walks that trend": (thrice(walk, 300, 0.0, 0.5), EVERY),
    "prices that walk": (thrice(lambda rng: np.exp(walk(rng, 400) / 8)), EVERY),
    "time against AR(0.7)": (
        lambda rng: ([np.arange(300), ar(rng, 300, 0.7), rng.normal(size=300)], {}),
        EVERY,
    ),
    "time against a walk": (lambda rng: ([walk(rng, 300), np.arange(300), None], {}), PAIRS),
    "strata in spells": (_spells, (*PAIRS, "given")),
    "patients, without ids": (partial(_patients, sizes=[40] * 30), EVERY),
    "patients, shuffled, with ids": (
        partial(_patients, sizes=[10] * 30, shuffled=True),
        ("hsic", "coco", "joint", "given", "screen"),
    ),
    "groups of 1 to 40 rows": (partial(_patients, sizes=range(1, 41), named=True), EVERY),
    "one group with half the rows": (partial(_patients, sizes=[300] + [6] * 50, named=True), EVERY),
    "patients against a label": (_labelled_patients, ("hsic", "screen")),
    "rare flags of groups": (_rare_groups, EVERY),
    "groups, two in a stratum": (_paired_groups, PAIRS),
    "gains that rounding blurs": (_gains, ("hsic", "coco", "joint", "given", "screen")),
    "conditions of groups": (_group_conditions, GIVEN),
    "a driving AR(0.9)": (partial(_driven, rho=0.9), GIVEN),
    "a driving walk": (partial(_driven, rho=1), GIVEN),
    "stores and products as integers": (_stores, GIVEN),
    "stores and products as digits": (partial(_stores, spelled=str), GIVEN),
    "a jump of 2": (shared(lambda z: 2.0 * (z > 0), 400), GIVEN),
    "a jump in one of 3": (shared(lambda a, b, c: 2.0 * (a > 0.5) + b, 400, 3), GIVEN),
    "stairs": (shared(lambda z: 2 * np.floor(z), 500), GIVEN),
    "exp(2z)": (shared(lambda z: np.exp(2 * z), 400), GIVEN),
    "1/z": (shared(lambda z: 1 / z, 400, law=lambda rng, shape: rng.random(shape)), GIVEN),
    "a jump along a sum of 4": (shared(lambda a, b, c, d: 2.0 * (a + b - c + d > 0), 400, 4), GIVEN),
    "a jump at a sphere": (shared(lambda *z: 2.0 * (sum(each**2 for each in z) > 2.4), 400, 3), GIVEN),
    "a jump where signs differ": (shared(lambda a, b: 2.0 * (a * b > 0), 400, 2), GIVEN),
    "a jump at a corner": (shared(lambda a, b: 2.0 * ((a > 0) & (b > 0)), 400, 2), GIVEN),
    "the largest of 3": (shared(lambda *z: 2 * np.max(z, axis=0), 2000, 3), ("given",)),
    "tanh of a sum of 5": (shared(lambda *z: 2 * np.tanh(sum(z)), 400, 5), GIVEN),
    "exp of a sum of 3": (shared(lambda *z: np.exp(sum(z)), 400, 3), GIVEN),
    "linear in a lognormal": (shared(lambda z: z, 400, 1, 1.0, _lognormal), GIVEN),
    "three lognormals": (shared(lambda a, b, c: a + np.log(b) * np.log(c), 400, 3, 1.0, _lognormal), GIVEN),
    "rare outcomes": (_rare_outcomes, GIVEN),
}
_REAL_NULLS = {
    "wind, temperature, delays": (windows(1000, _WIND, _TEMPERATURE, _DELAY), EVERY),
    "wind, rentals, delays": (windows(300, _WIND, ("hour", "cnt"), _DELAY), EVERY),
    "delays of two periods": (windows(2000, _DELAY, _DELAY, _WIND), PAIRS),
    "wind of two periods": (windows(2000, _WIND, ("wind", "WDIR"), _DELAY), PAIRS),
    "daily rentals, wind": (windows(300, ("day", "cnt"), _WIND, _RED), EVERY),
    "weather codes, delays": (windows(1000, ("hour", "weathersit"), _DELAY, _WIND), PAIRS),
    "red wine, white wine": (windows(500, _RED, _WHITE, _WIND), EVERY),
    "sorted beans, humidity": (windows(600, ("dry_beans", "roundness"), ("hour", "hum"), _RED), PAIRS),
    "oil prices, a well log": (windows(200, ("tcpd", "brent_spot"), ("tcpd", "well_log"), _WIND), PAIRS),
    "inventories, daily temperature": (windows(200, ("tcpd", "businv"), ("day", "temp"), _WIND), PAIRS),
}


def _coded(rng, spelled=int):
    labels = rng.integers(50, size=3000)
    return [[*map(spelled, labels)], rng.normal(size=3000) + labels % 2, None], {}


def _missing_when_flagged(rng):
    table, flag = rng.normal(size=(2000, 5)), rng.random(2000) < 0.05
    table[flag & (rng.random(2000) < 0.9), 0] = np.nan
    return [table, flag, None], {}


def _sorted_sine(rng):
    x = np.sort(rng.uniform(0, 12, 300))
    return [x, np.sin(x) + 0.5 * rng.normal(size=300), None], {}


def linked(draw, link):
    def drawn(rng):
        (x, y, z), options = draw(rng)
        return [x, y + link * x, z], options

    return drawn


_CHANGES = {
    "50 labels as integers": (_coded, ("hsic", "screen")),
    "50 labels as digits": (partial(_coded, spelled=str), ("hsic", "screen")),
    "missing where flagged": (_missing_when_flagged, ("screen",)),
    "a sine of a sorted x": (_sorted_sine, PAIRS),
    "a trend over AR(0.5)": (
        lambda rng: ([np.arange(300) / 75 + ar(rng, 300, 0.5), np.arange(300), None], {}),
        PAIRS,
    ),
    "linked AR(0.9)": (linked(thrice(ar, 900, 0.9), 0.8), EVERY),
    "linked walks": (linked(thrice(walk, 300), 1.0), EVERY),
    "linked groups of 1 to 40 rows": (linked(partial(_patients, sizes=range(1, 41), named=True), 0.7), EVERY),
    "linked beside stores and products": (partial(_stores, link=0.25), GIVEN),
    "linked beside a jump along a sum": (linked(shared(lambda a, b: 2.0 * (a + b > 0), 400, 2), 0.4), GIVEN),
    "linked beside a driving walk": (partial(_driven, rho=1, link=1.0), GIVEN),
}


def _trial(test, draw, rng):
    variables, options = draw(rng)
    return TESTS[test](*variables, rng=rng, **options)


def _crossed(problems):
    return {
        f"{test}: {name}": partial(_trial, test, draw)
        for name, (draw, tests) in problems.items()
        for test in tests
    }


NULLS, CHANGES = _crossed(_NULLS | (_REAL_NULLS if DATA.is_dir() else {})), _crossed(_CHANGES)


def main(runs=100, *words):
    """The share of alarms in each problem and test whose name has one of the `words`."""
    for name, (draw, tests) in (_NULLS | _REAL_NULLS | _CHANGES).items():
        shares = []
        for test in tests:
            if not words or any(word in f"{test}: {name}" for word in words):
                seeds = [(zlib.crc32(name.encode()), run) for run in range(int(runs))]
                alarms = [_trial(test, draw, np.random.default_rng(seed)) for seed in seeds]
                shares.append(f"{test} {np.mean(alarms):.3f}")
        if shares:
            print(f"{name:<36}", "  ".join(shares), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
