"""One linear pass over rows, a page at a time.

Pages are cut by row number, so a result depends on neither the threads nor how the data is stored.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.pool import run
from meanmap.engine.tiles import runs_within, stripes
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.loops import cell_sums

Extra = TypeVar("Extra")
Result = TypeVar("Result")
Tiles = Callable[[Sample], Iterator[tuple[slice, Floats]]]
"""Yields the features of one stripe of a page's rows after another."""

_PAGE_CELLS = 2**19


def page_rows(count: int, width: int) -> int:
    """Enough rows to repay setting a page up, in enough pages to keep several threads busy."""
    return int(np.clip(min(count // 8, _PAGE_CELLS // max(width, 1)), 1024, 32768))


def map_pages(
    function: Callable[[list[Sample], Extra], Result],
    samples: Sequence[Sample],
    pages: Sequence[tuple[slice | Ints, Extra]],
    work: float,
) -> Iterator[Result]:
    """For each page, in order, `function` of those rows of each sample and of the page's extra."""
    return run(lambda page: function([sample.take(page[0]) for sample in samples], page[1]), pages, work)


def feature_sums(
    tiles: Tiles, sample: Sample, labels: Ints, bins: int, row_work: float, powers: int = 1
) -> Floats:
    """(powers, bins, features): the sums of features and of their repeated squares over each label's rows."""

    def sum_page(rows: list[Sample], own: Ints) -> Floats:
        edges = np.cumsum(np.bincount(own + 1, minlength=bins + 1))
        sums = None
        for cut, tile in tiles(rows[0].take(np.argsort(own, kind="stable"))):
            met, inner = runs_within(edges, cut)
            sums = np.zeros((powers, bins, tile.shape[1])) if sums is None else sums
            sums[:, met] += cell_sums(tile, inner, np.arange(tile.shape[1] + 1), powers)
        assert sums is not None
        return sums

    pages = [(cut, labels[cut]) for cut in stripes(len(sample), page_rows(len(sample), sample.width))]
    parts = map_pages(sum_page, [sample], pages, len(sample) * row_work)
    total = next(parts)
    for part in parts:
        total += part
    return total
