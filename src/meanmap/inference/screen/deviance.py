"""How rare a sum over a table of counts is, when the table's margins are fixed.

The χ² law takes the sum to be normal. A few rows in a rare cell make it far from that, and the tail too small
by any factor. The true exponent of the tail is the least Kullback-Leibler divergence, from independence, of
a table with these margins and this sum.
"""

import numpy as np

from meanmap.primitives.arrays import Floats

_ROUNDS = 24
_LONGEST_STEP = 2.5
"""No cell grows by more than so many powers of e in one round."""


def deviance(counts: Floats, scores: Floats) -> Floats:
    """Twice that exponent for the sum of `counts` times `scores`, each (tables, cells, cells).

    The scores have mean 0 in each row and column. Every round gives a lower bound, so stopping is safe.
    """
    rows, columns = counts.sum(axis=2), counts.sum(axis=1)
    total = np.einsum("cab,cab->c", counts, scores) - _continuity(counts, scores)
    tilted = rows[:, :, None] * (columns / columns.sum(axis=1, keepdims=True))[:, None]
    best = np.zeros(len(counts))
    open_, exponent, total = np.arange(len(counts)), best.copy(), total.clip(0)
    for _ in range(_ROUNDS):
        weighted = tilted * scores
        down, across = weighted.sum(axis=2), weighted.sum(axis=1)
        lacking = total - down.sum(axis=1)
        # Newton's step, for the part of the scores that refitting the margins will not undo.
        row_means = down / np.maximum(rows, 1e-300)
        across -= np.einsum("cab,ca->cb", tilted, row_means)
        own = scores - row_means[:, :, None] - (across / np.maximum(columns, 1e-300))[:, None]
        variance = np.einsum("cab,cab,cab->c", tilted, own, own)
        reach = (abs(own) * (tilted > 0)).max(axis=(1, 2))
        step = lacking / np.maximum(np.maximum(variance, abs(lacking) * reach / _LONGEST_STEP), 1e-300)
        tilted = tilted * np.exp((step[:, None, None] * scores).clip(-600, 600))
        exponent = exponent + step * total
        for axis, margin in ((2, rows), (1, columns)) * 2:
            factor = np.where(margin > 0, margin / np.maximum(tilted.sum(axis=axis), 1e-300), 1.0)
            tilted *= np.expand_dims(factor, axis)
            exponent += np.einsum("ca,ca->c", margin, np.log(factor))
        best[open_] = np.maximum(best[open_], exponent)
        going = step * lacking > 0.01 + 0.003 * exponent
        if not going.any():
            break
        open_, exponent, total, tilted, scores, rows, columns = (
            each[going] for each in (open_, exponent, total, tilted, scores, rows, columns)
        )
    return 2 * best


def _continuity(counts: Floats, scores: Floats) -> Floats:
    """Counts move in whole steps, so the sum is discounted by up to half a swap of its most telling row.

    For two by two cells that is Yates's correction. It fades where either side has no large cell.
    """
    rows, columns, each = counts.sum(axis=2), counts.sum(axis=1), np.arange(len(counts))
    coarse = np.minimum(np.minimum(rows.max(axis=1), columns.max(axis=1)) / rows.sum(axis=1), 0.5)
    a, b = np.divmod((scores * (counts > 0)).reshape(len(counts), -1).argmax(axis=1), counts.shape[2])
    swaps = (scores - scores[each, a][:, None] - scores[each, :, b][:, :, None]) * (counts > 0)
    top = scores[each, a, b]
    return np.asarray(coarse * np.maximum(top, 2 * coarse * (top + swaps.max(axis=(1, 2)))))
