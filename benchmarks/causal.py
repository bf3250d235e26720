"""The PC algorithm at level 0.01, beside causal-learn's own tests: python -m benchmarks.causal NAME [tests]

The names are sachs, graphs:RUNS:ROWS and level:RUNS. Edges are counted without their direction.
"""

import sys
import time
from itertools import combinations

import numpy as np
import pandas as pd
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.cit import CIT

from meanmap.integrations.causal import register
from tests.shared import FOLDER

LINKS = [lambda v: v, np.tanh, lambda v: np.sin(1.5 * v), lambda v: v**2 / 2, np.abs]


def simulated(rng, rows, nodes=8, edges=10):
    """Additive noise, through links that are drawn at random."""
    pairs = list(combinations(range(nodes), 2))
    true, data = {pairs[i] for i in rng.permutation(len(pairs))[:edges]}, rng.normal(size=(rows, nodes))
    for child in range(nodes):
        for parent in (a for a, b in sorted(true) if b == child):
            effect = LINKS[rng.integers(len(LINKS))](data[:, parent])
            data[:, child] += rng.choice([-0.7, 0.7]) * effect / effect.std()
        data[:, child] = (data[:, child] - data[:, child].mean()) / data[:, child].std()
    return data, true


def search(data, true, test):
    start = time.perf_counter()
    found = {tuple(sorted(pair)) for pair in pc(data, 0.01, test, show_progress=False).find_adj()}
    return len(found & true), len(found - true), time.perf_counter() - start


def sachs():
    table, edges = (pd.read_csv(FOLDER / "data" / name) for name in ("sachs.csv", "sachs_edges.csv"))
    true = {tuple(sorted(map(table.columns.get_loc, pair))) for pair in edges.to_numpy()}
    return np.log(table.to_numpy()), true


def level(test, runs):
    """Two children of two parents, given both."""
    pvalues = []
    for rng in map(np.random.default_rng, range(runs)):
        z = rng.normal(size=(500, 2))
        children = [sum(LINKS[rng.integers(len(LINKS))](parent) for parent in z.T) for _ in range(2)]
        data = np.column_stack([np.transpose(children) + 0.5 * rng.normal(size=(500, 2)), z])
        pvalues.append(CIT(data, test)(0, 1, [2, 3]))
    return np.mean(np.array(pvalues) <= 0.01)


def main(name, *tests):
    register()
    name, *sizes = name.split(":")
    runs, rows = [*map(int, sizes), 0, 0][:2]
    for test in tests or ("meanmap", "rcit"):
        if name == "level":
            print(f"| {test} | {level(test, runs):.3f} false alarms |")
            continue
        problems = (
            [sachs()] if name == "sachs" else [simulated(np.random.default_rng(r), rows) for r in range(runs)]
        )
        search(problems[0][0][:100, :3], set(), test)  # loads the code
        true, false, seconds = np.mean([search(*problem, test) for problem in problems], axis=0)
        print(f"| {test} | {true:.1f} true edges | {false:.1f} false | {seconds:.2f} s |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
