import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

import meanmap as mm
from meanmap.kernels import Gaussian, Precomputed, Spectrum
from tests.shared import data_file

QUICK = {"n_resamples": 19, "rng": 0}


def auc(result):
    x, y = result.scores
    return mannwhitneyu(x, -y).statistic / (len(x) * len(y))


@pytest.mark.parametrize("kernel", [None, Gaussian(), Gaussian(0.5)])
def test_no_row_vouches_for_itself(kernel):
    rng = np.random.default_rng(0)
    aucs = [
        auc(mm.mmd_test(*np.split(rng.normal(size=(200, 30)), [60]), kernel=kernel, **QUICK))
        for _ in range(4)
    ]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.06)


def test_no_group_vouches_for_itself():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(40), 8)
    draws = rng.normal(size=(4, 40, 1, 6)) + 0.2 * rng.normal(size=(4, 40, 8, 6))
    aucs = [auc(mm.mmd_test(*values.reshape(2, -1, 6), groups=groups, **QUICK)) for values in draws]
    assert np.mean(aucs) < 0.62  # 0.95 if rows are held out singly


@pytest.mark.parametrize("kernel", [None, Gaussian()])
def test_scores_tell_samples_apart_that_differ(kernel):
    x, y = np.random.default_rng(0).normal(size=(2, 300, 4))
    # The best possible AUC is 0.86.
    assert auc(mm.mmd_test(x, y + np.array([1.5, 0, 0, 0]), kernel=kernel, **QUICK)) > 0.8


def test_positions_are_the_users_own_after_rows_are_dropped_and_ordered():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=300), "b": rng.normal(size=300), "t": rng.permutation(300)})
    table["side"] = rng.choice(["old", "new", None], 300, p=[0.45, 0.45, 0.1])
    table.loc[::7, "a"] = np.nan
    odd = table.index[(table.side == "new") & table.a.notna()][[5, 40, 80]]
    table.loc[odd, "b"] += 12
    options = {"nan_policy": "omit", "time": "t", "rows": "series", **QUICK}
    result = mm.compare(table, "side", ["old", "new"], **options)
    assert set(result.examples(3)[1]) == set(odd)
    old, new = (table[table.side == side].drop(columns="side") for side in ("old", "new"))
    assert np.array_equal(np.isnan(result.scores[1]), new.a.isna())
    assert set(new.index[mm.mmd_test(old, new, **options).examples(3)[1]]) == set(odd)
    assert len(result.examples(10**6)[0]) == old.a.notna().sum()


def test_one_odd_sample_of_many():
    samples = np.random.default_rng(0).normal(size=(12, 60, 3))
    samples[4, :4] += 7
    result = pickle.loads(pickle.dumps(mm.mmd_test(*samples, **QUICK)))
    assert sorted(result.examples(4)[4]) == [0, 1, 2, 3]


def test_any_kernel_gives_scores():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("acgt"), 30)) for _ in range(80)]
    words[77] = "xyz" * 10
    assert mm.mmd_test(words[:40], words[40:], kernel=Spectrum(2), **QUICK).examples(1)[1] == [37]
    gram = Gaussian(1.0)(np.append(rng.normal(size=79), 9))
    assert mm.mmd_test(range(40), range(40, 80), kernel=Precomputed(gram), **QUICK).examples(1)[1] == [39]


@pytest.mark.parametrize("samples", [([1, 1], [1, 1]), ([0, 1], [5, 6, 7]), (["a", "b"], ["a", "a"])])
def test_tiny_and_constant_samples(samples):
    result = mm.mmd_test(*samples)
    assert [np.isfinite(own).sum() for own in result.scores] == [len(each) for each in samples]
    assert result.segments == ()


def test_a_bad_count():
    x, y = np.random.default_rng(0).normal(size=(2, 20))
    with pytest.raises(mm.InputError, match="k must"):
        mm.mmd_test(x, y, **QUICK).examples(0)


def test_new_intents_are_found_at_least_as_well_as_by_nearest_cosine():
    with np.load(data_file("banking77.npz")) as file:
        vectors, intent = file["embedding"], file["intent"]
    rng, ours, cosine = np.random.default_rng(0), 0, 0
    for chosen in rng.choice(np.unique(intent), (2, 2), replace=False):
        fresh = np.isin(intent, chosen)
        old = rng.permutation(np.flatnonzero(~fresh))
        x, y = old[:400], rng.permutation(np.append(np.flatnonzero(fresh)[:20], old[400:780]))
        ours += fresh[y[mm.mmd_test(vectors[x], vectors[y], **QUICK).examples(20)[1]]].sum()
        cosine += fresh[y[np.argsort((vectors[y] @ vectors[x].T).max(axis=1))[:20]]].sum()
    assert ours >= cosine


@pytest.mark.parametrize("seed", range(8))
def test_a_few_far_rows_come_first(seed):
    x, y = np.random.default_rng(seed).normal(size=(2, 200, 3))
    y[[7, 50, 120]] += 6
    assert set(mm.mmd_test(x, y, rng=0).examples(3)[1]) == {7, 50, 120}
