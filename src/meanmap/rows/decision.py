"""The one judgement of a table's rows, from what the caller says of them and what they show."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from meanmap.data.pooling import pool
from meanmap.data.roles import DATE, IDENTIFIER, unfit_columns
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError, option
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints
from meanmap.primitives.copies import equal_pairs
from meanmap.rows.copies import copies_in_pairs, copies_in_samples
from meanmap.rows.detector import is_sorted, memory_pvalue
from meanmap.rows.labels import dense, label_codes, straddling
from meanmap.rows.structure import Structure

_CERTAIN = 1e-7
"""Independent rows show memory this strong too rarely for it to move their level."""
_MOSTLY_APART = 0.3
"""Recurring identifiers are clusters if at most this share of their rows lie in several samples."""


@dataclass(frozen=True, kw_only=True)
class RowFacts:
    """What is known of the rows beside the tested values. Each has one entry a row."""

    groups: Sample | None = None
    strata: Sample | None = None
    time: Sample | None = None
    weights: Floats | None = None
    left_out: Sequence[tuple[str, Sample]] = ()
    """Columns that are not tested, each after its role. Dates and identifiers tell of the rows."""
    opaque: bool = False
    """Whether the tested values are only row numbers, whose order says nothing."""


def left_out_columns(
    samples: Sequence[Sample], used: Collection[Name], roles: Mapping[Name, str] | None = None
) -> list[tuple[str, Sample]]:
    """The dates and identifiers of `samples` that are not `used`, each pooled and after its role."""
    others = set.intersection(*(set(sample.names) for sample in samples)).difference(used)
    if not others or not all(sample.named for sample in samples):
        return []
    # A lone column has no role, so one that is used goes along.
    names = [name for name in samples[0].names if name in others or name in list(used)[:1]]
    found = []
    roles = unfit_columns([sample.select(names) for sample in samples]) if roles is None else roles
    for name, role in roles.items():
        columns = [sample.select([name]) for sample in samples] if name in others else []
        if columns and (role == DATE or (role == IDENTIFIER and any(map(_recurs, columns)))):
            with suppress(InputError):  # its type differs between the samples, so it tells nothing
                found.append((role, pool(columns)))
    return found


def _recurs(column: Sample) -> bool:
    values = column.loaded().host[:, 0]
    return equal_pairs(values) > 0


def decide(
    variables: Sequence[Sample], sizes: Sequence[int], facts: RowFacts, options: Options
) -> tuple[Structure, list[str]]:
    """The structure of consecutive samples of `sizes` rows, or of several paired variables, and notes."""
    groups, strata = label_codes(facts.groups, "groups"), label_codes(facts.strata, "strata")
    time = None if facts.time is None else _times(facts.time)
    plain = Structure(strata=strata, weights=facts.weights)
    notes = [] if strata is None else [f"Rows were compared only within their {strata.max() + 1:,} strata."]
    _check_options(facts, options)
    if options.rows == "series":
        return replace(plain, kind="series", time=_best_time(time, facts)[0]), notes
    if groups is None and options.rows == "independent":
        return plain, notes
    clustered, said = _clusters(variables, sizes, facts, plain, groups)
    if groups is not None and (time is None or options.rows == "independent"):
        return clustered, notes + said
    time, dated = _best_time(time, facts)
    # A date that shows no memory may be one of birth, say, and the file's own order still that of time.
    for order in () if facts.opaque else (time, None)[: 1 + bool(dated)]:
        if (pvalue := _memory(variables, sizes, order, clustered.units)) is not None:
            # A table that was sorted by something else need not be a record of time.
            unsure = pvalue > _CERTAIN or (order is not None and dated and is_sorted(variables, sizes))
            rival = clustered if clustered.units is not None or unsure else None
            series = replace(plain, kind="series", time=order, rival=rival, doubted=bool(unsure))
            if unsure and options.method != "permutation":
                break
            note = _series_note(dated[0] if dated and order is not None else None, rival, options)
            return series, [*notes, *said * bool(rival), note]
    if options.method == "permutation":
        return clustered, notes + said
    if clustered.kind == "groups":
        raise InputError(f"{said[0]} That needs {option('method', 'permutation')}.")
    return plain, [f"{note} Only {option('method', 'permutation')} allows for that." for note in said]


def _check_options(facts: RowFacts, options: Options) -> None:
    described = any(each is not None for each in (facts.groups, facts.strata, facts.weights))
    if options.method != "permutation" and (described or options.rows == "series"):
        raise InputError(
            f"{option('method', options.method)} needs independent rows of equal weight. Use"
            f" {option('method', 'permutation')} with a series, groups, strata or weights."
        )
    if facts.groups is not None and options.rows == "series":
        raise InputError(
            f"Give groups or {option('rows', 'series')}, not both: each group already keeps its order."
        )


def _series_note(date: Name | None, rival: Structure | None, options: Options) -> str:
    remedy = f"{option('rows', 'independent')} if their order means nothing"
    if options.method != "permutation":
        raise InputError(
            f"The rows look like a series, for which {option('method', options.method)} would raise false"
            f" alarms. Use {option('method', 'permutation')}, or {remedy}."
        )
    alike = "Neighbouring rows" if date is None else f"Rows that are near in {date!r}"
    how = "also tested as a series, and the larger p-value is shown" if rival else "tested as a series"
    return f"{alike} are alike, so they were {how}. Use {remedy}."


def _times(column: Sample) -> Floats:
    if column.width != 1 or column.kind(0) not in ("number", "date"):
        raise InputError("time must be one column of dates or numbers, which gives the order of the rows.")
    times = column.column(0)
    if (gaps := np.isnan(times)).any():
        raise InputError(f"time has a missing value in row {gaps.argmax()}. Fill it in, or drop that row.")
    return times


def _best_time(given: Floats | None, facts: RowFacts) -> tuple[Floats | None, list[Name]]:
    """The given time, or else the fullest column of dates and its name, if the rows do not follow it."""
    dates = [column for role, column in facts.left_out if role == DATE and not column.levels]
    if given is not None or not dates:
        return given, []
    column = min(dates, key=lambda each: each.gaps[0])
    times = column.column(0)
    return (times, [column.names[0]]) if np.count_nonzero(times[1:] < times[:-1]) > 1 else (None, [])


def _clusters(
    variables: Sequence[Sample], sizes: Sequence[int], facts: RowFacts, plain: Structure, groups: Ints | None
) -> tuple[Structure, list[str]]:
    """By the given groups, else by an identifier that recurs, else by exact copies."""
    if groups is not None:
        return replace(plain, kind="groups", units=groups), [f"The {groups.max() + 1:,} groups moved whole."]
    owners = np.repeat(np.arange(len(sizes), dtype=np.int16), sizes)
    identifiers = (
        (column, _recurring(column, owners)) for role, column in facts.left_out if role == IDENTIFIER
    )
    if recurring := [
        (units.max(), column.names[0], units) for column, units in identifiers if units is not None
    ]:
        last, name, units = min(recurring, key=lambda each: each[0])
        note = f"Column {name!r} recurs, so the rows of each of its {last + 1:,} values moved together."
        return replace(plain, kind="groups", units=units), [note]
    copies = copies_in_pairs(variables) if len(variables) > 1 else copies_in_samples(variables[0], owners)
    if copies is None:
        return plain, []
    repeats = len(copies) - int(copies.max()) - 1
    found = "1 row is an exact copy" if repeats == 1 else f"{repeats:,} rows are exact copies"
    return replace(plain, kind="copies", units=copies), [f"{found}, and copies count as one observation."]


def _recurring(column: Sample, owners: Ints) -> Ints | None:
    values = column.loaded().host[:, 0]
    # A row without an identifier stands alone.
    gaps = np.isnan(values)
    units = dense(np.where(gaps, np.nanmax(values, initial=0) + np.cumsum(gaps), values))
    recurs = np.bincount(units)[units] > 1
    return (
        units if recurs.any() and straddling(units, owners)[units[recurs]].mean() <= _MOSTLY_APART else None
    )


def _memory(
    variables: Sequence[Sample], sizes: Sequence[int], time: Floats | None, units: Ints | None
) -> float | None:
    """Rows of one cluster are known to be alike, so one of each stands for it."""
    if units is None:
        return memory_pvalue(variables, sizes, time)
    firsts = np.sort(np.unique(units, return_index=True)[1])
    counts = np.diff(np.searchsorted(firsts, np.cumsum([0, *sizes])))
    rows = [variable.take(firsts) for variable in variables]
    return memory_pvalue(rows, counts[counts > 0].tolist(), None if time is None else time[firsts])
