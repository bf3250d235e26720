"""What a test returns."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from meanmap.data.sample import Name
from meanmap.errors import InputError, check_choice, check_positive
from meanmap.inference.intervals import Interval
from meanmap.nulls.curves import Null
from meanmap.nulls.permutation import Ranking
from meanmap.presentable import Presentable
from meanmap.primitives.arrays import Floats
from meanmap.report.charts import Chart
from meanmap.report.summaries import Summary, Table, summary_of_test
from meanmap.report.text import verdict_text

ALPHA = 0.05
"""The level at which a verdict is put in words."""
_FEW_SAMPLES, _PAIRED_SAMPLES, _PAIRED_ROWS = 6, 32, 1_000_000


class Study(Protocol):
    """The data of a test and its decisions, from which the costly parts of the result are computed."""

    def witness(self, kernel: Any) -> Any: ...

    def columns(self) -> Mapping[Name, Any]: ...

    def intervals(self, statistic: float, effect: float, level: float) -> tuple[Interval, Interval]: ...


@dataclass(frozen=True, eq=False, repr=False)
class TestResult(Presentable):
    """The outcome of a test. Printing it gives the verdict in words."""

    __test__ = False  # the name is not a request to pytest

    test: str
    """"mmd", "hsic" or "coco"."""
    labels: tuple[str, ...]
    """The names of the samples or variables."""
    sizes: tuple[int, ...]
    """The rows that were used of each."""
    kernel: Any
    """The fitted base kernel, or one for each variable. It was chosen without the labels, and is reusable."""
    statistic: float
    """The unbiased MMD², or the biased HSIC, under `kernel`."""
    effect: float
    """√(MMD² / the variance within samples), which is Cohen's d for a linear kernel; or normalised HSIC."""
    view: str
    """The way of looking at the data that gave the strongest evidence."""
    method: str
    approximation: str | None
    rows: str
    """How the rows were treated: "independent", "series", "groups" or "copies"."""
    seed: int
    """Passing it as `rng` repeats the test."""
    notes: tuple[str, ...]
    """Each automatic decision, in words."""
    null: Ranking | Null = field(kw_only=True)
    study: Study = field(kw_only=True)
    view_kernel: Any = field(kw_only=True)
    given: str | None = field(default=None, kw_only=True)
    """The name of the conditions, in a test of conditional independence."""
    levels: tuple[Any, ...] | None = field(default=None, kw_only=True)
    """The value of `by` in each sample, if `compare` made them."""
    pair_tests: Callable[[Sequence[Any]], Mapping[tuple[Any, Any], Any]] | None = field(
        default=None, kw_only=True
    )

    @cached_property
    def pvalue(self) -> float:
        return self.null.pvalue if isinstance(self.null, Ranking) else self.null.pvalue(self.statistic)

    @property
    def score(self) -> float:
        """What was ranked among the draws. With one kernel it is `statistic`."""
        return self.null.score if isinstance(self.null, Ranking) else self.statistic

    @property
    def null_distribution(self) -> Floats | Null:
        """The score of each draw, or the curve of an approximate null."""
        return self.null.draws if isinstance(self.null, Ranking) else self.null

    @property
    def pvalue_floor(self) -> float:
        """The least p-value that these draws could give."""
        return self.null.floor if isinstance(self.null, Ranking) else 0.0

    @property
    def verdict(self) -> str:
        """At the 5% level: "differ" or "dependent", "no evidence", or "cannot tell" if 5% is out of reach."""
        if self.pvalue <= ALPHA:
            return "differ" if self.test == "mmd" else "dependent"
        return "cannot tell" if self.pvalue_floor > ALPHA else "no evidence"

    def threshold(self, alpha: float = ALPHA) -> float:
        """The score beyond which the test rejects at level `alpha`."""
        return self.null.threshold(alpha)

    @cached_property
    def witness(self) -> Any:
        """The function of unit norm that shows what `view` saw, to be called on rows in their own units.

        For two samples it is high where the first has more rows. For two variables it is an operator,
        called on both, and high where their values meet more often than chance.
        """
        return self.study.witness(self.view_kernel)

    @cached_property
    def columns(self) -> Mapping[Name, Any]:
        """A record for each column, with a p-value adjusted for all of them, strongest first."""
        return self.study.columns()

    @cached_property
    def pairs(self) -> Mapping[tuple[Any, Any], Any]:
        """A record for each pair of samples, under their two levels or labels, with an adjusted p-value."""
        if self.pair_tests is None:
            raise InputError("Only a comparison of samples has pairs.")
        return self.pair_tests(self.levels or self.labels)

    def confidence_interval(self, confidence_level: float = 0.95, *, of: str = "statistic") -> Interval:
        """For the population value of the statistic, or with `of="effect"` for that of the effect."""
        check_positive("confidence_level", confidence_level, 1)
        check_choice("of", of, ("statistic", "effect"))
        return self.study.intervals(self.statistic, self.effect, confidence_level)[of == "effect"]

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        return self._summary(with_columns=True)

    def _summary(self, *, with_columns: bool) -> dict[str, Any]:
        names = [
            "test",
            "verdict",
            "labels",
            "sizes",
            "statistic",
            "effect",
            "pvalue",
            "pvalue_floor",
            "score",
        ]
        names += ["view", "method", "approximation", "rows", "seed", "notes"]
        summary = {name: getattr(self, name) for name in names}
        summary["given"] = self.given
        # The pairs of very many samples take minutes, so they wait until `pairs` is asked for.
        if self.pair_tests and (count := len(self.labels)) > 2:
            quick = count <= max(_FEW_SAMPLES, min(_PAIRED_SAMPLES, _PAIRED_ROWS / sum(self.sizes)))
            ready = "pairs" in vars(self) or (with_columns and quick)
            summary["pairs"] = list(self.pairs.values()) if ready else None
        summary["kernel"] = repr(self.kernel)
        summary["n_resamples"] = len(self.null.draws) if isinstance(self.null, Ranking) else None
        summary["enumerated"] = isinstance(self.null, Ranking) and self.null.enumerated
        summary["columns"] = self.columns if with_columns else {}
        return {name: plain(value) for name, value in summary.items()}

    def _digest(self, *, whole: bool) -> Summary:
        return summary_of_test(self._summary(with_columns=whole or self.pvalue <= ALPHA))

    def _charts(self, columns: int) -> list[Chart]:
        from meanmap.report.display import dependence, differences

        if self.test == "mmd":
            return differences.difference_charts(self, columns)
        return dependence.dependence_charts(self)

    def _typical_rows(self) -> list[Table]:
        from meanmap.report.display.differences import typical_rows

        return typical_rows(self)

    def __str__(self) -> str:
        return verdict_text(self._summary(with_columns=self.pvalue <= ALPHA))

    __repr__ = __str__


def plain(value: Any) -> Any:
    """`value` in lists, dicts with text keys, text and finite numbers. What is not finite becomes None."""
    if is_dataclass(value) and not isinstance(value, type):
        return plain(asdict(value))
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(each) for each in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
