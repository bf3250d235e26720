"""Each partition's statistics against their textbook forms."""

import numpy as np
import pytest
from scipy.fft import dct

from meanmap.data.convert import as_sample
from meanmap.kernels import Linear
from meanmap.nulls.memory import Memory
from meanmap.rows.binning import independent_pieces, make_partition
from meanmap.rows.flipped import Flipped
from meanmap.rows.rotated import Rotated
from meanmap.rows.structure import Structure
from meanmap.rows.swaps import Swapped


def bin_sums(bins, values):
    weighted = values if bins.weights is None else values * bins.weights[:, None]
    return np.stack([np.bincount(bins.labels, column) for column in weighted.T], axis=1)


def gram_values(bins, values, draws):
    return bins.gram_statistic(bins.gram_sums(Linear().points(as_sample(values))))(bins.arrange(draws))[0]


@pytest.mark.parametrize("seed", range(12))
def test_bins_that_swap_hold_the_same_strata(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(20, 1000, 2 + seed % 3)
    strata = np.unique(rng.geometric(1 / rng.choice([1, 3, 300]), sizes.sum()), return_inverse=True)[1]
    bins = make_partition(sizes, Structure(strata=strata), rng)
    assert isinstance(bins, Swapped)
    assert (bins.owners[bins.labels] == np.repeat(np.arange(len(sizes)), sizes)).all()
    for each in np.unique(bins.classes):
        held = {tuple(np.sort(strata[bins.labels == b])) for b in np.flatnonzero(bins.classes == each)}
        assert len(held) == 1


def test_the_statistic_within_strata_has_mean_zero_over_all_draws():
    rng = np.random.default_rng(0)
    bins = make_partition((5, 7), Structure(strata=np.arange(12) % 2), rng)
    values = gram_values(bins, rng.normal(size=(12, 2)), np.concat([bins.group.given, bins.group.others()]))
    assert abs(values.mean()) < 1e-12 < values.std()


def test_the_terms_of_a_series_are_its_cosine_transform_in_time_order():
    rng = np.random.default_rng(0)
    values, order = rng.normal(size=(60, 2)), rng.permutation(60)
    bins = make_partition((60,), Structure("series", time=order * 1.0), rng)
    assert isinstance(bins, Rotated)
    expected = dct(values, axis=0, norm="ortho")[:31] / 60**0.5
    assert bins.basis @ bin_sums(bins, values[order]) == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["series", "independent"])
def test_the_observed_draw_is_the_squared_difference_of_the_weighted_means(kind):
    rng = np.random.default_rng(1)
    values, weights = rng.normal(size=(600, 3)), np.tile(rng.uniform(0.5, 1.5, 300), 2)
    values[300:] = values[:300] + np.array([0.1, 0, -0.2])  # so that neither sample seems to lack noise
    bins = make_partition((300, 300), Structure(kind, weights=weights), rng)
    assert isinstance(bins, Rotated if kind == "series" else Flipped)
    assert gram_values(bins, values, bins.group.given) == pytest.approx([0.05], rel=0.05)


@pytest.mark.parametrize("kind", ["series", "independent"])
def test_strata_weigh_the_same_in_each_sample(kind):
    rng = np.random.default_rng(2)
    strata = np.append(rng.choice(3, 400, p=[0.7, 0.2, 0.1]), rng.choice([1, 2], 300))
    bins = make_partition((400, 300), Structure(kind, strata=strata, weights=rng.uniform(1, 2, 700)), rng)
    first, second = (
        np.bincount(strata[own], bins.weights[own], 3) for own in np.split(np.arange(700), [400])
    )
    assert first == pytest.approx(second)
    assert first[0] == 0 < first[1:].min()


def test_groups_lie_whole_in_one_piece():
    rng = np.random.default_rng(3)
    units = np.unique(rng.integers(200, size=900), return_inverse=True)[1]
    pieces = independent_pieces((500, 400), Structure("groups", units), 16, rng)
    assert len(set(zip(units, pieces, strict=True))) == units.max() + 1
    assert set(pieces[:500]) == set(pieces[500:]) == set(range(16))


@pytest.mark.parametrize(("corner", "most"), [(4, np.inf), (16, 1.6), (np.inf, 1.2)])
def test_gains_give_the_terms_the_variance_of_the_mean_or_more(corner, most):
    """The longer the memory, the less the terms show of it, and the more the gains allow for that."""
    spectrum = 1 / (1 + (np.arange(1, 49)[:, None] / corner) ** 2)
    powers = spectrum * np.random.default_rng(4).chisquare(1, (48, 400))
    memory = Memory.of(powers)
    assert 0.85 < np.median((powers * memory.gains**2).sum(axis=0) / memory.freedom) < most
    assert (np.median(memory.freedom) > 25) == (corner == np.inf)


def test_a_plain_cycle_in_one_feature_limits_the_terms_of_all():
    powers = np.random.default_rng(5).chisquare(1, (48, 2000))
    assert np.median(Memory.of(powers).freedom) > 25
    powers[19, 0] += 1000
    assert Memory.of(powers).freedom.max() < 20


def test_terms_stop_below_a_cycle():
    powers = np.random.default_rng(5).chisquare(1, (48, 20))
    powers[19] += 1000
    assert Memory.of(powers).freedom.max() <= 14
