"""How code outside the engine spreads work: a function of pages of a range, of items, or of rows.

Results come in order and pages are cut by count alone, so nothing depends on the threads. Work is in the
units of `costs.py`.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from meanmap.data.sample import Sample
from meanmap.engine.cluster import uses_dask
from meanmap.engine.paging import Page, Sums, map_pages, page_rows, sum_pages
from meanmap.engine.threads import Result, Task, run, run_in_turn, thread_count
from meanmap.engine.tiles import stripes
from meanmap.primitives.arrays import Ints


def over_pages(
    function: Callable[[slice], Result], count: int, size: int, work: float = 0.0, *, loops: bool = False
) -> Iterator[Result]:
    """`function` of nearly equal slices of at most `size` out of `count` rows, columns or draws.

    They run on threads if the `work` of all together repays that. With no work given, each runs in this
    thread when its result is asked for. Set `loops` if `function` computes kernels.
    """
    pages = stripes(count, max(1, size))
    return run(function, pages, work, loops=loops) if work else map(function, pages)


def over_items(
    function: Callable[[Task], Result], items: Sequence[Task], work: float, data: Sequence[Sample] = ()
) -> Iterator[Result]:
    """`function` of each item, where each is a job of its own on some `data`, such as a whole test.

    Many items share the threads. A few, or those that Dask computes, run in turn, each on all threads.
    """
    if len(items) < 2 * thread_count() or uses_dask(data):
        return run_in_turn(function, items)
    return run(function, items, work)


def over_jobs(jobs: Sequence[Callable[[], Result]], work: float) -> list[Result]:
    """The results of a few different jobs, each on a thread of its own if their `work` repays that."""
    return list(run(lambda job: job(), jobs, work))


def over_rows(
    function: Callable[..., Result],
    samples: Sequence[Sample],
    row_work: float,
    *beside: Any,
    rows: slice | Ints | None = None,
    most: int | None = None,
) -> Iterator[Result]:
    """`function(page, *parts)` for pages of paired `samples`, whether in memory, in files or on Dask.

    A page lists the same rows of each sample, at `most` so many, and the parts are those rows of each array
    `beside` them. `rows` restricts the pass. If it is a matrix, a page takes some of its columns, flattened.
    """
    pages, count = _pages(samples, beside, rows, most)
    return map_pages(lambda page, parts: function(page, *parts), samples, pages, count * row_work)


def sum_rows(
    function: Callable[..., Sums],
    samples: Sequence[Sample],
    row_work: float,
    *beside: Any,
    rows: slice | Ints | None = None,
    most: int | None = None,
) -> Sums:
    """The sum of `over_rows`, for a `function` that returns a list of things that can be added."""
    pages, count = _pages(samples, beside, rows, most)
    return sum_pages(lambda page, parts: function(page, *parts), samples, pages, count * row_work)


def _pages(
    samples: Sequence[Sample], beside: Sequence[Any], rows: slice | Ints | None, most: int | None
) -> tuple[list[Page], int]:
    """The pages, and the number of rows in them all."""
    rows = slice(None) if rows is None else rows
    count = len(range(len(samples[0]))[rows]) if isinstance(rows, slice) else rows.size
    size = min(page_rows(count, sum(sample.width for sample in samples)), most or count or 1)
    cuts: list[slice | Ints]
    if isinstance(rows, slice):
        cuts = [*stripes(count, size, rows.start or 0)]
    else:
        length = rows.shape[-1]
        cuts = [rows[..., cut].ravel() for cut in stripes(length, max(1, size * length // max(count, 1)))]
    return [(cut, [None if each is None else each[cut] for each in beside]) for cut in cuts], count
