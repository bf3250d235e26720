"""Whether two tables still have the same columns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from meanmap.data.pooling import changed_units, match_columns, pool, renamed_like
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError, listing
from meanmap.inference.gate.tolerances import whole_names

_HOLDS = {
    "number": "numbers",
    "date": "dates",
    "angle": "angles",
    "text": "text",
    "category": "categories",
    "object": "objects",
    "key": "text",
}


def matched(
    reference: Sample,
    new: Sample,
    columns: list[Name] | None,
    exclude: list[Name],
    needed: list[Name],
    optional: list[Name],
) -> tuple[list[Sample], list[str]]:
    """Both samples with the chosen columns that still match, and a sentence on each that does not.

    The `needed` columns cannot be excluded. The `optional` ones stay in whichever sample has them.
    """
    if reference.named and new.named:
        new = renamed_like(new, reference)
    elif reference.width == new.width:
        model = new if new.named else reference
        reference, new = (replace(match_columns(each, model), named=model.named) for each in (reference, new))
    elif columns is None:
        widths = f"{new.label} has {new.width} column{'s' * (new.width != 1)}, but {reference.label} has"
        return [reference.select([]), new.select([])], [f"{widths} {reference.width}."]
    old, now = set(reference.names), set(new.names)
    exclude = [*reference.expand(exclude), *new.expand(exclude)]
    columns = columns and [*reference.expand(columns), *new.expand(columns)]
    whole = {
        part: name
        for each in (reference, new)
        for part, name in zip(each.names, whole_names(each), strict=True)
    }
    for name in (name for name in (*(columns or ()), *exclude) if name not in whole.values()):
        (new if name in now else reference).position(name)
    unwanted = {*exclude, *optional}.difference(needed)
    every = dict.fromkeys((*reference.names, *new.names) if columns is None else columns)
    wanted = [name for name in every if name in whole and name not in unwanted]
    if not wanted:
        raise InputError("No column is left to compare. Leave fewer out.")
    faults = [
        f"{has.label} has column {listing(absent)}, which {lacks.label} lacks."
        for has, lacks, names in ((reference, new, now), (new, reference, old))
        if (absent := [name for name in wanted if name not in names])
    ]
    shared = [name for name in wanted if name in old and name in now]
    pair = reference.select(shared), new.select(shared)
    changed = dict(_changed_columns(*pair))
    kept = [name for name in shared if name not in changed]
    samples = [
        each.select(kept + [name for name in optional if name in each.names]) for each in (reference, new)
    ]
    return samples, [*faults, *changed.values()]


def _changed_columns(reference: Sample, new: Sample) -> Iterator[tuple[Name, str]]:
    """Those whose unit or type is no longer the same, each with a sentence. The columns are in one order."""
    units = changed_units([reference, new])
    for j in sorted({*units, *reference.kinds, *new.kinds}):
        if j in units:
            verb, (before, after) = "is in", units[j]
        elif _changed_type(reference, new, j):
            verb, before, after = "holds", _HOLDS[reference.kind(j)], _HOLDS[new.kind(j)]
        else:
            continue
        name = reference.names[j]
        yield name, f"Column {name!r} {verb} {before} in {reference.label}, but {after} in {new.label}."


def _changed_type(reference: Sample, new: Sample, j: int) -> bool:
    kinds = {reference.kind(j), new.kind(j)}
    if kinds in ({"date"}, {"angle"}) or kinds <= {"text", "key"}:
        return False
    if any(np.isnan(sample.extremes[0][j]) for sample in (reference, new)):
        return False
    if kinds == {"date", "number"}:
        return True
    try:
        pool([sample.select([sample.names[j]]) for sample in (reference, new)])
    except InputError:
        return True
    return False
