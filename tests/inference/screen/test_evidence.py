import numpy as np
import pytest
from scipy import stats

from meanmap.inference.screen.deviance import deviance
from meanmap.inference.screen.evidence import Tables, false_discovery_values

ALPHAS = 10.0 ** -np.arange(1, 9)


def every_table(margin, marked):
    """Each way that `marked` rows can fall in cells of these sizes, and its chance."""
    ways = np.indices([min(size, marked) + 1 for size in margin[1:]]).reshape(len(margin) - 1, -1).T
    ways = np.column_stack([marked - ways.sum(axis=1), ways])
    ways = ways[(ways[:, 0] >= 0) & (ways[:, 0] <= margin[0])]
    chances = stats.multivariate_hypergeom(margin, marked).pmf(ways)
    assert chances.sum() == pytest.approx(1)
    return np.stack([np.array(margin) - ways, ways], axis=2).astype(float), chances


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    ("margin", "marked"),
    [
        ((999, 1), 1),
        ((997, 3), 3),
        ((990, 10), 20),
        ((950, 50), 50),
        ((980, 20), 500),
        ((99_900, 100), 200),
        ((900, 100), 300),
        ((500, 500), 500),
        ((50, 50), 50),
        ((15, 15), 15),
        ((8, 4), 6),
        ((900, 90, 10), 30),
        ((40, 30, 30), 45),
        ((5, 990, 5), 12),
        ((700, 200, 70, 25, 5), 12),
        ((20, 20, 20, 20, 20), 10),
    ],
)
def test_level_holds_to_the_far_tail_over_every_table(margin, marked, ordered):
    counts, chances = every_table(margin, marked)
    pvalues = Tables.of(counts, (ordered, False)).pvalues()
    assert ((pvalues <= ALPHAS[:, None]) @ chances <= 1.2 * ALPHAS).all()


def test_the_plain_chi_square_fails_where_ours_holds_and_is_not_far_from_exact():
    counts, chances = every_table((990, 10), 20)
    plain = np.array([stats.chi2_contingency(table, correction=False).pvalue for table in counts])
    assert chances[plain <= 1e-6].sum() > 500e-6
    exact = np.cumsum(chances[::-1])[::-1]
    assert (Tables.of(counts, (False, False)).pvalues()[2:] < 30 * exact[2:]).all()


def test_well_filled_categories_give_pearsons_test_or_a_little_more():
    counts = np.array([[5100.0, 4900, 5000], [4850, 5150, 5020], [5000, 5000, 4900]])
    pearson = stats.chi2_contingency(counts).pvalue
    assert pearson <= Tables.of(counts[None], (False, False)).pvalues()[0] <= 1.1 * pearson


def test_deviance_of_two_by_two_is_the_likelihood_ratio_after_its_discount():
    counts = np.array([[3000.0, 1000], [1000, 3000]])
    scores = np.array([[1.0, -1], [-1, 1]])
    expected = stats.chi2_contingency(counts - scores / 8, correction=False, lambda_=0).statistic
    assert deviance(counts[None], scores[None])[0] == pytest.approx(expected, rel=1e-3)


def test_false_discovery_values():
    pvalues = np.random.default_rng(0).uniform(size=200).round(2) ** 3
    np.testing.assert_allclose(false_discovery_values(pvalues), stats.false_discovery_control(pvalues))
