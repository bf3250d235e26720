"""One pass for the sums of a kernel between bins, and the MMD² and the effect that they give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.engine.approximation import feature_map, full_points
from meanmap.engine.features import FeatureMap, Nystrom
from meanmap.engine.mapped import MappedPoints
from meanmap.engine.paging import feature_sums
from meanmap.engine.sums import BinSums, pass_work
from meanmap.inference.expansions import pairwise_contrast
from meanmap.inference.notes import feature_notes
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel, Use
from meanmap.options import Options
from meanmap.primitives.arrays import Floats
from meanmap.primitives.distances import squared_norms
from meanmap.rows.partition import Partition
from meanmap.rows.rotated import Rotated
from meanmap.rows.swaps import Swapped
from meanmap.views.space import Spacing, at_rung

_RANK, _SEARCH_RANK = 128, 256
_SEARCH_ROWS = 16_384
_SERIES_RUNGS = 4
"""A narrow kernel spreads a slow drift so thinly over its axes that none shows its memory."""
_DIAGONAL_ROWS, _DIAGONAL_CELLS = 8192, 2**22


@dataclass(frozen=True)
class KernelSums:
    bins: BinSums
    features: FeatureMap | None = None
    """What stood in for the kernel, if anything did."""
    notes: Sequence[str] = ()


def kernel_sums(
    rows: Sample, kernel: Kernel, spacing: Spacing | None, bins: Partition, options: Options
) -> KernelSums:
    """For an adapted kernel, and with a `spacing` for the whole ladder of its narrower forms."""
    most = _SERIES_RUNGS if isinstance(bins, Rotated) else math.inf
    rungs = int(min(spacing.rung(len(rows), 0.5) + 1, most)) if spacing else 1
    use = Use(contrast=True, ranking=True, squarings=rungs - 1)
    if full := full_points(
        options.approximation,
        [rows],
        lambda own: [kernel.points(own[0], use)],
        lambda p: pass_work(p[0], rungs),
        search_rows=_SEARCH_ROWS if spacing else math.inf,
    ):
        return KernelSums(bins.gram_sums(full[0], rungs))
    rank = options.rank or (_SEARCH_RANK if spacing else _RANK)
    ladder = [feature_map(kernel, rows, options.approximation, rank, options.stream("features"))]
    for rung in range(1, min(spacing.rung(rank, 1) + 1, rungs) if spacing else 1):
        assert isinstance(kernel, Automatic)
        narrow, rng = at_rung(kernel, rung), options.stream("rung", rung)
        base = ladder[0]
        ladder.append(
            replace(base, kernel=narrow)
            if isinstance(base, Nystrom)
            else feature_map(narrow, rows, "fourier", rank, rng)
        )
    return KernelSums(_ladder_sums(rows, ladder, bins), ladder[0], feature_notes(options, rank))


def _ladder_sums(rows: Sample, ladder: Sequence[FeatureMap], bins: Partition) -> BinSums:
    """Sums in which all rows have one value with themselves: the true ones would double the cost."""

    def summed(features: FeatureMap, powers: int) -> list[Floats]:
        tiles = partial(features.tiles, use=Use(ranking=True, squarings=powers - 1))
        work = len(features.mixing) * (1 + rows.width / 30 + powers / 2)
        return list(feature_sums(tiles, rows, bins.labels, len(bins), work, powers, bins.weights))

    if isinstance(ladder[0], Nystrom):
        raw = summed(ladder[0], len(ladder))  # squaring a row's kernel with a landmark gives the next rung's
    else:
        raw = [summed(features, 1)[0] for features in ladder]
    mixed = [sums @ features.mixing for sums, features in zip(raw, ladder, strict=True)]
    typical = np.array([squared_norms(sums.sum(axis=0)[None])[0] / bins.sizes.sum() ** 2 for sums in mixed])
    diagonal = typical[:, None] * _squared_weights(bins)
    between = [sums @ sums.T - np.diag(own) for sums, own in zip(mixed, diagonal, strict=True)]
    return BinSums(np.stack(between), diagonal)


def _squared_weights(bins: Partition) -> Floats:
    return np.asarray(bins.sizes if bins.weights is None else np.bincount(bins.labels, bins.weights**2))


def estimate(sums: KernelSums, rows: Sample, bins: Partition) -> tuple[float, float]:
    """The unbiased MMD² under the first kernel, and its root in units of the spread within samples."""
    members, sizes = np.eye(len(bins.sample_sizes))[bins.owners], bins.sample_sizes
    squares, own = _squared_weights(bins) @ members, sums.bins.diagonal[0] @ members
    between = members.T @ sums.bins.between[0] @ members
    if sums.features is not None:
        true = _mean_diagonals(sums.features, rows, bins) * squares
        between, own = between + np.diag(own - true), true
    means = between / np.maximum(np.outer(sizes, sizes) - np.diag(squares), 1e-300)
    statistic = float(np.vdot(pairwise_contrast(sizes), means - means.mean()))
    noise = 1e-12 * abs(means).max() * sizes.sum() / bins.balance
    if isinstance(bins, Swapped) and bins.families is not None:
        form = bins.gram_statistic(BinSums(sums.bins.between[:1], sums.bins.diagonal[:1]))
        statistic, noise = float(form(bins.arrange(bins.group.given))[0, 0]), float(form.noise[0])
    if statistic <= noise:
        return statistic if statistic < -noise else 0.0, 0.0
    freedom = sizes - squares / sizes
    variance = freedom @ (own / squares - means.diagonal()) / freedom.sum()
    return statistic, float(statistic / variance) ** 0.5 if variance > 1e-12 * statistic else np.inf


def _mean_diagonals(features: FeatureMap, rows: Sample, bins: Partition) -> Floats:
    """Each sample's mean value of a row with itself, from some thousands of its rows."""
    counts = np.bincount(bins.owners, bins.counts).astype(np.intp)
    most = min(_DIAGONAL_ROWS, _DIAGONAL_CELLS // rows.width) // len(counts)
    shown = [evenly(count, max(128, most)) for count in counts]
    chosen = np.concat([*map(np.add, shown, np.cumsum(counts) - counts)])
    own = MappedPoints(features, rows.take(chosen).on_host()).diagonal()
    return np.array([part.mean() for part in np.split(own, np.cumsum([*map(len, shown)])[:-1])])
