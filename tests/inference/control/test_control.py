import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import false_discovery_control

import meanmap as mm
from meanmap.inference.control import layout
from meanmap.kernels import Linear
from tests.shared import data_file


def against_control(table, by, control, **options):
    return mm.compare(table, by, control=control, **options)


def pvalues(result):
    return np.array([pair.pvalue for pair in result.pairs.values()])


def levels_of(control, count, size):
    return np.repeat(np.arange(count + 1), [control] + [size] * count)


@pytest.fixture(scope="module")
def screened():
    rng = np.random.default_rng(0)
    guide = np.repeat(["none", "shift", "spread", "<i>flag</i>", "quiet"], [400, 80, 80, 80, 80])
    table = pd.DataFrame(rng.normal(size=(720, 3)), columns=list("abc")).assign(guide=guide, id=range(720))
    table.loc[guide == "shift", "a"] += 1.5
    table.loc[guide == "spread", "b"] *= 3
    table["state"] = np.where(rng.random(720) < 0.05 + 0.5 * (guide == "<i>flag</i>"), "dead", "live")
    return against_control(table.sample(frac=1, random_state=0), "guide", "none", rng=0)


def test_each_kind_of_change_is_found_far_below_any_floor_of_draws(screened):
    assert set(screened.discoveries) == {"shift", "spread", "<i>flag</i>"}
    assert all(screened.pairs[level, "none"].pvalue < 1e-8 for level in screened.discoveries)
    assert [pair.qvalue for pair in screened.pairs.values()] == pytest.approx(
        false_discovery_control(pvalues(screened))
    )
    assert screened.pairs["spread", "none"].view == "the spread of column 'b'"
    assert "'id'" in screened.notes[0]


def test_columns_come_on_demand_even_after_pickling(screened):
    assert next(iter(pickle.loads(pickle.dumps(screened)).pairs["shift", "none"].columns)) == "a"


def test_it_prints_exports_and_reports(screened, tmp_path):
    assert str(screened).startswith("Different: 3 of 4 levels differ from none.")
    assert screened.to_frame().level.tolist()[-1] == "quiet"
    assert json.loads(json.dumps(screened.to_dict(), allow_nan=False))["pairs"][-1]["size"] == 80
    screened.report(tmp_path / "page.html")
    assert "<i>flag" not in (tmp_path / "page.html").read_text("utf-8")


def test_the_statistic_is_the_unbiased_mmd2_and_strata_weigh_it():
    rng, by = np.random.default_rng(1), levels_of(60, 2, 20)
    x, plate = rng.normal(1e4, 1, (100, 2)) + by[:, None], np.arange(100) % 2
    plain = against_control(x, by, 0, kernel=Linear()).pairs[2, 0]
    assert plain.statistic == pytest.approx(mm.mmd2(x[by == 2], x[by == 0], kernel=Linear()), rel=1e-5)
    moved = x + 50 * plate[:, None]
    within = against_control(moved, by, 0, kernel=Linear(), strata=plate).pairs[2, 0]
    assert within.statistic == pytest.approx(plain.statistic, rel=0.02)


def test_pages_and_threads_change_nothing(monkeypatch):
    rng, by = np.random.default_rng(2), levels_of(300, 6, 30)
    x, options = rng.normal(size=(480, 2)) + 0.1 * by[:, None], {"strata": np.arange(480) % 3}
    whole = pvalues(against_control(x, by, 0, workers=1, **options))
    monkeypatch.setattr(layout, "_PAGE_CELLS", 600)
    assert pvalues(against_control(x, by, 0, workers=2, **options)) == pytest.approx(whole, rel=1e-3)


def rare_values(rng, by):
    return rng.poisson(0.02, (len(by), 8)) + 5 * (rng.random((len(by), 1)) < 0.01), {}


def confounded_plates(rng, by):
    plate = np.where(by, by, np.arange(len(by))) % 4
    return rng.normal(size=(len(by), 2)) * (1 + plate[:, None]) + 3 * plate[:, None], {"strata": plate}


def wells(rng, by):
    well = np.arange(len(by)) // 5
    return rng.normal(size=(len(by), 2)) / 3 + rng.normal(size=(well[-1] + 1, 2))[well], {"groups": well}


def series(rng, by):
    return lfilter([1], [1, -0.8], rng.normal(size=(len(by), 2)), axis=0), {}


def copies(rng, by):
    return rng.normal(size=(len(by) // 5, 2)).repeat(5, axis=0), {}


@pytest.mark.parametrize("make", [rare_values, confounded_plates, wells, series, copies])
def test_the_level_holds(make):
    by = levels_of(2000, 200, 30)
    x, options = make(np.random.default_rng(3), by)
    found = pvalues(against_control(x, by, 0, rank=32, rng=0, **options))
    assert np.mean(found <= 0.05) < 0.1
    assert found.min() > 1e-5


def test_groups_and_series_keep_their_power():
    by = levels_of(2000, 3, 500)
    for make in (wells, series):
        x, options = make(np.random.default_rng(4), by)
        result = against_control(x + 3.0 * (by == 2)[:, None], by, 0, rank=32, rng=0, **options)
        assert result.pairs[2, 0].qvalue < 1e-3


def test_levels_side_by_side_share_their_seasons_but_not_their_own_memory():
    rng, by = np.random.default_rng(6), np.arange(2400) % 4
    season = 3 * np.sin(np.arange(2400) / 280)[:, None]
    shared = against_control(season + rng.normal(size=(2400, 2)) + 0.5 * (by == 3)[:, None], by, 0, rng=0)
    assert (shared.rows, shared.discoveries[0]) == ("series", 3)
    assert shared.pairs[3, 0].qvalue < 0.01
    own = lfilter([1], [1, -0.9], rng.normal(size=(600, 8)), axis=0).reshape(2400, 2)
    assert against_control(season + own, by, 0, rng=0).pvalue > 0.01


def test_a_named_kernel_takes_any_units():
    x, by = np.random.default_rng(7).normal(size=200) + np.arange(200) % 2 / 2, np.arange(200) % 2
    tiny, huge = (against_control(x * unit, by, 0, kernel=Linear()).pairs[1, 0] for unit in (1e-30, 1e30))
    assert (tiny.pvalue, tiny.effect) == pytest.approx((huge.pvalue, huge.effect), rel=1e-3)


def test_rows_without_a_control_beside_them_are_named():
    x, by = np.random.default_rng(5).normal(size=12), list("cccccaaabbbd")
    result = against_control(x, by, "c", strata=[0] * 7 + [1] * 4 + [0])
    assert {level: result.pairs[level, "c"].size for level in "ad"} == {"a": 2, "d": 1}
    assert all(words in " ".join(result.notes) for words in ("4 rows from strata", "level 'b'"))
    assert against_control([1.0, 2, 8, 9], list("ccaa"), "c").verdict == "cannot tell"
    assert against_control(np.ones(40), list("ca" * 20), "c").pvalue == 1


def test_penguins_differ_by_species_and_not_by_chance():
    birds = pd.read_csv(data_file("penguins.csv")).drop(columns=["island", "year"])
    birds.loc[birds.query("species == 'Adelie'").sample(40, random_state=0).index, "species"] = "More Adelie"
    assert set(against_control(birds, "species", "Adelie").discoveries) == {"Gentoo", "Chinstrap"}


@pytest.mark.parametrize(
    ("control", "options", "message"),
    [
        ("z", {}, "'z' is not among the levels 'a', 'b', 'c'"),
        ("c", {}, "at least 2 rows"),
        ("a", {"weights": [1] * 5}, "does not go with weights"),
        ("a", {"strata": [0, 0, 1, 1, 1]}, "nothing can be compared"),
    ],
)
def test_bad_input_names_its_cause(control, options, message):
    with pytest.raises(mm.InputError, match=message):
        against_control([1.0, 2, 3, 4, 5], list("aabbc"), control, **options)
