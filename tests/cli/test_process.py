"""What only a real process shows."""

import os
import signal
import subprocess
import sys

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
