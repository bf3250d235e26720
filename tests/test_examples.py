"""The scripts in examples/, on the real data."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.shared import data_file


@pytest.fixture
def run(monkeypatch):
    def run_example(name):
        script = Path(__file__).parents[1] / "examples" / name
        monkeypatch.setattr(sys, "argv", [str(script), str(data_file("README.md").parent)])
        return runpy.run_path(str(script), run_name="__main__")

    return run_example


def test_promoters_differ_by_substrings_rich_in_a_and_t(run, capsys):
    names = run("promoters.py")
    assert (names["result"].sizes, names["result"].verdict) == ((53, 53), "differ")
    more = "".join(substring for substring, weight in names["leading"] if weight > 0)
    assert more.count("a") + more.count("t") > 0.75 * len(more) > 0
    assert "not characteristic" in capsys.readouterr().out


def test_drug_graphs_differ(run):
    result = run("drug_graphs.py")["result"]
    assert (result.sizes, result.verdict) == ((118, 359), "differ")


def test_the_wind_differs_and_the_witness_peaks_in_the_north_west(run):
    names = run("wind.py")
    result = names["result"]
    assert (result.rows, result.verdict) == ("series", "differ")
    assert 270 < names["witness"].argmax() < 360
    means = [
        np.exp(
            -2 * (np.sin(np.radians(np.arange(360) - rows[:, None]) / 2) / result.kernel.bandwidth) ** 2
        ).mean(0)
        for rows in (names["june"], names["january"])
    ]
    assert names["witness"].argmax() == (means[0] - means[1]).argmax()
    assert result.witness(360) == result.witness(0)
