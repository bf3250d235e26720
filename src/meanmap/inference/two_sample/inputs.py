"""From the arguments of a two-sample test to its pooled rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from meanmap.data.convert import check_rows
from meanmap.data.missing import complete_rows
from meanmap.data.pooling import match_columns, pool, renamed_like
from meanmap.data.roles import unfit_columns
from meanmap.data.sample import FINEST, Name, Sample
from meanmap.engine.weights import effective_size, mean_one, weights_of_samples
from meanmap.errors import InputError, listing, remedy
from meanmap.inference.where.compared import Origin
from meanmap.kernels.base import Kernel, check_gaps
from meanmap.kernels.custom import Custom, Precomputed
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints, is_tensor
from meanmap.rows.decision import RowFacts, decide, left_out_columns
from meanmap.rows.labels import column_names, given_labels
from meanmap.rows.structure import Structure

MOST_SAMPLES = 500
_UNEVEN = 0.5
"""Weights that leave less than this share of the rows' worth get a note."""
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
    origins: tuple[Origin, ...]

    @cached_property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self.sizes), dtype=np.int16), self.sizes)

    def only(self, samples: Sequence[int]) -> Pooled:
        """These samples, with their rows treated as those of all samples are."""
        starts = np.cumsum([0, *self.sizes])
        kept = np.concat([np.arange(starts[i], starts[i + 1]) for i in samples])
        labels, sizes = tuple(self.labels[i] for i in samples), tuple(self.sizes[i] for i in samples)
        table, structure = self.table.take(kept), self.structure.take(kept)
        origins = tuple(self.origins[i] for i in samples)
        return Pooled(table, table.select(self.rows.names), labels, sizes, structure, (), origins)


def pooled_samples(
    samples: Sequence[Sample],
    kernel: Kernel,
    options: Options,
    *,
    groups: Any = None,
    strata: Any = None,
    time: Any = None,
    weights: Any = None,
    columns: ColumnChoice = None,
    exclude: ColumnChoice = None,
    roles: Mapping[Name, str] | None = None,
) -> Pooled:
    """`roles` are those of the columns to leave out, if the caller has judged them."""
    if len(samples) > MOST_SAMPLES:
        raise InputError(f"There are {len(samples):,} samples, and a test takes at most {MOST_SAMPLES}.")
    model = next((sample for sample in samples if sample.named), samples[0])
    samples = [renamed_like(sample, model) if sample.named else sample for sample in samples]
    if not all(sample.named for sample in samples):
        samples = [match_columns(sample, model) for sample in samples]
    for sample in samples:
        check_rows(sample, 2, "a two-sample test")
    masses: list[Floats] | None = None
    whole = samples
    if weights is not None:
        samples, masses = weights_of_samples(weights, samples)
    said = {"groups": groups, "strata": strata, "time": time}
    labels = {what: _labels(choice, what, samples) for what, choice in said.items()}
    spent = [name for choice in said.values() for name in column_names(choice, samples)]
    chosen, notes = chosen_columns(samples, kernel, columns, exclude, spent, roles)
    left_out = left_out_columns(samples, [*chosen[0].names, *spent], roles)
    used, dropped = _used_rows(chosen, kernel, options.nan_policy, masses)
    origins = tuple(map(_origin, whole, chosen, used))
    if any(rows is not None for rows in used):
        every = [np.arange(len(s)) if rows is None else rows for s, rows in zip(chosen, used, strict=True)]
        kept = np.concat([*map(np.add, every, np.cumsum([0, *map(len, chosen)]))])
        chosen = [sample.take(rows) for sample, rows in zip(chosen, every, strict=True)]
        masses = masses and [own[rows] for own, rows in zip(masses, every, strict=True)]
        labels = {what: each and each.take(kept) for what, each in labels.items()}
        left_out = [(role, column.take(kept)) for role, column in left_out]
    table = pool(_equally_rounded(chosen))
    table = table.snapshot() if is_tensor(table.values) else table
    rows, sizes = kernel.reads(table), tuple(map(len, chosen))
    facts = RowFacts(
        groups=labels["groups"],
        strata=labels["strata"],
        time=labels["time"],
        weights=np.concat([*map(mean_one, masses)]) if masses and any(map(np.ptp, masses)) else None,
        left_out=left_out,
        opaque=isinstance(kernel, Precomputed),
    )
    structure, decided = decide([rows], sizes, facts, options)
    notes += [*table.notes, *dropped, *_weight_notes(chosen, masses), *decided]
    return Pooled(table, rows, tuple(each.label for each in chosen), sizes, structure, tuple(notes), origins)


def _origin(given: Sample, compared: Sample, used: Ints | None) -> Origin:
    aside = (
        [name for name in given.names if name not in set(compared.names)]
        if given.width > compared.width
        else []
    )
    return Origin(len(given), used, given.select(aside) if aside else None)


def _weight_notes(samples: Sequence[Sample], weights: Sequence[Floats] | None) -> list[str]:
    return [
        f"The weights of {sample.label} are so uneven that its {len(sample):,} rows are worth {worth:,.0f}."
        for sample, own in zip(samples, weights or (), strict=False)
        if (worth := effective_size(own)) < _UNEVEN * len(sample)
    ]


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
    roles: Mapping[Name, str] | None = None,
) -> tuple[list[Sample], list[str]]:
    """The samples with the columns to compare, and notes on those that were left out unasked."""
    exclude = [part for sample in samples for part in sample.expand(listed(exclude))]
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
    unfit: Mapping[Name, str] = {}
    if roles is not None:
        unfit = {name: role for name, role in roles.items() if name in samples[0].names}
    elif columns is None and not picky and not fitted:
        unfit = unfit_columns(samples)
    if len(unfit) == samples[0].width:
        reasons = "".join(f" {name!r} is {reason}." for name, reason in list(unfit.items())[:6])
        advice = remedy(
            python="Name the columns to use with columns=",
            command="Name the columns to use with --columns, or mark them with --sequence or --categorical",
        )
        raise InputError(f"No column is left to compare.{reasons} {advice}.")
    notes = [
        f"Left out column {listing([name for name in unfit if unfit[name] == reason])}: {reason}."
        for reason in dict.fromkeys(unfit.values())
    ]
    return [sample.drop(unfit) for sample in samples], notes


def _used_rows(
    samples: Sequence[Sample], kernel: Kernel, policy: str, weights: Sequence[Floats] | None
) -> tuple[list[Ints | None], list[str]]:
    """For each sample, the rows that `policy` keeps and that have weight (None: all). And a note."""
    used: list[Ints | None] = []
    lost = []
    for i, sample in enumerate(samples):
        check_gaps(kernel, sample, policy)
        rows = complete_rows([kernel.reads(sample)]) if policy == "omit" else None
        if rows is not None:
            lost.append(f"{len(sample) - len(rows):,} of {sample.label}")
        if weights is not None and not weights[i].all():
            rows = np.flatnonzero(weights[i]) if rows is None else rows[weights[i][rows] > 0]
        if rows is not None:
            lacking = "incomplete" if policy == "omit" else "weightless"
            left = replace(sample.take(rows), label=f"{sample.label}, without its {lacking} rows,")
            check_rows(left, 2, "a two-sample test")
        used.append(rows)
    return used, [f"Dropped incomplete rows: {', '.join(lost)}."] * bool(lost)
