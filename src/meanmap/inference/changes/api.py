"""The public search for change points."""

from __future__ import annotations

from typing import Any

import numpy as np

from meanmap.data.convert import check_rows
from meanmap.data.sample import Sample
from meanmap.engine.approximation import Rng
from meanmap.engine.threads import using_workers
from meanmap.errors import option
from meanmap.inference.changes.detect import Detection, detect
from meanmap.inference.changes.effects import by_vector, checks_by_column
from meanmap.inference.changes.periods import Every, moment_of, step_length
from meanmap.inference.changes.result import Change, ChangePoints, Excerpt
from meanmap.inference.changes.search import Split
from meanmap.inference.changes.series import SHORTEST
from meanmap.inference.changes.timeline import Timeline
from meanmap.options import Options, Rows, seed_from
from meanmap.primitives.arrays import Ints

_LEAST_ROWS = 8
_MEASURED_ROWS = 50_000
_EXCERPT_CELLS = 2**18
_DOZENS = 24


def changepoints(
    data: Any,
    time: Any = None,
    every: Every = None,
    alpha: float = 0.05,
    *,
    columns: Any = None,
    exclude: Any = None,
    rows: Rows = "auto",
    groups: Any = None,
    workers: int = -1,
    rng: Rng = 0,
) -> ChangePoints:
    """When the rows of `data` changed, in which columns and how much. It needs no penalty and no count.

    `time` is a column's name or one value a row, and orders the rows. By default a column of dates does, or
    else the rows are in order. `every` is a number of rows or a period such as "1d": changes then lie only
    between such steps. `alpha` is the chance of reporting any change where there is none.

    `columns` or `exclude` choose the columns. `rows` says whether rows between changes are "independent" or
    a "series", which may remember, trend and have cycles; "auto" finds out. `groups` is a column or one label
    a row, for rows that belong together. `workers` is the number of threads, and `rng` the seed.

    >>> x = np.random.default_rng(0).normal(size=(600, 3))
    >>> x[250:, 1] += 4
    >>> change = changepoints(x).changes[0]
    >>> change.position, list(change.columns)
    (250, [1])
    """
    options, step = Options(rows=rows, alpha=alpha, seed=seed_from(rng)), step_length(every)
    with using_workers(workers):
        timeline = Timeline.of(data, "data", time, step, columns, exclude, groups)
        check_rows(timeline.rows, _LEAST_ROWS, "a search for changes")
        found = detect(timeline, step, options)
        ends = [0, *(split.position for split in found.splits), len(timeline.rows)]
        changes = [_described(timeline, *each) for each in zip(found.splits, ends, ends[2:], strict=False)]
    shown = _some(len(timeline.rows), max(_EXCERPT_CELLS // timeline.rows.width, 1024))
    times = None if timeline.times is None else timeline.times[shown]
    return ChangePoints(
        tuple(changes),
        timeline.rows.label,
        len(timeline.rows),
        float(alpha),
        "independent" if found.steps is None and found.inflation == 1 else "series",
        options.seed,
        (*timeline.notes, *_notes(found, timeline, options)),
        excerpt=Excerpt(timeline.rows.take(shown), shown, times, timeline.dated),
    )


def _described(timeline: Timeline, split: Split, start: int, end: int) -> Change:
    before, after = (
        _stretch(timeline.rows, start, split.position),
        _stretch(timeline.rows, split.position, end),
    )
    checks = sorted(checks_by_column(before, after).items(), key=lambda each: -each[1].change)
    columns = by_vector([each for each in checks if each[1].low > 0] or checks[:1], timeline.rows)
    time = np.nan if timeline.times is None else timeline.times[split.position]
    effect = next(iter(columns.values())).change
    return Change(
        split.position,
        moment_of(time, timeline.dated),
        (split.low, split.high),
        split.pvalue,
        effect,
        columns,
    )


def _stretch(rows: Sample, start: int, end: int) -> Sample:
    return rows.take(start + _some(end - start, _MEASURED_ROWS))


def _some(count: int, most: int) -> Ints:
    """A fixed random choice, since evenly spaced rows could all fall on one hour of a cycle."""
    return (
        np.sort(np.random.default_rng(0).choice(count, most, replace=False))
        if count > most
        else np.arange(count)
    )


def _notes(found: Detection, timeline: Timeline, options: Options) -> list[str]:
    notes = []
    if (steps := found.steps) is None:
        if found.inflation > 1:
            notes.append("Neighbouring rows are a little alike, so each change needed more evidence.")
        if len(found.splits) >= _DOZENS:
            notes.append(
                f"If these stretches are groups, such as patients, name them with {option('groups')}."
            )
        return notes
    if options.rows == "auto" and timeline.groups is None:
        notes.append(
            "Neighbouring rows are alike, so a change had to stand out from the memory and the trend of a"
            f" series. Use {option('rows', 'independent')} to report every shift."
        )
    if len(steps) < SHORTEST:
        notes.append(f"It takes {SHORTEST} steps to tell a change from memory, and there are {len(steps)}.")
    elif steps.frequencies:
        unit = "rows" if len(steps) == len(timeline.rows) else "steps"
        notes.append(f"Cycles were set aside, the longest of {1 / min(steps.frequencies):.4g} {unit}.")
    return notes
