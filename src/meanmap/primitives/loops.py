"""Element-wise steps on a tile. Each may overwrite a NumPy tile, and leaves a tensor to its gradient."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from types import ModuleType

import numpy as np

from meanmap.primitives.arrays import Array, Floats, Ints, is_tensor, like, namespace, to_numpy, widen

_LOADING_SECONDS = 0.4
"""About what loading Numba takes. Small jobs load it once they have together lost as much without it."""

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
    return _compiled() is not None and not is_tensor(array)


def _floor(tile: Array) -> float:
    """A negligible value whose square is still normal: subnormal numbers are very slow to multiply."""
    return 2.0**-60 if tile.dtype.itemsize == 4 else 2.0**-490


def decay(tile: Array, rate: float = 1.0) -> Array:
    """exp(-rate · tile), for a tile that is negative only by rounding."""
    reach = -float(np.log(_floor(tile)))
    if is_tensor(tile):
        exponent = tile * -rate
        exponent.detach().clamp_(min=-reach)  # unseen by the gradient, which is negligible there too
        return exponent.exp_()
    if (compiled := _compiled()) and tile.flags.c_contiguous:
        loop = compiled.decay32 if tile.dtype == np.float32 else compiled.decay64
        loop(tile.reshape(-1), tile.dtype.type(rate))
        return tile
    tile *= -rate
    return np.exp(tile.clip(-reach, 0.0, out=tile), out=tile)


def root(tile: Array) -> Array:
    """The square root, with 0 for what rounding made negative, and a finite gradient there."""
    if is_tensor(tile):
        apart = tile > 0
        return tile.where(apart, 1.0).sqrt() * apart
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
    if is_tensor(a) and absolute:
        from meanmap.primitives.tensors import absolute_differences

        return absolute_differences(a, b)
    total = namespace(a).zeros((len(a), len(b)), dtype=a.dtype, device=a.device)
    for left, right in zip(a.T, b.T if is_tensor(b) else b.T.copy(), strict=True):
        gap = left[:, None] - right
        total += abs(gap) if absolute else gap * gap
    return total


def minus(tile: Array, amount: Array) -> Array:
    return tile - amount if is_tensor(tile) else np.subtract(tile, amount, out=tile)


def hollow(tile: Array) -> Array:
    """A square tile with zeros on its diagonal."""
    if is_tensor(tile):
        return tile.clone().fill_diagonal_(0)
    np.fill_diagonal(tile, 0)
    return tile


def inner(a: Array, b: Array) -> Array:
    """The sum of the entrywise product."""
    # In float32, PyTorch's dot product loses digits that its sum keeps.
    return (a * b).sum() if is_tensor(a) else np.vdot(a, b)


def cell_sums(tile: Array, down: Ints, across: Ints, powers: int = 1) -> Floats:
    """Sum tile, tile², tile⁴, ... over the cells between edges: an array of (powers, down, across).

    Edges rise from 0 to the tile's side, and a cell may be empty. The compiled loop and NumPy agree to the
    last bit, so it cannot matter to a result whether earlier jobs have loaded Numba.
    """
    global _seconds_lost
    out = np.empty((powers, len(down) - 1, len(across) - 1))
    if is_tensor(tile):
        left, right = _membership(down, tile), _membership(across, widen(tile[:0]))
        for power in range(powers):
            tile = square(tile) if power else tile
            out[power] = to_numpy(widen(left @ tile) @ right.T)
    elif "meanmap.primitives.compiled" in sys.modules or _seconds_lost > _LOADING_SECONDS:
        from meanmap.primitives import compiled

        compiled.cell_sums(np.ascontiguousarray(tile), down, across, tile.dtype.type(_floor(tile)), out)
    else:
        start, tile = time.thread_time(), np.ascontiguousarray(tile)
        rows, columns = _equal_runs(down), _equal_runs(across)
        for power in range(powers):
            tile = square(tile) if power else tile
            out[power] = _run_sums(_run_sums(tile, rows).T.astype(np.float64, order="C"), columns).T
        _seconds_lost += time.thread_time() - start
    return out


def _membership(edges: Ints, model: Array) -> Array:
    positions, bounds = like(np.arange(edges[-1]), model), like(edges[:, None], model)
    return like((bounds[:-1] <= positions) & (positions < bounds[1:]), model)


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
) -> None:
    """Add Σ polynomial(r)·exp(−rate·r)·weights[j], over the rows j before each row i, to out[targets[i]].

    The rows stand on a line, `gaps[i]` after the one before, r is the distance from i to j, and `losses` is
    1 − exp(−rate·gaps). `state` starts as zeros, (len(polynomial), columns), and carries on to the next call.
    """
    from meanmap.primitives import compiled

    weights = np.ascontiguousarray(weights, dtype=np.float64)
    compiled.sweep(gaps, losses, np.array(polynomial, dtype=np.float64), weights, state, targets, out)
