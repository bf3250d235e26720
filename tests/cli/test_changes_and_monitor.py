import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import meanmap as mm


def write(name, first, days, shift=0.0):
    rng, day = np.random.default_rng(first), np.arange(first, first + days).repeat(30)
    table = {"day": np.datetime64("2024-01-01") + day, "mass": rng.normal(shift, 1, len(day)).round(3)}
    frame = pd.DataFrame(table | {"code": rng.choice([200, 404], len(day))})
    frame.to_csv(name, index=False, mode="a", header=not Path(name).exists())


@pytest.fixture
def started(meanmap):
    write("reference.csv", 0, 30)
    assert meanmap("monitor start state reference.csv --run-length 200 --categorical code").status == 0
    return lambda: [step.rows for step in mm.Monitor.load("state").history]


def test_changes(meanmap):
    write("log.csv", 0, 20)
    write("log.csv", 20, 10, shift=2)
    (change,) = meanmap("changes log.csv --time day --every 1d --json").record["changes"]
    assert (change["position"], change["time"][:10], next(iter(change["columns"]))) == (
        600,
        "2024-01-21",
        "mass",
    )
    assert "--every" in meanmap("changes log.csv --every soon").err


def test_the_life_of_an_alarm(meanmap, started):
    for name, day, shift in (("a.csv", 30, 0), ("b.csv", 31, 3), ("c.csv", 32, 0)):
        write(name, day, 1, shift)
    assert meanmap("monitor update state a.csv").status == 0
    raised = meanmap("monitor update state b.csv")
    assert (raised.status, raised.out.splitlines()[0]) == (1, "Alarm: mass changed, since 2024-02-01.")
    again = meanmap("monitor update state b.csv")
    assert (again.status, started()) == (1, [30, 30])
    assert "not counted again" in again.out
    assert meanmap("monitor show state --report page.html --json").record["alarms"][0]["step"] == 2
    assert Path("page.html").exists()
    assert meanmap("monitor reset state").status == meanmap("monitor update state c.csv").status == 0
    assert "not overwritten" in meanmap("monitor start state reference.csv").err
    assert started() == [30, 30, 30]
    pd.read_csv("c.csv").drop(columns="code").to_csv("d.csv", index=False)
    assert meanmap("monitor update state d.csv").status == 1


def test_a_file_that_grows_gives_only_its_new_rows(meanmap, started):
    for day in (30, 31):
        write("log.csv", day, 1)
        meanmap("monitor update state log.csv")
    assert started() == [30, 30]


def test_updates_that_are_killed_or_run_together(meanmap, started):
    write("a.csv", 30, 1)
    write("b.csv", 31, 1)
    # The first process ends without warning, after it has written everything but before it commits.
    dying = (
        "import os; from meanmap.inference.monitor.store import StateFile as F; write = F.write;"
        "F.write = lambda *a: (a[0].connection.execute('PRAGMA cache_size = 1'), write(*a), os._exit(9));"
    )
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", f"{prefix}from meanmap.cli import main; main()", *line.split()]
        )
        for prefix, line in ((dying, "monitor update state b.csv"), ("", "monitor update state a.csv"))
    ]
    assert meanmap("monitor update state a.csv").status == 0
    assert [process.wait() for process in processes] == [9, 0]
    assert started() == [30]
    meanmap("monitor update state b.csv")
    assert started() == [30, 30]
