"""How a Gram matrix is cut into pieces that fit a core's cache, or keep a device busy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement, pairwise
from typing import Any, NamedTuple

import numpy as np

from meanmap.engine.cluster import Pair, run_bands, uses_dask
from meanmap.engine.threads import in_task, run, run_in_turn
from meanmap.kernels.base import Points
from meanmap.primitives.arrays import Array, Ints, Terms, Total, add_terms, is_tensor
from meanmap.primitives.labels import run_totals as run_totals

SIDE = 512
TENSOR_SIDE = 1024
DEVICE_SIDE = 4096
"""A step on a GPU takes microseconds to launch, so its tiles must be far larger."""


def model_of(*kernels: Points) -> Array:
    """A tile of one of these kernels: a tensor with a gradient, else a tensor, else the most precise."""
    probes = [points[:1].gram(points[:1]) for points in kernels]
    if tensors := [probe for probe in probes if is_tensor(probe)]:
        return max(tensors, key=lambda probe: probe.requires_grad)
    return max(probes, key=lambda probe: probe.dtype.itemsize)


def side_for(count: int, model: Array) -> int:
    if is_tensor(model):
        return TENSOR_SIDE if model.device.type == "cpu" else DEVICE_SIDE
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
    total: Total,
    work: float,
    model: Array,
    pairs: Sequence[Pair] | None = None,
) -> Total:
    """Add to `total` the terms of `step` for `pairs` of stripes: by default, those of the upper triangle.

    Tiles like `model` are computed on threads, on Dask, or by PyTorch. On the diagonal, `step` is given one
    stripe twice. If `total` is a tensor, it has gradients.
    """
    pairs = list(combinations_with_replacement(range(len(parts)), 2)) if pairs is None else pairs
    on_pair = partial(_on_pair, step)
    if not is_tensor(model):
        if uses_dask() and not in_task():
            return add_terms(total, run_bands(on_pair, parts, pairs, work))
        return add_terms(total, run(partial(on_pair, parts), pairs, work))
    from meanmap.primitives.tensors import no_gradient, recomputed_sum

    # PyTorch has threads of its own, and its modes belong to the calling thread.
    if not (is_tensor(total) and model.requires_grad):
        return add_terms(total, run_in_turn(partial(no_gradient, partial(on_pair, parts)), pairs))
    if sum(len(stripe.kernels[0]) for stripe in parts) <= TENSOR_SIDE:
        return add_terms(total, map(partial(on_pair, parts), pairs))
    return recomputed_sum(on_pair, parts, pairs, total, run_in_turn)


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
    first = int(np.searchsorted(edges, stripe.start, side="right")) - 1
    last = int(np.searchsorted(edges, stripe.stop, side="left"))
    return slice(first, last), np.clip(edges[first : last + 1], stripe.start, stripe.stop) - stripe.start
