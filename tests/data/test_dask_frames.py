"""A Dask frame gives the rows that it computes to, in one order on every pass."""

import datetime

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import meanmap as mm
from meanmap.data.convert import as_sample
from meanmap.errors import InputError


@pytest.fixture
def halves():
    rng = np.random.default_rng(0)
    a = rng.normal(size=1200)
    left = pd.DataFrame({"key": np.arange(1200), "a": a})
    return left, pd.DataFrame({"key": np.arange(1200), "b": a + rng.normal(size=1200)}).sample(
        frac=1, random_state=0
    )


MIXINGS = {
    "merge": lambda left, right: left.merge(right, on="key"),
    "shuffle": lambda left, right: left.merge(right, on="key").shuffle("b", shuffle_method="disk"),
    "index": lambda left, right: left.merge(right, on="key").assign(k=lambda t: t.key % 7).set_index("k"),
}


@pytest.mark.parametrize("mixing", MIXINGS)
def test_columns_of_a_shuffled_frame_stay_paired(halves, mixing):
    frame = MIXINGS[mixing](*(dd.from_pandas(half, npartitions=4) for half in halves))
    pairs = np.hstack([as_sample(frame["a"]).host, as_sample(frame[["b"]]).host])
    expected = halves[0].merge(halves[1], on="key")[["a", "b"]].to_numpy()
    assert_array_equal(np.unique(pairs, axis=0), np.unique(expected, axis=0))
    assert mm.hsic(frame["a"], frame["b"], normalize=True) == pytest.approx(
        mm.hsic(*expected.T, normalize=True)
    )


def test_a_partition_that_changes_is_an_error(halves):
    rng = np.random.default_rng(0)
    frame = dd.from_pandas(halves[0], npartitions=2)
    with pytest.raises(InputError, match="changed while it was being read"):
        as_sample(frame.map_partitions(lambda part: part.iloc[rng.permutation(len(part))], meta=frame._meta))


def test_dates_periods_and_units_are_as_in_pandas(tmp_path):
    frame = pd.DataFrame(
        {
            "day": [datetime.date(2024, 1, 1 + k % 28) for k in range(60)],
            "month": pd.period_range("2020-01", periods=60, freq="M"),
            "mass": [f"{k / 4} kg" for k in range(60)],
            "version": ["1.1", "1.10", None] * 20,
        }
    )
    frame.to_parquet(tmp_path / "t.parquet")
    sample, expected = (
        as_sample(dd.read_parquet(tmp_path / "t.parquet").repartition(npartitions=3)),
        as_sample(frame),
    )
    assert (sample.kinds, sample.units) == ({0: "date", 1: "date", 3: "text"}, {2: "kg"})
    assert_array_equal(sample.host, expected.host)


def test_a_stray_word_is_named_by_its_row():
    cells = [str(k % 40 / 4) for k in range(400)]
    cells[333] = "oops"
    with pytest.raises(InputError, match="'oops' in row 333"):
        as_sample(dd.from_pandas(pd.DataFrame({"a": cells}), npartitions=4))
