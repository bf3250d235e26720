import numpy as np
import pandas as pd
import pytest

from meanmap.data.convert import as_samples
from meanmap.data.pooling import pool
from meanmap.errors import InputError


def pooled(*data):
    return pool(as_samples(data))


def test_a_series_is_one_column():
    assert pooled(pd.Series(np.zeros(25)), np.ones((30, 1))).values.shape == (55, 1)
    with pytest.raises(InputError, match="1 column against 2"):
        pooled(pd.Series(np.zeros(25)), np.ones((30, 2)))


def test_columns_match_by_name_whatever_the_order_case_and_spacing():
    sample = pooled({"body mass": [1], "pH": [2]}, {" PH": [4], "Body_Mass ": [3]})
    assert sample.names == ("body mass", "pH")
    assert sample.values.tolist() == [[1, 2], [3, 4]]


def test_names_that_differ_only_in_case_are_not_guessed():
    assert pooled({"MM": [1], "mm": [2]}, {"mm": [4], "MM": [3]}).values.tolist() == [[1, 2], [3, 4]]
    with pytest.raises(InputError, match="which y lacks"):
        pooled({"MM": [1], "mm": [2]}, {"Mm": [4], "mM": [3]})


def test_a_missing_or_extra_column_is_named():
    with pytest.raises(InputError, match="x has column 'b', which y lacks"):
        pooled({"a": [1], "b": [2]}, {"a": [1]})
    with pytest.raises(InputError, match="y has column 'c', which x lacks"):
        pooled({"a": [1]}, {"a": [1], "c": [2]})


def test_levels_are_coded_over_their_union():
    sample = pooled(["fig", "kiwi", "plum"], pd.Series(["kiwi", "plum", "sloe", None], dtype="category"))
    assert sample.column(0).tolist() == ["fig", "kiwi", "plum", "kiwi", "plum", "sloe", None]


def test_a_few_numerals_are_numbers_beside_numbers():
    sample = pooled({"a": ["1", "2"]}, {"a": [2.0, 3.5]})
    assert not sample.levels
    assert sample.values[:, 0].tolist() == [1, 2, 2, 3.5]


def test_words_beside_numbers_are_refused_but_not_beside_nothing():
    with pytest.raises(InputError, match="holds text in x"):
        pooled({"a": ["u", "v"]}, {"a": [1, 2]})
    assert pooled({"a": ["1", "2"]}, {"a": [None]}).column(0).tolist() == ["1", "2", None]
