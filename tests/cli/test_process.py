"""What only a real process shows."""

import errno
import io
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

COMMAND = [sys.executable, "-m", "meanmap"]


def test_a_small_job_loads_no_heavy_library(tmp_path, tables):
    line = [sys.executable, "-X", "importtime", "-m", "meanmap", "compare", "a.csv", "-"]
    done = subprocess.run(line, cwd=tmp_path, input=(tmp_path / "b.csv").read_bytes(), capture_output=True)
    loaded = {row.rpartition("|")[2].strip() for row in done.stderr.decode().splitlines()}
    assert b"a.csv and standard input differ" in done.stdout
    assert "duckdb" in loaded
    assert not loaded & {"numba", "pandas", "scipy.stats", "matplotlib", "torch", "dask"}


def test_an_ascii_terminal_is_no_fault(tmp_path, tables):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [*COMMAND, "compare", "a.csv", "b.csv"], cwd=tmp_path, env=environment, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_long_work_shows_a_bar_and_stops_on_ctrl_c(tmp_path):
    for name, rows in zip("ab", np.random.default_rng(0).normal(size=(2, 150_000, 2)), strict=True):
        np.save(tmp_path / name, rows)
    terminal, stderr = os.openpty()
    line = [*COMMAND, "compare", "a.npy", "b.npy", "--approximation", "none", "--workers", "2"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        line, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=stderr
    ) as process:
        os.close(stderr)
        try:
            shown = b""
            while b"Working" not in shown:
                shown += os.read(terminal, 4096)
            process.send_signal(signal.SIGINT)
            while b"Interrupted" not in shown:
                shown += os.read(terminal, 4096)
            assert process.wait() == 130
            assert process.stdout.read() == b""
        finally:
            process.kill()
            os.close(terminal)
    assert b"Traceback" not in shown
    assert b"\x1b[?25h" in shown, "the cursor is shown again"


class Failing(io.TextIOWrapper):
    """Standard output that takes nothing."""

    def write(self, _):
        raise self.error


@pytest.mark.parametrize(("error", "status"), [(errno.EPIPE, 0), (errno.ENOSPC, 2)])
def test_a_closed_pipe_keeps_the_status_and_a_full_disk_does_not(meanmap, tables, monkeypatch, error, status):
    with Failing(open("out", "wb")) as stream, monkeypatch.context() as patch:
        stream.error = OSError(error, os.strerror(error))
        patch.setattr(sys, "stdout", stream)
        outcome = meanmap("gate a.csv a.csv --tolerance 5")
    assert (outcome.status, "standard output" in outcome.err) == (status, status == 2)


def test_a_report_whose_name_is_too_long_is_bad_input(meanmap, tables):
    assert meanmap(f"compare a.csv b.csv --report {'r' * 300}.html").status == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_sigterm_leaves_no_copy_of_the_data(tmp_path, tables):
    (scratch := tmp_path / "scratch").mkdir()
    line, environment = [*COMMAND, "compare", "a.csv", "-"], os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(line, cwd=tmp_path, env=environment, stdin=subprocess.PIPE) as process:
        while process.poll() is None and not list(scratch.glob("*/*/input")):
            time.sleep(0.02)
        process.terminate()
        assert process.wait() == 143
    assert not list(scratch.iterdir())
