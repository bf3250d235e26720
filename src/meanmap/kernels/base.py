"""What every kernel provides, and the kernels made from other kernels."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Real
from typing import Any, ClassVar, Self

from meanmap.data.convert import as_samples
from meanmap.data.missing import OMIT, refuse_missing
from meanmap.data.pooling import pool
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError, check_positive
from meanmap.kernels.shortcuts import Factor, Semiseparable
from meanmap.primitives.arrays import Array, Ints


@dataclass(frozen=True)
class Use:
    """What the caller will do with the kernel's values, and so which shortcuts cannot matter."""

    contrast: bool = False
    """Terms of the form f(a) + f(b) cancel, as they do in MMD and HSIC."""
    ranking: bool = False
    """The values only rank a statistic among its draws, so float32 will do where the data allows."""
    squarings: int = 0
    """The values will be squared this many times, which magnifies their errors."""


EXACT = Use()


class Points(ABC):
    """Rows as one kernel sees them. Only slices of the same `Points` may meet in `gram`."""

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
    """A similarity between rows. `k(a, b)` is the Gram block, and kernels add and multiply."""

    accepts_missing: ClassVar[bool] = False
    anchored: ClassVar[bool] = False
    """Whether k(0, ·) is 0."""

    @property
    def characteristic(self) -> bool | None:
        """Whether an MMD of 0 implies equal distributions. None if that is unknown."""
        return None

    @property
    def blind_spot(self) -> str:
        """What a test cannot see, if the kernel is not characteristic."""
        return "differences that leave the mean of its features unchanged"

    @abstractmethod
    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        """The rows of `sample`, ready for this kernel. The kernel must have been adapted."""

    def adapt(self, sample: Sample) -> Kernel:
        """This kernel with whatever it left open, such as a bandwidth, chosen from `sample`."""
        return self

    def notes(self, sample: Sample) -> list[str]:
        """What the user of a test should know about this kernel on `sample`."""
        return []

    def reads(self, sample: Sample) -> Sample:
        """The columns of `sample` that the kernel looks at."""
        return sample

    def refuse_gaps(self, sample: Sample, remedy: str = OMIT) -> None:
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

    def __mul__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Kernel):
            return Product((self, other))
        if not isinstance(other, Real):
            return NotImplemented
        check_positive("A kernel's factor", other)
        return Sum((self,), float(other))

    __rmul__ = __mul__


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

    def reads(self, sample: Sample) -> Sample:
        return sample.select(self.columns)

    def points(self, sample: Sample, use: Use = EXACT) -> Points:
        return self.kernel.points(self.reads(sample), use)

    def adapt(self, sample: Sample) -> Kernel:
        return replace(self, kernel=self.kernel.adapt(self.reads(sample)))

    def notes(self, sample: Sample) -> list[str]:
        return self.kernel.notes(self.reads(sample))

    def refuse_gaps(self, sample: Sample, remedy: str = OMIT) -> None:
        self.kernel.refuse_gaps(self.reads(sample), remedy)

    def __repr__(self) -> str:
        return f"{self.kernel!r}.on({', '.join(map(repr, self.columns))})"


@dataclass(frozen=True)
class _Combination(Kernel):
    parts: tuple[Kernel, ...]

    def reads(self, sample: Sample) -> Sample:
        read = {name for part in self.parts for name in part.reads(sample).names}
        return sample.select(name for name in sample.names if name in read)

    def adapt(self, sample: Sample) -> Kernel:
        return replace(self, parts=tuple(part.adapt(sample) for part in self.parts))

    def notes(self, sample: Sample) -> list[str]:
        return [note for part in self.parts for note in part.notes(sample)]

    def refuse_gaps(self, sample: Sample, remedy: str = OMIT) -> None:
        for part in self.parts:
            part.refuse_gaps(sample, remedy)


@dataclass(frozen=True)
class Sum(_Combination):
    factor: float = 1.0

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
        return _CombinedPoints(
            tuple(part.points(sample, use) for part in self.parts), operator.add, self.factor
        )

    def __repr__(self) -> str:
        terms = " + ".join(map(repr, self.parts))
        return f"({terms})" if self.factor == 1 else f"({self.factor:g} * {terms})"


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
    scale: float = 1.0

    def __len__(self) -> int:
        return len(self.parts[0])

    def __getitem__(self, rows: slice | Ints) -> Self:
        return replace(self, parts=tuple(part[rows] for part in self.parts))

    def gram(self, other: Self) -> Array:
        return self._join([a.gram(b) for a, b in zip(self.parts, other.parts, strict=True)])

    def diagonal(self) -> Array:
        return self._join([part.diagonal() for part in self.parts])

    def _join(self, arrays: list[Array]) -> Array:
        joined = reduce(self.combine, arrays)
        return joined if self.scale == 1 else self.scale * joined

    @property
    def cost(self) -> float:
        return sum(part.cost for part in self.parts)
