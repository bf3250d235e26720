import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from meanmap.engine.threads import run, using_workers
from meanmap.primitives import blas


def limits():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_overlapping_calls_leave_the_limit_and_the_users_control_of_it():
    if not limits():
        pytest.skip("this BLAS has no limit to set")
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        # Not in a `with` block, during which threadpoolctl would heed this thread alone.
        with ThreadPoolExecutor(1) as passing:
            original = passing.submit(threadpool_limits, 3, "blas").result()
        calls = [(thread, blas.single_threaded_blas()) for thread in (first, second)]
        try:
            for thread, call in calls:
                thread.submit(call.__enter__).result()
            for thread, call in calls:  # the first in is the first out
                assert thread.submit(limits).result() == {1}
                thread.submit(call.__exit__, None, None, None).result()
            assert limits() == {3}
            with threadpool_limits(2, "blas"):
                assert limits() == {2}
        finally:
            with original:
                pass


class LimitForEachThread(threading.local):
    num_threads = 8

    def set_num_threads(self, count):
        self.num_threads = count


def test_a_limit_for_each_thread_is_set_in_the_pool_too(monkeypatch):
    library = LimitForEachThread()
    monkeypatch.setattr(blas, "_libraries", lambda per_thread, _: [library] * per_thread)
    with using_workers(2):
        assert set(run(lambda _: library.num_threads, range(8), 1e9, loops=False)) == {1}
    assert library.num_threads == 8
