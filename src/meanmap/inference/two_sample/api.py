"""The public two-sample tests."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from meanmap.data.convert import as_sample, as_samples
from meanmap.data.missing import MissingValueError, NanPolicy
from meanmap.data.sample import Name, Sample
from meanmap.engine.approximation import Approximation, Rng
from meanmap.engine.cluster import near
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError, listing
from meanmap.inference.results import TestResult
from meanmap.inference.two_sample.inputs import MOST_SAMPLES, ColumnChoice, pooled_samples
from meanmap.inference.two_sample.pairs import every_pair
from meanmap.inference.two_sample.run import run_comparison
from meanmap.kernels.custom import KernelLike, kernels_for
from meanmap.kernels.delta import comparable
from meanmap.options import Method, Options, Rows, seed_from
from meanmap.primitives.arrays import Ints
from meanmap.primitives.labels import lean_type, renumbered, tally
from meanmap.rows.structure import column_names, given_labels


def mmd_test(
    x: Any,
    y: Any,
    *more: Any,
    kernel: KernelLike | None = None,
    method: Method = "permutation",
    n_resamples: int = 1999,
    approximation: Approximation = "auto",
    rank: int | None = None,
    rows: Rows = "auto",
    groups: Any = None,
    strata: Any = None,
    columns: ColumnChoice = None,
    exclude: ColumnChoice = None,
    nan_policy: NanPolicy = "auto",
    workers: int = -1,
    rng: Rng = None,
) -> TestResult:
    """Test whether the samples come from one distribution, by MMD² = ‖μ_x − μ_y‖².

    With no `kernel`, columns are scaled and matched, and the test searches over scales and views, at an
    exact level. `groups` (rows that move together) and `strata` (rows move only within one) are a column's
    name, one label for each pooled row, or a sequence of labels for each sample. docs/api.md has each option.

    >>> import numpy as np
    >>> x, y = np.random.default_rng(0).normal(size=(2, 100, 3))
    >>> mmd_test(x, y + [0, 1, 0], rng=0).pvalue
    0.0005
    """
    options = Options(method, n_resamples, approximation, rank, rows, nan_policy, seed_from(rng))
    (chosen,) = kernels_for(kernel, 1)
    with using_workers(workers), near(x, y, *more):
        samples = as_samples([x, y, *more])
        pooled = pooled_samples(
            samples, chosen, options, groups=groups, strata=strata, columns=columns, exclude=exclude
        ).with_even_groups(options)
        result = run_comparison(pooled, chosen, kernel is None, options, workers)
    # A named kernel stays as it was fitted to all samples, so that the pairs' statistics can be compared.
    fitted = None if kernel is None else result.kernel
    return replace(result, pair_tests=partial(every_pair, pooled, fitted, options, workers))


def compare(table: Any, by: Any, levels: Sequence[Any] | None = None, **options: Any) -> TestResult:
    """`mmd_test` between the rows of `table` that have each level of `by`.

    `by` is a column's name, or one label a row. `levels` picks and orders the levels; by default all are
    used. `groups` and `strata` are a column's name, or one label for each row of `table`.

    >>> table = {"site": ["a", "b"] * 20, "depth": [1.0, 5.0, 1.5, 5.5] * 10}
    >>> compare(table, "site", rng=0).verdict
    'differ'
    """
    whole = as_sample(table, "the table")
    named = column_names(by, [whole])
    labels = whole.select(named) if named else given_labels(by, "by", [len(whole)])
    if labels.width != 1:
        raise InputError(f"by must be one column, not {labels.width}.")
    members = _members(replace(labels), levels)  # a copy, so that loaded labels are not kept
    for what in ("groups", "strata"):
        if options.get(what) is not None and not column_names(options[what], [whole]):
            options[what] = given_labels(options[what], what, [len(whole)]).take(
                np.concat(list(members.values()))
            )
    if options.get("columns") is not None and named and np.ndim(options["columns"]):
        options["columns"] = [name for name in options["columns"] if name not in named]
    rest = whole.drop(named)
    parts = [replace(rest.take(rows), label=_label(named, level)) for level, rows in members.items()]
    try:
        result = replace(mmd_test(*parts, **options), levels=tuple(members))
    except MissingValueError as error:
        label, column, row, remedy = error.args
        if label in ("groups", "strata"):
            row = np.concat(list(members.values()))[row]
        else:
            label, row = whole.label, list(members.values())[[part.label for part in parts].index(label)][row]
        raise MissingValueError(label, column, int(row), remedy) from None
    if not (unlabelled := int(labels.gaps[0])):
        return result
    lacking = repr(named[0]) if named else "by"
    note = f"Left out {unlabelled:,} row{'s' * (unlabelled > 1)} with no value of {lacking}."
    return replace(result, notes=(note, *result.notes))


def _label(named: list[Name], level: Any) -> str:
    return level if isinstance(level, str) else f"{named[0]} = {level}" if named else str(level)


def _members(labels: Sample, levels: Sequence[Any] | None) -> dict[Any, Ints]:
    """The rows of each level."""
    codes = comparable(labels).host[:, 0]
    known = ~np.isnan(codes)
    places = np.full(len(codes), -1, lean_type(len(codes)))
    places[known] = renumbered(codes[known])
    order = np.argsort(places, kind="stable")[labels.gaps[0] :].astype(places.dtype)
    starts = np.append(0, np.cumsum(tally(places[known])))[:-1]
    where = f"Column {labels.names[0]!r}" if labels.label != "by" else "by"
    if levels is None and len(starts) > MOST_SAMPLES:
        raise InputError(
            f"{where} has {len(starts):,} levels, and a test takes at most {MOST_SAMPLES}."
            " Choose some with levels=."
        )
    found = [_plain(level) for level in labels.take(order[starts]).column(0).tolist()]
    members = dict(zip(found, np.split(order, starts[1:]), strict=False))
    wanted = found if levels is None else [levels] if isinstance(levels, str) else list(levels)
    if absent := [level for level in wanted if level not in members]:
        raise InputError(f"{where} has no level {listing(absent)}. It has {listing(found, 20)}.")
    if len(set(wanted)) < max(len(wanted), 2):
        raise InputError(
            f"{where} gives {listing(wanted) or 'no level'}, but a comparison needs 2 different levels."
        )
    return {level: members[level] for level in wanted}


def _plain(level: Any) -> Any:
    return int(level) if isinstance(level, float) and level.is_integer() else level
