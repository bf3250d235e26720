"""The estimators as textbooks give them, on stored matrices: NumPy arrays or tensors."""

import math


def _off(matrix):
    return (matrix.sum() - matrix.diagonal().sum()) / len(matrix) / (len(matrix) - 1)


def mmd2(gram, n, estimator):
    xx, yy, xy = gram[:n, :n], gram[n:, n:], gram[:n, n:]
    if estimator == "biased":
        return xx.mean() + yy.mean() - 2 * xy.mean()
    return _off(xx) + _off(yy) - 2 * (_off(xy) if estimator == "paired" else xy.mean())


def _centred(gram, estimator):
    n, each = len(gram), list(range(len(gram)))
    if estimator == "biased":
        return (gram - gram.mean(0) - gram.mean(1)[:, None] + gram.mean()) / n
    gram = gram * 1
    gram[each, each] = 0
    gram = gram - (gram.sum(0) + gram.sum(1)[:, None]) / (n - 2) + gram.sum() / (n - 1) / (n - 2)
    gram[each, each] = 0
    return gram / math.sqrt(n * (n - 3))


def hsic(k, l, estimator, normalize=False):
    k, l = _centred(k, estimator), _centred(l, estimator)
    return (k * l).sum() / (((k * k).sum() * (l * l).sum()) ** 0.5 if normalize else 1)


def dhsic(grams):
    rows = math.prod(gram.mean(1) for gram in grams)
    return math.prod(grams).mean() + math.prod(gram.mean() for gram in grams) - 2 * rows.mean()
