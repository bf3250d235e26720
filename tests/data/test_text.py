"""What a column of text is taken to spell."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import meanmap as mm
from meanmap.data.convert import as_labels, as_sample, as_samples
from meanmap.data.pooling import changed_units, pool
from meanmap.errors import StrayWordError

AMOUNTS = np.arange(100) * 37.25 + 0.5


def written(template, amounts=AMOUNTS):
    return {"a": [template.format(amount) for amount in amounts]}


@pytest.mark.parametrize(
    ("template", "unit"),
    [
        ("USD {:.2f}", "USD"),
        ("{:.2f}MB", "MB"),
        ("{:.2f}V", "V"),
        ("Rs.{:,.2f}", "Rs."),
        ("R$ {}", "R$"),
        ("{} m/s²", "m/s2"),
        ("{} L/100km", "L/100km"),
        ("{}°C", "°C"),
        ("₩{}", "₩"),
        ("about {} per cent", "about per cent"),
        ("{:e} Pa", "Pa"),
        ("{}m", "m"),
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_any_constant_text_around_a_number_is_its_unit(template, unit, sign):
    sample = as_sample(written(template, sign * AMOUNTS))
    assert sample.units == {0: unit}
    assert_allclose(sample.values[:, 0], sign * AMOUNTS)


@pytest.mark.parametrize("template", ["JPY {}", "{}MB", "{} days"])
def test_whole_amounts_have_units_too(template):
    assert as_sample(written(template, range(50))).values[:, 0].tolist() == list(range(50))


@pytest.mark.parametrize(
    "template",
    [
        "s{}",
        "store {}",
        "ID-{:04}",
        "{}th",
        "user{}@mail.org",
        "{}.jpg",
        "{:03}A",
        "1.2.{}",
        "<{}",
        "{0}-{0}",
    ],
)
def test_labels_with_a_number_in_them_stay_labels(template):
    assert as_sample(written(template, range(1, 60))).kinds == {0: "text"}


def test_diagnoses_and_versions_stay_labels():
    assert len(as_sample([f"{'EJK'[k % 3]}{10 + k}.{k % 10}" for k in range(60)]).levels[0]) == 60
    assert pool(as_samples([["1.1"] * 9, ["1.10"] * 9])).levels[0].tolist() == ["1.1", "1.10"]
    assert pool(as_samples([["1.5", "2.5"] * 9, [1.5, 3.5]])).values[-3:, 0].tolist() == [2.5, 1.5, 3.5]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["1:32.456", "59.5", "2:00"], [92.456, 59.5, 120]),
        (
            ["0 days 00:08:20", "-1 days +23:59:00", "2 days 01:00:00.5", "2 days"],
            [500, -60, 176_400.5, 172_800],
        ),
        (["1 day, 2:03:04", "26:03:04", "-0:00:30"], [93_784, 93_784, -30]),
        (["8m 20s", "1h2m3.5s", "5m"], [500, 3723.5, 300]),
        (["PT8M20S", "P1DT2H"], [500, 93_600]),
        (["12:30 AM", "1:30 pm", "?"], [1800, 48_600, np.nan]),
    ],
)
def test_durations_are_seconds(cells, seconds):
    assert_allclose(as_sample(cells).values[:, 0], seconds)


@pytest.mark.parametrize(("before", "after"), [("{} kg", "{} lb"), ("${}", "¥{}"), ("{} ms", "{} m")])
def test_a_changed_unit_is_a_difference(before, after):
    x, y = (written(each) | {"b": np.arange(100) % 7} for each in (before, after))
    assert list(changed_units(as_samples([x, y]))) == [0]
    result = mm.mmd_test(x, y, rng=0, rows="independent")
    assert result.verdict == "differ"
    assert any("unit of column 'a' changed" in note for note in result.notes)
    table = pd.concat([pd.DataFrame(x).assign(side=0), pd.DataFrame(y).assign(side=1)])
    assert mm.compare(table, "side", rng=0, rows="independent").verdict == "differ"


def test_bare_numbers_match_any_unit():
    pooled = pool(as_samples([written("{} kg"), {"a": AMOUNTS}, written("{}kg")]))
    assert (pooled.units, pooled.levels, pooled.notes) == ({0: "kg"}, {}, ())


def test_one_cell_in_another_unit_is_named():
    table = written("{} kg")
    table["a"][61] = "80.5 lb"
    with pytest.raises(StrayWordError) as refusal:
        as_sample(table)
    assert (refusal.value.column, refusal.value.row, refusal.value.word) == ("a", 61, "80.5 lb")


def test_text_that_only_one_sample_can_read_is_text_in_both():
    pooled = pool(as_samples([["true", "false"], ["true", "maybe"]]))
    assert pooled.column(0).tolist() == ["true", "false", "true", "maybe"]


def test_dates_keep_their_spelling_as_levels():
    table = {"month": ["2024-01", "2024-02"] * 10, "a": np.arange(20.0) % 3}
    assert as_sample(table).kinds == {0: "date"}
    assert mm.compare(table, "month", ["2024-02", "2024-01"], rng=0).labels == ("2024-02", "2024-01")


def test_an_empty_text_is_missing_beside_gaps():
    assert pool(as_samples([{"a": ["", "u"]}, {"a": [None, "u"]}])).column(0).tolist() == [None, "u"] * 2


def test_a_word_among_numerals_is_no_accident_in_a_column_of_labels(tmp_path):
    doses = ["control", *map(str, range(30))] * 2
    frame = pd.DataFrame({"dose": doses, "a": np.arange(62) / 7})
    frame.to_csv(tmp_path / "t.csv", index=False)
    for table in (frame, frame.to_dict("list"), tmp_path / "t.csv"):
        with pytest.raises(StrayWordError):
            as_sample(table)
        assert as_sample(table, labels=["dose", None]).column(0).tolist() == doses
    assert as_labels(["control", 1, 2, 3], "by").column(0).tolist() == ["control", 1, 2, 3]
