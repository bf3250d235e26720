"""Whether two tables still have the same columns."""

from dataclasses import replace

import numpy as np

from meanmap.data.pooling import match_columns, pool, renamed_like
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError, listing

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
    reference: Sample, new: Sample, columns: list[Name] | None, exclude: list[Name]
) -> tuple[Sample, Sample, list[str]]:
    """Both samples with the chosen columns that still match, and a sentence on each that does not."""
    if reference.named and new.named:
        new = renamed_like(new, reference)
    elif reference.width == new.width:
        model = new if new.named else reference
        reference, new = (replace(match_columns(each, model), named=model.named) for each in (reference, new))
    elif columns is None:
        widths = f"{new.label} has {new.width} column{'s' * (new.width != 1)}, but {reference.label} has"
        return reference.select([]), new.select([]), [f"{widths} {reference.width}."]
    old, now = set(reference.names), set(new.names)
    for name in (*(columns or ()), *exclude):
        (new if name in now else reference).position(name)
    every = dict.fromkeys((*reference.names, *new.names)) if columns is None else columns
    wanted = [name for name in every if name not in set(exclude)]
    if not wanted:
        raise InputError("No column is left to compare. Leave fewer out.")
    faults = [
        f"{has.label} has column {listing(absent)}, which {lacks.label} lacks."
        for has, lacks, names in ((reference, new, now), (new, reference, old))
        if (absent := [name for name in wanted if name not in names])
    ]
    shared = []
    for name in (name for name in wanted if name in old and name in now):
        if _changed_type(reference, new, name):
            before, after = (_HOLDS[each.kind(each.position(name))] for each in (reference, new))
            faults.append(f"Column {name!r} holds {before} in {reference.label}, but {after} in {new.label}.")
        else:
            shared.append(name)
    return reference.select(shared), new.select(shared), faults


def _changed_type(reference: Sample, new: Sample, name: Name) -> bool:
    places = [(sample, sample.position(name)) for sample in (reference, new)]
    kinds = {sample.kind(j) for sample, j in places}
    if (
        kinds in ({"number"}, {"date"})
        or kinds <= {"text", "key"}
        or any(np.isnan(s.extremes[0][j]) for s, j in places)
    ):
        return False
    if "date" in kinds:
        return True
    try:
        pool([sample.select([name]) for sample in (reference, new)])
    except InputError:
        return True
    return False
