"""Seconds to read a table, best of three.

python -m benchmarks.reading [ROWS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from meanmap.data.convert import as_sample


def inputs(rows: int, folder: Path) -> dict[str, object]:
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(rows, 8)).round(4)).add_prefix("c")
    moments = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(3 * 10**7, size=rows), "s")
    mixed = numbers.assign(kind=rng.choice(["fig", "plum", "kiwi"], rows), at=moments)
    mixed[:300].to_csv(folder / "small.csv", index=False)
    mixed.to_csv(folder / "mixed.csv", index=False)
    mixed.to_parquet(folder / "mixed.parquet")
    numbers.to_csv(folder / "commas.csv", index=False, sep=";", decimal=",")
    numbers.to_csv(folder / "blanks.txt", index=False, sep=" ")
    numbers.assign(at=moments.strftime("%d/%m/%Y %H:%M")).to_csv(folder / "day first.csv", index=False)
    return {path.name: path for path in sorted(folder.iterdir())} | {
        "small frame": mixed[:300],
        "frame": mixed,
        "frame, identifiers": numbers.assign(who=[f"user{k}" for k in range(rows)]),
        "frame, dates as text": mixed.astype({"at": str}),
        "frame, units": numbers.assign(mass=(1000 * numbers["c0"]).map("{:.2f} kg".format)),
    }


def main(rows: int = 200_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in inputs(rows, Path(folder)).items():
            times = []
            for _ in range(3):
                start = time.perf_counter()
                as_sample(data)
                times.append(time.perf_counter() - start)
            print(f"{name:22} {min(times):.4f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
