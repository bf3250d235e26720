"""Each column's part in a dependence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from meanmap.data.sample import Name, Sample
from meanmap.inference.independence.features import Related
from meanmap.inference.independence.layout import Layout, draws_of
from meanmap.inference.independence.views import column_views
from meanmap.nulls.adaptive import Panel
from meanmap.options import Options
from meanmap.primitives.arrays import Floats, Ints

_MOST_DRAWS = 19_999


@dataclass(frozen=True)
class ColumnLink:
    """One column's part in a dependence."""

    name: Name
    variable: str
    pvalue: float
    """Adjusted for all columns of both variables."""
    effect: float
    """About the largest correlation between a simple function of the column and one of the other variable."""


def column_links(
    variables: Sequence[Sample], related: Related, layout: Layout, options: Options
) -> dict[Name, ColumnLink]:
    """Strongest first. The parts of a column of vectors are one entry."""
    owners = [
        (side, v.vectors.get(j, v.names[j])) for side, v in enumerate(variables) for j in range(v.width)
    ]
    entries = {owner: entry for entry, owner in enumerate(dict.fromkeys(owners))}
    pvalues, effects = _evidence(
        np.array([entries[each] for each in owners]), related, layout, options, len(variables[0])
    )
    plain = {name for _, name in entries if isinstance(name, str)}
    names = [name if len(plain) == len(entries) else _qualified(variables[i], name) for i, name in entries]
    labels = [variables[side].label for side, _ in entries]
    return {
        names[j]: ColumnLink(names[j], labels[j], float(pvalues[j]), float(effects[j]))
        for j in np.lexsort([-effects, pvalues]).tolist()
    }


def _evidence(
    entry: Ints, related: Related, layout: Layout, options: Options, rows: int
) -> tuple[Floats, Floats]:
    count = int(entry.max()) + 1
    pvalues: Floats = np.ones(count)
    effects = np.zeros(count)
    if views := column_views(related):
        subjects = entry[np.concat([each.subjects for each in views])]
        # The draws hold a share of the dependence too, so chance is judged by the size of each member.
        np.maximum.at(effects, subjects, np.concat([each.squares - each.chance / rows for each in views]))
        options = replace(options, n_resamples=min(options.n_resamples, _MOST_DRAWS))
        group, arrange = draws_of(layout)
        panel = Panel([each.view for each in views], arrange, group, options)
        pvalues = panel.adjusted_pvalues(subjects, np.ones(len(subjects)), count)
    return pvalues, np.sqrt(np.minimum(effects, 1))


def _qualified(variable: Sample, name: Name) -> str:
    return variable.label if variable.width == 1 else f"{variable.label}[{name}]"
