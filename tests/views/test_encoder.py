import io
import json
from dataclasses import fields, replace

import numpy as np
import pytest

from meanmap.data.convert import as_sample
from meanmap.errors import InputError
from meanmap.views.encoder import RECORDS, VIEWS, Encoder
from meanmap.views.space import Batch


def table(seed, n):
    rng = np.random.default_rng(seed)
    size = rng.normal(size=n)
    return {
        "size": size,
        "price": np.exp(size + rng.normal(size=n)),
        "gappy": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
        "status": rng.choice([200, 201, 404, 500], n),
        "flat": np.ones(n),
        "colour": rng.choice(["red", "green", "blue"], n).tolist(),
        "town": [f"t{i}" for i in rng.integers(40, size=n)],
    }


@pytest.fixture(scope="module")
def encoder():
    return Encoder.fit(as_sample(table(0, 600)), tuple(VIEWS))


def test_features_are_standardised_on_new_rows(encoder):
    features = encoder.transform(as_sample(table(1, 3000)))
    assert set(features) == set(VIEWS) - {"vectors"}
    for name, view in encoder.views.items():
        assert features[name].shape == (3000, view.width)
        assert features[name].dtype == np.float32
        assert np.median(abs(features[name].mean(axis=0))) < 0.15, name
        if name != "far":
            assert 0.6 < features[name].var(axis=0).mean() < 1.5, name


def test_members_have_weights_words_and_witnesses(encoder):
    rows = as_sample(table(1, 9))
    for name, view in encoder.views.items():
        assert view.combine(np.ones((view.width, 5), np.float32)).shape == (len(view.weights), 5)
        assert view.columns.shape == (view.width, 2)
        for member in (0, len(view.weights) - 1):
            words, kernel = encoder.explain(name, member)
            assert all(repr(encoder.names[j]) in words for j in view.member_columns(member))
            assert np.isfinite(kernel.adapt(rows)(rows)).all()


def test_a_rows_features_depend_on_nothing_else(encoder):
    data = table(2, 50)
    together = encoder.transform(as_sample(data))
    for row in (0, 17, 49):
        alone = encoder.transform(as_sample({name: data[name][row : row + 1] for name in reversed(data)}))
        for name in together:
            np.testing.assert_allclose(alone[name][0], together[name][row], atol=0.02, err_msg=name)


def test_distances_are_the_kernels(encoder):
    data = table(3, 40)
    data["colour"][0], data["town"][1], data["size"][2], data["colour"][3] = "pink", "nowhere", np.nan, None
    space, rows = encoder.space, as_sample(data)
    landmarks = replace(space.schema.empty, values=space.landmarks)
    found = space.distances(Batch(space.schema.conform(rows)))
    np.testing.assert_allclose(np.exp(-found / 2), encoder.kernel(rows, landmarks), atol=1e-5)


@pytest.mark.parametrize(
    ("column", "value", "view"),
    [
        ("colour", "pink", "columns"),
        ("town", "nowhere", "columns"),
        ("status", 302, "columns"),
        ("size", np.nan, "columns"),
        ("flat", 1.5, "columns"),
        ("size", -999.0, "far"),
        ("price", 1e6, "far"),
    ],
)
def test_what_was_never_seen_stands_out(encoder, column, value, view):
    data = table(4, 20)
    data[column][0] = value
    features = abs(encoder.transform(as_sample(data))[view][0])
    assert features.max() > 20
    assert encoder.names[encoder.views[view].columns[features.argmax(), 0]] == column


def test_numerals_meet_their_levels_and_text_is_no_number(encoder):
    coded = Encoder.fit(as_sample({"a": ["1", "2", "x"] * 20}), ["columns"])
    as_text = coded.transform(as_sample({"a": ["2", "1", "x"]}))["columns"]
    np.testing.assert_array_equal(coded.transform(as_sample({"a": [2, 1]}))["columns"], as_text[:2])
    with pytest.raises(InputError, match="'size' holds text"):
        encoder.transform(as_sample({**table(0, 2), "size": ["big", "small"]}))
    with pytest.raises(InputError, match="lacks"):
        encoder.transform(as_sample({"size": [1.0]}))


@pytest.mark.parametrize("n", [200, 2500])
def test_sums_are_those_of_the_features(n):
    rng, rows = np.random.default_rng(5), as_sample(table(5, n))
    labels, weights = rng.integers(7, size=n), rng.random(n)
    fitted = Encoder.fit(rows, tuple(VIEWS), unseen=False)
    same, sums = fitted.transform(rows), fitted.sums(rows, labels, 7, weights)
    for name, features in fitted.transform(rows.snapshot()).items():
        np.testing.assert_allclose(same[name], features, atol=1e-4, err_msg=name)
        expected = (labels == np.arange(7)[:, None]) * weights @ features
        np.testing.assert_allclose(sums[name], expected, atol=0.02, err_msg=name)


def test_the_order_of_the_rows_does_not_matter():
    rows = as_sample(table(6, 1500))
    one, other = (Encoder.fit(each).transform(rows) for each in (rows, rows.take(np.arange(1500)[::-1])))
    for name in one:
        np.testing.assert_array_equal(one[name], other[name])


def test_it_survives_json_and_plain_arrays(encoder):
    settings, arrays = encoder.to_arrays()
    np.savez(file := io.BytesIO(), **arrays)
    file.seek(0)
    again = Encoder.from_arrays(json.loads(json.dumps(settings, allow_nan=False)), np.load(file))
    rows = as_sample(table(7, 30))
    for name, features in encoder.transform(rows).items():
        np.testing.assert_array_equal(again.transform(rows)[name], features)
    with pytest.raises(InputError, match="format"):
        Encoder.from_arrays({**settings, "format": 2}, arrays)
    with pytest.raises(InputError, match="damaged"):
        Encoder.from_arrays(settings, {})


@pytest.mark.parametrize("unseen", [False, True])
@pytest.mark.parametrize(
    "data",
    [
        np.ones((8, 2)),
        np.arange(2.0),
        np.full((5, 1), np.nan),
        np.eye(3, 700),
        ["a", "b", "a"],
        np.array([8e307, -8e307, 0, 1, 1]),
    ],
    ids=["constant", "two rows", "missing", "wide", "text", "huge"],
)
def test_degenerate_data_gives_finite_features(data, unseen):
    rows = as_sample(data)
    features = Encoder.fit(rows, tuple(VIEWS), unseen=unseen).transform(rows.snapshot())
    assert all(np.isfinite(each).all() for each in features.values())


STORED_FIELDS = {
    "Encoder": "space fitted",
    "Space": "schema kernel landmarks spacing single",
    "Schema": "names named kinds levels titles",
    "Automatic": "bandwidth scaling",
    "Scaling": "names named centre spread",
    "Spacing": "third twelfth among",
    "Axes": "space mean whitening variances rows",
    "Leverage": "axes ridges keys",
    "Bumps": "space count rung",
    "ColumnFeatures": "numeric ranks kept others column aspect",
    "RankScores": "edges table",
    "Levels": "position bucket table",
    "Codes": "position bucket table numbers",
    "Angle": "position gappy",
    "ColumnView": "features",
    "VectorView": "features chosen starts",
    "FarView": "column side fence count rows",
    "OverallView": "features centres spreads offset_spread",
    "PairView": "features scores left right correlation",
    "WithinView": "features score category code level mean scale",
    "LinearView": "axes",
    "LeverageView": "leverage contrasts ranks",
    "DensityView": "space ranks",
    "SmoothView": "bumps mean whitening",
    "ClusterView": "space walks",
    "KernelView": "space rungs mean mixing",
}


def test_the_stored_form_is_that_of_format_1():
    """Monitors on disk hold these records. To change one, raise the format and keep reading this one."""
    settings = Encoder.fit(as_sample(table(0, 40)), ["columns"]).to_arrays()[0]
    assert settings["format"] == 1
    assert {kind.__name__: " ".join(f.name for f in fields(kind)) for kind in RECORDS} == STORED_FIELDS
