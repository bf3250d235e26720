import numpy as np
import pytest

from meanmap.data.convert import as_sample, as_samples
from meanmap.engine.weights import check_weights, effective_size, weights_of_samples
from meanmap.errors import InputError


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2, 1], "row 1 has -2"),
        ([1, 1, None], "missing value in row 2"),
        ([1, np.inf, 1], "infinite"),
        ([0, 0, 0], "all 0"),
        ([1, 1], "each of its 3 rows"),
        (["a", "b", "c"], "one number for each"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(InputError, match=message):
        check_weights(weights, as_sample([5, 6, 7]))


def test_a_column_of_weights_leaves_the_data():
    samples, weights = weights_of_samples("w", as_samples([{"a": [1, 2], "w": [3, 0]}, {"a": [4, 5, 6]}]))
    assert [sample.names for sample in samples] == [("a",), ("a",)]
    assert [own.tolist() for own in weights] == [[3, 0], [1, 1, 1]]


@pytest.mark.parametrize(
    ("weights", "message"), [("v", "no column 'v'"), ([1, 2], "each of the 2"), (3, "each")]
)
def test_weights_that_are_not_for_each_sample(weights, message):
    with pytest.raises(InputError, match=message):
        weights_of_samples(weights, as_samples([{"a": [1, 2]}, {"a": [4, 5]}]))


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_the_effective_size_ignores_the_scale(scale):
    assert effective_size(scale * np.array([1.0, 3, 0])) == pytest.approx(1.6)
