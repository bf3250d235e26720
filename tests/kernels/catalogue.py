"""Every kernel, with data of its kind and its formula for one pair of rows, written the slow way."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from meanmap import kernels as K


@dataclass(frozen=True)
class Case:
    kernel: object
    data: Callable
    formula: Callable

    def rows(self, count, seed=0):
        return self.data(np.random.default_rng(seed), count)

    def gram(self, a, b=None):
        return np.array([[self.formula(s, t) for t in (a if b is None else b)] for s in a], dtype=float)


def take(rows, chosen):
    return rows[chosen] if isinstance(rows, np.ndarray) else [rows[i] for i in chosen]


def numbers(rng, count):
    return rng.normal(size=(count, 3)) + 0.5


def integers(rng, count):
    return rng.integers(3, size=(count, 2)).astype(float)


def angles(rng, count):
    return rng.uniform(-360, 720, size=(count, 1))


def strings(rng, count):
    return ["".join(rng.choice(list("ab€😀"), rng.integers(0, 20))) for _ in range(count)]


def graphs(rng, count):
    def graph(size):
        edges = [(a, b) for a in range(size) for b in range(a) if rng.random() < 0.35]
        return {"nodes": rng.choice(list("CNO"), size).tolist(), "edges": edges}

    return [graph(int(size)) for size in rng.integers(1, 8, count)]


def sets(rng, count):
    return [frozenset(rng.choice(8, rng.integers(1, 5)).tolist()) for _ in range(count)]


def jaccard(a, b):
    return len(a & b) / len(a | b)


def jaccard_block(a, b):
    return [[jaccard(s, t) for t in b] for s in a]


def substrings(text, k):
    return Counter(text[i : i + k] for i in range(len(text) - k + 1))


def subtrees(graph, iterations):
    labels = list(graph["nodes"])
    neighbours = [[a + b - i for a, b in graph["edges"] if i in (a, b)] for i in range(len(labels))]
    counts = Counter(labels)
    for _ in range(iterations):
        labels = [
            f"{own}({','.join(sorted(labels[j] for j in near))})"
            for own, near in zip(labels, neighbours, strict=True)
        ]
        counts.update(labels)
    return counts


def counted(features, normalize):
    def dot(a, b):
        return sum(count * b[part] for part, count in a.items())

    def formula(s, t):
        a, b = features(s), features(t)
        return dot(a, b) / (math.sqrt(dot(a, a) * dot(b, b)) or 1) if normalize else dot(a, b)

    return formula


def r(a, b):
    return math.dist(a, b)


def matern(s):
    return (1 + s + s * s / 3) * math.exp(-s)


def cosines(z):
    return 0.5 + 2 * math.cos(z) + 0.5 * math.cos(3 * z)


STORED = np.cov(np.random.default_rng(0).normal(size=(30, 40)))

CASES = {
    "gaussian": Case(K.Gaussian(1.3), numbers, lambda a, b: math.exp(-(r(a, b) ** 2) / 2 / 1.3**2)),
    "laplace": Case(K.Laplace(1.3), numbers, lambda a, b: math.exp(-r(a, b) / 1.3)),
    "manhattan": Case(K.Laplace(2.0, "manhattan"), numbers, lambda a, b: math.exp(-abs(a - b).sum() / 2)),
    "matern1": Case(K.Matern(2.0, 0.5), numbers, lambda a, b: math.exp(-r(a, b) / 2)),
    "matern3": Case(K.Matern(3**0.5, 1.5), numbers, lambda a, b: (1 + r(a, b)) * math.exp(-r(a, b))),
    "matern5": Case(K.Matern(2.0, 2.5), numbers, lambda a, b: matern(5**0.5 * r(a, b) / 2)),
    "multiquadric": Case(K.InverseMultiquadric(2.0), numbers, lambda a, b: (1 + r(a, b) ** 2 / 4) ** -0.5),
    "quadratic": Case(K.InverseMultiquadric(2.0, 2.0), numbers, lambda a, b: (1 + r(a, b) ** 2 / 4) ** -2),
    "linear": Case(K.Linear(), numbers, lambda a, b: a @ b),
    "polynomial": Case(K.Polynomial(3, 0.5, 0.25), numbers, lambda a, b: (a @ b / 4 + 0.5) ** 3),
    "energy": Case(K.Energy(), numbers, lambda a, b: r(a, 0 * a) + r(b, 0 * b) - r(a, b)),
    "delta": Case(K.Delta(), integers, lambda a, b: (a == b).all()),
    "delta-sets": Case(K.Delta(), sets, lambda a, b: a == b),
    "periodic": Case(
        K.Periodic(0.7, 360),
        angles,
        lambda a, b: math.exp(-2 * math.sin(math.pi * (a - b)[0] / 360) ** 2 / 0.49),
    ),
    "torus": Case(
        K.Periodic(1.5), numbers, lambda a, b: math.exp(-2 * (np.sin((a - b) / 2) ** 2).sum() / 2.25)
    ),
    "fourier": Case(
        K.Fourier([0.5, 1, 0, 0.25], 360), angles, lambda a, b: cosines(math.radians((a - b)[0]))
    ),
    "fourier-torus": Case(
        K.Fourier([0.5, 1, 0, 0.25]), integers, lambda a, b: math.prod(map(cosines, a - b))
    ),
    "sinc": Case(
        K.Sinc(0.8), numbers, lambda a, b: math.prod(math.sin(z) / z if z else 1 for z in (a - b) / 0.8)
    ),
    "spectrum": Case(K.Spectrum(2), strings, counted(lambda s: substrings(s, 2), True)),
    "spectrum-counts": Case(K.Spectrum(5, False), strings, counted(lambda s: substrings(s, 5), False)),
    "subtrees": Case(K.WeisfeilerLehman(2), graphs, counted(lambda g: subtrees(g, 2), True)),
    "subtree-counts": Case(K.WeisfeilerLehman(3, False), graphs, counted(lambda g: subtrees(g, 3), False)),
    "precomputed": Case(
        K.Precomputed(STORED), lambda rng, n: rng.integers(30, size=n), lambda a, b: STORED[a, b]
    ),
    "callable": Case(K.Custom(jaccard_block), sets, jaccard),
    "sum": Case(
        K.Gaussian(1.0) + 2 * K.Laplace(3.0).on(1),
        numbers,
        lambda a, b: math.exp(-(r(a, b) ** 2) / 2) + 2 * math.exp(-abs(a[1] - b[1]) / 3),
    ),
    "product": Case(
        K.Delta().on(0) * K.Gaussian(1.0).on(1),
        integers,
        lambda a, b: (a[0] == b[0]) * math.exp(-((a[1] - b[1]) ** 2) / 2),
    ),
    "dot-product": Case(
        K.Linear().on(0, 2) * K.Energy().on(1),
        numbers,
        lambda a, b: (a[0] * b[0] + a[2] * b[2]) * (abs(a[1]) + abs(b[1]) - abs(a[1] - b[1])),
    ),
}
