"""A few rows that stand for all, by kernel herding or Stein thinning."""

from collections.abc import Callable
from typing import Any

import numpy as np

from meanmap.data.convert import as_sample
from meanmap.data.sample import Sample
from meanmap.data.summaries import evenly
from meanmap.engine.features import inverse_root
from meanmap.engine.pages import over_items
from meanmap.engine.sums import apply_gram
from meanmap.engine.threads import using_workers
from meanmap.errors import InputError, check_count
from meanmap.inference.models.stein_kernel import Scored
from meanmap.inference.two_sample.inputs import ColumnChoice, chosen_columns
from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Points
from meanmap.kernels.custom import KernelLike, kernels_for
from meanmap.primitives.arrays import Array, Floats, Ints
from meanmap.primitives.loops import decay, root

_MOST_AT_ONCE = 1024
"""Choosing takes time in the square of the rows chosen, so more come from separate parts of the sample."""
_CANDIDATES, _LEAST_CANDIDATES = 16, 4096
"""For each row to choose, and in all. More candidates hardly lower the MMD."""
_STEIN_CANDIDATES = 64
"""More, as much of a chain may lie far from the model."""
_EMBEDDED_ROWS, _LANDMARKS = 16_384, 256


class _Cornered(Automatic):
    """A smooth kernel matches a few moments and then lets rows clump. The corner spreads them out."""

    sharp = True

    def profile(self, squared: Array) -> Array:
        return 0.25 * decay(root(squared.copy())) + decay(squared, 0.5)


def thin(
    x: Any,
    n: int,
    kernel: KernelLike | None = None,
    score: Any = None,
    *,
    columns: ColumnChoice = None,
    exclude: ColumnChoice = None,
    workers: int = -1,
) -> Ints:
    """The positions, in rising order, of `n` different rows of `x` that stand for all of them.

    Rows are chosen one by one to lower the MMD between those chosen and all of `x` (herding). Each is then
    swapped for a better one, if there is any. `kernel` is any kernel. The default takes any table: it is the
    automatic kernel plus a quarter of a Laplace kernel on the same distances. `columns` and `exclude` choose
    the columns, and by default identifiers and dates are left out.

    With a `score`, as for `ksd2`, the rows stand for the model instead, and lower the Stein discrepancy. That
    passes over the burn-in of a chain. Nothing is random, and `workers` counts threads.

    >>> from meanmap.kernels import Gaussian
    >>> thin([0.0, 1.0, 2.0, 10.0, 11.0, 12.0], 2, Gaussian(2.0)).tolist()
    [1, 4]
    """
    check_count("n", n)
    with using_workers(workers):
        if score is None:
            (chosen,) = kernels_for(_Cornered() if kernel is None else kernel, 1)
            rows = chosen.checked(chosen_columns([as_sample(x)], chosen, columns, exclude)[0]).on_host()
            return _in_parts(_herded, chosen.adapt(rows).points(rows), rows, n)
        if columns is not None or exclude is not None:
            raise InputError("A score speaks of all the columns of x, so none can be chosen or left out.")
        scored = Scored.of(x, score, kernel).on_host()
        return _in_parts(_stein_thinned, scored.points(), scored.rows, n)


def _in_parts(choose: Callable[[Points, int], Ints], points: Points, rows: Sample, n: int) -> Ints:
    if n > len(rows):
        raise InputError(f"n is {n:,}, but {rows.label} has only {len(rows):,} rows to choose from.")
    if n == len(rows):
        return np.arange(n)
    # Dealt out in the order of their content, the parts are alike, and so is any even choice from one.
    order, count = rows.content_order, -(-n // _MOST_AT_ONCE)

    def from_part(part: int) -> Ints:
        members = order[part::count]
        return members[choose(points[members], len(range(part, n, count)))]

    work = n * len(rows) / count * points.cost
    return np.sort(np.concat(list(over_items(from_part, range(count), work))))


def _stein_thinned(points: Points, n: int) -> Ints:
    """The model's mean embedding is 0."""
    places = evenly(len(points), max(_STEIN_CANDIDATES * n, _LEAST_CANDIDATES))
    return places[_greedy(points[places], np.zeros(len(places)), n)]


def _herded(points: Points, n: int) -> Ints:
    places = evenly(len(points), max(_CANDIDATES * n, _LEAST_CANDIDATES))
    candidates = points if len(places) == len(points) else points[places]
    return places[_greedy(candidates, _mean_embedding(points, candidates), n)]


def _mean_embedding(points: Points, at: Points) -> Floats:
    """Exact for a modest sample. For a large one, some of its rows, corrected to be exact at landmarks."""
    uniform = np.full(len(points), 1 / len(points))
    if len(points) <= _EMBEDDED_ROWS:
        return apply_gram(at, points, uniform)
    some = points[evenly(len(points), _EMBEDDED_ROWS)]
    landmarks, shares = at[evenly(len(at), _LANDMARKS)], np.full(len(some), 1 / len(some))
    missed = apply_gram(landmarks, points, uniform) - apply_gram(landmarks, some, shares)
    whitening = inverse_root(landmarks.gram(landmarks))
    return apply_gram(at, some, shares) + apply_gram(at, landmarks, whitening @ (missed @ whitening))


def _greedy(points: Points, embedding: Floats, n: int) -> Ints:
    """Lower ‖the mean of k(·, chosen rows) − a target‖², given the target's value at each row."""

    def row(i: int) -> Floats:
        return np.asarray(points[i : i + 1].gram(points)[0])

    # Half of what each row would add to the sum of the kernel over all pairs of chosen rows.
    crowding = points.diagonal() / 2
    chosen, taken = np.empty(n, np.intp), np.zeros(len(points))

    def best_of(count: int) -> int:
        return int(np.argmin(crowding - count * embedding + taken))

    for step in range(n):
        chosen[step] = best = best_of(step + 1)
        taken[best] = np.inf
        crowding += row(best)
    for step, old in enumerate(chosen.tolist()):
        released, taken[old] = row(old), 0.0
        crowding -= released
        chosen[step] = best = best_of(n)
        taken[best] = np.inf
        crowding += released if best == old else row(best)
    return chosen
