"""Running pure tasks on threads, in a way that reports progress and stops at once on Ctrl-C."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numpy as np

from meanmap.engine.costs import COMPILED_WORK, THREADED_WORK
from meanmap.errors import InputError, check_count, option
from meanmap.primitives.arrays import without_autocast
from meanmap.primitives.blas import single_threaded_blas
from meanmap.primitives.loops import compiled_loops

Task = TypeVar("Task")
Result = TypeVar("Result")
Progress: TypeAlias = Callable[[], AbstractContextManager[Callable[[float], None]]]
"""Opens a display for one long job, and yields the function that takes the share done."""

_BATCH_WORK = 2e7
_PATIENCE = 1.0
"""Seconds before a job shows its progress."""

_workers: ContextVar[int] = ContextVar("workers", default=-1)
_in_task: ContextVar[bool] = ContextVar("in_task", default=False)
_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def using_workers(workers: int | None = None) -> Iterator[None]:
    """The settings of one call: this many threads and no others (-1 is one a core), and full precision.

    Without a number, that of the enclosing call holds.
    """
    workers = _workers.get() if workers is None else workers
    check_count("workers", workers, -1)
    if workers == 0:
        name = option("workers").removesuffix("=")
        raise InputError(f"{name} must be a number of threads, or -1 for all cores, not 0.")
    with setting(_workers, workers), single_threaded_blas(), without_autocast():
        yield


def showing_progress(progress: Progress) -> AbstractContextManager[None]:
    return setting(_progress, progress)


def thread_count() -> int:
    if _workers.get() > 0:
        return _workers.get()
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def in_task() -> bool:
    """Whether this is part of a job that has already been spread."""
    return _in_task.get()


def run(
    function: Callable[[Task], Result], tasks: Sequence[Task], work: float, *, loops: bool = True
) -> Iterator[Result]:
    """Yield `function(task)` for each task, in order, so that sums do not depend on the threads.

    `work` is that of all tasks together. Without `loops`, they have no use for compiled code.
    """
    _keep_freed_tiles()
    compiled = loops and work >= COMPILED_WORK
    threads = min(thread_count(), len(tasks)) if work >= THREADED_WORK else 1
    # Handing a task to a thread takes as long as a small tile, so tasks travel in batches.
    size = max(1, int(len(tasks) * min(_BATCH_WORK / max(work, 1), 1 / (4 * max(threads, 1)))))
    batches = [tasks[start : start + size] for start in range(0, len(tasks), size)]

    def run_batch(batch: Sequence[Task]) -> list[Result]:
        with compiled_loops(compiled), setting(_workers, 1), setting(_in_task, True), single_threaded_blas():
            return [function(task) for task in batch]

    results = map(run_batch, batches) if threads <= 1 else _threaded(run_batch, batches, threads)
    with single_threaded_blas():  # also between batches, so that the limit is set only once
        for batch in _watched(results, len(batches)):
            yield from batch


@cache
def _keep_freed_tiles() -> None:
    """Once glibc has freed a block this large, it reuses smaller ones instead of faulting in new pages."""
    np.empty(2**24, np.uint8)


def run_in_turn(function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """`run` in the calling thread, for tasks that spread over the cores by themselves."""
    return _watched(map(function, tasks), len(tasks))


def _threaded(function: Callable[[Task], Result], tasks: Sequence[Task], threads: int) -> Iterator[Result]:
    # A pool for each job: one that outlived it would be dead in a forked child.
    executor = ThreadPoolExecutor(threads, "meanmap")
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            pending.append(executor.submit(function, task))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        executor.shutdown(wait=not pending, cancel_futures=True)


def _watched(results: Iterator[Result], count: int) -> Iterator[Result]:
    progress, start, done = _progress.get(), time.monotonic(), 0
    for done, result in enumerate(results, 1):
        yield result
        if progress and done < count and time.monotonic() - start > _PATIENCE:
            break
    with progress() if progress and done < count else nullcontext(lambda share: None) as show:
        for more, result in enumerate(results, done + 1):
            show(more / count)
            yield result
