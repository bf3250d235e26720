"""The evidence of each level, however its rows depend on each other."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from meanmap.engine.costs import FEATURE_COST
from meanmap.engine.pages import over_pages
from meanmap.errors import option
from meanmap.inference.control.contrast import Contrast
from meanmap.inference.control.inputs import PooledLevels
from meanmap.inference.control.layout import Layout
from meanmap.inference.control.search import Search
from meanmap.inference.control.series import FAINT_MEMORY, in_pieces
from meanmap.inference.results import TestResult
from meanmap.options import Options
from meanmap.rows.decision import decide
from meanmap.rows.labels import straddling
from meanmap.rows.structure import Structure

_ROTATED_LEVELS, _ROTATED_ROWS = 64, 8
"""Up to so many series, of at least so many rows, can each afford a whole two-sample test."""
_SETTLED = 1e-5


class Finding(NamedTuple):
    pvalue: float
    floor: float
    statistic: float
    size: int
    view: str


def judged(pooled: PooledLevels, search: Search, options: Options) -> tuple[Structure, Structure, list[str]]:
    """The structure of the rows, the same with a series cut into pieces, and notes."""
    sizes, facts = [size for size in np.diff(pooled.edges).tolist() if size], pooled.facts
    structure, notes = decide([pooled.rows], sizes, facts, options)
    if structure.kind == "series":
        if (pieces := in_pieces(pooled, structure, search)) is not None:
            return structure, pieces, notes
        unordered = replace(facts, opaque=True)
        structure, notes = decide([pooled.rows], sizes, unordered, replace(options, rows="auto"))
    groups = structure.units if structure.kind == "groups" and structure.strata is None else None
    if groups is not None and straddling(groups, pooled.owners).any():
        notes.append(f"Some groups have rows in several levels. As {option('strata')} they would show more.")
    return structure, structure, notes


def findings(
    pooled: PooledLevels, search: Search, structure: Structure, whole_test: Callable[[int], TestResult]
) -> dict[int, Finding]:
    """For each level that has rows to compare, under its place."""
    found = _examined(pooled, search, structure)
    if structure.kind == "series" and len(found) <= _ROTATED_LEVELS:
        found = {level: _with_rotations(each, partial(whole_test, level)) for level, each in found.items()}
    if structure.rival and structure.rival.units is not None:
        rival = _examined(pooled, search, structure.rival)
        found = {level: max(each, rival.get(level, each)) for level, each in found.items()}
    return found


def _with_rotations(finding: Finding, whole_test: Callable[[], TestResult]) -> Finding:
    """A few long pieces cannot show even a huge change, but rotations can. Each gets half the level."""
    if finding.pvalue > _SETTLED and finding.size >= _ROTATED_ROWS:
        whole = whole_test()
        if whole.pvalue < finding.pvalue:
            finding = finding._replace(pvalue=whole.pvalue, view=whole.view)
        if whole.doubt is None:
            finding = finding._replace(floor=min(finding.floor, whole.pvalue_floor))
    return finding._replace(pvalue=min(2 * finding.pvalue, 1.0))


def _examined(pooled: PooledLevels, search: Search, structure: Structure) -> dict[int, Finding]:
    layout = Layout.of(pooled.owners, len(pooled.levels), structure.units, structure.strata)
    (control,) = layout.sides(pooled.rows, search, slice(0, 1))
    assert control is not None

    def examine(cut: slice) -> dict[int, Finding]:
        found, levels = {}, slice(cut.start + 1, cut.stop + 1)
        for level, side in enumerate(layout.sides(pooled.rows, search, levels), levels.start):
            if side is not None:
                contrast = Contrast(side, control)
                pvalue, member = search(contrast)
                pvalue **= 1 / FAINT_MEMORY if structure.kind == "series" else 1
                floor, statistic = math.exp(contrast.log_floor), search.mmd2(contrast)
                found[level] = Finding(pvalue, floor, statistic, layout.size(level), search.words(member))
        return found

    work = len(pooled.rows) * search.width * FEATURE_COST
    pages = over_pages(examine, len(pooled.levels) - 1, layout.page_levels(search), work, loops=True)
    return {level: each for page in pages for level, each in page.items()}
