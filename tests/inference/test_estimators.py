import tracemalloc

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from meanmap.data.convert import as_sample
from meanmap.engine import tiles
from meanmap.engine.approximation import feature_map
from meanmap.errors import InputError, InputTypeError
from meanmap.kernels import (
    Automatic,
    Delta,
    Energy,
    Gaussian,
    InverseMultiquadric,
    Laplace,
    Linear,
    Matern,
    Polynomial,
    Precomputed,
)
from tests.inference import dense_formulas as dense
from tests.shared import reference_cases, reference_kernel, reference_sample

KERNELS = [
    Gaussian(1.3),
    Laplace(2.0),
    Laplace(2.0, metric="manhattan"),
    Matern(1.5, nu=2.5),
    InverseMultiquadric(2.0),
    Energy(),
    Linear(),
    Polynomial(3, scale=0.2),
    Gaussian(1.0) + 0.5 * Linear(),
    Gaussian(2.0) * Energy(),
]


def close(value, tolerance=1e-10):
    return pytest.approx(value, rel=tolerance, abs=1e-14)


def _variables(case):
    return [reference_sample(case[name]) for name in "xyz" if case[name]]


@pytest.mark.parametrize(
    "case",
    reference_cases(
        "mmd2_biased", "mmd2_unbiased", "mmd2_paired", "energy_distance_biased", "energy_distance_unbiased"
    ),
)
def test_mmd2_agrees_with_other_programs(case):
    kernel = reference_kernel(case["kernel_x"]) if case["kernel_x"] else Energy()
    value = mm.mmd2(*_variables(case), kernel=kernel, estimator=case["quantity"].rpartition("_")[2])
    assert value == pytest.approx(case["value"], rel=0, abs=case["abs_tol"])


@pytest.mark.parametrize(
    "case",
    reference_cases(
        "hsic_biased",
        "hsic_unbiased",
        "hsic_unbiased_normalized",
        "dcov2_biased",
        "dcov2_unbiased",
        "distance_correlation",
        "dhsic",
    ),
)
def test_hsic_agrees_with_other_programs(case):
    quantity = case["quantity"]
    kernels = [reference_kernel(case[f"kernel_{name}"]) for name in "xyz" if case[f"kernel_{name}"]]
    options = {"normalize": quantity in ("hsic_unbiased_normalized", "distance_correlation")}
    if quantity != "dhsic":
        options["estimator"] = "unbiased" if "unbiased" in quantity else "biased"
    value = mm.hsic(*_variables(case), kernel=kernels or Energy(), **options)
    value = value**0.5 if quantity == "distance_correlation" else value
    assert value == pytest.approx(case["value"], rel=0, abs=case["abs_tol"])


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_estimates_are_the_textbook_ones(kernel, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    if seed:  # otherwise all rows fit in one tile
        monkeypatch.setattr(tiles, "SIDE", int(rng.integers(7, 40)))
    n, m, width = rng.integers(4, 70), rng.integers(2, 70), rng.integers(1, 20)
    x, y, z = (rng.normal(size=(count, width)) / width**0.5 for count in (n, m, n))
    z += x**2
    for estimator, other in [("biased", y), ("unbiased", y), ("paired", z)]:
        expected = dense.mmd2(kernel(np.concat([x, other])), n, estimator)
        assert mm.mmd2(x, other, kernel=kernel, estimator=estimator) == close(expected)
    for estimator in ("biased", "unbiased"):
        for normalize in (False, True):
            value = mm.hsic(x, z, kernel=(kernel, Gaussian(1.0)), estimator=estimator, normalize=normalize)
            assert value == close(dense.hsic(kernel(x), Gaussian(1.0)(z), estimator, normalize))
    variables = x, z, x[::-1], np.sin(z)
    assert mm.hsic(*variables, kernel=kernel) == close(dense.dhsic([kernel(v) for v in variables]))


def test_open_choices_are_made_on_the_pooled_rows_or_on_each_variable():
    x, y = np.random.default_rng(0).normal(size=(2, 40, 3)) * [1, 10, 100]
    for kernel, same in [(None, Automatic()), (Gaussian(), Gaussian())]:
        assert mm.mmd2(x, y, kernel=kernel) == close(dense.mmd2(same(np.concat([x, y])), 40, "unbiased"))
        assert mm.hsic(x, x + y, kernel=kernel) == close(dense.hsic(same(x), same(x + y), "unbiased"))
        assert mm.hsic(x, 1000 * y, kernel=kernel) == close(mm.hsic(x, y, kernel=kernel))


def test_biased_hsic_is_an_mmd_between_the_pairs_and_all_pairs():
    x, y = np.random.default_rng(1).normal(size=(2, 12))
    product = Gaussian(1.0).on(0) * Laplace(0.5).on(1)
    every = [(a, b) for a in x for b in y]
    expected = mm.mmd2(np.c_[x, y], every, kernel=product, estimator="biased")
    assert mm.hsic(x, y, kernel=[Gaussian(1.0), Laplace(0.5)], estimator="biased") == close(expected)


def test_a_worked_example():
    assert mm.mmd2([0, 2], [3, 5, 7], kernel=Linear(), estimator="biased") == close(16)
    assert mm.mmd2([0, 2], [3, 5, 7], kernel=Linear()) == close(41 / 3)
    assert type(mm.mmd2([0, 2], [3, 5, 7])) is type(mm.hsic([0, 2, 1, 4], [3, 5, 7, 1])) is float


@pytest.mark.parametrize("kernel", [None, Gaussian(), Linear(), Energy()], ids=repr)
@pytest.mark.parametrize(("offset", "dtype", "width"), [(2e4, np.float32, 2), (1.7e9, np.float64, 1)])
def test_an_offset_changes_nothing(kernel, offset, dtype, width):
    x, y = (offset + np.random.default_rng(2).normal(size=(2, 50, width))).astype(dtype)
    for estimate in (mm.mmd2, mm.hsic):
        expected = estimate(x.astype(float) - offset, y.astype(float) - offset, kernel=kernel)
        assert estimate(x, y, kernel=kernel) == close(expected, 1e-5 if kernel is None else 1e-10)


@pytest.mark.parametrize("kernel", [None, Gaussian(), Polynomial(), Energy(), Delta()], ids=repr)
@pytest.mark.parametrize("estimator", ["biased", "unbiased"])
def test_a_constant_variable_gives_zero(kernel, estimator):
    x = np.random.default_rng(3).normal(size=(301, 3))
    for normalize in (False, True):
        assert mm.hsic(x, x * 0 + 0.3, kernel=kernel, estimator=estimator, normalize=normalize) == 0


def test_one_odd_row_leaves_nothing_to_normalize():
    assert mm.hsic([0] * 10 + [0.7], np.arange(11), normalize=True) == 0


def test_only_the_biased_normalized_hsic_sees_dependence_in_wide_noise():
    x, y = np.random.default_rng(4).normal(size=(2, 20, 300))
    assert abs(mm.hsic(x, y, kernel=Linear(), normalize=True)) < 0.2
    assert mm.hsic(x, y, kernel=Linear(), normalize=True, estimator="biased") > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_against_its_own_rows(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(60, 4))
    assert 0 <= mm.mmd2(x, rng.permutation(x), estimator="biased") < 1e-15
    assert mm.mmd2(x, rng.permutation(x)) < 0


@pytest.mark.parametrize(("kernel", "outlier"), [(Energy(), 999999999), (Gaussian(0.25), 0)], ids=repr)
def test_terms_that_the_unbiased_formula_cancels_cost_no_digits(kernel, outlier):
    rng = np.random.default_rng(5)
    x = rng.normal(size=(80, 8))
    y = x + 0.1 * rng.normal(size=x.shape)
    x[3, 0] += outlier
    expected = dense.hsic(kernel(x), kernel(y), "unbiased", normalize=True)
    assert abs(expected) > 0.1
    assert mm.hsic(x, y, kernel=kernel, normalize=True) == close(expected, 1e-7 if outlier else 1e-10)


def test_three_variables_tied_by_exclusive_or():
    a, b = np.tile([0, 0, 1, 1], 10), np.tile([0, 1, 0, 1], 10)
    assert mm.hsic(a, b, a ^ b, kernel=Delta()) == close(1 / 8)
    assert mm.hsic(a, a ^ b, kernel=Delta(), estimator="biased") == close(0)


def test_tables_match_by_name_and_levels_by_value():
    rng = np.random.default_rng(6)
    x = pd.DataFrame({"size": rng.normal(size=30), "fruit": rng.choice(["fig", "kiwi", "plum"], 30)})
    y = pd.DataFrame({"size": rng.normal(size=25), "fruit": rng.choice(["kiwi", "plum", "sloe"], 25)})
    assert mm.mmd2(x, y[["fruit", "size"]]) == close(mm.mmd2(x, y))
    fruit = np.concat([x.fruit, y.fruit])
    expected = dense.mmd2((fruit[:, None] == fruit) * 1.0, 30, "unbiased")
    assert mm.mmd2(x, y, kernel=Delta().on("fruit")) == close(expected)


def test_a_precomputed_matrix_and_a_function_give_what_the_data_gives():
    x, y = np.random.default_rng(7).normal(size=(2, 30, 2))
    expected = mm.mmd2(x, y, kernel=Gaussian(1.0), estimator="paired")
    stored = Precomputed(Gaussian(1.0)(np.concat([x, y])))
    assert mm.mmd2(range(30), range(30, 60), kernel=stored, estimator="paired") == close(expected)
    assert mm.hsic(x, y, kernel=lambda a, b: a @ b.T) == close(mm.hsic(x, y, kernel=Linear()))


def test_missing_values():
    x, y = np.random.default_rng(8).normal(size=(2, 30, 2))
    holed = x.copy()
    holed[0, 1] = np.nan
    assert mm.mmd2(holed, y) == close(dense.mmd2(Automatic()(np.concat([holed, y])), 30, "unbiased"))
    assert mm.mmd2(holed, y, nan_policy="omit") == mm.mmd2(x[1:], y)
    assert mm.mmd2(holed, y, nan_policy="omit", estimator="paired") == mm.mmd2(
        x[1:], y[1:], estimator="paired"
    )
    assert mm.hsic(y, holed) == mm.hsic(y[1:], x[1:])
    assert mm.hsic(y, holed, kernel=Linear(), nan_policy="omit") == mm.hsic(y[1:], x[1:], kernel=Linear())
    for estimate in (mm.mmd2, mm.hsic):
        assert estimate(holed, y, kernel=Linear().on(0)) == close(estimate(x[:, 0], y[:, 0], kernel=Linear()))
        for options in ({"kernel": Gaussian()}, {"nan_policy": "raise"}):
            with pytest.raises(InputError, match="y has a missing value in column 1, row 0"):
                estimate(y, holed, **options)
        with pytest.raises(InputError, match="without incomplete rows, has 0 rows"):
            estimate(x * np.nan, y, nan_policy="omit")


ROWS = np.arange(12.0).reshape(6, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mm.mmd2([1.0], [1, 2]), "x has 1 row, .* at least 2"),
        (lambda: mm.mmd2([], [1, 2]), "no rows"),
        (lambda: mm.mmd2([1, np.inf], [1, 2]), "infinite value in column 0, row 1"),
        (lambda: mm.mmd2(ROWS[:, 0], ROWS), "1 column against 2"),
        (lambda: mm.mmd2(ROWS, ROWS[1:], estimator="paired"), "x has 6, y has 5"),
        (lambda: mm.mmd2(ROWS, ROWS, estimator="linear"), "estimator must be one of"),
        (lambda: mm.mmd2(ROWS, ROWS, kernel="rbf"), "kernel must be"),
        (lambda: mm.mmd2(ROWS, ROWS, rank=3), "needs approximation"),
        (lambda: mm.mmd2(ROWS, ROWS, approximation="nystrom", rank=0), "rank must be"),
        (lambda: mm.mmd2(ROWS, ROWS, rng="seed"), "rng must be"),
        (lambda: mm.mmd2(ROWS, ROWS, workers=0), "workers must be"),
        (lambda: mm.hsic(ROWS[:3], ROWS[:3]), "3 rows, .* at least 4"),
        (lambda: mm.hsic(ROWS, ROWS[1:]), "x has 6, y has 5"),
        (lambda: mm.hsic(ROWS, ROWS, normalize="yes"), "True or False"),
        (lambda: mm.hsic(ROWS, ROWS, Gaussian()), "kernel=..."),
        (lambda: mm.hsic(ROWS, ROWS, ROWS, estimator="unbiased"), "two variables only"),
        (lambda: mm.hsic(ROWS, ROWS, ROWS, normalize=True), "two variables only"),
        (lambda: mm.hsic(ROWS, ROWS, ROWS, kernel=[None, None]), "each of the 3 variables"),
        (lambda: mm.hsic(ROWS, ROWS, ROWS, approximation="fourier", rank=512), "Use rank=25. or less"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((InputError, InputTypeError), match=message):
        call()


def _feature_grams(variables, approximation, rank):
    rng, samples = np.random.default_rng(0), [as_sample(v) for v in variables]
    features = [feature_map(Gaussian(1.5), s, approximation, rank, rng)(s) for s in samples]
    return [f @ f.T for f in features]


@pytest.mark.parametrize("approximation", ["nystrom", "fourier"])
@pytest.mark.parametrize("n", [30, 1100])
def test_estimates_on_features_are_those_of_their_gram_matrices(approximation, n):
    x, y, z = np.random.default_rng(9).normal(size=(3, n, 3))
    y += x**2
    options = {"kernel": Gaussian(1.5), "approximation": approximation, "rank": 12, "rng": 0}
    (pooled,) = _feature_grams([np.concat([x, y])], approximation, 12)
    for estimator in ("biased", "unbiased", "paired"):
        assert mm.mmd2(x, y, estimator=estimator, **options) == close(dense.mmd2(pooled, n, estimator))
    grams = _feature_grams([x, y, z], approximation, 12)
    for estimator in ("biased", "unbiased"):
        expected = dense.hsic(*grams[:2], estimator, normalize=True)
        assert mm.hsic(x, y, estimator=estimator, normalize=True, **options) == close(expected)
    assert mm.hsic(x, y, z, **options) == close(dense.dhsic(grams))


@pytest.mark.parametrize("estimate", [mm.mmd2, mm.hsic])
def test_features_are_never_stored(estimate):
    x, y = np.random.default_rng(10).normal(size=(2, 100_000, 2))
    estimate(x[:9000], y[:9000], approximation="nystrom", rank=128)
    tracemalloc.start()
    estimate(x, y, approximation="nystrom", rank=128, workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(x) * 128 * 8 / 2


@pytest.mark.parametrize("estimate", [mm.mmd2, mm.hsic])
def test_auto_moves_to_features_only_for_long_jobs(estimate, monkeypatch):
    x, y = np.random.default_rng(11).normal(size=(2, 200, 5))
    assert estimate(x, y, approximation="auto", rank=8) == estimate(x, y)
    monkeypatch.setattr("meanmap.engine.approximation.FULL_WORK", 1e3)
    assert estimate(x, y, approximation="auto", rank=8) == estimate(x, y, approximation="nystrom", rank=8)
    assert estimate(x, y, approximation="auto", rank=8) != estimate(x, y)
