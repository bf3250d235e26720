"""From the arguments of a screen to its columns, its target and what is known of its rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meanmap.data.convert import check_rows
from meanmap.data.missing import complete_rows
from meanmap.data.sample import Name, Sample
from meanmap.data.ties import merge_ties
from meanmap.errors import InputError
from meanmap.inference.independence.conditions import split_conditions
from meanmap.inference.independence.inputs import LEAST_ROWS, row_labels
from meanmap.inference.two_sample.inputs import ColumnChoice, chosen_columns
from meanmap.kernels.automatic import Automatic, constant_columns
from meanmap.options import Options
from meanmap.rows.decision import RowFacts, decide, left_out_columns
from meanmap.rows.labels import column_names, given_labels
from meanmap.rows.structure import Structure


@dataclass(frozen=True)
class Screened:
    table: Sample
    outcome: Sample
    conditions: Sample | None
    structure: Structure
    notes: tuple[str, ...]


def screened_rows(
    whole: Sample,
    target: Any,
    columns: ColumnChoice,
    exclude: ColumnChoice,
    said: Mapping[str, Any],
    options: Options,
) -> Screened:
    """`said` holds the options given, groups, strata and time."""
    whole, named = whole.on_host(), column_names(target, [whole])
    known = {"target": _outcome(whole, target, named)}
    known |= {
        what: own
        for what, choice in said.items()
        if what != "given" and (own := row_labels(choice, what, [whole]))
    }
    if said["given"] is not None:
        known["given"] = split_conditions([whole], said["given"])[1]
    spent = [*named, *(name for choice in said.values() for name in column_names(choice, [whole]))]
    (table,), notes = chosen_columns([whole], Automatic(), columns, exclude, spent)
    left_out = left_out_columns([whole], [*table.names, *spent])
    if (kept := complete_rows(list(known.values()))) is not None:
        lost = len(table) - len(kept)
        lacking = " or ".join(
            own.label if what in ("target", "given") else what
            for what, own in known.items()
            if own.gaps.any()
        )
        notes.append(f"Left out {lost:,} row{'s' * (lost > 1)} with no value of {lacking}.")
        table, known = table.take(kept), {what: own.take(kept) for what, own in known.items()}
        left_out = [(role, column.take(kept)) for role, column in left_out]
    _check_outcome(known["target"])
    outcome = known["target"]
    facts = RowFacts(
        groups=known.get("groups"), strata=known.get("strata"), time=known.get("time"), left_out=left_out
    )
    structure, decided = decide([outcome, table], [len(table)], facts, options)
    conditions = known.get("given")
    if structure.kind == "copies":
        assert structure.units is not None
        firsts = np.sort(np.unique(structure.units, return_index=True)[1])
        decided[-1] = f"Rows with exact copies counted once, which left {len(firsts):,} of {len(table):,}."
        table, outcome, conditions = (
            table.take(firsts),
            outcome.take(firsts),
            conditions and conditions.take(firsts),
        )
        structure = replace(structure.take(firsts), units=None)
    table, outcome = (replace(own, values=merge_ties(own.host)).snapshot() for own in (table, outcome))
    notes += [*whole.notes, *Automatic().notes(table), *decided]
    return Screened(table, outcome, conditions, structure, tuple(notes))


def _outcome(whole: Sample, target: Any, named: list[Name]) -> Sample:
    outcome = whole.select(named) if named else given_labels(target, "target", [len(whole)])
    if outcome.width != 1:
        raise InputError(
            f"target must be one column, not {outcome.width}. Use hsic_test for several at once."
        )
    return replace(
        outcome.on_host(), label=outcome.names[0] if isinstance(outcome.names[0], str) else "the target"
    )


def _check_outcome(outcome: Sample) -> None:
    check_rows(outcome, LEAST_ROWS, "a screen")
    if outcome.kind(0) == "object" and len(set(map(repr, outcome.column(0)))) == len(outcome):
        raise InputError(
            f"{outcome.label} must hold numbers or categories. Use hsic_test with a kernel for objects."
        )
    if constant_columns(outcome)[0]:
        raise InputError(
            f"There is only one value of {outcome.label}, so nothing can depend on it. Choose another target."
        )
