"""The few features of a kernel that vary most."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from meanmap.data.sample import Sample
from meanmap.data.subsample import subsample
from meanmap.engine.approximation import feature_map
from meanmap.engine.features import FeatureMap
from meanmap.kernels.base import Kernel
from meanmap.options import Options
from meanmap.primitives.arrays import Floats

_FITTING_ROWS = 2048
_NEGLIGIBLE, _ROUNDING = 1e-5, 1e-20
"""Shares of the largest variance, and of the features' mean square."""


@dataclass(frozen=True)
class Components:
    """The leading principal components of a kernel's features, which keep their own variances."""

    mapping: FeatureMap
    mean: Floats
    axes: Floats
    """(raw features, components). A constant has one, which is 0."""

    @classmethod
    def fit(
        cls, kernel: Kernel, sample: Sample, options: Options, rank: int, most: int
    ) -> tuple[Components, Floats | None]:
        """At `most` so many, among `rank` features of an adapted kernel. And those of a small `sample`."""
        mapping = feature_map(kernel, sample, options.approximation, rank, options.stream("features"))
        small = len(sample) <= _FITTING_ROWS
        raw = mapping.raw(sample.on_host() if small else subsample(sample, _FITTING_ROWS))
        mean = np.ones(len(raw)) @ raw / len(raw)
        features = (raw - mean) @ mapping.mixing
        values, vectors = np.linalg.eigh(features.T @ features / len(raw))
        size = float(np.sum((mean @ mapping.mixing) ** 2))
        kept = np.flatnonzero(values > max(_NEGLIGIBLE * values.max(initial=0), _ROUNDING * size))[::-1][
            :most
        ]
        axes = vectors[:, kept] if len(kept) else np.zeros((len(values), 1))
        return cls(mapping, mean, mapping.mixing @ axes), features @ axes if small else None

    def __call__(self, sample: Sample) -> Floats:
        return np.concat([(tile - self.mean) @ self.axes for _, tile in self.mapping.tiles(sample)])
