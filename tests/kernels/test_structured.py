"""Strings, graphs, angles and plain objects, through every estimator and test."""

import json

import numpy as np
import pytest

import meanmap as mm
from tests.kernels.catalogue import CASES, jaccard_block, take
from tests.kernels.test_graphs import as_networkx

N = 60
CHANGES = {
    "spectrum": lambda text: text + "abab",
    "subtrees": lambda graph: {**graph, "nodes": ["S", *graph["nodes"][1:]]},
    "networkx": lambda graph: {**graph, "nodes": ["S", *graph["nodes"][1:]]},
    "periodic": lambda angle: angle % 120,
    "callable": lambda items: items | {0},
}


class Job:
    """Samples x and y that differ, with their Gram matrix by the slow formula."""

    def __init__(self, name):
        case = CASES["subtrees" if name == "networkx" else name]
        rows = [*case.rows(N), *map(CHANGES[name], case.rows(N, seed=1))]
        self.gram = case.gram(rows)
        self.kernel = jaccard_block if name == "callable" else case.kernel
        self.rows = list(map(as_networkx, rows)) if name == "networkx" else rows
        self.x, self.y = self.rows[:N], self.rows[N:]
        order = np.random.default_rng(0).permutation(2 * N)
        self.shuffled, self.labels = take(self.rows, order), order < N
        self.paired_gram = self.gram[np.ix_(order, order)]
        self.kernels = self.kernel, mm.kernels.Delta()

    def mmd2(self, diagonal):
        xx, yy = self.gram[:N, :N], self.gram[N:, N:]
        within = (xx.sum() + yy.sum() - (not diagonal) * self.gram.trace()) / N / (N - (not diagonal))
        return within - 2 * self.gram[:N, N:].mean()


@pytest.fixture(params=CHANGES, scope="module")
def job(request):
    return Job(request.param)


def test_estimators(job):
    assert mm.mmd2(job.x, job.y, kernel=job.kernel) == pytest.approx(job.mmd2(False))
    assert mm.mmd2(job.x, job.y, kernel=job.kernel, estimator="biased") == pytest.approx(job.mmd2(True))
    assert mm.mmd2(job.x, job.y, kernel=job.kernel, approximation="nystrom") == pytest.approx(job.mmd2(False))
    # With the label of two equal samples as y, HSIC is an eighth of MMD², and the covariance has rank one.
    hsic = mm.hsic(job.shuffled, job.labels, kernel=job.kernels, estimator="biased")
    assert hsic == pytest.approx(job.mmd2(True) / 8)
    assert mm.coco(job.shuffled, job.labels, job.kernels).value ** 2 == pytest.approx(hsic)


OPTIONS = [
    {},
    {"approximation": "nystrom", "rank": 30},
    *({"method": m} for m in ("pearson", "gamma", "spectral")),
]


def check_record(result):
    assert result.pvalue < 0.05
    assert result.witness.norm() == pytest.approx(1)
    assert result.confidence_interval().high > result.statistic
    assert json.dumps(result.to_dict(), allow_nan=False)
    assert str(result)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_two_samples(job, options):
    result = mm.mmd_test(job.x, job.y, kernel=job.kernel, n_resamples=199, rng=0, **options)
    check_record(result)
    assert result.witness(job.x).mean() > result.witness(job.y).mean()
    if not result.approximation:
        assert result.statistic == pytest.approx(job.mmd2(False))


@pytest.mark.parametrize(
    ("test", "options"), [*((mm.hsic_test, o) for o in OPTIONS), *((mm.coco_test, o) for o in OPTIONS[:2])]
)
def test_independence(job, test, options):
    result = test(job.shuffled, job.labels, kernel=job.kernels, n_resamples=199, rng=0, **options)
    check_record(result)
    if not result.approximation:
        assert result.statistic ** (1 + (result.test == "coco")) == pytest.approx(job.mmd2(True) / 8)


def test_a_column_of_a_table(job):
    table = {"item": job.shuffled, "side": job.labels}
    result = mm.compare(table, "side", kernel=job.kernel, n_resamples=199, rng=0)
    assert result.statistic == pytest.approx(job.mmd2(False))


def test_sample_size(job):
    assert 4 <= mm.sample_size(job.x, job.y, kernel=job.kernel).n <= 4 * N
