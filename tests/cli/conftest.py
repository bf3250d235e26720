import json
import shlex
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from meanmap.cli import run


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def record(self):
        assert self.status != 2, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def meanmap(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        with pytest.raises(SystemExit) as end:
            run(shlex.split(line))
        return Outcome(end.value.code or 0, *capsys.readouterr())

    return command


@pytest.fixture
def tables(tmp_path):
    """a.csv and b.csv, which differ in `mass` alone, and both.csv with their rows under `batch`."""
    rng = np.random.default_rng(0)
    a, b = (
        pd.DataFrame(
            {
                "mass": rng.normal(shift, 1, 60).round(3),
                "length": rng.normal(size=60).round(3),
                "kind": rng.choice(["fig", "plum"], 60),
            }
        )
        for shift in (0, 1.5)
    )
    a.to_csv(tmp_path / "a.csv", index=False)
    b.to_csv(tmp_path / "b.csv", index=False)
    pd.concat([a.assign(batch=5), b.assign(batch=10)]).to_csv(tmp_path / "both.csv", index=False)
    return a, b
