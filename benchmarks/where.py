"""Whether results point at the right rows: python -m benchmarks.where [PART] [RUNS]

The parts are examples, segments, null and printing.
"""

import sys
import time
import zlib
from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

import meanmap as mm
from tests.shared import FOLDER

QUICK = {"n_resamples": 399, "workers": 1}
TOP = 20


def runs_of(name, trial, runs):
    return np.array([trial(np.random.default_rng([zlib.crc32(name.encode()), run])) for run in range(runs)])


@cache
def banking():
    with np.load(FOLDER / "data" / "banking77.npz") as file:
        return file["embedding"], file["intent"]


@cache
def flights():
    return pd.read_parquet(FOLDER / "data" / "flights.parquet")


def new_intents(rng, rows, intents):
    """How many of the `TOP` rows have a new intent: by `examples`, and by nearest cosine."""
    vectors, intent = banking()
    fresh = np.isin(intent, rng.choice(np.unique(intent), intents, replace=False))
    new, old = rng.permutation(np.flatnonzero(fresh))[: rows // 20], rng.permutation(np.flatnonzero(~fresh))
    x, y = old[:rows], rng.permutation(np.append(new, old[rows : 2 * rows - len(new)]))
    ours = mm.mmd_test(vectors[x], vectors[y], rng=rng, **QUICK).examples(TOP)[1]
    cosine = np.argsort((vectors[y] @ vectors[x].T).max(axis=1))[:TOP]
    return fresh[y[ours]].sum(), fresh[y[cosine]].sum()


def null_auc(rng, **options):
    """Of the scores as a classifier, in which a high score speaks for the row's own sample."""
    vectors = rng.permutation(banking()[0])
    x, y = mm.mmd_test(vectors[:300], vectors[300:600], rng=rng, **QUICK, **options).scores
    return mannwhitneyu(x, -y).statistic / (len(x) * len(y))


def examples(runs):
    print(
        f"New rows among the top {TOP}, with 5% of new intents: examples, cosine; runs with at least as many"
    )
    for rows, intents in ((500, 1), (500, 3), (1000, 10), (2000, 4)):
        found = runs_of(f"{rows} {intents}", lambda rng, n=rows, k=intents: new_intents(rng, n, k), runs)
        ours, cosine = found.mean(axis=0)
        level = np.mean(found[:, 0] >= found[:, 1])
        print(f"  {rows:5} rows, {intents:2} intents  {ours:5.1f} {cosine:5.1f}  {level:.0%}")
    for name, options in (("default", {}), ("Gaussian()", {"kernel": mm.kernels.Gaussian()})):
        auc = runs_of(name, lambda rng, own=options: null_auc(rng, **own), runs)
        print(f"AUC between samples of one law, {name}: {auc.mean():.3f} ± {auc.std():.3f}")


BUGS = {
    "kilometres": ("B6", "JFK", lambda rows: rows.assign(distance=rows.distance * 1.609)),
    "30 minutes late": ("EV", "LGA", lambda rows: rows.assign(dep_delay=rows.dep_delay + 30)),
    "no air time": ("UA", "LGA", lambda rows: rows.assign(air_time=np.nan)),
    "delay set to 0": ("DL", "EWR", lambda rows: rows.assign(arr_delay=0.0)),
}
"""A carrier, an airport, and what happens to their flights."""


def random_flights(rng, rows, in_order=False):
    chosen = rng.choice(len(flights()), (2, rows), replace=False)
    return [flights().iloc[np.sort(each) if in_order else each].reset_index(drop=True) for each in chosen]


def planted(rng, bug, rows, in_order):
    """Whether the first segment is the bug's, and if its rule has both the carrier and the airport.

    A rule is the bug's if, in the sample with more of its rows, most are that carrier's at that airport.
    """
    carrier, origin, change = BUGS[bug]
    x, y = random_flights(rng, rows, in_order)
    hit = (y.carrier == carrier) & (y.origin == origin)
    y = pd.concat([y[~hit], change(y[hit])]).sort_index()
    if not (segments := mm.mmd_test(x, y, rng=rng, **QUICK).segments):
        return False, False
    table = (x, y)[np.argmax(segments[0].shares)]
    inside = table[np.all([meets(table[each.column], each) for each in segments[0].conditions], axis=0)]
    named = f"carrier = {carrier}" in segments[0].rule and f"origin = {origin}" in segments[0].rule
    return ((inside.carrier == carrier) & (inside.origin == origin)).mean() > 0.5, named


def meets(column, condition):
    if condition.value is None:
        return column.isna() == (condition.operator == "is missing")
    return {"=": column.eq, "<=": column.le, ">": column.gt}[condition.operator](condition.value)


def segments(runs):
    print("The first segment is the planted one; it names both the carrier and the airport")
    for bug in BUGS:
        for rows, in_order in ((5000, False), (10_000, True)):
            trial = lambda rng, own=(bug, rows, in_order): planted(rng, *own)  # noqa: E731
            found, named = runs_of(bug, trial, runs).mean(axis=0)
            order = "by date" if in_order else "shuffled"
            print(f"  {bug:16} {rows:6} rows, {order:9} {found:5.0%} {named:5.0%}")


def dealt_days(rng):
    """Whole days, 14 against 7, thinned for speed."""
    table = flights()
    days = rng.permutation(table.date.unique())
    sides = [table[table.date.isin(own)].iloc[::4] for own in (days[:14], days[14:21])]
    return *sides, {}


def slow_series(rng):
    steps = rng.normal(size=(2, 1200, 4))
    for t in range(1, steps.shape[1]):
        steps[:, t] += 0.95 * steps[:, t - 1]
    return *steps[:, 200:], {}


def patients(rng):
    values = rng.normal(size=(2, 30, 1, 4)) + 0.5 * rng.normal(size=(2, 30, 40, 4))
    return *values.reshape(2, -1, 4), {"groups": np.repeat(np.arange(60), 40)}


NULLS = {
    "flights, 2,000 random rows a side": lambda rng: (*random_flights(rng, 2000), {}),
    "flights, days dealt at random": dealt_days,
    "AR(0.95), 1,000 x 4": slow_series,
    "30 patients x 40 rows a side": patients,
}


def null(runs):
    print("Runs with a segment, and with a note on shared rows, when nothing differs")
    for name, make in NULLS.items():

        def trial(rng, make=make):
            x, y, options = make(rng)
            result = mm.mmd_test(x, y, rng=rng, **QUICK, **options)
            return bool(result.segments), any("share more rows" in note for note in result.notes)

        segment, note = runs_of(name, trial, runs).mean(axis=0)
        print(f"  {name:36} {segment:6.1%} {note:6.1%}")


def printing(runs):
    rng = np.random.default_rng(0)
    shifted = lambda n, d, k=2: [rng.normal(i / 2, size=(n, d)) for i in range(k)]  # noqa: E731
    x, y = random_flights(rng, 20_000)
    cases = {
        "64 x 5": (shifted(64, 5), {}),
        "256 x 10": (shifted(256, 10), {}),
        "4,096 x 10": (shifted(4096, 10), {}),
        "256 x 768": (shifted(256, 768), {}),
        "flights, 20,000": ((x, y.assign(distance=y.distance * 1.1)), {}),
        "3 samples, 256 x 10": (shifted(256, 10, 3), {}),
        "10 samples, 70 x 765": (shifted(70, 765, 10), {}),
        "Gaussian(), 256 x 10": (shifted(256, 10), {"kernel": mm.kernels.Gaussian()}),
        "Gaussian(), 256 x 768": (shifted(256, 768), {"kernel": mm.kernels.Gaussian()}),
    }
    print("Seconds to compute, and to print")
    for name, (samples, options) in cases.items():
        times = []
        for _ in range(runs):
            start = time.perf_counter()
            result = mm.mmd_test(*samples, rng=0, **options)
            middle = time.perf_counter()
            str(result)
            times.append((middle - start, time.perf_counter() - middle))
        test, text = np.min(times, axis=0)
        print(f"  {name:24} {test:7.3f} {text:7.3f}  {text / test:4.2f}x")


if __name__ == "__main__":
    parts = {
        "examples": (examples, 20),
        "segments": (segments, 30),
        "null": (null, 200),
        "printing": (printing, 3),
    }
    for part in sys.argv[1:2] or parts:
        measure, default = parts[part]
        measure(int(sys.argv[2]) if len(sys.argv) > 2 else default)
