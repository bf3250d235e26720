"""One table gives one sample, in whichever format or library it comes."""

import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from meanmap.data.convert import as_sample

WORDS = ["fig", "Low ", " plum", "a, b", 'say "hi"', "two\nlines", "é", "x;y", "#tag", "it's", "Na"]
MOMENTS = st.integers(0, 2 * 10**9).map(
    lambda s: datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=s)
)
MEASURES = st.integers(-(10**8), 10**8).map(lambda k: k / 1000)
CELLS = {
    "whole": st.integers(-(10**12), 10**12),
    "real": MEASURES | st.floats(-1e30, 1e30).map(lambda value: float(f"{value:.12g}")),
    "truth": st.booleans(),
    "word": st.sampled_from(WORDS),
    "mass": MEASURES.map("{:.2f} kg".format),
    "price": MEASURES.map("${:,.2f}".format),
    "day": MOMENTS.map(datetime.datetime.date),
    "moment": MOMENTS,
    "written": MOMENTS.map("{:%d %b %Y %H:%M}".format),
    "clock": MOMENTS.map(datetime.datetime.time),
    "took": st.integers(0, 10**6).map(lambda seconds: datetime.timedelta(seconds=seconds)),
}


@st.composite
def tables(draw):
    rows, names = (
        draw(st.integers(4, 9)),
        draw(st.lists(st.sampled_from(list(CELLS)), min_size=2, unique=True)),
    )
    table = {name: draw(st.lists(CELLS[name], min_size=rows, max_size=rows)) for name in names}
    for name in draw(st.sets(st.sampled_from(names))):
        table[name][draw(st.integers(1, rows - 1))] = None
    # A column of numbers shows where the header ends, and leaves no row empty.
    return table | {"n": [k + 0.5 for k in range(rows)]}


def forms(table, folder):
    arrow, objects = pa.table(table), pd.DataFrame(table, dtype=object)
    yield from {"pandas": arrow.to_pandas(), "objects": objects, "polars": pl.DataFrame(table)}.items()
    yield from {"arrow": arrow, "batch": arrow.to_batches()[0]}.items()
    records = "".join(json.dumps(row, default=str) + "\n" for row in arrow.to_pylist())
    writers = {
        "csv": lambda path: objects.to_csv(path, index=False),
        "tsv": lambda path: arrow.to_pandas().to_csv(path, index=False, sep="\t"),
        "jsonl": lambda path: path.write_text(records),
        "arrow.parquet": lambda path: pq.write_table(arrow, path),
        "polars.parquet": lambda path: pl.DataFrame(table).write_parquet(path),
        "xlsx": lambda path: write_sheet(table, path),
    }
    for name, write in writers.items():
        write(path := folder / f"table.{name}")
        yield name, path


def write_sheet(table, path):
    import openpyxl

    book = openpyxl.Workbook()
    for row in (list(table), *zip(*table.values(), strict=True)):
        book.active.append(row)
    book.save(path)


@settings(
    max_examples=12,
    phases=[Phase.generate],
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(tables())
def test_every_form_gives_the_same_sample(tmp_path, table):
    expected = as_sample(table)
    assert set(expected.levels) == {j for j, name in enumerate(table) if name == "word"}
    for form, data in forms(table, tmp_path):
        sample = as_sample(data)
        assert (sample.names, sample.kinds, sample.units) == (
            expected.names,
            expected.kinds,
            expected.units,
        ), form
        assert all(sample.levels[j].tolist() == levels.tolist() for j, levels in expected.levels.items()), (
            form
        )
        assert_allclose(sample.values, expected.values, rtol=1e-15, err_msg=form)


@pytest.mark.parametrize(
    "frequency", ["M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-WED", "W-THU", "D", "h", "min"]
)
def test_a_period_is_the_date_on_which_it_starts(tmp_path, frequency):
    frame = pd.DataFrame({"period": pd.period_range("2023-11-05", periods=5, freq=frequency), "n": 1})
    frame.to_parquet(tmp_path / "t.parquet")
    expected = as_sample(frame.assign(period=frame["period"].dt.start_time))
    for data in (frame, tmp_path / "t.parquet"):
        assert as_sample(data).kinds == {0: "date"}
        assert as_sample(data).values.tolist() == expected.values.tolist()


def test_a_frame_equals_its_own_parquet_file(tmp_path):
    frame = pd.DataFrame(
        {
            "ns": pd.to_timedelta([1.5, None, 90_000], unit="s"),
            "us": pd.to_timedelta([1.5, None, 90_000], unit="s").as_unit("us"),
            "level": ["Low ", "", None],
            "grade": pd.Categorical(["b ", "a", None]),
            "vector": [np.float32([1, 2]), None, np.float32([3, np.nan])],
        }
    )
    frame.to_parquet(tmp_path / "t.parquet")
    for data in (frame, tmp_path / "t.parquet", pl.read_parquet(tmp_path / "t.parquet"), pa.table(frame)):
        sample = as_sample(data)
        assert sample.names == ("ns", "us", "level", "grade", "vector[0]", "vector[1]")
        assert (sample.kinds, sample.vectors) == ({2: "text", 3: "category"}, {4: "vector", 5: "vector"})
        assert sample.cells()[0].tolist() == [1.5, 1.5, "Low", "b", 1, 2]
        assert np.isnan(sample.values).sum(axis=0).tolist() == [1, 1, 1, 1, 1, 2]
        assert (sample.resolutions > 1e-8).tolist() == [False] * 4 + [True] * 2
