import copy
import datetime
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from benchmarks.changes import autoregression
from benchmarks.monitor import STREAMS, first_alarms, shuffled_weeks
from meanmap.inference.monitor.model import window_statistics
from meanmap.inference.monitor.tail import Tail
from tests.shared import needs_shared


def orders(first, days, seed=0, rows=100):
    rng, count = np.random.default_rng([seed, first]), days * rows
    return pd.DataFrame(
        {
            "day": np.datetime64("2024-01-01") + np.arange(first, first + days).repeat(rows),
            "price": rng.normal(50, 10, count),
            "size": rng.lognormal(size=count),
            "plan": rng.choice(["free", "paid"], count),
        }
    )


@pytest.fixture(scope="module")
def learnt():
    return mm.Monitor(orders(0, 70), "day", run_length=10_000)


@pytest.fixture
def daily(learnt):
    return copy.deepcopy(learnt)


def test_a_lasting_change_is_one_alarm_that_closes_when_it_passes(daily, tmp_path):
    assert not daily.update(orders(70, 10)).alarm
    status = daily.update(orders(80, 30).eval("price = price + 10"))
    (alarm,) = status.alarms
    assert status.alarm
    assert (alarm.step, alarm.since, alarm.time) == (11, 11, datetime.datetime(2024, 3, 21))
    assert list(alarm.columns) == ["price"]
    assert alarm.effect == pytest.approx(1, abs=0.3)
    assert "price changed, since 2024-03-21" in str(status)
    later = daily.update(orders(110, 20))
    assert (later.alarm, later.alarms) == (False, ())
    assert daily.history.alarms == (alarm,)
    assert daily.to_frame()["alarm"].tolist()[9:41] == [False] + [True] * 31
    json.dumps(daily.to_dict(), allow_nan=False)
    daily.report(tmp_path / "page.html")
    assert "price" in (tmp_path / "page.html").read_text("utf-8")


def test_reset_keeps_the_history(daily):
    assert daily.update(orders(70, 3).assign(plan="trial")).alarms[0].columns["plan"].level == "trial"
    daily.reset()
    assert not daily.update(orders(73, 1)).alarm
    assert [step.alarm for step in daily.history] == [True, True, True, False]


@pytest.mark.parametrize(
    ("spoil", "column"),
    [
        (lambda rows: rows.drop(columns="size"), "size"),
        (lambda rows: rows.drop(columns="day"), "day"),
        (lambda rows: rows.assign(price="n/a today"), "price"),
        (lambda rows: rows.assign(plan=1.5), "plan"),
        (lambda rows: rows.assign(size=rows["day"]), "size"),
    ],
)
def test_a_column_that_vanishes_or_changes_type(daily, spoil, column):
    (alarm,) = daily.update(spoil(orders(70, 1))).alarms
    assert list(alarm.columns) == [column]
    again = daily.update(spoil(orders(71, 1)))
    assert (again.alarm, again.alarms) == (True, ())
    assert not daily.update(orders(72, 1)).alarm


def test_a_day_may_come_in_pieces(daily):
    whole, rows = copy.deepcopy(daily), orders(70, 3)
    assert len(whole.update(rows)) == 3
    first = daily.update(rows[:10])
    assert (len(first), first.waiting) == (0, 10)
    assert "10 rows wait" in str(first)
    for piece in (rows[10:100], rows[100:170], rows[170:170], rows[170:250], rows[250:]):
        daily.update(piece)
    np.testing.assert_allclose(daily.history.matrix, whole.history.matrix, atol=1e-4)


def test_updates_of_any_length_agree():
    rng = np.random.default_rng(0)
    x = autoregression(rng, 0.8, 1600, 2)
    x[1300:1400, 1] *= 3
    whole = mm.Monitor(x[:1000], every=3, run_length=100)
    single, pieces = copy.deepcopy(whole), copy.deepcopy(whole)
    assert whole.update(x[1000:]).alarms
    for row in x[1000:]:
        single.update(row)
    for piece in np.split(x[1000:], np.sort(rng.integers(600, size=20))):
        pieces.update(piece)
    for other in (single, pieces):
        np.testing.assert_allclose(other.history.matrix, whole.history.matrix, atol=1e-3)
        assert [each.since for each in other.history.alarms] == [each.since for each in whole.history.alarms]


def test_tolerance():
    monitor = mm.Monitor(orders(0, 70), "day", run_length=100, tolerance={"price": 0.5, None: 0.2})
    small = monitor.update(orders(70, 30).eval("price = price + 3"))
    assert small[-1].score > 1
    assert not small.alarms
    assert monitor.update(orders(100, 3).eval("price = price + 10")).alarms[0].since > 28
    assert not monitor.update(orders(103, 15).eval("price = price + 3")).alarm


def test_one_odd_row_is_no_alarm(daily):
    rows = orders(70, 1)
    rows.loc[0, ["price", "size", "plan"]] = 1e12, np.nan, "typo"
    assert not daily.update(rows).alarm


def test_a_failed_update_takes_nothing(daily, monkeypatch):
    expected = copy.deepcopy(daily).update(orders(70, 2)).matrix
    with monkeypatch.context() as patch:
        patch.setattr("meanmap.inference.monitor.alarms.checks_by_column", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            daily.update(orders(70, 2).assign(price=0.0))
    np.testing.assert_array_equal(daily.update(orders(70, 2)).matrix, expected)


@pytest.mark.parametrize("kind", ["normal", "mixed", "ar0.9"])
def test_the_run_length(kind):
    counts = []
    for seed in range(2):
        data = STREAMS[kind](np.random.default_rng(seed), 4000)
        counts.append(first_alarms(mm.Monitor(data[:1000], every=5, run_length=20), data[1000:], 5, 20))
    steps, alarms = np.sum(counts, axis=0)
    assert 0.7 < steps / alarms / 20 < 2.2


def test_memory_does_not_grow():
    rng = np.random.default_rng(0)
    monitor, sizes = mm.Monitor(rng.normal(size=200), every=1, run_length=10**6), []
    for _ in range(2):
        monitor.update(rng.normal(size=12_000))
        sizes.append(len(pickle.dumps(copy.deepcopy(monitor))))
    assert sizes[1] < 1.02 * sizes[0]
    assert (len(monitor.history), monitor.history[-1].step) == (10_000, 24_000)


@needs_shared
def test_a_unit_error_in_one_carriers_flights():
    reference, stream = shuffled_weeks(np.random.default_rng(0))
    days = stream[stream["date"] < stream["date"].min() + pd.Timedelta(days=2)]
    broken = days.assign(distance=days["distance"] * np.where(days["carrier"] == "UA", 1.609, 1))
    (alarm,) = mm.Monitor(reference, "date").update(broken).alarms
    assert next(iter(alarm.columns)) == "distance"


def test_windows_are_standardised_means(learnt):
    features = learnt._model.features
    scores = np.random.default_rng(0).normal(size=(40, features.width)).astype(np.float32)
    ends, lengths = np.array([40, 17, 9]), np.array([32, 4, 1])
    squares = np.array(
        [n * scores[end - n : end].mean(axis=0) ** 2 for end, n in zip(ends, lengths, strict=True)]
    )
    many = features.combine(squares.T.repeat(20, axis=1))[:, ::20]
    np.testing.assert_allclose(window_statistics(features, scores, ends, lengths), many, rtol=1e-3, atol=1e-4)


def test_a_tail_keeps_the_latest_and_spares_its_past():
    tail, tails = Tail.of(np.zeros(0), 5), []
    for piece in np.split(np.arange(40.0), [1, 2, 9, 10, 11, 12, 30, 33]):
        tails.append((tail := tail.extended(piece), piece[-1]))
    for tail, last in tails:
        assert tail.rows.tolist() == list(range(int(last) + 1))[-5:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"every": "1y"}, "makes 1 steps of 1y"),
        ({"run_length": 1}, "at least 2"),
        ({"tolerance": -1}, "tolerance"),
        ({"tolerance": {"cost": 1}}, "'cost', which is not watched"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(mm.InputError, match=message):
        mm.Monitor(orders(0, 5), **options)
