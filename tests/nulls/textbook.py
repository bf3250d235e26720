"""The slow formulas, on whole Gram matrices."""

from itertools import combinations, pairwise

import numpy as np
import pytest

from meanmap.data.convert import as_sample
from meanmap.engine.threads import using_workers
from meanmap.kernels.base import Use


@pytest.fixture
def one_thread():
    """Threads only slow a simulation on small matrices."""
    with using_workers(1):
        yield


def points_of(kernel, data, ranking=False):
    sample = as_sample(data)
    return kernel.adapt(sample).points(sample, Use(contrast=True, ranking=ranking))


def gram(points):
    return np.asarray(points.gram(points), float)


def centred(matrix):
    return matrix - matrix.mean(axis=0) - matrix.mean(axis=1)[:, None] + matrix.mean()


def u_centred(matrix):
    n, off = len(matrix), matrix - np.diag(matrix.diagonal())
    sums = off.sum(axis=0)
    return (off - (sums + sums[:, None]) / (n - 2) + sums.sum() / ((n - 1) * (n - 2))) * (1 - np.eye(n))


def unbiased_mmd2(matrices, sizes):
    """Of one matrix or a stack: the mean over pairs of samples, weighted by the products of their sizes."""
    cuts = [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]))]

    def within(a):
        block = matrices[..., cuts[a], cuts[a]]
        return (block.sum(axis=(-1, -2)) - np.trace(block, axis1=-1, axis2=-2)) / (sizes[a] * (sizes[a] - 1))

    pairs = list(combinations(range(len(sizes)), 2))
    each = [within(a) + within(b) - 2 * matrices[..., cuts[a], cuts[b]].mean(axis=(-1, -2)) for a, b in pairs]
    return np.average(each, axis=0, weights=[sizes[a] * sizes[b] for a, b in pairs])


def biased_hsic(k, l):
    return np.mean(centred(k) * l)


def unbiased_hsic(k, l):
    return np.sum(u_centred(k) * u_centred(l)) / (len(k) * (len(k) - 3))
