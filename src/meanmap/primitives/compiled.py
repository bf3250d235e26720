"""Serial loops for the CPU that release the GIL. `loops.py` gives the NumPy meaning of each."""

# mypy: disable-error-code="no-untyped-call, typeddict-item"

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import overload

from meanmap.primitives.arrays import Floats, Ints

_BLOCK = 128
"""So many rows, laid out column after column, stay in the nearest cache."""
# Chebyshev fits of (2^x − 1)/x, exact to the rounding of each precision.
_SINGLE_SERIES = tuple(
    map(
        np.float32,
        (0.69314718803, 0.24022650761, 0.05550357114, 9.618082557e-3, 1.339086336e-3, 1.545316295e-4),
    )
)
_DOUBLE_SERIES = (
    0.6931471805599453, 0.24022650695910097, 0.0555041086648216, 0.009618129107606888,
    0.0013333558146416936, 0.0001540353044173605, 1.525273382983612e-05, 1.321544258792169e-06,
    1.0178062445845774e-07, 7.072585949269223e-09, 4.4549605981865186e-10,
)  # fmt: skip


class _ForgivingCache(FunctionCache):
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


def _compiled(
    function: Callable[..., None], *, fused: bool = True, reordered: bool = False
) -> Callable[..., None]:
    loop = numba.njit(**_options(fused, reordered))(function)
    with suppress(RuntimeError):  # no folder is writable
        loop._cache = _ForgivingCache(function)
    return cast(Callable[..., None], loop)


def _options(fused: bool = True, reordered: bool = False) -> dict[str, Any]:
    # Equal inputs must give equal outputs wherever they stand, so only sums of whole rows are `reordered`.
    liberties = {"nsz", "nnan", *["contract"] * fused, *["reassoc"] * reordered}
    return {"nogil": True, "fastmath": liberties, "error_model": "numpy"}


def _exp2(power: Any) -> Any:
    """2^power for a power that is positive only by rounding, stopping at the floor of `loops.py`."""


@overload(_exp2, jit_options={**_options(), "forceinline": True}, strict=False)
def _exp2_in(power: Any) -> Callable[[Any], Any]:
    """Adding 1.5·2^digits rounds the power, and leaves the whole number in the lowest bits of the sum.

    The series, fitted on [−1/2, 1/2], are grouped so that their terms do not wait for each other.
    """

    def single(power: Any) -> Any:
        f, c = np.float32, _SINGLE_SERIES
        power = max(power, f(-60))
        shifted = power + f(1.5 * 2**23)
        x = power - (shifted - f(1.5 * 2**23))
        xx = x * x
        series = (f(1) + x * c[0]) + xx * ((c[1] + x * c[2]) + xx * (c[3] + x * c[4] + xx * c[5]))
        return np.int32(f(series).view(np.int32) + (f(shifted).view(np.int32) << 23)).view(np.float32)

    def double(power: Any) -> Any:
        f, c = np.float64, _DOUBLE_SERIES
        power = max(power, -490.0)
        shifted = power + 1.5 * 2**52
        x = power - (shifted - 1.5 * 2**52)
        xx = x * x
        high = (c[7] + x * c[8]) + xx * (c[9] + x * c[10])
        middle = (c[3] + x * c[4]) + xx * (c[5] + x * c[6]) + xx * xx * high
        series = (1 + x * c[0]) + xx * (c[1] + x * c[2]) + xx * xx * middle
        return np.int64(f(series).view(np.int64) + (f(shifted).view(np.int64) << 52)).view(np.float64)

    return single if power.bitwidth == 32 else double


@_compiled
def decay(flat: Floats, slope: Any) -> None:
    """2^(slope·v), or 1 where that would be more."""
    zero = slope - slope
    for i in range(flat.size):
        flat[i] = _exp2(min(flat[i] * slope, zero))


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


@numba.njit(forceinline=True, **_options())  # type: ignore[untyped-decorator]
def _two_rows(a: Floats, first: int, second: int, block: Floats, out: Floats) -> None:
    """The inner products of two rows of `a` with a transposed block, at 0 and at `_BLOCK` in `out`.

    Two rows and four columns a sweep leave the processor more to multiply than to load.
    """
    out[:] = 0
    for k in range(0, a.shape[1], 4):
        p0, p1, p2, p3 = a[first, k], a[first, k + 1], a[first, k + 2], a[first, k + 3]
        q0, q1, q2, q3 = a[second, k], a[second, k + 1], a[second, k + 2], a[second, k + 3]
        own = block[k * _BLOCK :]
        for j in range(_BLOCK):
            b0, b1, b2, b3 = own[j], own[j + _BLOCK], own[j + 2 * _BLOCK], own[j + 3 * _BLOCK]
            out[j] = out[j] + p0 * b0 + p1 * b1 + p2 * b2 + p3 * b3
            out[j + _BLOCK] = out[j + _BLOCK] + q0 * b0 + q1 * b1 + q2 * b2 + q3 * b3


@_compiled
def exp_cell_sums(
    a: Floats,
    b: Floats,
    same: bool,
    down: Ints,
    cells: Ints,
    left: Floats,
    right: Floats,
    floor: Any,
    out: Floats,
) -> None:
    """Add to `out` the `cell_sums` of the tile 2^(a·bᵀ), which is never stored.

    The width is a multiple of 4, and `cells` has the cell of each row of `b`. If the rows are the `same`,
    only the pairs above the diagonal count.
    """
    block, pair = np.zeros(a.shape[1] * _BLOCK, a.dtype), np.empty(2 * _BLOCK, a.dtype)
    totals, powers = np.empty(len(out) * _BLOCK, a.dtype), len(out)
    for start in range(0, len(b), _BLOCK):
        size = min(_BLOCK, len(b) - start)
        for j in range(size):
            for k in range(b.shape[1]):
                block[k * _BLOCK + j] = b[start + j, k]
        for run in range(len(down) - 1):
            stop = min(down[run + 1], start + size) if same else down[run + 1]
            totals[:] = 0
            for i in range(down[run], stop, 2):
                second = min(i + 1, stop - 1)
                upper, lower = left[i], left[second] if second > i else floor - floor
                _two_rows(a, i, second, block, pair)
                if same and second >= start:
                    pair[: max(i + 1 - start, 0)] = -np.inf
                    pair[_BLOCK : _BLOCK + second + 1 - start] = -np.inf
                for j in range(_BLOCK):
                    p, q = _exp2(pair[j]), _exp2(pair[j + _BLOCK])
                    pair[j], pair[j + _BLOCK] = p, q
                    totals[j] = totals[j] + upper * p + lower * q
                for power in range(1, powers):
                    own = totals[power * _BLOCK :]
                    for j in range(_BLOCK):
                        p, q = max(pair[j], floor), max(pair[j + _BLOCK], floor)
                        pair[j], pair[j + _BLOCK] = p * p, q * q
                        own[j] = own[j] + upper * (p * p) + lower * (q * q)
            for power in range(powers if stop > down[run] else 0):
                for j in range(size):
                    out[power, run, cells[start + j]] += totals[power * _BLOCK + j] * right[start + j]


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
