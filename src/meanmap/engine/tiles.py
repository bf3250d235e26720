"""How a Gram matrix is cut into pieces that fit a core's cache."""

from itertools import combinations_with_replacement, pairwise

import numpy as np

from meanmap.primitives.arrays import Ints

SIDE = 512


def stripes(count: int, side: int | None = None) -> list[slice]:
    """Nearly equal runs of at most `side` out of `count` rows."""
    pieces = -(-count // (side or SIDE))
    return [slice(*ends) for ends in pairwise(count * i // max(pieces, 1) for i in range(pieces + 1))]


def triangle(count: int) -> list[tuple[int, int]]:
    """The pairs of stripes on and above the diagonal."""
    return list(combinations_with_replacement(range(count), 2))


def runs_within(edges: Ints, stripe: slice) -> tuple[slice, Ints]:
    """Which of the runs between `edges` a stripe meets, and their edges inside it."""
    first = int(np.searchsorted(edges, stripe.start, side="right")) - 1
    last = int(np.searchsorted(edges, stripe.stop, side="left"))
    return slice(first, last), np.clip(edges[first : last + 1], stripe.start, stripe.stop) - stripe.start
