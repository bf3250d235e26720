"""What all questions about dependence share."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from meanmap.data.sample import Sample
from meanmap.inference.independence.causes import near_copy_notes, shared_code_notes
from meanmap.inference.independence.inputs import Paired
from meanmap.inference.notes import kernel_notes
from meanmap.inference.question import Question, Wording
from meanmap.kernels.base import Kernel
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.rows.structure import Structure

_DRIFT_NOTE = (
    "The series drift slowly, which makes even unrelated ones seem to move together. So the test is of their"
    " departures from their local levels."
)


@dataclass(frozen=True)
class Dependence(Question):
    paired: Paired
    kernels: tuple[Kernel, ...]
    """One for each variable."""
    search: bool
    """Whether they are all automatic, so that the test may look through several views."""
    options: Options
    given: str | None = None
    """The name of the conditions."""
    residuals: tuple[Floats, Floats] | None = None
    """Features of two variables, less what a regression on the conditions explains."""

    wording = Wording("hsic", "HSIC", "dependent", "dependence")

    @property
    def variables(self) -> tuple[Sample, ...]:
        """Those that the statistic is of."""
        return self.paired.variables[: len(self.kernels)]

    @property
    def tables(self) -> tuple[Sample, ...]:
        """The variables, with the columns that their kernels skip."""
        return self.paired.tables[: len(self.kernels)]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(variable.label for variable in self.variables)

    @property
    def sizes(self) -> tuple[int, ...]:
        return (len(self.paired),) * len(self.kernels)

    @property
    def structure(self) -> Structure:
        return self.paired.structure

    @property
    def searching(self) -> bool:
        """A null in closed form is that of one statistic."""
        return self.search and self.options.method == "permutation"

    def with_structure(self, structure: Structure) -> Self:
        return replace(self, paired=replace(self.paired, structure=structure))

    def adapted(self, variables: tuple[Sample, ...]) -> tuple[Kernel, ...]:
        return tuple(kernel.adapt(each) for kernel, each in zip(self.kernels, variables, strict=True))

    def some_rows(self, most: int) -> Ints:
        count = len(self.paired)
        return np.sort(self.options.stream("subsample").choice(count, min(most, count), replace=False))

    def notes(self, drifts: bool) -> list[str]:
        """On the rows, and on the kernels before they are adapted."""
        pairs = zip(self.kernels, self.variables, strict=True)
        own = [note for kernel, variable in pairs for note in kernel_notes(kernel, variable)]
        return [*self.paired.notes, *[_DRIFT_NOTE] * drifts, *own]

    def explanations(self, found: bool) -> list[str]:
        if not found:
            return []
        knots = near_copy_notes(self.variables, self.kernels) if self.structure.kind == "independent" else []
        return [*shared_code_notes(self.paired.variables[: len(self.kernels)]), *knots]
