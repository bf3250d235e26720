import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from meanmap.inference import column_hsic
from meanmap.kernels import Energy, Gaussian, Linear


def sites():
    rng = np.random.default_rng(0)
    site = rng.choice(["north", "<b>east</b>", "south", "west"], 300)
    depth = rng.normal(size=300) + 3 * np.isin(site, ["north", "west"])
    return pd.DataFrame({"site": site, "depth": depth, "soil": rng.choice(["clay", "sand"], 300)})


def related(count=200):
    rng = np.random.default_rng(1)
    x = rng.normal(size=count)
    return {"x": x, "noise": rng.lognormal(size=count), "square": x**2, "flat": np.ones(count)}


@pytest.mark.parametrize("estimator", ["unbiased", "biased"])
def test_each_mmd2_is_that_of_its_pair_under_the_one_kernel(estimator):
    table = sites()
    matrix = mm.mmd2_matrix(table, "site", estimator=estimator)
    parts = {level: part.drop(columns="site") for level, part in table.groupby("site")}
    for a, b in combinations(parts, 2):
        expected = mm.mmd2(parts[a], parts[b], kernel=matrix.kernel, estimator=estimator)
        assert matrix[a, b] == matrix[b, a] == pytest.approx(expected, abs=1e-12)
    assert not matrix.values.diagonal().any()


def test_features_come_close():
    exact, rough = (mm.mmd2_matrix(sites(), "site", approximation=a).values for a in (None, "nystrom"))
    assert rough == pytest.approx(exact, abs=1e-4)


def test_levels_with_too_few_rows_and_gaps_are_named():
    x, by = [0.0, 1, 2, np.nan, 5, 6, 7, np.nan], ["a", "a", "b", "b", "c", "c", "c", None]
    matrix = mm.mmd2_matrix(x, by, kernel=Linear(), nan_policy="omit")
    assert matrix.labels == ("a", "c")
    assert all(words in " ".join(matrix.notes) for words in ("no value of by", "1 incomplete", "level 'b'"))
    with pytest.raises(mm.InputError, match="missing value in column 0, row 3"):
        mm.mmd2_matrix(x, by, kernel=Linear())
    assert mm.mmd2_matrix(x, by, ["c", "a"], kernel=Linear()).labels == ("c", "a")


@pytest.mark.parametrize("kernel", [None, Gaussian(0.01), Energy(), Linear()], ids=repr)
@pytest.mark.parametrize(("estimator", "normalize"), [("unbiased", True), ("biased", False)])
def test_each_hsic_is_that_of_its_pair(kernel, estimator, normalize, monkeypatch):
    monkeypatch.setattr(column_hsic, "_PAGE_VARIABLES", 2)
    table, options = related(), {"kernel": kernel, "estimator": estimator, "normalize": normalize}
    expected = [[mm.hsic(a, b, **options) for a in table.values()] for b in table.values()]
    assert mm.hsic_matrix(table, **options).values == pytest.approx(np.array(expected), rel=1e-6, abs=1e-8)


def test_blocks_of_rows_estimate_the_same(monkeypatch):
    table = related(5000)
    whole = mm.hsic_matrix(table)
    monkeypatch.setattr(column_hsic, "_BLOCK_CELLS", 1)
    blocks = mm.hsic_matrix(table)
    assert blocks.values == pytest.approx(whole.values, abs=0.002)
    assert "3 random blocks" in blocks.notes[0]


def test_a_matrix_is_clustered_printed_and_exported(tmp_path):
    matrix = mm.mmd2_matrix(sites(), "site")
    assert {matrix.labels[i] for i in matrix.order[:2]} in ({"north", "west"}, {"south", "<b>east</b>"})
    assert matrix.to_frame().loc["north", "south"] == matrix["north", "south"]
    assert json.loads(json.dumps(matrix.to_dict()))["labels"] == list(matrix.labels)
    matrix.report(tmp_path / "page.html")
    assert "<b>east" not in (tmp_path / "page.html").read_text("utf-8")
    assert str(mm.hsic_matrix(related())).splitlines()[3].split()[:2] == ["x", "square"]
