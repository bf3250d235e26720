"""The time and memory of embeddings, operators, COCO and the structured kernels.

Each job runs in a new process, after a small run of itself. `python -m benchmarks.theory_speed [JOB ...]`
"""

import resource
import subprocess
import sys
import time

import numpy as np

import meanmap as mm
from meanmap.kernels import Gaussian, Laplace, Periodic, Spectrum, WeisfeilerLehman


def normals(n, width=10, dependence=0.0):
    x, noise = np.random.default_rng(0).normal(size=(2, n, width))
    return x, noise + dependence * x**2


def strings(n):
    letters = np.random.default_rng(0).choice(list("acgt"), (2, n, 100))
    return letters.view("U100")[..., 0].tolist()


def graphs(n):
    rng = np.random.default_rng(0)

    def tree():
        parents = (rng.random(24) * np.arange(1, 25)).astype(int).tolist()
        return rng.choice(list("CCCNO"), 25).tolist(), list(enumerate(parents, 1))

    return [[tree() for _ in range(n)] for _ in range(2)]


def dense_coco(x, y):
    """The textbook formula on stored matrices."""
    centred = [gram - gram.mean(axis=0) for gram in (Gaussian()(x), Gaussian()(y))]
    return np.linalg.eigvals(centred[0] @ centred[1]).real.max() ** 0.5 / len(x)


def distance(x, y):
    kernel = Gaussian().fit(x, y)
    return (mm.embed(x, kernel) - mm.embed(y, kernel)).norm()


def full_test(kernel):
    return lambda x, y: mm.mmd_test(x, y, kernel=kernel, approximation=None, rng=0).statistic


JOBS = {
    "coco-dense": (2_000, normals, dense_coco),
    "coco-small": (2_000, normals, lambda x, y: mm.coco(x, y, Gaussian()).value),
    "coco-independent": (20_000, normals, lambda x, y: mm.coco(x, y).value),
    "coco-dependent": (20_000, lambda n: normals(n, dependence=0.5), lambda x, y: mm.coco(x, y).value),
    "coco-nystrom": (20_000, normals, lambda x, y: mm.coco(x, y, approximation="nystrom").value),
    "coco-million": (1_000_000, normals, lambda x, y: mm.coco(x, y, approximation="auto").value),
    "coco-test-full": (700, normals, lambda x, y: mm.coco_test(x, y, rng=0).statistic),
    "coco-test": (20_000, normals, lambda x, y: mm.coco_test(x, y, rng=0).statistic),
    "embedding-distance": (20_000, normals, distance),
    "covariance-norm": (20_000, normals, lambda x, y: mm.cross_covariance(x, y).norm()),
    "spectrum-circle": (
        20_000,
        lambda n: normals(n, 1),
        lambda x, y: mm.mmd_spectrum(x, y, Periodic()).total,
    ),
    "spectrum-line": (20_000, lambda n: normals(n, 1), lambda x, y: mm.mmd_spectrum(x, y, Laplace()).total),
    "strings-3": (5_000, strings, full_test(Spectrum(3))),
    "strings-6": (5_000, strings, full_test(Spectrum(6))),
    "graphs": (5_000, graphs, full_test(WeisfeilerLehman(3))),
}


def measure(name):
    n, make, job = JOBS[name]
    job(*make(min(n // 4, 5_000)))
    data = make(n)
    start = time.perf_counter()
    value = job(*data)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"| {name} | {n:,} | {seconds:.2f} | {peak:.0f} | {value:.9g} |")


if __name__ == "__main__":
    print("| Job | n | Seconds | Peak MB | Value |\n|---|---|---|---|---|", flush=True)
    for job_name in sys.argv[1:] or JOBS:
        program = f"from benchmarks.theory_speed import measure; measure({job_name!r})"
        subprocess.run([sys.executable, "-c", program], check=True)
