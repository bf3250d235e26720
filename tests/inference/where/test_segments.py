import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

import meanmap as mm
from meanmap.data.convert import as_sample
from meanmap.inference.where.conditions import Conditions
from meanmap.inference.where.segments import _log_hypergeometric_tail
from meanmap.kernels import Linear

QUICK = {"n_resamples": 199, "rng": 0}


def orders(rng, rows):
    return pd.DataFrame(
        {
            "shop": rng.choice(list("abcdef"), rows),
            "courier": rng.integers(4, size=rows),
            "price": rng.normal(50, 10, rows),
            "weight": np.where(rng.random(rows) < 0.1, np.nan, rng.gamma(3, size=rows)),
        }
    )


def broken(table):
    return table.assign(price=table.price + 60 * ((table.shop == "c") & (table.courier == 2)))


@pytest.mark.parametrize("options", [{}, {"rows": "series"}, {"groups": np.arange(4000) // 10}])
def test_a_planted_segment_is_named(options):
    rng = np.random.default_rng(0)
    x, y = orders(rng, 2000), broken(orders(rng, 2000))
    result = mm.mmd_test(x, y, labels=("May", "June"), **options, **QUICK)
    first = result.segments[0]
    assert first.rule.startswith("shop = c and courier = 2 and price ")
    assert first.shares == pytest.approx([len(each.query(pandas_rule(first))) / 2000 for each in (x, y)])
    assert first.pvalue <= 0.02
    assert first.rule in str(result)
    assert json.dumps(result.to_dict()["segments"], allow_nan=False).count('"rule"') == len(result.segments)
    assert list(result.to_frame("segments")) == ["rule", "shares[May]", "shares[June]", "pvalue"]


def pandas_rule(segment):
    parts = (
        f"{c.column} {'==' if c.operator == '=' else c.operator} {c.value!r}" for c in segment.conditions
    )
    return " and ".join(parts)


def test_one_sample_of_several():
    rng = np.random.default_rng(0)
    (first, *_) = mm.mmd_test(
        orders(rng, 1500), broken(orders(rng, 1500)), orders(rng, 1500), **QUICK
    ).segments
    assert set(first.columns) == {"shop", "courier", "price"}


def test_a_rule_on_one_column_is_not_printed_beside_that_column():
    x, y = np.random.default_rng(0).normal(size=(2, 500, 3))
    y[:100, 1] = -999
    result = mm.mmd_test(x, np.random.default_rng(1).permutation(y), **QUICK)
    assert result.segments[0].columns == (1,)
    assert result.segments[0].shares == (0, 0.2)
    assert "Where" not in str(result)


def independent(rng):
    return *rng.lognormal(size=(2, 150, 4)).round(1), {}


def series(rng):
    values = rng.normal(size=(2, 400, 3))
    for t in range(1, 400):
        values[:, t] += 0.93 * values[:, t - 1]
    return *values[:, 100:], {"rows": "series"}


def groups(rng):
    values = rng.normal(size=(2, 20, 1, 3)) + 0.3 * rng.normal(size=(2, 20, 15, 3))
    return *values.reshape(2, -1, 3), {"groups": np.arange(600) // 15}


def strata(rng):
    """The samples have other mixes of the strata, and are alike within each."""
    labels = rng.random((2, 300)) < [[0.2], [0.8]]
    return *(rng.normal(size=(2, 300, 2)) + 3 * labels[..., None]), {"strata": labels.ravel()}


def weights(rng):
    x, y = rng.normal(size=(2, 300, 2))
    y[:, 0] += 0.8
    return x, y, {"weights": [np.exp(0.8 * x[:, 0]), None]}


@pytest.mark.parametrize("make", [independent, series, groups, strata, weights])
def test_false_segments_are_rare(make):
    """Taken as plain independent rows, all but the first give a segment nearly every time."""
    rng, found = np.random.default_rng(0), 0
    for _ in range(25):
        x, y, options = make(rng)
        found += bool(mm.mmd_test(x, y, kernel=Linear(), n_resamples=99, rng=rng, **options).segments)
    assert found <= 4


def test_rounding_makes_no_segment():
    x, y = np.random.default_rng(0).choice([0.1, 0.2, 0.5], (2, 400, 2))
    assert mm.mmd_test(x, y + 273.15 - 273.15, **QUICK).segments == ()


def test_each_condition_means_the_rows_that_were_counted():
    rng = np.random.default_rng(0)
    table = orders(rng, 300).assign(
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(40, size=300), "D")
    )
    rows = as_sample(table.assign(tiny=rng.normal(size=300) * 1e-200, same=1.0, none=np.nan))
    conditions, every = Conditions.of(rows), np.arange(300)
    counts = conditions.counts(every, None)
    for index, count in enumerate(counts):
        met = np.flatnonzero(conditions.condition(index).holds(rows))
        assert np.array_equal(met, conditions.meet(index, every))
        assert len(met) == count
    # The costs are those of a Bonferroni correction.
    assert np.exp(-conditions.cost).sum() == pytest.approx(1)


@pytest.mark.parametrize(("hits", "drawn"), [(30, 30), (22, 30), (0, 12), (3, 40), (120, 200)])
def test_the_exact_tail(hits, drawn):
    law = hypergeom(500, 200, drawn)
    expected = law.sf(hits - 1) if hits >= law.mean() else law.cdf(hits)
    assert _log_hypergeometric_tail(hits, drawn, 200, 500) == pytest.approx(math.log(expected))
