"""HSIC as the rows are paired, and the form that gives it for every draw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.subsample import subsample
from meanmap.engine.approximation import FULL_WORK
from meanmap.engine.blocks import BlockSums, block_sums
from meanmap.engine.features import FeatureMap
from meanmap.engine.joint import NO_BLOCKS, tiled_joint_work
from meanmap.inference import formulas
from meanmap.inference.estimators import patient_hsic
from meanmap.inference.independence.pairing import Pairing
from meanmap.inference.independence.statistics import TIE, BlockStatistic, Matchings, RowStatistic
from meanmap.inference.independence.tables import FeaturePairs, Table, tables
from meanmap.kernels.base import Points, Use
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.blocks import MOST_BLOCKS, Blocks

_TYPICAL_ROWS, _EXACT_EFFECT_ROWS = 2048, 8192


@dataclass(frozen=True)
class Measured:
    form: BlockStatistic | RowStatistic | None
    biased: float
    unbiased: float
    effect: float


def measure_full(points: list[Points], blocks: Blocks | None, rungs: int) -> Measured:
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
    return replace(_estimates(points, sums), form=form)


def _estimates(points: list[Points], sums: BlockSums) -> Measured:
    biased = formulas.biased_unless_constant(sums.whole())
    if not biased:
        return Measured(None, 0.0, 0.0, 0.0)
    patient = tiled_joint_work(points) <= FULL_WORK
    unbiased, effect = patient_hsic(points, sums.whole(), 2.0**-52, unbiased=True, patient=patient)
    return Measured(None, max(biased, 0.0), float(unbiased), _share(float(effect), 1))


def _share(part: float, whole: float) -> float:
    return float(np.clip(part / whole, 0, 1)) if whole > 0 else 0.0


def measure_features(study: Pairing, blocks: Blocks) -> Measured:
    """HSIC is the squared norm of the features' covariance, to which each meeting of blocks adds a table."""
    assert study.features is not None
    variables, count = study.paired.variables, len(study.paired)
    x, y = (each(subsample(v, _TYPICAL_ROWS)) for each, v in zip(study.features, variables, strict=True))
    pairs = partial(_lowered, study.features, [x.mean(axis=0), y.mean(axis=0)])
    work = 40 * (x.shape[1] + y.shape[1]) + x.shape[1] * y.shape[1]
    covariance, offset, meetings = _covariance_terms(pairs, variables, blocks, work)
    own = [np.atleast_2d(np.cov(rows.T)) if rows.size else np.zeros((1, 1)) for rows in (x, y)]
    scale = float(np.linalg.norm(own[0]) * np.linalg.norm(own[1]))
    # The features of a constant vary by their rounding errors.
    floor = 1e-20 * float(np.vdot(x, x) / len(x) * np.vdot(y, y) / len(y))
    terms = np.array([offset @ offset]), 2 * (meetings @ offset)[None], (meetings @ meetings.T)[None]
    form = BlockStatistic.of_meetings(*terms, np.array([TIE * scale + 1e-6 * floor]))
    biased = float(covariance @ covariance)
    if count <= _EXACT_EFFECT_ROWS:
        k, l = study.points(np.arange(count))
        return replace(_estimates([k, l], block_sums(k, l, NO_BLOCKS)), form=form, biased=biased)
    unbiased = biased - float(own[0].trace() * own[1].trace()) / count
    return Measured(form, biased, unbiased, _share(unbiased, scale * (scale > floor)))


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


def _covariance_terms(
    pairs: FeaturePairs, variables: Sequence[Sample], blocks: Blocks, work: float
) -> tuple[Floats, Floats, Floats]:
    """The flat covariance of all rows; the part of a draw's that never changes; and each meeting's part."""
    g, count = len(blocks), len(variables[0])

    def table(rows: Ints) -> Table:
        ((summed,),) = tables(pairs, variables, rows, work * len(rows) / g)
        return summed

    moving = table(blocks.rows)
    outside = np.ones(count, bool)
    outside[blocks.rows] = False
    if blocks.centred:
        # Padding repeats rows in the blocks, so their sums cannot serve for the whole.
        covariance = table(np.arange(count)[None]).covariance(count)
        meetings = moving.centred(blocks).reshape(g * g, -1) / max(len(blocks.used()[0]), 1)
        return covariance, np.zeros_like(covariance), meetings
    whole = moving.as_paired()
    if outside.any():
        whole += table(np.flatnonzero(outside)[None])
    covariance, meetings = whole.covariance(count), moving.products.reshape(g * g, -1) / count
    return covariance, covariance - meetings[:: g + 1].sum(axis=0), meetings


def within_strata(study: Pairing, measured: Measured, blocks: Blocks) -> Measured:
    """The estimates of the dependence that is left when each stratum's mean is taken out."""
    assert measured.form is not None
    biased = max(float(measured.form(Matchings(np.arange(len(blocks))[None]))[0, 0]), 0)
    k, l, teams = study.centred_grams()
    # Centring ties the rows of a team together, so only pairs from different teams are unbiased.
    apart = teams[:, None] != teams
    k, l = k[apart], l[apart]
    effect = _share(k @ l, float(np.linalg.norm(k) * np.linalg.norm(l)))
    return Measured(measured.form, biased, float(k @ l) / max(len(k), 1), effect)
