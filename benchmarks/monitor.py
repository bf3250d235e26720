"""The monitor: run lengths, delays, the flights by day, and speed.

python -m benchmarks.monitor lengths|delays|flights|days|speed [RUNS] [CASE ...]
"""

import copy
import itertools
import sys
import time

import numpy as np
import pandas as pd

import meanmap as mm
from benchmarks.changes import DATA, autoregression, generators, mixed

STREAMS = {
    "normal": lambda rng, rows: rng.normal(size=(rows, 5)),
    "skewed": lambda rng, rows: rng.lognormal(size=(rows, 5)),
    "mixed": lambda rng, rows: pd.DataFrame(mixed(rng, rows)),
    "ar0.9": lambda rng, rows: autoregression(rng, 0.9, rows, 3),
    "skewed-ar": lambda rng, rows: np.exp(autoregression(rng, 0.8, rows, 2)),
}
SIZES = {"small": (300, 1), "default": (2000, None), "large": (10_000, 1)}


def first_alarms(monitor, stream, every, run_length):
    """The steps at risk and the alarms, with a reset after each."""
    start = steps = alarms = 0
    while start < len(stream):
        before = monitor.history[-1].step if steps else 0
        status = monitor.update(stream[start : start + run_length // 2 * every])
        used = status.alarms[0].step - before if status.alarms else len(status)
        steps, start = steps + used, start + len(status) * every
        if status.alarms:
            alarms += 1
            monitor.reset()
    return steps, alarms


def lengths(runs, names):
    """Each run has its own reference, and a stream of 5 run lengths of 1,000 or 20 of 50."""
    for kind, size, run_length in itertools.product(STREAMS, SIZES, (50, 1000)):
        if not all(name in (kind, size, str(run_length)) for name in names):
            continue
        (rows, every), counts = SIZES[size], []
        step = every or rows // 100
        for rng in generators(f"{kind}{size}{run_length}", runs):
            data = STREAMS[kind](rng, rows + step * max(5 * run_length, 1000))
            monitor = mm.Monitor(data[:rows], every=every, run_length=run_length, workers=1)
            counts.append(first_alarms(monitor, data[rows:], step, run_length))
        steps, alarms = np.sum(counts, axis=0)
        ratio = steps / max(alarms, 1) / run_length
        print(f"{kind:10}{size:8}{run_length:5}: {ratio:.2f} times as long, {[n for _, n in counts]} alarms")


def delay(monitor, rows):
    monitor = copy.deepcopy(monitor)
    for count in range(1, len(rows) + 1):
        if monitor.update(rows[count - 1 : count]).alarm:
            break
    return count


def delays(runs, names):
    rng = np.random.default_rng(0)
    monitor = mm.Monitor(rng.normal(size=(10_000, 20)), every=1, run_length=1000)
    doubled = [rng.normal(size=(99, 20)) * (1 + (rng.random((99, 1)) < 0.7)) for _ in range(runs)]
    print(f"doubled with chance 0.7: {np.mean([delay(monitor, rows) for rows in doubled]):.1f} rows")
    print(
        f"means + 0.3: {np.mean([delay(monitor, rng.normal(0.3, size=(300, 20))) for _ in range(runs)]):.1f}"
    )
    red, white = (
        pd.read_csv(DATA / f"winequality-{each}.csv", sep=";").to_numpy() for each in ("red", "white")
    )
    monitor = mm.Monitor(rng.permutation(white)[:1224], every=1, run_length=50)
    print(
        f"white wines, then red: {np.mean([delay(monitor, rng.permutation(red)) for _ in range(runs)]):.1f}"
    )


def shuffled_weeks(rng):
    """The first and the second half of the 52 whole weeks, dated anew."""
    table = pd.read_parquet(DATA / "flights.parquet")
    start = pd.Timestamp("2013-01-01")
    day = (pd.to_datetime(table["date"]) - start).dt.days
    table, day = table[day < 364], day[day < 364]
    day = 7 * rng.permutation(52)[day // 7] + day % 7
    table = table.assign(date=start + pd.to_timedelta(day, "D")).sort_values("date", kind="stable")
    return table[table["date"] < start + pd.Timedelta(days=182)], table[
        table["date"] >= start + pd.Timedelta(days=182)
    ]


UNIT_ERRORS = [
    ("UA", "distance", 1.609),
    ("AA", "dep_delay", 60),
    ("WN", "distance", 1.609),
    ("DL", "arr_delay", 1 / 60),
]


def flights(runs, names):
    for run_length in map(int, names or (50, 1000)):
        alarms, found = [], []
        for rng in generators("flights", runs):
            reference, stream = shuffled_weeks(rng)
            monitor = mm.Monitor(reference, "date", "1d", run_length, workers=1)
            days, clean, count = [day for _, day in stream.groupby("date")], copy.deepcopy(monitor), 0
            for day in days:
                if clean.update(day).alarm:
                    count += 1
                    clean.reset()
            alarms.append(count)
            for carrier, column, factor in UNIT_ERRORS:
                first = rng.integers(len(days) - 9)
                broken = pd.concat(days[first : first + 9])
                broken[column] = broken[column] * np.where(broken["carrier"] == carrier, factor, 1)
                raised = [
                    each for each in copy.deepcopy(monitor).update(broken).alarms if column in each.columns
                ]
                found.append(raised[0].step if raised else 0)
        print(
            f"run length {run_length}: {alarms} false alarms in 182 days, {182 * runs / run_length:.1f} due"
        )
        for error, own in zip(UNIT_ERRORS, np.reshape(found, (runs, -1)).T, strict=True):
            print(f"  {error[0]} {error[1]} × {error[2]:.3g}: found on day {own.tolist()} (0: not in 9)")


def days(runs, names):
    """The first run's flights, for `monitor_peers.py`."""
    for name, table in zip(("reference", "stream"), shuffled_weeks(*generators("flights", 1)), strict=True):
        table.to_csv(f"{name}.csv", index=False)


def speed(runs, names):
    rng = np.random.default_rng(0)
    reference, rows = rng.normal(size=(10_000, 10)), rng.normal(size=(1_000_000, 10))
    for every, count in ((None, len(rows)), (1, 100_000)):
        start = time.perf_counter()
        monitor = mm.Monitor(reference, every=every)
        middle = time.perf_counter()
        monitor.update(rows[:count])
        rate = count / (time.perf_counter() - middle)
        print(f"every={every}: learnt in {middle - start:.2f} s, then {rate:,.0f} rows a second in one batch")
    start = time.perf_counter()
    for row in rows[:2000]:
        monitor.update(row)
    print(f"row by row: {(time.perf_counter() - start) / 2000 * 1e6:.0f} µs")


if __name__ == "__main__":
    task, runs, *names = [*sys.argv[1:], "20"] if len(sys.argv) == 2 else sys.argv[1:]
    {each.__name__: each for each in (lengths, delays, flights, days, speed)}[task](int(runs), names)
