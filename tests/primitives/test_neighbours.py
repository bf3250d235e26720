import numpy as np
import pytest

from meanmap.primitives.loops import compiled_loops
from meanmap.primitives.neighbours import count_below, nearest_shares


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("rows", [3, 1000])
def test_edges_below_are_counted(compiled, rows):
    rng = np.random.default_rng(0)
    columns, edges = rng.normal(size=(3, rows)).round(1), np.sort(rng.normal(size=(40, 3)).round(1), axis=0)
    expected = np.array([np.searchsorted(*each) for each in zip(edges.T, columns, strict=True)])
    columns[1, 2], expected[1, 2] = np.nan, 0
    with compiled_loops(compiled):
        np.testing.assert_array_equal(count_below(columns, edges), expected)


@pytest.mark.parametrize("landmarks", [2, 50])
def test_the_nearest_and_their_ties_share_a_row(landmarks):
    apart = np.random.default_rng(1).integers(40, size=(150, landmarks)).astype(np.float32)
    inside = apart <= np.sort(apart, axis=1)[:, :6].max(axis=1, keepdims=True)
    shares = nearest_shares(apart, 6, 1e-4)
    np.testing.assert_allclose(shares, inside / inside.sum(axis=1, keepdims=True), rtol=1e-6)
