"""Running the engine's tasks on Dask's active scheduler instead of on threads."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import chain, groupby
from typing import Any, TypeAlias

from meanmap.data.chunks.sample import computed, is_dask
from meanmap.data.sample import Sample
from meanmap.engine.threads import Result, Task, run, run_in_turn, thread_count, using_workers
from meanmap.errors import InputError
from meanmap.primitives.heap import reusing_memory

Pair: TypeAlias = tuple[int, int]

_TASK_WORK, _BAND_STRIPES = 4e8, 24
"""A task takes a pair of bands of stripes: enough to repay sending them, but with results of bounded size."""
_CONNECT_SECONDS = 10

_active: ContextVar[bool] = ContextVar("dask", default=False)


def uses_dask(data: Sequence[Any] = ()) -> bool:
    """Whether it was asked for, or holds some of `data`."""
    return _active.get() or any(each.remote if isinstance(each, Sample) else is_dask(each) for each in data)


def near(*data: Any) -> AbstractContextManager[None]:
    """If Dask holds some of `data`, it also runs the passes over pairs of rows."""
    return _using_dask(uses_dask(data))


@contextmanager
def _using_dask(wanted: bool) -> Iterator[None]:
    token = _active.set(wanted)
    try:
        yield
    finally:
        _active.reset(token)


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Send all passes over the data to the `dask.distributed` scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. In a clone, run: pip install '.[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). Give its address as tcp://HOST:PORT."
        ) from None
    with client, _using_dask(True):
        yield


def task(function: Callable[..., Any], *inputs: Any) -> Any:
    """`function` of the results of other tasks. Whatever else it needs must be bound to it."""
    from dask.delayed import delayed

    return delayed(function, name="meanmap", pure=False)(*inputs)


def run_on_worker(function: Callable[[Task], Result], tasks: Sequence[Task], work: float) -> list[Result]:
    """Some tasks of a job of so much `work`, with the loops that threads would have used for it."""
    with using_workers(1), reusing_memory():
        return list(run(function, tasks, work))


def run_waves(
    build: Callable[[Sequence[Task]], list[Any]], tasks: Sequence[Task], least: int
) -> Iterator[Any]:
    """The results of the Dask tasks that `build` makes for one wave after another, to bound the memory."""
    import dask
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)  # type: ignore[no-untyped-call]
    threads = sum(client.nthreads().values()) if hasattr(client, "nthreads") else thread_count()  # type: ignore[union-attr]
    size = max(least, 4 * threads)

    def compute(start: int) -> list[Any]:
        # Rows travel inside their tasks: scattered ones would be lost with the worker that held them.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return computed(build(tasks[start : start + size]))

    for results in run_in_turn(compute, range(0, len(tasks), size)):
        yield from results


def run_bands(
    step: Callable[[Any, Pair], Result], parts: Sequence[Any], pairs: Sequence[Pair], work: float
) -> Iterator[Result]:
    """`step(parts, pair)` of each pair, in any order. A task is sent just the stripes that it needs."""
    side = max(1, min(_BAND_STRIPES, len(parts) // 6, round((_TASK_WORK * len(pairs) / work) ** 0.5)))

    def bands(pair: Pair) -> Pair:
        return pair[0] // side, pair[1] // side

    def sent(own: list[Pair]) -> Any:
        needed = {i: parts[i] for pair in own for i in pair}
        return task(partial(run_on_worker, partial(step, needed), own, work))

    groups = [list(own) for _, own in groupby(sorted(pairs, key=bands), bands)]
    return chain.from_iterable(run_waves(lambda wave: [*map(sent, wave)], groups, 8))
