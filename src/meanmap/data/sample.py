"""The checked form that all data takes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from meanmap.data.chunks.sample import Chunks, Result, assembled, map_chunks
from meanmap.data.fingerprints import fingerprint
from meanmap.data.summaries import column_extremes, column_gaps, evenly, project, rows_holding
from meanmap.errors import InputError, InputTypeError, listing, option, remedy
from meanmap.primitives.arrays import Array, Floats, Ints, is_tensor, to_numpy
from meanmap.primitives.caching import unlocked_property

Name: TypeAlias = str | int
Kind: TypeAlias = Literal["number", "date", "angle", "text", "category", "object", "key"]
"""A date is in seconds since 1970, and an angle in degrees. A category was declared one; text was not.

A key is the hash of an identifier in a large file, which has too many levels to keep.
"""

FINEST = float(np.finfo(np.float64).eps)
_ROUNDINGS = 8
SUBSAMPLE_ROWS = 4096
FREQUENT = 16
"""A row with more copies than this is a common value, and no accident of copying."""
SEVERAL_UNITS = "several units"
"""The unit of a column that holds each row's unit, as a category, in place of its number."""


class _Sorted(NamedTuple):
    """What one sort of the rows by their content shows."""

    rows: Ints
    repeats: int
    frequent_repeats: int


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of data as one matrix of floats, in which NaN is a missing value.

    A column of text, categories or objects holds positions in its `levels`. The mappings are keyed by a
    column's position, and leave out plain numbers. The matrix is an array, a tensor or `Chunks`.
    """

    values: Array
    names: tuple[Name, ...]
    label: str = "x"
    named: bool = False
    """Whether other samples are matched to this one by name, and not by position."""
    levels: Mapping[int, NDArray[np.object_]] = field(default_factory=dict)
    kinds: Mapping[int, Kind] = field(default_factory=dict)
    resolution: float = FINEST
    """The relative rounding error of the coarsest number type that the values came in."""
    precise: frozenset[Name] = frozenset()
    """Columns that are known to have come in float64 or as whole numbers, although others did not."""
    units: Mapping[int, str] = field(default_factory=dict)
    """The constant text that stood around the numbers."""
    spellings: Mapping[int, Mapping[float, str]] = field(default_factory=dict)
    """How each date, duration or truth value that came as text was written."""
    vectors: Mapping[int, Name] = field(default_factory=dict)
    """The column of vectors that a column was spread from: "v" for "v[0]"."""
    notes: tuple[str, ...] = ()
    """What a result should say about how the data was read."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def chunked(self) -> bool:
        return isinstance(self.values, Chunks)

    @property
    def remote(self) -> bool:
        """Whether Dask holds some of the rows."""
        return self.chunked and self.values.remote

    @property
    def sparse(self) -> bool:
        """Whether some rows lie in a sparse matrix, which must not be made dense as a whole."""
        return self.chunked and self.values.compact

    def loaded(self) -> Sample:
        return self.on_host() if self.chunked else self

    def map_rows(self, function: Callable[[Floats], Result]) -> Iterator[Result]:
        """`function` of one run of rows after another, without loading them all."""
        return map_chunks(function, self.values.chunks) if self.chunked else iter([function(self.host)])

    def rows_where(self, test: Callable[[Floats], NDArray[np.bool_]]) -> NDArray[np.bool_]:
        """For each row, whether `test` holds in any of its cells."""
        return np.concat(list(self.map_rows(lambda values: test(values).any(axis=1))))

    def first_cell(self, test: Callable[[Floats], NDArray[np.bool_]]) -> tuple[int, int]:
        """The row and the column in which `test` first holds."""
        row = int(self.rows_where(test).argmax())
        return row, int(test(self.take(slice(row, row + 1)).host).argmax())

    @unlocked_property
    def host(self) -> Floats:
        """The values in NumPy's float64, for the decisions that need no device."""
        return to_numpy(self.values).astype(np.float64, copy=False)

    @unlocked_property
    def extremes(self) -> tuple[Floats, Floats]:
        """The least and greatest value of each column, or NaN where it has none."""
        return self.values.summary[:2] if self.chunked else column_extremes(self.host)

    @property
    def content_keys(self) -> Floats:
        """A fixed projection of what each row holds, which equal rows share.

        It depends on neither the order of the rows nor a seed, nor on a column's offset, unit or level names.
        """
        return _projection(self) if self.chunked else self._content_keys  # to spare memory

    @unlocked_property
    def _content_keys(self) -> Floats:
        return _projection(self)

    @unlocked_property
    def content_order(self) -> Ints:
        return np.argsort(self.content_keys)

    @unlocked_property
    def gaps(self) -> Ints:
        """The number of missing values in each column."""
        return self.values.summary.gaps if self.chunked else column_gaps(self.host)

    @unlocked_property
    def _sorted(self) -> _Sorted:
        keys, places = self.content_keys, evenly(len(self), SUBSAMPLE_ROWS)
        rows: Ints
        if len(self) <= 4 * SUBSAMPLE_ROWS:
            order = np.argsort(keys)
            ordered, rows = keys[order], order[places]
        else:
            ordered = np.sort(keys)
            rows = rows_holding(keys, ordered[places])
        return _Sorted(rows, *(int(np.count_nonzero(ordered[k:] == ordered[:-k])) for k in (1, FREQUENT)))

    @property
    def subsample_rows(self) -> Ints:
        """At most `SUBSAMPLE_ROWS`, evenly spaced in the order of their content."""
        return self._sorted.rows

    @property
    def repeats(self) -> int:
        """The number of rows that equal an earlier one."""
        return self._sorted.repeats

    @property
    def frequent_repeats(self) -> int:
        """The number of rows that equal at least `FREQUENT` earlier ones."""
        return self._sorted.frequent_repeats

    @unlocked_property
    def held_subsample(self) -> Sample:
        return self.take(self.subsample_rows).on_host()

    @unlocked_property
    def _positions(self) -> dict[Name, int]:
        return {name: position for position, name in enumerate(self.names)}

    def kind(self, position: int) -> Kind:
        return self.kinds.get(position, "number")

    @property
    def resolutions(self) -> Floats:
        """The relative rounding error of each column."""
        errors = np.full(self.width, self.resolution)
        errors[[self._positions[name] for name in self.precise if name in self._positions]] = FINEST
        return errors

    @property
    def rounding_shares(self) -> Floats:
        """For each column, the share of a value by which another may differ and still count as equal."""
        return _ROUNDINGS * np.minimum(self.resolutions, 2.0**-25)

    def position(self, name: Name) -> int:
        if not isinstance(name, str | int | np.integer) or name not in self._positions:
            raise InputError(f"{self.label} has no column {name!r}. It has {listing(self.names, 20)}.")
        return self._positions[name]

    def take(self, rows: slice | Ints) -> Sample:
        values = self.values
        if isinstance(values, np.ndarray) and values.flags.c_contiguous and _are_positions(rows):
            return replace(self, values=values.take(rows, axis=0))  # several times as fast as indexing
        return replace(self, values=values[rows])

    def snapshot(self) -> Sample:
        """A copy that has no gradient, and that later changes to the caller's array do not reach."""
        return replace(
            self, values=self.values.detach().clone() if is_tensor(self.values) else self.values.copy()
        )

    def on_host(self) -> Sample:
        return self if self.values is self.host else replace(self, values=self.host)

    def expand(self, names: Iterable[Name]) -> list[Name]:
        """`names`, with each column of vectors replaced by the columns that it was spread over."""
        parts: dict[Name, list[Name]] = {}
        for j, vector in sorted(self.vectors.items()):
            parts.setdefault(vector, []).append(self.names[j])
        return [part for name in names for part in (isinstance(name, str) and parts.get(name)) or [name]]

    def select(self, names: Iterable[Name]) -> Sample:
        kept = [self.position(name) for name in self.expand(names)]
        if kept == list(range(self.width)):
            return self
        if len(set(kept)) < len(kept):
            twice = {self.names[j] for j in kept if kept.count(j) > 1}
            raise InputError(f"Column {listing(twice)} is named twice. Name each column once.")

        def of_kept(entries: Mapping[int, Any]) -> dict[int, Any]:
            return {new: entries[old] for new, old in enumerate(kept) if old in entries} if entries else {}

        return replace(
            self,
            values=self.values[:, kept],
            names=tuple(self.names[j] for j in kept),
            levels=of_kept(self.levels),
            kinds=of_kept(self.kinds),
            units=of_kept(self.units),
            spellings=of_kept(self.spellings),
            vectors=of_kept(self.vectors),
        )

    def drop(self, names: Iterable[Name]) -> Sample:
        dropped = {self.position(name) for name in self.expand(names)}
        return self.select(name for j, name in enumerate(self.names) if j not in dropped)

    def column(self, position: int) -> NDArray[Any]:
        """A column as the user gave it. A missing level is None."""
        values = np.asarray(self.values[:, [position]])[:, 0] if self.chunked else self.host[:, position]
        if position not in self.levels:
            return values
        levels = np.append(self.levels[position], np.array([None]))
        return levels[np.nan_to_num(values, nan=-1).astype(np.intp)]

    def as_written(self, position: int) -> NDArray[Any]:
        """`column`, with the text of each date, duration or truth value that came as text."""
        cells, spelled = self.column(position), self.spellings.get(position)
        return np.array([spelled.get(cell) for cell in cells.tolist()], object) if spelled else cells

    def numbers(self, user: str) -> Array:
        """The values, for a kernel called `user` that understands only numbers."""
        if self.levels:
            advice = remedy(
                python=", give it its own kernel with Delta().on(...),", command=" with --exclude,"
            )
            raise InputTypeError(
                f"{user} needs numbers, but column {listing([self.names[j] for j in self.levels])} holds"
                f" other values. Leave it out{advice} or use the automatic kernel ({option('kernel', None)})."
            )
        return self.loaded().values

    def cells(self) -> Array:
        """The rows as given: a matrix of numbers or of mixed cells, or a vector of strings or objects."""
        if not self.levels and not self.spellings:
            return self.loaded().values
        if self.width == 1:
            return self.as_written(0)
        return np.stack([self.as_written(j).astype(object) for j in range(self.width)], axis=1)


def under_pooled_header(values: Array, samples: Sequence[Sample]) -> Sample:
    """The pooled `values` of samples with the same columns, with all that is known of them but levels."""
    coarse = [sample.precise for sample in samples if sample.resolution > FINEST]
    spellings: dict[int, dict[float, str]] = {}
    for j, own in {(j, id(own)): (j, own) for each in samples for j, own in each.spellings.items()}.values():
        spellings.setdefault(j, {}).update(own)
    return Sample(
        values,
        samples[0].names,
        "the data",
        any(sample.named for sample in samples),
        kinds={j: kind for sample in samples for j, kind in sample.kinds.items()},
        resolution=max(sample.resolution for sample in samples),
        precise=frozenset.intersection(*coarse or [frozenset()]),
        units={j: unit for sample in samples for j, unit in sample.units.items()},
        spellings={j: own for j, own in spellings.items() if all(j in each.spellings for each in samples)},
        vectors={j: name for sample in samples for j, name in sample.vectors.items()},
        notes=tuple(dict.fromkeys(note for sample in samples for note in sample.notes)),
    )


def _are_positions(rows: slice | Ints) -> TypeGuard[Ints]:
    return isinstance(rows, np.ndarray) and rows.dtype.kind == "i"


def _projection(sample: Sample) -> Floats:
    if not sample.levels:
        low, high = sample.extremes
        weigh = partial(_weigh, {}, low, high)
    else:
        sizes = {j: len(levels) + 1 for j, levels in sample.levels.items()}
        counts = list(map(sum, zip(*sample.map_rows(partial(_level_counts, sizes)), strict=True)))
        (low, high), meanings = (end.copy() for end in sample.extremes), {}
        for j, own in zip(sizes, counts, strict=True):
            # A level stands for its count. Its code, scrambled, only separates levels of equal count.
            # An object's code is only its row number, which tells its sample: its content stands for it.
            objects = sample.kind(j) == "object"
            keys = list(map(fingerprint, [None, *sample.levels[j]])) if objects else own
            meanings[j] = 1e-4 * np.sin(np.arange(sizes[j], dtype=float) ** 2) + keys
            low[j], high[j] = meanings[j][own > 0].min(), meanings[j][own > 0].max()
        weigh = partial(_weigh, meanings, low, high)
    return assembled(sample.map_rows(weigh), (len(sample),), None)


def _level_counts(sizes: Mapping[int, int], values: Floats) -> list[Any]:
    return [np.bincount(_from_one(values[:, j]), minlength=size) for j, size in sizes.items()]


def _from_one(codes: Floats) -> Ints:
    """Codes with 0 for a missing value."""
    return np.nan_to_num(codes + 1).astype(np.intp)


def _weigh(meanings: Mapping[int, Floats], low: Floats, high: Floats, values: Floats) -> Floats:
    values = values.copy() if meanings else values
    for j, meaning in meanings.items():
        values[:, j] = meaning[_from_one(values[:, j])]
    return project(values, low, high)
