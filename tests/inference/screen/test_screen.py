import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import meanmap as mm
from meanmap.errors import InputError
from tests.shared import data_file


def pvalues(result):
    return np.array([each.pvalue for each in result.columns.values()])


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    target, noise = rng.uniform(-2, 2, 600), rng.normal(size=(6, 600))
    return pd.DataFrame(
        {
            "id": np.arange(600),
            "line": target + noise[0] / 4,
            "bowl": target**2 + noise[1],
            "fan": noise[2] * np.exp(target),
            "wave": np.sin(4 * target) + noise[3] / 2,
            "kind": np.where(abs(target) + noise[4] / 2 > 1, "far", "near"),
            "gappy": np.where(np.arange(600) % 5, np.nan, target + noise[5]),
            "noise": rng.normal(size=600),
            "flat": 1.0,
            "empty": np.nan,
            "y": target,
        }
    )


def test_finds_relations_of_any_shape_and_ranks_them(table):
    result = mm.screen(table, "y")
    assert set(result.discoveries) == {"line", "bowl", "fan", "wave", "kind", "gappy"}
    effects = [result.columns[name].effect for name in result.discoveries]
    assert result.discoveries[0] == "line"
    assert effects == sorted(effects, reverse=True)
    assert [(result.columns[n].pvalue, result.columns[n].effect) for n in ("flat", "empty")] == [(1, 0)] * 2
    assert "id" not in result.columns
    assert "Left out column 'id'" in str(result)
    assert "y depends on 6 of 9 columns" in str(result)
    record = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert record["columns"]["gappy"]["rows"] == 120
    assert pickle.loads(pickle.dumps(result)).to_dict() == record


def test_each_column_uses_the_rows_that_it_has(table):
    whole, few = mm.screen(table, "kind"), table.dropna(subset="gappy")
    alone = mm.screen(few[["gappy"]], few["kind"]).columns["gappy"]
    # Being missing is tested too, and takes its share of the level.
    assert whole.columns["gappy"].pvalue == pytest.approx(1.4 * alone.pvalue)
    assert whole.columns["gappy"].effect == pytest.approx(alone.effect)
    column, target = whole.values("gappy")
    assert (column.tolist(), target.tolist()) == (few["gappy"].tolist(), few["kind"].tolist())
    assert "480 rows with no value of gappy" in str(mm.screen(table, "gappy"))


def test_only_ranks_matter(table):
    other = table.assign(line=np.exp(20 * table["line"]), y=table["y"] ** 3).sample(frac=1, random_state=0)
    np.testing.assert_allclose(
        pvalues(mm.screen(other, "y", workers=1)), pvalues(mm.screen(table, "y")), 1e-6
    )


def test_a_column_equal_to_the_target_has_effect_one(table):
    assert mm.screen(table, table["y"]).columns["y"].effect == pytest.approx(1)


@pytest.mark.parametrize("rare", [0, 1])
def test_one_value_in_thousands_is_seen_at_either_end(rare):
    marked = np.isin(np.arange(20_000), np.random.default_rng(0).choice(20_000, 6))
    assert mm.screen(np.where(marked, rare, 1 - rare), marked).columns[0].pvalue < 1e-15


@pytest.mark.parametrize("target", ["number", "rare class"])
def test_no_false_discoveries_among_awkward_columns(target):
    rng = np.random.default_rng(1)
    normal, chance = rng.normal(size=(400, 500)), rng.uniform(size=(400, 500))
    columns = [normal, normal.round(), chance < 0.01, np.where(chance < 0.9, np.nan, normal)]
    outcome = rng.normal(size=400) if target == "number" else rng.permutation(400) < 8
    found = pvalues(mm.screen(np.hstack(columns), outcome))
    assert 0 < np.mean(found <= 0.05) <= 0.05
    assert found.min() > 0.01 / len(found)


@pytest.mark.parametrize("spells", [False, True])
def test_unrelated_series_are_no_discoveries(spells):
    walks = signal.lfilter([1], [1, -0.99], np.random.default_rng(2).normal(size=(600, 300)), axis=0)
    walks[:, 1] += walks[:, 0] * 10
    walks = walks > np.quantile(walks, 0.8, axis=0) if spells else walks
    result = mm.screen(walks, 0)
    # A few shared spells are the best evidence among 299 columns, but too little for a discovery.
    assert (result.rows, result.discoveries) == ("series", [] if spells else [1])
    assert min(result.columns.values(), key=lambda each: each.pvalue).name == 1
    assert len(mm.screen(walks, 0, rows="independent").discoveries) > 50


@pytest.mark.parametrize("seed", range(5))
def test_rare_spells_are_a_series(seed):
    walks = np.random.default_rng(seed).normal(size=(500, 100)).cumsum(axis=0)
    assert mm.screen(walks > np.quantile(walks, 0.95, axis=0), 0).rows == "series"


def test_a_sorted_table_is_no_series(table):
    for keys in (["y"], ["line"], ["kind", "y"]):
        assert mm.screen(table.sort_values(keys).drop(columns="id"), keys[0]).rows == "independent"
    assert "line" in mm.screen(table.sort_values("line")[["line", "y"]], "y").discoveries
    classes = table.assign(high=table["y"] > 0).sort_values("line")
    assert mm.screen(classes[["line", "kind", "high"]], "high").discoveries[0] == "line"


def test_copies_count_once():
    rng = np.random.default_rng(3)
    columns, target, again = (
        rng.normal(size=(200, 100)),
        rng.integers(2, size=200),
        rng.permutation(800) % 200,
    )
    result = mm.screen(columns[again], target[again])
    assert (result.rows, result.size) == ("copies", 200)
    np.testing.assert_allclose(pvalues(result), pvalues(mm.screen(columns, target)))


def test_rows_that_are_equal_by_chance_all_count():
    rng = np.random.default_rng(4)
    assert mm.screen(rng.integers(2, size=(2000, 11)), rng.uniform(size=2000) < 0.1).size == 2000


def test_gaps_and_codes_are_read_too():
    rng = np.random.default_rng(5)
    flag, code = rng.random(2000) < 0.05, rng.integers(40, size=2000)
    table = {"gappy": np.where(flag & (rng.random(2000) < 0.9), np.nan, rng.normal(size=2000)), "code": code}
    missing, coded = mm.screen(table, flag), mm.screen(table, code % 2 + rng.normal(size=2000))
    assert (missing.discoveries, missing.columns["gappy"].reading) == (["gappy"], "missing values")
    assert (coded.discoveries, coded.columns["code"].reading) == (["code"], "categories")
    assert "by being missing" in str(missing)
    assert missing.to_frame()[["name", "discovery"]].to_numpy().tolist() == [["gappy", True], ["code", False]]


@pytest.mark.parametrize(
    "option", [{"given": "age"}, {"given": ["site", "age"]}, {"strata": "site", "given": "age"}]
)
def test_conditions_leave_only_direct_links(option):
    rng = np.random.default_rng(6)
    age, direct, noise, other = rng.normal(size=(4, 500))
    table = {"age": age, "site": rng.choice(list("abc"), 500), "direct": direct, "proxy": age**2 + other}
    table["y"] = age**2 + direct**2 / 2 + noise
    assert "proxy" in mm.screen(table, "y").discoveries
    result = mm.screen(table, "y", fdr=0.01, **option)
    assert result.discoveries == ["direct"]
    assert f"given {result.given}" in str(result)


def test_groups_count_as_few_rows_whether_named_or_recognised():
    rng = np.random.default_rng(7)
    patient = rng.permutation(800) % 40
    table = pd.DataFrame(rng.normal(size=(40, 60))[patient] + rng.normal(size=(800, 60))).add_prefix("c")
    table = table.assign(patient_id=[f"p{i}" for i in patient], ill=patient % 2)
    table["c0"] += 3 * table["ill"]
    named, recognised = mm.screen(table, "ill", groups="patient_id"), mm.screen(table, "ill")
    assert (named.rows, recognised.rows) == ("groups", "groups")
    assert named.discoveries == recognised.discoveries == ["c0"]
    assert len(mm.screen(table, "ill", rows="independent").discoveries) > 10


def test_time_puts_a_series_in_order():
    rng = np.random.default_rng(8)
    walks, order = rng.normal(size=(300, 20)).cumsum(axis=0), rng.permutation(300)
    shuffled = mm.screen(walks[order], 0, time=order)
    np.testing.assert_allclose(pvalues(shuffled), pvalues(mm.screen(walks, 0)), rtol=1e-4)


def test_real_files():
    penguins = mm.screen(pd.read_csv(data_file("penguins.csv")), "species")
    assert penguins.rows == "independent"
    assert set(penguins.columns) - set(penguins.discoveries) == {"sex", "year"}
    days = mm.screen(pd.read_csv(data_file("day.csv")), "cnt")
    assert days.rows == "series"
    assert {"temp", "weathersit"} <= set(days.discoveries)
    wines = [
        pd.read_csv(data_file(f"winequality-{c}.csv"), sep=";").assign(colour=c) for c in ("red", "white")
    ]
    assert "chlorides" in mm.screen(pd.concat(wines), "colour").discoveries


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        ("height", {}, "no column 'height'"),
        ("flat", {}, "only one value of flat"),
        ("empty", {}, "0 rows"),
        ([1, 2, 3], {}, "3 labels for 600 rows"),
        (["y", "line"], {}, "one column"),
        ("y", {"fdr": 1.5}, "fdr"),
        ("y", {"columns": ["y"]}, "No column is left"),
    ],
)
def test_bad_input(table, target, options, words):
    with pytest.raises(InputError, match=words):
        mm.screen(table, target, **options)
