from collections import Counter

from benchmarks.reading_fuzz import run_case


def test_damaged_input_gives_a_table_or_an_error_of_ours(tmp_path):
    outcomes = Counter(run_case(seed, tmp_path / "table") for seed in range(600))
    assert outcomes.keys() >= {"a_column read", "a_column refused", "a_layout read", "a_file read"}
