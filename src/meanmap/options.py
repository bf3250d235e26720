"""The options that all tests share, checked."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from meanmap.data.missing import NAN_POLICIES
from meanmap.data.sample import Sample
from meanmap.engine.approximation import Rng, check_approximation
from meanmap.errors import InputError, check_choice, check_count, check_positive

Method: TypeAlias = Literal["permutation", "pearson", "gamma", "spectral"]
Rows: TypeAlias = Literal["auto", "independent", "series"]

ALPHA = 0.05
CURVES = ("pearson", "gamma", "spectral")
MOST_RESAMPLES = 10_000_000


@dataclass(frozen=True)
class Options:
    method: str = "permutation"
    n_resamples: int = 1999
    approximation: str | None = "auto"
    rank: int | None = None
    rows: str = "auto"
    nan_policy: str = "auto"
    seed: int = 0
    workers: int = -1
    alpha: float = ALPHA

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("permutation", *CURVES))
        check_count("n_resamples", self.n_resamples, 1, MOST_RESAMPLES)
        check_approximation(self.approximation, self.rank)
        check_choice("rows", self.rows, ("auto", "independent", "series"))
        check_positive("alpha", self.alpha, 1)
        check_choice("nan_policy", self.nan_policy, NAN_POLICIES)

    def stream(self, purpose: str, page: int = 0) -> np.random.Generator:
        """Random numbers that depend on the seed and the arguments alone."""
        return np.random.default_rng([self.seed, int.from_bytes(purpose.encode()), page])


def seed_from(rng: Rng) -> int:
    """A whole number that repeats the run when it is passed as `rng`."""
    if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence | np.random.BitGenerator):
        return int(np.random.default_rng(rng).integers(2**32))
    check_count("rng", rng, 0)
    return int(rng)


def labelled(samples: Sequence[Sample], labels: Sequence[str] | None) -> list[Sample]:
    """The samples or variables under the names that the output is to use."""
    if labels is None:
        return list(samples)
    names = [] if isinstance(labels, str) or not isinstance(labels, Iterable) else [*map(str, labels)]
    if len(set(names)) != len(names) or len(names) != len(samples):
        raise InputError(f"labels must be {len(samples)} different names, not {labels!r}.")
    return [replace(sample, label=name) for sample, name in zip(samples, names, strict=True)]
