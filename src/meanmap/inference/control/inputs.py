"""From the arguments of a comparison with a control to its pooled rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from meanmap.data.sample import Sample
from meanmap.errors import InputError, listing
from meanmap.inference.levels import Levels
from meanmap.inference.results import TestResult
from meanmap.inference.two_sample.api import mmd_test
from meanmap.inference.two_sample.inputs import ColumnChoice
from meanmap.kernels.base import Kernel
from meanmap.kernels.custom import Precomputed
from meanmap.options import Options
from meanmap.primitives.arrays import Ints
from meanmap.rows.decision import RowFacts, left_out_columns
from meanmap.rows.labels import column_names, given_labels
from meanmap.rows.structure import Structure

MOST_LEVELS = 20_000


@dataclass(frozen=True)
class PooledLevels:
    """The control's rows, and then those of each level."""

    rows: Sample
    levels: list[Any]
    labels: list[str]
    edges: Ints
    positions: Ints
    """Each row's place in the table."""
    facts: RowFacts
    notes: list[str]

    @classmethod
    def of(
        cls,
        table: Any,
        by: Any,
        control: Any,
        levels: Sequence[Any] | None,
        kernel: Kernel,
        described: Mapping[str, Any],
        columns: ColumnChoice,
        exclude: ColumnChoice,
        nan_policy: str,
        layer: str | None,
    ) -> PooledLevels:
        """`described` has the options `groups`, `strata` and `time`."""
        if levels is not None:
            levels = list(dict.fromkeys([control, *([levels] if isinstance(levels, str) else levels)]))
        split = Levels.of(table, by, levels, MOST_LEVELS + 1, list(described.values()), layer)
        if control not in list(split.members):
            raise InputError(f"The control {control!r} is not among the levels {listing(split.members, 20)}.")
        named = {what: column_names(given, [split.whole]) for what, given in described.items()}
        spent = [name for names in named.values() for name in names]
        tested, members, notes = split.measured(kernel, columns, exclude, nan_policy, spent)
        if len(members[control]) < 2:
            raise InputError(f"The control {control!r} needs at least 2 rows, not {len(members[control])}.")
        members = {control: members[control], **members}
        used = np.concat(list(members.values()))

        def labels_of(what: str) -> Sample | None:
            if named[what]:
                return split.whole.select(named[what]).take(used)
            given = described[what]
            return None if given is None else given_labels(given, what, [len(tested)]).take(used)

        left_out = left_out_columns([split.rest], [*tested.names, *spent])
        facts = RowFacts(
            groups=labels_of("groups"),
            strata=labels_of("strata"),
            time=labels_of("time"),
            left_out=[(role, column.take(used)) for role, column in left_out],
            opaque=isinstance(kernel, Precomputed),
        )
        edges = np.cumsum([0, *map(len, members.values())])
        return cls(
            tested.take(used), list(members), list(map(split.label, members)), edges, used, facts, notes
        )

    @property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.levels)), np.diff(self.edges))

    def two_sample_test(
        self, kernel: Kernel | None, structure: Structure, options: Options, level: int
    ) -> TestResult:
        """Of the level at this place and the control, with their rows treated as those of all levels are."""
        members = [np.arange(self.edges[i], self.edges[i + 1]) for i in (level, 0)]
        x, y = map(self.rows.take, members)
        own = structure.take(np.concat(members))
        return mmd_test(
            x,
            y,
            kernel=kernel,
            n_resamples=options.n_resamples,
            rows="series" if own.kind == "series" else "independent",
            groups=own.units,
            strata=own.strata,
            time=own.time,
            columns=list(x.names),
            alpha=options.alpha,
            labels=(self.labels[level], self.labels[0]),
            workers=options.workers,
            rng=options.seed,
        )
