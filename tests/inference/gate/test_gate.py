import json
import pickle
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import meanmap as mm
from benchmarks.gate import awkward
from meanmap.data.convert import as_sample
from meanmap.errors import InputError
from tests.shared import data_file


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def shuffled_columns(table, rng):
    return table.apply(lambda column: rng.permutation(column.to_numpy()))


@pytest.mark.parametrize("keep_order", [False, True])
def test_halves_of_the_white_wines(keep_order, rng):
    wines = pd.read_csv(data_file("winequality-white.csv"), sep=";")
    halves = np.split(rng.permutation(len(wines)), 2)
    reference, new = (wines.iloc[np.sort(half) if keep_order else half] for half in halves)
    assert mm.gate(reference, new, 0.3).verdict == "pass"
    assert mm.gate(reference, new.assign(chlorides=new.chlorides + 0.000001), 0.3).verdict == "pass"
    shuffled = mm.gate(reference, shuffled_columns(new, rng), 0.3)
    assert (shuffled.verdict, shuffled.checks[0].aspect) == ("fail", "relation")
    gappy = mm.gate(reference, new.assign(alcohol=new.alcohol.mask(rng.random(len(new)) < 0.6)), 0.3)
    assert gappy.verdict == "fail"
    assert (gappy.checks[0].columns, gappy.checks[0].aspect) == (("alcohol",), "missing values")


@pytest.mark.parametrize("width", [1, 10, 200])
def test_a_shift_measures_its_size_at_any_width(width, rng):
    x, y = rng.normal(size=(2, 4000, width)) + 2 * rng.normal(size=(2, 4000, 1))
    y[:, 0] += 0.3 * 5**0.5
    result = mm.gate(x, y)
    assert result.change == pytest.approx(0.3, abs=0.07)
    assert (result.checks[0].columns, result.checks[0].aspect) == ((0,), "centre")


def test_many_small_shifts_do_not_add_up(rng):
    x, y = rng.normal(size=(2, 10_000, 50))
    assert mm.gate(x, y + 0.1).verdict == "pass"


def test_a_correlation_is_measured_by_its_angle(rng):
    x, y = rng.normal(size=(2, 50_000, 2))
    y[:, 1] = np.sin(0.4) * y[:, 0] + np.cos(0.4) * y[:, 1]
    (relation, *_) = mm.gate(x, y).checks
    assert relation.change == pytest.approx(0.4, abs=0.025)
    assert relation.values == pytest.approx((0, np.sin(0.4)), abs=0.02)


def related(kind, rng, n=5000):
    a, b, c = rng.normal(size=(3, n))
    site = rng.integers(50, size=n)
    return pd.DataFrame(
        {
            "parabola": {"a": a, "b": a**2 + b / 2},
            "ring": {"a": np.cos(100 * a) + b / 20, "b": np.sin(100 * a) + c / 20},
            "parity": {"a": a, "b": b, "c": abs(c) * np.sign(a * b)},
            "site and number": {"site": [f"s{i}" for i in site], "a": np.sin(site**2) + a / 2},
            "two categories": {"site": [f"s{i}" for i in site], "region": [f"r{i % 4}" for i in site]},
            "gaps": {"a": a, "b": np.where(a > 0.5, np.nan, b)},
        }[kind]
    )


@pytest.mark.parametrize("kind", ["parabola", "ring", "parity", "site and number", "two categories", "gaps"])
def test_a_lost_relation_fails_and_a_kept_one_passes(kind, rng):
    reference, new = related(kind, rng), related(kind, rng)
    assert mm.gate(reference, new, 0.3).verdict == "pass"
    broken = mm.gate(reference, shuffled_columns(new, rng), 0.3)
    assert (broken.verdict, broken.checks[0].aspect) == ("fail", "relation")


@pytest.mark.parametrize("n", [2, 3, 5, 30, 100])
@pytest.mark.parametrize("cells", [[1.0], ["a"], [np.nan, 1.0], ["a", "b"], list(range(1000))])
def test_a_tiny_file_never_passes(n, cells):
    huge, tiny = np.resize(cells, 5000), np.resize(cells, n)
    assert mm.gate(tiny, tiny, rows="independent").verdict == "cannot tell"
    assert mm.gate(huge, tiny, rows="independent").verdict != "pass"


def test_a_small_file_can_fail(rng):
    assert mm.gate(rng.normal(size=(1000, 3)), rng.normal([0, 5, 0], size=(12, 3))).verdict == "fail"
    assert mm.gate(["a"] * 30, ["b"] * 30).verdict == "fail"


def test_a_huge_file_passes_trivial_changes(rng):
    def table(n=100_000):
        twin, rare = rng.normal(size=n), np.arange(n) < 20
        columns = {"tied": rng.integers(3, size=n) * 1.0, "constant": np.full(n, 0.3), "rare": rare * 1.0}
        columns |= {"a": twin, "twin": twin, "flag": rare * 1.0, "zero": np.zeros(n), "five": np.full(n, 5.0)}
        return pd.DataFrame(columns | {"kind": rng.choice(["p", "q"], n)})

    new = table()
    new[["tied", "rare", "five"]] += 0.000001
    new["constant"] = 0.1 + 0.2
    new["twin"] += rng.normal(0, 0.01, len(new))
    new["flag"] = rng.permutation(new["flag"])
    new.loc[7, ["a", "zero"]] = 999_999_999
    new.loc[:9, "kind"], new.loc[:9, "tied"] = "other", np.nan
    result = mm.gate(table(), new)
    assert result.verdict == "pass"
    assert result.change < 0.05


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([2011], [2012]),
        ([0], [1]),
        ([5] * 2000, [6] * 1999 + [1e9]),
        ([0], [0] * 9 + [1]),
        ([1, 2, 3], [2]),
        ([1, 2, 3], [np.nan]),
        (["a", "b"], [None]),
        ([0, 1] * 4 + [100, 101], [0, 1] * 4 + [200, 201]),
        ([1e200, 2e200], [2e200, 3e200]),
        ([1e-200, 2e-200], [2e-200, 3e-200]),
    ],
)
def test_odd_columns_that_did_change(before, after):
    assert mm.gate(np.resize(before, 2000), np.resize(after, 2000), rows="independent").verdict == "fail"


def test_an_outlier_hides_nothing(rng):
    x, y = rng.normal(size=(2, 80, 2))
    x[0, 0] = 999_999_999
    assert mm.gate(x, y + np.array([1.5, 0])).verdict == "fail"


def test_new_categories_count_together_but_a_long_tail_is_no_news(rng):
    def cities(n=20_000):
        return np.char.add("c", rng.zipf(1.4, n).astype(str)).astype(object)

    reference, new = cities(), cities()
    assert not set(new) <= set(reference)
    assert mm.gate(reference, new).verdict == "pass"
    new[::6] = [f"new {i}" for i in range(len(new[::6]))]
    result = mm.gate(reference, new)
    assert result.verdict == "fail"
    assert "in new categories" in str(result)


def test_values_that_never_recur_cannot_pass():
    result = mm.gate([f"a{i}" for i in range(20_000)], [f"b{i}" for i in range(20_000)], rows="independent")
    assert result.verdict == "cannot tell"
    assert "only once" in str(result)


def test_hashed_identifiers_match_those_of_a_small_file(rng):
    large = as_sample({"id": rng.random(3000), "a": rng.normal(size=3000)})
    small = {"id": [f"u{i}" for i in range(3000)], "a": rng.normal(size=3000)}
    assert mm.gate(replace(large, kinds={0: "key"}), small).verdict == "pass"


def test_at_the_tolerance_wrong_verdicts_are_rare(rng):
    verdicts = Counter(
        mm.gate(rng.normal(size=(2000, 2)), rng.normal([0.2, 0], size=(2000, 2))).verdict for _ in range(150)
    )
    assert verdicts["pass"] <= 14  # 5% and 2.5 standard errors
    assert verdicts["fail"] <= 14


@pytest.mark.parametrize("sizes", [(30, 30), (1000, 20)])
def test_few_awkward_rows_do_not_fail_by_chance(sizes, rng):
    verdicts = [mm.gate(*(awkward(rng, n, 0) for n in sizes), 0.05).verdict for _ in range(60)]
    assert verdicts.count("fail") <= 7  # 5% and 2.5 standard errors


def test_copies_widen_the_bounds(rng):
    x, y = rng.normal(size=(2, 500, 2))
    once = mm.gate(x, y)
    copied = [rng.permutation(np.repeat(each, 8, axis=0)) for each in (x, y)]
    assert mm.gate(*copied).rows == "copies"
    assert mm.gate(*copied).high == pytest.approx(once.high, rel=0.2)
    assert mm.gate(*copied, rows="independent").high < 0.75 * once.high


def test_series_widen_the_bounds(rng):
    pairs = lfilter([1], [1, -0.97], rng.normal(size=(40, 2, 2000)))
    results = [mm.gate(x, y, 0.02) for x, y in pairs]
    assert {result.rows for result in results} == {"series"}
    assert sum(result.verdict == "fail" for result in results) <= 4
    assert sum(mm.gate(x, y, 0.02, rows="independent").verdict == "fail" for x, y in pairs) > 15


def test_groups_count_as_one_row_each(rng):
    def table(first):
        who = np.repeat(np.arange(20), 200)
        return pd.DataFrame({"who": who + first, "a": rng.normal(size=20)[who] + rng.normal(0, 0.1, 4000)})

    result = mm.gate(table(0), table(20), groups="who")
    assert (result.verdict, result.rows, list(result.columns)) == ("cannot tell", "groups", ["a"])
    assert result.high > 0.5


@pytest.mark.parametrize(
    ("alter", "reason"),
    [
        (lambda t: t.drop(columns="b"), "reference has column 'b', which new lacks."),
        (lambda t: t.assign(c=1.0), "new has column 'c', which reference lacks."),
        (lambda t: t.assign(b="x"), "Column 'b' holds numbers in reference, but text in new."),
        (lambda t: t.assign(b=pd.Timestamp("2020-01-01")), "holds numbers in reference, but dates in new."),
        (lambda t: t.rename(columns={"a": "p", "b": "q"}), "'a', 'b', which new lacks."),
        (lambda t: t.to_numpy()[:, :1], "new has 1 column, but reference has 2."),
    ],
)
def test_columns_that_no_longer_match_fail(alter, reason, rng):
    table = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"])
    result = mm.gate(table, alter(table))
    assert result.verdict == "fail"
    assert reason in str(result)
    json.dumps(result.to_dict(), allow_nan=False)


def test_columns_are_matched_by_name_and_can_be_chosen(rng):
    table = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"]).assign(id=np.arange(2000))
    new = table[["b", "id", "a"]].assign(id=table.id + 2000)
    assert mm.gate(table, new).verdict == "pass"
    assert "'id'" in mm.gate(table, new).notes[0]
    assert mm.gate(table, new, columns=["a", "id"]).verdict == "fail"
    assert mm.gate(table, new.drop(columns="b"), exclude="b").verdict == "pass"
    assert mm.gate(table, new.drop(columns="b"), columns="a").verdict == "pass"
    assert mm.gate(table, new.drop(columns="b"), columns=["a", "b"]).verdict == "fail"
    with pytest.raises(InputError, match="no column 'z'"):
        mm.gate(table, new, exclude="z")
    with pytest.raises(InputError, match="No column"):
        mm.gate(table, new, columns=[])


def test_the_result_repeats_pickles_and_gives_a_remedy(rng):
    x, y = rng.normal(size=(2, 200, 3))
    result = mm.gate(x, y)
    assert (
        result.to_dict() == mm.gate(x, y, workers=1).to_dict() == pickle.loads(pickle.dumps(result)).to_dict()
    )
    enough = float(str(result).split("pass at a tolerance of ")[1].split(".\n")[0])
    assert (result.verdict, mm.gate(x, y, enough).verdict) == ("cannot tell", "pass")
    assert mm.gate(x[:3], y[:3]).to_dict()["high"] is None
