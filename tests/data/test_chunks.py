"""A sample in chunks answers as the same rows in memory do."""

import pickle
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from meanmap.data.chunks import sample as chunks
from meanmap.data.chunks.sample import Chunks
from meanmap.data.convert import as_sample
from meanmap.data.files import stream
from meanmap.data.files.options import FileOptions
from meanmap.data.files.reader import read_file
from meanmap.data.missing import complete_rows, refuse_missing
from meanmap.data.pooling import pool
from meanmap.data.roles import unfit_columns
from meanmap.data.subsample import subsample
from meanmap.data.summaries import evenly
from meanmap.errors import InputError
from meanmap.rows.labels import label_codes


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "HELD_CELLS", 0)
    monkeypatch.setattr(chunks, "HELD_ROWS", 50)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 3000)
    monkeypatch.setattr(stream, "GLANCE_ROWS", 500)


def in_chunks(sample):
    return replace(sample, values=Chunks.of(sample.host, sample.width))


def table(n, seed=0, fruit=("fig", "kiwi", "plum")):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "fruit": rng.choice([*fruit, None], n),
            "count": rng.poisson(3, n),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=n), "D"),
        }
    )


def assert_same(chunked, loaded):
    assert chunked.chunked
    assert not loaded.chunked
    assert (chunked.names, chunked.kinds) == (loaded.names, loaded.kinds)
    assert chunked.resolution == loaded.resolution
    assert {j: list(own) for j, own in chunked.levels.items()} == {
        j: list(own) for j, own in loaded.levels.items()
    }
    np.testing.assert_array_equal(chunked.extremes, loaded.extremes)
    np.testing.assert_array_equal(chunked.gaps, loaded.gaps)
    np.testing.assert_array_equal(chunked.content_keys, loaded.content_keys)
    np.testing.assert_array_equal(chunked.host, loaded.host)


@pytest.mark.parametrize("seed", range(10))
def test_any_chain_of_indexing_matches_numpy(small_chunks, seed):
    rng = np.random.default_rng(seed)
    plain = rng.normal(size=(4000, 5))
    lazy = Chunks.of(plain, 5)
    while isinstance(lazy, Chunks):
        n, width = plain.shape
        start, stop = np.sort(rng.integers(n + 50, size=2)).tolist()
        for index in (slice(0), slice(start, stop), slice(-7, None), slice(None, None, -3), -1, np.arange(0)):
            np.testing.assert_array_equal(lazy[index], plain[index])
        scattered = rng.integers(n, size=300)
        np.testing.assert_array_equal(lazy[scattered], plain[scattered])
        np.testing.assert_array_equal(lazy.summary.low, plain.min(axis=0))
        index = [
            slice(n // 9, n - 3),
            np.sort(rng.integers(n, size=n // 2)),
            np.s_[:, rng.permutation(width)],
        ]
        index = index[rng.integers(3)]
        lazy, plain = lazy[index], plain[index]
    np.testing.assert_array_equal(lazy, plain)


@pytest.mark.parametrize("ties", [False, True])
def test_the_subsample_of_many_rows_is_that_of_a_full_sort(small_chunks, ties):
    rows = np.random.default_rng(0).normal(size=(70_000, 2))
    sample = as_sample(rows.round() if ties else rows)
    expected = sample.host[np.argsort(sample.content_keys)[evenly(len(sample), 4096)]]
    for each in (sample, in_chunks(sample), sample.take(np.arange(len(sample))[::-1])):
        np.testing.assert_array_equal(subsample(each, 4096).host, expected)
        np.testing.assert_array_equal(subsample(each, 100).host, expected[evenly(4096, 100)])
        assert each.repeats == len(sample) - len(np.unique(sample.host, axis=0))


def test_pooling_codes_levels_over_their_union(small_chunks):
    x, y = as_sample(table(2000)), as_sample(table(900, 1, ("kiwi", "sloe")).iloc[:, ::-1])
    assert_same(pool([in_chunks(x), in_chunks(y)]), pool([x, y]))
    assert_same(pool([x, in_chunks(y)]), pool([x, y]))


@pytest.mark.parametrize("other", [pd.Categorical([1, 2, 7] * 100), ["1", "2", "7"] * 100])
def test_pooling_numbers_with_levels_that_spell_them(small_chunks, other):
    x, y = as_sample(pd.DataFrame({"a": [2.0, 3.0, np.nan] * 100})), as_sample(pd.DataFrame({"a": other}))
    assert_same(pool([in_chunks(x), in_chunks(y)]), pool([x, y]))


def test_missing_values_are_found_in_any_chunk(small_chunks):
    rows = np.ones((5000, 3))
    rows[[3777, 4999], [2, 0]] = np.nan
    sample = in_chunks(as_sample(rows))
    with pytest.raises(InputError, match="column 2, row 3777"):
        refuse_missing(sample)
    np.testing.assert_array_equal(complete_rows([sample]), np.delete(np.arange(5000), [3777, 4999]))


def test_a_memory_map_stays_on_disk(small_chunks, tmp_path):
    rows = np.random.default_rng(0).normal(size=(2000, 2, 3)).astype(np.float32)
    np.save(tmp_path / "x.npy", rows)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r+")
    assert_same(as_sample(mapped), as_sample(rows))
    assert not as_sample(mapped[:40]).chunked
    assert not as_sample(mapped.copy()).chunked
    mapped[1500, 1, 1] = np.inf
    with pytest.raises(InputError, match="column 4, row 1500"):
        as_sample(mapped)


def saved(frame, path):
    {".csv": frame.to_csv, ".parquet": frame.to_parquet}[path.suffix](path, index=False)
    return path


def read_whole(path, monkeypatch, options=None):
    with monkeypatch.context() as patch:
        patch.setattr(chunks, "HELD_ROWS", 10**9)
        return read_file(path, options)


@pytest.mark.parametrize("name", ["t[1].csv", "t[1].parquet"])
def test_a_file_means_the_same_in_chunks(small_chunks, monkeypatch, tmp_path, name):
    frame = table(4000).assign(
        # Each of these would be misread if a chunk were judged on its own.
        continent=["NA"] * 2000 + ["EU", "AS"] * 1000,
        children=["1", "2"] * 1500 + ["3+"] * 1000,
        late=[None] * 3990 + ["yes"] * 10,
        price=[f"${1000 + k:,}.50" for k in range(4000)],
        wind=np.arange(4000) % 360,
        file_row_number=np.arange(4000)[::-1],
    )
    path, options = saved(frame, tmp_path / name), FileOptions(angles=("wind",), missing=("count=0",))
    assert_same(read_file(path, options), read_whole(path, monkeypatch, options))


def test_vectors_spread_over_columns_and_ragged_lists_are_loaded(small_chunks, monkeypatch, tmp_path):
    vectors = list(np.random.default_rng(0).normal(size=(3000, 4)).astype(np.float32))
    path = saved(pd.DataFrame({"v": vectors, "k": ["a", "b"] * 1500}), tmp_path / "v.parquet")
    assert_same(read_file(path), read_whole(path, monkeypatch))
    path = saved(pd.DataFrame({"v": [*vectors, vectors[0][:2]]}), tmp_path / "r.parquet")
    assert read_file(path).kinds == {0: "object"}


def test_long_row_groups_keep_their_order_and_types(small_chunks, monkeypatch, tmp_path):
    frame = table(20_000).astype({"size": np.float32}).assign(v=[[k, 0.5] for k in range(20_000)])
    path = saved(frame, tmp_path / "t.parquet")
    assert_same(read_file(path), read_whole(path, monkeypatch))


def test_errors_name_the_row_in_the_file(small_chunks, tmp_path):
    words = [str(k % 50 / 4) for k in range(4000)]
    words[3500] = "oops"
    with pytest.raises(InputError, match="'oops' in row 3500"):
        read_file(saved(pd.DataFrame({"a": words, "b": 1}), tmp_path / "few.csv"))
    words = [str(k / 4) for k in range(4000)]
    words[3500] = "oops"
    with pytest.raises(InputError, match="'oops' in row 3500"):
        read_file(saved(pd.DataFrame({"a": words, "b": 1}), tmp_path / "many.csv"))
    with pytest.raises(InputError, match="infinite value in column 'a', row 3999"):
        read_file(saved(pd.DataFrame({"a": [0.5] * 3999 + [np.inf]}), tmp_path / "inf.parquet"))


def test_identifiers_keep_no_levels_and_are_left_out(small_chunks, tmp_path):
    frame = table(3000).assign(who=[f"u{k % 1000}" for k in range(3000)]).drop(columns="day")
    sample = read_file(saved(frame, tmp_path / "t.parquet"))
    assert list(sample.levels) == [1]
    assert unfit_columns([sample]) == {"who": "an identifier"}
    other = tmp_path / "t.parquet"
    assert "who" not in mm.mmd_test(other, frame[:40], n_resamples=9, rng=0).columns
    assert label_codes(sample.select(["who"]), "groups").max() == 999


def test_a_file_is_decoded_once_and_may_then_change(small_chunks, tmp_path):
    path = tmp_path / "t.parquet"
    duckdb.execute("COPY (SELECT sin(range) AS a, cos(range) AS b FROM range(5000)) TO $p", {"p": str(path)})
    sample = as_sample(path, "y")
    path.unlink()
    assert (sample.chunked, sample.label) == (True, "y")
    np.testing.assert_allclose(pickle.loads(pickle.dumps(sample)).host[:, 0], np.sin(np.arange(5000)))
