"""Several samples as one: columns matched by name, and levels coded over their union."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from meanmap.data.chunks.pooling import pool_chunks
from meanmap.data.columns import (
    Column,
    Hints,
    coded,
    column_of,
    described,
    factorized,
    level_codes,
    object_array,
    sorted_levels,
    with_columns,
)
from meanmap.data.sample import SEVERAL_UNITS, Kind, Sample, under_pooled_header
from meanmap.data.spellings import respelled
from meanmap.data.text import spelled_values
from meanmap.errors import InputError, listing
from meanmap.primitives.arrays import common_model, like, namespace


def pool(samples: Sequence[Sample]) -> Sample:
    """The rows of all `samples`, in order, under the columns of the first one that has names.

    Numbers in different units cannot be compared, so a column whose unit changed holds that unit instead.
    """
    if len(samples) == 1:
        return samples[0]
    model = next((sample for sample in samples if sample.named), samples[0])
    samples = [match_columns(sample, model) for sample in samples]
    if any(sample.chunked for sample in samples):
        return pool_chunks(samples, _to_recode(samples), pool)
    samples = [_as_numbers(sample, samples) for sample in samples]
    tensor = common_model([sample.values for sample in samples])
    parts = [sample.values if tensor is None else like(sample.values, tensor) for sample in samples]
    pooled = under_pooled_header(namespace(parts[0]).concat(parts, axis=0), samples)
    changed = changed_units(samples)
    columns = {j: _pool_levels(samples, j, j in changed) for j in _to_recode(samples)}
    for j, column in columns.items():
        pooled.values[:, j] = like(column.values, pooled.values)
    notes = [_unit_note(samples, j, units) for j, units in changed.items()]
    return described(replace(pooled, notes=(*pooled.notes, *notes)), columns) if columns else pooled


def match_columns(sample: Sample, model: Sample) -> Sample:
    """`sample` with its columns in the order of `model`."""
    if sample.names == model.names:
        return sample
    if sample.named and model.named:
        sample = renamed_like(sample, model)
        for has, lacks in ((model, sample), (sample, model)):
            present = set(lacks.names)
            if absent := [name for name in has.names if name not in present]:
                raise InputError(
                    f"{has.label} has column {listing(absent)}, which {lacks.label} lacks."
                    " Give both the same columns, or leave these out."
                )
        return sample.select(model.names)
    if sample.width != model.width:
        raise InputError(
            f"{model.label} has {model.width} column{'s' * (model.width != 1)} against {sample.width} in"
            f" {sample.label}. Give both the same columns, with one row for each observation."
        )
    return replace(sample, names=model.names)


def renamed_like(sample: Sample, model: Sample) -> Sample:
    """`sample` with the spelling of `model` for names that differ only in letter case or spacing."""
    if sample.names == model.names:
        return sample
    return replace(sample, names=respelled(sample.names, model.names))


def changed_units(samples: Sequence[Sample]) -> dict[int, tuple[str | None, ...]]:
    """The columns whose unit is not the same in all `samples`, with each one's. Bare numbers match any."""
    columns = sorted({j for sample in samples for j in sample.units})
    units = {j: tuple(sample.units.get(j) for sample in samples) for j in columns}
    return {j: own for j, own in units.items() if len(set(own) - {None}) > 1}


def _unit_note(samples: Sequence[Sample], j: int, units: Sequence[str | None]) -> str:
    labels = {unit: sample.label for unit, sample in zip(units, samples, strict=True) if unit}
    uses = " and ".join(f"{unit} in {label}" for unit, label in labels.items())
    return f"The unit of column {samples[0].names[j]!r} changed, so only that is compared: {uses}."


def _to_recode(samples: Sequence[Sample]) -> list[int]:
    return sorted({j for sample in samples for j in sample.levels}.union(changed_units(samples)))


def _as_numbers(sample: Sample, samples: Sequence[Sample]) -> Sample:
    """Text that was taken for labels is numbers after all, where another sample has numbers."""
    mended = {}
    for j, levels in sample.levels.items():
        numeric = [other for other in samples if j not in other.levels and not np.isnan(other.extremes[0][j])]
        if numeric and j not in sample.units and all(isinstance(level, str) for level in levels):
            hints, beside_unit = (
                Hints(sample.label, sample.names[j]),
                any(j in each.units for each in numeric),
            )
            codes = level_codes(sample.host[:, j])
            if column := spelled_values(levels.tolist(), codes, hints, beside_unit=beside_unit):
                mended[j] = column
    return with_columns(sample, mended)


def _pool_levels(samples: Sequence[Sample], j: int, unit_changed: bool) -> Column:
    columns = [column_of(sample, j) for sample in samples]
    first = columns[0]
    if first.levels is not None and all(column.levels is first.levels for column in columns):
        return replace(first, values=np.concat([column.values for column in columns]))
    by_unit = unit_changed or any(column.unit == SEVERAL_UNITS for column in columns)
    columns = [_units(column) if by_unit else _with_levels(column) for column in columns]
    owned = [object_array(()) if column.levels is None else column.levels for column in columns]
    _check_alike(samples, owned, j)
    kinds = {column.kind for column in columns}
    if "object" in kinds:
        starts = np.cumsum([0, *map(len, owned)])
        codes = np.concat([column.values + start for column, start in zip(columns, starts, strict=False)])
        return Column(codes, "object", np.concat(owned))
    every = {level for levels in owned for level in levels}
    # Text files cannot tell an empty text from a missing one.
    if "" in every and any(np.isnan(column.values).any() for column in columns):
        every.remove("")
    union = sorted_levels(every)
    position = {"": np.nan} | {level: code for code, level in enumerate(union)}
    recoded = [
        np.array([*map(position.__getitem__, levels), np.nan])[level_codes(column.values)]
        for levels, column in zip(owned, columns, strict=True)
    ]
    kind: Kind = "category" if "category" in kinds else "text"
    return Column(np.concat(recoded), kind, union, SEVERAL_UNITS if by_unit else "")


def _units(column: Column) -> Column:
    """Each row's unit in place of its number."""
    if column.levels is not None:
        return column
    return coded([column.unit or "no unit"], np.where(np.isnan(column.values), -1, 0), "category")


def _with_levels(column: Column) -> Column:
    """A column may hold numbers in one sample only. Those that were read from text become it again."""
    if column.levels is not None:
        return column
    cells = [
        None if value != value else column.spellings.get(value, value) for value in column.values.tolist()
    ]
    return coded(*factorized(cells), "text")


def _check_alike(samples: Sequence[Sample], levels: Sequence[NDArray[np.object_]], j: int) -> None:
    """Numbers in one sample and text in another would differ in every row, whatever they say."""
    textual = {
        isinstance(own[0], str): (sample, own)
        for sample, own in zip(samples, levels, strict=True)
        if len(own)
    }
    if len(textual) > 1:
        (words, own), (other, _) = textual[True], textual[False]
        raise InputError(
            f"Column {words.names[j]!r} holds text in {words.label} ({listing(own, 3)}) but not in"
            f" {other.label}. Give it one type in both."
        )
