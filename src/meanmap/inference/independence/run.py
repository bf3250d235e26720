"""One test of two variables, from paired rows to its result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from meanmap.data.pilot import pilot
from meanmap.data.sample import Sample
from meanmap.engine.approximation import feature_map
from meanmap.engine.blocks import block_sums, block_work
from meanmap.engine.features import FeatureMap
from meanmap.errors import InputError
from meanmap.inference.adaptive import Panel
from meanmap.inference.facets.geometry import Spacing
from meanmap.inference.formulas import hsic_estimates
from meanmap.inference.independence.blocks import MOST_BLOCKS, Blocks, make_blocks
from meanmap.inference.independence.inputs import Paired
from meanmap.inference.independence.pairing import NO_BLOCKS, Pairing
from meanmap.inference.independence.statistics import BlockStatistic, Matchings, RowStatistic
from meanmap.inference.independence.tables import tables
from meanmap.inference.independence.views import Portrait, feature_views, ladder_view
from meanmap.inference.nulls.curves import Null
from meanmap.inference.nulls.independence import independence_null
from meanmap.inference.nulls.permutation import Ranking, Resampler
from meanmap.inference.options import Options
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
from meanmap.inference.two_sample.views import scale_in_words
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel, Points, Use
from meanmap.primitives.arrays import Floats

_RANK, _MOST_RANK = 64, 512
_MOST_RUNGS = 5
_SINGLE_ROWS = 64
_EXACT_EFFECT_ROWS = 8192


@dataclass(frozen=True)
class _Measured:
    form: BlockStatistic | RowStatistic | None
    biased: float
    unbiased: float
    effect: float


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
        measured = _measure_full(full, blocks if permuting else None, rungs)
    else:
        study = replace(study, features=_features(variables, kernels, options))
        measured = _measure_features(study, blocks)
        notes += feature_notes(options, options.rank or _RANK)
    if paired.structure.strata is not None:
        measured = _within_strata(study, measured, blocks)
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
        "hsic",
        paired.labels,
        (count,) * len(variables),
        kernels,
        measured.biased,
        measured.effect,
        words,
        options.method,
        None if study.features is None else feature_method(options),
        paired.structure.kind,
        options.seed,
        distinct(notes),
        null=null,
        study=study,
        view_kernel=view_kernels,
    )


def _measure_full(points: list[Points], blocks: Blocks | None, rungs: int) -> _Measured:
    k, l = points
    form: BlockStatistic | RowStatistic | None = None
    if blocks is None or len(blocks) > MOST_BLOCKS:
        sums = block_sums(k, l, NO_BLOCKS)
        form = None if blocks is None else RowStatistic.of(k[blocks.rows[:, 0]], l[blocks.rows[:, 0]])
    elif blocks.centred:
        rows = blocks.rows.ravel()
        inside = block_sums(k[rows], l[rows], np.arange(len(rows)).reshape(blocks.rows.shape), rungs)
        form = BlockStatistic.of(inside, blocks, max(len(blocks.used()[0]), 1))
        sums = block_sums(k, l, NO_BLOCKS)
    else:
        sums = block_sums(k, l, blocks.rows, rungs)
        form = BlockStatistic.of(sums, blocks, len(k))
    estimates = hsic_estimates(sums)
    return _Measured(
        form, max(estimates.biased, 0), estimates.unbiased, _share(estimates.normalized_unbiased)
    )


def _share(value: float) -> float:
    return float(np.clip(value, 0, 1))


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


def _lowered(
    maps: Sequence[FeatureMap], means: Sequence[Floats], pages: list[Sample]
) -> list[tuple[Floats, Floats]]:
    """Features less about their mean, which keeps the digits of their products."""
    left, right = (
        np.concat([tile for _, tile in each.tiles(page, Use(ranking=True))]).astype(np.float64) @ each.mixing
        - mean
        for each, mean, page in zip(maps, means, pages, strict=True)
    )
    return [(left, right)]


def _measure_features(study: Pairing, blocks: Blocks) -> _Measured:
    """HSIC is the squared norm of the features' covariance, to which each meeting adds a table."""
    assert study.features is not None
    variables, count = study.paired.variables, len(study.paired)
    typical = [each(pilot(variable, 2048)) for each, variable in zip(study.features, variables, strict=True)]
    pairs = partial(_lowered, study.features, [rows.mean(axis=0) for rows in typical])
    work = 40 * sum(rows.shape[1] for rows in typical) + typical[0].shape[1] * typical[1].shape[1]
    ((moving,),) = tables(pairs, variables, blocks.rows, work)
    outside = np.ones(count, bool)
    outside[blocks.rows] = False
    whole, g = moving, len(blocks)
    if blocks.centred or outside.any():
        rest = np.arange(count) if blocks.centred else np.flatnonzero(outside)
        ((whole,),) = tables(pairs, variables, rest[None], work / g)
    if not blocks.centred:
        fixed, left, right = (
            (whole.products[0, 0], moving.left + whole.left, moving.right + whole.right)
            if outside.any()
            else (0, moving.left, moving.right)
        )
        meetings, offset = (
            moving.products.reshape(g * g, -1) / count,
            np.ravel(fixed - np.outer(left, right) / count) / count,
        )
        covariance = offset + meetings[:: g + 1].sum(axis=0)
    else:
        meetings = moving.centred(blocks).reshape(g * g, -1) / max(len(blocks.used()[0]), 1)
        offset, covariance = (
            np.zeros(meetings.shape[1]),
            (whole.products[0, 0] - np.outer(whole.left, whole.right) / count).ravel() / count,
        )
    own = [np.atleast_2d(np.cov(rows.T)) if rows.size else np.zeros((1, 1)) for rows in typical]
    scale, biased = float(np.linalg.norm(own[0]) * np.linalg.norm(own[1])), float(covariance @ covariance)
    terms = np.array([offset @ offset]), 2 * (meetings @ offset)[None], (meetings @ meetings.T)[None]
    form = BlockStatistic.of_meetings(*terms, np.array([1e-11 * scale + 1e-26]))
    if count <= _EXACT_EFFECT_ROWS:
        k, l = study.points(np.arange(count))
        estimates = hsic_estimates(block_sums(k, l, NO_BLOCKS))
        return _Measured(form, biased, estimates.unbiased, _share(estimates.normalized_unbiased))
    unbiased = biased - float(own[0].trace() * own[1].trace()) / count
    return _Measured(form, biased, unbiased, _share(unbiased / scale) if scale > 1e-20 else 0.0)


def _within_strata(study: Pairing, measured: _Measured, blocks: Blocks) -> _Measured:
    """The estimates of the dependence that is left when each stratum's mean is taken out."""
    assert measured.form is not None
    biased = max(float(measured.form(Matchings(np.arange(len(blocks))[None]))[0, 0]), 0)
    k, l, teams = study.centred_grams()
    # Centring ties the rows of a team together, so only pairs from different teams are unbiased.
    apart = teams[:, None] != teams
    k, l = k[apart], l[apart]
    scale = float(np.linalg.norm(k) * np.linalg.norm(l))
    return _Measured(
        measured.form, biased, float(k @ l) / max(len(k), 1), _share(k @ l / scale) if scale > 1e-20 else 0.0
    )


def _rank(measured: _Measured, blocks: Blocks, options: Options) -> Ranking:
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
