"""Problems on which power is measured. Each draws a pair of samples, or of variables, from a generator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Problem:
    name: str
    n: int
    draw: Callable
    peer: float | None = None
    """The power of the best peer at this n, where it is known: mostly MMD-FUSE, or HSICAgg."""


def _bump(t):
    def dome(u):
        inside = abs(u) < 1
        return inside * np.exp(-1 / (1 - np.where(inside, u, 0) ** 2))

    return dome(4 * t + 3) - dome(4 * t + 1)


def perturbed_uniform(rng, n, d, amplitude, signs=None):
    signs = rng.choice([-1, 1], 2**d) if signs is None else signs
    points = rng.random((4 * n + 100, d))
    corners = zip(signs, product([1, 2], repeat=d), strict=True)
    density = 1 + amplitude * np.e**d * sum(s * _bump(2 * points - j).prod(axis=1) for s, j in corners)
    return points[rng.random(len(points)) * (1 + amplitude) < density][:n]


def _blobs(rng, n, spread):
    corner = rng.integers(4, size=n)
    centres = 20 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])[corner]
    return centres + rng.normal(size=(n, 2)) * np.where(corner == 0, spread, 1)[:, None]


def _normal(d, change):
    return lambda rng, n: (rng.normal(size=(n, d)), change(rng.normal(size=(n, d))))


def _first(d, value, rest):
    return np.array([value] + [rest] * (d - 1))


def _correlated(rows, rho):
    rows[:, 1] = rho * rows[:, 0] + (1 - rho**2) ** 0.5 * rows[:, 1]
    return rows


@cache
def table(name):
    import pandas as pd

    if name == "digits":
        from sklearn.datasets import load_digits

        digits = load_digits()
        return pd.DataFrame(digits.data).assign(digit=digits.target)
    if name == "banking":
        with np.load(DATA / "banking77.npz") as stored:
            return pd.DataFrame(stored["embedding"]).assign(label=stored["intent"])
    if name == "flights":
        columns = ["carrier", "origin", "distance", "dep_delay", "arr_delay", "sched_dep_time"]
        return pd.read_parquet(DATA / "flights.parquet", columns=columns)
    if name == "beans":
        return pd.read_parquet(DATA / "dry_beans.parquet").rename(columns={"class": "label"})
    if name == "hour":
        return pd.read_csv(DATA / "hour.csv")
    return pd.read_csv(DATA / f"winequality-{name}.csv", sep=";").drop_duplicates()


@cache
def _rows(name, query, columns):
    frame = table(name).query(query)
    return (frame.iloc[:, :columns] if isinstance(columns, int) else frame[list(columns)]).to_numpy(float)


def _between(name, first, second, columns):
    return lambda rng, n: tuple(
        rng.choice(_rows(name, q, columns), n, replace=False) for q in (first, second)
    )


def _contaminated(clean, other, chance):
    def draw(rng, n):
        x, y = np.split(rng.choice(_rows(*clean), 2 * n, replace=False), 2)
        swapped = rng.random(n) < chance
        y[swapped] = rng.choice(_rows(*other), swapped.sum(), replace=False)
        return x, y

    return draw


_BIKES = ("hr", "temp", "atemp", "hum", "windspeed", "casual", "registered")

PUBLISHED = [
    Problem("four blobs, one wider", 200, lambda rng, n: (_blobs(rng, n, 1), _blobs(rng, n, 2.5)), 0.56),
    Problem(
        "perturbed uniform, d = 1",
        200,
        lambda rng, n: (rng.random((n, 1)), perturbed_uniform(rng, n, 1, 0.45)),
        0.45,
    ),
    Problem(
        "perturbed uniform, d = 2",
        200,
        lambda rng, n: (rng.random((n, 2)), perturbed_uniform(rng, n, 2, 0.9)),
        0.45,
    ),
    Problem("all 20 means + 0.11", 100, _normal(20, lambda y: y + 0.11), 0.31),
    Problem("one of 50 means + 0.55", 100, _normal(50, lambda y: y + _first(50, 0.55, 0)), 0.37),
    Problem("one of 20 columns × 1.6", 100, _normal(20, lambda y: y * _first(20, 1.6, 1)), 0.19),
    Problem("all 20 columns × 1.07", 100, _normal(20, lambda y: y * 1.07), 0.33),
    Problem("two of 10 columns correlated", 100, _normal(10, lambda y: _correlated(y, 0.75)), 0.20),
    Problem(
        "white wine with 12% red",
        100,
        _contaminated(("white", "quality > 0", 11), ("red", "quality > 0", 11), 0.12),
        0.17,
    ),
    Problem("white wine, grade 6 and 7", 40, _between("white", "quality == 6", "quality == 7", 11), 0.75),
    Problem("bike hours by year", 50, _between("hour", "yr == 0", "yr == 1", _BIKES), 0.32),
    Problem(
        "bike hours by working day", 20, _between("hour", "workingday == 0", "workingday == 1", _BIKES), 0.19
    ),
    Problem(
        "digits with 13% threes",
        100,
        _contaminated(("digits", "digit != 3", 64), ("digits", "digit == 3", 64), 0.13),
        0.32,
    ),
]


def _ring(rng, n, radius):
    turn = rng.uniform(0, 2 * np.pi, n)
    return np.stack([np.cos(turn), np.sin(turn)], axis=1) * rng.normal(radius, 0.1, (n, 1))


def _thin(rng, n, shift):
    common, own = rng.normal(size=(n, 1)), 0.1 * rng.normal(size=(n, 8))
    return common + own + shift * np.array([1, -1] * 4)


def _parity(rng, n, strength):
    rows = rng.normal(size=(n, 3))
    tied = rng.random(n) < strength
    rows[tied, 2] = abs(rows[tied, 2]) * np.sign(rows[tied, 0] * rows[tied, 1])
    return rows


def _grid(rng, n, rho):
    return 8 * rng.integers(3, size=(n, 2)) + _correlated(rng.normal(size=(n, 2)), rho)


FURTHER = [
    Problem("means ± 0.11 in 20 columns", 100, _normal(20, lambda y: y + 0.11 * np.array([1, -1] * 10))),
    Problem(
        "normal and t(4), d = 5",
        150,
        lambda rng, n: (rng.normal(size=(n, 5)), rng.standard_t(4, (n, 5)) / 1.2),
    ),
    Problem(
        "Cauchy, 2 of 10 shifted",
        100,
        lambda rng, n: (
            rng.standard_cauchy((n, 10)),
            rng.standard_cauchy((n, 10)) + 0.7 * (np.arange(10) < 2),
        ),
    ),
    Problem(
        "skewed and normal, d = 3",
        100,
        lambda rng, n: (rng.normal(size=(n, 3)), (rng.gamma(3, size=(n, 3)) - 3) / 3**0.5),
    ),
    Problem("ring, radius + 5%", 100, lambda rng, n: (_ring(rng, n, 1), _ring(rng, n, 1.05))),
    Problem("shift along a thin direction", 100, lambda rng, n: (_thin(rng, n, 0), _thin(rng, n, 0.02))),
    Problem("three-way sign parity", 200, lambda rng, n: (_parity(rng, n, 0), _parity(rng, n, 0.6))),
    Problem("3 × 3 blobs, correlated", 300, lambda rng, n: (_grid(rng, n, 0), _grid(rng, n, 0.7))),
    Problem(
        "counts, overdispersed",
        100,
        lambda rng, n: (rng.poisson(3, (n, 6)), rng.negative_binomial(10, 10 / 13, (n, 6))),
    ),
    Problem(
        "binary, 5 of 40 rates moved",
        150,
        lambda rng, n: (rng.random((n, 40)) < 0.2, rng.random((n, 40)) < 0.2 + 0.1 * (np.arange(40) < 5)),
    ),
    Problem("red wine, grade 5 and 6", 25, _between("red", "quality == 5", "quality == 6", 11)),
    Problem(
        "digits with 15% eights",
        100,
        _contaminated(("digits", "digit != 8", 64), ("digits", "digit == 8", 64), 0.15),
    ),
]


def _equally_correlated(rng, n, rho):
    return rho**0.5 * rng.normal(size=(n, 1)) + (1 - rho) ** 0.5 * rng.normal(size=(n, 500))


def _banded(rng, n, rho):
    rows = rng.normal(size=(500, n))
    for j in range(1, 500):
        rows[j] = rho * rows[j - 1] + (1 - rho**2) ** 0.5 * rows[j]
    return rows.T


def _small_blobs(rng, n, covariances):
    blob, rows = rng.integers(9, size=n), rng.normal(size=(n, 2))
    return np.stack(np.divmod(blob, 3), axis=1) + 0.03**0.5 * _correlated(rows, covariances[blob] / 0.03)


@cache
def _labelled(name):
    frame = table(name)
    return frame.drop(columns="label").to_numpy(float), frame["label"].factorize()[0]


def _new_class(name, share):
    def draw(rng, n):
        rows, labels = _labelled(name)
        new, count = labels == rng.integers(labels.max() + 1), round(share * n)
        chosen = rng.choice(np.flatnonzero(~new), 2 * n - count, replace=False)
        return np.split(rows[np.append(chosen, rng.choice(np.flatnonzero(new), count, replace=False))], 2)

    return draw


def _altered(name, change):
    def draw(rng, n):
        rows = _labelled(name)[0]
        x, y = np.split(rng.choice(rows, 2 * n, replace=False), 2)
        return x, change(rng, y, x.std(axis=0))

    return draw


def _noisy(rng, y, spread):
    y = y + 0.15 * spread * rng.normal(size=y.shape)
    return y / np.linalg.norm(y, axis=1, keepdims=True)


def _unlinked(rng, y, spread):
    count, column = len(y) // 10, rng.integers(y.shape[1])
    y[:count, column] = rng.permutation(y[:count, column])
    return y


def _new_cluster(rng, n):
    x, y = rng.normal(size=(2, n, 20))
    y[: n // 12] = rng.normal(size=20) * 0.8 + 0.6 * y[: n // 12]
    return x, y


def _one_carrier(rng, n):
    rows = table("flights").iloc[rng.choice(len(table("flights")), 2 * n, replace=False)]
    x, y = rows.iloc[:n], rows.iloc[n:].copy()
    y.loc[y["carrier"] == rng.choice(["UA", "B6", "EV", "DL"]), "arr_delay"] += 12
    return x, y


_LIU = np.array([-20, -22, -24, -26, 0, 20, 22, 24, 26]) / 1000

WIDE = [
    Problem(
        "500 columns, all correlations .5 and .525",
        100,
        lambda rng, n: (_equally_correlated(rng, n, 0.5), _equally_correlated(rng, n, 0.525)),
        0.915,
    ),
    Problem(
        "500 columns, neighbours correlated .5 and .6",
        100,
        lambda rng, n: (_banded(rng, n, 0.5), _banded(rng, n, 0.6)),
        0.935,
    ),
    Problem("5 of 1,000 means + 0.45", 100, _normal(1000, lambda y: y + 0.45 * (np.arange(1000) < 5))),
    Problem("25 of 1,000 means + 0.28", 100, _normal(1000, lambda y: y + 0.28 * (np.arange(1000) < 25))),
    Problem("texts with 6% of a new intent", 150, _new_class("banking", 0.06), 0.18),
    Problem("texts with noise", 150, _altered("banking", _noisy), 0.06),
    Problem(
        "texts, each mean ± 0.03 spreads",
        150,
        _altered("banking", lambda rng, y, spread: y + 0.03 * spread * rng.choice([-1, 1], len(spread))),
    ),
]

LOCAL = [
    Problem(
        "Liu's nine blobs",
        180,
        lambda rng, n: (_small_blobs(rng, n, 0 * _LIU), _small_blobs(rng, n, _LIU)),
        0.56,
    ),
    Problem("a new cluster in 20 columns", 120, _new_cluster),
    Problem("beans with 8% of a new class", 150, _new_class("beans", 0.08), 0.20),
    Problem("beans with a column shuffled in 10%", 150, _altered("beans", _unlinked), 0.04),
    Problem("flights, one carrier 12 minutes later", 400, _one_carrier),
]


def _related(dx, dy, relation):
    def draw(rng, n):
        x, y = rng.normal(size=(n, dx)), rng.normal(size=(n, dy))
        y[:, 0] = relation(x, y[:, 0])
        return x, y

    return draw


def _shared_scale(rng, n):
    scale = np.exp(0.2 * rng.normal(size=(n, 1)))
    return rng.normal(size=(n, 5)) * scale, rng.normal(size=(n, 5)) * scale


DEPENDENCE = [
    Problem(
        "perturbed uniform",
        400,
        lambda rng, n: tuple(perturbed_uniform(rng, n, 2, 0.5, (-1, 1, 1, -1)).T),
        0.23,
    ),
    Problem("one pair among 20 + 20", 200, _related(20, 20, lambda x, noise: 0.35 * x[:, 0] + noise)),
    Problem("linear, d = 1", 100, _related(1, 1, lambda x, noise: 0.25 * x[:, 0] + noise)),
    Problem("square of one of 10", 200, _related(10, 1, lambda x, noise: 0.2 * x[:, 0] ** 2 + noise)),
    Problem("sine", 200, _related(1, 1, lambda x, noise: 0.5 * np.sin(4 * x[:, 0]) + noise)),
    Problem("spread follows x", 150, _related(3, 1, lambda x, noise: np.exp(0.22 * x[:, 0]) * noise)),
    Problem("product of two of 4", 200, _related(4, 1, lambda x, noise: 0.35 * x[:, 0] * x[:, 1] + noise)),
    Problem("shared scale, 5 + 5", 100, _shared_scale),
    Problem("sum of 20", 200, _related(20, 1, lambda x, noise: 0.07 * x.sum(axis=1) + noise)),
]
