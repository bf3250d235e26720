"""The functions on the page of recipes, as they are written there."""

import ast

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from tests.shared import data_file
from tests.test_docs import ROOT, examples


def functions_of(name):
    page = ast.parse("\n".join(examples(ROOT / "docs" / name)))
    page.body = [s for s in page.body if isinstance(s, ast.FunctionDef | ast.Import | ast.ImportFrom)]
    exec(compile(page, name, "exec"), names := {})
    return names


@pytest.fixture(scope="module")
def recipes():
    return functions_of("recipes.md")


@pytest.fixture
def pair():
    rng = np.random.default_rng(0)
    return rng.normal(size=(40, 6)), rng.normal(0.3, 1.2, (40, 6))


def test_kid(recipes, pair):
    x, y = pair
    xx, yy, xy = ((a @ b.T / 6 + 1) ** 3 for a, b in [(x, x), (y, y), (x, y)])
    expected = (xx.sum() - xx.trace() + yy.sum() - yy.trace()) / (40 * 39) - 2 * xy.mean()
    assert recipes["kid"](x, y) == pytest.approx(expected)
    mean, spread = recipes["kid_of_subsets"](x, y, 30, 50, np.random.default_rng(1))
    assert mean == pytest.approx(expected, abs=4 * spread / 50**0.5)


def test_cmmd(recipes, pair):
    x, y = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in pair)
    xx, yy, xy = (np.exp(-cdist(a, b, "sqeuclidean") / 200).mean() for a, b in [(x, x), (y, y), (x, y)])
    assert recipes["cmmd"](x, y) == pytest.approx(1000 * (xx + yy - 2 * xy))


def test_cka(recipes, pair):
    x, y = pair[0], pair[1][:, :4] + pair[0][:, :4]
    a, b, norm = x - x.mean(axis=0), y - y.mean(axis=0), np.linalg.norm
    assert recipes["cka"](x, y) == pytest.approx(norm(a.T @ b) ** 2 / norm(a.T @ a) / norm(b.T @ b))


def test_e_distance(recipes, pair):
    x, y = pair[0][:25], pair[1]
    expected = 2 * cdist(x, y).mean() - pdist(x).mean() - pdist(y).mean()
    assert recipes["e_distance"](x, y) == pytest.approx(expected)


def test_texts_of_a_new_topic_are_shown(recipes):
    data = np.load(data_file("banking77.npz"))
    order, topic = np.random.default_rng(2).permutation(5000), data["intent"] == data["intent"][0]
    usual, fresh = order[~topic[order]], order[topic[order]][:30]
    old, new = usual[:200], np.append(usual[200:370], fresh)
    shown = recipes["unfamiliar_texts"](data["embedding"][old], data["embedding"][new], data["text"][new])
    assert np.isin(shown, data["text"][fresh]).sum() >= 7


def test_users_who_differ_are_no_effect_of_the_arm(recipes):
    def pvalue(seed, effect):
        rng = np.random.default_rng(seed)
        user = rng.integers(60, size=600)
        seconds = rng.normal(size=60)[user] + rng.normal(0, 0.3, 600) + effect * (user % 2)
        return recipes["ab_test"]({"user": user, "arm": user % 2, "seconds": seconds}).pvalue

    assert sum(pvalue(seed, 0) <= 0.05 for seed in range(10)) <= 3
    assert pvalue(10, 1.5) < 0.01
