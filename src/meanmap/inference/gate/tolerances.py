"""How much each column may change."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError, check_positive, listing

DEFAULT_TOLERANCE = 0.2
Tolerance: TypeAlias = float | Mapping[Name | None, float]


@dataclass(frozen=True)
class Tolerances:
    rest: float
    """Of the columns that have none of their own."""
    own: Mapping[Name, float]

    @classmethod
    def of(cls, tolerance: Tolerance, samples: Sequence[Sample]) -> Tolerances:
        given: dict[Name | None, float]
        given = dict(tolerance) if isinstance(tolerance, Mapping) else {None: tolerance}
        rest = given.pop(None, DEFAULT_TOLERANCE)
        check_positive("tolerance", rest)
        known = dict.fromkeys(name for sample in samples for name in whole_names(sample))
        if unknown := [name for name in given if name not in known]:
            raise InputError(
                f"There is a tolerance for {listing(unknown)}, but no such column. The columns are"
                f" {listing(list(known), 20)}."
            )
        for name, value in given.items():
            check_positive(f"The tolerance of column {name!r}", value)
        return cls(float(rest), {name: float(given[name]) for name in known if name in given})


def whole_names(sample: Sample) -> list[Name]:
    """For each column its name, or that of the column of vectors which it is a part of."""
    return [sample.vectors.get(j, name) for j, name in enumerate(sample.names)]
