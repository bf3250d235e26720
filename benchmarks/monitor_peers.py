"""Other monitors on the same rows. They need NumPy 1, so this script runs without meanmap.

python benchmarks/monitor_peers.py alibi
python benchmarks/monitor_peers.py {evidently,nannyml} REFERENCE.csv STREAM.csv

`python -m benchmarks.monitor days` writes those two files of flights.
"""

import os
import sys
import time

import numpy as np
import pandas as pd


def alibi():
    from alibi_detect.cd import MMDDriftOnline

    rng = np.random.default_rng(0)
    for size in (1000, 3000):
        reference, rows = rng.normal(size=(size, 10)), rng.normal(size=(1000, 10))
        detector = MMDDriftOnline(reference, 50, 20, backend="pytorch", n_bootstraps=100, verbose=False)
        start = time.perf_counter()
        for row in rows:
            detector.predict(row)
        print(f"a reference of {size:,}: {(time.perf_counter() - start) / len(rows) * 1e6:.0f} µs a row")


def evidently(reference, stream, days=7):
    """It takes seconds a day, so only some days are judged."""
    os.environ["DO_NOT_TRACK"] = "1"
    from evidently import Report
    from evidently.presets import DataDriftPreset

    shares = []
    for _, day in list(stream.groupby("date"))[:: 182 // days]:
        tables = (each.drop(columns="date").reset_index(drop=True) for each in (day, reference))
        shares.append(Report([DataDriftPreset()]).run(*tables).dict()["metrics"][0]["value"]["share"])
    shares = np.array(shares)
    print(f"of {len(shares)} days, {sum(shares > 0)} have a drifted column, {sum(shares >= 0.5)} half")


def nannyml(reference, stream):
    """A chunk is a day, and the methods and thresholds are the defaults."""
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
    from nannyml import UnivariateDriftCalculator

    # Its chunks follow the calendar, so the shuffled days get consecutive dates.
    for table, start in ((reference, "2001"), (stream, "2002")):
        table["date"] = pd.Timestamp(start) + pd.to_timedelta(pd.factorize(table["date"])[0], "D")
    columns = [name for name in reference if name != "date"]
    calculator = UnivariateDriftCalculator(columns, timestamp_column_name="date", chunk_period="D")
    table = calculator.fit(reference).calculate(stream).filter(period="analysis").to_df()
    alerts = table.xs("alert", axis=1, level=-1).astype(bool)
    print(f"of {len(alerts)} days, {alerts.any(axis=1).sum()} have an alert in {alerts.shape[1]} columns")


if __name__ == "__main__":
    peer = {each.__name__: each for each in (alibi, evidently, nannyml)}[sys.argv[1]]
    peer(*map(pd.read_csv, sys.argv[2:]))
