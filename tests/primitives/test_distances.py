import numpy as np
import pytest

from meanmap.primitives.copies import equal_pairs, heavily_tied, row_hashes
from meanmap.primitives.distances import Cloud
from meanmap.primitives.loops import compiled_loops


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("width", [1, 3, 30])
@pytest.mark.parametrize("clusters", [2, 40])
def test_mended_distances_keep_the_digits_of_close_pairs(compiled, width, clusters):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(clusters, width))[np.arange(80) % clusters] + 1e-7 * rng.normal(size=(80, width))
    rows[-1] = rows[0]
    expected = ((rows[:, None] - rows) ** 2).sum(2)
    with compiled_loops(compiled):
        mended, plain = Cloud.of(rows, mend=True), Cloud.of(rows, mend=False)
        np.testing.assert_allclose(mended.squared_distances(mended), expected, rtol=1e-11, atol=0)
        np.testing.assert_allclose(plain.squared_distances(plain), expected, atol=1e-12)


def test_rows_share_a_hash_only_if_they_are_equal():
    grid = np.array(list(np.ndindex(30, 30, 30)), dtype=float)
    assert len(np.unique(row_hashes(grid))) == len(grid)
    assert len(np.unique(row_hashes(np.array([[0.0, np.nan], [-0.0, -np.nan]])))) == 1


@pytest.mark.parametrize("levels", [1, 5, 10**6])
def test_equal_pairs(levels):
    values = np.random.default_rng(1).integers(levels, size=60)
    assert equal_pairs(values) == np.triu(values[:, None] == values, 1).sum()


def test_heavy_ties_are_between_whole_rows():
    rng = np.random.default_rng(2)
    coarse = rng.integers(3, size=(200, 2)).astype(float)
    assert heavily_tied(coarse)
    assert not heavily_tied(np.c_[coarse, rng.normal(size=200)])
