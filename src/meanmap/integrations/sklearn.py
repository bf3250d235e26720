"""Feature selection for scikit-learn, which sees any kind of dependence on the target."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from meanmap.data.convert import as_sample
from meanmap.errors import check_count
from meanmap.inference.independence.inputs import LEAST_ROWS
from meanmap.inference.selection import relevance, select_columns
from meanmap.primitives.arrays import Floats


def hsic_scores(X: Any, y: Any) -> tuple[Floats, Floats]:
    """The effect and the p-value that `screen` gives each column of `X` against `y`: a `score_func`.

    >>> from sklearn.feature_selection import SelectKBest
    >>> X = np.random.default_rng(0).normal(size=(200, 20))
    >>> SelectKBest(hsic_scores, k=1).fit(X, X[:, 7] ** 2).get_support(indices=True)
    array([7])
    """
    return relevance(as_sample(X, "X"), np.asarray(y))[1:]


class HSICSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps `k` columns on which the target depends, and which do not repeat each other.

    The target may be classes or numbers. A frame may hold categories and missing values.

    Parameters
    ----------
    k
        How many columns to keep. With fewer, all are kept.
    n_jobs
        The threads. None and -1 are one a core.

    Attributes
    ----------
    order_
        The positions of the kept columns, in the order in which they were chosen.
    scores_, pvalues_
        Those of `hsic_scores`, for each column on its own.

    >>> a, b, noise = np.random.default_rng(0).normal(size=(3, 300))
    >>> X = np.stack([a, 2 * a, b, noise], axis=1)
    >>> HSICSelector(k=2).fit(X, 2 * a + b**2).get_support().tolist()[2:]
    [True, False]
    """

    def __init__(self, k: int = 10, *, n_jobs: int | None = None) -> None:
        self.k = k
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Choose among the columns of the table `X`, by the target `y`: one class or number a row."""
        check_count("k", self.k)
        if hasattr(X, "columns"):  # as an array, a frame would lose its columns' types
            validate_data(self, X, y, skip_check_array=True)
            check_consistent_length(X, y)
        else:
            checks = {
                "accept_sparse": "csr",
                "ensure_all_finite": "allow-nan",
                "ensure_min_samples": LEAST_ROWS,
            }
            X, y = validate_data(self, X, y, **checks)
        found = select_columns(as_sample(X, "X"), np.asarray(y), self.k, self.n_jobs or -1)
        self.order_, self.scores_, self.pvalues_ = found
        return self

    def _get_support_mask(self) -> Any:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.order_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
