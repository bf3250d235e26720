import pickle
from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy import signal

import meanmap as mm
from meanmap.errors import InputError, InputTypeError
from meanmap.kernels import Delta, Gaussian, Linear


def exclusive_or(n):
    x, y = np.divmod(np.random.default_rng(0).permutation(n) % 4, 2)
    return x, y, x ^ y


@pytest.mark.parametrize(("n", "approximation"), [(80, None), (3000, "nystrom")])
def test_exclusive_or_is_joint_and_in_no_pair(n, approximation):
    variables = exclusive_or(n)
    result = mm.hsic_test(*variables, rng=0)
    assert (result.pvalue, result.approximation) == (0.0005, approximation)
    assert result.statistic == pytest.approx(mm.hsic(*variables))
    assert "x, y and z depend jointly" in str(pickle.loads(pickle.dumps(result)))
    assert all(mm.hsic_test(*pair, rng=0).pvalue > 0.5 for pair in combinations(variables, 2))
    seen, unseen = result.witness([0, 1], [1, 1], [1, 1])
    assert seen > 0 > unseen


def test_six_variables_of_which_any_five_are_independent():
    bits = np.random.default_rng(0).integers(2, size=(5, 3000))
    assert mm.hsic_test(*bits, bits.sum(axis=0) % 2, rng=0).pvalue < 0.01


def test_enumerated_pvalue_is_the_textbook_one():
    x, y, z = np.random.default_rng(1).normal(size=(3, 4))
    orders = [list(order) for order in permutations(range(4))]
    every = np.array([mm.hsic(x, y[a], z[b], kernel=Gaussian(1)) for a, b in product(orders, orders)])
    result = mm.hsic_test(x, y, z, kernel=Gaussian(1))
    np.testing.assert_allclose(np.sort(np.append(result.null_distribution, result.score)), np.sort(every))
    assert result.pvalue == np.mean(every >= every[0] - 1e-12)


@pytest.mark.parametrize("count", [3, 4, 6])
def test_features_agree_with_the_full_statistic_where_they_are_exact(count):
    variables = np.random.default_rng(2).normal(size=(count, 101)) + 1
    result = mm.hsic_test(*variables, kernel=Linear(), approximation="nystrom", rank=4, rng=0)
    assert result.statistic == pytest.approx(mm.hsic(*variables, kernel=Linear()))


@pytest.mark.parametrize("rows", ["independent", "groups", "series"])
def test_level(rows):
    """Of 120 runs, a rate of 5% exceeds 12 once in 140 times, and one of 15% does nine times in ten."""
    rng, pvalues = np.random.default_rng(3), []
    groups = np.repeat(np.arange(18), [2, 3, 4] * 6)
    for seed in range(120):
        variables = rng.normal(size=(3, 54))
        options = {"groups": groups} if rows == "groups" else {"rows": rows}
        if rows == "groups":
            variables += 3 * rng.normal(size=(3, 18))[:, groups]
        if rows == "series":
            variables = signal.lfilter([1], [1, -0.7], variables)
        options |= {"approximation": ("auto", "nystrom")[seed % 2], "rank": 16}
        pvalues.append(
            mm.hsic_test(*variables, kernel=Gaussian(), n_resamples=19, rng=seed, **options).pvalue
        )
    assert np.count_nonzero(np.array(pvalues) <= 0.05) <= 12
    assert np.mean(pvalues) > 0.42


def test_a_kernel_for_each_variable_gaps_and_constants():
    x, y, z = exclusive_or(60)
    words = np.array(["no", "yes"])[y]
    result = mm.hsic_test(np.append(np.nan, x[1:]), words, z, kernel=(None, Delta(), Gaussian(1)), rng=0)
    assert (result.verdict, result.sizes) == ("dependent", (59,) * 3)
    flat = mm.hsic_test(x, np.ones(60), np.zeros(60), rng=0)
    assert (flat.pvalue, flat.statistic, flat.effect) == (1, 0, 0)


@pytest.mark.parametrize(
    "options", [{"given": [0] * 20}, {"strata": [0] * 20}, {"method": "gamma"}, {"approximation": "fourier"}]
)
def test_options_for_two_variables_are_refused(options):
    with pytest.raises(InputError, match=f"{next(iter(options))}.* two variables only"):
        mm.hsic_test(*exclusive_or(20), **options)


def test_a_kernel_is_not_a_variable():
    with pytest.raises(InputTypeError, match="kernel="):
        mm.hsic_test(*exclusive_or(20)[:2], Gaussian())
