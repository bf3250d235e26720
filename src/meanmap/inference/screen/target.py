"""One reading of a screen's target, and its evidence against a page of columns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from meanmap.data.sample import Sample
from meanmap.inference.independence.regression import Fit, Regression
from meanmap.inference.independence.residuals import (
    Standard,
    departure_features,
    kernel_residuals,
    uncorrelated,
)
from meanmap.inference.screen.cells import Cells
from meanmap.inference.screen.evidence import Tables
from meanmap.inference.screen.inflation import group_inflation, series_inflation, slowest_band
from meanmap.kernels.automatic import Automatic
from meanmap.options import Options
from meanmap.primitives.arrays import Floats
from meanmap.rows.structure import Structure

_DETERMINED = 1e-6
"""A feature of which the conditions leave less variance than this has only rounding errors left."""


@dataclass(frozen=True)
class Target:
    cells: Cells
    structure: Structure
    regression: Regression | None = None
    fit: Fit | None = None
    """What the regression leaves of its features."""
    directions: bool = False
    """Whether only a rise with a rise counts. Large steps coincide wherever one cluster of rows ends."""

    @classmethod
    def of(cls, cells: Cells, outcome: Sample, structure: Structure, regression: Regression | None) -> Target:
        """Products have mean 0 if the regression is right for either side, so the target gets the care."""
        if regression is None:
            return cls(cells, structure)
        if cells.ordered and (regression.width or len(regression.conditions.categories) > 1):
            fit = departure_features(regression, Standard.of(Automatic(), outcome, Options()), Options())
        else:
            fit = kernel_residuals(regression, cells.by_row()[0])
        return cls(cells, structure, regression, replace(fit, residuals=uncorrelated(fit.residuals)))

    @property
    def plain(self) -> bool:
        return self.regression is None and self.structure.kind != "series" and self.structure.units is None

    @cached_property
    def _by_row(self) -> Floats:
        if self.fit is not None:
            return self.fit.residuals[None]
        return self.cells.by_row()[:, :, : 1 if self.directions else None]

    @cached_property
    def _retained(self) -> float:
        return max(self.regression.retained(self.fit), 1e-3) if self.regression and self.fit else 1.0

    def against(self, cells: Cells) -> Floats:
        """(2, columns): p-values and effects."""
        tables = Tables.of(cells.tables(self.cells), (cells.ordered, self.cells.ordered))
        if self.plain:
            return np.stack([tables.pvalues(), tables.effects()])
        own, (theirs,) = cells.by_row(), self._by_row
        if self.regression and self.fit:
            left = self.regression.residuals(np.hstack(list(own)), self.fit.penalty)
            left *= np.einsum("if,if->f", left, left) > _DETERMINED * len(left)
            own = uncorrelated(left.reshape(len(left), len(own), -1).swapaxes(0, 1))
            scale = np.sqrt(self.regression.freedom_left(self.fit.penalty) / np.maximum(tables.rows - 1, 1))
            tables = replace(tables, correlations=own.mT @ theirs * scale[:, None, None], counted=False)
        tested = tables
        if self.directions:
            own, tested = own[:, :, :1], tables.first_only()
        if self.directions or self.fit:
            tested = replace(tested, correlations=tested.correlations / np.sqrt(_coincidence(own, theirs)))
        return np.stack([tested.pvalues(self._inflation(own)), tables.effects()])

    def _inflation(self, own: Floats) -> Floats | None:
        if self.structure.kind == "series":
            return series_inflation(own, self._by_row, slowest_band(self.cells.codes[0]))
        if self.structure.units is None:
            return None
        # Conditions that differ between groups use up some of them.
        return 1 + (group_inflation(own, self._by_row, self.structure.units) - 1) / self._retained


def _coincidence(own: Floats, theirs: Floats) -> Floats:
    """How many times more the products vary because both features are large in the same rows, at least 1."""
    x, y = np.square(own), np.square(theirs)
    expected = x.sum(axis=1)[:, :, None] * y.mean(axis=0)
    return np.asarray((x.mT @ y / np.maximum(expected, 1e-300)).clip(1))
