import numpy as np
import pytest

import meanmap as mm
from meanmap.data.ties import merge_ties, recurring_whole_numbers

DETOURS = {
    "kelvin": lambda values: values + 273.15 - 273.15,
    "float32": lambda values: values.astype(np.float32).astype(float),
    "kelvin in float32": lambda values: (
        (values.astype(np.float32) + np.float32(273.15)).astype(float) - 273.15
    ),
    "miles": lambda values: values / 1.609344 * 1.609344,
}


def partition(column):
    return np.unique_inverse(column)[1].tolist()


@pytest.mark.parametrize("detour", DETOURS)
@pytest.mark.parametrize("levels", [[0.1, 0.2, 0.5], [-0.7, 1 / 3, 123456.789], np.arange(1, 90) / 10])
def test_a_detour_makes_no_new_value(detour, levels):
    values = np.random.default_rng(0).choice(levels, (400, 1))
    values[::7] = np.nan
    mixed = np.concat([values, DETOURS[detour](values)])
    assert partition(merge_ties(mixed)[:, 0]) == partition(np.tile(values[:, 0], 2))


def test_differences_of_rounded_values_are_tied():
    rng = np.random.default_rng(1)
    before, gain = rng.normal(70, 30, 500).round(1), rng.choice([0, 0.1, 0.2, 0.3], 500)
    columns = np.stack([(before + gain).round(1) - before, before * 3 / 3 - before + gain], axis=1)
    assert [partition(each) for each in merge_ties(columns).T] == [partition(gain)] * 2
    assert np.ptp(merge_ties(np.diff(1.7e9 + np.arange(4000) * 0.1)[:, None])) == 0


@pytest.mark.parametrize(
    "levels",
    [
        [0, 1, 2, 999_999_999],
        [0, 1 / 3, 2 / 3, 1e12],
        [0, 40.7128, 40.7131],
        [0, 1.7e9, 1.7e9 + 1],
        [1e6 + 0.25, 1e6 + 0.5],
        [1e-30, 2e-30, 3e-30],
        [1.00001, 1.00002],
        np.append(0, 50 + np.random.default_rng(2).random(200) / 1e4),
    ],
)
def test_real_differences_stay(levels):
    values = np.repeat(np.array(levels, float), 3)[:, None]
    assert merge_ties(values) is values


@pytest.mark.parametrize("detour", DETOURS)
@pytest.mark.parametrize("shares", [[1, 1, 1], [18, 1, 1], [1, 0, 0]])
def test_the_default_test_sees_no_detour(detour, shares):
    x = np.repeat([0.1, 0.2, 0.5], np.array(shares) * 300 // sum(shares))
    x = np.random.default_rng(3).permutation(x)
    result = mm.mmd_test(x, DETOURS[detour](x[::-1]), n_resamples=99, rng=0)
    assert result.pvalue > 0.3
    assert result.effect < 0.01


def test_which_whole_numbers_recur():
    rows = np.arange(100.0)
    columns = [
        rows % 5,
        np.where(rows < 9, np.nan, rows % 5),
        rows % 2,
        rows % 5 / 2,
        rows // 2,
        rows * np.nan,
    ]
    assert recurring_whole_numbers(np.stack(columns, axis=1)).tolist() == [True, True, *[False] * 4]
