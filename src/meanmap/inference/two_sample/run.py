"""One two-sample test, from pooled rows to its result."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from meanmap.data.summaries import evenly
from meanmap.engine.approximation import feature_map
from meanmap.engine.features import FeatureMap, Nystrom
from meanmap.engine.paging import feature_sums
from meanmap.engine.sums import BinSums, bin_sums, pass_work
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
from meanmap.inference.two_sample.comparison import Comparison
from meanmap.inference.two_sample.inputs import Pooled
from meanmap.inference.two_sample.statistics import Assignments, GramStatistic, observed_mmd2
from meanmap.inference.two_sample.views import feature_views, ladder_view
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel, Points, Use
from meanmap.nulls.adaptive import Panel
from meanmap.nulls.curves import Null
from meanmap.nulls.permutation import Ranking, Resampler
from meanmap.nulls.two_sample import null_scale, two_sample_null
from meanmap.options import Options
from meanmap.primitives.distances import squared_norms
from meanmap.rows.bins import Bins
from meanmap.views.geometry import Spacing, at_rung, scale_in_words

_RANK, _ADAPTIVE_RANK = 128, 256
_DIAGONAL_ROWS = 4096


def run_comparison(
    pooled: Pooled, kernel: Kernel, search: bool, options: Options, workers: int
) -> TestResult:
    """With `search`, `kernel` is the automatic one, and the permutation test looks through every view."""
    rows = pooled.rows
    notes = [*pooled.notes, *kernel_notes(kernel, rows)]
    kernel = kernel.adapt(rows)
    study = Comparison(pooled, kernel, None, options, workers)
    adaptive = (
        kernel if search and options.method == "permutation" and isinstance(kernel, Automatic) else None
    )
    bins = study.bins()
    spacing = Spacing.of(adaptive, rows) if adaptive else None
    rungs = spacing.rung(len(rows), 0.5) + 1 if spacing else 1
    use = Use(contrast=True, ranking=True, squarings=rungs - 1)
    if full := full_points(
        options, [rows], lambda own: [kernel.points(own[0], use)], lambda p: pass_work(p[0], rungs)
    ):
        sums = _full_sums(full[0], bins, rungs)
    else:
        rank = options.rank or (_ADAPTIVE_RANK if adaptive else _RANK)
        features = feature_map(kernel, rows, feature_method(options), rank, options.stream("features"))
        study = replace(study, features=features)
        sums = _feature_sums(study, features, bins, spacing.rung(rank, 1) + 1 if spacing else 1)
        notes += feature_notes(options, rank)
    statistic, variance = observed_mmd2(_with_own_diagonal(sums, study, bins), bins)
    stratified = None
    if bins.families is not None and (
        pooled.structure.kind != "series" or pooled.structure.strata is not None
    ):
        stratified = _rank(sums, bins, options, None)
        statistic = stratified.score
    null: Ranking | Null
    view: tuple[str, Any] | None = None
    if adaptive and spacing:
        views = [ladder_view(sums, bins, adaptive), *feature_views(rows, adaptive, spacing, bins)]
        null, view = Panel(views, partial(Assignments, bins), bins.shuffles, options).rank()
    elif options.method == "permutation":
        null = stratified or _rank(sums, bins, options, statistic)
    else:
        null = _curve(study)
    words, view_kernel = view or (scale_in_words(0), kernel)
    return TestResult(
        wording=Comparison.wording,
        labels=pooled.labels,
        sizes=pooled.sizes,
        kernel=kernel,
        statistic=statistic,
        effect=_effect(statistic, variance),
        view=words,
        method=options.method,
        approximation=None if study.features is None else feature_method(options),
        rows=pooled.structure.kind,
        seed=options.seed,
        notes=distinct(notes),
        null=null,
        question=study,
        view_kernel=view_kernel,
    )


def _effect(statistic: float, variance: float) -> float:
    if statistic <= 0:
        return 0.0
    return (statistic / variance) ** 0.5 if variance > 1e-12 * statistic else np.inf


def _full_sums(points: Points, bins: Bins, rungs: int) -> BinSums:
    edges = np.append(0, np.cumsum(bins.sizes)).astype(np.intp)
    return bin_sums(points[np.argsort(bins.labels, kind="stable")], edges, rungs)


def _feature_sums(study: Comparison, features: FeatureMap, bins: Bins, rungs: int) -> BinSums:
    """Sums in which all rows have one value with themselves: the true ones would double the cost."""
    rows, kernel = study.pooled.rows, study.kernel
    ladder = [features]
    for rung in range(1, rungs):
        assert isinstance(kernel, Automatic)
        if isinstance(features, Nystrom):
            ladder.append(replace(features, kernel=at_rung(kernel, rung)))
        else:
            rank = len(features.mixing)
            ladder.append(
                feature_map(at_rung(kernel, rung), rows, "fourier", rank, study.options.stream("rung", rung))
            )

    def summed(each: FeatureMap, powers: int) -> np.typing.NDArray[Any]:
        tiles = partial(each.tiles, use=Use(ranking=True, squarings=powers - 1))
        work = len(each.mixing) * (1 + rows.width / 30 + powers / 2)
        return feature_sums(tiles, rows, bins.labels, len(bins), work, powers)

    # Squaring a row's kernel with each landmark gives the next rung's.
    raw = (
        summed(features, rungs) if isinstance(features, Nystrom) else [summed(each, 1)[0] for each in ladder]
    )
    mixed = [sums @ each.mixing for sums, each in zip(raw, ladder, strict=True)]
    typical = np.array([squared_norms(sums.sum(axis=0)[None])[0] / len(rows) ** 2 for sums in mixed])
    diagonal = typical[:, None] * bins.sizes
    return BinSums(
        np.stack([sums @ sums.T - np.diag(own) for sums, own in zip(mixed, diagonal, strict=True)]), diagonal
    )


def _with_own_diagonal(sums: BinSums, study: Comparison, bins: Bins) -> BinSums:
    """On features: with each sample's mean value of a row with itself, from some thousands of its rows."""
    if study.features is None:
        return sums
    sizes = study.pooled.sizes
    shown = [evenly(size, max(256, 2 * _DIAGONAL_ROWS // len(sizes))) for size in sizes]
    own = study.points(
        np.concat([rows + start for rows, start in zip(shown, np.cumsum([0, *sizes]), strict=False)])
    ).diagonal()
    means = np.array([part.mean() for part in np.split(own, np.cumsum([len(rows) for rows in shown])[:-1])])
    diagonal = means[bins.owners] * bins.sizes
    return BinSums(sums.between[:1] + np.diag(sums.diagonal[0] - diagonal), diagonal[None])


def _rank(sums: BinSums, bins: Bins, options: Options, statistic: float | None) -> Ranking:
    """The base kernel among its draws, in the units of MMD². `statistic` is None within strata."""
    form = GramStatistic.of(BinSums(sums.between[:1], sums.diagonal[:1]), bins)
    resampler = Resampler(bins.shuffles, options, len(bins), form.work + 20 * len(bins))
    scores = resampler.scores(lambda rearrangements: form(Assignments(bins, rearrangements))[0])
    ranking = Ranking.of(scores, float(form.noise[0]), resampler.enumerates)
    if bins.families is None:
        return ranking.rescaled(ranking.score if statistic is None else statistic)
    # Only rows that share a stratum are compared, and what chance alone gives is taken off.
    factor = (bins.balance(within_families=False) / max(bins.balance(within_families=True), 1e-9)) ** 2
    excess = float(scores[0] - scores.mean())
    adjusted = excess * factor if abs(excess) > ranking.tolerance else 0.0
    return ranking.rescaled(adjusted if statistic is None else statistic, factor)


def _curve(study: Comparison) -> Null:
    total = len(study.pooled.rows)
    rows, sizes = study.subsample(total if study.features is None else CURVE_ROWS)
    null = two_sample_null(study.options.method, study.points(rows), sizes)
    ratio = null_scale(sizes) / null_scale(study.pooled.sizes)
    return null if len(rows) == total else Shrunk(null, ratio)
