"""Inner products between two Gram matrices over the same rows, whole and block by block."""

from dataclasses import dataclass

import numpy as np

from meanmap.engine.costs import PRODUCT_COST, SHORTCUT_WORK
from meanmap.engine.joint import JointSums, joint_sums, joint_work
from meanmap.engine.lowrank import Centred, crossed, crossed_work, weighted
from meanmap.engine.tiles import Stripe, aligned_stripes, levels, model_of, side_for, sum_tiles
from meanmap.kernels.base import Points
from meanmap.kernels.shortcuts import Factor
from meanmap.primitives.arrays import Array, Floats, Ints, Terms, is_tensor, like, namespace, to_numpy, widen
from meanmap.primitives.loops import inner, minus, square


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

    def whole(self, power: int = 0) -> JointSums:
        """The sums for the rows as they are paired, whatever the blocks."""
        product = self.moving[power].trace() + 2 * self.mixed[power].trace() + self.fixed[power]
        return JointSums(product, self.rows[:, power], self.diagonal[:, power], self.squares[:, power])


def block_work(k: Points, l: Points, blocks: int, powers: int = 1) -> float:
    """The work of `block_sums`."""
    return joint_work([k, l]) if not blocks and powers == 1 else _plan(k, l, blocks, powers)[0]


def block_sums(k: Points, l: Points, blocks: Ints, powers: int = 1) -> BlockSums:
    """One pass over the upper triangles, or an exact shortcut. A row of `blocks` lists one block's rows."""
    if not len(blocks) and powers == 1:
        whole = joint_sums([k, l])
        rows, diagonal, squares = (to_numpy(s)[:, None] for s in (whole.rows, whole.diagonal, whole.squares))
        empty = np.zeros((1, 0, 0))
        return BlockSums(empty, empty, to_numpy(whole.product).reshape(1), rows, diagonal, squares)
    _, factors = _plan(k, l, len(blocks), powers)
    return _factored(factors, len(k), blocks) if factors else _tiled(k, l, blocks, powers)


def _tiled_work(k: Points, l: Points, blocks: int, powers: int) -> float:
    return len(k) ** 2 / 2 * (k.cost + l.cost + powers * (2 + blocks**2 * PRODUCT_COST / 2))


def _plan(k: Points, l: Points, blocks: int, powers: int) -> tuple[float, list[list[Factor]]]:
    """The least work, and the factors of each power that it takes. There are none for the tiled pass."""
    tiled = _tiled_work(k, l, blocks, powers)
    if tiled < SHORTCUT_WORK:
        return tiled, []
    factors: list[list[Factor]] = []
    for power in reversed(range(powers)):
        if not ((first := k.factor(power)) and (second := l.factor(power))):
            return tiled, []
        factors.insert(0, [first, second])
    work = sum(crossed_work(pair, len(k), blocks) for pair in factors)
    return (work, factors) if work < tiled else (tiled, [])


def _factored(factors: list[list[Factor]], count: int, blocks: Ints) -> BlockSums:
    """With C_ac the table of products between the features of blocks a and c, ⟨K_ab, L_cd⟩ = ⟨C_ac, C_bd⟩."""
    g, each = len(blocks), []
    for pair in factors:
        kernels = [Centred.of(factor, count, lowered=True) for factor in pair]
        sums = crossed(kernels, count, blocks)
        tables = np.concat([sums.moving.reshape(g * g, sums.fixed.size), sums.fixed.reshape(1, -1)])
        products = weighted(tables, kernels) @ tables.T
        moving = products[:-1, :-1].reshape(g, g, g, g).swapaxes(1, 2).reshape(g * g, g * g)
        each.append(
            (
                moving,
                products[:-1, -1].reshape(g, g),
                products[-1, -1],
                sums.rows,
                sums.diagonal,
                sums.squares,
            )
        )
    fields = list(zip(*each, strict=True))
    return BlockSums(*(np.stack(f) for f in fields[:3]), *(np.stack(f, axis=1) for f in fields[3:]))


def _tiled(k: Points, l: Points, blocks: Ints, powers: int) -> BlockSums:
    g, model = len(blocks), model_of(k, l)
    cut = aligned_stripes(len(k), blocks, side_for(len(k), model))
    members = cut.moving + cut.fixed
    parts = [
        Stripe(i, [k[rows.ravel()], l[rows.ravel()]], (len(rows), i < len(cut.moving)))
        for i, rows in enumerate(members)
    ]
    lower = [[float(level) for level in levels(points, model, powers)] for points in (k, l)]

    def terms(a: Stripe, b: Stripe) -> Terms:
        (a_blocks, a_moves), (b_blocks, b_moves), times = a.extra, b.extra, 1 if a is b else 2
        tiles = [
            _by_block(like(p.gram(q), model), a_blocks, b_blocks)
            for p, q in zip(a.kernels, b.kernels, strict=True)
        ]
        found: Terms = {}
        for power in range(powers):
            tiles = [square(tile) for tile in tiles] if power else tiles
            last = power == powers - 1
            lowered = [
                minus(tile, level[power]) if last else tile - level[power]
                for tile, level in zip(tiles, lower, strict=True)
            ]
            products, found[a.rows, power], across, squared = _tile_sums(*lowered)
            found["squares", power] = times * squared
            if a is not b:
                found[b.rows, power] = across
            if b_moves:  # the other triangle is added at the end
                found["moving", power] = products / 2 if a is b else products
            elif a_moves:
                found["mixed", power] = products
            else:
                found["fixed", power] = times * products[0, 0]
        return found

    sums = sum_tiles(terms, parts, _tiled_work(k, l, g, powers), model)

    def stacked(name: str | int, *shape: int) -> Floats:
        return np.stack([sums.get((name, power), np.zeros(shape)) for power in range(powers)])

    moving, rows = stacked("moving", g * g, g * g), np.zeros((2, powers, len(k)))
    for i, places in enumerate(members):
        rows[:, :, places.ravel()] = stacked(i).swapaxes(0, 1)
    moving += moving.reshape(powers, g, g, g, g).transpose(0, 2, 1, 4, 3).reshape(moving.shape)
    own = [to_numpy(widen(points.diagonal())) for points in (k, l)]
    diagonal = np.array(
        [[d ** (2**p) - level[p] for p in range(powers)] for d, level in zip(own, lower, strict=True)]
    )
    return BlockSums(moving, stacked("mixed", g, g), stacked("fixed"), rows, diagonal, stacked("squares").T)


def _by_block(tile: Array, down: int, across: int) -> Array:
    """`tile` with the axes (row's block, column's block, row, column)."""
    view = tile.reshape(down, -1, across, tile.shape[1] // across).swapaxes(1, 2)
    return view.contiguous() if is_tensor(view) else np.ascontiguousarray(view)


def _tile_sums(k: Array, l: Array) -> tuple[Floats, Floats, Floats, Floats]:
    """The products between the blocks of two tiles, and each tile's row sums, column sums and squares."""
    down, across, height, width = k.shape
    xp = namespace(k)
    products = k.reshape(down * across, -1) @ l.reshape(down * across, -1).T
    ones = xp.ones(max(k.shape), dtype=k.dtype, device=k.device)
    rows = [(ones[:across] @ t.reshape(down, across, -1)).reshape(-1, width) @ ones[:width] for t in (k, l)]
    columns = [
        ones[:height] @ (ones[:down] @ t.reshape(down, -1)).reshape(across, height, width) for t in (k, l)
    ]
    squares = [inner(t, t) for t in (k, l)]
    return (
        to_numpy(products),
        to_numpy(xp.stack(rows)),
        to_numpy(xp.stack(columns)).reshape(2, -1),
        to_numpy(xp.stack(squares)),
    )
