import copy
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import meanmap as mm

FORMAT_1 = Path(__file__).with_name("format-1.sqlite")


def readings(first, days, shift=0.0):
    """Made without random numbers, whose streams a later NumPy may change."""
    row = np.arange(20 * first, 20 * (first + days))
    noise = (row**3 * 7919 % 10007) / 10007
    return {
        "day": np.datetime64("2024-01-01") + row // 20,
        "level": noise + shift,
        "count": row**5 % 10009 % 7,
        "site": np.where(row**3 % 10037 % 3, "north", "south"),
    }


@pytest.fixture
def path(tmp_path):
    return shutil.copy(FORMAT_1, tmp_path / "a state?.db")


def test_the_first_format_gives_what_it_gave(path):
    """It learnt days 0 to 29, and took 30 to 39, with 34 and 35 shifted, and 3 rows of day 40."""
    monitor = mm.Monitor.load(path)
    history = monitor.history
    assert [step.alarm for step in history] == [False] * 4 + [True] * 5 + [False]
    assert (history.waiting, history[5].score) == (3, pytest.approx(38.071, rel=1e-3))
    assert (history.alarms[0].since, history.alarms[0].effect) == (5, pytest.approx(2.328, rel=1e-3))
    later = monitor.update({name: cells[3:] for name, cells in readings(40, 2).items()})
    assert [(step.rows, step.score) for step in later] == [
        (20, pytest.approx(each, abs=0.01)) for each in (0.185, 0.218)
    ]
    shifted = monitor.update(readings(42, 1, 0.5))
    assert shifted[0].score == pytest.approx(11.62, rel=0.01)
    assert (str(shifted.alarms[0].time), list(shifted.alarms[0].columns)) == (
        "2024-02-12 00:00:00",
        ["level"],
    )


def test_saving_changes_nothing(path, tmp_path):
    monitor = mm.Monitor.load(path)
    stored = copy.deepcopy(monitor)
    for rows in (readings(41, 2), readings(43, 2, 1.0), {"day": readings(45, 1)["day"]}, readings(46, 9)):
        stored.save(tmp_path / "other.db")
        stored = mm.Monitor.load(tmp_path / "other.db")
        assert stored.update(rows).to_dict() == monitor.update(rows).to_dict()
    assert stored.history.alarms == monitor.history.alarms
    np.testing.assert_allclose(stored.history.matrix, monitor.history.matrix, rtol=1e-6)


def test_saving_loses_no_steps_of_another(path):
    first, second = mm.Monitor.load(path), mm.Monitor.load(path)
    first.update(readings(41, 2))
    first.save(path)
    first.save(path)
    with pytest.raises(mm.InputError, match="would lose its steps"):
        second.save(path)
    assert len(mm.Monitor.load(path).history) == len(first.history)
    second.save(path, overwrite=True)
    assert len(mm.Monitor.load(path).history) == len(second.history)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 2", "format 2, from a newer meanmap"),
        ("PRAGMA application_id = 0", "not a monitor's file"),
        ("UPDATE parts SET data = zeroblob(length(data)) WHERE name = 'model'", "damaged"),
        ("UPDATE steps SET columns = x'00'", "damaged"),
        ("UPDATE alarms SET record = '{}'", "damaged"),
        ("DELETE FROM alarms", "damaged"),
        ("DROP TABLE steps", "damaged"),
    ],
)
def test_a_newer_or_altered_file(path, statement, message):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)
    with pytest.raises(mm.InputError, match=message):
        mm.Monitor.load(path)


def test_other_files_are_neither_read_nor_replaced(path, tmp_path):
    monitor, other = mm.Monitor.load(path), tmp_path / "other"
    for content in (b"a,b\n1,2\n", FORMAT_1.read_bytes()[:20_000]):
        other.write_bytes(content)
        for use in (mm.Monitor.load, monitor.save):
            with pytest.raises(mm.InputError, match="damaged"):
                use(other)
        assert other.read_bytes() == content
    with pytest.raises(mm.InputError, match="no monitor file"):
        mm.Monitor.load(tmp_path / "absent")
    with pytest.raises(mm.InputError, match="Cannot write"):
        monitor.save(tmp_path / "absent" / "state")
