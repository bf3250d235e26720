"""The gate on real rows: clean batches of New York flights, and batches with one corrupted column.

python -m benchmarks.gate_flights FLIGHTS.parquet RUNS [ROWS ...] [--evidently]

Each run draws 50,000 reference rows and a batch of other rows. With --evidently, Evidently's DataDriftPreset
judges the same batches instead, and meanmap need not be installed.
"""

import sys
from collections import Counter

import numpy as np
import pandas as pd

REFERENCE_ROWS = 50_000


def some(cells, share, rng):
    return rng.random(len(cells)) < share


CORRUPTIONS = {
    "temp: -999 in 1%": ("temp", lambda c, rng: c.mask(some(c, 0.01, rng), -999)),
    "temp: in Celsius": ("temp", lambda c, rng: (c - 32) / 1.8),
    "temp: the mean in 10%": ("temp", lambda c, rng: c.mask(some(c, 0.1, rng), c.mean())),
    "distance: 1% times 1,000": ("distance", lambda c, rng: c.mask(some(c, 0.01, rng), c * 1000)),
    "distance: in kilometres": ("distance", lambda c, rng: c * 1.609),
    "distance: shuffled": ("distance", lambda c, rng: rng.permutation(c.to_numpy())),
    "precip: in millimetres": ("precip", lambda c, rng: c * 25.4),
    "arr_delay: 10% more missing": ("arr_delay", lambda c, rng: c.mask(some(c, 0.1, rng))),
    "arr_delay: missing filled with 0": ("arr_delay", lambda c, rng: c.fillna(0)),
    "dep_delay: negatives cut to 0": ("dep_delay", lambda c, rng: c.clip(lower=0)),
    "carrier: 3% in lower case": ("carrier", lambda c, rng: c.mask(some(c, 0.03, rng), c.str.lower())),
    "origin: one airport mislabelled": ("origin", lambda c, rng: c.replace("LGA", "JFK")),
    "date: all 1970-01-01": ("date", lambda c, rng: pd.Timestamp(0)),
}


def gate(reference, new, column):
    """The verdict, and whether a fail leads with the corrupted column."""
    import meanmap as mm

    result = mm.gate(reference, new, workers=1)
    return [result.verdict] + ["named"] * (result.verdict == "fail" and column in result.checks[0].columns)


def evidently(reference, new, column):
    """Whether any column drifts, whether the corrupted one does, and the preset's verdict on the data set."""
    from evidently import Report
    from evidently.presets import DataDriftPreset

    # Each column is judged alone, so the other columns would only repeat the clean batch's answers.
    kept = list(reference) if column is None else [column]
    run = Report([DataDriftPreset()], include_tests=True).run(new[kept], reference[kept]).dict()
    failed = [test["name"] for test in run["tests"] if test["status"].value == "FAIL"]
    if column is not None:
        return ["column drifts"] * any("Value Drift" in name for name in failed)
    return ["a column drifts"] * any("Value Drift" in name for name in failed) + ["data set drifts"] * any(
        "Share of Drifted" in name for name in failed
    )


def main(path, runs, sizes, judge):
    flights = pd.read_parquet(path)
    flights["date"] = pd.to_datetime(flights["date"])
    for size in sizes:
        seen = {name: Counter() for name in ("clean", *CORRUPTIONS)}
        for run in range(runs):
            rng = np.random.default_rng([size, run])
            rows = flights.iloc[rng.choice(len(flights), REFERENCE_ROWS + size, replace=False)]
            reference, new = (
                part.reset_index(drop=True) for part in (rows[:REFERENCE_ROWS], rows[REFERENCE_ROWS:])
            )
            seen["clean"].update(judge(reference, new, None))
            for name, (column, corrupt) in () if "--clean" in sys.argv else CORRUPTIONS.items():
                if judge is gate or column != "date":  # Evidently's preset leaves dates out.
                    seen[name].update(
                        judge(reference, new.assign(**{column: corrupt(new[column], rng)}), column)
                    )
        print(f"{size:,} rows, per cent of {runs} runs")
        for name, counts in seen.items():
            print(
                f"  {name:34}",
                ", ".join(f"{word} {100 * n / runs:.0f}" for word, n in sorted(counts.items())),
                flush=True,
            )


if __name__ == "__main__":
    file, count, *rows = (word for word in sys.argv[1:] if not word.startswith("--"))
    main(
        file,
        int(count),
        list(map(int, rows)) or [200, 2000, 200_000],
        evidently if "--evidently" in sys.argv else gate,
    )
