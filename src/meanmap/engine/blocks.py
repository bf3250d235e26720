"""Inner products between two Gram matrices over the same rows, whole and block by block."""

from dataclasses import dataclass

import numpy as np

from meanmap.engine.pool import run
from meanmap.engine.tiles import SIDE, stripes, triangle
from meanmap.kernels.base import Points
from meanmap.primitives.arrays import Array, Floats, Ints, like, namespace, to_numpy, widen
from meanmap.primitives.loops import square

_BLOCK_PRODUCT_COST = 1 / 28
"""The work of one multiply-add in a matrix product."""


@dataclass(frozen=True)
class BlockSums:
    """The sums that HSIC and its draws are made of, for K and L and for their repeated squares.

    Each kernel is first lowered by a constant near its mean. No centred statistic sees that, and it keeps
    the digits that centring would cancel. All sums include the diagonal.
    """

    moving: Floats
    """(powers, g², g²): ⟨K_ab, L_cd⟩ at [ab, cd]."""
    mixed: Floats
    """(powers, g, g): ⟨K_aF, L_cF⟩ at [a, c], where F are the rows in no block."""
    fixed: Floats
    """(powers,): ⟨K_FF, L_FF⟩."""
    rows: Floats
    """(2, powers, n): the row sums of K and of L."""
    diagonal: Floats
    """(2, powers, n)"""
    squares: Floats
    """(2, powers): ‖K‖² and ‖L‖²."""


def block_work(k: Points, l: Points, blocks: int, powers: int = 1) -> float:
    return len(k) ** 2 / 2 * (k.cost + l.cost + powers * (2 + blocks**2 * _BLOCK_PRODUCT_COST))


def block_sums(k: Points, l: Points, blocks: Ints, powers: int = 1) -> BlockSums:
    """One pass over the upper triangles. Each row of `blocks` lists the rows of one block, in order."""
    g, length = blocks.shape
    outside = np.ones(len(k), bool)
    outside[blocks] = False
    rest = np.flatnonzero(outside)
    # A stripe holds the same positions of every block, so that its tiles align between blocks.
    members = [blocks[:, cut].ravel() for cut in stripes(length, max(1, SIDE // max(g, 1)))] if g else []
    counts = [g] * len(members) + [1] * len(stripes(len(rest)))
    moving_stripes = len(members)
    members += [rest[cut] for cut in stripes(len(rest))]
    parts = [[points[rows] for rows in members] for points in (k, l)]
    levels = [_levels(points, powers) for points in (k, l)]

    def sum_tile(pair: tuple[int, int]) -> tuple[Floats, Floats, Floats, Floats]:
        i, j = pair
        tiles = [part[i].gram(part[j]) for part in parts]
        sums = []
        for power in range(powers):
            tiles = [square(tile) for tile in tiles] if power else tiles
            lowered = [
                _by_block(t, counts[i], counts[j], level[power])
                for t, level in zip(tiles, levels, strict=True)
            ]
            sums.append(_tile_sums(*lowered))
        products, down, across, squares = (np.stack(each) for each in zip(*sums, strict=True))
        return products, down.swapaxes(0, 1), across.swapaxes(0, 1), squares.T

    moving, mixed, fixed = np.zeros((powers, g * g, g * g)), np.zeros((powers, g, g)), np.zeros(powers)
    rows, squares = np.zeros((2, powers, len(k))), np.zeros((2, powers))
    pairs = triangle(len(members))
    results = run(sum_tile, pairs, block_work(k, l, g, powers))
    for (i, j), (products, down, across, squared) in zip(pairs, results, strict=True):
        rows[:, :, members[i]] += down
        if i < j:
            rows[:, :, members[j]] += across
        squares += squared * (2 if i < j else 1)
        if j < moving_stripes:
            moving += products if i < j else products / 2
        elif i < moving_stripes:
            mixed += products
        else:
            fixed += products[:, 0, 0] * (2 if i < j else 1)
    moving += moving.reshape(powers, g, g, g, g).transpose(0, 2, 1, 4, 3).reshape(moving.shape)
    own = [to_numpy(widen(points.diagonal())) for points in (k, l)]
    diagonal = np.array(
        [[d ** (2**p) - level[p] for p in range(powers)] for d, level in zip(own, levels, strict=True)]
    )
    return BlockSums(moving, mixed, fixed, rows, diagonal, squares)


def _levels(points: Points, powers: int) -> list[float]:
    """About the mean of each power of the kernel, exact in float32."""
    few = points[:: -(-len(points) // 32)]
    tile = to_numpy(widen(few.gram(few)))
    means = np.array([np.mean(tile ** (2**power)) for power in range(powers)])
    fraction, exponent = np.frexp(means)
    return [float(level) for level in np.ldexp(fraction.astype(np.float32).astype(float), exponent)]


def _by_block(tile: Array, down: int, across: int, level: float) -> Array:
    """`tile` less `level`, with the axes (row's block, column's block, row, column)."""
    view = tile.reshape(down, -1, across, tile.shape[1] // across).swapaxes(1, 2)
    return np.subtract(view, level, order="C") if isinstance(view, np.ndarray) else view.contiguous() - level


def _tile_sums(k: Array, l: Array) -> tuple[Floats, Floats, Floats, Floats]:
    """The products between the blocks of two tiles, and each tile's row sums, column sums and squares."""
    down, across, height, width = k.shape
    xp = namespace(k)
    l = like(l, k) if k.dtype.itemsize >= l.dtype.itemsize else l
    k = like(k, l)
    products = k.reshape(down * across, -1) @ l.reshape(down * across, -1).T
    ones = xp.ones(max(k.shape), dtype=k.dtype, device=k.device)
    rows = [(ones[:across] @ t.reshape(down, across, -1)).reshape(-1, width) @ ones[:width] for t in (k, l)]
    columns = [
        ones[:height] @ (ones[:down] @ t.reshape(down, -1)).reshape(across, height, width) for t in (k, l)
    ]
    squares = [t.reshape(-1) @ t.reshape(-1) for t in (k, l)]
    return (
        to_numpy(products),
        to_numpy(xp.stack(rows)),
        to_numpy(xp.stack(columns)).reshape(2, -1),
        to_numpy(xp.stack(squares)),
    )
