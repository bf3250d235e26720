import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import meanmap as mm
from meanmap.data.convert import as_sample, as_samples, check_rows
from meanmap.data.missing import complete_rows, refuse_missing
from meanmap.data.pooling import pool
from meanmap.errors import InputError, InputTypeError

LIBRARIES = [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table]


@pytest.mark.parametrize(
    "dtype",
    [bool, np.uint8, np.int8, np.int64, np.uint64, np.float16, np.float32, np.longdouble, ">f8", object],
)
def test_any_type_of_number_becomes_float64(dtype):
    sample = as_sample(np.array([[0, 1], [1, 0], [1, 1]]).astype(dtype))
    assert sample.values.dtype == np.float64
    assert sample.values.tolist() == [[0, 1], [1, 0], [1, 1]]
    assert not sample.levels


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ([1, 2.5, None], [[1], [2.5], [np.nan]]),
        (range(2), [[0], [1]]),
        (iter([(1, 2), (3, 4)]), [[1, 2], [3, 4]]),
        ([Decimal("0.5"), 2], [[0.5], [2]]),
        (np.arange(8).reshape(2, 2, 2), [[0, 1, 2, 3], [4, 5, 6, 7]]),
        (np.array([1 + 2j, 3j]), [[1, 2], [0, 3]]),
        (np.ma.masked_equal([1, 9, 2], 9), [[1], [np.nan], [2]]),
        (np.array([1, "NaT"], "timedelta64[m]"), [[60], [np.nan]]),
        (np.array(["1970-01-02", "NaT"], "datetime64[D]"), [[86400], [np.nan]]),
        ([datetime.time(1, 30), None], [[5400], [np.nan]]),
        (pd.Series([1, None], dtype="Int64"), [[1], [np.nan]]),
        (pd.Series([True, None], dtype="boolean"), [[1], [np.nan]]),
        (pl.Series([1.0, None, np.nan]), [[1], [np.nan], [np.nan]]),
        (pa.chunked_array([[1], [None]]), [[1], [np.nan]]),
        (pl.Series([2**70, None], dtype=pl.Int128), [[2.0**70], [np.nan]]),
        (pa.array([1_500_000_001, None], pa.time64("ns")), [[1.5], [np.nan]]),
        (pd.DataFrame({"z": [1 + 2j, 3j]}), [[1, 2], [0, 3]]),
        ({"v": np.eye(2), "w": [[1, 2], None]}, [[1, 0, 1, 2], [0, 1, np.nan, np.nan]]),
        (pa.array([1.5, None]), [[1.5], [np.nan]]),
        (pd.Series(pd.to_datetime(["1970-01-01 02:00+01:00"])), [[3600]]),
    ],
)
def test_rows_of_every_kind(data, expected):
    assert_array_equal(as_sample(data).values, expected)


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_library_gives_the_same_sample(library):
    day = datetime.datetime(1970, 1, 2)
    table = {
        "n": [1, None, 3],
        "fruit": ["plum", None, "fig"],
        "day": [day, day, None],
        "ok": [True, False, None],
    }
    sample = as_sample(library(table))
    assert sample.names == tuple(table)
    assert sample.kinds == {1: "text", 2: "date"}
    assert sample.levels[1].tolist() == ["fig", "plum"]
    assert_array_equal(sample.values, [[1, 1, 86400, 1], [np.nan, np.nan, 86400, 0], [3, 0, np.nan, np.nan]])


def test_numbers_beside_text_in_rows_stay_numbers():
    rows = [[1.5, "fig"], [2.5, "plum"]]
    for data in (rows, np.array(rows)):
        assert as_sample(data).cells().tolist() == rows


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("word", ["oops", "<0.5", "#DIV/0!"])
def test_a_stray_word_among_numbers_is_named(library, word):
    cells = [f"{0.1 * i:.1f}" for i in range(300)]
    cells[201] = word
    with pytest.raises(InputError, match=rf"'price' of y .*{word!r} in row 201.*categorical"):
        as_sample(library({"price": cells}), "y")


@pytest.mark.parametrize(
    "cells", [[1.5, "NA", 2.5, "oops"], ["0", "1"] * 50 + ["oops"], ["1.5", "2.5", "3.5"] + ["oops"] * 9]
)
def test_other_stray_words(cells):
    with pytest.raises(InputError, match="'oops'"):
        as_sample(pd.DataFrame({"a": cells}))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "n/a", " 2 "], [1.5, np.nan, 2]),
        (["1,5", "1.234,5"], [1.5, 1234.5]),
        (["$1,234.50", "(3.5)", "−2"], [1234.5, -3.5, -2]),
        (["12.5%", "50%"], [0.125, 0.5]),
        (["39.1 mm", "40 mm"], [39.1, 40]),
        ([1.5, "NA", "2"], [1.5, np.nan, 2]),
    ],
)
def test_numbers_stored_as_text_are_numbers(cells, expected):
    assert_array_equal(as_sample(cells).values[:, 0], expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1", "2", "3+"] * 10,
        ["1", "2", "3"] * 10,
        [f"{i:05}" for i in range(100)],
        ["4", "f", "r"] * 10,
        ["36 months", "60 months"] * 10,
        ["18-25", "26-35", "65+"] * 10,
    ],
)
def test_labels_that_look_like_numbers_stay_labels(cells):
    assert as_sample(cells).column(0).tolist() == cells


def test_a_declared_category_may_hold_anything():
    sample = as_sample(
        pd.DataFrame({"a": ["1.5", "2.5", "3.5", "oops"], "b": [3, 1, 3, 2]}, dtype="category")
    )
    assert sample.kinds == {0: "category", 1: "category"}
    assert sample.column(1).tolist() == [3, 1, 3, 2]


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ([], InputError, "no rows"),
        (pd.DataFrame({"a": []}), InputError, "no rows"),
        (np.empty((3, 0)), InputError, "no columns"),
        ({"a": [1, 2], "b": [0, -np.inf]}, InputError, "infinite value in column 'b', row 1"),
        ({"a": [1, 2], "b": [1]}, InputError, "'a' has 2, 'b' has 1"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), InputError, "share a name"),
        (["1,234", "5,678"], InputError, "decimals or thousands"),
        ([1, 10**400], InputError, "infinite value in column 0, row 1"),
        ("table.csv", InputTypeError, "not str"),
        (3.0, InputTypeError, "not float"),
    ],
)
def test_bad_data_is_named(data, error, message):
    with pytest.raises(error, match=message):
        as_sample(data)


@pytest.mark.parametrize("codes", [pd.Categorical([7, 3, 7]), pa.array([7, 3, 7]).dictionary_encode()])
def test_coded_integers_are_categories(codes):
    assert as_sample(codes).kinds == as_sample({"a": codes}).kinds == {0: "category"}
    assert as_sample(codes).column(0).tolist() == [7, 3, 7]


def test_a_batch_of_arrow_is_matched_by_name():
    batches = [pa.record_batch({"a": [1], "b": [2]}), pa.record_batch({"b": [4], "a": [3]})]
    assert pool(as_samples(batches)).values.tolist() == [[1, 2], [3, 4]]


def test_a_column_of_vectors_is_chosen_by_its_name():
    sample = as_sample(pl.DataFrame({"v": [[1, 2], [3, 4]], "n": [5, 6]}))
    assert (sample.select(["v"]).names, sample.drop(["v"]).names) == (("v[0]", "v[1]"), ("n",))


def test_chains_of_draws_get_a_note_that_names_their_shape():
    x, y = np.random.default_rng(0).normal(size=(2, 4, 50, 2))
    assert any("shape (4, 50, 2)" in note for note in mm.mmd_test(x, y, rng=0).notes)
    assert not as_sample(x.transpose(1, 0, 2)).notes


def test_too_few_rows_are_told_the_minimum():
    with pytest.raises(InputError, match="x has 1 row, but a test needs at least 2"):
        check_rows(as_sample([1.0]), 2, "a test")


def test_missing_values_are_found():
    x, y = as_sample({"a": [1, 2, 3], "b": ["u", None, "v"]}), as_sample([1, 2, np.nan], "y")
    assert complete_rows([x, y]).tolist() == [0]
    with pytest.raises(InputError, match="x has a missing value in column 'b', row 1"):
        refuse_missing(x)
