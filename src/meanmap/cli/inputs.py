"""From file names and options to the samples that a test takes."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from meanmap.cli.output import check_report
from meanmap.cli.request import Request
from meanmap.data.columns import object_array
from meanmap.data.dates import looks_like_dates
from meanmap.data.files.reader import Opened, find_columns, lone_indexes, open_files, parts_of, read_columns
from meanmap.data.numerals import parse_number
from meanmap.data.sample import Name, Sample
from meanmap.data.spellings import matching_name
from meanmap.errors import InputError, listing
from meanmap.options import labelled


@dataclass(frozen=True)
class Inputs:
    samples: list[Sample]
    notes: list[str]
    columns: list[Name] | None
    """What --columns chose, if it was given."""
    by: Name | None
    groups: Name | None
    strata: Name | None
    time: Name | None
    weights: Name | None
    variables: list[list[Name]]
    header: list[Name]
    """The columns of all the files, read or not."""

    @property
    def about_rows(self) -> dict[str, Name]:
        """Those of `groups`, `strata`, `time` and `weights` that were given."""
        named = {"groups": self.groups, "strata": self.strata, "time": self.time, "weights": self.weights}
        return {option: name for option, name in named.items() if name is not None}


def read_inputs(
    paths: Sequence[str], request: Request, variables: Sequence[Sequence[str]] = (), *, others: bool = True
) -> Inputs:
    """Read `variables`, the columns that label rows and, with `others`, the rest as the options say."""
    check_report(request.report, paths)
    labels = {name: getattr(request, name) for name in ("by", "groups", "strata", "time", "weights")}
    wanted_too = [*filter(None, labels.values()), *request.columns, *chain(*variables)]
    options = replace(request.file_options(), annotations=tuple(wanted_too))
    with open_files(paths, options) as (opened, notes):
        by, groups, strata, time, weights = (
            None if text is None else one_column(text, f"--{name}", opened) for name, text in labels.items()
        )
        header = list(dict.fromkeys(name for each in opened for name in each.names))
        named = [find_columns(texts, opened) for texts in variables]
        needed = {name for name in (by, groups, strata, time, weights) if name is not None}.union(*named)
        chosen, excluded = find_columns(request.columns, opened), set(find_columns(request.exclude, opened))
        if lone := [name for name in lone_indexes(opened) if name not in chosen and name not in excluded]:
            notes.append(f"Left out column {listing(lone)}: a saved index that not every file has.")
            excluded.update(lone)
        wanted = needed | {name for each in opened for name in chosen or each.names if others} - excluded
        # A file that lacks every wanted column is still read, so that the gate can fail it.
        present = [[name for name in each.names if name in wanted] for each in opened]
        samples = [
            read_columns(each, names or each.names[: any(present)], options)
            for each, names in zip(opened, present, strict=True)
        ]
    notes += [note for sample in samples for note in sample.notes]
    samples = [replace(sample, notes=()) for sample in samples]
    if len(paths) > 1:
        samples = labelled(samples, request.wording().get("labels"))
    named = [_as_read(names, samples) for names in named]
    columns = (
        _as_read([name for name in chosen if name not in excluded | needed], samples) if chosen else None
    )
    for sample in samples:
        _check_dates(sample, {*(columns or ()), *chain(*named), time})
    return Inputs(samples, notes, columns, by, groups, strata, time, weights, named, header)


def one_column(text: str, option: str, opened: Sequence[Opened]) -> Name:
    names = find_columns([text], opened)
    if len(names) != 1:
        raise InputError(f"{option} takes one column, not {text!r}.")
    return names[0]


def _as_read(names: list[Name], samples: list[Sample]) -> list[Name]:
    """`names`, with each vector replaced by the columns that it was spread over."""
    read = list(dict.fromkeys(name for sample in samples for name in sample.names))
    known = set(read)
    return [part for name in names for part in ([name] if name in known else parts_of(name, read) or [name])]


def _check_dates(sample: Sample, asked_for: set[Name | None]) -> None:
    """Dates that could not be read are harmless while they are left out, but would pass for categories."""
    for j, levels in sample.levels.items():
        if sample.names[j] in asked_for and sample.kind(j) == "text" and looks_like_dates(levels[:100]):
            raise InputError(
                f"Column {sample.names[j]!r} of {sample.label} holds dates such as {levels[0]!r}, which can"
                " be read in several ways, or not all in one. Say how with --date-format, such as %d/%m/%Y."
            )


def with_levels(table: Sample, by: Name) -> tuple[Sample, Callable[[str], Any]]:
    """`table` with the levels of `by` as numbers if they spell some, and the level that a text names."""
    j = table.position(by)
    spelled = table.levels[j].tolist()
    numbers = [parse_number(level) for level in spelled]
    plain = all(re.fullmatch(r"-?[\d.]{1,15}", level) for level in spelled) and not any(
        map(math.isnan, numbers)
    )
    levels = spelled
    if plain and len(set(numbers)) == len(numbers):
        levels = [int(number) if number.is_integer() else number for number in numbers]

    def level_of(text: str) -> Any:
        name = matching_name(text, spelled)
        found = [k for k, level in enumerate(spelled) if level == name] or [
            k for k, number in enumerate(numbers) if number == parse_number(text)
        ]
        if len(found) != 1:
            raise InputError(f"Column {by!r} has no level {text!r}. It has {listing(spelled, 20)}.")
        return levels[found[0]]

    return replace(table, levels={**table.levels, j: object_array(levels)}), level_of
