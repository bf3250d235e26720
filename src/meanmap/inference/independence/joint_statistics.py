"""dHSIC under every draw: from stored Gram matrices, or from sums of features over each meeting of blocks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from meanmap.data.sample import Sample
from meanmap.engine.features import Nystrom, inverse_root
from meanmap.engine.pages import over_pages
from meanmap.errors import InputError, option
from meanmap.inference.formulas import dhsic
from meanmap.kernels.base import Kernel, Points
from meanmap.nulls.permutation import Shuffles
from meanmap.primitives.arrays import Floats, Ints, to_numpy, widen
from meanmap.rows.blocks import Blocks

_MEETINGS, _MOST_VARIABLES = 4096, 14
_PAGE_CELLS = 2**20


@dataclass(frozen=True)
class Classes:
    """Sets of blocks that swap among themselves, in each variable but the first."""

    rows: tuple[Ints, ...]
    """(blocks, positions) for each class."""
    variables: int

    @classmethod
    def of(cls, blocks: Blocks, variables: int, widest: int) -> Classes:
        classes = []
        for rows in (blocks.rows[blocks.classes == each] for each in np.unique(blocks.classes)):
            unpadded = rows[:, rows[0] != rows[-1]]
            classes += np.array_split(unpadded, -(-len(rows) // widest))
        return cls(tuple(classes), variables)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum([0, *map(len, self.rows)])

    @property
    def shuffles(self) -> Shuffles:
        classes = np.repeat(np.arange(len(self.rows)), np.diff(self.starts))
        every = (classes + len(self.rows) * np.arange(self.variables - 1)[:, None]).ravel()
        return Shuffles(every, np.arange(len(every)))

    def partners(self, rearrangements: Ints) -> list[Ints]:
        """For each class, (draws, later variables, blocks): the block that meets each of the first one."""
        blocks = rearrangements.reshape(len(rearrangements), self.variables - 1, -1) % self.starts[-1]
        return [blocks[:, :, a:b] - a for a, b in zip(self.starts, self.starts[1:], strict=False)]


def stored_gram(points: Points) -> Floats:
    return to_numpy(widen(points.gram(points)))


@dataclass(frozen=True)
class GramForm:
    grams: Floats
    classes: Classes

    @classmethod
    def of(cls, points: Sequence[Points], classes: Classes) -> GramForm:
        return cls(np.stack([stored_gram(each) for each in points]), classes)

    @property
    def width(self) -> int:
        return 2**15  # A draw is long, so small pages share the work between threads.

    @property
    def work(self) -> float:
        return 5.0 * self.grams.size

    @property
    def noise(self) -> float:
        order = len(self.grams)
        return 1e-12 * math.prod(float(np.mean(abs(gram) ** order)) ** (1 / order) for gram in self.grams)

    def __call__(self, rearrangements: Ints) -> Floats:
        count, means = self.grams.shape[1], self.grams.mean(axis=2)
        orders = np.tile(np.arange(count), (len(rearrangements), len(self.grams) - 1, 1))
        for rows, partners in zip(self.classes.rows, self.classes.partners(rearrangements), strict=True):
            orders[:, :, rows] = rows[partners]
        products = np.empty(len(orders))
        for draw, order in enumerate(orders):
            moved = (gram.take(own, 0).take(own, 1) for gram, own in zip(self.grams[1:], order, strict=True))
            products[draw] = np.vdot(reduce(np.multiply, moved), self.grams[0])
        met = np.take_along_axis(means[None, 1:], orders, axis=2).prod(axis=1) @ means[0]
        return np.asarray(dhsic(products / count**2, met / count, means.mean(axis=1)))


@dataclass(frozen=True)
class LandmarkForm:
    """The squared norm of the difference of the embeddings, projected on landmarks of the product kernel."""

    tables: tuple[Floats, ...]
    """For each class, (meetings, landmarks): the kernel with each landmark, summed over rows that meet."""
    offset: Floats
    mixing: Floats
    classes: Classes
    noise: float

    @classmethod
    def of(
        cls,
        kernels: Sequence[Kernel],
        variables: Sequence[Sample],
        blocks: Blocks,
        rank: int,
    ) -> LandmarkForm:
        order, count = len(variables), len(variables[0])
        if order > _MOST_VARIABLES:
            raise InputError(
                f"On features, a joint test takes at most {_MOST_VARIABLES} variables, not {order}. Join"
                f" some of them as columns of one variable, or use {option('approximation', None)}."
            )
        classes = Classes.of(blocks, order, max(2, int(_MEETINGS ** (1 / order) + 1e-9)))
        maps, gram = joint_landmarks(kernels, variables, rank)
        still = np.setdiff1d(np.arange(count), np.concat([rows.ravel() for rows in classes.rows]))
        *sums, fixed = (_meetings(maps, variables, rows) for rows in (*classes.rows, still[None]))
        means = sum(margins for _, margins in (*sums, fixed)) / count
        tables = tuple(table / count for table, _ in sums)
        offset = fixed[0][0] / count - np.prod(means, axis=0)
        return cls(tables, offset, inverse_root(gram, 1e-7), classes, 1e-13 * float(gram.diagonal().mean()))

    @property
    def width(self) -> int:
        return int(len(self.offset) * self.classes.starts[-1])

    @property
    def work(self) -> float:
        return 3.0 * self.width + self.mixing.size / 10

    def __call__(self, rearrangements: Ints) -> Floats:
        gaps = np.tile(self.offset, (len(rearrangements), 1))
        for table, partners in zip(self.tables, self.classes.partners(rearrangements), strict=True):
            g = partners.shape[2]
            meetings = np.ravel_multi_index(
                (np.arange(g), *partners.swapaxes(0, 1)), (g,) * self.classes.variables
            )
            gaps += table[meetings].sum(axis=1)
        return np.asarray(np.square(gaps @ self.mixing).sum(axis=1))


def joint_landmarks(
    kernels: Sequence[Kernel], variables: Sequence[Sample], rank: int
) -> tuple[list[Nystrom], Floats]:
    """Each variable's part of some landmarks of the product kernel, and their Gram matrix under it."""
    # They are paired at random, so that they say nothing about how the rows are paired.
    rng, maps = np.random.default_rng(0), []
    for kernel, variable in zip(kernels, variables, strict=True):
        own = Nystrom.of(kernel, variable, rank).landmarks
        maps.append(Nystrom(kernel, own.take(rng.permutation(len(own)))))
    return maps, np.prod([each.raw(each.landmarks) for each in maps], axis=0)


def _meetings(maps: Sequence[Nystrom], variables: Sequence[Sample], rows: Ints) -> tuple[Floats, Floats]:
    """(g^variables, landmarks): sums of products for each meeting of blocks; and each variable's own sums."""
    (g, length), order, rank = rows.shape, len(maps), len(maps[0].landmarks)
    half = (order + 1) // 2

    def crossed(left: Floats, right: Floats) -> Floats:
        return (left[:, :, None] * right[:, None]).reshape(rank, -1, left.shape[2])

    def sum_page(cut: slice) -> tuple[Floats, Floats]:
        features = [
            np.ascontiguousarray(each.raw(variable.take(rows[:, cut].ravel())).T).reshape(rank, g, -1)
            for each, variable in zip(maps, variables, strict=True)
        ]
        products = reduce(crossed, features[:half]) @ reduce(crossed, features[half:]).mT
        return products.reshape(rank, -1).T, np.stack([each.sum(axis=(1, 2)) for each in features])

    size, work = max(16, _PAGE_CELLS // (rank * g**half)), length * rank * (g**order / 10 + 20.0 * g * order)
    table, margins = np.zeros((g**order, rank)), np.zeros((order, rank))
    for products, own in over_pages(sum_page, length, size, work, loops=True) if length else ():
        table += products
        margins += own
    return table, margins
