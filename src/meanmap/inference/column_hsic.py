"""HSIC between every two of many variables, from one product of their features."""

from collections.abc import Sequence

import numpy as np

from meanmap.data.sample import Name, Sample
from meanmap.engine.cholesky import centred_features
from meanmap.engine.costs import PRODUCT_COST
from meanmap.engine.joint import joint_sums, joint_work
from meanmap.engine.pages import over_items, over_pages
from meanmap.inference import formulas
from meanmap.kernels.base import Kernel, Points, Use
from meanmap.primitives.arrays import Floats
from meanmap.primitives.distances import squared_norms

_MOST_FEATURES = 256
_NEGLIGIBLE = 1e-8
"""A feature with this share of the strongest one's variance changes no printed digit."""
_BLOCK_CELLS, _LEAST_BLOCK = 2**22, 2048
"""A cell takes about 150 bytes as features."""
_PAGE_VARIABLES = 24
_CELL_WORK = 1000.0
"""That of finding the features of one value."""


def whole_columns(table: Sample) -> tuple[Name, ...]:
    """The names of the columns, with one for all the parts of a column of vectors."""
    return tuple(dict.fromkeys(table.vectors.get(j, name) for j, name in enumerate(table.names)))


def column_hsic(
    kernels: Sequence[Kernel], variables: Sequence[Sample], *, unbiased: bool, normalize: bool
) -> tuple[Floats, list[str]]:
    """The matrix under these fitted kernels, and a note if it is a mean over blocks of rows."""
    count = len(variables[0])
    order = np.random.default_rng(0).permutation(count)

    def block(cut: slice) -> Floats:
        rows = np.sort(order[cut])
        points = [k.points(v.take(rows), Use(contrast=True)) for k, v in zip(kernels, variables, strict=True)]
        return _all_pairs(points, unbiased)

    size = max(_BLOCK_CELLS // len(variables), _LEAST_BLOCK)
    blocks = -(-count // size)
    values = np.asarray(sum(over_pages(block, count, size))) / blocks
    if normalize:
        own = values.diagonal()
        spreads = np.sqrt(np.where(own > 0, own, np.inf))
        values = values / np.outer(spreads, spreads)
    note = f"With so many cells, each value is a mean over {blocks:,} random blocks of the rows."
    return values, [note] * (blocks > 1)


def _all_pairs(points: list[Points], unbiased: bool) -> Floats:
    features = list(over_items(_features, points, len(points) * len(points[0]) * _CELL_WORK))
    values = np.zeros((len(points), len(points)))
    if few := {j: own for j, own in enumerate(features) if own is not None and own.size}:
        values[np.ix_(list(few), list(few))] = _from_features(list(few.values()), unbiased)
    varying = [j for j, own in enumerate(features) if own is None or own.size]
    # A kernel with a corner, or a category with many levels, has no few features.
    pairs = [
        (i, j) for i in varying for j in varying if i <= j and (features[i] is None or features[j] is None)
    ]

    def alone(pair: tuple[int, int]) -> float:
        sums = joint_sums([points[j] for j in pair])
        return float(formulas.hsic_and_selves(sums, unbiased=unbiased)[0])

    work = len(pairs) * joint_work([points[j] for j in pairs[0]]) if pairs else 0
    for (i, j), value in zip(pairs, over_items(alone, pairs, work), strict=True):
        values[i, j] = values[j, i] = value
    return values


def _features(points: Points) -> Floats | None:
    """(features, rows), centred. A constant has none, and None means too many."""
    if points.semiseparable() or (every := centred_features(points, 0, _MOST_FEATURES)) is None:
        return None
    variances, axes = np.linalg.eigh(every.T @ every)
    return np.asarray(axes[:, variances > _NEGLIGIBLE * variances.max(initial=0)].T @ every.T)


def _from_features(each: Sequence[Floats], unbiased: bool) -> Floats:
    features, count = np.concat(each), each[0].shape[1]
    edges = np.cumsum([0, *map(len, each)])

    def products(cut: slice) -> Floats:
        """⟨K, L⟩ between these variables and those from the first of them on."""
        first, last = edges[cut.start], edges[cut.stop]
        squares = (features[first:last] @ features[first:].T) ** 2
        sums = np.add.reduceat(np.add.reduceat(squares, edges[cut] - first), edges[cut.start : -1] - first, 1)
        return np.pad(sums, ((0, 0), (cut.start, 0)))

    work = count * len(features) ** 2 / 2 * PRODUCT_COST
    upper = np.triu(np.concat(list(over_pages(products, len(each), _PAGE_VARIABLES, work))))
    product = upper + np.triu(upper, 1).T
    if not unbiased:
        return np.asarray(product / count**2)
    # Centred rows sum to 0, so without its diagonal entry a row sums to minus that entry.
    diagonals = np.stack([squared_norms(own.T) for own in each])
    both, traces = diagonals @ diagonals.T, diagonals.sum(axis=1)
    return np.asarray(formulas.hsic_unbiased(product - both, both, traces[:, None], traces, count))
