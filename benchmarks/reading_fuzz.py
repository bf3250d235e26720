"""Damaged tables must give a sample or an error of ours, soon and in little memory.

python -m benchmarks.reading_fuzz [SECONDS] [FIRST_SEED]
"""

import random
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import numpy as np

from meanmap.data.cells import read_column
from meanmap.data.columns import Hints, object_array
from meanmap.data.files.layout import find_layout
from meanmap.data.files.options import FileOptions
from meanmap.data.files.reader import read_file
from meanmap.data.files.rows import find_separator, text_rows
from meanmap.errors import MeanmapError

MEMORY_BYTES, CASE_SECONDS = 4 * 2**30, 5
SPELLINGS = [
    *("{n}", "{x}", "{x:.2f}", "{x:e}", "{n:,}.50", "{n},{k}", "${x:.2f}", "({n})", "{k}%", "USD {x:.2f}"),
    *("{x:.1f} kg", "{k}:{k:02}", "{k}:{k:02}.5", "{k} days 00:{k:02}:00", "{k}m {k}s", "1.{k}", "s{n}"),
    *(
        "2024-01-{k:02}",
        "{k}/01/2024 {k}:30",
        "{k} Jan 24",
        "2024-02-{k:02}T10:00+01:00",
        "true",
        "fig",
        "a b",
    ),
]
DAMAGE = [
    *" ,;|\t\"'#.-+:/()%$e0_\n\r\x00\x1f\xa0\ufeff²٣ſ",
    *("", "NA", "inf", "# ", "\n\n", "sep=", "Total", "1e999", "9" * 400, "1," * 500, "[", "{", '""', "0x1"),
]


def damaged(text: str, rng: random.Random, times: int) -> str:
    for _ in range(times):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(DAMAGE) + text[at + rng.choice([0, 0, 1, 5]) :]
    return text


def cells(rng: random.Random, rows: int, spellings: list[str] = SPELLINGS) -> list[str]:
    spelling = rng.choice(spellings)
    values = (
        {"n": rng.randrange(10**5), "k": rng.randrange(1, 29), "x": rng.gauss(0, 900)} for _ in range(rows)
    )
    return [spelling.format(**each) for each in values]


def table(rng: random.Random) -> str:
    rows, width, separator = rng.choice([0, 1, 2, 5, 30]), rng.randint(1, 4), rng.choice(",;\t |")
    titles = rng.choices(
        ["Sales, 2024", "# remark 1", "#x", "", "a b c", ",,", "// 1 2"], k=rng.choice([0, 1, 3])
    )
    header = [separator.join("abcd"[:width])] * rng.choice([0, 1, 1, 2])
    body = map(separator.join, zip(*(cells(rng, rows) for _ in range(width)), strict=True))
    return damaged("\n".join([*titles, *header, *body]) + "\n", rng, rng.choice([0, 1, 2, 8]))


def a_column(rng: random.Random, _: Path) -> None:
    rate = rng.choice([0.03, 0.3, 1])
    texts = [damaged(cell, rng, rng.random() < rate) for cell in cells(rng, rng.choice([1, 3, 30]))]
    hints = Hints("x", "a", rng.random() < 0.5, rng.random() < 0.8, decimal=rng.choice([None, ".", ","]))
    assert len(read_column(object_array(texts), hints).values) == len(texts)


def a_layout(rng: random.Random, _: Path) -> None:
    lines = [line + "\n" for line in table(rng).replace("\r", "\n").split("\n")]
    separator = find_separator(lines, decimal_comma=rng.random() < 0.1)
    rows = list(text_rows(lines, separator, "x", whole=False))
    assert find_layout(rows, "x", rng.choice([None, None, None, 0, 1, 2]), None).names


def a_file(rng: random.Random, path: Path) -> None:
    path.write_bytes(table(rng).encode())
    options = rng.choice(
        [{}, {}, {"header_line": 2}, {"separator": " "}, {"decimal": ","}, {"missing": ("5",)}]
    )
    assert len(read_file(path, FileOptions(**options)))


def both_casts(rng: random.Random, path: Path) -> None:
    """Where DuckDB's cast reads a column, our own grammar must read the same."""
    decimal = rng.choice(".,")
    columns = [cells(rng, 3, SPELLINGS[:4]) for _ in range(2)]
    columns = [
        [damaged(cell.replace(".", decimal), rng, rng.random() < 0.2) for cell in own] for own in columns
    ]
    columns = [own for own in columns if not any(set(cell) & set('";#%\n\r\x00') for cell in own)]
    lines = ["n;" + ";".join(f"c{j}" for j in range(len(columns)))]
    lines += [";".join(["1", *row]) for row in zip(*columns, strict=True)]
    path.write_bytes("\n".join(lines).encode())
    sample = read_file(path, FileOptions(separator=";", decimal=decimal, header_line=1))
    for j, own in enumerate(columns, 1):
        expected = read_column(object_array(own), Hints("x", j, typed=False, decimal=decimal))
        assert np.array_equal(sample.host[:, j], expected.values, equal_nan=True), own


CASES = {a_column: 40, a_layout: 40, a_file: 3, both_casts: 1}


def run_case(seed: int, path: Path) -> str:
    rng = random.Random(seed)
    [case] = rng.choices(list(CASES), list(CASES.values()))
    try:
        case(rng, path)
    except MeanmapError:
        return f"{case.__name__} refused"
    return f"{case.__name__} read"


def too_slow(*_: object) -> None:
    raise AssertionError(f"it took over {CASE_SECONDS} s of CPU time")


def main(seconds: float = 120, seed: int = 0) -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, too_slow)
    outcomes, faults = Counter(), set()
    with tempfile.TemporaryDirectory() as folder:
        while time.process_time() < seconds:
            signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)
            try:
                outcomes[run_case(seed, Path(folder) / "table")] += 1
            except Exception as error:
                outcomes["FAULT"] += 1
                place = traceback.extract_tb(error.__traceback__)[-1]
                if (place.filename, place.lineno) not in faults or isinstance(error, AssertionError):
                    faults.add((place.filename, place.lineno))
                    print(f"seed {seed}: {error!r:.200} at {Path(place.filename).name}:{place.lineno}")
            seed += 1
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{outcomes.total():,} cases:", dict(sorted(outcomes.items())))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
