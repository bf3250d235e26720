"""Element-wise steps on a tile. Each may overwrite a NumPy tile, and leaves a tensor to its gradient."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from types import ModuleType

import numpy as np

from meanmap.primitives.arrays import Array, Ints, is_tensor, like, namespace

_thread = threading.local()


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
        return (tile * -rate).clamp(min=-reach).exp()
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
    return np.square(tile.clip(_floor(tile), 1.0, out=tile), out=tile)


def differences(a: Array, b: Array, *, absolute: bool = False) -> Array:
    """The sum of squared (or absolute) differences between each row of `a` and each row of `b`."""
    if not is_tensor(a) and (compiled := _compiled()):
        out = np.empty((len(a), len(b)), a.dtype)
        compiled.differences(np.ascontiguousarray(a), np.ascontiguousarray(b.T), absolute, out)
        return out
    total = namespace(a).zeros((len(a), len(b)), dtype=a.dtype, device=a.device)
    for left, right in zip(a.T, b.T if is_tensor(b) else b.T.copy(), strict=True):
        gap = left[:, None] - right
        total += abs(gap) if absolute else gap * gap
    return total


def run_sums(tile: Array, edges: Ints, powers: int = 1) -> Array:
    """Sum tile, tile², tile⁴, ... over each run of rows: an array of (powers, runs, columns).

    `edges` rises from 0 to the number of rows, and a run may be empty.
    """
    runs = len(edges) - 1
    if not is_tensor(tile) and (compiled := _compiled()):
        out = np.zeros((powers, runs, tile.shape[1]), tile.dtype)
        compiled.run_sums(np.ascontiguousarray(tile), edges, tile.dtype.type(_floor(tile)), out)
        return out
    membership = np.zeros((runs, len(tile)), np.float32)
    for run, (start, stop) in enumerate(pairwise(edges.tolist())):
        membership[run, start:stop] = 1
    adder = like(membership, tile)
    sums = [adder @ tile]
    for _ in range(1, powers):
        tile = square(tile)
        sums.append(adder @ tile)
    return namespace(tile).stack(sums)
