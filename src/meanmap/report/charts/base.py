"""What every chart has."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Tone: TypeAlias = Literal["found", "quiet", "pass", "fail", "cannot tell"]

MOST_SETS = 7
"""So many samples get a colour each."""


@dataclass(frozen=True)
class Chart(ABC):
    """A new kind of chart is a subclass with its fields and `draw`. `canvas` has the labels and colours."""

    title: str
    caption: str = field(default="", kw_only=True)
    """How to read it."""
    wide: bool = field(default=False, kw_only=True)
    """Whether it takes a whole row of the figure, as a timeline does."""

    @property
    def polar(self) -> bool:
        return False

    @property
    def inches_high(self) -> float:
        return 3.7

    @abstractmethod
    def draw(self, axes: Axes) -> None:
        """On empty axes that have the title already."""
