"""What a test tells the pipeline: how it is worded, what it measures, and how its rows may be drawn again."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from meanmap.data.sample import Name
from meanmap.errors import InputError, option
from meanmap.inference.intervals import Interval
from meanmap.inference.where.compared import Compared
from meanmap.nulls.adaptive import View
from meanmap.nulls.curves import Null
from meanmap.nulls.permutation import Group
from meanmap.options import Options
from meanmap.rows.structure import Structure


@dataclass(frozen=True)
class Wording:
    test: str
    """The result's `test`, such as "mmd"."""
    statistic: str
    """Such as "MMD²"."""
    finding: str
    """The verdict when the null is rejected, such as "differ"."""
    presenter: str
    """The module of `report.presenters` that shows the result."""


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """What one pass over the rows gives."""

    question: Question
    """With all that was fitted on the way. The result keeps it, so it must pickle."""
    kernel: Any
    statistic: float
    effect: float
    group: Group
    """The draws of the null."""
    arrange: Callable[[Any], Any]
    """From a page of those draws to what the views take."""
    views: Sequence[View[Any]]
    """A lone member is ranked as it is, and must equal `statistic` up to a constant. Several are searched."""
    approximation: str | None = None
    notes: Sequence[str] = ()
    doubt: str | None = None
    """Why these rows may be too few to show anything, which turns "no evidence" into "cannot tell"."""
    bound: tuple[float, str] | None = None
    """A p-value that needs no draws, and what it saw, for a change that would hide itself from them."""
    given: str | None = None
    """The name of the conditions."""
    scale: float = 1.0
    """What takes a lone member to the units of `statistic`."""


class Question(ABC):
    """A test's rows and options. It also computes the costly parts of the result, on demand."""

    wording: ClassVar[Wording]
    options: Options

    @property
    @abstractmethod
    def labels(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def sizes(self) -> tuple[int, ...]: ...

    @property
    @abstractmethod
    def structure(self) -> Structure: ...

    @abstractmethod
    def measure(self) -> Measurement: ...

    def with_structure(self, structure: Structure) -> Question:
        """The same question under the `rival` reading of its rows."""
        raise NotImplementedError

    def explanations(self, found: bool) -> list[str]:
        """Notes that depend on whether the null was rejected."""
        return []

    def compared(self) -> Compared:
        raise InputError("Only a comparison of samples has scores, examples, segments and an overlap.")

    def curve(self) -> Null:
        """The null of the statistic in closed form, by `options.method`."""
        raise InputError(f"This test has no null for {option('method', self.options.method)}. Leave it out.")

    def witness(self, kernel: Any) -> Any:
        raise InputError("This test has no witness.")

    def columns(self) -> Mapping[Name, Any]:
        return {}

    def intervals(self, statistic: float, effect: float, level: float) -> tuple[Interval, Interval]:
        """For the statistic, and for the effect."""
        raise InputError("This test has no confidence interval.")
