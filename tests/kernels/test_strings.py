from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from meanmap.data.convert import as_sample
from meanmap.errors import MeanmapError
from meanmap.kernels import Spectrum
from tests.kernels.catalogue import counted, strings, substrings


@pytest.mark.parametrize("k", [1, 3, 7, 33, 70, 500])
def test_long_substrings_of_a_large_alphabet(k):
    rng = np.random.default_rng(0)
    text = "".join(map(chr, rng.integers(0, 0xE000, 150)))
    rows = [text[start : start + 90] * 2 for start in rng.integers(0, 60, 6)]
    formula = counted(lambda s: substrings(s, k), False)
    assert_allclose(Spectrum(k, False)(rows), [[formula(a, b) for b in rows] for a in rows])


def test_substrings_never_span_two_strings():
    assert Spectrum(2, False)(["a", "b"], ["ab"]).tolist() == [[0], [0]]


def test_counts_too_large_for_float32_stay_exact():
    assert Spectrum(1, False)(["a" * 10_001, "a" * 10_003])[0, 1] == 10_001 * 10_003


def test_containers_and_bytes():
    rows = ["acgt", "cgta", "acgt"]
    wanted = Spectrum(2)(rows)
    for same in (np.array(rows), pd.Series(rows, dtype="category"), [row.encode() for row in rows]):
        assert_allclose(Spectrum(2)(same), wanted)
    assert_allclose(Spectrum(2).on("dna")(pd.DataFrame({"id": [1, 2, 3], "dna": rows})), wanted)


def test_short_strings_are_empty_and_noted():
    assert Spectrum(3)(["", "ab"]).tolist() == [[0, 0], [0, 0]]
    assert Spectrum(3).notes(as_sample(["ab", "ab", "abc"]))[0].startswith("2 of")
    assert Spectrum(2).notes(as_sample(["ab", "abc"])) == []


def test_leading_features_are_the_largest_weighted_counts():
    rng = np.random.default_rng(0)
    rows, weights, totals = strings(rng, 30) * 2, rng.normal(size=60), Counter()
    for row, weight in zip(rows, weights, strict=True):
        counts = substrings(row, 2)
        for part, count in counts.items():
            totals[part] += weight * count / np.linalg.norm(list(counts.values()))
    wanted = sorted(totals, key=lambda part: -abs(totals[part]))[:5]
    found = Spectrum(2).leading_features(rows, weights, 5)
    assert found == [(part, pytest.approx(totals[part])) for part in wanted]


@pytest.mark.parametrize(
    ("rows", "message"), [([1.0, 2.0], "Row 0 .* needs strings"), ({"a": ["x"], "b": ["y"]}, r"on\(name\)")]
)
def test_other_data_is_refused(rows, message):
    with pytest.raises(MeanmapError, match=message):
        Spectrum()(rows)
