"""Several samples as one: columns matched by name, and levels coded over their union."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from meanmap.data.chunks.pooling import pool_chunks
from meanmap.data.columns import Column, sorted_levels, with_column
from meanmap.data.numerals import spelled_numbers
from meanmap.data.sample import Kind, Sample, common_precision
from meanmap.data.spellings import respelled
from meanmap.errors import InputError, listing
from meanmap.primitives.arrays import Floats, is_tensor, like, namespace


def pool(samples: Sequence[Sample]) -> Sample:
    """The rows of all `samples`, in order, under the columns of the first one that has names."""
    if len(samples) == 1:
        return samples[0]
    model = next((sample for sample in samples if sample.named), samples[0])
    samples = [match_columns(sample, model) for sample in samples]
    if any(sample.chunked for sample in samples):
        return pool_chunks(samples, pool)
    samples = _as_numbers(samples)
    tensor = next((sample.values for sample in samples if is_tensor(sample.values)), None)
    parts = [sample.values if tensor is None else like(sample.values, tensor) for sample in samples]
    values = namespace(parts[0]).concat(parts, axis=0)
    kinds: dict[int, Kind] = {j: kind for sample in samples for j, kind in sample.kinds.items()}
    levels = {}
    for j in {j for sample in samples for j in sample.levels}:
        kinds[j], levels[j], values[:, j] = _pool_levels(samples, j)
    return Sample(values, model.names, "the data", model.named, levels, kinds, *common_precision(samples))


def match_columns(sample: Sample, model: Sample) -> Sample:
    """`sample` with its columns in the order of `model`."""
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


def _as_numbers(samples: Sequence[Sample]) -> list[Sample]:
    """Numerals too few to be taken for numbers are numbers after all, where another sample has numbers."""
    mended = list(samples)
    for i, sample in enumerate(samples):
        for j in (j for j in sample.levels if sample.kind(j) == "text"):
            if all(j in other.levels or np.isnan(other.extremes[0][j]) for other in samples):
                continue
            where = f"Column {sample.names[j]!r} of {sample.label}"
            if (numbers := spelled_numbers(sample.levels[j], sample.host[:, j], where)) is not None:
                mended[i] = with_column(mended[i], j, Column(numbers))
    return mended


def _pool_levels(samples: Sequence[Sample], j: int) -> tuple[Kind, NDArray[np.object_], Floats]:
    kinds = {sample.kind(j) for sample in samples}
    first = samples[0].levels.get(j)
    if first is not None and all(sample.levels.get(j) is first for sample in samples):
        return samples[0].kind(j), first, np.concat([sample.host[:, j] for sample in samples])
    owned = [_levels_of(sample, j) for sample in samples]
    _check_alike(samples, [levels for levels, _ in owned], j)
    if "object" in kinds:
        starts = np.cumsum([0, *(len(levels) for levels, _ in owned)])
        codes = np.concat([codes + start for (_, codes), start in zip(owned, starts, strict=False)])
        return "object", np.concat([levels for levels, _ in owned]), codes
    union = sorted_levels(level for levels, _ in owned for level in levels)
    position = {level: code for code, level in enumerate(union)}
    recoded = [
        np.array([*map(position.__getitem__, levels), np.nan])[np.nan_to_num(codes, nan=-1).astype(np.intp)]
        for levels, codes in owned
    ]
    return "category" if "category" in kinds else "text", union, np.concat(recoded)


def _levels_of(sample: Sample, j: int) -> tuple[NDArray[np.object_], Floats]:
    """The levels and codes of a column, which may hold plain numbers in this one sample."""
    values = sample.host[:, j]
    if j in sample.levels:
        return sample.levels[j], values
    distinct = np.unique(values[~np.isnan(values)])
    return distinct.astype(object), np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))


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
