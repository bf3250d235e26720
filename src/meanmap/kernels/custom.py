"""Kernels that the user computes: a stored Gram matrix, or a function of two blocks of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from meanmap.data.convert import as_sample
from meanmap.data.missing import refuse_missing
from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.errors import InputError, InputTypeError
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import EXACT, Kernel, Points, Use
from meanmap.primitives.arrays import Array, Floats, Ints, is_tensor, namespace, to_numpy

KernelLike: TypeAlias = Kernel | Callable[[Any, Any], Any]
KernelChoice: TypeAlias = KernelLike | Sequence[KernelLike | None] | None


def kernels_for(kernel: KernelChoice, count: int) -> list[Kernel]:
    """A kernel for each of `count` variables, from one for all or one for each. None is automatic."""
    chosen: list[Any] = list(kernel) if isinstance(kernel, list | tuple) else [kernel] * count
    if len(chosen) != count:
        wanted = "one kernel" if count == 1 else f"one kernel, or one for each of the {count} variables"
        raise InputError(f"kernel must be {wanted}, not a sequence of {len(chosen)}.")
    return [Automatic() if each is None else as_kernel(each) for each in chosen]


def as_kernel(kernel: KernelLike) -> Kernel:
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, type) and issubclass(kernel, Kernel):
        raise InputTypeError(f"kernel must be an instance: write {kernel.__name__}(), with brackets.")
    if not callable(kernel):
        raise InputTypeError(
            "kernel must be None, a kernel such as meanmap.kernels.Gaussian(), or a function of two blocks"
            f" of rows, not {kernel!r}."
        )
    return Custom(kernel)


class Precomputed(Kernel):
    """A stored kernel. The data given with it are row numbers, such as `range(n)`.

    `gram` is the symmetric matrix of the kernel between all rows. If it is a tensor, estimates are tensors
    with its gradient.

    >>> Precomputed([[2, 1], [1, 2]])([0], [0, 1])
    array([[2., 1.]])
    """

    def __init__(self, gram: Any) -> None:
        sample = as_sample(gram, "The Gram matrix")
        refuse_missing(sample, "Fill it in")
        matrix = to_numpy(sample.numbers("Precomputed")).astype(np.float64, copy=False)
        if len(sample) != sample.width:
            raise InputError(f"A Gram matrix over all rows is square, not {len(sample)} × {sample.width}.")
        few = evenly(len(matrix), 256)
        _check_gram(matrix[np.ix_(few, few)], "The precomputed matrix")
        self.gram = matrix
        self._given = sample.values if is_tensor(sample.values) else matrix

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        rows = sample.host[:, 0]
        inside = (rows == np.floor(rows)) & (rows >= 0) & (rows < len(self.gram))
        if sample.width != 1 or sample.levels or not inside.all():
            raise InputError(
                f"With Precomputed, the data are row numbers of the matrix, from 0 to {len(self.gram) - 1}."
                " For two samples of n and m rows, pass range(n) and range(n, n + m)."
            )
        return _StoredPoints(self.gram if use.ranking else self._given, rows.astype(np.intp))

    def __repr__(self) -> str:
        return f"Precomputed({len(self.gram)} × {len(self.gram)})"


def stored_points(gram: Floats) -> Points:
    return _StoredPoints(gram, np.arange(len(gram)))


@dataclass(frozen=True)
class _StoredPoints(Points):
    matrix: Array
    rows: Ints

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return replace(self, rows=self.rows[rows])

    def gram(self, other: Self) -> Array:
        return self.matrix[np.ix_(self.rows, other.rows)]

    def diagonal(self) -> Array:
        return self.matrix[self.rows, self.rows]


@dataclass(frozen=True)
class Custom(Kernel):
    """A kernel of your own. A plain function that is given as `kernel=` becomes one of these.

    `function` takes two blocks of rows and returns their Gram block. A block is a matrix of numbers, or a
    vector of the strings or objects that were given. Several threads may call the function at once.
    """

    function: Callable[[Any, Any], Any]
    fixed = True

    def adapt(self, sample: Sample) -> Kernel:
        points = self.points(sample.take(evenly(len(sample), 32)))
        _check_gram(to_numpy(points.gram(points)), "The kernel function's result")
        return self

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        return _CalledPoints(self.function, sample.cells(), use.blind)

    def __repr__(self) -> str:
        return f"Custom({getattr(self.function, '__name__', type(self.function).__name__)})"


@dataclass(frozen=True)
class _CalledPoints(Points):
    function: Callable[[Any, Any], Any]
    cells: Array
    blind: bool

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return replace(self, cells=self.cells[rows])

    def gram(self, other: Self) -> Array:
        block = self.function(self.cells, other.cells)
        block = block.clone() if is_tensor(block) else np.array(block, dtype=np.float64)
        if tuple(block.shape) != (len(self), len(other)):
            raise InputError(
                f"A kernel function takes two blocks of rows and returns their Gram block. Given {len(self)}"
                f" and {len(other)} rows, this one returned the shape {tuple(block.shape)}."
            )
        if not self.blind and not namespace(block).isfinite(block).all():
            raise InputError("The kernel function returned NaN or an infinity.")
        return block

    def diagonal(self) -> Array:
        parts = [self[start : start + 32] for start in range(0, len(self), 32)]
        diagonals = [part.gram(part).diagonal() for part in parts]
        return namespace(diagonals[0]).concat(diagonals)

    @property
    def cost(self) -> float:
        return 10.0


def _check_gram(matrix: Floats, what: str) -> None:
    size = np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > 1e-5 * size:
        raise InputError(f"{what} is not symmetric, so it is not a Gram matrix.")
    # Tests see only the centred matrix, so minus a distance is a fine kernel.
    centred = matrix - matrix.mean(axis=0) - matrix.mean(axis=1)[:, None] + matrix.mean()
    spectrum = np.linalg.eigvalsh(centred)
    if -spectrum[0] > spectrum[-1] + 1e-9 * size * len(matrix):
        raise InputError(
            f"{what} looks like distances, not similarities: rows are less like themselves than like others."
            " Turn distances D into a kernel first, for example exp(-D**2 / (2 * h**2)) or -D."
        )
