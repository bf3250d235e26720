import numpy as np
import pandas as pd
import pytest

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
