import html
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import meanmap as mm


@pytest.fixture
def batches(tmp_path):
    rng = np.random.default_rng(0)

    def batch(shift=0.0, n=3000):
        columns = {"mass": rng.normal(shift, 1, n), "kind": rng.choice(["fig", "plum"], n)}
        return pd.DataFrame(columns | {"farm": rng.integers(40, size=n)})

    made = {"old": batch(), "same": batch(0.03), "moved": batch(0.6), "tiny": batch(n=20)}
    made |= {"narrow": batch().drop(columns="kind"), "retyped": batch().assign(mass="heavy")}
    for name, table in made.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    return made


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("same.csv", 0, "Pass"),
        ("moved.csv", 1, "mass"),
        ("moved.csv --tolerance 1", 0, "within 1 spreads"),
        ("moved.csv --exclude mass", 0, "Pass"),
        ("moved.csv --columns kind --groups farm", 0, "40 groups"),
        ("tiny.csv", 3, "would settle it"),
        ("narrow.csv", 1, "'kind', which narrow.csv lacks"),
        ("narrow.csv --columns kind", 1, "'kind', which narrow.csv lacks"),
        ("narrow.csv --exclude kind", 0, "Pass"),
        ("retyped.csv", 1, "numbers in old.csv, but text in retyped.csv"),
    ],
)
def test_the_gate_answers_with_its_status(meanmap, batches, arguments, status, words):
    outcome = meanmap(f"gate old.csv {arguments}")
    assert (outcome.status, outcome.err) == (status, "")
    assert words in outcome.out


def test_the_gate_agrees_with_the_library(meanmap, batches):
    record = meanmap("gate old.csv moved.csv --rows series --json").record
    result = mm.gate(batches["old"], batches["moved"], rows="series")
    assert (record["verdict"], record["rows"]) == ("fail", "series")
    assert [record["low"], record["change"]] == pytest.approx([result.low, result.change])


def test_a_bad_tolerance_is_not_a_verdict(meanmap, batches):
    outcome = meanmap("gate old.csv same.csv --tolerance 0")
    assert (outcome.status, outcome.out) == (2, "")
    assert "--tolerance" in outcome.err


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("compare both.csv --by batch", 0),
        ("depend both.csv --x mass --y batch", 0),
        ("screen both.csv --target batch", 0),
        ("gate a.csv b.csv", 1),
    ],
)
def test_each_command_writes_its_report(meanmap, tables, monkeypatch, line, status):
    line += " --report page.html"
    monkeypatch.setattr(sys, "argv", ["meanmap", *line.split()])
    outcome, page = meanmap(line), html.unescape(Path("page.html").read_text())
    assert outcome.status == status
    assert f"<h1>{outcome.out.splitlines()[0]}</h1>" in page
    assert f"<pre>meanmap {line}</pre>" in page
    assert page.count("<img") >= 3


def test_a_report_is_never_written_over_an_input(meanmap, tables):
    before = Path("a.csv").read_bytes()
    Path("a.html").hardlink_to("a.csv")
    for path in ("a.csv", "a.html"):
        assert meanmap(f"gate a.csv b.csv --report {path}").status == 2
        assert Path(path).read_bytes() == before


def test_a_missing_extra_is_named_before_any_work(meanmap, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    outcome = meanmap("compare absent.csv --by batch --report page.html")
    assert outcome.status == 2
    assert 'pip install ".[plot]"' in outcome.err


@pytest.mark.parametrize(
    ("policy", "arguments", "status", "words"),
    [
        ("", "moved.csv --tolerance mass=1", 0, "its tolerances"),
        ("", "moved.csv --tolerance 1 --tolerance mass=0.3", 1, "tolerance of 0.3"),
        ("", "tiny.csv --if-unsure pass", 0, "Cannot tell"),
        ("", "moved.csv --if-unsure pass", 1, "Fail"),
        ('if_unsure = "fail"', "tiny.csv", 1, "Cannot tell"),
        ('if-unsure = "fail"', "tiny.csv --if-unsure pass", 0, "Cannot tell"),
        ("tolerance = 1", "moved.csv", 0, "Pass"),
        ("tolerance = 1", "moved.csv --tolerance 0.2", 1, "mass"),
        ('[tolerance]\nkind = 0.2\n"*" = 1', "moved.csv", 0, "Pass"),
        ('exclude = ["mass"]\nstrata = "kind"', "moved.csv", 0, "mix of strata"),
        ('columns = ["kind"]\n[tolerance]\nmass = 0.1', "moved.csv", 0, "Pass"),
    ],
)
def test_a_policy(meanmap, batches, policy, arguments, status, words):
    Path("policy.toml").write_text(policy)
    outcome = meanmap(f"gate old.csv {arguments} --policy policy.toml")
    assert (outcome.status, outcome.err) == (status, "")
    assert words in outcome.out


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ("tolerence = 1", "'tolerence'"),
        ("[tolerance]\nmsas = 1", "'msas'"),
        ('exclude = ["msas"]', "'msas'"),
        ('time = "when"', "'when'"),
        ('[tolerance]\nmass = 1\nstrata = "kind"', "above [tolerance]"),
        ('if_unsure = "maybe"', "'maybe'"),
        ("columns = 3", "columns must be"),
        ("tolerance 1", "line 1"),
    ],
)
def test_a_bad_policy_is_an_error_that_names_its_cause(meanmap, batches, policy, words):
    Path("policy.toml").write_text(policy)
    outcome = meanmap("gate old.csv same.csv --policy policy.toml")
    assert (outcome.status, outcome.out) == (2, "")
    assert words in outcome.err
