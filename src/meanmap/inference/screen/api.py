"""The public screen."""

from dataclasses import replace
from typing import Any

import numpy as np

from meanmap.data.convert import as_sample
from meanmap.data.sample import Sample
from meanmap.engine.approximation import Rng
from meanmap.engine.threads import using_workers
from meanmap.errors import check_positive
from meanmap.inference.independence.causes import shared_code_notes
from meanmap.inference.screen.evidence import false_discovery_values
from meanmap.inference.screen.inputs import screened_rows
from meanmap.inference.screen.readings import Evidence, evidence
from meanmap.inference.screen.result import Relation, Screening
from meanmap.inference.two_sample.inputs import ColumnChoice
from meanmap.options import Options, Rows, seed_from


def screen(
    table: Any,
    target: Any,
    *,
    fdr: float = 0.05,
    given: Any = None,
    columns: ColumnChoice = None,
    exclude: ColumnChoice = None,
    rows: Rows = "auto",
    groups: Any = None,
    strata: Any = None,
    time: Any = None,
    layer: str | None = None,
    workers: int = -1,
    rng: Rng = None,
) -> Screening:
    """Test each column of `table` for any dependence with `target`, at a false-discovery rate of `fdr`.

    Each test is an HSIC, (n − 1)·Σ corr(fᵢ(x), gⱼ(y))², of a few features of ranks, of categories, or of
    being missing. Its p-value has no floor.

    Parameters
    ----------
    table, target
        The columns to screen, and the name of one of them or one value a row.
    fdr
        The share of the discoveries that may be false, on average.
    given
        Conditions, or the names of their columns. Only what they leave unexplained is tested.
    columns, exclude
        Use exactly these columns, or leave these out. Counters, identifiers, dates and free text are left
        out unless named.
    rows
        "auto" finds series, clusters and copies. "independent" or "series" says what the rows are.
    groups, strata, time
        Rows of a group are one observation; rows are compared only within their stratum; and `time` gives
        their order. Each is a column's name, or one value a row.
    layer
        For an AnnData, the entry of its `layers` or `obsm` to use in place of `X`.
    workers, rng
        The threads (-1 is one a core). Nothing is drawn at random, so `rng` changes nothing.

    >>> import numpy as np
    >>> table = np.random.default_rng(0).normal(size=(300, 50))
    >>> screen(table, table[:, 7] ** 2).discoveries
    [7]
    """
    check_positive("fdr", fdr, 1)
    options = Options(rows=rows, seed=seed_from(rng))
    said = {"given": given, "groups": groups, "strata": strata, "time": time}
    with using_workers(workers):
        whole = as_sample(table, "the table", labels=(target, *said.values()), layer=layer)
        own = screened_rows(whole, target, columns, exclude, said, options)
        found = evidence(own, own.structure)
        if own.structure.rival:
            found = found.weaker(evidence(own, own.structure.rival))
    relations = _relations(own.table, found, fdr)
    leading = [own.table.select([each.name]) for each in relations[:1] if each.qvalue <= fdr]
    codes = shared_code_notes([own.outcome, *(replace(each, label=repr(each.names[0])) for each in leading)])
    return Screening(
        own.outcome.label,
        {each.name: each for each in relations},
        fdr,
        len(own.table),
        own.structure.kind,
        (*own.notes, *codes),
        given=own.conditions.label if own.conditions else None,
        table=own.table,
        outcome=own.outcome,
    )


def _relations(table: Sample, found: Evidence, fdr: float) -> list[Relation]:
    """Discoveries first, by falling effect. A column of vectors is as strong as its strongest part."""
    parts: dict[Any, list[int]] = {}
    for j, name in enumerate(table.names):
        parts.setdefault(table.vectors.get(j, name), []).append(j)
    best = [own[0] if len(own) == 1 else own[found.pvalues[own].argmin()] for own in parts.values()]
    pvalues = np.minimum(found.pvalues[best] * [len(own) for own in parts.values()], 1)
    qvalues, effects, present = false_discovery_values(pvalues), found.effects[best], len(table) - table.gaps
    relations = [
        Relation(name, table.kind(j), float(p), float(q), float(effect), int(present[j]), found.readings[j])
        for name, j, p, q, effect in zip(parts, best, pvalues, qvalues, effects, strict=True)
    ]
    return [relations[j] for j in np.lexsort([pvalues, -effects, qvalues > fdr])]
