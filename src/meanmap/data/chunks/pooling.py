"""Samples of which some are in chunks become one, without reading their rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from meanmap.data.chunks.sample import Chunks, Recoding
from meanmap.data.sample import Kind, Sample, common_precision
from meanmap.primitives.arrays import Floats


def pool_chunks(samples: Sequence[Sample], pool: Callable[[Sequence[Sample]], Sample]) -> Sample:
    """For samples with the same columns. `pool` decides each column of levels, on its distinct values."""
    parts = [s.values if s.chunked else Chunks.of(s.host.copy(), s.width) for s in samples]
    kinds: dict[int, Kind] = {j: kind for sample in samples for j, kind in sample.kinds.items()}
    levels = {}
    for j in sorted({j for sample in samples for j in sample.levels}):
        digests = [_distinct(sample, j) for sample in samples]
        pooled = pool(digests)
        kinds[j] = pooled.kind(0)
        if pooled.levels:
            levels[j] = pooled.levels[0]
        codes = np.split(pooled.host[:, 0], np.cumsum([len(digest) for digest in digests])[:-1])
        for i, (digest, own) in enumerate(zip(digests, codes, strict=True)):
            if not np.array_equal(digest.host[:, 0], own, equal_nan=True):
                parts[i] = parts[i].then(Recoding(j, digest.host[:, 0], own))
    return Sample(
        Chunks(tuple(chunk for part in parts for chunk in part.chunks), samples[0].width),
        samples[0].names,
        "the data",
        any(sample.named for sample in samples),
        levels,
        {j: kind for j, kind in kinds.items() if kind != "number"},
        *common_precision(samples),
    )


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
