"""The public screen."""

from dataclasses import replace
from typing import Any

import numpy as np

from meanmap.data.convert import as_sample, check_rows
from meanmap.data.missing import complete_rows
from meanmap.data.sample import Sample
from meanmap.engine.approximation import Rng
from meanmap.engine.threads import run, using_workers
from meanmap.engine.tiles import stripes
from meanmap.errors import InputError, check_positive
from meanmap.inference.independence.inputs import LEAST_ROWS
from meanmap.inference.screen.cells import Cells, is_ordered, steps
from meanmap.inference.screen.evidence import Tables, false_discovery_values
from meanmap.inference.screen.result import Relation, Screening
from meanmap.inference.screen.rows import copies, inflation, looks_like_series
from meanmap.inference.two_sample.inputs import ColumnChoice, chosen_columns
from meanmap.kernels.automatic import Automatic, constant_columns, rounding
from meanmap.options import Options, Rows, seed_from
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.structure import column_names, decide_structure, given_labels

_PAGE_CELLS, _PAGE_COLUMNS = 2**19, 256
_SERIES_NOTE = (
    "Neighbouring rows are alike, so they were screened as a series, by their values and by their steps, with"
    " approximate p-values. If their order means nothing, use rows='independent'."
)


def screen(
    table: Any,
    target: Any,
    *,
    fdr: float = 0.05,
    columns: ColumnChoice = None,
    exclude: ColumnChoice = None,
    rows: Rows = "auto",
    workers: int = -1,
    rng: Rng = None,
) -> Screening:
    """Test each column of `table` for any dependence with `target`, at a false-discovery rate of `fdr`.

    `target` is a column's name, or one value a row. Each test is an HSIC, (n − 1)·Σ corr(fᵢ(x), gⱼ(y))², of a
    few features of ranks or categories, on the rows that have both values. Its p-value has no floor. Nothing
    is drawn at random, so `rng` changes nothing.

    >>> import numpy as np
    >>> table = np.random.default_rng(0).normal(size=(300, 50))
    >>> screen(table, table[:, 7] ** 2).discoveries
    [7]
    """
    check_positive("fdr", fdr, 1)
    options = Options(rows=rows, seed=seed_from(rng))
    with using_workers(workers):
        data, outcome, notes = _inputs(as_sample(table, "the table"), target, columns, exclude)
        structure, decided = decide_structure(
            None,
            None,
            options,
            lambda: looks_like_series(data, outcome, _target_cells(outcome)),
            lambda: copies(data, outcome),
        )
        if structure.units is not None:
            firsts = np.sort(np.unique(structure.units, return_index=True)[1])
            decided = [f"Rows with exact copies counted once, which left {len(firsts):,} of {len(data):,}."]
            data, outcome = data.take(firsts), outcome.take(firsts)
        series = structure.kind == "series"
        pvalues, effects, used = _evidence(data, rounding(data), _target_cells(outcome), series)
        if series:
            # Slow waves hold few independent rows, whereas steps hold many.
            moves, target_moves = steps(data), steps(outcome)
            quick = _evidence(moves, rounding(data), _target_cells(target_moves, outcome), series)
            pvalues, decided = np.minimum(2 * np.minimum(pvalues, quick[0]), 1), [_SERIES_NOTE] * len(decided)
    qvalues = false_discovery_values(pvalues)
    relations = {
        data.names[j]: Relation(
            data.names[j], data.kind(j), float(pvalues[j]), float(qvalues[j]), float(effects[j]), int(used[j])
        )
        for j in np.lexsort([pvalues, -effects, qvalues > fdr]).tolist()
    }
    return Screening(
        outcome.label,
        relations,
        fdr,
        len(data),
        structure.kind,
        (*notes, *decided),
        table=data,
        outcome=outcome,
    )


def _inputs(
    whole: Sample, target: Any, columns: ColumnChoice, exclude: ColumnChoice
) -> tuple[Sample, Sample, list[str]]:
    named = column_names(target, [whole])
    outcome = whole.select(named) if named else given_labels(target, "target", [len(whole)])
    if outcome.width != 1:
        raise InputError(
            f"target must be one column, not {outcome.width}. Use hsic_test for several at once."
        )
    label = outcome.names[0] if isinstance(outcome.names[0], str) else "the target"
    outcome = replace(outcome.on_host(), label=label)
    (data,), notes = chosen_columns([whole.on_host()], Automatic(), columns, exclude, named)
    if (kept := complete_rows([outcome])) is not None:
        lost = len(data) - len(kept)
        notes.append(f"Left out {lost:,} row{'s' * (lost > 1)} with no value of {label}.")
        data, outcome = data.take(kept), outcome.take(kept)
    check_rows(outcome, LEAST_ROWS, "a screen")
    if outcome.kind(0) == "object" and len(set(map(repr, outcome.column(0)))) == len(outcome):
        raise InputError(f"{label} must hold numbers or categories. Use hsic_test with a kernel for objects.")
    if constant_columns(outcome)[0]:
        raise InputError(
            f"There is only one value of {label}, so nothing can depend on it. Choose another target."
        )
    return data.snapshot(), outcome.snapshot(), notes + Automatic().notes(data)


def _target_cells(outcome: Sample, original: Sample | None = None) -> Cells:
    """Steps are as coarsely rounded as their `original` values."""
    return Cells.of(outcome, np.zeros(1, np.intp), rounding(outcome if original is None else original))


def _evidence(data: Sample, tolerance: Floats, target: Cells, series: bool) -> Floats:
    """(3, columns): p-values, effects and rows."""
    ordered = np.array([is_ordered(data, j) for j in range(data.width)])
    side = int(np.clip(_PAGE_CELLS // len(data), 1, _PAGE_COLUMNS))
    pages = [
        alike[cut]
        for alike in (np.flatnonzero(ordered), np.flatnonzero(~ordered))
        if len(alike)
        for cut in stripes(len(alike), side)
    ]

    def examine(page: Ints) -> Floats:
        cells = Cells.of(data, page, tolerance)
        tables = Tables.of(cells.tables(target), (cells.ordered, target.ordered))
        pvalues = tables.pvalues(inflation(cells, tables.left.features, target) if series else None)
        return np.stack([pvalues, tables.effects(), tables.rows])

    found = np.empty((3, data.width))
    work = data.width * (200.0 * len(data) + 1e5)
    found[:, np.concat(pages)] = np.hstack(list(run(examine, pages, work, loops=False)))
    return found
