"""The fastest peer for each job, or else the job in plain NumPy, on stored Gram matrices."""

import numpy as np

DRAWS = 1999


def squared_distances(rows):
    rows = rows.reshape(len(rows), -1)
    norms = (rows**2).sum(axis=1)
    return np.maximum(norms[:, None] + norms - 2 * rows @ rows.T, 0)


def gaussian(rows):
    squared = squared_distances(rows)
    return np.exp(-squared / (2 * np.median(squared[:500, :500])))


def centred(gram):
    gram = gram - gram.mean(axis=0)
    return gram - gram.mean(axis=1, keepdims=True)


def _signs(x, y):
    return np.repeat([1 / len(x), -1 / len(y)], [len(x), len(y)])


def mmd2(x, y):
    signs = _signs(x, y)
    return signs @ gaussian(np.concat([x, y])) @ signs


def mmd_test(x, y, gram=gaussian):
    """All draws in one matrix product."""
    draws = np.random.default_rng(0).permuted(np.tile(_signs(x, y), (DRAWS, 1)), axis=1)
    return np.einsum("ij,ij->i", draws @ gram(np.concat([x, y])), draws)


def hsic(x, y):
    return np.vdot(centred(gaussian(x)), gaussian(y)) / len(x) ** 2


def hsic_test(*variables):
    """With three or more variables, only the first term of dHSIC."""
    rng, (first, *others) = np.random.default_rng(0), map(gaussian, variables)
    first = centred(first)

    def shuffled(gram):
        order = rng.permutation(len(gram))
        return gram[order][:, order]

    return [np.vdot(first, np.prod([shuffled(gram) for gram in others], axis=0)) for _ in range(DRAWS)]


def coco(x, y):
    from scipy.sparse.linalg import LinearOperator, eigs

    k, l = centred(gaussian(x)), centred(gaussian(y))
    return eigs(LinearOperator(k.shape, lambda v: k @ (l @ v)), 1)


def keops_mmd2(x, y, bandwidth):
    from pykeops.numpy import LazyTensor

    def mean(a, b):
        squared = LazyTensor(a[:, None]).sqdist(LazyTensor(b[None]))
        return (squared * (-0.5 / bandwidth**2)).exp().sum(1).mean() / len(b)

    return mean(x, x) + mean(y, y) - 2 * mean(x, y)


def goodpoints(x, y, g=8):
    from goodpoints.ctt import ctt

    return ctt(x, y, g=g, B=DRAWS, s=min(64, len(x) // 4), lam=2 * x.shape[1] ** 0.5)


def causal_learn(x, y):
    from causallearn.utils.KCI.KCI import KCI_UInd

    return KCI_UInd().compute_pvalue(x, y)


def rcit(x, y, z):
    from causallearn.utils.cit import CIT

    return CIT(np.hstack([x, y, z]), "rcit")(0, 1, list(range(2, 2 + z.shape[1])))


def mutual_information(table, target):
    from sklearn.feature_selection import mutual_info_regression

    return mutual_info_regression(table, target)


def kolmogorov_smirnov(x, y):
    from scipy.stats import ks_2samp

    return ks_2samp(x, y, method="asymp")
