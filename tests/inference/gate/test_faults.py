"""Corrupt data fails, with its cause first, and its clean twin passes."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import meanmap as mm
from tests.shared import data_file

N = 4000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def gate(name, before, after, rng, **options):
    tables = ({name: cells, "other": rng.normal(size=len(cells))} for cells in (before, after))
    return mm.gate(*tables, **options)


def normal(rng):
    return rng.normal(50, 10, N)


def amounts(rng):
    return rng.lognormal(3, 1, N)


def series(rng):
    return lfilter([0.7], [1, -0.7], rng.normal(size=N))


def codes(rng):
    return rng.choice([200, 201, 404, 500], N, p=[0.7, 0.1, 0.1, 0.1])


def identifiers(rng):
    return np.array([f"u{i}" for i in rng.choice(10**9, N, replace=False)], object)


def addresses(rng):
    return np.array([f"{i} Elm Street, flat {j}" for i, j in rng.integers(9999, size=(N, 2))], object)


def dates(rng):
    return (pd.Timestamp("2024") + pd.to_timedelta(rng.integers(365, size=N), "D")).to_numpy()


def every(step, value):
    return lambda cells: np.where(np.arange(N) % step == 0, value, cells)


def last(share, value):
    return lambda cells: np.where(np.arange(N) >= (1 - share) * N, value, cells)


FAULTS = {
    "a sentinel": (normal, every(100, -999), "far values"),
    "a default": (normal, every(20, 50), "commonest value"),
    "cents": (amounts, lambda cells: cells * every(100, 1000)(1), "far values"),
    "a sparse column": (lambda rng: amounts(rng) * (rng.random(N) < 0.03), lambda cells: cells * 100, None),
    "another status": (codes, lambda cells: np.where(cells < 300, 401 - cells, cells), "shares"),
    "a new status": (codes, every(50, 202), None),
    "a lost stretch": (series, last(0.3, np.nan), "missing values"),
    "a stuck stretch": (series, last(0.3, -999), None),
    "a raised stretch": (series, lambda cells: cells + last(0.2, 10)(0), None),
    "lost identifiers": (identifiers, last(1, None), "missing values"),
    "one identifier": (identifiers, last(1, "u1"), "commonest value"),
    "doubled identifiers": (identifiers, lambda cells: cells[: N // 2].repeat(2), "duplicates"),
    "lost addresses": (addresses, last(1, None), "missing values"),
    "one address": (addresses, last(1, "1 Elm Street"), "commonest value"),
    "lost dates": (dates, last(1, np.datetime64("NaT")), "missing values"),
    "one date": (dates, last(1, np.datetime64("2025-01-01")), "commonest value"),
    "free text": (lambda rng: rng.choice(["a", "b"], N), lambda _: addresses(np.random.default_rng(1)), None),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_and_is_named(fault, rng):
    draw, corrupt, aspect = FAULTS[fault]
    before, after = draw(rng), draw(rng)
    assert gate("x", before, after, rng, tolerance=0.3).verdict == "pass"
    result = gate("x", before, corrupt(after), rng)
    assert (result.verdict, result.checks[0].columns) == ("fail", ("x",))
    assert aspect in (None, result.checks[0].aspect)
    assert str(result).startswith("Fail: x has changed in new: ")


def test_a_rare_flag_that_rises_tenfold(rng):
    before, same, after = (rng.random(20_000) < share for share in (0.001, 0.001, 0.01))
    assert gate("fraud", before, same, rng).verdict == "pass"
    result = gate("fraud", before, after, rng)
    assert (result.verdict, result.checks[0].values) == ("fail", pytest.approx((before.mean(), after.mean())))


@pytest.mark.parametrize("name", ["NO", "obs", "index", "store_id"])
@pytest.mark.parametrize("shift", [30, 400])
def test_a_name_hides_no_change(name, shift, rng):
    before, after = rng.integers(60, size=(2, N))
    assert gate(name, before, after + shift, rng).verdict == "fail"


@pytest.mark.parametrize("spell", ["USD {:.2f}".format, "{:.2f}MB".format, "1:{:06.3f}".format])
def test_numbers_with_text_around_them_are_compared(spell, rng):
    before, after = rng.uniform(0, 30, (2, N))
    assert gate("x", [*map(spell, before)], [*map(spell, after + 20)], rng).checks[0].aspect == "centre"


@pytest.mark.parametrize(
    ("old", "now", "words"), [("{} kg", "{} lb", "kg in reference, but lb"), ("${}", "¥{}", "¥")]
)
def test_another_unit_is_a_mismatch(old, now, words, rng):
    values = normal(rng).round(1)
    result = gate("x", [*map(old.format, values)], [*map(now.format, values)], rng)
    assert result.verdict == "fail"
    assert words in str(result).splitlines()[0]


def test_versions_are_not_numbers(rng):
    assert gate("version", ["1.1"] * N, ["1.10"] * N, rng).verdict == "fail"


def test_swapped_columns_of_text_are_a_mismatch(rng):
    assert "'x' holds values such as 'u" in gate("x", identifiers(rng), addresses(rng), rng).mismatches[0]
    assert gate("order_id", np.arange(N), normal(rng), rng).mismatches


@pytest.mark.parametrize("start", [1e3, 1e6, 1.7e9])
def test_a_step_is_the_same_at_any_magnitude(start, rng):
    steps = [np.diff(origin + 0.1 * np.arange(N)) for origin in (0, start)]
    assert gate("step", *steps, rng).verdict == gate("step", *steps[::-1], rng).verdict == "pass"


@pytest.mark.parametrize("size", [3000, 50_000])
def test_a_column_that_is_nearly_always_missing_passes(size, rng):
    before, after = np.where(rng.random((2, size)) < 0.003, rng.lognormal(size=(2, size)), np.nan)
    assert gate("x", before, after, rng).verdict == "pass"


def test_the_batch_of_the_next_day_has_one_date(rng):
    month = pd.date_range("2024-01-01", periods=30).repeat(1000)
    assert gate("day", month, pd.to_datetime(["2024-01-31"] * 3000), rng).verdict == "pass"
    assert gate("day", month, pd.to_datetime(["1970-01-01"] * 3000), rng).verdict == "fail"


def test_a_column_is_blamed_before_its_relations(rng):
    a, b = rng.normal(size=(2, N, 1)) + 0.1 * rng.normal(size=(2, N, 3))
    stray, shuffled = b.copy(), b.copy()
    stray[::50, 1], shuffled[:, 1] = -999, rng.permutation(b[:, 1])
    result = mm.gate(a, stray)
    assert {check.columns for check in result.checks if result.verdict_of(check) == "fail"} == {(1,)}
    assert str(mm.gate(a, shuffled)).startswith("Fail: column 1 no longer goes with column ")


@pytest.mark.parametrize("noise", [0.0, 0.9])
def test_a_season_that_both_go_through_hides_no_change_of_unit(noise, rng):
    def year():
        weather = lfilter([np.sqrt(1 - noise**2)], [1, -noise], rng.normal(size=8760))
        return 55 - 22 * np.cos(np.linspace(0, 2 * np.pi, 8760)) + 6 * weather

    assert mm.gate(year(), year(), 0.3).verdict == "pass"
    assert mm.gate(year(), (year() - 32) / 1.8).verdict == "fail"


def test_a_default_does_not_pass_in_a_series_whose_commonest_value_has_its_season(rng):
    before, after = rng.normal(size=(2, 20_000))
    before[:400] = after[:400] = 0.5
    after[::10] = 0
    result = mm.gate(before, after, rows="series")
    assert (result.verdict != "pass", result.checks[0].aspect) == (True, "commonest value")


def test_random_batches_of_flights_pass(rng):
    flights = pd.read_parquet(data_file("flights.parquet")).sample(60_000, random_state=rng)
    reference, batches = flights[:50_000], [flights[start:][:2000] for start in range(50_000, 60_000, 2000)]
    verdicts = [mm.gate(reference, batch).verdict for batch in batches]
    assert verdicts.count("pass") >= 4
    assert "fail" not in verdicts
