import numpy as np
import pytest

from meanmap.data.convert import as_sample
from meanmap.rows.blocks import make_blocks
from meanmap.rows.structure import Structure


def blocks_of(values, structure):
    return make_blocks([as_sample(values), as_sample(np.ones(len(values)))], structure)


@pytest.mark.parametrize("levels", [1, 4, 40, 150])
def test_rows_swap_only_within_their_stratum(levels):
    rng = np.random.default_rng(levels)
    strata = np.unique(rng.integers(levels, size=401), return_inverse=True)[1]
    rows, sets = blocks_of(rng.normal(size=401), Structure(strata=strata)).used()
    assert len(set(rows)) == len(rows) > 200
    assert len(set(zip(sets, strata[rows], strict=True))) == len(set(sets))


def test_each_set_of_rows_that_swap_spans_the_values():
    values = np.random.default_rng(0).permutation(323)
    blocks = blocks_of(values * 1.0, Structure())
    parts = np.argsort(np.argsort(values[blocks.rows], axis=None)) // blocks.rows.shape[1]
    assert (np.arange(len(blocks)) == np.sort(parts.reshape(blocks.rows.shape), axis=0).T).all()
    assert (abs(values[blocks.outside(323)] - 161) < 10).all()


def test_groups_swap_whole_if_they_can_and_else_there_are_no_blocks():
    rng = np.random.default_rng(1)
    groups = rng.permutation(np.repeat(np.arange(64), [2, 5] * 32))
    blocks = blocks_of(rng.normal(size=len(groups)), Structure("groups", groups))
    changes = np.diff(groups[blocks.rows]) != 0
    assert sorted(blocks.rows.ravel()) == list(range(len(groups)))
    assert (changes == changes[0]).all()
    unequal = np.repeat(np.arange(20), np.arange(1, 21))
    assert blocks_of(rng.normal(size=210), Structure("groups", unequal)) is None
