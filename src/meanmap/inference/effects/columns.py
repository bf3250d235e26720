"""Every check of every column, from one pass over the rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from meanmap.data.pooling import pool
from meanmap.data.sample import Name, Sample
from meanmap.inference.effects.bins import BINS, BinnedRows, Page
from meanmap.inference.effects.categories import (
    Levels,
    commonest_check,
    level_checks,
    new_levels,
)
from meanmap.inference.effects.checks import RISK, Check
from meanmap.inference.effects.numbers import Numbers, NumberSums, number_checks, number_sums
from meanmap.inference.effects.recurring import FewValues, ManyCodes
from meanmap.inference.effects.scale import Scale
from meanmap.inference.effects.shares import RARE_SPREAD, measure_shares
from meanmap.primitives.arrays import Floats, Ints

Coder = Levels | FewValues | ManyCodes

_TABLE_CELLS = 2**21
_FULL_PRESENCE = 2 / 3
"""A column with values in fewer of the rows counts for the rows that it concerns."""
_FEW_VALUES, _MOST_OF_FEW = 30, 2.0
"""Fewer values have no range or spread to speak of, so their change counts as so many spreads at most."""
_NEARLY_ALL = 0.99
_EVIDENT = 0.8
"""An estimate so near to its upper bound is about 7 standard errors from 0."""
_BEYOND_MEMORY = 5
"""No wandering series strays so many times its range from it."""


def column_changes(reference: Sample, new: Sample, weights: Floats | None = None) -> dict[Name, Check]:
    """The largest change of each column, in spreads of `reference`. The bounds are for independent rows.

    The samples have the same columns. `weights` has one number for each row of the first, then of the second.

    >>> from meanmap.data.convert import as_sample
    >>> x = np.random.default_rng(0).normal(50, 10, 2000)
    >>> check = column_changes(as_sample(x), as_sample(x + 5))[0]
    >>> check.aspect, round(check.change, 1)
    ('centre', 0.5)
    """
    rng, sizes = np.random.default_rng(0), (len(reference), len(new))
    bins = np.concat([rng.permutation(size) % min(BINS, *sizes) for size in sizes])
    rows = pool([reference, new])
    kind = "independent" if weights is None else "weighted"
    checks = Columns.of(BinnedRows(rows, sizes, bins, kind, weights)).checks(RISK)
    largest = {name: Check((name,), "shape", 0.0, 0.0, 0.0) for name in rows.names}
    return largest | {check.columns[0]: check for check in sorted(checks, key=lambda check: check.change)}


@dataclass(frozen=True)
class Columns:
    """The sums of each column over each bin."""

    binned: BinnedRows
    numbers: Numbers
    coders: Mapping[int, Coder]
    tables: Mapping[int, Floats]
    """For each coder, (samples, levels and then gaps, bins). Very many levels get fewer, larger bins."""
    reference_worth: Floats | None = None
    """For each numeric column of a series, the independent rows that the reference is worth."""

    @classmethod
    def of(cls, binned: BinnedRows) -> Columns:
        scale, rows = Scale.of(binned), binned.rows
        coders: dict[int, Coder] = {j: Levels.of(rows, j) for j in rows.levels}
        coders |= scale.recurring
        lengths = {j: len(coder.levels) + 1 for j, coder in coders.items()}
        widths = {j: min(binned.count, max(8, _TABLE_CELLS // length)) for j, length in lengths.items()}
        tables = {j: np.zeros((2, lengths[j], widths[j])) for j in coders}
        sums: list[Floats] = []
        step = partial(_page_sums, scale, coders, widths, binned.count)
        for owner, (parts, cells, weights) in binned.map(step, 40 * rows.width):
            sums = sums or [np.zeros((2, *part.shape)) for part in parts]
            for total, part in zip(sums, parts, strict=True):
                total[owner] += part
            for j, places in cells.items():
                np.add.at(tables[j][owner].reshape(-1), places, 1.0 if weights is None else weights)
        return cls(binned, Numbers.of(scale, NumberSums(*sums)), coders, tables)

    def with_fewer_bins(self, count: int) -> Columns:
        """Each of `count` bins holds a run of the present ones."""

        def joined(sums: Floats) -> Floats:
            bins = sums.shape[-1]
            return sums if bins <= count else sums @ np.eye(count)[np.arange(bins) * count // bins]

        if count >= self.binned.count:
            return self
        counts, places, far, moments = self.numbers.sums
        sums = NumberSums(joined(counts), joined(places), joined(far), moments)
        tables = {j: joined(table) for j, table in self.tables.items()}
        binned = replace(self.binned, bins=self.binned.bins.astype(np.intp) * count // self.binned.count)
        return Columns(binned, Numbers.of(self.numbers.scale, sums), self.coders, tables)

    def checks(self, fail_risk: float, count: int | None = None) -> list[Check]:
        """The chance that a lower bound misses is `fail_risk` among `count` checks, by default all."""
        rows = self.binned.rows
        risk = fail_risk / (count or 2 * rows.width + len(self.coders) + np.count_nonzero(rows.gaps))
        far, unseen = self._far_checks(risk)
        checks = [*map(_eased, self._missing_checks(risk)), *far]
        for k, check in number_checks(self.numbers, self.binned, risk).items():
            if self._flags[k]:
                continue
            (check,) = self._by_presence([check], self.numbers.present[:, k].sum(axis=1))
            checks.append(check if check.high >= unseen else replace(check, high=unseen))
        for j in self.coders:
            checks += self._coded_checks(j, risk, unseen)
        return checks

    @cached_property
    def _flags(self) -> NDArray[np.bool_]:
        """Which numeric columns hold 0 and 1 alone, so that one share says all."""
        scale, (low, high) = self.numbers.scale, self.binned.rows.extremes
        coded = [
            j
            for j, own in scale.recurring.items()
            if isinstance(own, FewValues) and own.levels == [0, 1, None] and own.are_codes
        ]
        return np.isin(scale.positions, [j for j in coded if (low[j], high[j]) == (0, 1)])

    def _missing_checks(self, risk: float) -> Iterator[Check]:
        binned, names = self.binned, self.binned.rows.names
        gaps = self.numbers.sums.counts[:, :, -1]
        if len(gappy := np.flatnonzero(gaps.any(axis=(0, 2)))):
            free = np.full(len(gappy), np.inf)
            found = measure_shares(gaps[:, gappy], binned.totals[:, None], binned.kind, risk, free)
            for k, j in enumerate(self.numbers.scale.positions[gappy]):
                yield found.check(k, names[j], "missing values")
        for j in (j for j in binned.rows.levels if self.tables[j][:, -1].any()):
            table, free = self.tables[j], np.full(1, np.inf)
            found = measure_shares(table[:, -1:], table.sum(axis=1, keepdims=True), binned.kind, risk, free)
            yield found.check(0, names[j], "missing values")

    def _far_checks(self, risk: float) -> tuple[list[Check], float]:
        """The checks of values outside the fences, and the size of a fault that no row at all may show."""
        binned, scale, far = self.binned, self.numbers.scale, self.numbers.sums.far
        valued = self.numbers.present[0].sum(axis=1) >= np.minimum(_FEW_VALUES, binned.totals[0].sum() / 2)
        seen = np.flatnonzero(far.any(axis=(0, 2)) & valued & ~self._flags)
        ends, fences = binned.extremes[1][:, scale.positions[seen]], scale.fences[:, seen]
        beyond = (ends - fences) * [[-1], [1]]
        remote = beyond.max(axis=0) / _BEYOND_MEMORY > fences[1] - fences[0]
        worth = np.full(len(seen) + 1, np.inf)
        if self.reference_worth is not None:
            worth[:-1] = np.where(remote, np.inf, self.reference_worth[seen])
        events = np.concat([far[:, seen], np.zeros((2, 1, binned.count))], axis=1)
        found = measure_shares(events, binned.totals[:, None], binned.kind, risk, worth)
        checks = []
        for k, j in enumerate(scale.positions[seen]):
            side = int(beyond[1, k] > beyond[0, k])
            example = float(ends[side, k]) if beyond[side, k] > 0 else None
            coder = scale.recurring.get(j)
            # The rare ends of a few codes are already bounded as shares.
            check = found.check(k, binned.rows.names[j], "far values", example)
            if found.evident[k] or not (isinstance(coder, FewValues) and coder.are_codes):
                checks.append(check)
        return checks, float(found.high[-1])

    def _coded_checks(self, j: int, risk: float, unseen: float) -> list[Check]:
        coder, table, kind = self.coders[j], self.tables[j], self.binned.kind
        name, levels, counts = self.binned.rows.names[j], coder.levels, table[:, :-1]
        present = counts.sum(axis=(1, 2))
        if not present.all():
            return []
        if isinstance(coder, FewValues) and not coder.are_codes:
            return self._by_presence(commonest_check(name, levels, counts, kind, risk), present)
        checks = self._by_presence(level_checks(name, levels, counts, kind, risk), present)
        if isinstance(coder, ManyCodes):
            # They are already bounded as numbers, so this second reading counts once it shows a change.
            checks = [check for check in checks if check.low > 0 or check.change > _EVIDENT * check.high]
        unknown, example = new_levels(counts)
        before, after = unknown.sum(axis=1) / table.sum(axis=(1, 2))
        if after > before:
            found = measure_shares(unknown[:, None], table.sum(axis=1, keepdims=True), kind, risk)
            # The tail of a count always brings new values, so they count only once they are surely more.
            check = found.check(0, name, "new categories", levels[example])
            if isinstance(coder, Levels) or found.evident[0]:
                checks.append(check)
        elif isinstance(coder, Levels):
            first = (
                checks.pop(0) if checks else Check((name,), "shares", 0.0, 0.0, 0.0, (1.0, 1.0), levels[0])
            )
            checks.insert(0, replace(first, high=max(first.high, unseen)))
        return checks

    def _by_presence(self, checks: Iterable[Check], present: Floats) -> list[Check]:
        """The checks of a column's values, scaled by the root of the share of rows that have one."""
        share = float((present / self.binned.totals.sum(axis=1)).max())
        if share >= _FULL_PRESENCE:
            return list(checks)
        weight = (share / _FULL_PRESENCE) ** 0.5
        most = _MOST_OF_FEW if present.min() < _FEW_VALUES else np.inf
        return [_scaled(check, weight, most) for check in checks]


def _scaled(check: Check, weight: float, most: float = np.inf) -> Check:
    change, low, high = (weight * min(size, most) for size in (check.change, check.low, check.high))
    return replace(check, change=change, low=low, high=high)


def _eased(missing: Check) -> Check:
    """A column that is nearly always missing is no rare flag, so it keeps its standard deviation."""
    assert missing.values is not None
    return _scaled(missing, RARE_SPREAD) if missing.values[0] > _NEARLY_ALL else missing


def _page_sums(
    scale: Scale, coders: Mapping[int, Coder], widths: Mapping[int, int], bins: int, page: Page
) -> tuple[NumberSums, dict[int, Ints], Floats | None]:
    """The sums of the numbers, and each row's cell in each table, with the rows' weights."""
    cells: dict[int, Ints] = {}
    for j, coder in coders.items():
        own = page.bins if widths[j] == bins else page.bins.astype(np.intp) * widths[j] // bins
        cells[j] = coder(np.ascontiguousarray(page.columns[j])) * widths[j] + own
    return number_sums(scale, bins, page), cells, page.weights
