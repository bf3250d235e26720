"""What `nan_policy` does."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from meanmap.data.sample import Sample
from meanmap.errors import MissingValueError, option
from meanmap.primitives.arrays import Ints, namespace

NanPolicy: TypeAlias = Literal["auto", "raise", "omit"]
NAN_POLICIES = ("auto", "raise", "omit")


def omit_advice() -> str:
    return f"Use {option('nan_policy', 'omit')} to drop incomplete rows"


def has_missing(sample: Sample) -> bool:
    if sample.chunked:
        return bool(sample.gaps.any())
    return bool(namespace(sample.values).isnan(sample.values).any())


def refuse_missing(sample: Sample, remedy: str | None = None) -> None:
    if has_missing(sample):
        row, column = sample.first_cell(np.isnan)
        raise MissingValueError(sample.label, sample.names[column], row, remedy or omit_advice())


def complete_rows(samples: Sequence[Sample]) -> Ints | None:
    """The rows in which no sample lacks a value, or None if that is all of them."""
    if not any(map(has_missing, samples)):
        return None
    gaps = [sample.rows_where(np.isnan) for sample in samples]
    return np.flatnonzero(~np.any(gaps, axis=0))
