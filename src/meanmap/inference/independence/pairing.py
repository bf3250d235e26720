"""An independence test's data and decisions, and the parts of its result that are computed on demand."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from meanmap.data.sample import Name, Sample
from meanmap.engine.features import FeatureMap
from meanmap.engine.mapped import MappedPoints
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError
from meanmap.inference.independence.inputs import Paired
from meanmap.inference.independence.statistics import Matchings
from meanmap.inference.independence.views import Portrait, feature_views
from meanmap.inference.intervals import LEAST_PIECES, Interval, hsic_interval
from meanmap.inference.two_sample.columns import MOST_COLUMN_DRAWS
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel, Points, Use
from meanmap.kernels.custom import Precomputed, stored_points
from meanmap.nulls.adaptive import Panel
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rkhs.covariance import cross_covariance
from meanmap.rkhs.operator import Operator
from meanmap.rows.blocks import Blocks, make_blocks
from meanmap.rows.centring import centred_gram
from meanmap.rows.structure import dense
from meanmap.views.geometry import Spacing

_INTERVAL_ROWS, _STRATIFIED_ROWS = 16_384, 1024


@dataclass(frozen=True)
class ColumnLink:
    """One column's part in a dependence."""

    name: Name
    variable: str
    pvalue: float
    """Adjusted for all columns of both variables."""
    effect: float
    """About the largest correlation between a simple function of the column and one of the other variable."""


@dataclass(frozen=True)
class Pairing:
    paired: Paired
    kernels: tuple[Kernel, ...]
    features: tuple[FeatureMap, ...] | None
    options: Options
    workers: int
    unbiased: float = 0.0
    """The unbiased HSIC, on which intervals centre."""

    def blocks(self) -> Blocks:
        return make_blocks(len(self.paired), self.paired.structure, self.options.stream("blocks"))

    def columns(self) -> Mapping[Name, ColumnLink]:
        variables = self.paired.variables
        opaque = [
            isinstance(k, Precomputed) or (not isinstance(k, Automatic) and "object" in v.kinds.values())
            for k, v in zip(self.kernels, variables, strict=True)
        ]
        if any(opaque) or len(variables) != 2:
            return {}
        try:
            kernels = [Automatic().adapt(variable) for variable in variables]
        except InputError:  # strings that a named kernel looks inside are no categories
            return {}
        with using_workers(self.workers):
            pvalues, effects = self._column_evidence(kernels)
        owned = [(variable, name) for variable in variables for name in variable.names]
        unique = len({name for _, name in owned}) == len(owned) and all(
            isinstance(name, str) for _, name in owned
        )
        names = [name if unique else _qualified(variable, name) for variable, name in owned]
        return {
            names[j]: ColumnLink(names[j], owned[j][0].label, float(pvalues[j]), float(effects[j]))
            for j in np.lexsort([-effects, pvalues]).tolist()
        }

    def _column_evidence(self, kernels: Sequence[Automatic]) -> tuple[Floats, Floats]:
        variables, blocks = self.paired.variables, self.blocks()
        portraits = [Portrait.of(v, k, Spacing.of(k, v)) for v, k in zip(variables, kernels, strict=True)]
        views = feature_views(portraits, variables, blocks, None)
        width = sum(variable.width for variable in variables)
        if not views.by_column:
            return np.ones(width), np.zeros(width)
        options = replace(self.options, n_resamples=min(self.options.n_resamples, MOST_COLUMN_DRAWS))
        panel = Panel(views.by_column, Matchings, blocks.shuffles, options)
        given = Matchings(np.arange(len(blocks))[None])
        # The draws hold a share of the dependence too, so chance is judged by the size of each member.
        excess = np.concat([view.statistics(given)[:, 0] for view in views.by_column]) - views.chance
        effects = np.zeros(width)
        np.maximum.at(effects, views.subjects, excess * blocks.rows.size / max(blocks.freedom, 1) ** 2)
        shares = np.ones(len(views.subjects))
        return panel.adjusted_pvalues(views.subjects, shares, width), np.sqrt(np.minimum(effects, 1))

    def witness(self, kernels: Sequence[Kernel]) -> Operator:
        """The cross-covariance operator, scaled to unit norm."""
        x, y = self.paired.tables
        with using_workers(self.workers):
            covariance = cross_covariance(x, y, kernels, approximation="nystrom" if self.features else None)
            return covariance / (covariance.norm() or 1.0)

    def intervals(self, statistic: float, effect: float, level: float) -> tuple[Interval, Interval]:
        structure, count = self.paired.structure, len(self.paired)
        units: Ints | None
        with using_workers(self.workers):
            if structure.strata is not None:
                *grams, teams = self.centred_grams()
                if len(set(teams)) < LEAST_PIECES:
                    return Interval(0.0, np.inf), Interval(0.0, 1.0)
                (k, l), units = map(stored_points, grams), dense(teams)
            else:
                rows = self.subsample(count if self.features is None else _INTERVAL_ROWS)
                (k, l), units = self.points(rows), structure.take(rows).units
            return hsic_interval(k, l, units, self.unbiased, effect, level, total=count)

    def subsample(self, most: int) -> Ints:
        count = len(self.paired)
        return np.sort(self.options.stream("subsample").choice(count, min(most, count), replace=False))

    def points(self, rows: Ints) -> list[Points]:
        """These rows as the statistic sees them."""
        samples = [variable.take(rows) for variable in self.paired.variables]
        if self.features is not None:
            return [
                MappedPoints(each, sample.on_host())
                for each, sample in zip(self.features, samples, strict=True)
            ]
        return [
            k.points(sample, Use(contrast=True, ranking=True))
            for k, sample in zip(self.kernels, samples, strict=True)
        ]

    def centred_grams(self) -> tuple[Floats, Floats, Ints]:
        """Both kernels on some teams of rows that swap, centred within each, and the team of each row."""
        rows, teams = self.blocks().used()
        if not len(rows):
            return np.zeros((0, 0)), np.zeros((0, 0)), teams
        drawn = self.options.stream("subsample").permutation(teams.max() + 1)[teams]
        chosen = drawn <= np.sort(drawn)[:_STRATIFIED_ROWS][-1]
        k, l = (centred_gram(points, teams[chosen]) for points in self.points(rows[chosen]))
        return k, l, teams[chosen]


def _qualified(variable: Sample, name: Name) -> str:
    return variable.label if variable.width == 1 else f"{variable.label}[{name}]"
