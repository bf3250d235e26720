"""The same seed gives the same result wherever the rows live, and however they are cut."""

import json
import os
import pickle
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker

import meanmap as mm
from meanmap import cli
from meanmap.data.chunks import sample as chunks
from meanmap.data.convert import as_sample
from meanmap.engine import cluster, paging
from meanmap.engine.centred import row_sums
from meanmap.engine.sums import apply_gram
from meanmap.errors import InputError, InputTypeError
from meanmap.kernels import Custom, Delta, Energy, Gaussian, Laplace, Linear, Periodic, Sinc

FEATURES = {"approximation": "nystrom", "rank": 16, "n_resamples": 199, "rng": 3}


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "HELD_CELLS", 0)
    monkeypatch.setattr(chunks, "HELD_ROWS", 2048)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 5000)
    monkeypatch.setattr(paging, "_WAVE_CELLS", 20_000)


@pytest.fixture
def never_loaded(monkeypatch):
    """Forbids loading so many rows, other than a column of labels."""
    load = chunks.Chunks.__array__

    def forbid(rows):
        def checked(self, *args, **kwargs):
            assert self.width == 1 or len(self) < rows
            return load(self, *args, **kwargs)

        monkeypatch.setattr(chunks.Chunks, "__array__", checked)

    return forbid


def normal(n, seed=0):
    return np.random.default_rng(seed).normal(size=(2, n, 3))


def frame(n):
    rng = np.random.default_rng(1)
    columns = dict(zip("abcd", rng.normal(size=(4, n)), strict=True))
    columns["a"][rng.random(n) < 0.05] = np.nan
    return pd.DataFrame(columns).assign(
        kind=np.sort(rng.choice(list("pqr"), n)), side=rng.choice(["l", "r"], n)
    )


def assert_same(found, expected):
    assert found.pvalue == expected.pvalue
    assert found.notes == expected.notes
    assert found.statistic == pytest.approx(expected.statistic, rel=1e-9)
    np.testing.assert_allclose(found.null_distribution, expected.null_distribution, rtol=1e-5, atol=1e-12)


def assert_same_columns(found, expected):
    """The order and the p-values exactly, and the figures to rounding, as for the statistic."""
    assert [(name, c.pvalue) for name, c in found.items()] == [
        (name, c.pvalue) for name, c in expected.items()
    ]
    for name, column in expected.items():
        for field, value in vars(column).items():
            figures = all(
                isinstance(each, float) for each in (value if isinstance(value, tuple) else [value])
            )
            assert getattr(found[name], field) == (pytest.approx(value, rel=1e-9) if figures else value)


@pytest.mark.parametrize("scattered", [False, True])
def test_pages_get_their_own_rows_in_order(small_chunks, tmp_path, scattered):
    rows = normal(9000)[0]
    np.save(tmp_path / "x.npy", rows)
    cuts = [slice(start, start + 250) for start in range(0, 9000, 250)]
    shuffled = np.random.default_rng(0).permutation(9000)
    pages = [(shuffled[cut] if scattered else cut, k) for k, cut in enumerate(cuts)]
    for data in (np.load(tmp_path / "x.npy", mmap_mode="r"), da.from_array(rows, (1111, 2))):
        found = paging.map_pages(lambda page, k: (k, page[0].host), [as_sample(data)], pages, 1e7)
        for (own, k), (extra, values) in zip(pages, found, strict=True):
            assert extra == k
            np.testing.assert_array_equal(values, rows[own])


@pytest.mark.parametrize("test", [mm.mmd_test, mm.hsic_test])
@pytest.mark.parametrize("kernel", [None, Gaussian()], ids=["default", "gaussian"])
def test_results_on_chunks_match_numpy(small_chunks, never_loaded, tmp_path, test, kernel):
    x, y = normal(40_003)
    never_loaded(len(x))
    expected = test(x, y, kernel=kernel, **FEATURES)
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r"), y
    lazy = da.from_array(x, (7001, 2)), da.from_array(y, ((0, 1, 30_002, 10_000), 3))
    found = test(*(mapped if kernel else lazy), kernel=kernel, **FEATURES)
    assert_same(found, expected)
    assert found.confidence_interval() == expected.confidence_interval()
    at = (x[:5],) if test is mm.mmd_test else (x[:5], y[:5])
    np.testing.assert_allclose(found.witness(*at), expected.witness(*at), rtol=1e-6)
    never_loaded(np.inf)  # columns are described from up to four million cells
    assert_same_columns(found.columns, expected.columns)


@pytest.mark.parametrize("options", [{}, {"nan_policy": "omit", "strata": "kind"}], ids=["plain", "strata"])
def test_tables_in_files_and_dask_frames_match_pandas(small_chunks, never_loaded, tmp_path, options):
    table = frame(12_000)
    never_loaded(10_000)
    table.to_parquet(tmp_path / "t.parquet")
    expected = mm.compare(table, "side", **FEATURES, **options)
    for data in (tmp_path / "t.parquet", dd.from_pandas(table, npartitions=5)):
        found = mm.compare(data, "side", **FEATURES, **options)
        assert_same(found, expected)
    never_loaded(np.inf)
    assert_same_columns(pickle.loads(pickle.dumps(found)).columns, expected.columns)


def test_dask_frames_of_every_column_type():
    table = frame(600).assign(
        when=pd.date_range("2024-01-01", periods=600),
        grade=pd.Categorical([3] * 300 + [1, 2] * 150),
        flag=pd.array([True, False, None] * 200),
        numeral=["1.5"] * 300 + ["NA"] * 300,
        note=[None] * 599 + ["late"],
    )
    lazy = dd.from_pandas(table, npartitions=6)
    for found, expected in ((lazy[lazy.kind != "q"], table[table.kind != "q"]), (lazy.kind, table.kind)):
        found, expected = as_sample(found), as_sample(expected)
        assert (found.names, found.kinds, found.named) == (expected.names, expected.kinds, expected.named)
        for j in range(expected.width):
            np.testing.assert_array_equal(found.column(j), expected.column(j))


def test_dask_input_that_is_empty_infinite_or_holds_lists():
    x = da.from_array(normal(100)[0], 30)
    assert len(as_sample(x[x[:, 0] > 0])) == (normal(100)[0][:, 0] > 0).sum()
    with pytest.raises(InputError, match="no rows"):
        as_sample(x[x[:, 0] > 9])
    with pytest.raises(InputError, match="infinite value in column 0, row 100"):
        as_sample(da.concatenate([x, da.full((1, 3), np.inf)]))
    with dask.config.set({"dataframe.convert-string": False}), pytest.raises(InputTypeError, match="lists"):
        as_sample(dd.from_pandas(pd.DataFrame({"a": [[1], [2, 3]]}), npartitions=1))


@pytest.mark.parametrize("estimator", [mm.mmd2, mm.hsic])
def test_estimators_on_features_stay_in_chunks(small_chunks, never_loaded, estimator):
    x, y = normal(40_000)
    never_loaded(len(x))
    found = estimator(da.from_array(x, 9000), da.from_array(y, 7000), approximation="nystrom", rank=16)
    assert found == pytest.approx(estimator(x, y, approximation="nystrom", rank=16), rel=1e-9)


@pytest.mark.parametrize("kernel", [Periodic(), Sinc(), Linear() + Energy(), Laplace().on(0) * Delta().on(1)])
def test_no_kernel_loads_the_rows(small_chunks, never_loaded, kernel):
    x, y = normal(9000).round(1)
    never_loaded(len(x))
    found = mm.mmd_test(da.from_array(x, 4000), y, kernel=kernel, **FEATURES)
    assert_same(found, mm.mmd_test(x, y, kernel=kernel, **FEATURES))


def test_a_sample_that_is_nearly_all_one_row(small_chunks, never_loaded):
    x = np.zeros((9000, 2))
    never_loaded(len(x))
    x[[5, 8000]] = [[3, 4], [6, 8]]
    assert Gaussian().fit(da.from_array(x, 2000)).bandwidth == 5


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(**settings, scheduler_kwargs={"dashboard": False}, silence_logs=50) as local,
        Client(local, set_as_default=False) as own,
    ):
        yield own


@pytest.fixture
def on_cluster(client):
    with dask.config.set(scheduler=client):
        yield client


def watched(folder, fatal=False):
    """A kernel that writes down the rows it is given on a worker, and may stop there to be killed."""

    def kernel(a, b):
        try:
            get_worker()
        except ValueError:
            pass
        else:
            with Path(folder, f"{os.getpid()}.rows").open("a") as log:
                print(len(a), file=log)
            if fatal and not Path(folder, "killed").exists():
                Path(folder, f"{os.getpid()}.waiting").touch()
                while not Path(folder, "killed").exists():
                    time.sleep(0.01)
        return np.exp(-((a[:, None] - b) ** 2).sum(axis=2) / 4)

    return kernel


@pytest.mark.parametrize("test", [mm.mmd_test, mm.hsic_test])
def test_a_cluster_matches_numpy(on_cluster, test):
    x, y = normal(6000)
    for rows, options in ((6000, FEATURES), (1500, {"approximation": None, "rng": 3})):
        lazy = da.from_array(x[:rows], (700, 2)), da.from_array(y[:rows], 1100)
        assert_same(test(*lazy, **options), test(x[:rows], y[:rows], **options))


@pytest.mark.parametrize("function", [mm.mmd2, mm.hsic, mm.mmd_test, mm.hsic_test])
def test_workers_run_the_full_statistic(on_cluster, tmp_path, function):
    x, y = normal(1200)
    options = {"kernel": watched(tmp_path), "rng": 0}
    expected = function(x, y, **options)
    assert not list(tmp_path.glob("*.rows"))
    found = function(da.from_array(x, 500), y, **options)
    assert getattr(found, "statistic", found) == pytest.approx(getattr(expected, "statistic", expected))
    assert list(tmp_path.glob("*.rows"))


@pytest.mark.parametrize("test", [mm.mmd_test, mm.hsic_test])
@pytest.mark.parametrize("approximation", [None, "nystrom"])
def test_no_task_holds_a_whole_sample(monkeypatch, test, approximation):
    """Counts what is bound to a task, in a closure too, and the results of other tasks that it takes."""
    x, y = np.random.default_rng(0).normal(size=(2, 6400 if approximation is None else 30_000, 40))
    sizes, make = [], cluster.task

    def measured(function, *inputs):
        def counted(*given):
            sizes.append(len(cloudpickle.dumps((function, given))))
            return function(*given)

        return make(counted, *inputs)

    monkeypatch.setattr(cluster, "task", measured)
    monkeypatch.setattr(paging, "task", measured)
    test(da.from_array(x, 1000), da.from_array(y, 900), kernel=Gaussian(), approximation=approximation, rng=0)
    assert len(sizes) >= 8
    assert max(sizes) < x.nbytes / 2


def test_no_task_is_sent_more_than_a_third_of_the_stripes():
    pairs = [(i, j) for i in range(20) for j in range(i, 20)]
    found = dict(cluster.run_bands(lambda parts, pair: (pair, len(parts)), range(20), pairs, 1.0))
    assert sorted(found) == pairs
    assert max(found.values()) <= 20 / 3


def test_the_command_streams_files_to_a_scheduler(small_chunks, client, tmp_path, capsys):
    frame(9000).to_csv(path := str(tmp_path / "t.csv"), index=False)

    def answer(*arguments):
        with pytest.raises(SystemExit) as stop:
            cli.run(
                [*arguments, "--approximation", "nystrom", "--rank", "16", "--resamples", "199", "--json"]
            )
        assert not stop.value.code
        return json.loads(capsys.readouterr().out)

    depend = ["depend", path, "--x", "a,b", "--y", "c,kind", "--strata", "side"]
    for command in (["compare", path, "--by", "side"], depend):
        before = client.run(lambda dask_worker: dask_worker.state.executed_count)
        assert answer(*command, "--scheduler", client.scheduler.address) == answer(*command)
        assert client.run(lambda dask_worker: dask_worker.state.executed_count) != before


def test_a_scheduler_that_does_not_answer(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"), cluster.connected(address):
            pass


def test_a_scheduler_without_workers(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.5)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=0, silence_logs=50, **settings) as empty:
        with pytest.raises(InputError, match="has no workers"), cluster.connected(empty.scheduler_address):
            pass
        with Client(empty), pytest.warns(UserWarning, match="has no workers"), cluster.near(da.ones(4)):
            pass


def test_a_scheduler_without_the_package(on_cluster, monkeypatch):
    monkeypatch.setattr(cluster, "_PACKAGE", "a_package_that_is_nowhere")
    with pytest.raises(InputError, match="not installed on the scheduler"):
        mm.mmd2(da.ones(9), da.zeros(9))
    with pytest.raises(InputError, match="not installed"), cluster.connected(on_cluster.scheduler.address):
        pass


def test_overlapping_jobs_leave_dasks_settings_as_they_were():
    key, inside = "distributed.admin.large-graph-warning-threshold", threading.Event()
    before, first_done, second_inside = dask.config.get(key), threading.Event(), threading.Event()

    def job(entered, awaited):
        def build(wave):
            entered.set()
            assert awaited.wait(30)
            return [cluster.task(int)]

        return list(cluster.run_waves(build, [0], 1))

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(job, inside, second_inside)
        assert inside.wait(30)
        second = pool.submit(job, second_inside, first_done)
        assert first.result() == [0]
        first_done.set()
        assert second.result() == [0]
    assert dask.config.get(key) == before


def test_every_pass_over_pairs_runs_on_dask(on_cluster, tmp_path):
    points = Custom(watched(tmp_path)).points(as_sample(normal(60)[0]))
    for reduction in (partial(apply_gram, points, points), partial(row_sums, points, squares=True)):
        expected = reduction(np.arange(60.0))
        with cluster.near(da.ones(4)):
            np.testing.assert_allclose(reduction(np.arange(60.0)), expected)
        assert [log.unlink() for log in tmp_path.glob("*.rows")]


def test_a_worker_killed_in_the_middle_changes_nothing(on_cluster, tmp_path):
    x, y = normal(6000)
    own = set(on_cluster.run(os.getpid).values())
    finished = threading.Event()

    def kill_one():
        while not finished.wait(0.01):
            if waiting := own & {int(file.stem) for file in tmp_path.glob("*.waiting")}:
                os.kill(waiting.pop(), signal.SIGKILL)
                return (tmp_path / "killed").touch()

    threading.Thread(target=kill_one).start()
    options = {"kernel": watched(tmp_path, fatal=True), **FEATURES}
    try:
        found = mm.mmd_test(da.from_array(x, 700), da.from_array(y, 1100), **options)
    finally:
        finished.set()
    assert (tmp_path / "killed").exists()
    assert_same(found, mm.mmd_test(x, y, **options))
