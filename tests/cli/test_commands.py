import io
import os
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import meanmap as mm
from meanmap.kernels import Gaussian, Laplace, Linear
from tests.shared import data_file

NUMBERS = ["mass", "length"]


def figures(record):
    return [
        record[name] for name in ("statistic", "effect", "pvalue", "sizes", "method", "approximation", "rows")
    ]


def test_demo(meanmap):
    assert meanmap("demo").out.count("Generated data") == 2
    record = meanmap("demo --json").record
    assert (record["compare"]["verdict"], record["depend"]["verdict"]) == ("differ", "dependent")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--seed 7 --resamples 99 --workers 1", {"rng": 7, "n_resamples": 99}),
        ("--columns length --columns KIND", {"columns": ["length", "kind"]}),
        ("--exclude mass", {"exclude": ["mass"]}),
        ("--exclude kind --kernel laplace --bandwidth 2", {"columns": NUMBERS, "kernel": Laplace(2)}),
        ("--exclude kind --bandwidth 2", {"columns": NUMBERS, "kernel": Gaussian(2)}),
        (
            "--exclude kind --kernel linear --method gamma",
            {"columns": NUMBERS, "kernel": Linear(), "method": "gamma"},
        ),
        ("--approximation nystrom --rank 8", {"approximation": "nystrom", "rank": 8}),
        ("--approximation none --rows series", {"approximation": None, "rows": "series"}),
        ("--strata kind", {"strata": "kind"}),
        ("--strata kind --columns length", {"strata": "kind", "columns": ["length"]}),
    ],
)
def test_compare_is_the_library_call(meanmap, tables, flags, options):
    expected = figures(mm.mmd_test(*tables, **{"rng": 0} | options).to_dict())
    assert figures(meanmap(f"compare a.csv b.csv --json {flags}").record) == expected
    assert figures(meanmap(f"compare both.csv --by batch --json {flags}").record) == expected


@pytest.mark.parametrize(
    ("flags", "options"),
    [("", {}), ("--kernel gaussian", {"kernel": Gaussian()}), ("--strata kind", {"strata": "kind"})],
)
def test_depend_is_the_library_call(meanmap, tables, flags, options):
    a = tables[0]
    options = {name: a[value] if name == "strata" else value for name, value in options.items()}
    record = meanmap(f"depend a.csv --x mass --y length --json {flags}").record
    assert figures(record) == figures(mm.hsic_test(a[["mass"]], a[["length"]], rng=0, **options).to_dict())
    assert record["labels"] == ["mass", "length"]


def test_groups_reach_both_tests(meanmap, tables):
    pd.read_csv("both.csv").assign(plot=np.arange(120) // 4).to_csv("plots.csv", index=False)
    assert meanmap("compare plots.csv --by batch --groups plot --json").record["rows"] == "groups"
    assert meanmap("depend plots.csv --x mass --y kind --groups plot --json").record["rows"] == "groups"


def test_the_verdict_is_words_on_standard_output(meanmap, tables):
    outcome = meanmap("compare a.csv b.csv")
    assert (outcome.status, outcome.err) == (0, "")
    assert "a.csv and b.csv differ" in outcome.out


def test_levels_are_matched_as_text(meanmap, tables):
    assert meanmap("compare both.csv --by batch --levels 10,5.0 --json").record["labels"] == [
        "batch = 10",
        "batch = 5",
    ]
    pd.read_csv("both.csv").replace({"fig": "fig, dried"}).to_parquet("both.parquet")
    record = meanmap("compare both.parquet --by kind --levels 'Plum,fig, dried' --json").record
    assert record["labels"] == ["plum", "fig, dried"]


def test_files_saved_in_different_ways_give_the_same_result(meanmap, tables, monkeypatch):
    expected = figures(meanmap("compare a.csv b.csv --json").record)
    b = tables[1]
    b.rename(columns=str.upper).iloc[:, ::-1].to_csv("index.csv", sep=";", decimal=",")
    b.to_csv("bare.csv", header=False, index=False)
    b.assign(extra=["1.5"] * 59 + ["oops"]).to_excel("more.xlsx", index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("b.csv").read_bytes())))
    for other in ("index.csv", "bare.csv", "more.xlsx --exclude extra", "-"):
        assert figures(meanmap(f"compare a.csv {other} --json").record) == expected
    assert "no header" in meanmap("compare a.csv bare.csv --json").record["notes"][0]


def test_arrays_and_vectors(meanmap, tables):
    expected = figures(meanmap("compare a.csv b.csv --exclude kind --json").record)
    for name, table in zip("ab", tables, strict=True):
        np.save(name, table[NUMBERS].to_numpy())
        pd.DataFrame({"vector": list(table[NUMBERS].to_numpy()), "n": 1}).to_parquet(f"{name}.parquet")
    assert figures(meanmap("compare a.npy b.npy --json").record) == expected
    assert figures(meanmap("compare a.parquet b.parquet --columns vector --json").record) == expected
    assert meanmap("depend a.npy --x 0 --y 1 --json").record["sizes"][0] == 60


def test_a_counter_is_left_out_until_it_is_asked_for(meanmap, tables):
    pd.read_csv("both.csv").assign(instant=range(120)).drop(columns="mass").to_csv("t.csv", index=False)
    record = meanmap("compare t.csv --by batch --json").record
    assert set(record["columns"]) == {"length", "kind"}
    assert any("'instant'" in note for note in record["notes"])
    assert meanmap("compare t.csv --by batch --columns instant --json").record["verdict"] == "differ"


@pytest.mark.parametrize("kernel", ["auto", "gaussian"])
def test_a_whole_turn_is_no_difference_in_an_angle(meanmap, kernel):
    degrees = np.random.default_rng(0).integers(0, 30, 50)
    for name, turn in (("a.csv", 0), ("b.csv", 360)):
        pd.DataFrame({"wind": degrees + turn}).to_csv(name, index=False)
    line = f"compare a.csv b.csv --json --kernel {kernel}"
    assert meanmap(line).record["verdict"] == "differ"
    assert meanmap(f"{line} --angle wind").record["pvalue"] > 0.5


@pytest.mark.parametrize("changed", ["dna", "mass"])
def test_a_sequence_beside_numbers(meanmap, changed):
    rng = np.random.default_rng(0)
    for side, name in enumerate(["a.csv", "b.csv"]):
        motif = "tatata" if side and changed == "dna" else ""
        dna = ["".join(rng.choice(list("acgt"), 30)) + motif for _ in range(50)]
        mass = rng.normal(1.5 * side * (changed == "mass"), 1, 50)
        pd.DataFrame({"id": np.arange(50) + 50 * side, "dna": dna, "mass": mass}).to_csv(name, index=False)
    record = meanmap("compare a.csv b.csv --sequence dna --json").record
    assert record["verdict"] == "differ"
    assert "'id'" not in record["kernel"]


def test_names_and_values_stay_text(meanmap, tables):
    name = "[red]\x1b[2J rows=1 :smile:"
    pd.read_csv("both.csv").rename(columns={"mass": name}).to_csv("t.csv", index=False)
    assert name in meanmap("compare t.csv --by batch --json").record["columns"]
    outcome, refusal = meanmap("compare t.csv --by batch"), meanmap("compare t.csv --by absent")
    for text in (outcome.out, refusal.err):
        assert "\x1b" not in text
        assert "[red]" in text
        assert "rows=1 :smile:" in text
        assert "--rows" not in text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare a.csv absent.csv", "absent.csv: no such file"),
        ("compare a.csv", "--by"),
        ("compare a.csv b.csv --by kind", "--by splits one file"),
        ("compare a.csv b.csv --levels 1,2", "Add --by"),
        ("compare both.csv --by batch --strata batch", "another column than --by"),
        ("compare - -", "Standard input"),
        ("compare a.csv both.csv", "both.csv has column 'batch', which a.csv lacks"),
        ("compare both.csv --by batch,kind", "--by takes one column"),
        ("compare both.csv --by batch --levels 5,7", "no level '7'"),
        ("compare both.csv --by batch --levels 5", "2 different levels"),
        ("compare both.csv --by mass", "has 1 row"),
        ("compare both.csv --by batch --columns batch", "column"),
        ("compare a.csv b.csv --columns colour", "no column 'colour'"),
        ("compare a.csv b.csv --exclude mass,length,kind", "No column"),
        ("compare a.csv b.csv --resamples 0", "--resamples must be"),
        ("compare a.csv b.csv --resamples 1000000000", "--resamples must be"),
        ("compare a.csv b.csv --seed -1", "--seed must be"),
        ("compare a.csv b.csv --workers 0", "--workers must be"),
        ("compare a.csv b.csv --bandwidth nan", "--bandwidth must be"),
        ("compare a.csv b.csv --kernel linear --bandwidth 1", "no bandwidth"),
        ("compare a.csv b.csv --kernel gaussian", "--kernel auto"),
        ("compare a.csv b.csv --rank 3 --approximation none", "--approximation nystrom"),
        ("compare a.csv b.csv --angle kind", "--angle needs degrees"),
        ("compare a.csv b.csv --angle mass --categorical mass", "Mark it once"),
        ("compare a.csv b.csv --separator ab", "--separator"),
        ("compare a.csv b.csv --encoding klingon", "--encoding"),
        ("compare a.csv gaps.csv --nan-policy raise", "--nan-policy omit"),
        ("depend a.csv --x mass --y mass", "Keep it in one"),
        ("depend a.csv --x '' --y mass", "at least one column"),
        ("depend days.csv --x day --y n", "--date-format"),
        ("screen a.csv --target mass,length", "--target takes one"),
        ("gate a.csv absent.csv", "no such file"),
    ],
)
def test_bad_input_gets_one_message(meanmap, tables, line, message):
    Path("gaps.csv").write_text(Path("b.csv").read_text() + ",1,fig\n")
    Path("days.csv").write_text("day,n\n01/02/2024,1\n03/04/2024,2\n")
    outcome = meanmap(line)
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err.count("\n") == 1
    assert message in outcome.err


def test_notes_name_the_commands_options(meanmap):
    for name, steps in zip("ab", np.random.default_rng(0).normal(size=(2, 600)), strict=True):
        np.save(name, np.convolve(steps, np.ones(20), "valid"))
    assert "--rows independent" in meanmap("compare a.npy b.npy").out


def test_bad_usage(meanmap, tables):
    assert meanmap("compare a.csv b.csv --method magic").status == 2


@pytest.mark.parametrize(
    "command", ["compare a.csv", "gate a.csv", "screen --target mass", "depend --x a --y b"]
)
@pytest.mark.parametrize("report", ["b.csv", "./link.html", "hard.html", "a.csv", "absent/r.html", "."])
def test_a_report_never_replaces_data(meanmap, tables, command, report):
    os.symlink("b.csv", "link.html")
    os.link("b.csv", "hard.html")
    before = [Path(name).read_bytes() for name in ("a.csv", "b.csv")]
    outcome = meanmap(f"{command} b.csv --report {report}")
    assert outcome.status == 2
    assert "--report" in outcome.err
    assert [Path(name).read_bytes() for name in ("a.csv", "b.csv")] == before


@pytest.mark.parametrize(
    ("file", "line", "verdict"),
    [
        ("penguins.csv", "compare {} --by species --levels Adelie,Chinstrap", "differ"),
        ("penguins_raw.csv", "compare {} --by Species", "differ"),
        ("winequality-red.csv", "depend {} --x alcohol,sulphates --y quality", "dependent"),
        ("promoters.data", "compare {} --by 0 --sequence 2", "differ"),
        ("dia_graphs.jsonl", "compare {} --by label", "differ"),
        ("46002c2016.txt", "compare {} --by MM --levels 1,6 --columns WDIR --angle WDIR", "differ"),
    ],
)
def test_real_files(meanmap, file, line, verdict):
    assert meanmap(line.format(shlex.quote(str(data_file(file)))) + " --json").record["verdict"] == verdict
