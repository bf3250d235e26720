"""One linear pass over rows, a page at a time.

Pages are cut by row number, so a result depends on neither the threads nor how the data is stored.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, islice, pairwise
from typing import Any, TypeAlias

import numpy as np

from meanmap.data.chunks.sample import assembled
from meanmap.data.sample import Sample
from meanmap.engine.cluster import run_on_worker, run_waves, task, uses_dask
from meanmap.engine.threads import Result, run
from meanmap.engine.tiles import runs_within, stripes
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.loops import cell_sums

Page: TypeAlias = tuple[slice | Ints, Any]
"""Row numbers, and whatever else the page's function needs to know about them."""
Sums: TypeAlias = list[Any]
"""Things that can be added, such as arrays."""
PageFunction: TypeAlias = Callable[[list[Sample], Any], Any]
Fold: TypeAlias = Callable[[Iterable[Any]], Any]
Tiles = Callable[[Sample], Iterator[tuple[slice, Floats | list[Floats]]]]
"""Yields the features of one stripe of a page's rows after another, whole or in runs of columns."""

_PAGE_CELLS = 2**19
_MOST_PAGE_CELLS = 2**21
_BATCH_CELLS = 2**22
"""The most that one Dask task holds."""
_LEAST_BATCHES = 16
_WAVE_CELLS = 2**24
"""The most that one pass over a file collects for pages of scattered rows."""


def page_rows(count: int, width: int) -> int:
    """Enough rows to repay setting a page up, in enough pages to keep several threads busy."""
    rows = np.clip(min(count // 8, _PAGE_CELLS // max(width, 1)), 1024, 32768)
    return int(min(rows, max(64, _MOST_PAGE_CELLS // max(width, 1))))


def map_pages(
    function: Callable[[list[Sample], Any], Result],
    samples: Sequence[Sample],
    pages: Sequence[Page],
    work: float,
) -> Iterator[Result]:
    """For each page, in order, `function` of those rows of each sample and of the page's extra."""
    return chain.from_iterable(_batches(function, list, samples, pages, work))


def sum_pages(
    function: Callable[[list[Sample], Any], Sums],
    samples: Sequence[Sample],
    pages: Sequence[Page],
    work: float,
) -> Sums:
    """The sum of `map_pages`. Threads add pages in the same batches as Dask, so even the rounding agrees."""
    return _added(_batches(function, _added, samples, pages, work))


def _batches(
    function: PageFunction, fold: Fold, samples: Sequence[Sample], pages: Sequence[Page], work: float
) -> Iterator[Any]:
    """For one batch of pages after another, `fold` of their results."""
    if not pages:
        return
    cells = max(1, max(_count(rows) for rows, _ in pages) * sum(sample.width for sample in samples))
    size = max(1, min(len(pages) // _LEAST_BATCHES, _BATCH_CELLS // cells))
    batches = [pages[start : start + size] for start in range(0, len(pages), size)]
    if uses_dask(samples):
        # Each wave may compute a collection again, whereas local rows travel inside their tasks.
        least = _LEAST_BATCHES if any(sample.remote for sample in samples) else 4
        yield from run_waves(partial(_batch_tasks, function, fold, samples, work), batches, least)
        return
    if isinstance(pages[0][0], slice) or not any(sample.chunked for sample in samples):
        results = run(partial(_on_page, function, samples), pages, work)
    else:
        results = _in_waves(function, samples, pages, work, max(1, _WAVE_CELLS // cells))
    for batch in batches[:-1]:
        yield fold(islice(results, len(batch)))
    yield fold(results)


def _count(rows: slice | Ints) -> int:
    return rows.stop - rows.start if isinstance(rows, slice) else len(rows)


def _added(parts: Iterable[Sums]) -> Sums:
    return reduce(lambda total, part: [*map(operator.add, total, part)], parts)


def _loaded(sample: Sample, rows: slice | Ints) -> Sample:
    return replace(sample, values=sample.values.gather(rows)) if sample.chunked else sample.take(rows)


def _on_page(function: PageFunction, samples: Sequence[Sample], page: Page) -> Any:
    return function([_loaded(sample, page[0]) for sample in samples], page[1])


def _joined(pages: Sequence[Page]) -> tuple[slice | Ints, list[Page]]:
    """The rows of all `pages`, and the pages as runs of those rows."""
    every = [rows for rows, _ in pages]
    ends = pairwise(np.cumsum([0, *map(_count, every)]).tolist())
    runs: list[Page] = [(slice(*own), extra) for own, (_, extra) in zip(ends, pages, strict=True)]
    cuts = [rows for rows in every if isinstance(rows, slice)]
    if len(cuts) == len(every) and all(a.stop == b.start for a, b in pairwise(cuts)):
        return slice(cuts[0].start, cuts[-1].stop), runs
    return np.concat([np.r_[rows] for rows in every]), runs


def _in_waves(
    function: PageFunction, samples: Sequence[Sample], pages: Sequence[Page], work: float, size: int
) -> Iterator[Any]:
    """One pass over the chunks collects the rows of `size` pages."""
    for start in range(0, len(pages), size):
        rows, runs = _joined(pages[start : start + size])
        # The work of the whole job decides which loops are used.
        yield from run(partial(_on_page, function, [_loaded(sample, rows) for sample in samples]), runs, work)


@dataclass(frozen=True)
class _Batch:
    """The Dask task for some pages. Its inputs are, for each sample, the pieces that hold their rows."""

    function: PageFunction
    fold: Fold
    models: list[Sample]
    """The samples without their rows."""
    orders: list[Ints | None]
    runs: list[Page]
    work: float

    def __call__(self, *pieces: list[Floats]) -> Any:
        samples = [
            replace(model, values=assembled(own, (sum(map(len, own)), model.width), order))
            for model, own, order in zip(self.models, pieces, self.orders, strict=True)
        ]
        return self.fold(run_on_worker(partial(_on_page, self.function, samples), self.runs, self.work))


def _batch_tasks(
    function: PageFunction,
    fold: Fold,
    samples: Sequence[Sample],
    work: float,
    batches: Sequence[Sequence[Page]],
) -> list[Any]:
    models = [replace(sample, values=np.empty((0, sample.width))) for sample in samples]
    tasks = []
    for rows, runs in map(_joined, batches):
        pieces, orders = zip(*(_pieces(sample, rows) for sample in samples), strict=True)
        tasks.append(task(_Batch(function, fold, models, list(orders), runs, work), *pieces))
    return tasks


def _pieces(sample: Sample, rows: slice | Ints) -> tuple[list[Any], Ints | None]:
    """Dask tasks that give `rows`, and the place of each row that they give, unless they are in order."""
    if sample.remote:
        parts, order = sample.values.parts(rows)
        return [chunk.part(own).task() for chunk, own in parts], order
    return [task(partial(np.asarray, _loaded(sample, rows).host))], None


def feature_sums(
    tiles: Tiles,
    sample: Sample,
    labels: Ints,
    bins: int,
    row_work: float,
    powers: int = 1,
    weights: Floats | None = None,
) -> Floats:
    """(powers, bins, features): the sums of features and of their repeated squares over each label's rows.

    With `weights`, a row counts that many times in each power.
    """

    def sum_page(rows: list[Sample], extra: tuple[Ints, Floats | None]) -> Sums:
        own, given = extra
        order, edges = np.argsort(own, kind="stable"), np.cumsum(np.bincount(own + 1, minlength=bins + 1))
        sums = None
        for cut, tile in tiles(rows[0].take(order)):
            met, inner = runs_within(edges, cut)
            times = None if given is None else given[order[cut]]
            parts = [
                cell_sums(part, inner, np.arange(part.shape[1] + 1), powers, times)
                for part in (tile if isinstance(tile, list) else [tile])
            ]
            sums = np.zeros((powers, bins, sum(part.shape[2] for part in parts))) if sums is None else sums
            sums[:, met] += np.concat(parts, axis=2)
        return [sums]

    cuts = stripes(len(sample), page_rows(len(sample), sample.width))
    pages = [(cut, (labels[cut], None if weights is None else weights[cut])) for cut in cuts]
    return np.asarray(sum_pages(sum_page, [sample], pages, len(sample) * row_work)[0])
