"""One test of two variables, from paired rows to its result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from meanmap.data.sample import Sample
from meanmap.engine.approximation import feature_map
from meanmap.engine.blocks import block_work
from meanmap.engine.features import FeatureMap
from meanmap.errors import InputError
from meanmap.inference.independence.inputs import DEPENDENCE, Paired
from meanmap.inference.independence.measure import Measured, measure_features, measure_full, within_strata
from meanmap.inference.independence.pairing import Pairing
from meanmap.inference.independence.statistics import BlockStatistic, Matchings
from meanmap.inference.independence.views import Portrait, feature_views, ladder_view
from meanmap.inference.results import TestResult
from meanmap.inference.route import (
    CURVE_ROWS,
    Shrunk,
    distinct,
    feature_method,
    feature_notes,
    full_points,
    kernel_notes,
)
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel, Use
from meanmap.nulls.adaptive import Panel
from meanmap.nulls.curves import Null
from meanmap.nulls.independence import independence_null
from meanmap.nulls.permutation import Ranking, Resampler
from meanmap.options import Options
from meanmap.rows.blocks import MOST_BLOCKS, Blocks, make_blocks
from meanmap.views.geometry import Spacing, scale_in_words

_RANK, _MOST_RANK = 64, 512
_MOST_RUNGS = 5
_SINGLE_ROWS = 64


def run_pairing(
    paired: Paired, kernels: Sequence[Kernel], search: bool, options: Options, workers: int
) -> TestResult:
    """With `search`, both kernels are automatic, and the permutation test looks through every view."""
    variables, count, permuting = paired.variables, len(paired), options.method == "permutation"
    notes = [
        *paired.notes,
        *(note for k, v in zip(kernels, variables, strict=True) for note in kernel_notes(k, v)),
    ]
    kernels = tuple(kernel.adapt(variable) for kernel, variable in zip(kernels, variables, strict=True))
    study = Pairing(paired, kernels, None, options, workers)
    automatic = [kernel for kernel in kernels if search and permuting and isinstance(kernel, Automatic)]
    spacings = [Spacing.of(kernel, variable) for kernel, variable in zip(automatic, variables, strict=False)]
    rungs = min(_MOST_RUNGS, 1 + max((spacing.rung(count, 1) for spacing in spacings), default=0))
    single_rows = MOST_BLOCKS if automatic or options.approximation not in (None, "auto") else _SINGLE_ROWS
    blocks = make_blocks(count, paired.structure, options.stream("blocks"), single_rows)
    use = Use(contrast=True, ranking=True, squarings=rungs - 1)
    if full := full_points(
        options,
        variables,
        lambda loaded: [kernel.points(each, use) for kernel, each in zip(kernels, loaded, strict=True)],
        lambda points: block_work(points[0], points[1], len(blocks) * permuting, rungs) / 2,
    ):
        measured = measure_full(full, blocks if permuting else None, rungs)
    else:
        study = replace(study, features=_features(variables, kernels, options))
        measured = measure_features(study, blocks)
        notes += feature_notes(options, options.rank or _RANK)
    if paired.structure.strata is not None:
        measured = within_strata(study, measured, blocks)
    study = replace(study, unbiased=measured.unbiased)
    null: Ranking | Null
    view: tuple[str, Any] | None = None
    if automatic and isinstance(measured.form, BlockStatistic):
        portraits = [Portrait.of(*each) for each in zip(variables, automatic, spacings, strict=True)]
        found = feature_views(portraits, variables, blocks, paired.structure.strata)
        views = [ladder_view(measured.form, automatic), *found.whole, *found.by_column]
        null, view = Panel(views, Matchings, blocks.shuffles, options).rank()
    else:
        null = _rank(measured, blocks, options) if permuting else _curve(study)
    words, view_kernels = view or (scale_in_words(0), kernels)
    return TestResult(
        wording=DEPENDENCE,
        labels=paired.labels,
        sizes=(count,) * len(variables),
        kernel=kernels,
        statistic=measured.biased,
        effect=measured.effect,
        view=words,
        method=options.method,
        approximation=None if study.features is None else feature_method(options),
        rows=paired.structure.kind,
        seed=options.seed,
        notes=distinct(notes),
        null=null,
        question=study,
        view_kernel=view_kernels,
    )


def _features(
    variables: Sequence[Sample], kernels: Sequence[Kernel], options: Options
) -> tuple[FeatureMap, ...]:
    rank = options.rank or _RANK
    if rank > _MOST_RANK:
        raise InputError(
            f"An independence test costs rank² for each row, so rank is at most {_MOST_RANK}, not {rank}."
        )
    pairs = enumerate(zip(kernels, variables, strict=True))
    return tuple(
        feature_map(k, v, feature_method(options), rank, options.stream("features", i)) for i, (k, v) in pairs
    )


def _rank(measured: Measured, blocks: Blocks, options: Options) -> Ranking:
    form = measured.form
    assert form is not None
    resampler = Resampler(blocks.shuffles, options, len(blocks), form.work)
    scores = resampler.scores(lambda partners: form(Matchings(partners))[0])
    return Ranking.of(scores, float(form.noise[0]), resampler.enumerates).rescaled(measured.biased)


def _curve(study: Pairing) -> Null:
    count = len(study.paired)
    rows = study.subsample(count if study.features is None else CURVE_ROWS)
    null = independence_null(study.options.method, *study.points(rows))
    return null if len(rows) == count else Shrunk(null, count / len(rows))
