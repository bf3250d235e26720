"""Samples of which some are in chunks become one, without reading their rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from meanmap.data.chunks.sample import Chunks, Recoding
from meanmap.data.columns import column_of, described
from meanmap.data.sample import Sample, under_pooled_header
from meanmap.primitives.arrays import Floats


def pool_chunks(
    samples: Sequence[Sample], recoded: Sequence[int], pool: Callable[[Sequence[Sample]], Sample]
) -> Sample:
    """For samples with the same columns. `pool` decides each `recoded` column, on its distinct values."""
    parts = [s.values if s.chunked else Chunks.of(s.host.copy(), s.width) for s in samples]
    columns = {}
    notes: list[str] = []
    for j in recoded:
        digests = [_distinct(sample, j) for sample in samples]
        pooled = pool(digests)
        columns[j] = column_of(pooled, 0)
        notes += pooled.notes
        codes = np.split(pooled.host[:, 0], np.cumsum([len(digest) for digest in digests])[:-1])
        for i, (digest, own) in enumerate(zip(digests, codes, strict=True)):
            if not np.array_equal(digest.host[:, 0], own, equal_nan=True):
                parts[i] = parts[i].then(Recoding(j, digest.host[:, 0], own))
    values = Chunks(tuple(chunk for part in parts for chunk in part.chunks), samples[0].width)
    whole = under_pooled_header(values, samples)
    return described(replace(whole, notes=tuple(dict.fromkeys([*whole.notes, *notes]))), columns)


def _distinct(sample: Sample, j: int) -> Sample:
    """Column j with each of its values once, and then a missing one."""
    if j in sample.levels:
        values = np.arange(len(sample.levels[j]), dtype=np.float64)
    else:
        values = np.unique(np.concat(list(sample.map_rows(partial(_present, j)))))
    rows = np.full((1, sample.width), np.nan)
    column = replace(sample, values=rows).select([sample.names[j]])
    return replace(column, values=np.append(values, np.nan)[:, None])


def _present(j: int, values: Floats) -> Floats:
    return np.unique(values[~np.isnan(values[:, j]), j])
