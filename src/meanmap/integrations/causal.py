"""The conditional independence test, for libraries that search for causal graphs or check them."""

from collections.abc import Iterable
from typing import Any

from meanmap.engine.approximation import Rng
from meanmap.inference.independence.api import hsic_test
from meanmap.inference.independence.column_tests import ColumnTests
from meanmap.presentable import require

NAME = "meanmap"


def pvalue(x: Any, y: Any, z: Any = None, **options: Any) -> float:
    """The p-value of `hsic_test(x, y, given=z, **options)`. With no `z`, or one without columns, of x and y.

    `x` and `y` are paired rows, `z` holds the conditions, and `options` are those of `hsic_test`.
    The seed is 0 unless `rng` is given, so that a search finds the same graph each time.

    >>> import numpy as np
    >>> z, a, b = np.random.default_rng(0).normal(size=(3, 200))
    >>> pvalue(z + a, z + b) < 0.01 < pvalue(z + a, z + b, z)
    True
    """
    empty = z is None or (not z if isinstance(z, list | tuple) else 0 in getattr(z, "shape", ())[1:])
    return hsic_test(x, y, given=None if empty else z, **{"rng": 0, **options}).pvalue


def register() -> None:
    """Let causal-learn take "meanmap" as a test, as in `pc(data, indep_test="meanmap")`.

    The rows are taken to be independent. Each column's features and each set's regression are computed once
    for the whole search. `pc` passes on `rng`, which is 0 by default.
    """
    require("causallearn", "register() needs causal-learn. Run: pip install causal-learn")
    from causallearn.utils.cit import CIT_Base, register_ci_test

    class MeanmapTest(CIT_Base):  # type: ignore[misc]
        def __init__(self, data: Any, rng: Rng = 0, **settings: Any) -> None:
            super().__init__(data, **settings)
            self.check_cache_method_consistent(NAME, repr(rng))
            self.tests = ColumnTests(data, rng)

        def __call__(self, X: int, Y: int, condition_set: Iterable[int] | None = None) -> float:
            x, y, given, key = self.get_formatted_XYZ_and_cachekey(X, Y, condition_set)
            if key not in self.pvalue_cache:
                self.pvalue_cache[key] = self.tests.pvalue(x, y, given)
            return float(self.pvalue_cache[key])

    register_ci_test(NAME, MeanmapTest)
