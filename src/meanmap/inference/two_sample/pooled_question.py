"""What all questions about pooled samples share."""

from dataclasses import dataclass, replace
from typing import Self

from meanmap.inference.question import Question
from meanmap.inference.two_sample.inputs import Pooled
from meanmap.rows.structure import Structure


@dataclass(frozen=True)
class PooledQuestion(Question):
    pooled: Pooled

    @property
    def labels(self) -> tuple[str, ...]:
        return self.pooled.labels

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.pooled.sizes

    @property
    def structure(self) -> Structure:
        return self.pooled.structure

    def with_structure(self, structure: Structure) -> Self:
        return replace(self, pooled=replace(self.pooled, structure=structure))
