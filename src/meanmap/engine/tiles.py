"""How a Gram matrix is cut into pieces that fit a core's cache, or keep a device busy."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations_with_replacement, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from meanmap.engine.cluster import Pair, run_bands, uses_dask
from meanmap.engine.threads import Result, Task, run, run_in_turn
from meanmap.kernels.base import Points
from meanmap.primitives.arrays import Array, Floats, Ints, Terms, add_terms, is_tensor, like, widen

Parts = TypeVar("Parts")

SIDE = 512
TENSOR_SIDE = 1024
DEVICE_SIDE = 4096
"""A step on a GPU takes microseconds to launch, so its tiles must be far larger."""
SHORTCUT_WORK = 1e6
"""Below this, a pass over all pairs costs no more than looking for a way round it."""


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


def run_tiles(
    function: Callable[[Task], Result], tasks: Sequence[Task], work: float, model: Array
) -> Iterator[Result]:
    """`run` for tiles like `model`, without gradients."""
    if not is_tensor(model):
        return run(function, tasks, work)
    from meanmap.primitives.tensors import no_gradient

    # PyTorch has threads of its own, and its modes belong to the calling thread.
    return run_in_turn(partial(no_gradient, function), tasks)


def run_pairs(
    step: Callable[[Any, Pair], Result],
    parts: Sequence[Sequence[Points]],
    pairs: Sequence[Pair],
    work: float,
    model: Array,
) -> Iterator[tuple[Pair, Result]]:
    """Each pair of stripes and its `step(parts, pair)`, where `parts` has the stripes of each kernel."""
    if uses_dask() and not is_tensor(model):
        return run_bands(step, parts, pairs, work)
    return zip(pairs, run_tiles(partial(step, parts), pairs, work, model), strict=True)


def sum_tiles(
    step: Callable[[Parts, Task], Terms],
    parts: Parts,
    tasks: Sequence[Task],
    shape: tuple[int, ...],
    *,
    rows: int,
    work: float,
    model: Array,
) -> Array:
    """Add up the terms of `step(parts, task)` in float64, with gradients for the tensors in `parts`.

    The tiles of a few `rows` are kept for the backward pass. Otherwise it computes each tile again.
    """
    total = like(np.zeros(shape), widen(model))
    if not (is_tensor(model) and model.requires_grad):
        return add_terms(total, run_tiles(partial(step, parts), tasks, work, model))
    if rows <= TENSOR_SIDE:
        return add_terms(total, map(partial(step, parts), tasks))
    from meanmap.primitives.tensors import recomputed_sum

    return recomputed_sum(step, parts, tasks, total, run_in_turn)


def stripes(count: int, side: int | None = None) -> list[slice]:
    """Nearly equal runs of at most `side` out of `count` rows."""
    pieces = -(-count // (side or SIDE))
    return [slice(*ends) for ends in pairwise(count * i // max(pieces, 1) for i in range(pieces + 1))]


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


def triangle(count: int) -> list[tuple[int, int]]:
    """The pairs of stripes on and above the diagonal."""
    return list(combinations_with_replacement(range(count), 2))


def runs_within(edges: Ints, stripe: slice) -> tuple[slice, Ints]:
    """Which of the runs between `edges` a stripe meets, and their edges inside it."""
    first = int(np.searchsorted(edges, stripe.start, side="right")) - 1
    last = int(np.searchsorted(edges, stripe.stop, side="left"))
    return slice(first, last), np.clip(edges[first : last + 1], stripe.start, stripe.stop) - stripe.start


def run_totals(values: Floats, edges: Ints) -> Floats:
    """Sums in float64 over runs of the last axis, which may be empty."""
    filled = edges[1:] > edges[:-1]
    if filled.all():
        return np.add.reduceat(values, edges[:-1], axis=-1, dtype=np.float64)
    totals = np.zeros((*values.shape[:-1], len(filled)))
    totals[..., filled] = np.add.reduceat(values, edges[:-1][filled], axis=-1, dtype=np.float64)
    return totals
