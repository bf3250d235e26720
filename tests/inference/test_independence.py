import json
import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from meanmap.data.convert import as_sample
from meanmap.kernels import Gaussian, Linear
from meanmap.options import Options
from meanmap.rows.blocks import make_blocks
from meanmap.rows.structure import Structure
from tests.shared import reference_cases, reference_kernel, reference_sample

FLOOR = 1 / 2000
BOTH = pytest.mark.parametrize("kernel", [None, Gaussian()], ids=["default", "one kernel"])


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def textbook(k, l):
    centring = np.eye(len(k)) - 1 / len(k)
    return np.sum(centring @ k @ centring * l) / len(k) ** 2


@pytest.mark.parametrize("options", [{}, {"approximation": "nystrom", "rank": 211}], ids=["full", "features"])
@pytest.mark.parametrize("n", [9, 41, 211])
def test_each_draw_is_the_hsic_of_rearranged_rows(rng, n, options):
    x, y = rng.normal(size=(2, n, 4))
    result = mm.hsic_test(x, y, kernel=Gaussian(2), n_resamples=5, rng=7, **options)
    k, l, seeds = Gaussian(2)(x), Gaussian(2)(y), Options(seed=7)
    blocks = make_blocks([as_sample(x), as_sample(y)], Structure(), 24 if options else 64)
    expected = []
    for partners in blocks.shuffles.draw(6, seeds.stream("draws"))[1:]:
        order = np.arange(n)
        order[blocks.rows] = blocks.rows[partners]
        expected.append(textbook(k, l[np.ix_(order, order)]))
    assert result.statistic == pytest.approx(textbook(k, l), rel=1e-5)
    assert result.null_distribution == pytest.approx(expected, rel=1e-5)
    assert result.effect == pytest.approx(max(mm.hsic(x, y, kernel=Gaussian(2), normalize=True), 0), abs=1e-6)


def test_few_arrangements_are_enumerated(rng):
    x, y = rng.normal(size=(2, 5))
    k, l = Gaussian(1)(x), Gaussian(1)(y)
    every = np.array([textbook(k, l[np.ix_(order, order)]) for order in permutations(range(5))])
    assert mm.hsic_test(x, y, kernel=Gaussian(1)).pvalue == pytest.approx(np.mean(every >= every[0] - 1e-14))


@pytest.mark.parametrize("case", reference_cases("hsic_permutation_p"))
def test_reference_pvalues(case):
    kernels = reference_kernel(case["kernel_x"]), reference_kernel(case["kernel_y"])
    x, y = reference_sample(case["x"]), reference_sample(case["y"])
    result, p = (
        mm.hsic_test(x, y, kernel=kernels, n_resamples=19_999, rows="independent", rng=0),
        case["value"],
    )
    assert result.pvalue == pytest.approx(p, abs=4 * (p * (1 - p) * (1e-5 + 1 / 19_999)) ** 0.5)


@BOTH
def test_draws_that_all_tie_give_one(rng, kernel):
    assert mm.hsic_test([0] * 9 + [0.7], [0.1, 0.3] * 5, kernel=kernel, rng=0).pvalue == 1
    for n in (30, 700):
        constant = mm.hsic_test(np.full(n, 0.1), rng.normal(size=n), kernel=kernel, rng=0)
        assert (constant.statistic, constant.effect, constant.pvalue) == (0, 0, 1)
        assert all(column.pvalue == 1 for column in constant.columns.values())


@BOTH
def test_a_curve_over_an_even_grid_is_found(rng, kernel):
    x = np.linspace(0, 12, 200)
    result = mm.hsic_test(x, np.sin(x) + 0.3 * rng.normal(size=200), kernel=kernel, rng=0)
    assert result.pvalue < 0.01
    assert result.rows == "independent"


@BOTH
def test_a_rare_flag_is_found(rng, kernel):
    flag = np.repeat([1.0, 0.0], [8, 72])
    assert mm.hsic_test(flag, 3 * flag + rng.normal(size=80), kernel=kernel, rng=0).pvalue < 0.005


@BOTH
def test_units_and_threads_change_nothing(rng, kernel):
    x, y = rng.normal(size=(2, 600, 2))
    first = mm.hsic_test(x, y, kernel=kernel, rng=0)
    assert mm.hsic_test(x, 1000 * y, kernel=kernel, rng=0, workers=1).pvalue == first.pvalue


def test_one_pair_of_columns_among_many_is_found_and_named(rng):
    x, y = rng.normal(size=(2, 300, 20))
    y[:, 4] += 0.6 * x[:, 11]
    result = mm.hsic_test(x, y, rng=0)
    assert result.pvalue == FLOOR
    assert set(list(result.columns)[:2]) == {"x[11]", "y[4]"}
    assert result.columns["x[11]"].effect == pytest.approx(0.6 / 1.36**0.5, abs=0.12)
    assert list(result.columns.values())[2].pvalue > 0.05


def test_one_overwhelming_column_of_many_reaches_the_floor(rng):
    x = rng.normal(size=(100, 200))
    assert mm.hsic_test(x, x[:, 3] + 0.1 * rng.normal(size=100), rng=0).pvalue == FLOOR


def test_one_column_of_thousands_is_named(rng):
    x = rng.normal(size=(96, 4200))
    result = mm.hsic_test(x, x[:, 3] + 0.3 * rng.normal(size=96), n_resamples=99, rng=0)
    assert (result.pvalue, result.view) == (0.01, "the relation of x[3] with y")


def test_the_witness_is_high_where_values_meet(rng):
    x = rng.normal(size=300)
    witness = mm.hsic_test(x, x + rng.normal(size=300), rng=0).witness
    assert witness(1.0, 1.0) > 0 > witness(1.0, -1.0)


def test_incomplete_rows_are_dropped_and_counted(rng):
    table = pd.DataFrame({"a": rng.normal(size=50), "b": rng.choice(["u", "v"], 50)})
    table.loc[[3, 9], "a"] = np.nan
    result = mm.hsic_test(table["a"], table["b"], rng=0)
    assert result.sizes == (48, 48)
    assert "Dropped 2 incomplete rows of 50." in result.notes
    with pytest.raises(ValueError, match="column 'a', row 3"):
        mm.hsic_test(table["a"], table["a"], kernel=Gaussian())


def test_a_result_outlives_changes_to_its_data(rng):
    x = rng.normal(size=(80, 2))
    result = mm.hsic_test(x, x[:, 0], rng=0)
    copy = pickle.loads(pickle.dumps(result))
    x[:] = 0
    assert json.dumps(result.to_dict(), allow_nan=False) == json.dumps(copy.to_dict())


def test_a_blind_kernel_says_so(rng):
    result = mm.hsic_test(*rng.normal(size=(2, 30)), kernel=Linear())
    assert any("cannot see" in note for note in result.notes)


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="x has 5, y has 4"):
        mm.hsic_test(range(5), range(4))
    with pytest.raises(ValueError, match=r"3 rows.*at least 4"):
        mm.hsic_test(range(3), range(3))
