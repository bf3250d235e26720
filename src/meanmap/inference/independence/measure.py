"""HSIC as the rows are paired, and the form that gives it for every swap of blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.subsample import subsample
from meanmap.engine.approximation import affordable, feature_map, full_points
from meanmap.engine.blocks import BlockSums, block_sums, block_work
from meanmap.engine.features import FeatureMap
from meanmap.engine.joint import NO_BLOCKS
from meanmap.engine.mapped import MappedPoints
from meanmap.engine.products import tiled_joint_work
from meanmap.errors import InputError
from meanmap.inference import formulas
from meanmap.inference.estimator_values import patient_hsic
from meanmap.inference.independence.statistics import TIE, BlockStatistic, RowStatistic
from meanmap.inference.independence.tables import covariance_terms
from meanmap.kernels.base import Kernel, Points, Use
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.blocks import MOST_BLOCKS, Blocks

RANK, _MOST_RANK = 64, 512
_SEARCH_ROWS = 6000
_TYPICAL_ROWS, _EXACT_EFFECT_ROWS = 2048, 8192


@dataclass(frozen=True)
class Hsic:
    biased: float
    unbiased: float
    effect: float
    form: BlockStatistic | RowStatistic | None = None
    maps: tuple[FeatureMap, ...] | None = None
    """The features that stood for the kernels, if any did."""


def measure_hsic(
    variables: Sequence[Sample],
    kernels: Sequence[Kernel],
    options: Options,
    blocks: Blocks | None,
    rungs: int = 1,
    search: bool = False,
) -> Hsic:
    """For adapted kernels. With `blocks`, the form holds each kernel's first `rungs` repeated squares."""
    use = Use(contrast=True, ranking=True, squarings=rungs - 1)
    if full := full_points(
        options.approximation,
        variables,
        lambda loaded: [kernel.points(each, use) for kernel, each in zip(kernels, loaded, strict=True)],
        lambda points: block_work(points[0], points[1], len(blocks or ()), rungs) / 2,
        search_rows=_SEARCH_ROWS if search else np.inf,
    ):
        return _in_full(full, blocks, rungs)
    if (rank := options.rank or RANK) > _MOST_RANK:
        raise InputError(
            f"An independence test costs rank² for each row, so rank is at most {_MOST_RANK}, not {rank}."
        )
    maps = tuple(
        feature_map(kernel, variable, options.approximation, rank, options.stream("features", i))
        for i, (kernel, variable) in enumerate(zip(kernels, variables, strict=True))
    )
    return replace(_on_features(maps, variables, blocks or Blocks.whole(len(variables[0]))), maps=maps)


def _in_full(points: list[Points], blocks: Blocks | None, rungs: int) -> Hsic:
    k, l = points
    if blocks is None or len(blocks) > MOST_BLOCKS:
        form = None if blocks is None else RowStatistic.of(k, l)
        return replace(_estimates(points, block_sums(k, l, NO_BLOCKS)), form=form)
    if blocks.centred:  # whose estimates are those within strata
        rows = blocks.rows.ravel()
        inside = block_sums(k[rows], l[rows], np.arange(len(rows)).reshape(blocks.rows.shape), rungs)
        return Hsic(0.0, 0.0, 0.0, BlockStatistic.of(inside, blocks, max(len(blocks.used()[0]), 1)))
    sums = block_sums(k, l, blocks.rows, rungs)
    return replace(_estimates(points, sums), form=BlockStatistic.of(sums, blocks, len(k)))


def _estimates(points: list[Points], sums: BlockSums) -> Hsic:
    biased = formulas.biased_unless_constant(sums.whole())
    if not biased:
        return Hsic(0.0, 0.0, 0.0)
    patient = affordable(tiled_joint_work(points))
    unbiased, effect = patient_hsic(points, sums.whole(), 2.0**-52, unbiased=True, patient=patient)
    return Hsic(max(biased, 0.0), float(unbiased), share(float(effect), 1))


def share(part: float, whole: float) -> float:
    return float(np.clip(part / whole, 0, 1)) if whole > 0 else 0.0


def _on_features(maps: Sequence[FeatureMap], variables: Sequence[Sample], blocks: Blocks) -> Hsic:
    """HSIC is the squared norm of the features' covariance, to which each meeting of blocks adds a table."""
    count, g = len(variables[0]), len(blocks)
    x, y = typical_features(maps, variables)
    fixed, meetings = feature_covariance(
        [partial(_roughly, each) for each in maps], (x, y), variables, blocks
    )
    fixed, meetings = fixed.ravel(), meetings.reshape(g * g, -1)
    own = [np.atleast_2d(np.cov(rows.T)) if rows.size else np.zeros((1, 1)) for rows in (x, y)]
    scale = float(np.linalg.norm(own[0]) * np.linalg.norm(own[1]))
    # The features of a constant vary by their rounding errors.
    floor = 1e-20 * float(np.vdot(x, x) / len(x) * np.vdot(y, y) / len(y))
    terms = np.array([fixed @ fixed]), 2 * (meetings @ fixed)[None], (meetings @ meetings.T)[None]
    form = BlockStatistic.of_meetings(*terms, np.array([TIE * scale + 1e-6 * floor]))
    biased = float(np.sum((fixed + meetings[:: g + 1].sum(axis=0)) ** 2))
    if count <= _EXACT_EFFECT_ROWS and not blocks.centred:
        k, l = (MappedPoints(each, sample.on_host()) for each, sample in zip(maps, variables, strict=True))
        return replace(_estimates([k, l], block_sums(k, l, NO_BLOCKS)), form=form, biased=biased)
    unbiased = biased - float(own[0].trace() * own[1].trace()) / count
    return Hsic(biased, unbiased, share(unbiased, scale * (scale > floor)), form)


def typical_features(maps: Sequence[Callable[[Sample], Floats]], variables: Sequence[Sample]) -> list[Floats]:
    return [each(subsample(variable, _TYPICAL_ROWS)) for each, variable in zip(maps, variables, strict=True)]


def feature_covariance(
    maps: Sequence[Callable[[Sample], Floats]],
    typical: Sequence[Floats],
    variables: Sequence[Sample],
    blocks: Blocks,
) -> tuple[Floats, Floats]:
    """`covariance_terms` of two maps. Taking off about their means first keeps the products' digits."""
    means = [rows.mean(axis=0) for rows in typical]
    work = 40 * sum(map(len, means)) + len(means[0]) * len(means[1])
    return covariance_terms(partial(lowered, maps, means), variables, blocks, work)


def lowered(
    maps: Sequence[Callable[[Sample], Floats]],
    means: Sequence[Floats | float],
    page: list[Sample],
    _: Ints | None,
) -> list[tuple[Floats, Floats]]:
    return [(maps[0](page[0]) - means[0], maps[1](page[1]) - means[1])]


def _roughly(mapping: FeatureMap, sample: Sample) -> Floats:
    raw = np.concat([tile for _, tile in mapping.tiles(sample, Use(ranking=True))], dtype=np.float64)
    return raw @ mapping.mixing
