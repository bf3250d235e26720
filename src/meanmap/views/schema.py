"""The columns that an encoder was fitted on, and how other rows are brought into their form."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meanmap.data.pooling import match_columns
from meanmap.data.sample import Kind, Name, Sample
from meanmap.errors import InputError, listing
from meanmap.primitives.arrays import Floats
from meanmap.primitives.caching import unlocked_property


@dataclass(frozen=True, eq=False)
class Schema:
    names: tuple[Name, ...]
    named: bool
    kinds: tuple[Kind, ...]
    levels: tuple[NDArray[np.object_] | None, ...]
    titles: tuple[Name, ...]
    """What the user calls each column: its name, or that of the column of vectors that it is an entry of."""

    @classmethod
    def of(cls, sample: Sample) -> Schema:
        each = range(sample.width)
        kinds, levels = tuple(map(sample.kind, each)), tuple(map(sample.levels.get, each))
        return cls(
            sample.names, sample.named, kinds, levels, tuple(map(sample.vectors.get, each, sample.names))
        )

    @unlocked_property
    def empty(self) -> Sample:
        """A sample of these columns, without rows."""
        return Sample(
            np.zeros((0, len(self.names))),
            self.names,
            "the reference",
            self.named,
            {j: levels for j, levels in enumerate(self.levels) if levels is not None},
            {j: kind for j, kind in enumerate(self.kinds) if kind != "number"},
        )

    def conform(self, sample: Sample) -> Sample:
        """`sample` on the host, in the fitted order and codes. New levels share the code after the last."""
        model = self.empty
        if sample.names != self.names:
            sample = match_columns(sample, model)
        values = sample.host
        for j in model.levels.keys() | sample.levels.keys():
            if sample.levels.get(j) is not self.levels[j]:
                values = values.copy() if values is sample.host else values
                values[:, j] = self._recoded(sample, j)
        return replace(model, values=values, label=sample.label)

    def _recoded(self, sample: Sample, j: int) -> Floats:
        cells = sample.host[:, j]
        present = ~np.isnan(cells)
        distinct, which = np.unique_inverse(cells[present])
        given = sample.levels[j][distinct.astype(np.intp)] if j in sample.levels else distinct
        meanings: list[float]
        if (levels := self.levels[j]) is not None:
            codes = self._codes[j]
            meanings = [codes.get(level, codes.get(_number(level), len(levels))) for level in given.tolist()]
        elif words := [level for level in given if _number(level) is None]:
            raise InputError(
                f"Column {self.names[j]!r} holds text in {sample.label} ({listing(words, 3)}) but numbers in"
                " the reference. Give it one type in both."
            )
        else:
            meanings = list(map(float, given))
        recoded = np.full(len(cells), np.nan)
        recoded[present] = np.array(meanings, float)[which]
        return recoded

    @unlocked_property
    def _codes(self) -> dict[int, dict[Any, int]]:
        """The first code of each level. A file that happens to hold only numerals is read as numbers."""
        found = {}
        for j, levels in self.empty.levels.items():
            pairs = [(level, code) for code, level in enumerate(levels)][::-1]
            numerals = {_number(level): code for level, code in pairs if _number(level) is not None}
            found[j] = numerals | dict(pairs)
        return found


def _number(level: Any) -> float | None:
    try:
        return float(level)
    except (TypeError, ValueError):
        return None
