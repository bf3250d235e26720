"""Change points: accuracy and speed beside changeforest, annotated series, false alarms and a large table.

python -m benchmarks.changes accuracy|annotated|level|power|speed|large [RUNS] [PROBLEM ...]
"""

import json
import resource
import sys
import time
import zlib
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import meanmap as mm
from benchmarks.changes_scores import adjusted_rand, covering, f1
from tests.shared import FOLDER

DATA = FOLDER / "data"


def generators(name, runs):
    return [np.random.default_rng([zlib.crc32(name.encode()), run]) for run in range(runs)]


def mean_change(rng):
    x = rng.normal(size=(600, 5))
    x[200:400] += 2
    return x, [200, 400]


def correlation_change(rng):
    x = rng.normal(size=(600, 5))
    x[200:400] = 0.3**0.5 * x[200:400] + 0.7**0.5 * rng.normal(size=(200, 1))
    return x, [200, 400]


def dirichlet(rng, cuts=(100, 130, 220, 320, 370, 520, 620, 740, 790, 870), length=1000):
    sizes = np.diff([0, *cuts, length])
    return np.concat([rng.dirichlet(rng.uniform(0, 0.2, 20), size) for size in sizes]), list(cuts)


def short_stretches(rng):
    *cuts, length = np.cumsum(rng.integers(10, 31, 20))
    return dirichlet(rng, cuts, length)


@cache
def classes(name):
    if name == "iris":
        from sklearn.datasets import load_iris

        return load_iris(return_X_y=True)
    if name == "wine":
        colours = [pd.read_csv(DATA / f"winequality-{colour}.csv", sep=";") for colour in ("red", "white")]
        table, label = pd.concat([each.assign(colour=k) for k, each in enumerate(colours)]), "quality"
    else:
        table, label = pd.read_parquet(DATA / "dry_beans.parquet"), "class"
    return table.drop(columns=label).to_numpy(float), pd.factorize(table[label])[0]


def joined_classes(name, rng, short=False):
    x, labels = classes(name)
    kept = rng.permutation(np.flatnonzero(np.bincount(labels) > 0.01 * len(labels)))
    parts = [rng.permutation(np.flatnonzero(labels == label)) for label in kept]
    parts = [part[: rng.integers(10, 31)] for part in parts] if short else parts
    return x[np.concat(parts)], np.cumsum([len(part) for part in parts])[:-1].tolist()


PROBLEMS = {
    "mean": mean_change,
    "correlation": correlation_change,
    "dirichlet": dirichlet,
    **{name: partial(joined_classes, name) for name in ("iris", "wine", "beans")},
    "short-dirichlet": short_stretches,
    "short-beans": partial(joined_classes, "beans", short=True),
}


def ours(x):
    return mm.changepoints(x).positions


def forest(x):
    from changeforest import changeforest

    return changeforest(np.ascontiguousarray(x), "random_forest", "bs").split_points()


def accuracy(runs, names, methods=(ours, forest)):
    for name in names or PROBLEMS:
        problems = [PROBLEMS[name](rng) for rng in generators(name, runs)]
        for method in methods:
            start = time.process_time()
            scores = [adjusted_rand(true, method(x), len(x)) for x, true in problems]
            seconds, error = (time.process_time() - start) / runs, np.std(scores) / runs**0.5
            print(f"{name:16} {method.__name__:7} {np.mean(scores):.3f} ± {error:.3f} {seconds:6.2f} CPU s")


def annotated(runs, names):
    scores = []
    for name, series in json.loads((DATA / "tcpd.json").read_text()).items():
        values, marks = np.array(series["values"], float), series["marks"]
        marks, found = list(marks.values()) if isinstance(marks, dict) else marks, ours(values)
        scores.append((covering(marks, found, len(values)), f1(marks, found)))
        print(f"{name:18} covering {scores[-1][0]:.2f}  F1 {scores[-1][1]:.2f}  {found}")
    print("mean covering {:.3f}, F1 {:.3f}".format(*np.mean(scores, axis=0)))


def autoregression(rng, rho, rows, columns=1):
    noise = rng.normal(size=(rows + 200, columns)) * (1 - rho**2) ** 0.5
    return lfilter([1], [1, -rho], noise, axis=0)[200:]


def mixed(rng, rows):
    amount = np.where(rng.random(rows) < 0.05, np.nan, rng.lognormal(size=rows))
    plan = rng.choice(["free", "paid", "trial", "staff"], rows, p=[0.6, 0.3, 0.09, 0.01])
    return {"amount": amount, "plan": plan, "visits": rng.poisson(2, rows), "age": rng.normal(40, 9, rows)}


def patients(rng, count, each, labelled):
    x = rng.normal(size=(count, 3)).repeat(each, axis=0) + rng.normal(size=(count * each, 3))
    label = {"patient_id": rng.permutation(count).repeat(each)} if labelled else {}
    return dict(zip("abc", x.T, strict=True)) | label


def garch(rng, rows):
    x, variance = rng.normal(size=rows), 1.0
    for t in range(rows):
        x[t] *= variance**0.5
        variance = 0.02 + 0.1 * x[t] ** 2 + 0.88 * variance
    return x


def daily(rng, rows):
    return np.sin(np.arange(rows)[:, None] * np.pi / 12) + 0.3 * autoregression(rng, 0.5, rows)


NULLS = {
    "normal": lambda rng: rng.normal(size=(300, 3)),
    "normal-3000": lambda rng: rng.normal(size=(3000, 3)),
    "mixed": lambda rng: mixed(rng, 500),
    "ar0.9": lambda rng: autoregression(rng, 0.9, 300),
    "ar0.9-wide": lambda rng: autoregression(rng, 0.9, 1000, 5),
    "ar0.9-short": lambda rng: autoregression(rng, 0.9, 60),
    "ar0.5": lambda rng: autoregression(rng, 0.5, 300, 2),
    "ar0.2": lambda rng: autoregression(rng, 0.2, 1000, 2),
    "skewed-ar0.9": lambda rng: np.exp(autoregression(rng, 0.9, 300)),
    "walk": lambda rng: rng.normal(size=300).cumsum(),
    "cycle": lambda rng: daily(rng, 720),
    "patients": lambda rng: patients(rng, 30, 40, True),
    "unlabelled": lambda rng: patients(rng, 100, 5, False),
    "garch": lambda rng: garch(rng, 1000),
    "slow+noise": lambda rng: autoregression(rng, 0.98, 500) / 2 + rng.normal(size=(500, 1)),
}


def level(runs, names):
    for name in names or NULLS:
        results = [mm.changepoints(NULLS[name](rng)) for rng in generators(name, runs)]
        alarms, series = np.mean([(bool(each.changes), each.rows == "series") for each in results], axis=0)
        print(f"{name:14} false alarms {alarms:.3f}, taken as a series {series:.2f}")


def late(rows):
    return np.arange(rows)[:, None] >= rows // 2


CHANGES = {
    "normal+0.5": lambda rng: rng.normal(size=(400, 3)) + 0.5 * late(400),
    "normal+1": lambda rng: rng.normal(size=(400, 3)) + [1, 0, 0] * late(400),
    "three+0.6": lambda rng: (
        rng.normal(size=(600, 2)) + np.repeat([0, 0.6, 0, 0.6], [200, 130, 130, 140])[:, None] * [1, 0]
    ),
    "ar0.5+1.5": lambda rng: autoregression(rng, 0.5, 400) + 1.5 * late(400),
    "ar0.9+3": lambda rng: autoregression(rng, 0.9, 400) + 3 * late(400),
    "ar0.9*2": lambda rng: autoregression(rng, 0.9, 400) * (1 + late(400)),
    "ar0.9*3": lambda rng: autoregression(rng, 0.9, 400) * (1 + 2 * late(400)),
    "cycle+0.5": lambda rng: daily(rng, 400) + 0.5 * late(400),
}


def power(runs, names):
    for name in names or CHANGES:
        results = [mm.changepoints(CHANGES[name](rng)).changes for rng in generators(name, runs)]
        nearest = [min(each, key=lambda change: abs(change.position - 200)) for each in results if each]
        covered = np.mean([change.interval[0] <= 200 <= change.interval[1] for change in nearest])
        count = np.mean([len(each) for each in results])
        print(
            f"{name:12} found {len(nearest) / runs:.2f}, changes {count:.2f}, interval covers {covered:.2f}"
        )


def speed(runs, names):
    x, _ = PROBLEMS["beans"](np.random.default_rng(0))
    ours(x[::4])
    for method in (ours, forest):
        start = time.perf_counter()
        method(x)
        print(f"{method.__name__:7} {time.perf_counter() - start:.2f} s")


def large(runs, names):
    x = np.random.default_rng(0).normal(size=(1_000_000, 10))
    x[200_000:, 0] += 0.05
    x[500_000:510_000, 3] *= 2
    x[800_000:, 5:] += 1
    start = time.perf_counter()
    found = ours(x)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{found} in {time.perf_counter() - start:.1f} s, with a peak of {peak:.2f} GB")


if __name__ == "__main__":
    task, runs, *names = [*sys.argv[1:], "20"] if len(sys.argv) == 2 else sys.argv[1:]
    tasks = {each.__name__: each for each in (accuracy, annotated, level, power, speed, large)}
    tasks[task](int(runs), names)
