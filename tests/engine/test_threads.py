import threading
from contextlib import contextmanager

import pytest

from meanmap.engine import threads
from meanmap.engine.threads import run, run_in_turn, showing_progress, thread_count, using_workers


@pytest.mark.parametrize("workers", [1, 3])
def test_results_come_in_order_and_tasks_start_no_threads_of_their_own(workers):
    with using_workers(workers):
        results = list(run(lambda task: (task, thread_count()), range(50), 1e9, loops=False))
    assert results == [(task, 1) for task in range(50)]


def test_one_worker_is_the_calling_thread():
    with using_workers(1):
        assert set(run(lambda _: threading.get_ident(), range(9), 1e9, loops=False)) == {
            threading.get_ident()
        }


def test_an_error_stops_the_remaining_tasks():
    started = []

    def fail(task):
        started.append(task)
        raise KeyError(task)

    with using_workers(2), pytest.raises(KeyError):
        list(run(fail, range(1000), 1e12, loops=False))
    assert len(started) < 10


def test_a_long_job_reports_its_progress(monkeypatch):
    shares = []

    @contextmanager
    def display():
        yield shares.append

    with showing_progress(display):
        assert list(run_in_turn(abs, range(4))) == [0, 1, 2, 3]
        assert not shares
        monkeypatch.setattr(threads, "_PATIENCE", -1)
        assert list(run_in_turn(abs, range(4))) == [0, 1, 2, 3]
    assert shares == [0.5, 0.75, 1]
