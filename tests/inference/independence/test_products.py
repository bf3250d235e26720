import numpy as np
import pytest

import meanmap as mm
from meanmap.data.convert import as_sample
from meanmap.inference.independence.joint_influence import influence_sums
from meanmap.inference.independence.products import Bins
from meanmap.kernels import Gaussian, Linear
from meanmap.rows.structure import Structure


def test_bins_sum_the_products_of_features_centred_within_strata():
    rng = np.random.default_rng(0)
    x, y, strata = rng.normal(size=(500, 2)), rng.normal(size=(500, 3)), rng.integers(3, size=500)
    bins = Bins.of(500, Structure("series", strata=strata))
    (sums,) = bins.centred_sums(
        lambda page, _: [(page[0].host, page[1].host)], [as_sample(x), as_sample(y)], 1
    )
    f, g = (own - np.array([own[strata == s].mean(axis=0) for s in range(3)])[strata] for own in (x, y))
    labels = bins.partition.labels
    expected = [f[labels == b].T @ g[labels == b] for b in range(len(bins))]
    np.testing.assert_allclose(sums.products, expected, atol=1e-9)
    shown = (f**2).T @ g**2 / 500 / np.outer(f.var(axis=0), g.var(axis=0))
    np.testing.assert_allclose(sums.shown_variance, np.minimum(shown, 1))


def test_the_mean_influence_is_the_joint_statistic():
    x, y, noise = np.random.default_rng(1).normal(size=(3, 300)) + 1
    variables = x, y, x * y + noise
    bins = Bins.of(300, Structure("series"))
    sums = influence_sums([Linear()] * 3, [as_sample(each) for each in variables], bins, 4)
    statistic = np.sum((sums.sum(axis=0) / 300) ** 2)
    assert statistic == pytest.approx(mm.hsic(*variables, kernel=Linear()), rel=0.01)


@pytest.mark.parametrize("rows", [{"rows": "series"}, {"groups": np.repeat(np.arange(20), np.arange(1, 21))}])
def test_no_row_is_cut_from_a_statistic(rows):
    x, y, z = np.random.default_rng(2).normal(size=(3, 210)).cumsum(axis=1)
    options = {"kernel": Gaussian(), "n_resamples": 19, **rows}
    assert mm.hsic_test(x, y, **options).statistic == pytest.approx(
        mm.hsic(x, y, kernel=Gaussian(), estimator="biased")
    )
    assert mm.coco_test(x, y, **options).statistic == pytest.approx(mm.coco(x, y, Gaussian()).value)
    joint = mm.hsic_test(x, y, z, approximation=None, **options)
    assert joint.statistic == pytest.approx(mm.hsic(x, y, z, kernel=Gaussian()))


@pytest.mark.parametrize("test", [mm.hsic_test, mm.coco_test])
def test_rare_flags_that_never_meet_are_no_evidence(test):
    groups = np.repeat(np.arange(200), 1 + np.arange(200) % 23)
    assert test(groups % 20 == 0, groups % 20 == 7, groups=groups, rng=0).pvalue > 0.2
