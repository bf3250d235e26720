"""What a test returns."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, is_dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from meanmap.data.sample import Name
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError, check_choice, check_count, check_positive
from meanmap.inference.intervals import Interval
from meanmap.inference.question import Question, Wording
from meanmap.inference.tabular import frame_of
from meanmap.inference.where.overlap import overlap
from meanmap.inference.where.scores import row_scores
from meanmap.inference.where.segments import Segment, find_segments
from meanmap.nulls.curves import Null
from meanmap.nulls.permutation import Ranking
from meanmap.options import ALPHA
from meanmap.presentable import Presentable
from meanmap.primitives.arrays import Floats, Ints

_FEW_SAMPLES, _PAIRED_SAMPLES, _PAIRED_ROWS = 6, 32, 1_000_000
_PLAIN_FIELDS = (
    *(
        "test",
        "verdict",
        "labels",
        "sizes",
        "statistic",
        "effect",
        "pvalue",
        "pvalue_floor",
        "score",
        "alpha",
    ),
    *("view", "method", "approximation", "rows", "seed", "notes", "given", "doubt"),
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TestResult(Presentable):
    """The outcome of a test. Printing it gives the verdict in words.

    The tests return it, so you need not build one. Besides the properties and methods, it has:

    - `statistic`: the unbiased MMD², the biased HSIC, COCO, the KSD², or a difference in MMD².
    - `effect`: its size without units. For samples and a linear kernel, that is Cohen's d.
    - `kernel`: the fitted kernel, or one for each variable. Other calls can take it.
    - `view`: the way of looking at the data that gave the strongest evidence.
    - `labels`, `sizes`, `given`: what was tested, on how many rows, and under which conditions.
    - `rows`: how the rows were treated: "independent", "series", "groups" or "copies".
    - `method`, `approximation`, `alpha`, `seed`: how the test ran. `rng=seed` repeats it.
    - `notes`, `doubt`: each automatic decision, and why the rows may be too few, in words.

    It keeps the data, and computes its costly parts when they are first read. A pickle of it is for passing
    between processes of one version of meanmap. To store a result, use `to_dict`.
    """

    __test__ = False  # the name is not a request to pytest

    wording: Wording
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
    null: Ranking | Null
    question: Question
    view_kernel: Any
    alpha: float = ALPHA
    """The level of `verdict`."""
    doubt: str | None = None
    """Why the rows may be too few to show anything."""
    given: str | None = None
    """The name of the conditions, in a test of conditional independence."""
    levels: tuple[Any, ...] | None = None
    """The value of `by` in each sample, if `compare` made them."""
    pair_tests: Callable[[Sequence[Any]], Mapping[tuple[Any, Any], Any]] | None = None

    @property
    def test(self) -> str:
        """Such as "mmd", "hsic" or "coco"."""
        return self.wording.test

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
        """At `alpha`: "differ", "dependent" or "closer"; "no evidence"; or "cannot tell" (see `doubt`)."""
        if self.pvalue <= self.alpha:
            return self.wording.finding
        return "cannot tell" if self.doubt or self.pvalue_floor > self.alpha else "no evidence"

    def threshold(self, alpha: float | None = None) -> float:
        """The score beyond which the test rejects at level `alpha`, which is by default the test's own."""
        return self.null.threshold(self.alpha if alpha is None else alpha)

    @cached_property
    def witness(self) -> Any:
        """The function of unit norm that shows what `view` saw, to be called on rows in their own units.

        For two samples it is high where the first has more rows. For two variables it is an operator,
        called on both, and high where their values meet more often than chance.
        """
        return self.question.witness(self.view_kernel)

    @cached_property
    def columns(self) -> Mapping[Name, Any]:
        """A record for each column, with a p-value adjusted for all of them, strongest first.

        A column counts only if the test as a whole does: otherwise its p-value is at least the test's.
        """
        columns = self.question.columns()
        if self.pvalue <= self.alpha:
            return columns
        return {name: replace(each, pvalue=max(each.pvalue, self.pvalue)) for name, each in columns.items()}

    @cached_property
    def pairs(self) -> Mapping[tuple[Any, Any], Any]:
        """A record for each pair of samples, under their two levels or labels, with an adjusted p-value."""
        if self.pair_tests is None:
            raise InputError("Only a comparison of samples has pairs.")
        return self.pair_tests(self.levels or self.labels)

    @cached_property
    def scores(self) -> tuple[Floats, ...]:
        """For each sample, a score for each of its rows: high where the other samples have few such rows.

        No row's own label enters its score. The rows are in the order given, and a dropped one has NaN.
        """
        origins = self.question.compared().origins
        return tuple(origin.spread(own) for origin, own in zip(origins, self._tested_scores, strict=True))

    def examples(self, k: int = 10) -> tuple[Ints, ...]:
        """For each sample, the positions of its `k` rows with the highest `scores`, the highest first.

        They count from 0 in the data that was passed, so after `compare` they are rows of its table.

        >>> import meanmap as mm
        >>> x, y = np.random.default_rng(0).normal(size=(2, 200, 3))
        >>> y[[7, 50, 120]] += 6
        >>> sorted(mm.mmd_test(x, y, rng=0).examples(3)[1].tolist())
        [7, 50, 120]
        """
        check_count("k", k, 1)
        origins = self.question.compared().origins
        return tuple(origin.positions(rows) for origin, rows in zip(origins, self._highest(k), strict=True))

    def _highest(self, count: int) -> list[Ints]:
        """Places among each sample's tested rows."""
        return [np.argsort(-own, kind="stable")[:count] for own in self._tested_scores]

    @cached_property
    def _tested_scores(self) -> list[Floats]:
        with using_workers(self.question.options.workers):
            return row_scores(self.question.compared())

    @cached_property
    def segments(self) -> tuple[Segment, ...]:
        """Up to three rules whose rows the samples share unevenly, strongest first.

        Each has `rule` in words, each sample's `shares`, and a `pvalue` that allows for the search.
        """
        with using_workers(self.question.options.workers):
            return find_segments(self.question.compared())

    @cached_property
    def overlap(self) -> tuple[float, ...]:
        """For each sample, the share of its rows that another sample has too, identifiers apart."""
        with using_workers(self.question.options.workers):
            return overlap(self.question.compared())

    def to_frame(self, of: Literal["columns", "pairs", "segments"] = "columns") -> Any:
        """A pandas frame with a row for each of the `columns`, or `of` the `pairs` or `segments`."""
        check_choice("of", of, ("columns", "pairs", "segments"))
        if of == "segments":
            records = [{"rule": s.rule, "shares": s.shares, "pvalue": s.pvalue} for s in self.segments]
            return frame_of(records, self.labels, empty=("rule", "pvalue"))
        return frame_of(getattr(self, of).values(), self.labels, empty=("name", "pvalue", "effect"))

    def confidence_interval(self, confidence_level: float = 0.95, *, of: str = "statistic") -> Interval:
        """For the population value of the statistic, or with `of="effect"` for that of the effect.

        It has `low` and `high`. `confidence_level` is the chance that they enclose that value.
        """
        check_positive("confidence_level", confidence_level, 1)
        check_choice("of", of, ("statistic", "effect"))
        return self.question.intervals(self.statistic, self.effect, confidence_level)[of == "effect"]

    def to_dict(self) -> dict[str, Any]:
        """Plain values that strict JSON can hold."""
        summary = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        if self.pair_tests:
            summary |= {"segments": self.segments, "overlap": self.overlap}
            if len(self.labels) > 2:
                summary["pairs"] = self._pairs_at_hand()
        summary["kernel"] = repr(self.kernel)
        summary["n_resamples"] = self.null.count if isinstance(self.null, Ranking) else None
        summary["enumerated"] = isinstance(self.null, Ranking) and self.null.enumerated
        summary["columns"] = self.columns
        return {name: plain(value) for name, value in summary.items()}

    def _pairs_at_hand(self) -> list[Any] | None:
        """The pairs of very many samples take minutes, so they wait until `pairs` is asked for."""
        quick = len(self.labels) <= max(_FEW_SAMPLES, min(_PAIRED_SAMPLES, _PAIRED_ROWS / sum(self.sizes)))
        return list(self.pairs.values()) if quick or self._has("pairs") else None

    def _has(self, part: str) -> bool:
        """Whether a costly part was computed already."""
        return part in vars(self)

    @property
    def _presenter_module(self) -> str:
        return self.wording.presenter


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
