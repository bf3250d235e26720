import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import meanmap as mm
from meanmap.errors import InputError, InputTypeError


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def shop(rng, size=5000, share=0.5):
    north = rng.random(size) < share
    columns = {"region": np.where(north, "north", "south"), "price": rng.normal(size=size) + 2 * north}
    return pd.DataFrame(columns | {"age": rng.normal(size=size)})


@pytest.mark.parametrize(
    ("tolerance", "verdict"),
    [
        ({"age": 0.6}, "pass"),
        ({"age": 0.2, None: 0.6}, "fail"),
        ({"price": 0.2, None: 0.6}, "pass"),
        ({}, "fail"),
    ],
)
def test_each_column_has_its_own_tolerance(tolerance, verdict, rng):
    new = shop(rng)
    result = mm.gate(shop(rng), new.assign(age=new.age + 0.4), tolerance)
    assert result.verdict == verdict
    assert result.tolerance_of(result.columns["age"]) == tolerance.get("age", tolerance.get(None, 0.2))
    json.dumps(result.to_dict(), allow_nan=False)


def test_the_headline_and_its_figures_are_of_the_check_that_fails(rng):
    x, y = rng.normal(size=(2, 5000, 2))
    result = mm.gate(x, y + np.array([2, 0.5]), {0: 3}, labels=("March", "April"))
    first, second = str(result).splitlines()[:2]
    assert first.startswith("Fail: column 1 has changed in April: mean ")
    assert f"{result.columns[1].change:.2f} ({result.columns[1].low:.2f} to" in second


@pytest.mark.parametrize("tolerance", [0, -1, np.nan, np.inf, "0.2", None, {0: 0}, {None: "a"}])
def test_a_bad_tolerance_is_refused(tolerance):
    with pytest.raises((InputError, InputTypeError), match="tolerance"):
        mm.gate([1, 2, 3], [1, 2, 3], tolerance)


@pytest.mark.parametrize(
    "options", [{"tolerance": {"prise": 1}}, {"strata": "prise"}, {"time": "prise"}, {"weights": "prise"}]
)
def test_an_unknown_column_is_named(options, rng):
    with pytest.raises(InputError, match="prise"):
        mm.gate(shop(rng, 50), shop(rng, 50), **options)


def test_another_mix_of_strata_is_no_change_but_one_within_them_is(rng):
    reference, new = shop(rng), shop(rng, share=0.8)
    assert mm.gate(reference, new, exclude="region").verdict == "fail"
    assert mm.gate(reference, new, strata="region").verdict == "pass"
    assert mm.gate(reference, new.assign(price=new.price - 0.6), strata="region").verdict == "fail"


def test_rows_of_an_unknown_stratum_hold_up_a_pass(rng):
    new = shop(rng)
    new.loc[::10, "region"] = "west"
    result = mm.gate(shop(rng), new, strata="region")
    assert (result.verdict, result.checks[0].aspect) == ("cannot tell", "new strata")
    assert "Add rows of those strata" in str(result)


def test_weights_undo_a_change_of_mix(rng):
    reference, new = shop(rng), shop(rng, share=0.8)
    weights = np.where(new.region == "north", 1, 4)
    assert mm.gate(reference, new, weights=(None, weights)).verdict == "pass"
    assert mm.gate(reference, new.assign(w=weights), weights="w").verdict == "pass"


def test_time_restores_the_order_of_a_shuffled_series(rng):
    def table():
        values = lfilter([1], [1, -0.95], rng.normal(size=2000))
        return pd.DataFrame({"t": np.arange(2000) / 2, "x": values}).sample(frac=1, random_state=rng)

    reference, new = table(), table()
    ordered, blind = mm.gate(reference, new, time="t"), mm.gate(reference, new, exclude="t")
    assert (ordered.rows, blind.rows, list(ordered.columns)) == ("series", "independent", ["x"])
    assert ordered.high - ordered.change > 2 * (blind.high - blind.change)
    assert mm.gate(reference, new.assign(t=np.nan), time="t").verdict == "fail"


def test_the_rows_that_it_asks_for_settle_it(rng):
    verdicts = []
    for _ in range(20):
        first = mm.gate(*rng.normal(size=(2, 250, 3)))
        if first.verdict == "cannot tell":
            assert max(first.rows_needed) < 30_000
            verdicts.append(mm.gate(*(rng.normal(size=(rows, 3)) for rows in first.rows_needed)).verdict)
    assert verdicts.count("pass") >= 17


def test_a_column_of_vectors_is_one_column(rng):
    x, y = rng.normal(size=(2, 3000, 6))
    y[:, 4] += 0.5
    reference, new = (pd.DataFrame({"emb": list(rows), "a": rng.normal(size=3000)}) for rows in (x, y))
    result = mm.gate(reference, new)
    assert (result.verdict, list(result.columns)) == ("fail", ["emb", "a"])
    assert "mean of emb[4]" in str(result)
    assert (
        mm.gate(reference, new, {"emb": 0.8}).verdict
        == mm.gate(reference, new, exclude="emb").verdict
        == "pass"
    )


def test_the_frame_has_a_row_for_each_check(rng):
    reference, new = shop(rng), shop(rng)
    result = mm.gate(reference, new.assign(age=new.age + 1))
    frame = result.to_frame()
    assert len(frame) == len(result.checks)
    assert frame.loc[0, ["columns", "aspect", "verdict"]].tolist() == ["age", "centre", "fail"]
    assert frame.loc[0, "after"] == pytest.approx(new.age.mean() + 1)
    assert list(mm.gate({"a": [1, 2]}, {"b": [1, 2]}).to_frame()) == list(frame)
