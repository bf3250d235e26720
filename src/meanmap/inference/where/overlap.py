"""Rows that several samples share, as when a test set leaks from its training set."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.engine.features import Nystrom
from meanmap.engine.pages import over_rows
from meanmap.errors import InputTypeError
from meanmap.inference.where.compared import Compared
from meanmap.kernels.base import Use
from meanmap.kernels.delta import comparable
from meanmap.primitives.arrays import Floats, Ints, to_numpy
from meanmap.primitives.copies import row_hashes
from meanmap.rows.labels import straddling

SHARED = "The samples share more rows than chance explains"

_RARE = 1e-3
"""An overlap that chance gives less often than this gets a note."""
_COLLIDING = 1e-5
"""So small a share of `Sample.repeats` may be keys that collide among millions of rows."""
_ENOUGH_ROWS = 50
"""Among fewer rows, even rounded values may all happen to differ."""
_WORDS = 3
"""Text with so many words is content. Shorter text may be an identifier, which a copy may change."""
_NAMED = 3
_PROBES, _PAGE_ROWS = 96, 4096
_TWIN = 0.25
"""A twin's squared distance is below this share of the next row's."""
_RESOLUTION = 1e-3
"""Squared distances below this share of a typical neighbour's may be rounding error."""


def overlap(compared: Compared) -> tuple[float, ...]:
    """For each sample, the share of its rows that are also in another."""
    sets = _equal_rows(compared)
    return _shares(straddling(sets, compared.owners)[sets], compared)


def overlap_notes(compared: Compared) -> list[str]:
    """A note if the samples share more rows than samples of one population would."""
    rows = _comparable(compared.rows)
    if rows.repeats <= _COLLIDING * len(rows):
        return []
    sets = _equal_rows(compared)
    shared, sizes = straddling(sets, compared.owners), np.bincount(sets)
    if not shared.any():
        return []
    by_chance = _log_chance(int(shared.sum()), sizes, np.array(compared.sizes) / len(sets)) > math.log(_RARE)
    if by_chance and not _never_tie(rows, sets, compared.owners):
        return []
    shares = np.array(_shares(shared[sets], compared))
    parts = [
        f"{round(shares[i] * compared.sizes[i]):,} of the {compared.sizes[i]:,} rows of {compared.labels[i]}"
        for i in np.argsort(-shares, kind="stable")[:_NAMED]
        if shares[i]
    ]
    return [
        f"{SHARED}: {' and '.join(parts)} are also in another."
        " If they should be separate, as a test set or synthetic data should, rows were leaked or copied."
    ]


def near_copy_notes(compared: Compared) -> list[str]:
    """A note if rows have a near twin in another sample too often, as in a copy with a little noise."""
    table, owners = compared.table, compared.owners
    if compared.structure.kind == "groups" or compared.structure.strata is not None or len(table) < 4:
        return []  # rows that were paired on purpose are alike
    probes = np.sort(
        compared.options.stream("twins").choice(len(table), min(len(table), _PROBES), replace=False)
    )
    measure = Nystrom(compared.kernel, table.take(probes).on_host())

    def nearest_two(page: list[Sample], places: Ints) -> tuple[Floats, Ints]:
        rows, own = measure.points(page[0], Use(contrast=True, ranking=True))
        apart = to_numpy(own.diagonal()[:, None] + rows.diagonal() - 2 * own.gram(rows))
        apart[probes[:, None] == places] = np.inf
        nearest = np.argpartition(apart, min(1, len(places) - 1), axis=1)[:, :2]
        return np.take_along_axis(apart, nearest, axis=1), places[nearest]

    pages = over_rows(nearest_two, [table], _PROBES, np.arange(len(table)), most=_PAGE_ROWS)
    apart, places = (np.concat(each, axis=1) for each in zip(*pages, strict=True))
    order = np.argsort(apart, axis=1)[:, :2]
    (first, second), twin = np.take_along_axis(apart, order, 1).T, np.take_along_axis(places, order, 1)[:, 0]
    close = first.clip(_RESOLUTION * np.median(second)) < _TWIN * second
    pairs = np.unique(np.sort([probes[close], twin[close]], axis=0), axis=1)
    across = int(np.count_nonzero(owners[pairs[0]] != owners[pairs[1]]))
    if _log_chance(across, np.full(pairs.shape[1], 2), np.array(compared.sizes) / len(table)) > math.log(
        _RARE
    ):
        return []
    share = np.mean(close & (owners[probes] != owners[twin]))
    return [
        f"About {share:.0%} of the rows have a near twin in another sample, which chance does not explain."
        " One sample may be a copy of another, with a little noise."
    ]


def _comparable(rows: Sample) -> Sample:
    with suppress(InputTypeError):  # objects that cannot be hashed are equal only to themselves
        return comparable(rows)
    return rows


def _equal_rows(compared: Compared) -> Ints:
    """A label for each row, which equal rows share."""
    hashes = _hashes(_comparable(compared.rows))
    for codes in _left_out_text(compared):
        hashes = hashes * np.uint64(3) + row_hashes(codes[:, None])
    return np.unique_inverse(hashes).inverse_indices


def _hashes(rows: Sample) -> Ints:
    return np.concat(list(over_rows(lambda page: row_hashes(page[0].host), [rows], rows.width)))


def _left_out_text(compared: Compared) -> Iterator[Floats]:
    """Codes for each column of free text, which may be all that tells two rows apart."""
    asides = [origin.aside for origin in compared.origins if origin.aside is not None]
    if len(asides) < len(compared.origins):
        return
    for name in asides[0].names:
        if not all(name in aside.names and _is_prose(aside, aside.position(name)) for aside in asides):
            continue
        codes: dict[object, int] = {}
        cells = [
            aside.column(aside.position(name))[origin.given_rows(np.arange(size))]
            for aside, origin, size in zip(asides, compared.origins, compared.sizes, strict=True)
        ]
        yield np.array([codes.setdefault(cell, len(codes)) for cell in np.concat(cells)], np.float64)


def _is_prose(sample: Sample, j: int) -> bool:
    if sample.kind(j) != "text" or not len(levels := sample.levels[j]):
        return False
    return bool(np.mean([len(str(text).split()) for text in levels[evenly(len(levels), 32)]]) >= _WORDS)


def _shares(marked: Ints, compared: Compared) -> tuple[float, ...]:
    return tuple((np.bincount(compared.owners, marked) / compared.sizes).tolist())


def _log_chance(shared: int, sizes: Ints, shares: Floats) -> float:
    """Chernoff's bound for so many `shared` sets, were rows dealt at random to samples of these sizes."""
    size, count = np.unique_counts(sizes[sizes > 1])
    chance = 1 - (shares ** size[:, None]).sum(axis=1)
    tilts = np.geomspace(0.01, 30, 60)
    return float((np.log1p(np.expm1(tilts)[:, None] * chance) @ count - tilts * shared).min())


def _never_tie(rows: Sample, sets: Ints, owners: Ints) -> bool:
    """Whether the shared rows are the only ones that agree even in half of the columns.

    Then no coincidence explains them, however few they are.
    """
    distinct = int(sets.max()) + 1
    if rows.width < 2 or distinct < _ENOUGH_ROWS:
        return False
    if len(np.unique(sets * (int(owners[-1]) + 1) + owners)) < len(sets):
        return False
    return all(len(np.unique(_hashes(rows.select(rows.names[half::2])))) == distinct for half in (0, 1))
