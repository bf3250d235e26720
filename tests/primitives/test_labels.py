import numpy as np
import pytest

from meanmap.primitives import labels


@pytest.fixture(autouse=True)
def short_steps(monkeypatch):
    monkeypatch.setattr(labels, "_STEP", 64)


@pytest.mark.parametrize("count", [3, 500])
def test_tally_is_bincount(count):
    given, weights = np.random.default_rng(0).integers(count, size=(2, 1000), dtype=np.int16)
    np.testing.assert_array_equal(labels.tally(given, length=9), np.bincount(given, minlength=9))
    np.testing.assert_array_equal(labels.tally(given, weights), np.bincount(given, weights))


@pytest.mark.parametrize("scale", [1, -3, 10**12, 2.0, 0.25, 1e300, np.nan, np.int8(2)])
def test_renumbered_is_the_inverse_of_unique(scale):
    given = np.random.default_rng(0).integers(-60, 60, 1000).astype(type(scale))
    given[::2] *= scale
    np.testing.assert_array_equal(labels.renumbered(given), np.unique_inverse(given).inverse_indices)
    assert not len(labels.renumbered(given[:0]))
