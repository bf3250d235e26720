"""Samples whose rows are not independent: true nulls, and plain changes that such rows can hide.

Each problem takes a generator, and returns the arguments and options of a two-sample test.
"""

from functools import cache, partial

import numpy as np
from scipy.signal import lfilter

from benchmarks.problems import DATA


def autoregressive(rng, n, d, rho):
    shocks = rng.normal(size=(n, d))
    shocks[1:] *= (1 - rho**2) ** 0.5
    return lfilter([1], [1, -rho], shocks, axis=0)


def garch(rng, n):
    values, variance = [], 1.0
    for shock in rng.normal(size=n + 200).tolist():
        values.append(variance**0.5 * shock)
        variance = 0.02 + 0.1 * values[-1] ** 2 + 0.88 * variance
    return np.array(values[200:])


def metropolis(rng, n, step):
    here, states = rng.normal(size=5), []
    for move, allowance in zip(step * rng.normal(size=(n, 5)), rng.exponential(size=n), strict=True):
        here = here + move if (here + move) @ (here + move) - here @ here < 2 * allowance else here
        states.append(here)
    return np.array(states)


def sine(rng, n, start=0, noise=0.1, rho=0.0):
    return np.sin(2 * np.pi * (start + np.arange(n)) / 24) + noise * autoregressive(rng, n, 1, rho)[:, 0]


def patients(rng, count, rows, first=0, named=True, shuffled=False):
    ids = np.repeat(np.arange(count), rows)
    ids = rng.permutation(ids) if shuffled else ids
    a, b = rng.normal(size=(2, count))[:, ids] + rng.normal(size=(2, len(ids)))
    return {"a": a, "b": b} | ({"patient_id": ids + first} if named else {})


def twice(draw, *arguments):
    return lambda rng: ([draw(rng, *arguments), draw(rng, *arguments)], {})


def _sensors(rng):
    return {"sensor": np.tile(list("abc"), 200), "value": autoregressive(rng, 200, 3, 0.9).ravel()}


def _dated(rng):
    order = rng.permutation(400)
    dates = np.datetime64("2020-01-01") + rng.integers(2000) + np.arange(400)
    return {"date": dates[order], "value": autoregressive(rng, 400, 1, 0.9)[order, 0]}


def _hour_and_sine(rng, n):
    return np.c_[np.arange(n) % 24, sine(rng, n, noise=0.3, rho=0.5)]


@cache
def _periods(name, period):
    """The rows of a real table, for each value of `period`."""
    import pandas as pd

    if name == "flights":
        rows = pd.read_parquet(DATA / "flights.parquet")
        rows = rows.assign(period=rows["date"]).drop(
            columns=["date", "temp", "wind_speed", "precip", "visib"], errors="ignore"
        )
    elif name == "wind":
        rows = pd.read_csv(DATA / "46002c2016.txt", sep=r"\s+", skiprows=[1])[["WDIR", "WSPD"]]
        rows = rows.assign(period=np.arange(len(rows)) // period)
    else:
        rows = pd.read_csv(DATA / f"{name}.csv", sep=";" if "wine" in name else ",")
        rows = rows.drop(columns=["instant", "dteday", "season", "yr", "mnth"], errors="ignore")
        rows = rows.assign(period=np.arange(len(rows)) // period)
    return [part.drop(columns="period") for _, part in rows.groupby("period")]


def dealt(name, period, counts, rng, columns=None, thinned=1):
    """Whole periods dealt at random, each side in time order."""
    import pandas as pd

    parts = _periods(name, period)
    sides = np.split(rng.permutation(len(parts))[: sum(counts)], [counts[0]])
    x, y = (pd.concat([parts[i] for i in np.sort(side)], ignore_index=True) for side in sides)
    return [x.iloc[::thinned], y], {"columns": columns}


def _sorted_beans(rng):
    import pandas as pd

    rows = pd.read_parquet(DATA / "dry_beans.parquet")
    sides = np.split(rng.permutation(len(rows))[:1200], 2)
    return [rows.iloc[np.sort(side)] for side in sides], {}


def _users(rng, sizes, counts):
    x, y = (
        patients(rng, count, rows, 10_000 * i)
        for i, (count, rows) in enumerate(zip(counts, sizes, strict=True))
    )
    return [x, y], {"groups": "patient_id"}


def _importance(rng):
    x, y = rng.normal(size=(600, 3)), rng.normal(size=(300, 3)) + np.array([0.7, 0, 0])
    return [x, y], {"weights": [np.exp(0.7 * x[:, 0]), None]}


def _survey(rng):
    def surveyed(rates):
        region = rng.choice(3, 500, p=rates)
        size = np.exp(region + rng.normal(size=500))
        return {"size": size, "region": np.array(list("nse"))[region], "weight": 1 / np.array(rates)[region]}

    return [surveyed([0.6, 0.3, 0.1]), surveyed([0.1, 0.2, 0.7])], {"weights": "weight"}


NULLS = {
    "hours of the day, 720 against 744": lambda rng: ([np.arange(720) % 24, np.arange(744) % 24], {}),
    "hour and sine, 720 against 744": lambda rng: ([_hour_and_sine(rng, 720), _hour_and_sine(rng, 744)], {}),
    "sine, 14 days against 7": lambda rng: ([sine(rng, 336), sine(rng, 168)], {}),
    "sine, from another hour": lambda rng: ([sine(rng, 240), sine(rng, 240, rng.integers(24))], {}),
    "Metropolis against draws": lambda rng: ([metropolis(rng, 2000, 1.05), rng.normal(size=(2000, 5))], {}),
    "Metropolis that accepts 2%": lambda rng: ([metropolis(rng, 2000, 3.0), rng.normal(size=(2000, 5))], {}),
    "AR(0.9) against draws": lambda rng: (
        [autoregressive(rng, 1000, 2, 0.9), rng.normal(size=(1000, 2))],
        {},
    ),
    "AR(0.9), 4,000 against 168": lambda rng: ([autoregressive(rng, n, 3, 0.9) for n in (4000, 168)], {}),
    "AR(0.9), 900 × 20": twice(autoregressive, 900, 20, 0.9),
    "AR(0.3), n = 500": twice(autoregressive, 500, 2, 0.3),
    "AR(0.8), n = 60": twice(autoregressive, 60, 1, 0.8),
    "AR(0.95), n = 200": twice(autoregressive, 200, 2, 0.95),
    "AR(0.99), n = 500": twice(autoregressive, 500, 2, 0.99),
    "AR(0.98) under noise": twice(
        lambda rng: autoregressive(rng, 500, 1, 0.98) / 2 + rng.normal(size=(500, 1))
    ),
    "GARCH": twice(garch, 1000),
    "three sensors, interleaved": twice(_sensors),
    "one series in 60 columns": twice(
        lambda rng: np.c_[autoregressive(rng, 300, 1, 0.9), rng.normal(size=(300, 59))]
    ),
    "a shuffled series with dates": twice(_dated),
    "patients, with ids": lambda rng: ([patients(rng, 30, 40, first) for first in (0, 100)], {}),
    "patients, without ids": twice(patients, 30, 40, 0, False),
    "patients, shuffled": lambda rng: (
        [patients(rng, 30, 10, first, shuffled=True) for first in (0, 100)],
        {},
    ),
    "users of 3 rows against 5": partial(_users, sizes=(3, 5), counts=(300, 300)),
    "200 users of 2 rows against 15 of 30": partial(_users, sizes=(2, 30), counts=(200, 15)),
    "importance weights": _importance,
    "survey weights": _survey,
    "ties through kelvin": lambda rng: (
        [rng.choice([0.1, 0.2, 0.5], 300), rng.choice([0.1, 0.2, 0.5], 300) + 273.15 - 273.15],
        {},
    ),
    "ties through float32": lambda rng: (
        [rng.choice([0.1, 0.2, 0.5], 300), rng.choice([0.1, 0.2, 0.5], 300).astype("f4").astype("f8")],
        {},
    ),
}
REAL_NULLS = {
    "flights, 14 days against 7": partial(dealt, "flights", None, (14, 7)),
    "flights, a fifth of 28 days against 7": partial(dealt, "flights", None, (28, 7), thinned=5),
    "flight delays, 10 days against 10": partial(dealt, "flights", None, (10, 10), columns=["dep_delay"]),
    "bike hours, 30 days against 30": partial(dealt, "hour", 24, (30, 30)),
    "bike hours, 60 days against 10": partial(dealt, "hour", 24, (60, 10)),
    "bike hours, 8 weeks against 8": partial(dealt, "hour", 168, (8, 8)),
    "bike rentals, 12 weeks against 4": partial(dealt, "hour", 168, (12, 4), columns=["cnt", "casual"]),
    "bike days, 40 weeks against 20": partial(dealt, "day", 7, (40, 20)),
    "bike days, 12 months against 12": partial(dealt, "day", 30, (12, 12)),
    "wind, 12 days against 12": partial(dealt, "wind", 144, (12, 12)),
    "wind, 20 days against 4": partial(dealt, "wind", 144, (20, 4)),
    "white wine, runs of 50": partial(dealt, "winequality-white", 50, (20, 10)),
    "red wine, runs of 20": partial(dealt, "winequality-red", 20, (25, 25)),
    "beans, each side sorted": _sorted_beans,
}


def _evenings(rng):
    hour = np.arange(240) % 24
    return [sine(rng, 240), sine(rng, 240) + 20 * 0.71 * (hour >= 20)], {}


def _ending(change, share, rng):
    x, y = (autoregressive(rng, 2000, 2, 0.7) for _ in range(2))
    y[-int(2000 * share) :, 0] = change(y[-int(2000 * share) :, 0])
    return [x, y], {}


def _sentinels(n, d, count, rng):
    x, y = rng.normal(size=(2, n, d))
    y[rng.choice(n, count, replace=False), 0] = -999
    return [x, y], {}


def _copied_cluster(rng):
    x, y = rng.normal(size=(2, 500, 3))
    y[:150] = np.repeat(6 + rng.normal(size=(15, 3)), 10, axis=0)
    return [x, rng.permutation(y)], {}


def _shifted(draw, shift, rng):
    x, y = (np.atleast_2d(draw(rng).T).T for _ in range(2))
    y[:, 0] += shift
    return [x, y], {}


def _late_step(rng):
    x, y = rng.normal(size=(2, 2000, 3))
    y[1400:, 0] += 0.7
    return [x, y], {}


CHANGES = {
    "evenings + 20 spreads": _evenings,
    "the last 30% is −999": partial(_ending, lambda values: -999, 0.3),
    "the last 30% is missing": partial(_ending, lambda values: np.nan, 0.3),
    "the last 20% is + 10": partial(_ending, lambda values: values + 10, 0.2),
    "independent rows, the last 30% is + 0.7": _late_step,
    "−999 in 20 of 2,000 × 20": partial(_sentinels, 2000, 20, 20),
    "−999 in 100 of 100,000 × 10": partial(_sentinels, 100_000, 10, 100),
    "−999 in 15 of 500 × 1": partial(_sentinels, 500, 1, 15),
    "15 far rows, each ten times": _copied_cluster,
}
SERIES_POWER = {
    "AR(0.3), one mean + 0.25": partial(_shifted, partial(autoregressive, n=600, d=3, rho=0.3), 0.25),
    "AR(0.9), one mean + 0.7": partial(_shifted, partial(autoregressive, n=900, d=3, rho=0.9), 0.7),
    "the daily sine + 0.1": partial(_shifted, partial(sine, n=500, noise=0.3, rho=0.5), 0.1),
}
