"""Whether one sample is closer to a reference than another is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from meanmap.data.convert import as_sample, check_rows
from meanmap.data.missing import NanPolicy
from meanmap.engine.approximation import Approximation, Rng
from meanmap.engine.cluster import near
from meanmap.engine.mapped import MappedPoints
from meanmap.engine.sums import BinSums, bin_sums, pass_work
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError
from meanmap.inference import formulas
from meanmap.inference.estimator_inputs import fitted_points
from meanmap.inference.notes import feature_method, kernel_notes
from meanmap.inference.pipeline import run
from meanmap.inference.question import Measurement, Wording
from meanmap.inference.results import TestResult
from meanmap.inference.two_sample.inputs import ColumnChoice, pooled_samples
from meanmap.inference.two_sample.pooled_question import PooledQuestion
from meanmap.kernels.base import Kernel
from meanmap.kernels.custom import KernelLike, kernels_for
from meanmap.nulls.adaptive import View
from meanmap.nulls.multipliers import Rotations
from meanmap.options import ALPHA, Options, Rows, labelled, seed_from
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.binning import independent_pieces
from meanmap.rows.labels import dense
from meanmap.rows.rotated import Rotated

_PIECES, _SERIES_PIECES, _FEWEST_PIECES = 256, 96, 4
_NEIGHBOURS = 1 / 8
"""Pieces of a series within this share of its length of each other may be alike, and are not paired."""
_CONTRAST = np.array([[0, 1, -1], [1, -1, 0], [-1, 0, 1]])
"""MMD²(reference, b) − MMD²(reference, a), from the kernel's means between the reference, a and b."""


def relative_test(
    reference: Any,
    a: Any,
    b: Any,
    *,
    kernel: KernelLike | None = None,
    n_resamples: int = 1999,
    approximation: Approximation = "auto",
    rank: int | None = None,
    rows: Rows = "auto",
    groups: Any = None,
    time: Any = None,
    columns: ColumnChoice = None,
    exclude: ColumnChoice = None,
    nan_policy: NanPolicy = "auto",
    alpha: float = ALPHA,
    labels: Sequence[str] | None = None,
    workers: int = -1,
    rng: Rng = None,
) -> TestResult:
    """Test whether `a` is closer to `reference` than `b` is. A small p-value says that it is.

    The statistic is MMD²(reference, b) − MMD²(reference, a), under one `kernel` that is fitted on the rows of
    all three. Which sample is closer depends on the kernel, so there is no search. The null is that `a` is no
    closer, and the variance comes from a jackknife over pieces of the rows.

    The verdict is "closer", "no evidence" or "cannot tell".

    Parameters
    ----------
    n_resamples
        The draws of the null.
    approximation, rank
        "auto" takes `rank` Nyström features for large data. Also "nystrom", "fourier", or None for never.
    rows
        "auto" finds series, clusters and copies. "independent" or "series" says what the rows are.
    groups, time
        Rows of a group, such as the answers to one prompt, are one observation, and `time` gives the rows'
        order. Each is a column's name, one value for each pooled row, or a sequence for each sample.
    columns, exclude
        Use exactly these columns, or leave these out. Identifiers and dates are left out unless named.
    nan_policy
        "auto" lets the automatic kernel compare what is missing, and raises for others. Or "raise", "omit".
    alpha, labels
        The level of the verdict, and what the output calls the three samples.
    workers, rng
        The threads (-1 is one a core), and a seed or NumPy Generator.

    >>> import numpy as np
    >>> real, a, b = np.random.default_rng(0).normal(size=(3, 200, 2))
    >>> relative_test(real, a + 0.3, b + 1, rng=0).verdict
    'closer'
    """
    seed = seed_from(rng)
    options = Options("permutation", n_resamples, approximation, rank, rows, nan_policy, seed, workers, alpha)
    (chosen,) = kernels_for(kernel, 1)
    with using_workers(workers), near(reference, a, b):
        given = {"reference": reference, "a": a, "b": b}
        samples = labelled(
            [as_sample(data, name, labels=(groups, time)) for name, data in given.items()], labels
        )
        for sample in samples:
            check_rows(sample, _FEWEST_PIECES, "a relative test")
        pooled = pooled_samples(
            samples, chosen, options, groups=groups, time=time, columns=columns, exclude=exclude
        )
        return run(Relative(pooled, chosen, options))


@dataclass(frozen=True)
class Relative(PooledQuestion):
    kernel: Kernel
    options: Options
    distances: tuple[float, ...] = ()
    """The MMD² of a and of b from the reference, once they are measured."""

    wording = Wording("relative", "difference in MMD²", "closer", "relative")

    def measure(self) -> Measurement:
        options, rows, series = self.options, self.pooled.rows, self.structure.kind == "series"
        kernel, most = self.kernel.adapt(rows), min(_SERIES_PIECES if series else _PIECES, max(self.sizes))
        pieces = dense(independent_pieces(self.sizes, self.structure, most, options.stream("pieces")))
        count = int(pieces.max()) + 1
        bins = self.pooled.owners.astype(np.intp) * count + pieces
        counts = np.bincount(bins, minlength=3 * count).reshape(3, count)
        if (held := np.count_nonzero(counts, axis=1)).min() < _FEWEST_PIECES:
            raise InputError(
                f"A relative test needs {_FEWEST_PIECES} independent rows or groups in each sample, and"
                f" {self.labels[held.argmin()]} has {held.min()}."
            )
        (points,), _ = fitted_points(
            [kernel],
            [rows],
            lambda each: pass_work(each[0]),
            cast(Approximation, options.approximation),
            options.rank,
            options.stream("features"),
        )
        sums = bin_sums(points[np.argsort(bins, kind="stable")], np.append(0, np.cumsum(counts)))
        between = sums.between[0].reshape(3, count, 3, count)
        distances, spread = _distances(between.sum(axis=(1, 3)), float(sums.diagonal.sum()), self.sizes)
        contrast, influences = _jackknife(between, counts, int(_NEIGHBOURS * count * series))
        values = contrast + _null_spreads(distances, spread, self.sizes) @ influences
        terms, doubt = _terms(values, counts, series)
        noise = 1e-12 * abs(between).sum() / len(rows) ** 2

        def statistics(draws: Floats) -> Floats:
            return np.asarray((draws @ terms / np.linalg.norm(draws, axis=1))[None])

        view = View(
            statistics, np.ones(1), noise, lambda _: ("all columns together", kernel), len(terms), count
        )
        near_root, far_root = np.sqrt(np.clip(distances, 0, None)).tolist()
        approximated = isinstance(points, MappedPoints)
        note = "With so many rows, the kernel was approximated by Nyström features."
        return Measurement(
            question=replace(self, kernel=kernel, distances=distances),
            kernel=kernel,
            statistic=distances[1] - distances[0],
            effect=(far_root - near_root) / (max(spread, 0) ** 0.5 or 1.0),
            group=Rotations(len(terms)),
            arrange=np.asarray,
            views=[view],
            approximation=feature_method(options) if approximated else None,
            notes=[
                *self.pooled.notes,
                *kernel_notes(self.kernel, rows),
                *[note] * (approximated and options.approximation == "auto"),
            ],
            doubt=doubt,
        )


def _distances(blocks: Floats, trace: float, sizes: Sequence[int]) -> tuple[tuple[float, ...], float]:
    """The two unbiased MMD², and the variance within the samples."""
    distances = (
        formulas.mmd2_unbiased(blocks[0, 0], blocks[s, s], blocks[0, s], sizes[0], sizes[s]) for s in (1, 2)
    )
    return tuple(map(float, distances)), float(trace - blocks.diagonal() @ (1 / (np.array(sizes) - 1))) / sum(
        sizes
    )


def _jackknife(between: Floats, counts: Ints, gap: int) -> tuple[float, Floats]:
    """The contrast over pairs of pieces more than `gap` apart, and the (samples, pieces) influences on it."""
    places = np.arange(counts.shape[1])
    apart = abs(places[:, None] - places) > gap
    # Both are (sample, piece, sample): a piece with all the pieces of a sample that it is paired with.
    sums, pairs = np.einsum("sptq,pq->spt", between, apart), counts[:, :, None] * (apart @ counts.T)
    all_sums, all_pairs = sums.sum(axis=1, keepdims=True), pairs.sum(axis=1, keepdims=True)
    # A piece leaves its own sample's block twice, and each other sample has two blocks with it.
    leaves = (1 + np.eye(3))[:, None]
    means = all_sums / all_pairs
    changes = means - (all_sums - leaves * sums) / (all_pairs - leaves * pairs)
    influences = (len(places) - 1) * np.sum(changes * 2 / leaves * _CONTRAST[:, None], axis=2)
    return float(np.sum(_CONTRAST * means[:, 0])), influences - influences.mean(axis=1, keepdims=True)


def _null_spreads(distances: Sequence[float], spread: float, sizes: Sequence[int]) -> Floats:
    """For each sample, how many times larger its influences would be if both distances were equal.

    A distance that chance has made small also looks less noisy than it is.
    """
    own, chance = np.clip(distances, 0, None), max(spread, 1e-300) / np.array(sizes[1:])
    common = np.average(own, weights=sizes[1:])
    return np.append(1, np.sqrt(np.maximum((common + chance) / (own + chance), 1)))


def _terms(values: Floats, counts: Ints, series: bool) -> tuple[Floats, str | None]:
    """The mean of `values`, and then terms that would share its law if it were 0."""
    if not series:
        # The sample with the fewest pieces may hold most of the variance.
        freedom = int(np.count_nonzero(counts, axis=1).min()) - 1
        return np.append(values.mean(), np.full(freedom, values.std(ddof=1) / len(values) ** 0.5)), None
    bins = Rotated(np.arange(len(values)), np.zeros(len(values), np.intp), None)
    terms, noise = bins.terms(values[:, None])
    doubt = bins.gram_statistic(BinSums(np.outer(values, values)[None], np.zeros((1, len(values))))).doubt
    return terms[0, : noise.last[0] + 1, 0] / len(values) ** 0.5, doubt
