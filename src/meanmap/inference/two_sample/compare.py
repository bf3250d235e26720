"""The two-sample test between the levels of a column."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np

from meanmap.engine.weights import check_weights
from meanmap.errors import CellError
from meanmap.inference.control.api import against_control
from meanmap.inference.levels import Levels
from meanmap.inference.results import TestResult
from meanmap.inference.two_sample.api import mmd_test
from meanmap.inference.two_sample.comparison import Comparison
from meanmap.inference.two_sample.inputs import MOST_SAMPLES
from meanmap.options import labelled
from meanmap.rows.labels import column_names, given_labels

_ROW_LABELS = ("groups", "strata", "time")


@overload
def compare(
    table: Any, by: Any, levels: Sequence[Any] | None = None, *, control: None = None, **options: Any
) -> TestResult: ...
@overload
def compare(
    table: Any, by: Any, levels: Sequence[Any] | None = None, *, control: Hashable, **options: Any
) -> Any: ...
def compare(
    table: Any, by: Any, levels: Sequence[Any] | None = None, *, control: Any = None, **options: Any
) -> Any:
    """`mmd_test` between the rows of `table` that have each level of `by`.

    Parameters
    ----------
    table
        A frame, a dict of columns, an array, an AnnData or a path.
    by
        A column's name, or one label a row.
    levels
        Picks and orders the levels. By default all are used.
    control
        A level. Each other level, of up to 20,000, is then tested against it alone, and the result's
        `pairs[level, control]` has an `effect`, `pvalue`, `qvalue` and `columns`.
    **options
        Those of `mmd_test`. `groups`, `strata`, `time` and `weights` are a column's name, or one value for
        each row of `table`.

    >>> table = {"site": ["a", "b"] * 20, "depth": [1.0, 5.0, 1.5, 5.5] * 10}
    >>> compare(table, "site", rng=0).verdict
    'differ'
    """
    if control is not None:
        return against_control(table, by, control, levels, **options)
    layer = options.pop("layer", None)
    split = Levels.of(
        table, by, levels, MOST_SAMPLES, [options.get(what) for what in (*_ROW_LABELS, "weights")], layer
    )
    whole, members = split.whole, list(split.members.values())
    for what in _ROW_LABELS:
        if options.get(what) is not None and not column_names(options[what], [whole]):
            options[what] = given_labels(options[what], what, [len(whole)]).take(split.rows)
    if options.get("weights") is not None and not isinstance(options["weights"], str):
        weights = check_weights(options["weights"], whole)
        options["weights"] = [weights[rows] for rows in members]
    if options.get("columns") is not None and np.ndim(options["columns"]):
        options["columns"] = [name for name in options["columns"] if name not in split.named]
    rest = split.rest
    parts = [replace(rest.take(rows), label=split.label(level)) for level, rows in split.members.items()]
    parts = labelled(parts, options.pop("labels", None))
    try:
        result = mmd_test(*parts, **options)
    except CellError as error:
        own = {part.label: rows for part, rows in zip(parts, members, strict=True)}
        if error.label in _ROW_LABELS:
            raise error.moved(row=int(split.rows[error.row])) from None
        if error.label not in own:
            raise
        raise error.moved(label=whole.label, row=int(own[error.label][error.row])) from None
    question = result.question
    assert isinstance(question, Comparison)
    origins = zip(question.pooled.origins, members, strict=True)
    pooled = replace(question.pooled, origins=tuple(replace(each, in_table=rows) for each, rows in origins))
    notes = (*split.notes, *result.notes)
    return replace(
        result, question=replace(question, pooled=pooled), levels=tuple(split.members), notes=notes
    )
