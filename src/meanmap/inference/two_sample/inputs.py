"""From the arguments of a two-sample test to its pooled rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from meanmap.data.convert import check_rows
from meanmap.data.missing import complete_rows
from meanmap.data.pooling import match_columns, pool, renamed_like
from meanmap.data.roles import unfit_columns
from meanmap.data.sample import FINEST, Name, Sample
from meanmap.errors import InputError, listing
from meanmap.kernels.base import Kernel, check_gaps
from meanmap.kernels.custom import Custom, Precomputed
from meanmap.options import Options
from meanmap.primitives.arrays import Ints, is_tensor
from meanmap.primitives.labels import tally
from meanmap.rows.copies import copies_in_samples, straddling
from meanmap.rows.series import is_series
from meanmap.rows.sizes import HARMFUL, rows_of_even_groups
from meanmap.rows.structure import (
    SERIES_PIECES,
    Structure,
    column_names,
    contiguous_pieces,
    decide_structure,
    dense,
    given_labels,
    label_codes,
    places_within,
)

MOST_SAMPLES = 500
ColumnChoice = Name | Sequence[Name] | None


@dataclass(frozen=True)
class Pooled:
    """The rows of all samples, one after another."""

    table: Sample
    """With the columns that `rows` has, and in an array also those that the kernel skips."""
    rows: Sample
    labels: tuple[str, ...]
    sizes: tuple[int, ...]
    structure: Structure
    notes: tuple[str, ...]

    @cached_property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.sizes), dtype=np.int16), self.sizes)

    def only(self, samples: Sequence[int]) -> Pooled:
        """These samples, with their rows treated as those of all samples are."""
        starts = np.cumsum([0, *self.sizes])
        kept = np.concat([np.arange(starts[i], starts[i + 1]) for i in samples])
        labels, sizes = tuple(self.labels[i] for i in samples), tuple(self.sizes[i] for i in samples)
        table, structure = self.table.take(kept), self.structure.take(kept)
        if structure.kind == "series":
            owners = np.repeat(np.arange(len(sizes)), sizes)
            structure = replace(structure, units=_series_pieces(owners, structure.strata))
        return Pooled(table, table.select(self.rows.names), labels, sizes, structure, ())

    def with_even_groups(self, options: Options) -> Pooled:
        """Without the rows that make the groups, or sets of copies, larger in one sample than in another."""
        units, strata, grouped = self.structure.units, self.structure.strata, self.structure.kind == "groups"
        if units is None or self.structure.kind == "series":
            return self
        # Sets of copies swap with their like, if they have any, as do groups that lie in several strata.
        few_copies = not grouped and len(units) - units.max() < HARMFUL * min(self.sizes)
        if few_copies or (strata is not None and straddling(units, strata).any()):
            return self
        if (kept := rows_of_even_groups(units, self.owners, options.stream("sizes"), strict=grouped)) is None:
            return self
        table, sizes = self.table.take(kept), tuple(tally(self.owners[kept]).tolist())
        note = (
            f"{'Groups' if grouped else 'Sets of copies'} are larger in one sample, which alone would raise"
            f" false alarms. Cutting them to like sizes left out {len(self.rows) - len(kept):,} rows."
        )
        rows, structure = table.select(self.rows.names), self.structure.take(kept)
        return Pooled(table, rows, self.labels, sizes, structure, (*self.notes, note))


def pooled_samples(
    samples: Sequence[Sample],
    kernel: Kernel,
    options: Options,
    *,
    groups: Any = None,
    strata: Any = None,
    columns: ColumnChoice = None,
    exclude: ColumnChoice = None,
) -> Pooled:
    if len(samples) > MOST_SAMPLES:
        raise InputError(f"There are {len(samples):,} samples, and a test takes at most {MOST_SAMPLES}.")
    model = next((sample for sample in samples if sample.named), samples[0])
    samples = [renamed_like(sample, model) if sample.named else sample for sample in samples]
    if not all(sample.named for sample in samples):
        samples = [match_columns(sample, model) for sample in samples]
    for sample in samples:
        check_rows(sample, 2, "a two-sample test")
    labels = [_labels(option, what, samples) for option, what in ((groups, "groups"), (strata, "strata"))]
    spent = column_names(groups, samples) + column_names(strata, samples)
    samples, notes = chosen_columns(samples, kernel, columns, exclude, spent)
    samples, kept, dropped = _without_gaps(samples, kernel, options.nan_policy)
    codes = [
        label_codes(each if each is None or kept is None else each.take(kept), what)
        for each, what in zip(labels, ("groups", "strata"), strict=True)
    ]
    table = pool(_equally_rounded(samples))
    table = table.snapshot() if is_tensor(table.values) else table
    sizes = tuple(map(len, samples))
    pooled = Pooled(
        table, kernel.reads(table), tuple(sample.label for sample in samples), sizes, Structure(), ()
    )
    # Row numbers say nothing about the rows that they stand for.
    numbered = isinstance(kernel, Precomputed)
    structure, decided = decide_structure(
        codes[0],
        codes[1],
        options,
        lambda: not numbered and is_series(pooled.rows, sizes, 4e-4),
        lambda: copies_in_samples(pooled.rows, pooled.owners),
    )
    if structure.kind == "series":
        structure = replace(structure, units=_series_pieces(pooled.owners, structure.strata))
    return replace(pooled, structure=structure, notes=(*notes, *dropped, *decided))


def _equally_rounded(samples: Sequence[Sample]) -> list[Sample]:
    """A column that came in float32 in one sample is so in all, or its last digits would tell them apart."""
    coarse = np.array([sample.resolutions > FINEST for sample in samples])
    rounded = list(samples)
    for i, sample in enumerate(samples):
        finer = [j for j in np.flatnonzero(coarse.any(axis=0) & ~coarse[i]) if j not in sample.levels]
        if finer and isinstance(sample.values, np.ndarray):
            values = sample.values.copy()
            # By fraction and exponent, as the values may lie beyond the range of float32.
            fraction, exponent = np.frexp(values[:, finer])
            values[:, finer] = np.ldexp(fraction.astype(np.float32).astype(float), exponent.clip(max=1023))
            rounded[i] = replace(sample, values=values)
    return rounded


def _labels(option: Any, what: str, samples: Sequence[Sample]) -> Sample | None:
    if names := column_names(option, samples):
        return pool([sample.select(names) for sample in samples])
    return None if option is None else given_labels(option, what, [len(sample) for sample in samples])


def listed(choice: ColumnChoice) -> list[Name]:
    return [] if choice is None else [choice] if isinstance(choice, str | int) else list(choice)


def chosen_columns(
    samples: Sequence[Sample],
    kernel: Kernel,
    columns: ColumnChoice,
    exclude: ColumnChoice,
    spent: Sequence[Name] = (),
) -> tuple[list[Sample], list[str]]:
    """The samples with the columns to compare, and notes on those that were left out unasked."""
    for name in listed(exclude):
        next((sample for sample in samples if name in sample.names), samples[0]).position(name)
    unwanted = {*listed(exclude), *spent}
    samples = [sample.select(listed(columns)) if columns is not None else sample for sample in samples]
    samples = [sample.drop(name for name in sample.names if name in unwanted) for sample in samples]
    picky = isinstance(kernel, Custom | Precomputed) or kernel.reads(samples[0]) is not samples[0]
    samples = [kernel.reads(sample) if sample.named else sample for sample in samples]
    samples = [match_columns(sample, samples[0]) for sample in samples]
    fitted = (
        getattr(kernel, "scaling", None) is not None or hasattr(kernel, "parts") or hasattr(kernel, "columns")
    )
    unfit = {} if columns is not None or picky or fitted else unfit_columns(samples)
    if len(unfit) == samples[0].width:
        reasons = "".join(f" {name!r} is {reason}." for name, reason in list(unfit.items())[:6])
        raise InputError(f"No column is left to compare.{reasons} Name the columns to use with columns=.")
    notes = [
        f"Left out column {listing([name for name in unfit if unfit[name] == reason])}: {reason}."
        for reason in dict.fromkeys(unfit.values())
    ]
    return [sample.drop(unfit) for sample in samples], notes


def _without_gaps(
    samples: list[Sample], kernel: Kernel, policy: str
) -> tuple[list[Sample], Ints | None, list[str]]:
    """The samples, which of their pooled rows those are (None: all), and a note."""
    if policy != "omit":
        for sample in samples:
            check_gaps(kernel, sample, policy)
        return samples, None, []
    complete = [complete_rows([kernel.reads(sample)]) for sample in samples]
    if all(rows is None for rows in complete):
        return samples, None, []
    kept = [
        np.arange(len(sample)) if rows is None else rows
        for sample, rows in zip(samples, complete, strict=True)
    ]
    lost = [
        f"{len(s) - len(rows):,} of {s.label}"
        for s, rows in zip(samples, kept, strict=True)
        if len(rows) < len(s)
    ]
    starts = np.cumsum([0, *map(len, samples)])
    samples = [sample.take(rows) for sample, rows in zip(samples, kept, strict=True)]
    for sample in samples:
        check_rows(
            replace(sample, label=f"{sample.label}, without its incomplete rows,"), 2, "a two-sample test"
        )
    pooled = np.concat([rows + start for rows, start in zip(kept, starts, strict=False)])
    return samples, pooled, [f"Dropped incomplete rows: {', '.join(lost)}."]


def _series_pieces(owners: Ints, strata: Ints | None) -> Ints:
    """Pieces of about one length, of which even the shortest sample has a few."""
    sizes = tally(owners)
    length = max(min(sizes.mean() / SERIES_PIECES, sizes.min() / 3), 1)
    counts = np.maximum(np.round(sizes / length), 1).astype(np.intp)
    return contiguous_pieces(owners, counts) if strata is None else _mixed_pieces(owners, strata, counts)


def _mixed_pieces(owners: Ints, strata: Ints, counts: Ints) -> Ints:
    """Pieces with equally many rows of each stratum, as the strata of one stretch of time are alike.

    Strata too short to have a part in every piece go in batches, which swap only between the samples.
    """
    samples = len(counts)
    parts = strata * samples + owners
    sizes = np.bincount(parts, minlength=(int(strata.max()) + 1) * samples).reshape(-1, samples)
    place, share = places_within(parts), (sizes // counts).min(axis=1)
    pieces = place // np.maximum(share, 1)[strata]
    left_over = np.where(share[strata] > 0, pieces >= counts[owners], place >= sizes.min(axis=1)[strata])
    in_time = np.argsort(np.unique(strata, return_index=True)[1])
    short, batch = in_time[share[in_time] == 0], np.zeros(len(share), np.intp)
    batch[short] = counts.max() + np.arange(len(short)) * SERIES_PIECES // max(len(short), 1)
    pieces = np.where(share[strata] > 0, pieces, batch[strata])
    return dense(np.where(left_over, -1, pieces) * samples + owners)
