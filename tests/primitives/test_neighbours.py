import numpy as np
import pytest

from meanmap.primitives.loops import compiled_loops
from meanmap.primitives.neighbours import count_below, kernel_totals, nearest_shares


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("rows", [3, 1000])
def test_edges_below_are_counted(compiled, rows):
    rng = np.random.default_rng(0)
    columns, edges = rng.normal(size=(3, rows)).round(1), np.sort(rng.normal(size=(40, 3)).round(1), axis=0)
    expected = np.array([np.searchsorted(*each) for each in zip(edges.T, columns, strict=True)])
    columns[1, 2], expected[1, 2] = np.nan, 0
    with compiled_loops(compiled):
        np.testing.assert_array_equal(count_below(columns, edges), expected)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("landmarks", [2, 50])
def test_the_nearest_and_their_ties_share_a_row(compiled, precision, landmarks):
    apart = np.random.default_rng(1).integers(40, size=(150, landmarks)).astype(precision)
    apart[:50] = np.where(apart[:50] < 9, -1e-7 * apart[:50], apart[:50])  # zeros, as a product rounds them
    inside = apart <= np.sort(apart, axis=1)[:, :6].max(axis=1, keepdims=True).clip(0)
    with compiled_loops(compiled):
        shares = nearest_shares(apart, 6, 1e-4)
    np.testing.assert_allclose(shares, inside / inside.sum(axis=1, keepdims=True), rtol=1e-6)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("rungs", [[0], [0, 1, 3], [0, 6, 12]])
def test_kernel_totals_leave_equal_landmarks_out(compiled, precision, rungs):
    apart = np.random.default_rng(2).exponential(size=(70, 37)) ** 3
    apart[:, :3], apart[::2, 3] = 1e-3, 0
    expected = np.stack(
        [(np.exp(-(2.0**rung) * apart / 2) * (apart > 1e-7)).sum(axis=1) for rung in rungs], 1
    )
    with compiled_loops(compiled):
        found = kernel_totals(apart.astype(precision), rungs, 1e-7)
    np.testing.assert_allclose(found, expected, rtol=1e-6 * 2 ** rungs[-1])
