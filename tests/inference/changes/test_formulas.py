"""Each fast sum of the searches, against the plain regression or mean that it stands for."""

import datetime

import numpy as np
import pytest

from meanmap.errors import InputError
from meanmap.inference.changes.autoregression import Autoregression, place_likelihoods
from meanmap.inference.changes.cycles import cycle_frequencies, without_cycles
from meanmap.inference.changes.locate import _RIDGES, _contrast, _ridge
from meanmap.inference.changes.periods import step_length
from meanmap.inference.changes.scan import _family
from meanmap.inference.changes.search import seeded_intervals


def squares_left(target, *regressors):
    basis = np.column_stack(regressors)
    return np.sum((target - basis @ np.linalg.lstsq(basis, target)[0]) ** 2)


@pytest.mark.parametrize("rows", [7, 64, 1000])
def test_contrasts_are_standardised_differences_of_means(rows):
    x, family = np.random.default_rng(0).normal(size=rows), _family(rows)
    expected = [
        (x[split:end].mean() - x[start:split].mean()) / np.sqrt(1 / (end - split) + 1 / (split - start))
        for start, split, end in family.places
    ]
    np.testing.assert_allclose(np.add.reduceat(x, family.edges[:-1]) @ family.matrix, expected, atol=1e-5)


def test_every_scale_covers_the_whole():
    for starts, size in seeded_intervals(101, 12):
        assert (starts[0], starts[-1] + size) == (0, 101)
        assert (np.diff(starts) <= size / 2 + 1).all()


def test_a_step_gains_what_a_regression_says():
    x = np.random.default_rng(0).uniform(size=40).cumsum() % 3
    past, places = (np.ones(38), x[1:-1], x[:-2]), np.arange(3, 35)
    expected = [squares_left(x[2:], *past) - squares_left(x[2:], *past, np.arange(38) >= k) for k in places]
    np.testing.assert_allclose(Autoregression.fit(x).step_gains()[places], expected, atol=1e-9)


@pytest.mark.parametrize("shape", [lambda t: 4.0 * (t >= 60), lambda t: np.maximum(t - 59, 0) / 2 - t / 4])
def test_steps_and_kinks_are_placed(shape):
    values = shape(np.arange(100)) + np.random.default_rng(0).normal(0, 0.3, 100)
    assert abs(1 + place_likelihoods(values).argmax() - 60) <= 2


@pytest.mark.parametrize("width", [4, 30])
def test_ridge_predictions_leave_their_row_out(width):
    x, after = np.random.default_rng(0).normal(size=(20, width)), np.arange(20) >= 8
    x -= x.mean(axis=0)
    y, ridge = _contrast(after), _RIDGES[0] * np.sum(x**2) / min(x.shape)
    expected = []
    for row in range(20):
        others, targets = np.delete(x, row, axis=0), np.delete(y, row)
        centred = others - others.mean(axis=0)
        weights = np.linalg.solve(centred.T @ centred + ridge * np.eye(width), centred.T @ targets)
        expected.append(targets.mean() + (x[row] - others.mean(axis=0)) @ weights)
    np.testing.assert_allclose(next(_ridge(x, 8)(after)), expected, atol=1e-4)


def test_a_cycle_goes_and_a_step_stays():
    t = np.arange(500)
    rest = np.random.default_rng(0).normal(0, 0.2, 500) + 3 * (t >= 300)
    series = (rest + np.sin(t / 2.7))[:, None]
    frequencies = cycle_frequencies(series)
    assert 1 / frequencies[0] == pytest.approx(2.7 * 2 * np.pi, rel=0.005)
    assert np.std(without_cycles(series, frequencies)[:, 0] - rest) < 0.1


@pytest.mark.parametrize(
    ("every", "start"),
    [
        ("1d", "2024-02-29"),
        ("6H", "2024-02-29T12"),
        ("week", "2024-02-26"),
        ("2 months", "2024-01-01"),
        ("1y", "2024-01-01"),
        (datetime.timedelta(minutes=20), "2024-02-29T13:40"),
        (np.timedelta64(1, "D"), "2024-02-29"),
    ],
)
def test_periods_follow_the_calendar(every, start):
    period, time = step_length(every), np.array(["2024-02-29T13:45:10"], "datetime64[s]").astype(float)
    assert period.starts(period.numbers(time)) == np.datetime64(start, "s").astype(float)


@pytest.mark.parametrize("every", ["1m", "0d", "", "-3", 0, "soon", datetime.timedelta(0)])
def test_unclear_steps_are_refused(every):
    with pytest.raises(InputError, match="every"):
        step_length(every)
