"""All compiled code: serial loops that release the GIL. `loops.py` gives the NumPy meaning of each."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

from meanmap.primitives.arrays import Floats, Ints


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, in which a damaged file or a full disk only means compiling again."""

    def load_overload(self, *key: Any) -> Any:
        try:
            return super().load_overload(*key)
        except Exception:  # unpickling a damaged file may raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with suppress(Exception):
            super().save_overload(*entry)


def _compiled(function: Callable[..., None], *, fused: bool = True) -> Callable[..., None]:
    # No reassociation: equal inputs must give equal outputs wherever they stand in a tile.
    liberties = {"nsz", "nnan", "contract"} if fused else {"nsz", "nnan"}
    loop = numba.njit(nogil=True, fastmath=liberties, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable
        loop._cache = _ForgivingCache(function)
    return cast(Callable[..., None], loop)


@_compiled
def decay32(flat: Floats, rate: np.float32) -> None:
    """exp(-rate·v) as 2^whole · 2^part, with the Taylor series of 2^part on [-1/2, 1/2]."""
    f = np.float32
    slope = f(-rate * 1.4426950408889634)
    for i in range(flat.size):
        power = max(min(flat[i] * slope, f(0)), f(-60))
        whole = np.rint(power)
        part = power - whole
        series = f(1.5403530393381608e-4) + part * f(1.5252733804059838e-5)
        series = f(9.618129107628477e-3) + part * (f(1.3333558146428443e-3) + part * series)
        series = f(0.2402265069591007) + part * (f(5.550410866482158e-2) + part * series)
        series = f(1) + part * (f(0.6931471805599453) + part * series)
        flat[i] = series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@_compiled
def decay64(flat: Floats, rate: float) -> None:
    """exp(-rate·v) as 2^whole · e^part, with the Taylor series of e^part on [-ln 2/2, ln 2/2]."""
    for i in range(flat.size):
        power = max(min(-rate * flat[i], 0.0), -340.0)
        whole = np.rint(power * 1.4426950408889634)
        part = power - whole * 0.6931471803691238 - whole * 1.9082149292705877e-10
        series = 1 / 3628800 + part * (1 / 39916800 + part * (1 / 479001600))
        series = 1 / 5040 + part * (1 / 40320 + part * (1 / 362880 + part * series))
        series = 1 / 24 + part * (1 / 120 + part * (1 / 720 + part * series))
        series = 1 + part * (1 + part * (1 / 2 + part * (1 / 6 + part * series)))
        flat[i] = series * np.int64((np.int64(np.int32(whole)) + 1023) << 52).view(np.float64)


@_compiled
def differences(a: Floats, columns: Floats, absolute: bool, out: Floats) -> None:
    """Add to `out` the squared or absolute differences between rows of `a` and columns of `columns`."""
    width, count = columns.shape
    for i in range(a.shape[0]):
        row = out[i]
        row[:] = 0
        done = 0
        while not absolute and done + 4 <= width:  # four columns a sweep keep the sum in a register
            a0, a1, a2, a3 = a[i, done], a[i, done + 1], a[i, done + 2], a[i, done + 3]
            b0, b1, b2, b3 = columns[done], columns[done + 1], columns[done + 2], columns[done + 3]
            for j in range(count):
                d0, d1, d2, d3 = a0 - b0[j], a1 - b1[j], a2 - b2[j], a3 - b3[j]
                row[j] = row[j] + d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3
            done += 4
        for k in range(done, width):
            value, column = a[i, k], columns[k]
            for j in range(count):
                gap = value - column[j]
                row[j] += abs(gap) if absolute else gap * gap


@partial(_compiled, fused=False)
def cell_sums(
    tile: Floats, down: Ints, across: Ints, left: Floats, right: Floats, floor: Any, out: Floats
) -> None:
    """out[p, r, c] = Σ left·tile^(2^p)·right over a cell, rounded just as NumPy's is. Overwrites `tile`."""
    powers, count = len(out), tile.shape[1]
    totals = np.empty((powers, count), tile.dtype)
    for run in range(len(down) - 1):
        totals[:] = 0
        for i in range(down[run], down[run + 1]):
            row, total, weight = tile[i], totals[0], left[i]
            for j in range(count):
                total[j] += row[j] * weight
            for power in range(1, powers):
                total = totals[power]
                for j in range(count):
                    value = max(row[j], floor)
                    row[j] = value * value
                    total[j] += value * value * weight
        for power in range(powers):
            for cell in range(len(across) - 1):
                whole = 0.0
                for column in range(np.uintp(across[cell]), np.uintp(across[cell + 1])):
                    whole += totals[power, column] * right[column]
                out[power, run, cell] = whole


@_compiled
def sweep(
    gaps: Floats,
    losses: Floats,
    polynomial: Floats,
    weights: Floats,
    state: Floats,
    targets: Ints,
    out: Floats,
    scales: Floats,
) -> None:
    """state[p] holds Σ weights·r^p·exp(−rate·r) over the rows passed, at their distances r from here."""
    terms, width = state.shape
    for i in range(len(gaps)):
        gap, loss, target = gaps[i], losses[i], np.uintp(targets[i])
        for p in range(terms):
            for c in range(width):
                kept = state[p, c] - loss * state[p, c]
                state[p, c] = kept if abs(kept) > 1e-250 else 0.0
        for lowest in range(terms - 1):  # Pascal's triangle turns powers of r into powers of r + gap
            for p in range(terms - 1, lowest, -1):
                for c in range(width):
                    state[p, c] += gap * state[p - 1, c]
        for p in range(terms):
            coefficient = polynomial[p] * scales[i]
            for c in range(width):
                out[target, c] += coefficient * state[p, c]
        for c in range(width):
            state[0, c] += weights[i, c]
