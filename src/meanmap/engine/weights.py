"""Row weights: the one check of what users give, and how many rows they are worth."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from meanmap.data.convert import as_sample
from meanmap.data.sample import Sample
from meanmap.errors import InputError
from meanmap.primitives.arrays import Floats


def check_weights(weights: Any, sample: Sample) -> Floats:
    """One weight for each row of `sample`, as given: none negative or missing, and not all 0."""
    what = f"The weights of {sample.label}"
    given = as_sample(weights, f"weights for {sample.label}")
    if given.levels or given.kinds or (len(given), given.width) != (len(sample), 1):
        held = "other values" if given.levels or given.kinds else f"{len(given):,} × {given.width}"
        raise InputError(f"{what} must be one number for each of its {len(sample):,} rows, not {held}.")
    values = given.host[:, 0]
    if (gaps := np.isnan(values)).any():
        raise InputError(f"{what} have a missing value in row {gaps.argmax()}. Give 0 to leave a row out.")
    if (negative := values < 0).any():
        row = negative.argmax()
        raise InputError(f"{what} must not be negative, but row {row} has {values[row]:g}.")
    if not values.any():
        raise InputError(f"{what} are all 0. Some rows need a positive weight.")
    return values


def weights_of_samples(weights: Any, samples: Sequence[Sample]) -> tuple[list[Sample], list[Floats]]:
    """The `samples` without any column of weights, and the checked weights of each.

    `weights` is a column's name, or a sequence for each sample. A sample whose entry is None, or that lacks
    the column, has weights of 1.
    """
    if isinstance(weights, str):
        each = [sample.select([weights]) if weights in sample.names else None for sample in samples]
        if all(column is None for column in each):
            samples[0].position(weights)  # raises, and lists the columns
        samples = [sample.drop([weights]) if weights in sample.names else sample for sample in samples]
        if not all(sample.width for sample in samples):
            raise InputError(f"Column {weights!r} holds the weights, which leaves no column of data.")
    else:
        each = list(weights) if hasattr(weights, "__len__") and len(weights) == len(samples) else []
        if not each or any(np.isscalar(entry) for entry in each):
            raise InputError(
                f"weights must be a column's name, or one sequence for each of the {len(samples)} samples."
                " Write None for a sample without weights, as in weights=(w, None)."
            )
    return list(samples), [
        np.ones(len(sample)) if own is None else check_weights(own, sample)
        for own, sample in zip(each, samples, strict=True)
    ]


def mean_one(weights: Floats) -> Floats:
    """The same weights with a mean of 1, so that their products cannot overflow."""
    scaled = weights / weights.max()
    return np.asarray(scaled / scaled.mean())


def effective_size(weights: Floats) -> float:
    """Kish's (Σw)²/Σw²: the number of unweighted rows whose mean would be as precise."""
    return float(len(weights) / np.mean(mean_one(weights) ** 2))
