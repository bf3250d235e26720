"""How a Gram matrix is cut into pieces that fit a core's cache, or keep a device busy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from meanmap.engine.cluster import Pair, run_bands, uses_dask
from meanmap.engine.threads import in_task, run, run_in_turn
from meanmap.kernels.base import Points
from meanmap.primitives.arrays import Array, Ints, Terms, add_terms, is_tensor, like, readable, traced, widen
from meanmap.primitives.loops import hollow

SIDE = 512
TENSOR_SIDE = 1024
DEVICE_SIDE = 4096
"""A step on a GPU takes microseconds to launch, so its tiles must be far larger."""
_KEPT_CALLED_ROWS = 4096
"""Up to here the tiles of a user's function are kept, so that the backward pass need not call it again."""
_LEVEL_ROWS = 32


def model_of(*kernels: Points) -> Array:
    """An array like the tiles of these kernels: one with a gradient, else a tensor, else the most precise."""
    models = [points.model for points in kernels]
    best = models[0]
    for model in models[1:]:
        best = model if _rank(model) > _rank(best) else best
    return best


def _rank(model: Array) -> int:
    # Tensors of floats have been promoted alike, so one that is more precise only held whole numbers.
    size = int(model.dtype.itemsize)
    return (200 if model.requires_grad else 100) - size if is_tensor(model) else size


def levels(points: Points, model: Array, powers: int = 1) -> list[Array]:
    """About the mean of the kernel and of its repeated squares, exact in the precision of `model`."""
    few = points[:: -(-len(points) // _LEVEL_ROWS)]
    tile, pairs = widen(hollow(few.gram(few))), max(1, len(few) * (len(few) - 1))
    tile = tile.detach() if is_tensor(tile) else tile
    return [like((tile ** (2**power)).sum() / pairs, model) for power in range(powers)]


def side_for(count: int, model: Array) -> int:
    if is_tensor(model):
        return TENSOR_SIDE if readable(model) else DEVICE_SIDE
    # A tile on the diagonal holds each pair twice, which matters when the tiles are few.
    return SIDE if count > 2 * SIDE else max(1, SIDE // 2)


@dataclass(frozen=True)
class Stripe:
    """Some rows, with all that a tile needs to know of them."""

    rows: Any
    """Their place among all rows."""
    kernels: list[Points]
    extra: Any = None


def stripes_of(
    kernels: Sequence[Points], side: int, extra: Callable[[slice], Any] | None = None
) -> list[Stripe]:
    cuts = stripes(len(kernels[0]), side)
    return [Stripe(cut, [points[cut] for points in kernels], extra(cut) if extra else None) for cut in cuts]


def sum_tiles(
    step: Callable[[Stripe, Stripe], Terms],
    parts: Sequence[Stripe],
    work: float,
    model: Array,
    pairs: Sequence[Pair] | None = None,
    *,
    gradient: bool = False,
) -> Terms:
    """The sums of the terms of `step` for `pairs` of stripes: by default, those of the upper triangle.

    Tiles like `model` are computed on threads, on Dask, or by PyTorch. On the diagonal, `step` is given one
    stripe twice. With `gradient`, sums of tensors have one.
    """
    pairs = [(i, j) for i in range(len(parts)) for j in range(i, len(parts))] if pairs is None else pairs
    if not is_tensor(model):
        if uses_dask() and not in_task():
            return add_terms(run_bands(partial(_on_pair, step), parts, pairs, work))
        return add_terms(run(partial(_on_pair, step, parts), pairs, work))
    repeatable = all(points.repeatable for points in parts[0].kernels)
    rows = sum([len(stripe.kernels[0]) for stripe in parts])
    if gradient and (traced() or rows <= (side_for(rows, model) if repeatable else _KEPT_CALLED_ROWS)):
        return add_terms([step(parts[i], parts[j]) for i, j in pairs])
    from meanmap.primitives import tensors

    # PyTorch has threads of its own, and its modes belong to the calling thread.
    if not (gradient and model.requires_grad):
        return add_terms(run_in_turn(partial(tensors.no_gradient, partial(_on_pair, step, parts)), pairs))
    if repeatable:
        return tensors.recomputed_sum(partial(_on_pair, step), parts, pairs, run_in_turn)
    return tensors.checkpointed_sum(partial(_on_pair, step), parts, pairs, run_in_turn, model)


def _on_pair(step: Callable[[Stripe, Stripe], Terms], parts: Any, pair: Pair) -> Terms:
    return step(parts[pair[0]], parts[pair[1]])


def stripes(count: int, side: int | None = None, start: int = 0) -> list[slice]:
    """Nearly equal runs of at most `side` out of the `count` rows from `start` on."""
    pieces = -(-count // (side or SIDE))
    return [slice(*ends) for ends in pairwise(start + count * i // max(pieces, 1) for i in range(pieces + 1))]


class AlignedStripes(NamedTuple):
    moving: list[Ints]
    """Each is (blocks, positions): the same positions of every block."""
    fixed: list[Ints]
    """Each is (1, rows), out of the rows in no block."""


def aligned_stripes(count: int, blocks: Ints, side: int) -> AlignedStripes:
    """Stripes of about `side` rows, cut so that their tiles align between `blocks`."""
    outside = np.ones(count, bool)
    outside[blocks] = False
    rest = np.flatnonzero(outside)
    cuts = stripes(blocks.shape[1], max(1, side // len(blocks))) if len(blocks) else []
    return AlignedStripes(
        [blocks[:, cut] for cut in cuts], [rest[None, cut] for cut in stripes(len(rest), side)]
    )


def runs_within(edges: Ints, stripe: slice) -> tuple[slice, Ints]:
    """Which of the runs between `edges` a stripe meets, and their edges inside it."""
    first, last = int(edges.searchsorted(stripe.start, "right")) - 1, int(edges.searchsorted(stripe.stop))
    inside = edges[first : last + 1] - stripe.start
    inside[0], inside[-1] = 0, stripe.stop - stripe.start
    return slice(first, last), inside
