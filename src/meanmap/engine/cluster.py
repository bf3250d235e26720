"""Running the engine's tasks on Dask's active scheduler instead of on threads."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from importlib.util import find_spec
from itertools import chain, groupby
from typing import Any, TypeAlias

from meanmap.data.chunks.sample import computed, is_dask
from meanmap.data.sample import Sample
from meanmap.engine.threads import Result, Task, run, run_in_turn, setting, thread_count, using_workers
from meanmap.errors import InputError
from meanmap.primitives.heap import reusing_memory
from meanmap.primitives.process import SharedSetting

Pair: TypeAlias = tuple[int, int]

_TASK_WORK, _BAND_STRIPES = 4e8, 24
"""A task takes a pair of bands of stripes: enough to repay sending them, but with results of bounded size."""
_CONNECT_SECONDS = 10
_PACKAGE = "meanmap"

_active: ContextVar[bool] = ContextVar("dask", default=False)


def uses_dask(data: Sequence[Any] = ()) -> bool:
    """Whether it was asked for, or holds some of `data`."""
    return _active.get() or any(each.remote if isinstance(each, Sample) else is_dask(each) for each in data)


def near(*data: Any) -> AbstractContextManager[None]:
    """If Dask holds some of `data`, it also runs the passes over pairs of rows."""
    if _active.get() or not uses_dask(data):
        return nullcontext()
    if client := _client():
        _check_installed(client)
        if not client.nthreads():  # no error, as a cluster that adapts starts workers once it has tasks
            warnings.warn(f"{_no_workers(client)} Waiting for one.", stacklevel=3)
    return setting(_active, True)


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
    with client, setting(_active, True):
        _await_worker(client)
        _check_installed(client)
        yield


def _client() -> Any:
    """The `dask.distributed` client that would compute, if there is one."""
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)  # type: ignore[no-untyped-call]
    return client if hasattr(client, "nthreads") else None


def _no_workers(client: Any) -> str:
    return f"The Dask scheduler at {client.scheduler.address} has no workers."


def _await_worker(client: Any) -> None:
    if client.nthreads():
        return
    try:
        client.submit(int, pure=False).result(_CONNECT_SECONDS)  # a task wakes a cluster that adapts
    except TimeoutError:
        raise InputError(f"{_no_workers(client)} Start one: dask worker {client.scheduler.address}") from None


def _check_installed(client: Any) -> None:
    """The scheduler unpickles our tasks too. What is sent to ask must not itself need this package."""
    found = {"the scheduler": client.run_on_scheduler(find_spec, _PACKAGE), **client.run(find_spec, _PACKAGE)}
    if lacking := [place for place, spec in found.items() if spec is None]:
        raise InputError(
            f"meanmap is not installed on {lacking[0]}. Install it on Dask's scheduler and on every worker."
        )


def _large_graphs() -> AbstractContextManager[Any]:
    """Rows travel inside their tasks, as scattered ones would be lost with the worker that held them."""
    import dask

    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})


_without_graph_warning = SharedSetting(_large_graphs)


def task(function: Callable[..., Any], *inputs: Any) -> Any:
    """`function` of the results of other tasks. Whatever else it needs must be bound to it."""
    from dask.delayed import delayed

    return delayed(function, name="meanmap", pure=False)(*inputs)


def run_on_worker(function: Callable[[Task], Result], tasks: Sequence[Task], work: float) -> list[Result]:
    """Some tasks of a job of so much `work`, with the loops that threads would have used for it."""
    with using_workers(1), reusing_memory:
        return list(run(function, tasks, work))


def run_waves(
    build: Callable[[Sequence[Task]], list[Any]], tasks: Sequence[Task], least: int
) -> Iterator[Any]:
    """The results of the Dask tasks that `build` makes for one wave after another, to bound the memory."""
    client = _client()
    size = max(least, 4 * (sum(client.nthreads().values()) if client else thread_count()))

    def compute(start: int) -> list[Any]:
        with _without_graph_warning:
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
