import numpy as np
import pandas as pd
import pytest

from meanmap.data.convert import as_sample
from meanmap.data.roles import unfit_columns
from tests.shared import data_file

N = 400
rng = np.random.default_rng(0)
DAYS = pd.date_range("2020-01-01", periods=N)


def role(name, cells, split="halves"):
    frame = pd.DataFrame({name: cells, "noise": np.linspace(0, 1, len(cells))})
    side = np.arange(len(frame)) * 2 // len(frame)
    if split == "interleaved":
        side = np.random.default_rng(1).integers(0, 5, len(frame))
    return unfit_columns([as_sample(frame[side == k]) for k in (0, 1)]).get(name)


@pytest.mark.parametrize("split", ["halves", "interleaved"])
@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("instant", np.arange(1, N + 1), "a row counter"),
        ("instant", rng.permutation(N), "a row counter"),
        ("instant", rng.permutation(2 * N)[:N], "a row counter"),
        ("Unnamed: 0", rng.permutation(10**6)[:N], "a row counter"),
        ("", np.tile(np.arange(N // 2), 2), "a row counter"),
        ("CustomerID", rng.integers(10**5, 10**5 + 150, N), "an identifier"),
        ("code", [f"K{i:04}" for i in rng.permutation(N)], "an identifier"),
        ("when", DAYS, "a date"),
        ("when", DAYS.strftime("%Y-%m-%dT%H:%M:%SZ"), "a date"),
        ("when", DAYS.strftime("%d/%m/%Y"), "a date"),
        ("when", DAYS.strftime("%b %d, %Y"), "a date"),
        ("order_date", DAYS.strftime("%Y%m%d").astype(int), "a date"),
        ("review", [f"it broke after {i} days" for i in range(N)], "free text"),
    ],
)
def test_labels_of_rows_are_left_out(name, cells, expected, split):
    assert role(name, cells, split) == expected


@pytest.mark.parametrize("split", ["halves", "interleaved"])
@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("a", np.sort(rng.integers(0, 2 * N, N))),
        ("a", np.sort(rng.permutation(10**6)[:N])),
        ("a", np.sort(rng.permutation(3000)[:N]) + 2700),
        ("a", np.arange(N) / 10),
        ("a", np.arange(1900, 2020)),
        ("a", np.arange(24)),
        ("a", np.tile(np.arange(24), 20)),
        ("price", np.arange(1, N + 1)),
        ("body_mass_g", np.arange(3000, 3000 + N)),
        ("price index", rng.permutation(10**4)[:N]),
        ("store_id", rng.integers(0, 6, N)),
        ("store_id", rng.integers(0, 40, N)),
        ("store_id", [f"S{i}" for i in rng.integers(0, 40, N)]),
        ("NO", rng.gamma(4, 10, N).round()),
        ("obs", rng.integers(0, 40, N)),
        ("index", rng.normal(1000, 100, N).round()),
        ("index", np.sort(rng.normal(100, 15, N).round())),
        ("error_description", rng.choice(["the disk is full", "no route to host"], N)),
        ("customer", rng.integers(0, 2, N)),
        ("humid", rng.integers(0, 100, N)),
        ("sales to date", rng.integers(30_000, 40_000, N)),
        ("state", [f"S{i}" for i in rng.integers(0, 50, N)]),
        ("answer", rng.choice(["agree more than not", "do not agree at all"], N)),
        ("version", rng.choice(["1.2.3", "1.10.2", "2.0.11"], N)),
        ("id", pd.Categorical([f"K{i}" for i in range(N)])),
    ],
)
def test_measurements_and_categories_are_kept(name, cells, split):
    assert role(name, cells, split) is None


def test_a_counter_that_goes_on_from_an_earlier_export():
    assert role("instant", np.r_[5000:5200, 9000:9200]) == "a row counter"


@pytest.mark.parametrize("spell", [int, "P{}".format])
@pytest.mark.parametrize(
    ("name", "first", "second", "expected"),
    [
        ("patient_id", range(30), range(30, 60), "an identifier"),
        ("patient", range(6), range(6, 12), "an identifier"),
        ("school_id", range(30), range(25, 55), "an identifier"),
        ("donor_id", range(6), range(6), None),
        ("store_id", range(100), range(10), None),
        ("model_id", range(3), range(3, 6), None),
    ],
)
def test_values_that_recur_identify_only_if_the_samples_do_not_share_them(
    name, first, second, expected, spell
):
    columns = [[spell(value) for value in values] * 10 for values in (first, second)]
    samples = [as_sample({name: cells, "noise": np.linspace(0, 1, len(cells))}) for cells in columns]
    assert unfit_columns(samples).get(name) == expected


@pytest.mark.parametrize(("name", "expected"), [("patient_id", "an identifier"), ("store_id", None)])
def test_values_that_recur_in_a_single_table(name, expected):
    assert unfit_columns([as_sample({name: np.arange(N) % 40, "a": np.arange(N) / 7})]).get(name) == expected


def test_a_category_that_became_free_text_is_kept():
    assert role("reason", ["it came late"] * 100 + [f"it broke after {i} days" for i in range(100)]) is None


def test_a_measurement_that_moved_past_all_its_old_values_is_kept():
    assert role("NO", np.r_[np.arange(200) % 40, 100 + np.arange(200) * 7 % 40]) is None


def test_only_the_counter_among_many_rows():
    n = 400_000
    table = {"a": np.arange(n), "b": np.sort(rng.integers(0, n, n)), "c": rng.integers(0, 50 * n, n)}
    assert unfit_columns([as_sample(table)]) == {"a": "a row counter"}


def test_arrays_and_single_columns_lose_nothing():
    counter = np.arange(N)
    assert unfit_columns([as_sample(np.c_[counter, counter])] * 2) == {}
    assert unfit_columns([as_sample({"id": counter})] * 2) == {}


@pytest.mark.parametrize(
    ("file", "by", "expected"),
    [
        ("hour.csv", "yr", {"instant", "dteday"}),
        ("penguins.csv", "species", set()),
        ("penguins_raw.csv", "Species", {"Sample Number", "Individual ID", "Date Egg"}),
        ("DIA_trainingset_RDKit_descriptors.csv", "Label", {"SMILES"}),
    ],
)
def test_real_tables(file, by, expected):
    parts = [as_sample(part.drop(columns=by)) for _, part in pd.read_csv(data_file(file)).groupby(by)]
    assert set(unfit_columns(parts)) == expected
