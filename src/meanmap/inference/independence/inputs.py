"""From the arguments of an independence test to its paired rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meanmap.data.convert import check_rows
from meanmap.data.missing import complete_rows
from meanmap.data.sample import Sample
from meanmap.errors import InputError
from meanmap.inference.estimator_inputs import check_paired
from meanmap.inference.question import Wording
from meanmap.kernels.base import Kernel, check_gaps
from meanmap.kernels.custom import Precomputed
from meanmap.options import Options
from meanmap.rows.copies import copies_in_pairs
from meanmap.rows.drift import drifting_columns, without_drift
from meanmap.rows.series import is_series
from meanmap.rows.structure import (
    SERIES_PIECES,
    Structure,
    column_names,
    contiguous_pieces,
    decide_structure,
    given_labels,
    label_codes,
)

LEAST_ROWS = 4
DEPENDENCE = Wording("hsic", "HSIC", "dependent", "dependence")


@dataclass(frozen=True)
class Paired:
    """The same rows of each variable."""

    tables: tuple[Sample, ...]
    """As `variables`, with the columns that their kernels skip."""
    variables: tuple[Sample, ...]
    structure: Structure
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.variables[0])

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(variable.label for variable in self.variables)


def paired_variables(
    samples: Sequence[Sample],
    kernels: Sequence[Kernel],
    options: Options,
    *,
    groups: Any = None,
    strata: Any = None,
) -> Paired:
    check_paired(samples, "An independence test")
    labels = [row_labels(option, what, samples) for option, what in ((groups, "groups"), (strata, "strata"))]
    spent = column_names(groups, samples) + column_names(strata, samples)
    tables = [sample.drop(name for name in sample.names if name in spent) for sample in samples]
    if empty := [table.label for table in tables if not table.width]:
        raise InputError(f"{empty[0]} has no column but its groups or strata.")
    read = [kernel.reads(table) for kernel, table in zip(kernels, tables, strict=True)]
    for kernel, sample in zip(kernels, read, strict=True):
        check_gaps(kernel, sample, options.nan_policy)
    known = [each for each in labels if each is not None]
    kept = complete_rows(read if options.nan_policy == "raise" else read + known)
    count, notes = len(samples[0]), []
    if kept is not None:
        notes.append(_loss(read + known, len(kept)))
        tables, count = [table.take(kept) for table in tables], len(kept)
        labels = [None if each is None else each.take(kept) for each in labels]
    check_rows(tables[0], LEAST_ROWS, "an independence test")
    tables = [table.snapshot() for table in tables]
    variables = [kernel.reads(table) for kernel, table in zip(kernels, tables, strict=True)]
    # Row numbers say nothing about the rows that they stand for.
    readable = [
        v for v, kernel in zip(variables, kernels, strict=True) if not isinstance(kernel, Precomputed)
    ]
    structure, decided = decide_structure(
        label_codes(labels[0], "groups"),
        label_codes(labels[1], "strata"),
        options,
        # While all variables but one have independent rows, any shuffle is valid.
        lambda: _two_are_series(readable),
        lambda: copies_in_pairs(variables),
    )
    if structure.kind == "series":
        parts = np.zeros(count, np.int16) if structure.strata is None else structure.strata
        structure = replace(
            structure, units=contiguous_pieces(parts, np.full(parts.max() + 1, SERIES_PIECES))
        )
    return Paired(tuple(tables), tuple(variables), structure, (*notes, *decided))


def steadied(paired: Paired, automatic: bool) -> Paired:
    """Two series that both wander, without their drift. A named kernel still sees the data as given."""
    if paired.structure.kind != "series" or paired.structure.strata is not None:
        return paired
    drifting = [drifting_columns(variable) for variable in paired.variables]
    if not all(map(len, drifting)):
        return paired
    note = "Both series drift slowly, which makes even unrelated ones seem to move together."
    if not automatic or any(variable.chunked for variable in paired.variables):
        return replace(paired, notes=(*paired.notes, f"{note} Test their changes from row to row instead."))
    steady = tuple(map(without_drift, paired.variables, drifting))
    note += " So the result is about their departures from their local levels."
    return Paired(steady, steady, paired.structure, (*paired.notes, note))


def _loss(samples: Sequence[Sample], kept: int) -> str:
    """A note on the rows that were dropped, which names the worst column if they are many."""
    count, worst = len(samples[0]), max(samples, key=lambda sample: sample.gaps.max())
    cause = f"Column {worst.names[worst.gaps.argmax()]!r} of {worst.label} lacks {worst.gaps.max():,} values."
    if kept < LEAST_ROWS:
        raise InputError(
            f"Only {kept} of {count:,} rows are complete, but an independence test needs at least"
            f" {LEAST_ROWS}. {cause} Leave it out, or fill it in."
        )
    note = f"Dropped {count - kept:,} incomplete row{'s' * (count - kept > 1)} of {count:,}."
    return f"{note} {cause}" if kept < 0.8 * count else note


def _two_are_series(variables: Sequence[Sample]) -> bool:
    found = 0
    for index, variable in enumerate(variables):
        if found + len(variables) - index < 2 or found == 2:
            break
        found += is_series(variable, [len(variable)], 4e-3)
    return found >= 2


def row_labels(option: Any, what: str, samples: Sequence[Sample]) -> Sample | None:
    if names := column_names(option, samples):
        return next((sample for sample in samples if names[0] in sample.names), samples[0]).select(names)
    return None if option is None else given_labels(option, what, [len(samples[0])])
