"""The public gate."""

import math
from dataclasses import replace
from typing import Any

from meanmap.data.convert import as_sample
from meanmap.data.sample import Sample
from meanmap.engine.approximation import Rng
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError, check_positive
from meanmap.inference.gate.checks import RISK, Check
from meanmap.inference.gate.lots import Lots
from meanmap.inference.gate.matching import matched
from meanmap.inference.gate.numbers import Numbers, Ruler, number_checks
from meanmap.inference.gate.relations import Features, relation_checks
from meanmap.inference.gate.result import GateResult
from meanmap.inference.gate.shares import category_checks, level_codes, level_counts, missing_check
from meanmap.inference.two_sample.inputs import ColumnChoice, listed, pooled_samples
from meanmap.kernels.automatic import Automatic
from meanmap.options import Options, Rows, seed_from
from meanmap.rows.structure import column_names

_PASSING_RELATIONS = 3


def gate(
    reference: Any,
    new: Any,
    tolerance: float = 0.2,
    *,
    columns: ColumnChoice = None,
    exclude: ColumnChoice = None,
    rows: Rows = "auto",
    groups: Any = None,
    workers: int = -1,
    rng: Rng = 0,
) -> GateResult:
    """Whether `new` is within `tolerance` of `reference`: 0.2 is like moving one column by 0.2 of its spread.

    Each column, its missing values and its relations to other columns are measured on that scale. The
    verdict is "pass" if every upper bound is within the tolerance, "fail" if a lower bound is beyond it or
    the columns no longer match, and otherwise "cannot tell". docs/gate.md has the measures.

    >>> import numpy as np
    >>> x, y = np.random.default_rng(0).normal(size=(2, 5000, 3))
    >>> gate(x, y + [0, 0.05, 0]).verdict, gate(x, y + [0, 0.5, 0]).verdict, gate(x[:20], y[:20]).verdict
    ('pass', 'fail', 'cannot tell')
    """
    check_positive("tolerance", tolerance)
    options = Options(rows=rows, seed=seed_from(rng))
    with using_workers(workers):
        given = as_sample(reference, "reference"), as_sample(new, "new")
        chosen = None if columns is None else [*listed(columns), *column_names(groups, given)]
        before, after, faults = matched(*given, chosen and list(dict.fromkeys(chosen)), listed(exclude))
        labels, sizes = (before.label, after.label), (len(before), len(after))
        result = GateResult(
            float(tolerance), labels, sizes, (), tuple(faults), "independent", options.seed, ()
        )
        if not before.width:
            return result
        try:
            named = None if columns is None else before.names
            pooled = pooled_samples([before, after], Automatic(), options, groups=groups, columns=named)
        except InputError:
            if faults:  # They settle the verdict, whether or not the other columns can be compared.
                return result
            raise
        lots = Lots.of(pooled, options.stream("lots"))
        checks, notes = _measure(lots, before, tolerance)
    checks.sort(key=lambda check: (check.low <= tolerance, check.high <= tolerance, -check.change))
    return replace(
        result,
        checks=tuple(checks),
        rows=pooled.structure.kind,
        notes=(*pooled.notes, *notes),
        glimpses=lots.glimpses,
    )


def _measure(lots: Lots, reference: Sample, tolerance: float) -> tuple[list[Check], list[str]]:
    rows = lots.rows
    # Half the risk of a wrong fail goes to the relations, and the rest to the checks of single columns.
    risk = RISK / 2 / (rows.width + len(rows.levels) + int((rows.gaps > 0).sum()))
    numbers = Numbers.of(lots, Ruler.of(lots, reference))
    checks = number_checks(numbers, lots, risk)
    for k, j in enumerate(numbers.ruler.positions):
        checks += missing_check(rows.names[j], numbers.present[:, k], lots.filling, risk)
    keys = [rows.names[j] for j in rows.kinds if rows.kind(j) == "key"]
    checks += [Check((name,), "unique values", 0.0, 0.0, math.inf) for name in keys]
    codes = level_codes(rows)
    counts = level_counts(lots, codes)
    for j, table in counts.items():
        checks += category_checks(rows.names[j], rows.levels[j], table, risk)
    relations, notes = relation_checks(Features.of(lots, numbers, codes, counts), lots, RISK / 2)
    # Of the many relations that pass, a few show how close they came.
    closest = sorted(relations, key=lambda check: -check.high)[:_PASSING_RELATIONS] + relations[:1]
    return checks + [check for check in relations if check.high > tolerance or check in closest], notes
