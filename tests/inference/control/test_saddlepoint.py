import numpy as np
import pytest
from scipy.stats import hypergeom, norm

from meanmap.inference.control.saddlepoint import log_tail


def tail(scores, strata, own, observed):
    pooled = np.bincount(strata)
    counts = np.stack([own, pooled - own]).astype(float)
    return np.exp(log_tail(scores, strata, counts, np.stack([counts[1], -counts[0]]) / pooled, observed))


@pytest.mark.parametrize(
    ("ones", "own", "found"), [(100, 20, 4), (100, 20, 12), (30, 5, 2), (3000, 200, 100)]
)
def test_a_rare_flag_gets_about_its_exact_tail(ones, own, found):
    scores = 1.0 * (np.arange(10_000) < ones)
    ours = tail(scores, np.zeros(10_000, int), np.array([own]), found - own * ones / 10_000)
    assert 0.9 < ours / hypergeom.sf(found - 1, 10_000, ones, own) < 2.5


def test_normal_scores_in_strata_get_the_normal_tail():
    normal = norm.ppf((np.arange(4000) + 0.5) / 4000)
    scores, strata = np.concat([normal + 50, 3 * normal]), np.repeat([0, 1], 4000)
    spread = np.sqrt(2000 * 0.5 + 9 * 1000 * 0.75)
    assert tail(scores, strata, np.array([2000, 1000]), 4.5 * spread) == pytest.approx(norm.sf(4.5), rel=0.2)


def test_equal_scores_and_a_contrast_below_zero_are_no_evidence():
    strata, own = np.zeros(10, int), np.array([3])
    assert tail(np.ones(10), strata, own, 1e-12) == tail(np.arange(10.0), strata, own, -1.0) == 1
