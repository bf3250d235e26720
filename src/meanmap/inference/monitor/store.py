"""A monitor in one SQLite file. docs/monitor.md describes the format."""

from __future__ import annotations

import json
import os
import secrets
import sqlite3
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from meanmap.errors import InputError
from meanmap.inference.monitor import records
from meanmap.inference.monitor.model import Model
from meanmap.inference.monitor.result import COLUMNS
from meanmap.inference.monitor.state import KEPT_ALARMS, State

FORMAT = 1
_APPLICATION = int.from_bytes(b"mmap")
_WAIT_SECONDS = 600
_TABLES = (
    "parts(name TEXT PRIMARY KEY, data BLOB NOT NULL, checksum INTEGER NOT NULL)",
    "steps(step INTEGER PRIMARY KEY, time REAL, rows INTEGER, score REAL, alarm INTEGER, columns BLOB)",
    "alarms(number INTEGER PRIMARY KEY, record TEXT NOT NULL)",
    "inputs(digest TEXT PRIMARY KEY, source TEXT, rows INTEGER)",
)


class StateFile:
    """An open transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def get(self, name: str) -> bytes:
        row = self.connection.execute("SELECT data, checksum FROM parts WHERE name = ?", [name]).fetchone()
        if row is None or zlib.crc32(row[0]) != row[1]:
            raise sqlite3.DatabaseError(f"its part {name!r} is missing or altered")
        return bytes(row[0])

    def put(self, name: str, data: bytes) -> None:
        self.connection.execute("REPLACE INTO parts VALUES (?, ?, ?)", [name, data, zlib.crc32(data)])

    def read(self) -> tuple[Model, State, str]:
        """And the stamp of this version."""
        execute = self.connection.execute
        try:
            model = records.unpacked(self.get("model"))
            most = State.empty(model).history.most
            steps = execute("SELECT * FROM steps ORDER BY step DESC LIMIT ?", [most]).fetchall()[::-1]
            history = np.empty((len(steps), COLUMNS + len(model.names)))
            for row, (*figures, columns) in zip(history, steps, strict=True):
                row[:COLUMNS], row[COLUMNS:] = figures, np.frombuffer(columns, "<f4")
            alarms = execute(
                "SELECT record FROM alarms ORDER BY number DESC LIMIT ?", [KEPT_ALARMS]
            ).fetchall()
            known = tuple(records.alarm_of(json.loads(record)) for (record,) in alarms[::-1])
            return (
                model,
                records.state_of(self.get("state"), model, history, known),
                self.get("stamp").decode(),
            )
        except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
            raise sqlite3.DatabaseError(str(error)) from error

    def create(self, model: Model) -> None:
        """In place of whatever monitor the file holds."""
        self.connection.execute(f"PRAGMA application_id = {_APPLICATION}")
        self.connection.execute(f"PRAGMA user_version = {FORMAT}")
        for table in _TABLES:
            self.connection.execute(f"DROP TABLE IF EXISTS {table.partition('(')[0]}")
            self.connection.execute(f"CREATE TABLE {table}")
        self.put("model", records.packed(model))
        self.put("command", b"{}")

    def write(self, state: State) -> str:
        """Adds the steps and alarms that are new, and returns a new stamp."""
        connection, history = self.connection, state.history.rows
        last_step, last_alarm = (
            connection.execute(f"SELECT coalesce(max({key}), 0) FROM {table}").fetchone()[0]
            for table, key in (("steps", "step"), ("alarms", "number"))
        )
        # The last step may have been judged again.
        steps = [
            (*row[:COLUMNS].tolist(), row[COLUMNS:].astype("<f4").tobytes())
            for row in history[history[:, 0] >= last_step]
        ]
        connection.executemany("REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?)", steps)
        numbered = enumerate(state.alarms, state.alarm_count - len(state.alarms) + 1)
        alarms = [
            (number, json.dumps(records.alarm_record(alarm)))
            for number, alarm in numbered
            if number > last_alarm
        ]
        connection.executemany("INSERT INTO alarms VALUES (?, ?)", alarms)
        self.put("state", records.packed_state(state))
        self.put("stamp", (stamp := secrets.token_hex(16)).encode())
        return stamp

    def last_input(self, source: str) -> tuple[str, int] | None:
        """The digest and the length of the last table that was taken from `source`."""
        query = "SELECT digest, rows FROM inputs WHERE source = ? ORDER BY rowid DESC LIMIT 1"
        row: tuple[str, int] | None = self.connection.execute(query, [source]).fetchone()
        return row

    def add_input(self, digest: str, source: str, rows: int) -> bool:
        """Whether it is new."""
        query = "INSERT OR IGNORE INTO inputs VALUES (?, ?, ?)"
        return bool(self.connection.execute(query, [digest, source, rows]).rowcount)


@contextmanager
def opened(path: str | os.PathLike[str], *, write: bool = False) -> Iterator[StateFile]:
    """One transaction, which is undone by any exception. A writer waits for the one before it."""
    if not os.path.isfile(path):
        raise InputError(f"There is no monitor file {os.fspath(path)!r}.")
    with _transaction(Path(path), path, write=write) as file:
        application, version = (
            file.connection.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version")
        )
        if application != _APPLICATION:
            raise sqlite3.DatabaseError("it is not marked as one")
        if version > FORMAT:
            raise InputError(
                f"{os.fspath(path)!r} has format {version}, from a newer meanmap. This one reads up to format"
                f" {FORMAT}, so upgrade it."
            )
        yield file


@contextmanager
def created(path: str | os.PathLike[str], model: Model) -> Iterator[StateFile]:
    """A new file, which appears whole or not at all, and never in place of another."""
    check_absent(path)
    target = Path(path)
    draft = target.with_name(f".meanmap-{secrets.token_hex(8)}")
    try:
        draft.touch(0o600, exist_ok=False)  # It holds some of the user's rows.
        with _transaction(draft, path, write=True) as file:
            file.create(model)
            yield file
        # Claiming the name fails if another has, which a rename alone would not.
        target.touch(0o600, exist_ok=False)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)!r}: {error.strerror or error}.") from None
    finally:
        draft.unlink(missing_ok=True)


def check_absent(path: str | os.PathLike[str]) -> None:
    if os.path.lexists(path):
        raise InputError(
            f"{os.fspath(path)!r} exists, and is not overwritten. Name another file, or remove it."
        )


def save(
    path: str | os.PathLike[str], model: Model, state: State, stamps: Collection[str], *, overwrite: bool
) -> str:
    """The monitor descends from the versions with these `stamps`. Returns that of the new one."""
    if not os.path.lexists(path) or (os.path.isfile(path) and not os.path.getsize(path)):
        Path(path).unlink(missing_ok=True)
        with created(path, model) as file:
            return file.write(state)
    with opened(path, write=True) as file:
        if file.get("stamp").decode() not in stamps:
            if not overwrite and file.read()[1].rows:
                raise InputError(
                    f"{os.fspath(path)!r} holds another monitor, or was updated after this one was loaded."
                    " Saving would lose its steps. Load it again, or save with overwrite=True."
                )
            file.create(model)
        return file.write(state)


@contextmanager
def _transaction(path: Path, name: Any, *, write: bool) -> Iterator[StateFile]:
    # Even a reader may have to write, to undo an update that was killed.
    address = f"{path.absolute().as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(address, _WAIT_SECONDS, isolation_level=None, uri=True)) as connection:
            connection.execute("PRAGMA trusted_schema = OFF")
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield StateFile(connection)
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        if isinstance(error, sqlite3.OperationalError) and error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
            raise InputError(f"Cannot use {os.fspath(name)!r}: {error}. Nothing was changed.") from None
        raise InputError(
            f"{os.fspath(name)!r} is damaged, or is not a monitor's file ({error})."
            " Restore a copy, or start anew."
        ) from None
