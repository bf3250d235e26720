import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import meanmap as mm
from tests.shared import data_file


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    (age, *noise), (a, b) = rng.normal(size=(4, 240)), rng.integers(2, size=(2, 240))
    site = rng.choice([2, 7, 10], 240)
    columns = {"age": age, "reach": age**2 + noise[0] / 2, "pace": age + noise[1] / 2, "site": site}
    frame = pd.DataFrame(columns | {"depth": noise[2] + 2 * (site == 7), "a": a, "b": b, "c": a ^ b}).round(4)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    return frame


def test_screen(meanmap, table):
    record = meanmap("screen rows.csv --target age --exclude a,b,c --json").record
    assert record["discoveries"] == ["pace", "reach"]
    assert record["columns"] == mm.screen(table, "age", exclude=["a", "b", "c"]).to_dict()["columns"]
    assert (
        "site depends on 1 of 2 columns" in meanmap("screen rows.csv --target site --columns depth,age").out
    )


def test_screen_takes_a_series_as_it_is_told(meanmap):
    days = f"screen {data_file('day.csv')} --target cnt"
    assert "--rows independent" in meanmap(days).out
    assert meanmap(f"{days} --rows independent --json").record["rows"] == "independent"


def test_given_numbers(meanmap, table):
    assert meanmap("depend rows.csv --x reach --y pace --json").record["verdict"] == "dependent"
    record = meanmap("depend rows.csv --x reach --y pace --given age --json").record
    assert (record["verdict"], record["given"]) == ("no evidence", "age")
    assert record["pvalue"] == mm.hsic_test(table["reach"], table["pace"], given=table["age"], rng=0).pvalue
    assert "null is approximate" in record["notes"][-1]


def test_given_categories(meanmap):
    line = f"depend {data_file('penguins.csv')} --x bill_length_mm --y bill_depth_mm --given species"
    assert meanmap(line).out.startswith(
        "Dependent: bill_length_mm and bill_depth_mm depend on each other, given species"
    )


def test_joint(meanmap, table):
    assert "Dependent: a, b and c depend jointly" in meanmap("depend rows.csv --x a --y b --z c").out
    refused = meanmap("depend rows.csv --x a --y b --z c --given age")
    assert (refused.status, "two variables only" in refused.err) == (2, True)


def test_pairs_whatever_the_order_of_levels(meanmap, table):
    line = "compare rows.csv --by site --columns depth"
    pairs = meanmap(f"{line} --json").record["pairs"]
    turned = meanmap(f"{line} --levels 10,7,2 --json").record["pairs"]
    assert [(p["labels"], p["pvalue"]) for p in pairs] == [(p["labels"], p["pvalue"]) for p in turned]
    assert "Pairs that differ (2 of 3)" in meanmap(line).out


def test_the_new_options_of_compare_reach_the_library(meanmap, table):
    rng = np.random.default_rng(1)
    table = table.assign(day=rng.permutation(240), share=rng.uniform(1, 3, 240))[
        ["site", "pace", "day", "share"]
    ]
    table.to_csv("t.csv", index=False)
    line = (
        "compare t.csv --by site --levels 2,7 --time day --weights share --alpha 0.01 --labels old,new --json"
    )
    record = meanmap(line).record
    expected = mm.compare(table, "site", [2, 7], time="day", weights="share", rng=0)
    assert (record["labels"], record["alpha"], list(record["columns"])) == (["old", "new"], 0.01, ["pace"])
    assert record["statistic"] == pytest.approx(expected.statistic)


def test_levels_against_a_control(meanmap, table):
    record = meanmap("compare rows.csv --by site --control 2.0 --columns depth --json").record
    assert (
        record["discoveries"]
        == mm.compare(table, "site", control=2, columns=["depth"], rng=0).to_dict()["discoveries"]
    )
    assert meanmap("compare rows.csv --by site --control 3").status == 2


def test_depend_and_screen_take_the_order_and_the_conditions(meanmap, table):
    rng = np.random.default_rng(0)
    walks = pd.DataFrame(rng.normal(size=(300, 2)).cumsum(axis=0), columns=["u", "v"])
    walks.assign(day=pd.date_range("2024-01-01", periods=300)).sample(frac=1, random_state=0).to_csv(
        "w.csv", index=False
    )
    record = meanmap("depend w.csv --x u --y v --time day --labels U,V --alpha 0.1 --json").record
    assert (record["rows"], record["labels"], record["alpha"]) == ("series", ["U", "V"], 0.1)
    assert meanmap("screen w.csv --target u --time day --json").record["rows"] == "series"
    line = "screen rows.csv --target reach --columns pace --json"
    assert meanmap(line).record["discoveries"] == ["pace"]
    assert meanmap(f"{line} --given age --strata site --fdr 0.01").record["discoveries"] == []


def test_an_anndata_file(meanmap, table):
    anndata = pytest.importorskip("anndata")
    genes = pd.DataFrame(index=["depth", "pace"])
    data = anndata.AnnData(
        sparse.csr_matrix(table[genes.index]), table[["site", "a"]].rename(index=str), genes
    )
    data.obsm["X_pca"] = table[["age", "reach"]].to_numpy()
    data.write_h5ad("cells.h5ad")
    record = meanmap("compare cells.h5ad --by site --levels 2,7 --strata a --json").record
    assert (record["verdict"], set(record["columns"])) == ("differ", {"depth", "pace"})
    assert record["statistic"] == pytest.approx(mm.compare(data, "site", [2, 7], strata="a", rng=0).statistic)
    record = meanmap("compare cells.h5ad --by site --layer X_pca --json").record
    assert set(record["columns"]) == {"X_pca"}
    assert "For --layer it has 'X_pca'" in meanmap("compare cells.h5ad --by site --layer umap").err
