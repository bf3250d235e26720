"""Each view against its textbook formula, and on the kind of change that it is for."""

import numpy as np
import pytest
from scipy import stats

from meanmap.data.convert import as_sample
from meanmap.views.columns import SHARES
from meanmap.views.encoder import Encoder
from meanmap.views.ranks import CENTRE, RankScores
from meanmap.views.space import Batch


def fitted(name, data, unseen=False):
    rows = as_sample(data)
    encoder = Encoder.fit(rows, [name], unseen=unseen)
    return encoder, encoder.views.get(name), encoder.transform(rows).get(name)


def squares(features, signs):
    """Of the z-scores between two equal samples, for each column of `signs`."""
    return np.square(features.T @ signs / len(signs) ** 0.5).astype(np.float32)


def halves(rows):
    return np.repeat([1.0, -1.0], rows // 2)[:, None]


def _moved(y, rows, columns, value):
    y[rows, columns] = value
    return y


def _mixed(rng, y):
    y[:, 1] = 0.7 * y[:, 0] + 0.51**0.5 * y[:, 1]
    return y


CHANGES = {
    "columns": (30, lambda rng, y: y * np.where(np.arange(30) == 4, 2, 1), [4]),
    "far": (10, lambda rng, y: _moved(y, slice(14), 2, -999), [2]),
    "overall": (40, lambda rng, y: y + 0.1, []),
    "pairs": (10, _mixed, [0, 1]),
    "linear": (6, lambda rng, y: y + 0.25 * rng.choice([-1, 1], 6), []),
    "leverage": (300, lambda rng, y: 1.03 * y, []),
    "density": (10, lambda rng, y: 1.2 * y, []),
    "smooth": (2, lambda rng, y: np.stack([y[:, 0], np.sign(y[:, 0]) * abs(y[:, 1])], axis=1), []),
    "clusters": (15, lambda rng, y: _moved(y, slice(25), slice(None), 1 + 0.5 * y[:25]), []),
    "kernel": (3, lambda rng, y: y + 0.4, []),
}


@pytest.mark.parametrize("name", CHANGES)
def test_each_view_sees_its_kind_of_change(name):
    width, change, columns = CHANGES[name]
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 200, width))
    _, view, features = fitted(name, np.concat([x, change(rng, y)]))
    signs = np.concat([halves(400), rng.permuted(np.tile(halves(400), 300), axis=0)], axis=1)
    members = view.combine(squares(features, signs))
    scores = (members - members[:, 1:].mean(axis=1, keepdims=True)) / members[:, 1:].std(axis=1)[:, None]
    assert scores[:, 0].max() > np.quantile(scores[:, 1:].max(axis=0), 0.99)
    assert view.member_columns(scores[:, 0].argmax()) == columns


def test_rank_scores_are_orthonormal_and_follow_the_normal_score():
    values = np.random.default_rng(1).standard_cauchy((800, 2))
    values[:100, 1] = np.nan
    scores = RankScores.of(values, 0.0, unseen=False)(values)
    np.testing.assert_allclose(scores[:, 1].T @ scores[:, 1] / 800, np.eye(8), atol=1e-4)
    normal = stats.norm.ppf((stats.rankdata(values[:, 0]) - 0.5) / 800)
    assert np.corrcoef(normal, scores[:, 0, CENTRE])[0, 1] > 0.998


@pytest.mark.parametrize("levels", [list("abcdefg"), [200, 201, 204, 301, 404, 500, 503]])
def test_shares_add_up_to_pearsons_chi_square(levels):
    codes = np.random.default_rng(2).integers(7, size=300)
    _, view, features = fitted("columns", [levels[code] for code in codes])
    found = squares(features[:, view.features.aspect == SHARES], halves(300)).sum()
    table = [np.bincount(half) for half in np.split(codes, 2)]
    assert found == pytest.approx(stats.chi2_contingency(table).statistic, rel=1e-4)


@pytest.mark.parametrize("shape", [(60, 5), (40, 90)])
def test_leverage_is_that_of_a_row_left_out(shape):
    encoder, view, _ = fitted("leverage", data := np.random.default_rng(3).normal(size=shape))
    found = np.exp(view.leverage.logs(Batch(as_sample(data))))
    scaled = encoder.kernel.scaled(as_sample(data))
    for row in (0, 7):
        others = np.delete(scaled, row, axis=0)
        offset, others = scaled[row] - others.mean(axis=0), others - others.mean(axis=0)
        for ridge, value in zip(view.leverage.ridges, found[row], strict=True):
            scatter = others.T @ others + len(data) * ridge * np.eye(shape[1])
            assert value == pytest.approx(1 / len(others) + offset @ np.linalg.solve(scatter, offset))


def test_far_values_are_counted_over_all_rows():
    values = np.random.default_rng(4).uniform(size=(60_000, 2))
    values[:7, 1] = 1e6
    _, view, features = fitted("far", values)
    member = np.argmax(view.fence)
    assert (view.column[member], view.count[member]) == (1, 7)
    assert np.flatnonzero(features[:, member] > 0).tolist() == list(range(7))
    assert features[:, member].var(dtype=float) == pytest.approx(1, rel=1e-3)


def test_ordinary_data_pays_nothing_for_far_values():
    assert fitted("far", np.random.default_rng(5).normal(size=(400, 10)))[1] is None


def test_crowding_is_the_kernels_sum_over_other_rows():
    rows = as_sample(np.random.default_rng(6).normal(size=(80, 4)))
    encoder = Encoder.fit(rows, ["density"])
    expected = np.log(encoder.kernel(rows).sum(axis=1) - 1)
    np.testing.assert_allclose(encoder.space.crowding(Batch(rows))[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["smooth", "linear"])
def test_whitened_features_are_uncorrelated(name):
    rng = np.random.default_rng(7)
    features = fitted(name, rng.normal(size=(300, 4)) @ rng.normal(size=(4, 4)))[2]
    np.testing.assert_allclose(features.T @ features / 300, np.eye(features.shape[1]), atol=5e-3)


def test_kernel_features_give_the_kernel():
    data = np.random.default_rng(8).normal(size=(100, 2))
    encoder, view, features = fitted("kernel", data)
    widest, centring = features[:, : view.mixing.shape[2]], np.eye(100) - 1 / 100
    gram = centring @ encoder.kernel(data) @ centring
    np.testing.assert_allclose(widest @ widest.T / widest.shape[1], gram / gram.diagonal().mean(), atol=0.01)


@pytest.mark.parametrize("rows", [2, 7, 300])
def test_rank_scores_have_mean_0_whatever_the_ties(rows):
    rng = np.random.default_rng(9)
    plain = rng.normal(size=(rows, 1))
    gappy = np.where(rng.random((rows, 1)) < 0.4, np.nan, plain)
    values = np.hstack(
        [plain, plain.round(), plain.clip(0), 1 + 1e-5 * plain, gappy, 0 * plain, np.nan * plain]
    )
    scores = RankScores.of(values, 1e-6, unseen=False)(values)
    np.testing.assert_allclose(scores.mean(axis=0), 0, atol=1e-5)
    assert not scores[:, -2:].any()
