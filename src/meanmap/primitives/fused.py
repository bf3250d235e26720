"""The one loop that is compiled for a GPU: sums over a Gaussian Gram matrix that is never stored.

`engine/gaussian_losses.py` gives its meaning in plain PyTorch. Triton comes with PyTorch's CUDA builds.
"""

# mypy: disable-error-code="import-not-found, import-untyped, untyped-decorator, no-untyped-def"

from collections.abc import Sequence
from typing import NamedTuple

import torch
import triton
import triton.language as tl

from meanmap.primitives.arrays import Array

_DOWN, _ACROSS, _WARPS = 64, 32, 4
_PROGRAMS = 2048
"""About how many programs keep a large GPU busy. With few rows, each takes only some of the columns."""


class Side(NamedTuple):
    """The kernel Σ factor·exp(−stretch·‖z − z′‖²/2), less shifts[i] + shifts[j]."""

    columns: Array
    """z, transposed."""
    terms: Sequence[tuple[float, float]]
    shifts: Array | None = None


def pair_sums(
    own: Side, weights: Side | tuple[int, float, float, float], pulling: Array | None
) -> tuple[Array, Array | None]:
    """For each row, Σ C·K over all other rows, and if there are rows `pulling`, Σ C·K′·those.

    K is the `own` kernel, and K′ its derivative by the exponent. C is another kernel, or for (n, a, b, c) it
    is a among the first n rows, b among the rest, and c between the two.
    """
    width, count = own.columns.shape
    other, blocks = (weights, (0, 0.0, 0.0, 0.0)) if isinstance(weights, Side) else (own, weights)
    down = triton.cdiv(count, _DOWN)
    span = _ACROSS * triton.cdiv(count, _ACROSS * max(1, _PROGRAMS // down))
    across, held = triton.cdiv(count, span), 0 if pulling is None else pulling.shape[1]
    sums, pulls = own.columns.new_empty((across, count)), own.columns.new_empty((across, count, held))
    padded = max(16, triton.next_power_of_2(held))
    with torch.cuda.device(sums.device):
        _pair_sums[down, across](
            *_flat(own), *_flat(other), *blocks, pulling, sums, pulls, count, span,
            width, len(other.columns), other is not own, held, padded, _DOWN, _ACROSS,
            num_warps=_WARPS, num_stages=1,
        )  # fmt: skip
    return sums.double().sum(0), None if pulling is None else pulls.sum(0)


def _flat(side: Side) -> tuple[Array, ...]:
    factors, stretches = zip(*side.terms, strict=True)
    return side.columns, factors, stretches, side.shifts


@triton.jit
def _kernel(columns, factors, stretches, shifts, count, i, j, width: tl.constexpr):
    squared = tl.zeros((i.shape[0], j.shape[0]), tl.float32)
    for _ in range(width):  # differences lose no digits, however far from the centre
        gap = tl.load(columns + i)[:, None] - tl.load(columns + j)[None, :]
        squared += gap * gap
        columns += count
    tile, slope = tl.zeros_like(squared), tl.zeros_like(squared)
    for t in tl.static_range(len(factors)):
        term = tl.exp2(squared * (stretches[t] * -0.7213475204444817))  # half of log₂ e
        tile += factors[t] * term
        slope += factors[t] * stretches[t] * term
    if shifts is not None:
        tile -= tl.load(shifts + i)[:, None] + tl.load(shifts + j)[None, :]
    return tile, slope


@triton.jit(do_not_specialize=["n", "count", "span"])
def _pair_sums(
    columns, factors, stretches, shifts, other_columns, other_factors, other_stretches, other_shifts,
    n, first, second, between, pulling, sums, pulls, count, span,
    width: tl.constexpr, other_width: tl.constexpr, by_kernel: tl.constexpr, held: tl.constexpr,
    padded: tl.constexpr, down: tl.constexpr, across: tl.constexpr,
):  # fmt: skip
    rows, places = tl.program_id(0) * down + tl.arange(0, down), tl.arange(0, padded)[None, :]
    i, start = tl.minimum(rows, count - 1), tl.program_id(1) * span
    total, pull = tl.zeros((down, across), tl.float32), tl.zeros((down, padded), tl.float32)
    for begin in range(start, tl.minimum(start + span, count), across):
        others = begin + tl.arange(0, across)
        j = tl.minimum(others, count - 1)
        tile, slope = _kernel(columns, factors, stretches, shifts, count, i, j, width)
        if by_kernel:
            weight, _ = _kernel(
                other_columns, other_factors, other_stretches, other_shifts, count, i, j, other_width
            )
        else:
            early, late = tl.where(i < n, first, between), tl.where(i < n, between, second)
            weight = tl.where((j < n)[None, :], early[:, None], late[:, None])
        weight = tl.where((others < count)[None, :] & (i[:, None] != j[None, :]), weight, 0.0)
        total += weight * tile
        if held > 0:
            block = tl.load(pulling + j[:, None] * held + places, places < held, 0.0)
            pull = tl.dot(weight * slope, block, pull, input_precision="tf32x3")
    slots = tl.program_id(1) * count + rows
    tl.store(sums + slots, tl.sum(total, 1), rows < count)
    if held > 0:
        tl.store(pulls + slots[:, None] * held + places, pull, (rows < count)[:, None] & (places < held))
