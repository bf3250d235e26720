"""Columns of floats, and the samples that are built from them."""

import datetime
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from meanmap.data.numerals import DecimalMark
from meanmap.data.sample import FINEST, SEVERAL_UNITS, Kind, Name, Sample
from meanmap.errors import InfiniteValueError, InputError, listing, remedy
from meanmap.primitives.arrays import Floats, Ints, namespace

Mark: TypeAlias = Literal["category", "angle", "sequence"]
NUMBERS = (Real, Decimal, np.bool_)
TEXT = (str, bytes)
DATES = (datetime.date, np.datetime64)
DURATIONS = (datetime.timedelta, np.timedelta64)
SCALARS = (*NUMBERS, *TEXT, *DATES, *DURATIONS, complex, type(None))


@dataclass(frozen=True)
class Hints:
    """Which column some cells are, and what is known of how to read them."""

    label: str
    name: Name
    typed: bool = True
    """Whether its source could have stored numbers and missing values, so that text was a choice."""
    tidy: bool = True
    """Whether blanks around a text mean nothing, as in a table but not in a list of strings."""
    mark: Mark | None = None
    missing: Collection[str] = ()
    """Further spellings of a missing value."""
    decimal: DecimalMark | None = None
    """Decides between 1234 and 1.234 where the column itself does not."""
    date_format: str | None = None
    is_label: bool = False
    """Whether it sorts rows into sets, so that a word among numbers, such as "control", is no accident."""

    @property
    def where(self) -> str:
        return f"Column {self.name!r} of {self.label}"


@dataclass(frozen=True)
class Column:
    """One column of a `Sample`, whose fields say what these mean."""

    values: Floats
    kind: Kind = "number"
    levels: NDArray[np.object_] | None = None
    unit: str = ""
    spellings: Mapping[float, str] = field(default_factory=dict)
    vector: Name | None = None


def column_of(sample: Sample, j: int, values: Floats | None = None) -> Column:
    """Column j, or what is known of it with other `values`."""
    return Column(
        sample.host[:, j] if values is None else values,
        sample.kind(j),
        sample.levels.get(j),
        sample.units.get(j, ""),
        sample.spellings.get(j, {}),
        sample.vectors.get(j),
    )


def described(sample: Sample, columns: Mapping[int, Column]) -> Sample:
    """`sample` with all that the `columns` at these positions say, apart from their values."""

    def merged(known: Mapping[int, Any], said: Mapping[int, Any]) -> dict[int, Any]:
        return {j: own for j, own in known.items() if j not in columns} | dict(said)

    items = columns.items()
    return replace(
        sample,
        levels=merged(sample.levels, {j: own.levels for j, own in items if own.levels is not None}),
        kinds=merged(sample.kinds, {j: own.kind for j, own in items if own.kind != "number"}),
        units=merged(sample.units, {j: own.unit for j, own in items if own.unit}),
        spellings=merged(sample.spellings, {j: own.spellings for j, own in items if own.spellings}),
        vectors=merged(sample.vectors, {j: own.vector for j, own in items if own.vector is not None}),
    )


def with_columns(sample: Sample, columns: Mapping[int, Column]) -> Sample:
    """A copy of `sample` with other columns at these positions."""
    if not columns:
        return sample
    values = sample.host.copy()
    for j, column in columns.items():
        values[:, j] = column.values
    return described(replace(sample, values=values), columns)


def from_columns(entries: Iterable[tuple[Name, Column]], label: str, *, named: bool = True) -> Sample:
    """The sample of these columns, under their names."""
    entries = list(entries)
    if not entries:
        raise InputError(f"{label} has no columns.")
    names, columns = zip(*entries, strict=True)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{label} has more than one column named {listing(twice)}. Rename them.")
    lengths = {len(column.values): name for name, column in entries}
    if len(lengths) > 1:
        sizes = ", ".join(f"{name!r} has {length}" for length, name in lengths.items())
        raise InputError(f"The columns of {label} differ in length: {sizes}.")
    errors = [resolution_of(column.values.dtype) for column in columns]
    coarsest = max(errors)
    sample = Sample(
        np.ascontiguousarray(np.array([column.values for column in columns], dtype=np.float64).T),
        names,
        label,
        named,
        resolution=coarsest,
        precise=frozenset(
            name for name, error in zip(names, errors, strict=True) if error == FINEST < coarsest
        ),
        notes=tuple(
            f"Column {name!r} of {label} mixes the units {listing(column.levels)}, so only its unit is used."
            for name, column in entries
            if column.unit == SEVERAL_UNITS and column.levels is not None
        ),
    )
    return described(sample, dict(enumerate(columns)))


def from_matrix(matrix: NDArray[Any], label: str) -> Sample:
    """A sample of real numbers."""
    values = np.ascontiguousarray(matrix, dtype=np.float64)
    return Sample(values, tuple(range(values.shape[1])), label, resolution=resolution_of(matrix.dtype))


def resolution_of(dtype: np.dtype[Any]) -> float:
    return float(np.finfo(dtype if dtype.kind == "f" and dtype.itemsize < 8 else np.float64).eps)


def check_finite(sample: Sample) -> Sample:
    values = sample.extremes if sample.chunked else sample.values
    if namespace(values).isinf(values).any():
        row, column = sample.first_cell(np.isinf)
        advice = remedy(
            python="Replace it with a number or with NaN",
            command="Replace it with a number, or call it --missing",
        )
        raise InfiniteValueError(sample.label, sample.names[column], row, advice)
    return sample


def is_missing(cell: object) -> bool:
    if cell is None or cell is np.ma.masked or type(cell).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(cell, float | np.floating | Decimal | np.datetime64 | np.timedelta64) and bool(
        cell != cell
    )


def object_array(items: Collection[Any]) -> NDArray[np.object_]:
    """A vector of the items themselves, even where they are sequences."""
    return np.fromiter(items, dtype=object, count=len(items))


def sorted_levels(levels: Iterable[Any]) -> NDArray[np.object_]:
    """Distinct levels in an order that does not depend on the order of the rows."""
    distinct = set(levels)
    if all(isinstance(level, str) and level.isdecimal() for level in distinct):
        return object_array(sorted(distinct, key=lambda digits: (len(digits), digits)))
    numeric = all(isinstance(level, NUMBERS) for level in distinct)
    return object_array(sorted(distinct) if numeric else sorted(distinct, key=str))


def factorized(cells: Collection[Any]) -> tuple[list[Any], Ints]:
    """The distinct cells as they first appear, and each cell's place among them. That of None is -1."""
    distinct = [cell for cell in dict.fromkeys(cells) if cell is not None]
    places = dict(zip(distinct, range(len(distinct)), strict=True)) | {None: -1}
    return distinct, np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))


def level_codes(values: Floats) -> Ints:
    """A column's positions in its levels, with -1 for a missing one."""
    return np.nan_to_num(values, nan=-1).astype(np.intp)


def coded(cells: Sequence[Any], codes: Ints, kind: Kind) -> Column:
    """The column of the `cells` at `codes`."""
    levels = sorted_levels(cells)
    position = dict(zip(levels, range(len(levels)), strict=True))
    return Column(np.array([*map(position.__getitem__, cells), np.nan])[codes], kind, levels)
