import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.feature_selection import SelectFdr, SelectKBest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from meanmap.integrations.sklearn import HSICSelector, hsic_scores
from tests.shared import data_file


def test_it_is_an_estimator():
    check_estimator(HSICSelector(k=2), on_skip=None)


def test_copies_of_a_strong_column_do_not_crowd_out_weaker_ones():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 500))
    X = np.column_stack([a[:, None] + rng.normal(0, 0.1, (500, 4)), b, c, rng.normal(size=(500, 20))])
    y = 2.5 * a + b**2 + 2 * np.sin(2 * c)
    assert set(SelectKBest(hsic_scores, k=3).fit(X, y).get_support(indices=True)) < {0, 1, 2, 3}
    first, *others = HSICSelector(k=3).fit(X, y).order_
    assert first < 4
    assert sorted(others) == [4, 5]


def test_scores_come_with_pvalues_for_sparse_counts():
    rng = np.random.default_rng(1)
    y = rng.integers(3, size=600)
    X = csr_array(rng.poisson(0.2 + (y == 1)[:, None] * (np.arange(30) == 4)) * (np.arange(30) != 9))
    selector = SelectFdr(hsic_scores, alpha=0.001).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [4]
    assert (selector.scores_[9], selector.pvalues_[9]) == (0, 1)
    assert HSICSelector(k=1).fit(X, y).order_.tolist() == [4]


def test_a_pipeline_keeps_a_frame_with_categories_and_gaps():
    birds = pd.read_csv(data_file("penguins.csv"))
    y = birds.pop("species")
    kept = HSICSelector(k=3).set_output(transform="pandas").fit_transform(birds.assign(id=range(344)), y)
    assert "bill_length_mm" in kept
    assert not {"id", "sex", "year"} & set(kept)
    numbers = birds.select_dtypes("number")
    model = make_pipeline(HSICSelector(k=2), DecisionTreeClassifier(random_state=0))
    assert cross_val_score(model.set_output(transform="pandas"), numbers, y, cv=3).mean() > 0.88


def test_k_is_checked_and_may_exceed_the_columns():
    X = np.random.default_rng(2).normal(size=(50, 3))
    assert HSICSelector().fit_transform(X, X[:, 0]).shape == (50, 3)
    with pytest.raises(ValueError, match="k must be at least 1"):
        HSICSelector(k=0).fit(X, X[:, 0])
