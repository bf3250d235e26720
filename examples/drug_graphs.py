"""Do drugs that induce autoimmunity differ from others in their molecular structure?

    python examples/drug_graphs.py FOLDER

FOLDER holds dia_graphs.jsonl: the drugs of Huang, Liu and Huang (doi:10.24432/C5332M), one a line, each with
its `label`, its elements as `nodes` and its bonds as `edges`.
"""

import json
import sys
from pathlib import Path

import meanmap as mm
from meanmap.kernels import WeisfeilerLehman

drugs = [json.loads(line) for line in (Path(sys.argv[1]) / "dia_graphs.jsonl").read_text().splitlines()]
inducing, others = ([drug for drug in drugs if drug["label"] == wanted] for wanted in (1, 0))

kernel = WeisfeilerLehman(3)
result = mm.mmd_test(inducing, others, kernel=kernel, rng=0)
print(result)

leading = kernel.leading_features(result.witness.sample, result.witness.weights, 6)
for subtree, weight in leading:
    print(f"{subtree} weighs more in {'inducing' if weight > 0 else 'other'} drugs ({weight:+.2f})")
