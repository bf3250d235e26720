"""The test of independence by the constrained covariance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from meanmap.data.convert import as_samples, from_matrix
from meanmap.data.missing import NanPolicy
from meanmap.data.sample import Name, Sample
from meanmap.engine.approximation import FULL_WORK, Approximation, Rng, feature_map
from meanmap.engine.cholesky import centred_features
from meanmap.engine.threads import using_workers
from meanmap.errors import check_choice
from meanmap.inference.independence.coco_draws import USUAL_STEPS, RowCoco, TableCoco, largest_singular
from meanmap.inference.independence.inputs import Paired, paired_variables
from meanmap.inference.independence.pairing import Pairing
from meanmap.inference.independence.run import run_pairing
from meanmap.inference.intervals import Interval
from meanmap.inference.results import TestResult
from meanmap.inference.route import feature_method, feature_notes
from meanmap.kernels.base import Kernel, Use
from meanmap.kernels.custom import KernelChoice, kernels_for
from meanmap.nulls.permutation import Ranking, Resampler
from meanmap.options import Options, Rows, seed_from
from meanmap.primitives.arrays import Floats
from meanmap.rkhs.operator import Operator, outer
from meanmap.rows.blocks import MOST_BLOCKS, make_blocks

_RANK = 64
_EXACT_ROWS = 50_000
_SINGLE_ROWS = 64
_INTERVAL_DRAWS = 999


def coco_test(
    x: Any,
    y: Any,
    *,
    kernel: KernelChoice = None,
    method: Literal["permutation"] = "permutation",
    n_resamples: int = 1999,
    approximation: Approximation = "auto",
    rank: int | None = None,
    rows: Rows = "auto",
    groups: Any = None,
    strata: Any = None,
    nan_policy: NanPolicy = "auto",
    workers: int = -1,
    rng: Rng = None,
) -> TestResult:
    """Test whether paired variables are independent, by the largest cov(f(x), g(y)) over functions of norm 1.

    The options and the result are those of `hsic_test`, with one kernel for each variable and no search. The
    `statistic` is COCO, and the `witness` is f ⊗ g.

    >>> import numpy as np
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 200))
    >>> coco_test(x, x**2 + noise, rng=0).pvalue
    0.0005
    """
    check_choice("For COCO, method", method, ("permutation",))
    options = Options(method, n_resamples, approximation, rank, rows, nan_policy, seed_from(rng))
    with using_workers(workers):
        kernels = kernels_for(kernel, 2)
        samples = [sample.on_host() for sample in as_samples([x, y])]
        paired = paired_variables(samples, kernels, options, groups=groups, strata=strata)
        exact = _exact_features(paired, kernels, approximation)
        # The effect, the columns and the notes describe the dependence, whichever statistic tests it.
        chosen = (None, None) if exact else (feature_method(options), rank or _RANK)
        plain = replace(options, n_resamples=1, approximation=chosen[0], rank=chosen[1])
        described = run_pairing(paired, kernels, False, plain, workers)
        assert isinstance(described.question, Pairing)
        pairing = replace(described.question, options=options)
        null = _rank(pairing, exact)
    return replace(
        described,
        wording=replace(described.wording, test="coco", statistic="COCO"),
        statistic=null.score,
        notes=(*described.notes, *([] if exact else feature_notes(options, rank or _RANK))),
        null=null,
        question=_CocoStudy(pairing, described.statistic, null),
    )


def _exact_features(paired: Paired, kernels: Sequence[Kernel], approximation: str | None) -> list[Floats]:
    """Features for the full statistic, or none if it is not asked for or would cost too much."""
    count = len(paired)
    if approximation is not None and (approximation != "auto" or count > _EXACT_ROWS):
        return []
    affordable = int(FULL_WORK / Options.n_resamples / (2 * USUAL_STEPS * count / 7))
    most = count if approximation is None else max(affordable, _RANK)
    found = []
    for kernel, variable in zip(kernels, paired.variables, strict=True):
        points = kernel.adapt(variable).points(variable, Use(contrast=True))
        features = centred_features(points, int(variable.content_order[count // 2]), most)
        if features is None:
            return []
        found.append(features if features.size else np.zeros((count, 1)))
    return found


def _rank(pairing: Pairing, exact: list[Floats]) -> Ranking:
    paired, options = pairing.paired, pairing.options
    single_rows = _SINGLE_ROWS if exact else MOST_BLOCKS
    blocks = make_blocks(len(paired), paired.structure, options.stream("blocks"), single_rows)
    form: RowCoco | TableCoco
    if pairing.features is not None:
        form = TableCoco.of(pairing.features, paired.variables, blocks)
    elif len(blocks) <= MOST_BLOCKS and exact[0].shape[1] * exact[1].shape[1] <= _RANK**2:
        form = TableCoco.of([_values, _values], [from_matrix(own, "features") for own in exact], blocks)
    else:
        form = RowCoco.of(exact, blocks)
    resampler = Resampler(blocks.shuffles, options, form.width, form.work)
    return Ranking.of(resampler.scores(form), form.noise, resampler.enumerates)


def _values(sample: Sample) -> Floats:
    return sample.host


@dataclass(frozen=True)
class _CocoStudy:
    pairing: Pairing
    hsic: float
    null: Ranking

    def columns(self) -> Mapping[Name, Any]:
        return self.pairing.columns()

    def witness(self, kernel: Sequence[Kernel]) -> Operator:
        with using_workers(self.pairing.workers):
            (f,), _, (g,) = self.pairing.witness(kernel).svd(1)
        return outer(f, g)

    def intervals(self, statistic: float, effect: float, level: float) -> tuple[Interval, Interval]:
        """COCO errs by at most the largest singular value of the error in the covariance, so this is wide."""
        with using_workers(self.pairing.workers):
            error = max(self._error(level), self.null.threshold(1 - level))
        own = Interval(max(statistic - error, 0.0), statistic + error)
        return own, self.pairing.intervals(self.hsic, effect, level)[1]

    def _error(self, level: float) -> float:
        """That quantile of the error, from the scatter of the blocks. For one feature it is Student's."""
        pairing, rng = self.pairing, self.pairing.options.stream("interval")
        variables, blocks = pairing.paired.variables, pairing.blocks()
        if len(blocks) < 2:
            return np.inf
        pairs = zip(pairing.kernels, variables, strict=True)
        maps = pairing.features or [feature_map(k, v, "nystrom", _RANK, rng) for k, v in pairs]
        each, freedom = np.arange(len(blocks)), len(blocks) - 1
        own = TableCoco.of(maps, variables, blocks).meetings[each, each]
        multipliers = rng.standard_normal((_INTERVAL_DRAWS, len(blocks)))
        multipliers *= np.sqrt(len(blocks) / rng.chisquare(freedom, (_INTERVAL_DRAWS, 1)))
        scatter = own - own.mean(axis=0)
        errors = [
            largest_singular(np.tensordot(part, scatter, 1)) for part in np.array_split(multipliers, 16)
        ]
        return float(np.quantile(np.concat(errors), level))
