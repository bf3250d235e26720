import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from tests.shared import data_file

QUICK = {"n_resamples": 19, "rng": 0}


def remarks(result):
    return any("share more rows" in note for note in result.notes), "near twin" in str(result)


@pytest.mark.parametrize("leaked", [1, 3, 40, 200])
def test_a_leak_is_measured_and_noted(leaked):
    rng = np.random.default_rng(0)
    train, test = rng.normal(size=(800, 4)), rng.normal(size=(200, 4))
    test[:leaked] = train[:leaked]
    result = mm.mmd_test(train, rng.permutation(test), labels=("train", "test"), **QUICK)
    assert result.overlap == (leaked / 800, leaked / 200)
    assert f"{leaked} of the 200 rows of test" in " ".join(result.notes)
    assert result.to_dict()["overlap"] == list(result.overlap)


def test_a_resampled_copy_under_new_identifiers():
    rng = np.random.default_rng(0)
    real = pd.DataFrame({"age": rng.integers(18, 90, 400), "town": rng.choice(list("abcdefgh"), 400)})
    real["pay"] = rng.integers(20, 60, 400)
    fake = real.sample(400, replace=True, random_state=0)
    real["id"], fake["id"] = ([f"{letter}{i}" for i in range(400)] for letter in "rs")
    result = mm.mmd_test(real, fake, **QUICK)
    assert result.overlap[1] == 1
    assert remarks(result) == (True, False)


def test_text_that_was_left_out_tells_rows_apart():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"text": [f"this is review number {i}" for i in range(300)]})
    table["stars"] = rng.integers(1, 6, 300)
    leaky, clean = (mm.mmd_test(table[:150], table[start:], **QUICK) for start in (100, 150))
    assert (leaky.overlap, clean.overlap) == ((1 / 3, 1 / 4), (0, 0))
    assert (remarks(leaky)[0], remarks(clean)[0]) == (True, False)


@pytest.mark.parametrize("copied", [120, 300])
def test_a_copy_with_noise_is_remarked_on(copied):
    rng = np.random.default_rng(0)
    x, y, noise = rng.normal(size=(3, 300, 8))
    y[:copied] = x[:copied] + noise[:copied] / 50
    result = mm.mmd_test(x, rng.permutation(y), **QUICK)
    assert result.overlap == (0, 0)
    assert remarks(result) == (False, True)


@pytest.mark.parametrize("shape", [(1,), (3,), (6,)])
def test_values_that_recur_by_chance_get_no_note(shape):
    rng = np.random.default_rng(0)
    for rows in (20, 150, 600):
        for x, y in (rng.poisson(2, (2, rows, *shape)), rng.normal(size=(2, rows, *shape)).round(2)):
            assert remarks(mm.mmd_test(x, y[: rows // 2], **QUICK)) == (False, False)


def test_a_random_split_of_a_table_with_repeats_gets_no_note():
    wine = pd.read_csv(data_file("winequality-red.csv"), sep=";").sample(frac=1, random_state=0)
    result = mm.mmd_test(wine[:800], wine[800:], **QUICK)
    assert min(result.overlap) > 0.1
    assert remarks(result) == (False, False)
