import datetime
import json

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from benchmarks import changes as problems
from benchmarks.changes_scores import adjusted_rand, covering, f1
from tests.shared import data_file


def near(found, true, margin):
    return len(found) == len(true) and all(abs(a - b) <= margin for a, b in zip(found, true, strict=True))


@pytest.fixture(scope="module")
def orders():
    """Shuffled rows of 40 days. From the 21st on, prices are higher, and from the 31st a plan is gone."""
    rng = np.random.default_rng(0)
    day = np.arange(40).repeat(25)
    plan = np.where(day < 30, rng.choice(["free", "<b>$paid$"], 1000), "free")
    table = {"day": np.datetime64("2024-03-01") + day, "size": rng.lognormal(size=1000), "plan": plan}
    return pd.DataFrame(table | {"price": rng.normal(50 + 15 * (day >= 20), 10)}).sample(
        frac=1, random_state=0
    )


def test_changes_have_their_times_columns_and_sizes(orders, tmp_path):
    found = mm.changepoints(orders)
    assert found.positions == [500, 750]
    price, plan = found.changes
    assert (price.time, plan.time) == (datetime.datetime(2024, 3, 21), datetime.datetime(2024, 3, 31))
    assert [next(iter(change.columns)) for change in found.changes] == ["price", "plan"]
    assert price.effect == pytest.approx(1.5, abs=0.25)
    assert price.columns["price"].values == pytest.approx((50, 65), abs=1.5)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["changes"][0]["interval"] == [500, 500]
    assert found.to_frame()["position"].tolist() == [500, 750]
    assert "At 2024-03-21, row 500" in str(found)
    found.report(tmp_path / "page.html")
    assert "<b>$paid" not in (tmp_path / "page.html").read_text("utf-8")


def test_options_choose_columns_and_steps(orders):
    assert mm.changepoints(orders, "day", exclude="plan").positions == [500]
    assert mm.changepoints(orders.drop(columns="day"), orders["day"], columns=["plan"]).positions == [750]
    assert {change.time.weekday() for change in mm.changepoints(orders, "day", "1w").changes} == {0}


def test_a_change_of_correlation_is_named():
    x, true = problems.correlation_change(np.random.default_rng(0))
    found = mm.changepoints(x)
    assert near(found.positions, true, 15)
    assert next(iter(found.changes[0].columns.values())).aspect == "relation"


def test_short_stretches():
    x, true = problems.dirichlet(np.random.default_rng(0), (15, 40, 52, 80, 100), 120)
    assert adjusted_rand(true, mm.changepoints(x).positions, len(x)) > 0.85


def test_a_long_table_gives_exact_places_on_any_threads():
    x = np.random.default_rng(0).normal(size=(100_000, 2))
    x[61_234:, 1] += 5
    one, two = (mm.changepoints(x, workers=workers).to_dict() for workers in (1, 2))
    assert near(one["positions"], [61_234], 1)
    assert one == two


def test_long_stretches_that_alternate_are_no_cycle():
    x = np.random.default_rng(0).normal(size=500) + 3 * (np.arange(500) // 50 % 2)
    assert near(mm.changepoints(x).positions, range(50, 500, 50), 3)


@pytest.mark.parametrize("name", ["normal", "mixed", "ar0.9", "cycle", "patients"])
def test_false_alarms_are_rare(name):
    # At a true rate of 5%, 5 or more of 16 have a chance below 0.001.
    runs = [mm.changepoints(problems.NULLS[name](rng), workers=1) for rng in problems.generators(name, 16)]
    assert sum(bool(found.changes) for found in runs) <= 4


def test_a_level_that_wanders_beneath_noise_is_seldom_a_change():
    # At a true rate of 15%, 7 or more of 16 have a chance of 0.006. A search blind to it alarms in 12.
    draws = map(problems.NULLS["slow+noise"], problems.generators("slow+noise", 16))
    assert sum(bool(mm.changepoints(rows, workers=1).changes) for rows in draws) <= 6


@pytest.mark.parametrize("name", ["ar0.5+1.5", "ar0.9*3", "cycle+0.5"])
def test_changes_in_series_are_found(name):
    runs = [mm.changepoints(problems.CHANGES[name](rng)) for rng in problems.generators(name, 8)]
    # The hardest, the change of spread, is placed this well in about 85% of runs.
    assert sum(any(abs(place - 200) <= 25 for place in found.positions) for found in runs) >= 5


def test_annotated_series():
    scores = []
    for series in json.loads(data_file("tcpd.json").read_text()).values():
        marks = list(series["marks"].values()) if isinstance(series["marks"], dict) else series["marks"]
        found = mm.changepoints(np.array(series["values"], float)).positions
        scores.append((covering(marks, found, len(series["values"])), f1(marks, found)))
    assert (np.mean(scores, axis=0) >= (0.63, 0.66)).all()


@pytest.mark.parametrize(
    ("data", "positions"),
    [
        (np.ones((50, 2)), []),
        (np.full((50, 2), np.nan), []),
        (np.arange(200.0), []),
        (np.repeat([0.0, 1.0], 30), [30]),
        (np.repeat([1e300, -1e300], 30), [30]),
        (np.repeat([1.0, np.nan], 30), [30]),
        (["up"] * 40 + ["down"] * 20, [40]),
    ],
)
def test_data_without_noise(data, positions):
    found = mm.changepoints(data)
    assert found.positions == positions
    assert found.plot().axes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "plan"}, "dates or numbers"),
        ({"time": "absent"}, "no column 'absent'"),
        ({"time": [1, 2]}, "2 labels for 1000 rows"),
        ({"time": [np.nan] * 1000}, "missing in row 0"),
        ({"time": "price", "every": "1d"}, "needs dates"),
        ({"exclude": ["size", "plan", "price"]}, "no column to watch"),
        ({"alpha": 2}, "alpha"),
    ],
)
def test_bad_options(orders, options, message):
    with pytest.raises(mm.InputError, match=message):
        mm.changepoints(orders, **options)
