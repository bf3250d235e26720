"""What `given` holds, and whether its values recur often enough for the exact test."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from meanmap.data.convert import as_sample
from meanmap.data.missing import complete_rows
from meanmap.data.sample import Sample
from meanmap.errors import InputError
from meanmap.inference.independence.inputs import row_labels, without_columns
from meanmap.primitives.arrays import Ints
from meanmap.rows.labels import column_names, label_codes

_FILLED_ROWS, _FILLED_SHARE = 10, 0.9


def split_conditions(samples: Sequence[Sample], given: Any) -> tuple[list[Sample], Sample]:
    """The variables, without the columns that `given` names, and the conditions."""
    if names := column_names(given, samples):
        conditions = row_labels(given, "given", samples)
        assert conditions is not None
        return without_columns(samples, given), replace(conditions, label=", ".join(map(str, names)))
    conditions = as_sample(given, "given")
    if len(conditions) != len(samples[0]):
        raise InputError(
            f"given has {len(conditions):,} rows, but {samples[0].label} has {len(samples[0]):,}. Give"
            " one value of each condition for each row."
        )
    if conditions.label == "given":
        words = [name for name in conditions.names if isinstance(name, str)]
        conditions = replace(conditions, label=", ".join(words) if 0 < len(words) <= 3 else "the conditions")
    return list(samples), conditions.on_host()


def are_levels(conditions: Sample) -> bool:
    """Whether the conditions are categories, or numbers of which nearly every combination fills many rows."""
    if len(conditions.levels) == conditions.width:
        return True
    kept = complete_rows([conditions])
    codes = combinations(conditions if kept is None else conditions.take(kept))
    return bool(np.sum(np.bincount(codes)[codes] >= _FILLED_ROWS) >= _FILLED_SHARE * len(codes))


def crossed(conditions: Sample, strata: Sample | None) -> Sample:
    """Labels that are equal where both are, and missing where either is."""
    parts = [conditions] if strata is None else [conditions, strata]
    columns = [
        np.where(
            np.isnan(part.host).any(axis=1),
            np.nan,
            combinations(replace(part, values=np.nan_to_num(part.host))),
        )
        for part in parts
    ]
    return Sample(np.stack(columns, axis=1), tuple(range(len(parts))), "given")


def combinations(labels: Sample) -> Ints:
    """A code for each combination of values."""
    codes = label_codes(labels, "given")
    assert codes is not None
    return codes
