import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from meanmap.inference.models import reweight
from meanmap.kernels import Gaussian, Linear
from tests.shared import data_file


def shifted(count, width, shift, seed):
    x, y = np.random.default_rng(seed).normal(size=(2, count, width))
    y[:, 0] += shift
    return x, y


@pytest.mark.parametrize(("width", "kernel"), [(1, None), (40, None), (2, Gaussian())])
def test_the_weights_follow_the_ratio_of_the_densities(width, kernel):
    x, y = shifted(1000, width, 0.7, 0)
    weights = mm.reweight(x, y, kernel=kernel)
    assert weights.mean() == pytest.approx(1)
    assert np.corrcoef(np.log(weights), x[:, 0])[0, 1] > 0.9
    assert np.average(x[:, 0], weights=weights) == pytest.approx(y[:, 0].mean(), abs=0.1)


def test_a_linear_kernel_tilts_the_rows_until_the_means_agree():
    x, y = (rows + 1e6 for rows in shifted(2000, 1, 1.0, 1))
    weights = mm.reweight(x, y, kernel=Linear())
    assert np.corrcoef(np.log(weights), x[:, 0])[0, 1] == pytest.approx(1)
    assert np.average(x[:, 0], weights=weights) == pytest.approx(y.mean(), abs=0.01)


def test_chance_differences_cost_few_rows():
    assert np.mean([np.mean(mm.reweight(*shifted(200, 5, 0, seed)) ** 2) for seed in range(8)]) < 1.05
    assert mm.reweight(np.ones(4), np.ones(5)).tolist() == [1.0] * 4


def test_rows_beyond_those_fitted_get_like_weights(monkeypatch):
    x, y = shifted(3000, 2, 0.5, 2)
    whole = mm.reweight(x, y)
    monkeypatch.setattr(reweight, "_FITTED_ROWS", 1500)
    assert np.corrcoef(whole, mm.reweight(x, y))[0, 1] > 0.95


def test_a_biased_draw_of_flights_is_mended_whatever_its_dates():
    flights = pd.read_parquet(data_file("flights.parquet")).sample(9000, random_state=3)
    source, others = flights[:3000], flights[3000:]
    chances = np.where(others.origin == "JFK", 1, 0.3) * np.where(others.distance > 1000, 1, 0.5)
    target = others[np.random.default_rng(3).random(6000) < chances].assign(date=flights.date.max())
    weights = mm.reweight(source, target)
    for measure in (lambda rows: rows.origin == "JFK", lambda rows: rows.distance):
        before = measure(source).mean() - measure(target).mean()
        assert abs(np.average(measure(source), weights=weights) - measure(target).mean()) < abs(before) / 8


def test_bad_input_names_the_sample():
    with pytest.raises(mm.InputError, match="target has a missing value"):
        mm.reweight([1.0, 2.0], [1.0, np.nan], kernel=Gaussian())
    with pytest.raises(mm.InputError, match="source has 1 row"):
        mm.reweight([1.0], [1.0, 2.0])
