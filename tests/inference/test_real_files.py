from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from tests.shared import data_file

MEASUREMENTS = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


def read(name, **options):
    return pd.read_csv(data_file(name), **options)


def test_adelie_and_chinstrap_differ_whatever_the_units():
    result = mm.compare(read("penguins.csv"), "species", ["Adelie", "Chinstrap"], columns=MEASUREMENTS, rng=0)
    assert result.pvalue == result.pvalue_floor
    assert next(iter(result.columns)) == "bill_length_mm"
    assert result.columns["body_mass_g"].pvalue > 0.05


def test_the_raw_penguins_work_as_they_are():
    result = mm.compare(read("penguins_raw.csv"), "Species", rng=0)
    assert sum(result.sizes) == 344
    assert (result.verdict, result.rows) == ("differ", "independent")


def test_bill_depth_and_length_depend_within_species():
    birds = read("penguins.csv")
    assert (
        mm.hsic_test(birds["bill_depth_mm"], birds["bill_length_mm"], strata=birds["species"], rng=0).pvalue
        < 0.001
    )


def test_no_penguin_test_is_a_series():
    birds, raw = read("penguins.csv"), read("penguins_raw.csv")
    # With too few draws, the two readings of doubtful rows would tie, and hide a series.
    quick = {"n_resamples": 99, "rng": 0}
    results = [mm.mmd_test(birds, birds, **quick), mm.mmd_test(raw, raw, **quick)]
    results += [mm.compare(birds, by, **quick) for by in ("species", "island", "sex", "year")]
    results += [
        mm.compare(birds, by, columns=MEASUREMENTS, **quick) for by in ("species", "island", "sex", "year")
    ]
    results += [
        mm.compare(birds, by, columns=[name], **quick)
        for by in ("species", "island", "sex")
        for name in MEASUREMENTS
    ]
    results += [mm.compare(raw, by, **quick) for by in ("Species", "Island", "Sex")]
    results += [mm.hsic_test(birds[a], birds[b], **quick) for a, b in combinations(birds.columns, 2)]
    results += [mm.hsic_test(birds[MEASUREMENTS[:2]], birds[MEASUREMENTS[2:]], **quick)]
    assert [index for index, result in enumerate(results) if result.rows == "series"] == []


def test_the_drug_descriptors_differ():
    drugs = read("DIA_trainingset_RDKit_descriptors.csv")
    result = mm.compare(drugs, "Label", rng=0)
    assert result.pvalue < 0.01
    assert any("constant" in note and "11 more" in note for note in result.notes)


def test_rentals_changed_between_years_but_not_the_weather():
    result = mm.compare(read("hour.csv"), "yr", rng=0)
    assert result.rows == "series"
    assert result.pvalue < 0.05
    assert "instant" not in result.columns
    assert "dteday" not in result.columns
    assert result.columns["cnt"].pvalue < 0.05
    assert (
        min(result.columns[name].pvalue for name in ("temp", "atemp", "hum", "windspeed", "weathersit"))
        > 0.05
    )


def test_a_large_shift_in_a_series_is_not_called_a_change_of_shape():
    red, white = (data_file(f"winequality-{colour}.csv") for colour in ("red", "white"))
    result = mm.mmd_test(red, white, rng=0)
    assert (result.rows, result.columns["total sulfur dioxide"].aspect) == ("series", "centre")


def test_rentals_depend_on_their_own_weather_only():
    days = read("day.csv")
    wind = np.loadtxt(data_file("46002c2016.txt"), usecols=6)
    assert mm.hsic_test(days["cnt"], days["temp"], rng=0).verdict == "dependent"
    for speeds in (wind[:731], wind[::38][:731]):
        assert mm.hsic_test(days["cnt"], speeds, rng=0).pvalue > 0.05


@pytest.mark.parametrize("test", ["mmd", "hsic"])
def test_the_wines(test):
    red, white = (read(f"winequality-{colour}.csv", sep=";") for colour in ("red", "white"))
    result = (
        mm.mmd_test(red, white, rng=0)
        if test == "mmd"
        else mm.hsic_test(red[["alcohol", "sulphates"]], red["quality"], rng=0)
    )
    assert result.pvalue == result.pvalue_floor
