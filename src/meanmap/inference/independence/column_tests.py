"""Many tests between the columns of one table, as a search for a causal graph asks for."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from meanmap.data.convert import as_sample, check_rows
from meanmap.data.missing import refuse_missing
from meanmap.data.sample import Sample
from meanmap.engine.approximation import Rng
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError
from meanmap.inference.independence.basis import Conditions
from meanmap.inference.independence.conditional import LEAST_ROWS, departure_view
from meanmap.inference.independence.products import Bins
from meanmap.inference.independence.regression import Fit, Regression
from meanmap.inference.independence.residuals import Standard, departure_features
from meanmap.kernels.automatic import Automatic
from meanmap.nulls.adaptive import Panel
from meanmap.options import Options, seed_from
from meanmap.rows.structure import Structure

Columns = tuple[int, ...]

_BEYOND_DRAWS = 36.0
"""A first product whose χ² is this large has a chance of 2 in 10⁹, so no draw need be made."""
_KEPT_CELLS = 2**25
"""About how many numbers the regressions that are kept may hold, and as many again the residuals."""
_REGRESSION_WIDTH, _RESIDUAL_WIDTH = 200, 8


class ColumnTests:
    """The search of `hsic_test(x, y, given=z)` by regression, on independent rows.

    Each column's features, each regression and each column's residuals are computed once, and kept.

    >>> import numpy as np
    >>> z, a, b = np.random.default_rng(0).normal(size=(3, 200))
    >>> tests = ColumnTests(np.stack([z + a, z + b, z], axis=1), rng=0)
    >>> tests.pvalue(0, 1) < 0.01 < tests.pvalue(0, 1, given=[2])
    True
    """

    def __init__(self, table: Any, rng: Rng = None) -> None:
        self.table, self.options = (
            as_sample(table, "the table").on_host().snapshot(),
            Options(seed=seed_from(rng)),
        )
        check_rows(self.table, LEAST_ROWS, "a conditional test")
        refuse_missing(self.table, "Fill it in, or leave that row out")
        count = len(self.table)
        self.bins = Bins.of(count, Structure())
        self._condition, self._standard = cache(self._condition_of), cache(self._standard_of)
        self._regression = lru_cache(1 + _KEPT_CELLS // (count * _REGRESSION_WIDTH))(self._regression_on)
        self._departures = lru_cache(2 + _KEPT_CELLS // (count * _RESIDUAL_WIDTH))(self._departures_of)

    def pvalue(self, x: int | Iterable[int], y: int | Iterable[int], given: Iterable[int] = ()) -> float:
        """For the columns at these positions."""
        (left, right), conditions = sorted([self._positions(x), self._positions(y)]), self._positions(given)
        if not left or len({*left, *right, *conditions}) < len(left + right + conditions):
            raise InputError("x and y each need a column, and no column may be in two of x, y and given.")
        with using_workers(self.options.workers):
            fits = (self._departures(each, conditions) for each in (left, right))
            view, _ = departure_view(self._regression(conditions), self.bins, *fits)
            partition = self.bins.partition
            if view.statistics(partition.arrange(partition.group.given))[0, 0] > _BEYOND_DRAWS:
                return 1 / (1 + self.options.n_resamples)
            return Panel([view], partition.arrange, partition.group, self.options).rank()[0].pvalue

    def _positions(self, columns: int | Iterable[int]) -> Columns:
        positions = sorted({int(each) for each in (columns if isinstance(columns, Iterable) else [columns])})
        if outside := [each for each in positions if not 0 <= each < self.table.width]:
            raise InputError(f"There is no column at {outside[0]}: the table has {self.table.width}.")
        return tuple(positions)

    def _select(self, columns: Columns) -> Sample:
        return self.table.select(self.table.names[j] for j in columns)

    def _condition_of(self, column: int) -> Conditions:
        return Conditions.of(self._select((column,)))

    def _standard_of(self, columns: Columns) -> Standard:
        sample = self._select(columns)
        return Standard.of(Automatic().adapt(sample), sample, self.options)

    def _regression_on(self, columns: Columns) -> Regression:
        parts = [Conditions.none(len(self.table)), *map(self._condition, columns)]
        return Regression(Conditions.joined(parts), Structure())

    def _departures_of(self, columns: Columns, given: Columns) -> Fit:
        return departure_features(self._regression(given), self._standard(columns), self.options)
