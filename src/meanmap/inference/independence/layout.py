"""Which null the rows allow: exact swaps of blocks where they can swap, and else multipliers of bins."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from meanmap.data.sample import Sample
from meanmap.inference.independence.products import Bins
from meanmap.inference.independence.statistics import Matchings
from meanmap.nulls.permutation import Group
from meanmap.rows.blocks import MOST_BLOCKS, Blocks, make_blocks
from meanmap.rows.structure import Structure

Layout: TypeAlias = Blocks | Bins


def layout_of(variables: Sequence[Sample], structure: Structure, single_rows: int = MOST_BLOCKS) -> Layout:
    blocks = make_blocks(variables, structure, single_rows)
    return Bins.of(len(variables[0]), structure) if blocks is None else blocks


def draws_of(layout: Layout) -> tuple[Group, Callable[[Any], Any]]:
    """The group of draws, and what takes a page of them to the statistics."""
    if isinstance(layout, Bins):
        return layout.partition.group, layout.partition.arrange
    return layout.shuffles, Matchings
