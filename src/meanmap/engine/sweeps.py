"""The engine's sums for kernels with a corner on a line, by sorting and sweeping."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from meanmap.engine.costs import COMPILED_WORK
from meanmap.engine.lowrank import Centred, chunks
from meanmap.engine.threads import run
from meanmap.kernels.shortcuts import Semiseparable
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.loops import sweep


def sweep_work(form: Semiseparable, columns: int = 1) -> float:
    """The work of sorting and of sweeping with so many columns of weights. A sweep is always compiled."""
    return COMPILED_WORK + len(form.positions) * (200 + 2 * columns * len(form.polynomial))


def pair_work(form: Semiseparable) -> float:
    return COMPILED_WORK + len(form.positions) * 150 * math.log2(len(form.positions))


class Sorted:
    """A semiseparable kernel with its rows in order."""

    def __init__(self, form: Semiseparable, order: Ints | None = None) -> None:
        self.form = form
        self.order = np.argsort(form.positions) if order is None else order
        self.positions = form.positions[self.order].astype(np.float64, copy=False)

    @cached_property
    def steps(self) -> tuple[Floats, Floats]:
        """The distance from each row to the one before, and the share of the kernel that it takes off."""
        gaps = abs(np.diff(self.positions, prepend=self.positions[0]))
        return gaps, -np.expm1(-self.form.rate * gaps)

    def earlier(self, weights: Callable[[Ints], Floats], width: int) -> Iterator[tuple[Ints, Floats, Floats]]:
        """For each chunk, its rows, their `weights`, and Σ k(row, other)·weights[other] over earlier rows."""
        gaps, losses = self.steps
        state = np.zeros((len(self.form.polynomial), width))
        for cut in chunks(len(gaps), width):
            rows = self.order[cut]
            own = weights(rows)
            sums = np.zeros(own.shape)
            sweep(gaps[cut], losses[cut], self.form.polynomial, own, state, np.arange(len(own)), sums)
            yield rows, own, sums

    def apply(self, weights: Floats) -> Floats:
        """K @ `weights`, for a matrix of weights."""
        product = self.form.polynomial[0] * weights
        for direction in (self, Sorted(self.form, self.order[::-1])):
            for rows, _, sums in direction.earlier(weights.__getitem__, weights.shape[1]):
                product[rows] += sums
        return product

    def margins(self) -> tuple[Floats, Floats, float]:
        """The row sums, the diagonal and the squared norm."""
        ones, own = np.ones((len(self.order), 1)), self.form.polynomial[0]
        below = Sorted(self.form.squared(), self.order).earlier(ones.__getitem__, 1)
        squares = 2 * sum(float(sums.sum()) for _, _, sums in below) + len(ones) * own**2
        return self.apply(ones)[:, 0], own * ones[:, 0], squares


def sweep_bins(form: Semiseparable, edges: Ints, weights: Floats | None) -> Floats:
    """The sums of the kernel between bins, over pairs of different rows."""
    line, count = Sorted(form), len(edges) - 1
    bins, (gaps, losses) = np.repeat(np.arange(count), np.diff(edges))[line.order], line.steps
    scales = np.ones(len(bins)) if weights is None else weights[line.order].astype(np.float64)
    state, sums = np.zeros((len(form.polynomial), count)), np.zeros((count, count))
    for cut in chunks(len(bins), count):
        members = np.zeros((cut.stop - cut.start, count))
        members[np.arange(len(members)), bins[cut]] = scales[cut]
        sweep(gaps[cut], losses[cut], form.polynomial, members, state, bins[cut], sums, scales[cut])
    return sums + sums.T


def product_with_factor(line: Sorted, other: Centred) -> float:
    """⟨K, L⟩ over pairs of different rows."""
    return 2 * sum(
        float(np.vdot(own @ other.core, sums)) for _, own, sums in line.earlier(other, len(other.core))
    )


def product_of_sorted(k: Sorted, l: Sorted) -> float:
    """⟨K, L⟩ over pairs of different rows, in n log n steps.

    Halve K's order again and again, so that each pair is parted by exactly one cut. Across a cut K is a
    short sum of products f(a)·g(b), and so one sweep along L's order sums all the pairs that it parts.
    """
    count, polynomial = len(k.order), k.form.polynomial
    terms, ranks = len(polynomial), np.arange(count)
    k_rank = np.empty(count, np.intp)
    k_rank[k.order] = ranks
    k_rank = k_rank[l.order]
    # polynomial(a + b) = Σ binomial[p, q]·a^p·b^q
    binomial = np.array(
        [
            [math.comb(p + q, p) * polynomial[p + q] if p + q < terms else 0 for q in range(terms)]
            for p in range(terms)
        ]
    )
    across = np.kron([[0, 1], [1, 0]], binomial)
    horizon = 150 / k.form.rate if k.form.rate else np.inf  # further out, products would be subnormal

    def parted_at(level: int) -> float:
        piece = k_rank >> (level + 1)
        along = np.sort(piece * count + ranks) - (ranks >> (level + 1)) * count
        state, total = np.zeros((len(l.form.polynomial), 2 * terms)), 0.0
        for cut in chunks(count, 8 * terms):
            rank, place = k_rank[along[cut]], l.positions[along[cut]]
            middle = np.minimum((rank >> level | 1) << level, count - 1)
            reach = np.minimum(abs(k.positions[rank] - k.positions[middle]), horizon)
            weights, term = np.empty((len(rank), 2 * terms)), np.exp(-k.form.rate * reach)
            upper = (rank >> level & 1).astype(np.float64)
            for p in range(terms):
                weights[:, terms + p] = term * upper
                weights[:, p] = term - weights[:, terms + p]
                term = term * reach
            gaps = abs(np.diff(place, prepend=l.positions[along[cut.start - 1]]))
            losses = -np.expm1(-l.form.rate * gaps)
            losses[-cut.start % (2 << level) :: 2 << level] = 1  # nothing passes from one piece to the next
            sums = np.zeros(weights.shape)
            sweep(gaps, losses, l.form.polynomial, weights, state, ranks[: len(rank)], sums)
            total += float(np.vdot(across, weights.T @ sums))
        return total

    return 2 * sum(run(parted_at, range((count - 1).bit_length()), pair_work(k.form)))
