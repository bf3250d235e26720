"""The power of the default tests at α = 0.05: python -m benchmarks.power [runs] [set ...]"""

import sys
from functools import partial

import numpy as np

import meanmap as mm
from benchmarks import problems
from benchmarks.simulate import simulate
from meanmap.kernels import Automatic

SETS = {
    "published": (mm.mmd_test, problems.PUBLISHED),
    "further": (mm.mmd_test, problems.FURTHER),
    "wide": (mm.mmd_test, problems.WIDE),
    "local": (mm.mmd_test, problems.LOCAL),
    "dependence": (mm.hsic_test, problems.DEPENDENCE),
}


def rejections(test, problem, rng):
    x, y = problem.draw(rng, problem.n)
    return [test(x, y, kernel=kernel, workers=1, rng=rng).pvalue <= 0.05 for kernel in (None, Automatic())]


def main(runs=400, *names):
    for name in names or SETS:
        test, chosen = SETS[name]
        print(f"\n| {name}, {runs} runs | n | Default | One kernel | Peer |\n|---|---|---|---|---|")
        table = []
        for problem in chosen:
            table.append(simulate(problem.name, partial(rejections, test, problem), int(runs)).mean(axis=0))
            default, one = table[-1]
            print(
                f"| {problem.name} | {problem.n} | {default:.2f} | {one:.2f} | {problem.peer or ''} |",
                flush=True,
            )
        print("| Mean | | {:.3f} | {:.3f} | |".format(*np.mean(table, axis=0)))


if __name__ == "__main__":
    main(*sys.argv[1:])
