"""Changes in shares: of categories, of new categories and of missing values.

Each is the largest shift, in standard deviations, that any numbering of the levels would show. That is
D/√(1 − D²/4), where D² = Σ (p − q)²/((p + q)/2).
"""

import math
from collections.abc import Iterator

import numpy as np

from meanmap.data.sample import Name, Sample
from meanmap.inference.gate.checks import Bounds, Check, least_error, length_bounds, unseen_change
from meanmap.inference.gate.lots import Lots, Page, means_and_errors
from meanmap.kernels.delta import comparable
from meanmap.primitives.arrays import Floats, Ints

_TABLE_CELLS = 2**21
_RARE_ROWS = 10


def level_codes(rows: Sample) -> dict[int, Ints]:
    """For each column of categories, a code for each level, which equal ones share, and then for a gap."""
    codes: dict[int, Ints] = {}
    for j, levels in rows.levels.items():
        places = np.arange(len(levels), dtype=float)[:, None]
        every = Sample(places, (rows.names[j],), levels={0: levels}, kinds={0: rows.kind(j)})
        codes[j] = np.append(comparable(every).host[:, 0], len(levels)).astype(np.intp)
    return codes


def coded(values: Floats, codes: Ints) -> Ints:
    return codes[np.nan_to_num(values, nan=-1).astype(np.intp)]


def level_counts(lots: Lots, codes: dict[int, Ints]) -> dict[int, Ints]:
    """For each column, (samples, levels and then gaps, lots). Very many levels get fewer, larger lots."""
    widths = {j: min(lots.count, max(8, _TABLE_CELLS // len(own))) for j, own in codes.items()}
    tables: dict[int, Ints] = {j: np.zeros((2, len(own), widths[j]), np.int64) for j, own in codes.items()}

    def cells(page: Page) -> dict[int, Ints]:
        count = len(page.edges) - 1
        lot = np.repeat(np.arange(count), np.diff(page.edges))
        return {
            j: coded(page.columns[j], own) * widths[j] + lot * widths[j] // count for j, own in codes.items()
        }

    for owner, found in lots.map(cells, 10 * len(codes)) if codes else ():
        for j, places in found.items():
            np.add.at(tables[j][owner].reshape(-1), places, 1)
    return tables


def category_checks(
    name: Name, levels: np.typing.NDArray[np.object_], table: Ints, risk: float
) -> Iterator[Check]:
    counts, gaps = table[:, :-1], table[:, -1]
    present, totals = counts.sum(axis=1), counts.sum(axis=2)
    yield from missing_check(name, present, present + gaps, risk)
    if not totals.any(axis=1).all():
        return
    shares = totals / totals.sum(axis=1, keepdims=True)
    moved = int(np.argmax((shares[1] - shares[0]) ** 2 / np.maximum(shares.sum(axis=0), 1e-300)))
    before, after = shares[:, moved].tolist()
    bounds = share_bounds(counts[:, totals.any(axis=0)], risk)
    yield Check((name,), "shares", *bounds, (before, after), levels[moved])
    if (once := (totals == 1).sum(axis=1) / totals.sum(axis=1))[0] > 0.5:
        # Whatever took their place would look just the same.
        yield Check((name,), "unique values", 0.0, 0.0, math.inf, (float(once[0]), float(once[1])))
    # A lot of the reference has categories that its other lots lack, too. Only an excess over that is news.
    lonely, new = np.count_nonzero(counts[0], axis=1) == 1, totals[0] == 0
    strangers = np.stack([counts[0, lonely].sum(axis=0), counts[1, new].sum(axis=0)])
    before, after = (strangers.sum(axis=1) / present.sum(axis=1)).tolist()
    if after > before:
        bounds = share_bounds(np.stack([strangers, present - strangers], axis=1), risk)
        yield Check((name,), "new categories", *bounds, (before, after), levels[np.argmax(totals[1] * new)])


def missing_check(name: Name, present: Floats | Ints, rows: Floats | Ints, risk: float) -> Iterator[Check]:
    """`present` and `rows` are (samples, lots). A column with no gaps has no check."""
    gaps = rows - present
    if gaps.any():
        before, after = (gaps.sum(axis=1) / rows.sum(axis=1)).tolist()
        yield Check(
            (name,), "missing values", *share_bounds(np.stack([gaps, present], axis=1), risk), (before, after)
        )


def share_bounds(counts: Floats | Ints, fail_risk: float) -> Bounds:
    """`counts` is (samples, levels, lots)."""
    sizes = counts.sum(axis=(1, 2))
    shares, errors = means_and_errors(counts.astype(np.float64), counts.sum(axis=1, keepdims=True) * 1.0)
    # Dividing by the noisy shares of many rare levels would add a bias that no correction removes.
    rare = min(_RARE_ROWS, counts.shape[1] / 10) / sizes.min()
    scale = np.maximum(shares.mean(axis=0), rare) ** -0.5
    gap, errors = (shares[1] - shares[0]) * scale, (errors[1] - errors[0]) * scale[:, None]
    change, low, high = (
        length / math.sqrt(max(1 - length**2 / 4, 1 / sizes.sum()))
        for length in length_bounds(gap, errors, float(least_error(sizes)), fail_risk)
    )
    return Bounds(change, low, max(high, float(unseen_change(sizes))))
