import numpy as np
import pytest

from meanmap.inference.independence.correlations import _swapped
from meanmap.inference.independence.statistics import Matchings
from meanmap.inference.independence.tables import Table


@pytest.mark.parametrize(("blocks", "left", "right"), [(4, 100, 90), (7, 30, 300), (13, 600, 14)])
def test_the_strongest_of_many_pairs_are_those_of_all_squares(blocks, left, right):
    rng = np.random.default_rng(0)
    products = rng.standard_normal((blocks, blocks, left, right), np.float32)
    draws = Matchings(np.argsort(rng.random((9, blocks))))
    squares = products[np.arange(blocks), draws.partners].sum(axis=1) ** 2 / 4
    found = _swapped(Table(products, np.zeros(left), np.zeros(right)), 4).strongest(draws)
    np.testing.assert_allclose(found.T, np.hstack([squares.max(axis=2), squares.max(axis=1)]), rtol=1e-5)
