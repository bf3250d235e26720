import numpy as np
import pytest

import meanmap as mm
from meanmap.kernels import Automatic


def test_effects_are_on_the_gates_scale():
    rng = np.random.default_rng(0)
    x, y = (
        {"moved": rng.normal(50 + 5 * k, 10, 4000), "flag": rng.random(4000) < 0.5 + 0.1 * k} for k in (0, 1)
    )
    columns = mm.mmd_test(x, y, kernel=Automatic(), n_resamples=99, rng=0).columns
    changes = {}
    for check in mm.gate(x, y, rng=0).checks:
        changes[check.columns] = max(check.change, changes.get(check.columns, 0))
    for name, true in (("moved", 0.5), ("flag", 0.2)):
        assert columns[name].effect == pytest.approx(changes[name,], abs=0.02)
        assert columns[name].effect == pytest.approx(true, abs=0.07)
        assert 0.05 < columns[name].interval[1] - columns[name].interval[0] < 0.15


def test_of_several_samples_the_farthest_from_the_first_gives_the_effect():
    rng = np.random.default_rng(1)
    table = rng.normal(size=(3, 1500, 2)) + np.array([[0, 0], [1, 0.2], [0.3, -0.6]])[:, None]
    data = {"a": table[..., 0].ravel(), "b": table[..., 1].ravel(), "by": np.repeat(list("pqr"), 1500)}
    columns = mm.compare(data, "by", kernel=Automatic(), n_resamples=99, rng=0).columns
    assert [columns[name].effect for name in "ab"] == pytest.approx([1, 0.6], abs=0.12)


def test_the_mix_of_strata_is_no_effect():
    rng = np.random.default_rng(2)
    x, y = ({"site": (site := rng.random(2000) < p), "v": rng.normal(3.0 * site)} for p in (0.2, 0.8))
    assert mm.mmd_test(x, y, strata="site", n_resamples=99, rng=0).columns["v"].effect < 0.08


def test_own_units_are_those_of_the_rows():
    x, y = np.random.default_rng(3).lognormal(size=(2, 301, 3))
    y[:100, 1], x[:, 2] = np.nan, np.nan
    columns = mm.mmd_test(x, y, n_resamples=99, rng=0).columns
    assert columns[1].missing == pytest.approx((0, 100 / 301))
    assert columns[1].centre == pytest.approx((np.median(x[:, 1]), np.median(y[100:, 1])))
    assert columns[1].mean == pytest.approx((x[:, 1].mean(), y[100:, 1].mean()))
    assert columns[1].spread == pytest.approx((x[:, 1].std(ddof=1), y[100:, 1].std(ddof=1)))
    assert np.isnan([columns[2].centre[0], columns[2].mean[0], columns[2].spread[0]]).all()


def test_far_values_are_named_with_their_share():
    x, y = np.random.default_rng(4).normal(size=(2, 2000, 5))
    y[::100, 3] = -999
    result = mm.mmd_test(x, y, n_resamples=199, rng=0)
    first = next(iter(result.columns.values()))
    assert (first.name, first.aspect) == (3, "far values")
    assert first.pvalue <= 0.05
    assert first.far == pytest.approx((0, 0.01), abs=1e-5)
    assert -999 <= first.usual[0] < -4
    assert result.view == "the very low values of column 3"


def test_whole_numbers_are_codes_too():
    rng = np.random.default_rng(5)
    x, y = 2 * rng.integers(25, size=(2, 400)) + (rng.random((2, 400)) < [[0.25], [0.75]])
    change = mm.mmd_test({"store": x}, {"store": y}, n_resamples=199, rng=0).columns["store"]
    assert (change.kind, change.aspect, change.pvalue) == ("number", "shares", 0.005)
    level, shares = next(iter(change.shares.items()))
    assert shares == ((x == level).mean(), (y == level).mean())


def test_a_column_of_vectors_is_one_entry():
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(6)
    x, y = (
        pd.DataFrame({"age": rng.normal(size=300), "emb": list(rng.normal(size=(300, 60)) + shift)})
        for shift in (0, 0.12 * rng.choice([-1, 1], 60))
    )
    columns = mm.mmd_test(x, y, n_resamples=199, rng=0).columns
    assert list(columns) == ["emb", "age"]
    assert (columns["emb"].kind, columns["emb"].pvalue) == ("vector", 0.005)
    assert 0.05 < columns["emb"].effect < 0.2
