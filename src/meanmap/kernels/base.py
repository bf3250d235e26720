"""What every kernel provides, and the kernels made from other kernels."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Real
from typing import Any, ClassVar, Self

from meanmap.data.convert import as_samples
from meanmap.data.missing import refuse_missing
from meanmap.data.pooling import pool
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError, InputTypeError, check_positive
from meanmap.kernels.shortcuts import Factor, Semiseparable
from meanmap.primitives.arrays import (
    Array,
    Ints,
    common_model,
    is_tensor,
    like,
    namespace,
    readable,
    to_numpy,
    widen,
)


@dataclass(frozen=True)
class Use:
    """What the caller will do with the kernel's values, and so which shortcuts cannot matter."""

    contrast: bool = False
    """Terms of the form f(a) + f(b) cancel, as they do in MMD and HSIC."""
    ranking: bool = False
    """The values only rank a statistic among its draws, so float32 will do where the data allows."""
    squarings: int = 0
    """The values will be squared this many times, which magnifies their errors."""
    blind: bool = False
    """The data are tensors on a device or under a transform, so no step may look at their values."""


EXACT = Use()


class Points(ABC):
    """Rows as one kernel sees them. Only slices of the same `Points` may meet in `gram`."""

    @property
    def repeatable(self) -> bool:
        """Whether a tile is sure to be the same when it is computed again, from the fields alone."""
        return False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: slice | Ints) -> Self: ...

    @abstractmethod
    def gram(self, other: Self) -> Array:
        """The kernel between each row here and each row of `other`: a new array, free to overwrite."""

    @abstractmethod
    def diagonal(self) -> Array:
        """The kernel between each row and itself."""

    @property
    def cost(self) -> float:
        """The work for one pair of rows, in units of a Gaussian kernel on a few columns."""
        return 1.0

    @property
    def model(self) -> Array:
        """An array with the library, device and precision of a tile, and with a gradient if that has one."""
        return self[:1].gram(self[:1])

    def factor(self, squarings: int = 0) -> Factor | None:
        """The Gram matrix, squared entrywise so many times, in an exact low-rank form if it has one."""
        return None

    def semiseparable(self) -> Semiseparable | None:
        """The kernel in a form that a sort can sum, if it has one."""
        return None

    def joined(self, other: Self) -> Self | None:
        """These rows and then those of `other`, if together they might have a shortcut."""
        return None


class Kernel(ABC):
    """A similarity between rows. `k(a, b)` is the Gram block, and kernels add and multiply.

    `k(a)` is the Gram matrix of one sample. `k.fit(x, y)` fixes what the kernel leaves open, such as a
    bandwidth, and `k.on("price")` reads only that column.
    """

    accepts_missing: ClassVar[bool] = False
    anchored: ClassVar[bool] = False
    """Whether k(0, ·) is 0."""

    @property
    def characteristic(self) -> bool | None:
        """Whether an MMD of 0 implies equal distributions. None if that is unknown."""
        return None

    @property
    def fixed(self) -> bool:
        """Whether it leaves nothing open, and makes `points` of tensors without looking at them."""
        return False

    @property
    def blind_spot(self) -> str:
        """What a test cannot see, if the kernel is not characteristic."""
        return "differences that leave the mean of its features unchanged"

    @abstractmethod
    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        """The rows of `sample`, ready for this kernel. The kernel must have been adapted."""

    def summed_points(self, terms: Sequence[tuple[Array, Kernel]], sample: Sample, use: Use) -> Points | None:
        """The points of Σ factor·kernel over `terms`, this kernel among them, if they can share work."""
        return None

    def adapt(self, sample: Sample) -> Kernel:
        """This kernel with whatever it left open, such as a bandwidth, chosen from `sample`."""
        return self

    def notes(self, sample: Sample) -> list[str]:
        """What the user of a test should know about this kernel on `sample`."""
        return []

    def reads(self, sample: Sample) -> Sample:
        """The columns of `sample` that the kernel looks at."""
        return sample

    def refuse_gaps(self, sample: Sample, remedy: str | None = None) -> None:
        """Raise if `sample` lacks a value that the kernel cannot do without."""
        if not self.accepts_missing:
            refuse_missing(self.reads(sample), remedy)

    def fit(self, *data: Any) -> Kernel:
        """This kernel with its open choices made on the pooled rows of `data`."""
        return self.adapt(self.checked(as_samples(data)))

    def checked(self, samples: list[Sample]) -> Sample:
        """The pooled `samples`, if they lack no value that the kernel needs."""
        samples = [self.reads(sample) for sample in samples]
        for sample in samples:
            self.refuse_gaps(sample, "Drop that row, or fill the value in")
        return pool(samples)

    def __call__(self, a: Any, b: Any = None) -> Array:
        samples = as_samples([a] if b is None else [a, b])
        pooled = self.checked(samples)
        points = self.adapt(pooled).points(pooled)
        return points[: len(samples[0])].gram(points[len(pooled) - len(samples[-1]) :])

    def on(self, *columns: Name | list[Name]) -> Kernel:
        """This kernel on the named columns only. The columns of an array are named 0, 1, ..."""
        names = [name for each in columns for name in (each if isinstance(each, list | tuple) else [each])]
        if not names:
            raise InputError("on() needs at least one column.")
        return OnColumns(self, tuple(names))

    def __add__(self, other: Kernel) -> Kernel:
        return Sum((self, other)) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: int) -> Any:
        return self if isinstance(other, int) and other == 0 else NotImplemented  # where `sum` starts

    def __mul__(self, other: Kernel | float | Array) -> Kernel:
        if isinstance(other, Kernel):
            return Product((self, other))
        factor: Any = other
        if not (is_tensor(factor) or isinstance(factor, Real)):
            return NotImplemented
        check_parameter("A kernel's factor", factor)
        return Sum((self,), factor.reshape(()) if is_tensor(factor) else float(factor))

    __rmul__ = __mul__


def check_parameter(name: str, value: Any) -> None:
    """A positive number. Of a tensor that cannot be read at once, only the size is checked."""
    if is_tensor(value) and value.numel() != 1:
        raise InputTypeError(f"{name} must be one number, not a tensor of shape {tuple(value.shape)}.")
    if readable(value):
        check_positive(name, value)


def check_gaps(kernel: Kernel, sample: Sample, nan_policy: str) -> None:
    """Raise for a missing value that `nan_policy` neither drops nor leaves to the kernel."""
    if nan_policy == "raise":
        refuse_missing(kernel.reads(sample))
    elif nan_policy == "auto":
        kernel.refuse_gaps(sample)


@dataclass(frozen=True)
class OnColumns(Kernel):
    kernel: Kernel
    columns: tuple[Name, ...]

    @property
    def characteristic(self) -> bool | None:
        """As the inner kernel is, for the distribution of the chosen columns."""
        return self.kernel.characteristic

    @property
    def blind_spot(self) -> str:
        return self.kernel.blind_spot

    @property
    def fixed(self) -> bool:
        return self.kernel.fixed

    def reads(self, sample: Sample) -> Sample:
        return sample.select(self.columns)

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        if not use.blind or not all(name in sample.names for name in self.columns):
            return self.kernel.points(self.reads(sample), use)
        # A list of positions would be copied to the device, which waits for it.
        columns = [sample.values[:, sample.names.index(name)] for name in self.columns]
        return self.kernel.points(Sample(namespace(sample.values).stack(columns, 1), self.columns), use)

    def adapt(self, sample: Sample) -> Kernel:
        return replace(self, kernel=self.kernel.adapt(self.reads(sample)))

    def notes(self, sample: Sample) -> list[str]:
        return self.kernel.notes(self.reads(sample))

    def refuse_gaps(self, sample: Sample, remedy: str | None = None) -> None:
        self.kernel.refuse_gaps(self.reads(sample), remedy)

    def __repr__(self) -> str:
        return f"{self.kernel!r}.on({', '.join(map(repr, self.columns))})"


@dataclass(frozen=True)
class _Combination(Kernel):
    parts: tuple[Kernel, ...]

    @property
    def fixed(self) -> bool:
        return all(part.fixed for part in self.parts)

    def reads(self, sample: Sample) -> Sample:
        read = {name for part in self.parts for name in part.reads(sample).names}
        return sample.select(name for name in sample.names if name in read)

    def adapt(self, sample: Sample) -> Kernel:
        return replace(self, parts=tuple(part.adapt(sample) for part in self.parts))

    def notes(self, sample: Sample) -> list[str]:
        return [note for part in self.parts for note in part.notes(sample)]

    def refuse_gaps(self, sample: Sample, remedy: str | None = None) -> None:
        for part in self.parts:
            part.refuse_gaps(sample, remedy)


@dataclass(frozen=True)
class Sum(_Combination):
    factor: Array = 1.0

    @property
    def characteristic(self) -> bool | None:
        if len(self.parts) == 1:
            return self.parts[0].characteristic
        whole = [part for part in self.parts if _columns_of(part) == _columns_of(self)]
        if not whole:
            return False
        return any(part.characteristic for part in whole) or None

    @property
    def blind_spot(self) -> str:
        if len(self.parts) == 1:
            return self.parts[0].blind_spot
        return "how the columns of different terms go together, which a product of kernels would see"

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        terms = self.terms()
        if len(terms) > 1 and (shared := terms[0][1].summed_points(terms, sample, use)) is not None:
            return shared
        return _CombinedPoints(
            tuple(part.points(sample, use) for part in self.parts), operator.add, self.factor
        )

    def terms(self) -> list[tuple[Array, Kernel]]:
        """Each kernel that is no sum, with its factor."""
        nested = [part.terms() if isinstance(part, Sum) else [(1.0, part)] for part in self.parts]
        return [(self.factor * factor, kernel) for terms in nested for factor, kernel in terms]

    def __repr__(self) -> str:
        terms = " + ".join(map(repr, self.parts))
        return f"({terms})" if _is_one(self.factor) else f"({float(to_numpy(self.factor)):g} * {terms})"


def _is_one(factor: Array) -> bool:
    return not is_tensor(factor) and factor == 1


@dataclass(frozen=True)
class Product(_Combination):
    @property
    def characteristic(self) -> bool | None:
        # Energy is 0 at the origin, where it would blind the other factors.
        return all(part.characteristic and _never_zero(part) for part in self.parts) or None

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        factors = tuple(part.points(sample, replace(use, contrast=False)) for part in self.parts)
        return multiplied(factors)

    def __repr__(self) -> str:
        return " * ".join(map(repr, self.parts))


def base_kernels(kernel: Kernel, sample: Sample) -> Iterator[tuple[Kernel, Sample]]:
    """The simple kernels that `kernel` is made of, each with the columns that it reads."""
    if isinstance(kernel, OnColumns):
        yield from base_kernels(kernel.kernel, kernel.reads(sample))
    elif isinstance(kernel, Sum | Product):
        for part in kernel.parts:
            yield from base_kernels(part, sample)
    else:
        yield kernel, kernel.reads(sample)


def multiplied(factors: tuple[Points, ...]) -> Points:
    """The same rows under the product of several kernels."""
    return _CombinedPoints(factors, operator.mul)


def _columns_of(kernel: Kernel) -> set[Name] | None:
    """The columns that `kernel` is restricted to, or None if it reads all."""
    if isinstance(kernel, OnColumns):
        return _columns_of(kernel.kernel) or set(kernel.columns)
    if not isinstance(kernel, _Combination):
        return None
    each = [_columns_of(part) for part in kernel.parts]
    return None if None in each else {name for names in each for name in names or ()}


def _never_zero(kernel: Kernel) -> bool:
    if isinstance(kernel, OnColumns):
        return _never_zero(kernel.kernel)
    return all(map(_never_zero, kernel.parts)) if isinstance(kernel, _Combination) else not kernel.anchored


@dataclass(frozen=True)
class _CombinedPoints(Points):
    parts: tuple[Points, ...]
    combine: Callable[[Array, Array], Array]
    scale: Array = 1.0

    def __len__(self) -> int:
        return len(self.parts[0])

    def __getitem__(self, rows: slice | Ints) -> Self:
        return replace(self, parts=tuple(part[rows] for part in self.parts))

    def gram(self, other: Self) -> Array:
        return self._join([a.gram(b) for a, b in zip(self.parts, other.parts, strict=True)])

    def diagonal(self) -> Array:
        return self._join([part.diagonal() for part in self.parts])

    def _join(self, arrays: list[Array]) -> Array:
        if (tensor := common_model(arrays)) is None and is_tensor(self.scale):
            tensor = widen(self.scale)
        joined = reduce(self.combine, arrays if tensor is None else [like(each, tensor) for each in arrays])
        return joined if _is_one(self.scale) else self.scale * joined

    @property
    def repeatable(self) -> bool:
        return all(part.repeatable for part in self.parts)

    @property
    def cost(self) -> float:
        return sum([part.cost for part in self.parts])
