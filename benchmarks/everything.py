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


def command(*words):
    def run(folder):
        subprocess.run(
            [Path(sys.executable).with_name("meanmap"), *words],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            check=words[0] != "gate",
        )

    return run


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


def _jobs():
    """name: (data, our call, baseline or None)."""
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
    for n in (300, 100_000):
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


JOBS = dict(_jobs())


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
