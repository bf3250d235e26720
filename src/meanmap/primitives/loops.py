"""Element-wise steps on a tile. Each may overwrite a NumPy tile, and leaves a tensor to its gradient."""

import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from types import ModuleType
from typing import Any

import numpy as np

from meanmap.primitives.arrays import Array, Floats, Ints, is_tensor, like, namespace, to_numpy, traced, widen

_LOADING_SECONDS = 0.4
"""About what loading Numba takes. Small jobs load it once they have together lost as much without it."""
_FLOORS = {4: 2.0**-60, 8: 2.0**-490}
"""By bytes: negligible values whose squares are still normal. Subnormal numbers are very slow to multiply."""
LEAST_EXPONENT = {size: math.log(floor) for size, floor in _FLOORS.items()}
_ROUNDED_UP = 1e-3
"""A cap on exponents that only rounding made positive. At 0 itself, it would cut gradients off."""

_thread = threading.local()
_seconds_lost = 0.0


@contextmanager
def compiled_loops(enabled: bool) -> Iterator[None]:
    """Use compiled loops in this thread. Loading them takes a moment, which only long jobs repay."""
    before = _compiled()
    if enabled:
        from meanmap.primitives import compiled

        _thread.compiled = compiled
    try:
        yield
    finally:
        _thread.compiled = before


def _compiled() -> ModuleType | None:
    return getattr(_thread, "compiled", None)


def runs_compiled(array: Array) -> bool:
    return not is_tensor(array) and _compiled() is not None


def _floor(tile: Array) -> float:
    return _FLOORS[tile.dtype.itemsize]


def decay(tile: Array, rate: float = 1.0) -> Array:
    """exp(-rate · tile), for a tile that is negative only by rounding."""
    reach = -LEAST_EXPONENT[tile.dtype.itemsize]
    if is_tensor(tile):
        if traced():
            return (tile * -rate).clamp(-reach, _ROUNDED_UP).exp()
        exponent = tile * -rate
        exponent.detach().clamp_(-reach, _ROUNDED_UP)  # unseen by the gradient, which is negligible there
        return exponent.exp_()
    if (compiled := _compiled()) and tile.flags.c_contiguous:
        compiled.decay(tile.reshape(-1), tile.dtype.type(-rate / math.log(2)))
        return tile
    tile *= -rate
    return np.exp(tile.clip(-reach, 0.0, out=tile), out=tile)


def root(tile: Array) -> Array:
    """The square root, with 0 for what rounding made negative, and a finite gradient there."""
    if is_tensor(tile):
        together = tile <= 0  # and not NaN, which must come through
        return tile.masked_fill(together, 1.0).sqrt() * ~together
    return np.sqrt(tile.clip(0.0, np.inf, out=tile), out=tile)


def square(tile: Array) -> Array:
    """The square of a tile of values from 0 to 1, kept clear of subnormal numbers."""
    if is_tensor(tile):
        return tile.clamp(min=_floor(tile)) ** 2
    return np.square(tile.clip(_floor(tile), np.inf, out=tile), out=tile)


def differences(a: Array, b: Array, *, absolute: bool = False) -> Array:
    """The sum of squared (or absolute) differences between each row of `a` and each row of `b`."""
    if not is_tensor(a) and (compiled := _compiled()):
        out = np.empty((len(a), len(b)), a.dtype)
        compiled.differences(np.ascontiguousarray(a), np.ascontiguousarray(b.T), absolute, out)
        return out
    if is_tensor(a) and absolute and not traced():  # cdist has no forward derivative
        return namespace(a).cdist(a, b, p=1)
    total = namespace(a).zeros((len(a), len(b)), dtype=a.dtype, device=a.device)
    for left, right in zip(a.T, b.T if is_tensor(b) else b.T.copy(), strict=True):
        gap = left[:, None] - right
        total = total + (abs(gap) if absolute else gap * gap)
    return total


def minus(tile: Array, amount: Array) -> Array:
    return tile - amount if is_tensor(tile) else np.subtract(tile, amount, out=tile)


def hollow(tile: Array) -> Array:
    """A square tile with zeros on its diagonal."""
    if is_tensor(tile):
        return tile.diagonal_scatter(tile.new_zeros(len(tile)))
    np.fill_diagonal(tile, 0)
    return tile


def inner(a: Array, b: Array) -> Array:
    """The sum of the entrywise product."""
    # In float32, PyTorch's dot product loses digits that its sum keeps.
    return (a * b).sum() if is_tensor(a) else np.vdot(a, b)


def line_sums(tile: Array, axis: int) -> Array:
    if is_tensor(tile):
        return tile.sum(axis)
    ones = np.ones(tile.shape[axis], tile.dtype)  # BLAS adds several times faster than NumPy
    return tile @ ones if axis else ones @ tile


def cell_sums(
    tile: Array,
    down: Ints,
    across: Ints,
    powers: int = 1,
    row_weights: Floats | None = None,
    column_weights: Floats | None = None,
) -> Floats:
    """The weighted sums of tile, tile², tile⁴, ... over cells: (powers, down, across), on the host.

    The edges `down` and `across` rise from 0 to the tile's size, and a run between two may be empty.
    """
    if is_tensor(tile):
        rows = _membership(down, row_weights, tile)
        sums = widen(namespace(tile).stack([rows @ each for each in _squares(tile, powers)]))
        return to_numpy(sums @ _membership(across, column_weights, sums).T)
    tile, out = np.ascontiguousarray(tile), np.empty((powers, len(down) - 1, len(across) - 1))
    left, right = _or_ones(row_weights, len(tile), tile.dtype), _or_ones(column_weights, tile.shape[1], float)
    if compiled := _loaded():
        compiled.cell_sums(tile, down, across, left, right, tile.dtype.type(_floor(tile)), out)
        return out
    with _losing_time():
        row_runs, column_runs = _equal_runs(down), _equal_runs(across)
        for power, each in enumerate(_squares(tile, powers)):
            sums = _run_sums(each if row_weights is None else each * left[:, None], row_runs)
            out[power] = _run_sums(np.multiply(sums.T, right[:, None], order="C"), column_runs).T
    return out


def exp_cell_sums(
    a: Floats,
    b: Floats,
    same: bool,
    down: Ints,
    across: Ints,
    powers: int,
    row_weights: Floats | None,
    column_weights: Floats | None,
) -> Floats:
    """`cell_sums` of 2^(a·bᵀ) in one compiled loop. For the `same` rows, of the pairs above the diagonal."""
    from meanmap.primitives import compiled

    cells = np.repeat(np.arange(len(across) - 1), across[1:] - across[:-1])
    left, right = _or_ones(row_weights, len(a), a.dtype), _or_ones(column_weights, len(b), float)
    out = np.zeros((powers, len(down) - 1, len(across) - 1))
    compiled.exp_cell_sums(a, b, same, down, cells, left, right, a.dtype.type(_floor(a)), out)
    return out


def _or_ones(weights: Floats | None, count: int, precision: Any) -> Floats:
    return np.ones(count, precision) if weights is None else weights.astype(precision)


def _loaded() -> ModuleType | None:
    """The compiled loops, if earlier jobs have paid for them: only for loops that match NumPy to the bit."""
    if "meanmap.primitives.compiled" not in sys.modules and _seconds_lost <= _LOADING_SECONDS:
        return None
    from meanmap.primitives import compiled

    return compiled


@contextmanager
def _losing_time() -> Iterator[None]:
    global _seconds_lost
    start = time.thread_time()
    yield
    _seconds_lost += time.thread_time() - start


def _squares(tile: Array, powers: int) -> Iterator[Array]:
    for power in range(powers):
        tile = square(tile) if power else tile
        yield tile


def _membership(edges: Ints, weights: Floats | None, model: Array) -> Array:
    """(runs, rows): each row's weight in its own run."""
    positions, bounds = like(np.arange(edges[-1]), model), like(edges[:, None], model)
    inside = like((bounds[:-1] <= positions) & (positions < bounds[1:]), model)
    return inside if weights is None else inside * like(weights, model)


def _equal_runs(edges: Ints) -> list[tuple[int, int, int]]:
    """Neighbouring runs of one length: their first row, their number and that length."""
    lengths = np.diff(edges)
    changes = np.flatnonzero(np.diff(lengths, prepend=-1, append=-1)).tolist()
    return [(int(edges[first]), last - first, int(lengths[first])) for first, last in pairwise(changes)]


def _run_sums(values: Floats, runs: list[tuple[int, int, int]]) -> Floats:
    """Sums over runs of rows, each added strictly in order."""
    width = values.shape[1]
    if width == 1:  # NumPy would add a lone column pairwise
        return _run_sums(values.repeat(2, axis=1), runs)[:, :1]
    parts = [
        values[first : first + count * length].reshape(count, length, width) for first, count, length in runs
    ]
    return np.concat([np.add.reduce(part, axis=1) for part in parts])


def sweep(
    gaps: Floats,
    losses: Floats,
    polynomial: tuple[float, ...],
    weights: Floats,
    state: Floats,
    targets: Ints,
    out: Floats,
    scales: Floats | None = None,
) -> None:
    """Add Σ polynomial(r)·exp(−rate·r)·weights[j], over the rows j before each row i, to out[targets[i]].

    The rows stand on a line, `gaps[i]` after the one before, r is the distance from i to j, and `losses` is
    1 − exp(−rate·gaps). `state` starts as zeros, (len(polynomial), columns), and carries on to the next call.
    What row i adds is multiplied by `scales[i]`.
    """
    from meanmap.primitives import compiled

    weights = np.ascontiguousarray(weights, dtype=np.float64)
    scales = np.ones(len(gaps)) if scales is None else scales
    compiled.sweep(gaps, losses, np.array(polynomial, dtype=np.float64), weights, state, targets, out, scales)
