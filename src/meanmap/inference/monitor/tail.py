"""The latest rows of a matrix that keeps growing, in bounded memory."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from meanmap.primitives.arrays import Floats


@dataclass(eq=False)
class Tail:
    """Extending one writes only beyond its own rows, so it stays valid if the update that did so fails."""

    store: Floats
    start: int
    stop: int
    most: int

    @classmethod
    def of(cls, rows: Floats, most: int) -> Tail:
        return cls(rows, max(len(rows) - most, 0), len(rows), most)

    @property
    def rows(self) -> Floats:
        return self.store[self.start : self.stop]

    def extended(self, rows: Floats) -> Tail:
        rows = rows[-self.most :]
        store, stop = self.store, self.stop
        if stop + len(rows) > len(store):
            # With room to spare, the copying is shared among many small extensions.
            kept = self.rows
            store, stop = (
                np.empty((2 * min(len(kept), self.most) + len(rows), *store.shape[1:]), store.dtype),
                len(kept),
            )
            store[:stop] = kept
        store[stop : stop + len(rows)] = rows
        stop += len(rows)
        return Tail(store, stop - min(self.stop - self.start + len(rows), self.most), stop, self.most)

    def without_last(self) -> Tail:
        return Tail.of(self.rows[:-1].copy(), self.most)

    def emptied(self) -> Tail:
        return Tail(self.store, self.stop, self.stop, self.most)
