"""`compare` with a control, which is encoded once."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.engine.approximation import Approximation, Rng
from meanmap.engine.cluster import near
from meanmap.engine.threads import using_workers
from meanmap.engine.totals import totals
from meanmap.errors import InputError, listing, option
from meanmap.inference.control.findings import Finding, findings, judged
from meanmap.inference.control.inputs import PooledLevels
from meanmap.inference.control.result import ControlPair, ControlResult
from meanmap.inference.control.search import Search
from meanmap.inference.notes import kernel_notes
from meanmap.inference.screen.evidence import false_discovery_values
from meanmap.inference.two_sample.inputs import ColumnChoice
from meanmap.inference.two_sample.pairs import Pairs
from meanmap.kernels.base import Kernel, Use
from meanmap.kernels.custom import KernelLike, kernels_for
from meanmap.options import ALPHA, Options, Rows, seed_from

_SPREAD_ROWS = 1024


def against_control(
    table: Any,
    by: Any,
    control: Any,
    levels: Sequence[Any] | None = None,
    *,
    kernel: KernelLike | None = None,
    n_resamples: int = 1999,
    approximation: Approximation = "auto",
    rank: int | None = None,
    rows: Rows = "auto",
    groups: Any = None,
    strata: Any = None,
    time: Any = None,
    columns: ColumnChoice = None,
    exclude: ColumnChoice = None,
    layer: str | None = None,
    nan_policy: str = "auto",
    alpha: float = ALPHA,
    workers: int = -1,
    rng: Rng = None,
    **others: Any,
) -> ControlResult:
    """The options are those of `compare`. Only whole two-sample tests of single levels make draws."""
    unusable = [name for name, value in others.items() if value is not None and name != "method"]
    unusable += ["method"] * (others.get("method", "permutation") != "permutation")
    if unusable:
        raise InputError(f"{option('control')} does not go with {option(unusable[0])}. Leave one out.")
    if approximation is None:
        raise InputError(f"{option('control')} always uses features. For more, raise {option('rank')}.")
    seed = seed_from(rng)
    options = Options("permutation", n_resamples, approximation, rank, rows, nan_policy, seed, workers, alpha)
    (chosen,) = kernels_for(kernel, 1)
    described = {"groups": groups, "strata": strata, "time": time}
    with using_workers(workers), near(table):
        pooled = PooledLevels.of(
            table, by, control, levels, chosen, described, columns, exclude, nan_policy, layer
        )
        fitted = chosen.adapt(pooled.rows)
        search = Search.of(pooled.rows, fitted, options, views=kernel is None)
        structure, in_units, said = judged(pooled, search, options)
        test = partial(pooled.two_sample_test, None if kernel is None else fitted, structure, options)
        found = findings(pooled, search, in_units, test)
        spread = _spread(fitted, pooled.rows.take(evenly(int(pooled.edges[1]), _SPREAD_ROWS)))
        notes = [*pooled.notes, *kernel_notes(chosen, pooled.rows), *said, *_losses(pooled, found)]
    qvalues = false_discovery_values(np.array([each.pvalue for each in found.values()])).tolist()
    pairs = [
        ControlPair(
            level=pooled.levels[level],
            labels=(pooled.labels[level], pooled.labels[0]),
            unadjusted=each.pvalue,
            qvalue=qvalue,
            effect=_effect(each.statistic, spread),
            test=partial(test, level),
            **each._asdict(),
        )
        for (level, each), qvalue in zip(found.items(), qvalues, strict=True)
    ]
    pairs.sort(key=lambda pair: (pair.pvalue, -pair.effect))
    return ControlResult(
        control=control,
        control_label=pooled.labels[0],
        control_size=int(pooled.edges[1]),
        pairs=Pairs({(pair.level, control): pair for pair in pairs}),
        kernel=fitted,
        alpha=alpha,
        rows=structure.kind,
        notes=tuple(dict.fromkeys(notes)),
    )


def _losses(pooled: PooledLevels, found: dict[int, Finding]) -> list[str]:
    """Notes on the rows and levels that had nothing to be compared with."""
    if not found:
        raise InputError("No level has rows in a stratum of the control, so nothing can be compared.")
    notes = []
    if lost := pooled.edges[-1] - pooled.edges[1] - sum(each.size for each in found.values()):
        notes.append(f"Left out {lost:,} row{'s' * int(lost > 1)} from strata that lack the control.")
    if absent := [level for place, level in enumerate(pooled.levels) if place and place not in found]:
        notes.append(f"Left out level {listing(absent)}, with no rows to compare.")
    return notes


def _spread(kernel: Kernel, rows: Sample) -> float:
    """The variance of the rows in the kernel's space."""
    count = len(rows)
    sums = totals(kernel.points(rows.on_host(), Use(contrast=True)), count)
    return float(sums.x_trace / count - sums.xx / (count * (count - 1)))


def _effect(statistic: float, spread: float) -> float:
    if statistic <= 0:
        return 0.0
    return math.sqrt(statistic / spread) if spread > 1e-12 * statistic else math.inf
