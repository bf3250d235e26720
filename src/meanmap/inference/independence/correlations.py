"""The correlations between features of two variables, as they are and in every draw, under either null."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from meanmap.data.sample import Sample
from meanmap.inference.independence.products import Bins
from meanmap.inference.independence.statistics import Matchings
from meanmap.inference.independence.tables import FeaturePairs, Table, tables
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.blocks import Blocks

_MANY = 8192
"""So many pairs repay loading a compiled loop."""


@dataclass(frozen=True)
class Correlations:
    observed: Floats
    """(features of x, features of y)"""
    squares: Callable[[Any], Floats]
    """(those pairs, draws): each about χ² with one degree of freedom."""
    work: float
    """For each draw."""
    doubt: str | None = None
    """Why the rows are too few to show any of them, if they are."""
    strongest: Callable[[Any], Floats] | None = None
    """For very many pairs, a short cut to the largest square of each feature of x, and then of y."""


def correlations(
    pairs: FeaturePairs, variables: Sequence[Sample], layout: Blocks | Bins, strata: Ints | None, work: float
) -> list[Correlations]:
    """For each pair of standardised feature matrices."""
    if isinstance(layout, Bins):
        every = layout.centred_sums(pairs, variables, work)
        return [binned(layout, sums.products, layout.centring_share * sums.shown_variance) for sums in every]
    found = tables(pairs, variables, layout.rows, work, layout.centring, strata)
    return [_swapped(table, max(layout.freedom, 1)) for table in found]


def binned(bins: Bins, products: Floats, shown: Floats) -> Correlations:
    """From the sums of products in the bins, which show the share `shown` of their variance."""
    observed = products.sum(axis=0) / len(bins.partition.labels)
    if not observed.size:
        return Correlations(observed, np.asarray, 0.0)
    corrected = bins.corrected(products, shown)
    form = bins.partition.feature_statistic(corrected)
    return Correlations(observed, form, form.work, bins.doubt(corrected))


def _swapped(table: Table, freedom: float) -> Correlations:
    g = len(table.products)
    flat = table.products.reshape(g * g, -1).astype(np.float32, copy=False)
    flat /= np.float32(freedom**0.5)

    def squares(draws: Matchings) -> Floats:
        sums = draws.mask @ flat
        return np.asarray(np.square(sums, out=sums).T)

    observed = table.products.trace() / freedom**0.5
    strongest = partial(_strongest, flat.reshape(g * g, *observed.shape)) if observed.size > _MANY else None
    return Correlations(observed, squares, 8 * flat.shape[1], strongest=strongest)


def _strongest(table: Floats, draws: Matchings) -> Floats:
    from meanmap.primitives.compiled_draws import largest_sums

    by_x, by_y = found = [np.zeros((len(draws.meetings), count), np.int32) for count in table.shape[1:]]
    if table.shape[1] > table.shape[2]:  # the loop runs along the longer side
        table, by_x, by_y = table.mT, by_y, by_x
    meetings = np.pad(draws.meetings, ((0, 0), (0, -draws.count % 4)), constant_values=len(table))
    largest_sums(table, meetings, by_x, by_y)
    return np.square(np.hstack(found).view(np.float32).T, order="C")
