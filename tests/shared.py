"""The real data and the outside programs' values, which lie in a folder beside the checkout."""

import csv
import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).resolve().parents[2] / "shared"
needs_shared = pytest.mark.skipif(not FOLDER.is_dir(), reason="there is no shared/ beside the checkout")


def data_file(name):
    if not FOLDER.is_dir():
        pytest.skip("there is no shared/ beside the checkout")
    return FOLDER / "data" / name


@cache
def _reference():
    return json.loads((FOLDER / "reference.json").read_text())


def reference_cases(*quantities):
    """The cases of these quantities, as parameters of a test."""
    if not FOLDER.is_dir():
        return [pytest.param(None, marks=needs_shared)]
    cases = [case for case in _reference()["cases"] if case["quantity"] in quantities]
    # No kernel of ours appends a terminator to strings.
    return [
        pytest.param(case, id=case["id"]) for case in cases if not (case["kernel_x"] or {}).get("terminator")
    ]


@cache
def _records(name):
    layout = _reference()["files"][name]
    lines = data_file(name).read_text().splitlines()[layout["skip_lines"] :]
    if layout["delimiter"] == "jsonl":
        return [json.loads(line) for line in lines]
    if layout["delimiter"] == "whitespace":
        return [line.split() for line in lines]
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=layout["delimiter"])]


def reference_sample(name):
    sample = _reference()["samples"][name]
    rows = [_records(sample["file"])[row] for row in sample["rows"]]
    if sample["type"] == "graph":
        return rows
    if sample["type"] == "number":
        return np.array([[float(row[j]) for j in sample["columns"]] for row in rows])
    return [row[sample["columns"][0]] for row in rows]


def reference_kernel(spec):
    from meanmap import kernels

    return {
        "gaussian": lambda: kernels.Gaussian(spec["h"]),
        "laplace": lambda: kernels.Laplace(spec["h"]),
        "laplace_l1": lambda: kernels.Laplace(spec["h"], metric="manhattan"),
        "linear": lambda: kernels.Linear(),
        "delta": lambda: kernels.Delta(),
        "periodic": lambda: kernels.Periodic(spec["h"], period=spec["period"]),
        "spectrum": lambda: kernels.Spectrum(spec["k"], normalize=spec["normalized"]),
        "weisfeiler_lehman": lambda: kernels.WeisfeilerLehman(
            spec["iterations"], normalize=spec["normalized"]
        ),
    }[spec["name"]]()
