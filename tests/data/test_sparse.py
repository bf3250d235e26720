"""Sparse matrices and AnnData answer as their dense tables do, without becoming them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import meanmap as mm
from meanmap.data.convert import as_sample, as_samples
from meanmap.data.pooling import pool
from meanmap.data.subsample import subsample
from meanmap.errors import InputError
from meanmap.kernels import Linear


def counts(rows, width, filled, seed=0):
    rng = np.random.default_rng(seed)
    places = rng.integers(rows, size=filled), rng.integers(width, size=filled)
    return sparse.coo_array((rng.integers(-2, 6, filled).astype(np.float32), places), shape=(rows, width))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix, sparse.dok_array])
def test_a_small_matrix_is_its_dense_table(form):
    matrix = counts(30, 7, 60)
    assert_array_equal(as_sample(form(matrix)).values, matrix.toarray())


def test_a_large_matrix_stays_sparse():
    matrix = counts(4000, 2500, 50_000).tocsr()
    matrix.data[77] = np.nan
    sample, dense = as_sample(matrix), as_sample(matrix.toarray())
    rows, columns = np.random.default_rng(0).permutation(4000)[:3900], [2400, 5, 17]
    assert (sample.sparse, sample.take(rows).sparse, pool([sample, sample]).sparse) == (True, True, True)
    assert_array_equal(sample.extremes, dense.extremes)
    assert_array_equal(sample.gaps, dense.gaps)
    assert_array_equal(sample.content_keys, dense.content_keys)
    assert_array_equal(sample.take(rows).select(columns).host, dense.values[rows][:, columns])
    assert_array_equal(subsample(sample, 50).host, subsample(dense, 50).host)


def test_memory_follows_the_values_and_not_the_shape():
    x, y = counts(40, 10**10, 300), counts(50, 10**10, 300, 1)
    tracemalloc.start()
    samples = as_samples([x, y])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22
    means = [pd.Series(each.data, each.col, float).groupby(level=0).sum() / each.shape[0] for each in (x, y)]
    expected = (means[0].sub(means[1], fill_value=0) ** 2).sum()
    assert mm.mmd2(*samples, kernel=Linear(), estimator="biased") == pytest.approx(expected)
    with pytest.raises(InputError, match="10,000,000,000 rows but only 300 values"):
        as_sample(x.T)


@pytest.fixture
def cells():
    anndata = pytest.importorskip("anndata")
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"arm": pd.Categorical(["dosed", "control"] * 40), "donor": np.arange(80) // 10})
    matrix = rng.poisson(1, (80, 3)).astype(np.float32)
    matrix[::2, 1] += 4
    data = anndata.AnnData(
        sparse.csr_matrix(matrix), obs.rename(index=str), pd.DataFrame(index=["A", "B", "arm"])
    )
    data.layers["noise"], data.obsm["X_pca"] = rng.normal(size=(80, 3)), rng.normal(size=(80, 2))
    return data


def test_an_anndata_is_a_table_of_genes_beside_the_labels_asked_for(cells):
    assert as_sample(cells).names == ("A", "B", "arm")
    sample = as_sample(cells, labels=("arm", None, ["donor"], np.arange(80), "A"))
    assert sample.names == ("A", "B", "arm-1", "arm", "donor")
    assert_array_equal(sample.host[:, :3], cells.X.toarray())
    assert sample.column(3).tolist() == cells.obs["arm"].tolist()
    assert_array_equal(as_sample(cells[10:20], labels=["donor"]).column(3), [1] * 10)


def test_a_layer_or_an_embedding_can_be_chosen(cells):
    assert_array_equal(as_sample(cells, layer="noise").host, cells.layers["noise"])
    sample = as_sample(cells, labels=["donor"], layer="X_pca")
    assert_array_equal(sample.select(["X_pca"]).host, cells.obsm["X_pca"])
    with pytest.raises(InputError, match=r"no layer 'umap'.*'noise', 'X_pca'"):
        as_sample(cells, layer="umap")


def test_labels_leave_a_large_anndata_sparse():
    anndata = pytest.importorskip("anndata")
    matrix = sparse.csr_matrix(counts(4000, 2500, 9000))
    data = anndata.AnnData(matrix, pd.DataFrame({"arm": ["a", "b"] * 2000}).rename(index=str))
    sample = as_sample(data, labels=["arm"])
    assert sample.drop(["arm"]).sparse
    assert sample.select(["arm"]).column(0).tolist() == ["a", "b"] * 2000
    assert_array_equal(sample.select(["arm", "7"]).host[:, 1], matrix[:, [7]].toarray()[:, 0])
