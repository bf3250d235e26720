"""From the arguments of an independence test to its paired rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from meanmap.data.convert import check_paired, check_rows
from meanmap.data.missing import complete_rows
from meanmap.data.sample import Sample
from meanmap.errors import InputError
from meanmap.kernels.base import Kernel, check_gaps
from meanmap.kernels.custom import Precomputed
from meanmap.options import Options
from meanmap.primitives.arrays import Ints
from meanmap.rows.decision import RowFacts, decide, left_out_columns
from meanmap.rows.drift import drifting, without_drift
from meanmap.rows.labels import column_names, given_labels
from meanmap.rows.structure import Structure

LEAST_ROWS = 4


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

    @cached_property
    def drifting(self) -> list[Ints]:
        """For each variable its drifting columns, if the drift of two of them could be mistaken."""
        return drifting(self.variables, self.structure)

    @cached_property
    def steady(self) -> tuple[Sample, ...]:
        """The variables without that drift."""
        if not self.drifting:
            return self.variables
        pairs = zip(self.variables, self.drifting, strict=True)
        return tuple(without_drift(variable, columns, self.structure) for variable, columns in pairs)


def paired_variables(
    samples: Sequence[Sample],
    kernels: Sequence[Kernel],
    options: Options,
    *,
    groups: Any = None,
    strata: Any = None,
    time: Any = None,
) -> Paired:
    check_paired(samples, "An independence test")
    said = {"groups": groups, "strata": strata, "time": time}
    labels = {what: own for what, choice in said.items() if (own := row_labels(choice, what, samples))}
    tables = without_columns(samples, *said.values())
    read = [kernel.reads(table) for kernel, table in zip(kernels, tables, strict=True)]
    for kernel, sample in zip(kernels, read, strict=True):
        check_gaps(kernel, sample, options.nan_policy)
    notes = [note for sample in samples for note in sample.notes]
    known = read if options.nan_policy == "raise" else [*read, *labels.values()]
    if (kept := complete_rows(known)) is not None:
        notes.append(_loss(known, len(kept)))
        tables = [table.take(kept) for table in tables]
        labels = {what: own.take(kept) for what, own in labels.items()}
    check_rows(tables[0], LEAST_ROWS, "an independence test")
    tables = [table.snapshot() for table in tables]
    variables = [kernel.reads(table) for kernel, table in zip(kernels, tables, strict=True)]
    # A date or an identifier beside other columns is tested with them, and tells of the rows as well.
    telling = [column for table in tables if table.width > 1 for column in left_out_columns([table], ())]
    facts = RowFacts(
        groups=labels.get("groups"),
        strata=labels.get("strata"),
        time=labels.get("time"),
        left_out=telling,
        opaque=sum(not isinstance(kernel, Precomputed) for kernel in kernels) < 2,
    )
    structure, decided = decide(variables, [len(tables[0])], facts, options)
    return Paired(tuple(tables), tuple(variables), structure, (*notes, *decided))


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


def row_labels(option: Any, what: str, samples: Sequence[Sample]) -> Sample | None:
    """The columns that `option` names, or the labels that it holds."""
    if names := column_names(option, samples):
        return next((sample for sample in samples if names[0] in sample.names), samples[0]).select(names)
    return None if option is None else given_labels(option, what, [len(samples[0])])


def without_columns(samples: Sequence[Sample], *options: Any) -> list[Sample]:
    """The variables, less any columns that the `options` name."""
    names = [name for option in options for name in column_names(option, samples)]
    kept = [sample.drop(name for name in names if name in sample.names) for sample in samples]
    if empty := [sample.label for sample in kept if not sample.width]:
        raise InputError(f"{empty[0]} has no column but its conditions, groups, strata or time.")
    return kept
