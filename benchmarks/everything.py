"""Every public function and command: python -m benchmarks.everything [words in a job's name]

Each runs in a new process. Cold is the first call, with its imports. The peak is that of the process, data
included, before the baseline runs.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np

import meanmap as mm
from benchmarks import baselines as plain

rng = np.random.default_rng(11)


def normal(n, d, m=None):
    return lambda: (rng.normal(size=(n, d)), rng.normal(size=(m or n, d)))


def three(n, d=1):
    return lambda: (*rng.normal(size=(2, n, 1)), rng.normal(size=(n, d)))


def categories(n, levels):
    return lambda: tuple(
        {"kind": np.char.add("c", rng.integers(levels, size=n).astype(str)), "size": rng.normal(size=n)}
        for _ in "xy"
    )


def strings(n):
    return lambda: tuple(["".join(row) for row in rng.choice(list("acgt"), (n, 80))] for _ in "xy")


def graphs(n):
    def tree():
        return rng.choice(list("CNO"), 20).tolist(), [(i, int(rng.integers(i))) for i in range(1, 20)]

    return lambda: tuple([tree() for _ in range(n)] for _ in "xy")


def one(n, d):
    return lambda: (rng.normal(size=(n, d)),)


def labelled(n, d, levels):
    """Half of the rows have level 0."""
    return lambda: (rng.normal(size=(n, d)), rng.integers(levels, size=n) * rng.integers(2, size=n))


def shifted(n, d):
    return lambda: (rng.normal(size=(n, d)), rng.normal(size=(n, d)) + 0.5 * (np.arange(d) == 0))


def with_steps(n, d):
    return lambda: (rng.normal(size=(n, d)) + (np.arange(n) * 4 // n % 2)[:, None],)


def with_target(n, d):
    def build():
        rows = rng.normal(size=(n, d))
        return rows, rows[:, 0] ** 2 + rng.normal(size=n)

    return build


def chain(n, d):
    """Each column is a noisy copy of the one before."""
    return lambda: (rng.normal(size=(n, d)).cumsum(axis=1),)


def sparse(n, d):
    def build():
        from scipy.sparse import random_array

        return tuple(random_array((n, d), density=0.02, format="csr", random_state=rng) for _ in "xy")

    return build


def held_in(container):
    def build():
        import pandas as pd
        import polars as pl
        import pyarrow as pa

        def hold(rows):
            named = {f"c{j}": column for j, column in enumerate(rows.T)}
            if container == "torch":
                import torch

                return torch.tensor(rows)
            return {
                "list": lambda _: rows.tolist(),
                "dict": dict,
                "pandas": pd.DataFrame,
                "Polars": pl.DataFrame,
                "Arrow": pa.table,
            }[container](named)

        return tuple(map(hold, normal(3000, 7)()))

    return build


def call(name, kernel=None, *arguments, then=None, **options):
    def run(*data):
        chosen = {"kernel": getattr(mm.kernels, kernel)(*arguments)} if kernel else {}
        result = getattr(mm, name)(*data, **chosen, **options)
        return then(result) if then else result

    return run


def weighted(name):
    return lambda x, y: getattr(mm, name)(x, y, weights=(np.exp(x[:, 0] / 4), None))


def monitor(reference, rows):
    return mm.Monitor(reference).update(rows)


def select(table, target):
    from meanmap.integrations.sklearn import HSICSelector

    return HSICSelector(k=5).fit(table, target)


def score(table, target):
    from meanmap.integrations.sklearn import hsic_scores

    return hsic_scores(table, target)


def causal_graph(table, test="meanmap"):
    from causallearn.search.ConstraintBased.PC import pc

    from meanmap.integrations.causal import register

    register()
    return pc(table, 0.01, indep_test=test, show_progress=False)


def pc_rcit(table):
    return causal_graph(table, "rcit")


def changeforest(table):
    from changeforest import changeforest

    return changeforest(table)


def command(*words):
    def run(folder):
        done = subprocess.run(
            [sys.executable, "-m", "meanmap", *words], cwd=folder, stdout=subprocess.DEVNULL
        )
        if done.returncode not in (0, 1, 3):  # these three are verdicts
            done.check_returncode()

    return run


def monitor_commands(folder):
    Path(folder, "state").unlink(missing_ok=True)
    command("monitor", "start", "state", "a.csv")(folder)
    command("monitor", "update", "state", "b.csv")(folder)


def files(n):
    def build():
        folder = tempfile.TemporaryDirectory()
        files.kept = folder
        for name in "ab":
            np.savetxt(
                Path(folder.name, f"{name}.csv"),
                rng.normal(size=(n, 6)),
                "%.5f",
                ",",
                header="a,b,c,d,e,f",
                comments="",
            )
        return (folder.name,)

    return build


def scipy_script(folder):
    script = "import pandas, scipy.stats as s; s.ks_2samp(*map(pandas.read_csv, ['a.csv', 'b.csv']))"
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)


def _core_jobs():
    compressed = partial(plain.goodpoints, g=2)
    for label, kernel in (("default", None), ("Gaussian", "Gaussian")):
        for n, d, m, peer in [
            (30, 3, None, plain.mmd_test), (300, 1, None, plain.mmd_test), (300, 2000, None, plain.mmd_test),
            (3000, 7, None, plain.mmd_test), (5000, 7, 40, plain.mmd_test), (4096, 1, None, plain.goodpoints),
            (1024, 2000, None, plain.goodpoints), (30_000, 7, None, None), (100_000, 7, None, None),
            (4**10, 1, None, compressed), (4**10, 7, None, compressed),
        ]:  # fmt: skip
            yield (
                f"mmd_test, {label}, {n:,} and {m or n:,} × {d:,}",
                (normal(n, d, m), call("mmd_test", kernel), peer),
            )
        for n, d, peer in [
            (30, 3, plain.hsic_test), (300, 1, plain.hsic_test), (300, 2000, plain.hsic_test),
            (3000, 1, plain.causal_learn), (3000, 7, plain.causal_learn), (3000, 200, plain.causal_learn),
            (30_000, 7, None), (100_000, 7, None), (10**6, 1, None), (10**6, 7, None),
        ]:  # fmt: skip
            yield f"hsic_test, {label}, {n:,} × {d:,}", (normal(n, d), call("hsic_test", kernel), peer)
    for kernel in (
        "Laplace",
        "Matern",
        "InverseMultiquadric",
        "Energy",
        "Linear",
        "Polynomial",
        "Delta",
        "Periodic",
        "Sinc",
    ):
        yield f"mmd_test, {kernel}, 3,000 × 3", (normal(3000, 3), call("mmd_test", kernel), plain.mmd_test)
    yield "mmd_test, 3,000 strings", (strings(3000), call("mmd_test", "Spectrum", 4), None)
    yield "mmd_test, 1,000 graphs", (graphs(1000), call("mmd_test", "WeisfeilerLehman", 2), None)
    for n, levels in ((3000, 20), (3000, 1000), (300_000, 10_000)):
        yield f"mmd_test, {n:,} rows, {levels:,} levels", (categories(n, levels), call("mmd_test"), None)
    for container in ("list", "dict", "pandas", "Polars", "Arrow", "torch"):
        yield f"mmd_test, default, 3,000 × 7 in {container}", (held_in(container), call("mmd_test"), None)
    for part, then in (
        ("columns", lambda r: r.columns),
        ("witness", lambda r: r.witness),
        ("interval", lambda r: r.confidence_interval()),
        ("plot", lambda r: r.plot()),
    ):
        yield f"mmd_test and its {part}, 3,000 × 7", (normal(3000, 7), call("mmd_test", then=then), None)
    for n, d in ((30, 3), (3000, 1), (3000, 7), (1000, 2000)):
        yield f"mmd2, {n:,} × {d:,}", (normal(n, d), call("mmd2", "Gaussian"), plain.mmd2)
        yield f"hsic, {n:,} × {d:,}", (normal(n, d), call("hsic", "Gaussian"), plain.hsic)
    yield "mmd2, 1,000,000 × 1", (normal(10**6, 1), call("mmd2", "Gaussian"), None)
    yield (
        "hsic_test, Pearson, 3,000 × 7",
        (normal(3000, 7), call("hsic_test", method="pearson"), plain.causal_learn),
    )
    yield "hsic_test, three variables, 300", (three(300), call("hsic_test"), plain.hsic_test)
    yield "hsic_test, three variables, 100,000", (three(100_000), call("hsic_test"), None)
    for n in (300, 3000, 100_000):
        yield (
            f"hsic_test, given 3, {n:,}",
            (three(n, 3), lambda x, y, z: mm.hsic_test(x, y, given=z), plain.rcit),
        )
    yield (
        "compare, 40 levels, 20,000 × 7",
        (lambda: (rng.normal(size=(20_000, 7)), rng.integers(40, size=20_000)), call("compare"), None),
    )
    yield (
        "embed, the distance, 3,000 × 7",
        (
            normal(3000, 7),
            lambda x, y: (mm.embed(x, k := mm.kernels.Gaussian(3)) - mm.embed(y, k)).norm(),
            plain.mmd2,
        ),
    )
    yield (
        "cross_covariance, the norm, 3,000 × 7",
        (normal(3000, 7), call("cross_covariance", then=lambda c: c.norm()), plain.hsic),
    )
    yield "coco, 3,000 × 7", (normal(3000, 7), call("coco"), plain.coco)
    for n in (300, 3000):
        yield f"coco_test, {n:,} × 7", (normal(n, 7), call("coco_test"), None)
    yield "mmd_spectrum, 100,000", (normal(100_000, 1), call("mmd_spectrum", "Gaussian"), None)
    yield "sample_size, 3,000 × 7", (normal(3000, 7), call("sample_size"), None)
    for n, d in ((3000, 7), (3000, 500), (100_000, 7), (10**6, 7)):
        yield f"gate, {n:,} × {d}", (normal(n, d), call("gate"), plain.kolmogorov_smirnov)
    for n, d in ((30, 5), (1000, 500), (100_000, 10)):
        yield (
            f"screen, {n:,} × {d}",
            (
                lambda n=n, d=d: (rng.normal(size=(n, d)), rng.normal(size=n)),
                call("screen"),
                plain.mutual_information,
            ),
        )


def _more_jobs():
    for n, d in ((300, 3), (100_000, 7)):
        size, small = f"{n:,} × {d}", n == 300
        yield (
            f"changepoints, {size}",
            (with_steps(n, d), call("changepoints"), changeforest if small else None),
        )
        yield f"Monitor and an update, {size}", (normal(n, d), monitor, None)
        yield f"reweight, {size}", (shifted(n, d), call("reweight"), None)
        yield f"thin to a root, {size}", (one(n, d), lambda x: mm.thin(x, int(len(x) ** 0.5)), None)
        yield f"ksd_test, {size}", (one(n, d), lambda x: mm.ksd_test(x, -x), None)
        yield (
            f"relative_test, {size}",
            (lambda n=n, d=d: rng.normal(size=(3, n, d)), call("relative_test"), None),
        )
        yield f"mmd_test with weights, {size}", (normal(n, d), weighted("mmd_test"), None)
        yield f"gate with weights, {size}", (normal(n, d), weighted("gate"), None)
        for part in ("scores", "segments", "overlap"):
            yield (
                f"mmd_test and its {part}, {size}",
                (shifted(n, d), call("mmd_test", then=attrgetter(part)), None),
            )
    for n, d in ((300, 3), (20_000, 7)):  # these are quadratic
        size = f"{n:,} × {d}"
        yield f"ksd2, {size}", (one(n, d), lambda x: mm.ksd2(x, -x), None)
        yield f"mmd2_variance, {size}", (normal(n, d), call("mmd2_variance"), None)
        yield f"mmd2 with weights, {size}", (normal(n, d), weighted("mmd2"), None)
    for n, d, levels in ((300, 3, 5), (100_000, 30, 500)):
        size = f"{levels} levels, {n:,} × {d}"
        yield f"compare with a control, {size}", (labelled(n, d, levels), call("compare", control=0), None)
        yield f"mmd2_matrix, {size}", (labelled(n, d, levels), call("mmd2_matrix"), None)
    for n, d in ((300, 8), (10_000, 200)):
        size = f"{n:,} × {d}"
        yield f"hsic_matrix, {size}", (one(n, d), call("hsic_matrix"), None)
        yield f"hsic_scores, {size}", (with_target(n, d), score, plain.mutual_information)
        yield f"HSICSelector, {size}", (with_target(n, d), select, plain.mutual_information)
    for n, d in ((300, 4), (5000, 10)):
        yield f"causal-learn's PC, {n:,} × {d}", (chain(n, d), causal_graph, pc_rcit)
    for n, d in ((300, 100), (10_000, 2000)):
        yield f"mmd_test, sparse, {n:,} × {d:,}", (sparse(n, d), call("mmd_test"), None)


def _command_jobs():
    for n in (300, 100_000):
        yield f"command changes, {n:,} × 6", (files(n), command("changes", "a.csv"), scipy_script)
        yield f"command monitor start and update, {n:,} × 6", (files(n), monitor_commands, scipy_script)
        yield f"command compare, {n:,} × 6", (files(n), command("compare", "a.csv", "b.csv"), scipy_script)
        yield (
            f"command depend, {n:,} × 6",
            (files(n), command("depend", "a.csv", "--x", "a,b", "--y", "c"), scipy_script),
        )
        yield (
            f"command screen, {n:,} × 6",
            (files(n), command("screen", "a.csv", "--target", "c"), scipy_script),
        )
        yield f"command gate, {n:,} × 6", (files(n), command("gate", "a.csv", "b.csv"), scipy_script)


JOBS = dict([*_core_jobs(), *_more_jobs(), *_command_jobs()])
"""name: (data, our call, baseline or None)."""


def cold_and_warm(function, data):
    """Slow calls are run once: what they load is then a small part."""
    times = []
    while not times or (times[0] < 2.5 and (len(times) < 2 or sum(times[1:]) < 0.25)):
        start = time.perf_counter()
        function(*data)
        times.append(time.perf_counter() - start)
    return times[0], float(np.median(times[1:] or times))


def measure(name):
    build, ours, baseline = JOBS[name]
    data = build()
    cold, warm = cold_and_warm(ours, data)
    who = resource.RUSAGE_CHILDREN if name.startswith("command") else resource.RUSAGE_SELF
    peak = resource.getrusage(who).ru_maxrss // 1024
    print(json.dumps([cold, warm, peak, baseline and cold_and_warm(baseline, data)[1]]))


def main(*words):
    print("| Job | Cold, s | Warm, s | Peak MB | Baseline | Its time over ours |\n" + "|---" * 6 + "|")
    for name in (name for name in JOBS if not words or any(word in name for word in words)):
        script = "import sys; from benchmarks.everything import measure; measure(sys.argv[1])"
        cold, warm, peak, other = json.loads(
            subprocess.check_output([sys.executable, "-c", script, name]).splitlines()[-1]
        )
        baseline = getattr(JOBS[name][2], "func", JOBS[name][2])
        beside = f"{baseline.__name__} | {other / warm:.1f}" if other else " | "
        print(f"| {name} | {cold:.2f} | {warm:.3g} | {peak} | {beside} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
