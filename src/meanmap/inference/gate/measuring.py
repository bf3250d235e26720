"""From the pooled rows to the checks of all compared columns and their relations."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from meanmap.data.sample import Name
from meanmap.errors import InputError
from meanmap.inference.effects.bins import BINS, BinnedRows
from meanmap.inference.effects.checks import RISK, Check
from meanmap.inference.effects.columns import Columns
from meanmap.inference.effects.shares import share_change
from meanmap.inference.gate.relations import merged, relation_checks
from meanmap.inference.gate.result import GateResult
from meanmap.inference.gate.series import allowing_for_memory
from meanmap.inference.gate.tolerances import whole_names
from meanmap.inference.two_sample.inputs import Pooled
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.binning import independent_pieces
from meanmap.rows.structure import Structure

COLUMN_RISK, RELATION_RISK, LEFT_OUT_RISK = 0.7, 0.2, 0.1
"""How the chance of a wrong fail is shared out."""
_SHOWN_ROWS = 2048
_PASSING_RELATIONS = 3
_MOSTLY_SINGLE = 0.9


def measured(result: GateResult, pooled: Pooled, options: Options) -> GateResult:
    """`result` with the checks. A series that is also clustered must give the verdict both ways."""
    result = replace(result, notes=pooled.notes)
    found, rival = _under(result, pooled, pooled.structure, options), pooled.structure.rival
    clustered = (
        rival is not None
        and rival.units is not None
        and rival.units.max() < _MOSTLY_SINGLE * len(rival.units)
    )
    if rival is not None and clustered and found.verdict != "cannot tell":
        other = _under(result, pooled, rival, options)
        return other if other.verdict == "cannot tell" else found
    return found


def _under(result: GateResult, pooled: Pooled, structure: Structure, options: Options) -> GateResult:
    sizes, names = (pooled.sizes[0], pooled.sizes[1]), whole_names(pooled.rows)
    count = BINS
    if structure.units is not None:
        parts = np.split(structure.units, [sizes[0]])
        count = min(count, *(int(np.count_nonzero(np.bincount(part))) for part in parts))
    bins = independent_pieces(sizes, structure, min(count, *sizes), options.stream("bins"))
    weights, unmatched, notes = structure.weights, 0.0, []
    if structure.strata is not None:
        weights, unmatched = _mixed_like_new(structure.strata, weights, sizes[0])
        notes.append(f"The figures of {result.labels[0]} are for the mix of strata in {result.labels[1]}.")
    kind = "weighted" if weights is not None and structure.kind == "independent" else structure.kind
    binned = BinnedRows(pooled.rows, sizes, bins, kind, weights, options.seed)

    columns = Columns.of(binned)
    if kind == "series":
        columns = allowing_for_memory(columns)
    whole = dict(zip(pooled.rows.names, names, strict=True))
    result = result.with_checks(_of_whole_columns(_column_checks(result, columns, whole), whole))
    # A column that fails alone explains whatever happened to its relations.
    failed = {check.columns[0] for check in result.checks if result.verdict_of(check) == "fail"}
    skipped = {j for j, name in enumerate(names) if name in failed}
    limits = np.array([result.tolerances.get(name, result.tolerance) for name in names])
    relations, searched = relation_checks(columns, limits, skipped, RISK * RELATION_RISK)
    checks = list(_telling(result, _of_whole_columns(relations, whole)))
    if unmatched:
        # Those rows may be just as they should be, so they can hold up a pass but never fail.
        most = float(share_change(0.0, unmatched))
        checks.append(Check(("strata",), "new strata", 0.0, 0.0, most, (0.0, unmatched)))
    return replace(
        result.with_checks(checks),
        rows=structure.kind,
        notes=(*result.notes, *notes, *searched),
        subsamples=binned.shown(_SHOWN_ROWS),
    )


def _column_checks(result: GateResult, columns: Columns, whole: dict[Name, Name]) -> list[Check]:
    """A check that is surely within its tolerance cannot fail wrongly, so the others may have its risk."""
    checks = columns.checks(RISK * COLUMN_RISK)
    limits = [result.tolerances.get(whole[check.columns[0]], result.tolerance) for check in checks]
    contested = sum(check.high > limit for check, limit in zip(checks, limits, strict=True))
    failed = any(check.low > limit for check, limit in zip(checks, limits, strict=True))
    # The bounds of a series are the least exact, and keep their margin.
    if failed or not 0 < contested < len(checks) or columns.binned.kind == "series":
        return checks
    return columns.checks(RISK * COLUMN_RISK, contested)


def _mixed_like_new(strata: Ints, weights: Floats | None, size: int) -> tuple[Floats, float]:
    """Weights that give the reference the new sample's mix, and the share of new rows left unmatched."""
    weights = np.ones(len(strata)) if weights is None else weights
    before, after = (
        np.bincount(strata[rows], weights[rows], strata.max() + 1)
        for rows in (slice(size), slice(size, None))
    )
    if not (after * before).any():
        raise InputError("No stratum has rows in both samples, so there is nothing to compare within strata.")
    ratios, matched = after / np.where(before > 0, before, np.inf), (before > 0).astype(np.float64)
    factors: Floats = np.concat([ratios[strata[:size]], matched[strata[size:]]])
    return weights * factors, float(after[before == 0].sum() / after.sum())


def _of_whole_columns(checks: list[Check], whole: dict[Name, Name]) -> list[Check]:
    """With a column of vectors in place of its parts, each of which becomes the `level` of its check."""
    if all(part == name for part, name in whole.items()):
        return checks
    renamed = []
    for check in checks:
        names = tuple(dict.fromkeys(whole[part] for part in check.columns))
        own = check.level is None and check.aspect in ("centre", "spread", "shape") and names != check.columns
        renamed.append(replace(check, columns=names, level=check.columns[0] if own else check.level))
    return merged(renamed)


def _telling(result: GateResult, relations: list[Check]) -> Iterator[Check]:
    """Of the many relations that pass, a few show how close they came."""
    closest = sorted(relations, key=lambda check: -check.high)[:_PASSING_RELATIONS] + relations[:1]
    return (check for check in relations if result.verdict_of(check) != "pass" or check in closest)
