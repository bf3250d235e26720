import dataclasses
import json
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import meanmap as mm
from meanmap.kernels import Automatic, Gaussian, Linear, Precomputed
from tests.shared import reference_cases, reference_kernel, reference_sample

FLOOR = 1 / 2000
BOTH = pytest.mark.parametrize("kernel", [None, Gaussian()], ids=["default", "one kernel"])


@pytest.fixture
def normal():
    return lambda *shape, rng=np.random.default_rng(1): rng.normal(size=shape)  # noqa: B008


def textbook(x, y, h):
    xx, yy, xy = (np.exp(-cdist(a, b, "sqeuclidean") / (2 * h * h)) for a, b in ((x, x), (y, y), (x, y)))
    n, m = len(x), len(y)
    return (xx.sum() - n) / n / (n - 1) + (yy.sum() - m) / m / (m - 1) - 2 * xy.mean()


@pytest.mark.parametrize(("n", "m"), [(5, 9), (193, 7), (211, 300), (1201, 331)])
def test_the_statistic_uses_every_row(normal, n, m):
    x, y = normal(n, 3), normal(m, 3) + 0.4
    result = mm.mmd_test(x, y, kernel=Gaussian(1.5), rng=0)
    assert result.statistic == pytest.approx(textbook(x, y, 1.5), abs=1e-6)
    assert result.score == result.statistic
    assert result.sizes == (n, m)


def test_several_samples_give_the_weighted_mean_of_their_pairs(normal):
    samples = [normal(n, 2) + shift for n, shift in ((30, 0), (45, 0.5), (12, 1), (70, 0), *[(9, 0)] * 4)]
    for count in (3, 8):
        pairs = list(combinations(samples[:count], 2))
        expected = np.average(
            [textbook(a, b, 1) for a, b in pairs], weights=[len(a) * len(b) for a, b in pairs]
        )
        assert mm.mmd_test(*samples[:count], kernel=Gaussian(1), rng=0).statistic == pytest.approx(expected)


def test_few_arrangements_are_enumerated(normal):
    rows = normal(10, 2)
    every = [textbook(rows[list(i)], np.delete(rows, i, axis=0), 1) for i in combinations(range(10), 4)]
    result = mm.mmd_test(rows[:4], rows[4:], kernel=Gaussian(1))
    assert result.pvalue == pytest.approx(np.mean(np.array(every) >= every[0] - 1e-12))
    assert np.sort(result.null_distribution) == pytest.approx(np.sort(every[1:]))


@pytest.mark.parametrize("case", reference_cases("mmd2_unbiased_permutation_p"))
def test_reference_pvalues(case):
    x, y = reference_sample(case["x"]), reference_sample(case["y"])
    result = mm.mmd_test(
        x, y, kernel=reference_kernel(case["kernel_x"]), n_resamples=19_999, rows="independent", rng=0
    )
    p = case["value"]
    assert result.pvalue == pytest.approx(p, abs=4 * (p * (1 - p) * (1e-5 + 1 / 19_999)) ** 0.5)


def test_the_effect_of_a_linear_kernel_is_cohens_d(normal):
    x, y = normal(4000), 3 * (normal(4000) / 3 + 0.5)
    d = (y.mean() - x.mean()) / np.sqrt((x.var(ddof=1) + y.var(ddof=1)) / 2)
    assert mm.mmd_test(x, y, kernel=Linear(), rng=0).effect == pytest.approx(d, abs=1e-3)


@BOTH
@pytest.mark.parametrize("shift", [0, 0.3, 0.6])
def test_the_threshold_agrees_with_the_pvalue(normal, kernel, shift):
    result = mm.mmd_test(normal(60, 2), normal(60, 2) + shift, kernel=kernel, rng=0)
    for alpha in (result.pvalue, result.pvalue * 0.9, 0.5):
        assert (result.score > result.threshold(alpha)) == (result.pvalue <= alpha)


@BOTH
def test_a_pvalue_is_never_zero(normal, kernel):
    result = mm.mmd_test(normal(30, 2), normal(30, 2) + 6, kernel=kernel, n_resamples=99, rng=0)
    assert result.pvalue == 0.01
    assert "at most once in" in str(result)


@BOTH
@pytest.mark.parametrize("n", [100, 1280])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_draws_that_all_tie_give_one(kernel, n, dtype):
    x = np.full(n, 0.1, dtype)
    assert mm.mmd_test(np.append(x[1:], dtype(0.7)), x, kernel=kernel, rng=0).pvalue == 1
    assert mm.mmd_test(x, x, kernel=kernel, rng=0).pvalue == 1


@BOTH
def test_sorted_rows_are_as_if_shuffled(normal, kernel):
    result = mm.mmd_test(np.sort(normal(96)), np.sort(normal(96)) + 0.8, kernel=kernel, rng=0)
    assert result.pvalue < 0.01
    assert result.rows == "independent"
    rng = np.random.default_rng(0)
    x, y = rng.random(300), rng.random(41)
    plain, ordered = (mm.mmd_test(each, y, kernel=kernel, rng=0) for each in (x, np.sort(x)))
    assert ordered.statistic == pytest.approx(plain.statistic)
    assert ordered.pvalue == pytest.approx(plain.pvalue, abs=0.15)


@BOTH
@pytest.mark.parametrize(("offset", "dtype", "width"), [(2e4, np.float32, 2), (1.7e9, np.float64, 1)])
def test_an_offset_changes_nothing(normal, kernel, offset, dtype, width):
    x, y = ((offset + rows).astype(dtype) for rows in (normal(50, width), normal(50, width) + 0.4))
    far, near = (mm.mmd_test(x - c, y - c, kernel=kernel, rng=0) for c in (dtype(0), dtype(offset)))
    assert far.statistic == pytest.approx(near.statistic, rel=1e-6)
    assert far.pvalue == pytest.approx(near.pvalue, abs=0.005)


def test_a_tiny_sample_against_a_large_one(normal):
    assert mm.mmd_test(normal(193, 2), normal(7, 2) + 3, rng=0).pvalue == FLOOR


def test_an_outlier_hides_no_shift(normal):
    x = normal(80, 2)
    x[3, 0] = 999_999_999
    for kernel in (None, Automatic()):
        assert mm.mmd_test(x, normal(80, 2) + np.array([1.5, 0]), kernel=kernel, rng=0).pvalue == FLOOR


def test_many_tiny_columns_hide_no_shift(normal):
    spreads = np.array([3, 3] + [0.001] * 198)
    x, y = normal(50, 200) * spreads, normal(50, 200) * spreads
    y[:, 0] += 3
    result = mm.mmd_test(x, y, rng=0)
    assert result.pvalue < 0.05
    assert next(iter(result.columns)) == 0


def test_one_overwhelming_column_of_many_reaches_the_floor(normal):
    x, y = normal(100, 200), normal(100, 200)
    y[:, 17] += 5
    result = mm.mmd_test(x, y, rng=0)
    assert result.pvalue == result.columns[17].pvalue == FLOOR
    assert "column 17" in result.view


def test_rounding_errors_are_constants(normal):
    x, y = normal(60), normal(60)
    result = mm.mmd_test({"a": x, "c": [0.3] * 60}, {"a": y, "c": [0.1 + 0.2] * 60}, rng=0)
    assert result.pvalue == mm.mmd_test(x, y, rng=0).pvalue
    assert any("constant" in note and "'c'" in note for note in result.notes)
    assert result.columns["c"].pvalue == 1


def test_a_sample_against_itself_explains_its_negative_statistic(normal):
    x = normal(50, 2)
    result = mm.mmd_test(x, x[::-1], rng=0)
    assert result.statistic < 0 == result.effect
    assert "negative" in str(result)
    assert result.witness.norm() == 0


def test_an_unfitting_bandwidth_gets_a_note(normal):
    result = mm.mmd_test(normal(40, 5) * 500, normal(40, 5) * 500 + 900, kernel=Gaussian(1), rng=0)
    assert any("unrelated" in note and "would fit" in note for note in result.notes)


@BOTH
def test_the_seed_alone_fixes_the_pvalue(normal, kernel, monkeypatch):
    x, y = normal(700, 3), normal(650, 3) + 0.05
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first = mm.mmd_test(x, y, kernel=kernel)
    monkeypatch.setattr("meanmap.engine.tiles.SIDE", 96)
    assert mm.mmd_test(x, y, kernel=kernel, rng=first.seed, workers=1).pvalue == first.pvalue
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_the_kernel_depends_on_neither_labels_nor_order_and_is_reusable(normal):
    rows = normal(1500, 3) * [1, 10, 100]
    first = mm.mmd_test(rows[:700], rows[700:], rng=0)
    assert mm.mmd_test(rows[::-1][:90], rows[::-1][90:], rng=1).kernel == first.kernel
    assert mm.mmd2(rows[:700], rows[700:], kernel=first.kernel) == pytest.approx(first.statistic, abs=1e-7)


def test_a_gram_matrix_gives_the_pvalue_of_its_data(normal):
    rows, kernel = normal(300, 2), Gaussian(1)
    stored = mm.mmd_test(range(140), range(140, 300), kernel=Precomputed(kernel(rows)), rng=3)
    assert stored.pvalue == mm.mmd_test(rows[:140], rows[140:], kernel=kernel, rng=3).pvalue


def test_categories_are_matched_by_name():
    def test(names):
        return mm.mmd_test(np.repeat(names[:3], 20), np.repeat(names[1:], 20), rng=0)

    result = test(["fig", "kiwi", "plum", "sloe"])
    assert result.pvalue == test(["z", "b", "a", "c"]).pvalue == FLOOR
    assert result.columns[0].shares["fig"] == (pytest.approx(1 / 3), 0)


def test_missing_values(normal):
    x, y = (pd.DataFrame(normal(100, 3), columns=list("abc")) for _ in range(2))
    y.loc[4, "b"] = np.nan
    assert mm.mmd_test(x, y, rng=0).pvalue > 0.05
    with pytest.raises(ValueError, match="y has a missing value in column 'b', row 4"):
        mm.mmd_test(x, y, kernel=Gaussian())
    omitted = mm.mmd_test(x, y, kernel=Gaussian(), nan_policy="omit")
    assert omitted.sizes == (100, 99)
    assert "Dropped incomplete rows: 1 of y." in omitted.notes
    y.loc[:59, "b"] = np.nan
    column = next(iter(mm.mmd_test(x, y[::-1][["c", "b", "a"]], rng=0).columns.values()))
    assert (column.name, column.pvalue, column.aspect, column.missing) == (
        "b",
        FLOOR,
        "missing values",
        (0, 0.6),
    )


def test_columns_say_what_changed_in_their_own_units(normal):
    x, y = normal(2000, 4), normal(2000, 4) * [1, 1.5, 1, 1] + [0.3, 0, 0, 0]
    columns = mm.mmd_test(100 + 10 * x, 100 + 10 * y, rng=0).columns
    assert [columns[j].aspect for j in (0, 1)] == ["centre", "spread"]
    assert columns[0].interval[0] < 0.3 < columns[0].interval[1]
    assert columns[0].centre == pytest.approx((100, 103), abs=0.8)
    assert columns[1].spread == pytest.approx((10, 15), abs=0.6)
    assert min(columns[2].pvalue, columns[3].pvalue) > 0.05


def test_a_change_in_no_single_column_is_called_joint(normal):
    x = normal(200, 4)
    x[:, 1] = x[:, 0] + 0.3 * x[:, 1]
    y = np.random.default_rng(0).permuted(x, axis=0)
    result = mm.mmd_test(x, y, rng=0)
    assert result.pvalue == FLOOR
    assert "joint" in str(result)


@pytest.mark.parametrize("approximation", [None, "nystrom"])
@pytest.mark.parametrize(
    "change",
    [
        lambda y: y + np.array([0.8, 0, 0, 0, 0]),
        lambda y: y * 1.4,
        lambda y: y + 0.6 * y[:, :1] * np.array([0, 2, 0, 0, 0]),
        lambda y: np.where(np.arange(len(y))[:, None] % 5, y, 0.1 * y + 1),
    ],
    ids=["shift", "scale", "correlation", "cluster"],
)
def test_the_witness_tells_fresh_rows_apart(normal, change, approximation):
    result = mm.mmd_test(normal(300, 5), change(normal(300, 5)), approximation=approximation, rng=0)
    a, b = result.witness(normal(1000, 5)), result.witness(change(normal(1000, 5)))
    assert result.witness.norm() == pytest.approx(1)
    assert a.mean() - b.mean() > 5 * np.sqrt((a.var() + b.var()) / 1000)


def test_features_of_full_rank_give_the_full_test(normal):
    x, y = normal(60, 6), normal(70, 6) + 0.2
    full, mapped = (
        mm.mmd_test(x, y, kernel=Gaussian(), rng=0, **o)
        for o in ({}, {"approximation": "nystrom", "rank": 130})
    )
    assert (mapped.statistic, mapped.effect) == pytest.approx((full.statistic, full.effect), rel=1e-5)
    assert mapped.approximation == "nystrom"


def test_a_result_is_a_frozen_record(normal):
    result = mm.mmd_test({"a\x1b[2J": normal(40)}, {"a\x1b[2J": normal(40) + 2}, rng=0)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.statistic = 0
    with pytest.raises(TypeError):
        iter(result)
    assert "\x1b" not in str(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["pvalue"] == FLOOR
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_too_few_rows_cannot_tell():
    result = mm.mmd_test([0, 1, 2], [10, 11, 12])
    assert (result.verdict, result.pvalue) == ("cannot tell", 0.1)
    assert "More independent rows" in str(result)


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([1.0], [1.0, 2.0], {}, "x has 1 row, but a two-sample test needs at least 2"),
        (np.ones(25), np.ones((30, 2)), {}, "1 column against 2"),
        ({"a": [1, 2]}, {"a": [1, 2], "b": [1, 2]}, {}, "column 'b', which x lacks"),
        ([1, 2], [1, 2], {"n_resamples": 10**9}, "n_resamples must be from 1 to 10,000,000"),
        ([1, 2], [1, 2], {"method": "bootstrap"}, "method must be one of"),
        ([1, 2], [1, 2], {"groups": [1, 2, 3]}, "groups has 3 labels for 2 and 2 rows"),
        ([1, 2], [1, 2], {"rows": "series", "method": "gamma"}, "needs independent rows"),
        ([f"ac{i}" for i in range(20)], [f"gt{i}" for i in range(20)], {}, "Spectrum"),
    ],
)
def test_bad_input_names_its_cause(x, y, options, message):
    with pytest.raises(mm.InputError, match=message):
        mm.mmd_test(x, y, **options)


def test_the_number_of_category_levels_is_limited():
    table = {
        "code": np.char.add("c", np.repeat(np.arange(100_001), 2).astype(str)),
        "value": np.zeros(200_002),
    }
    with pytest.raises(mm.InputError, match=r"'code' has 100,001 levels.*at most 100,000"):
        mm.mmd_test(table, table, columns=["code", "value"])


def test_one_sample_among_many_is_found(normal):
    assert mm.mmd_test(*(normal(40) for _ in range(29)), normal(40) + 1, rng=0).pvalue < 0.01
    assert mm.mmd_test(normal(500) + 1, *(normal(3) for _ in range(20)), rng=0).pvalue < 0.01


@pytest.mark.filterwarnings("error")
def test_a_column_may_span_all_of_float64(normal):
    x, y = normal(200, 2), normal(200, 2) + np.array([0, 1])
    x[0, 0], y[0, 0] = 1e308, -1e308
    result = mm.mmd_test(x, y, rng=0)
    assert (result.verdict, next(iter(result.columns))) == ("differ", 1)
