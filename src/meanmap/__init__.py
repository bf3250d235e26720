"""Kernel two-sample and independence tests for any data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from meanmap import kernels
    from meanmap.errors import InputError, InputTypeError, MeanmapError
    from meanmap.inference.changes.api import changepoints
    from meanmap.inference.coco_test import coco_test
    from meanmap.inference.estimators import hsic, mmd2
    from meanmap.inference.gate.api import gate
    from meanmap.inference.independence.api import hsic_test
    from meanmap.inference.matrices import hsic_matrix, mmd2_matrix
    from meanmap.inference.models.relative import relative_test
    from meanmap.inference.models.reweight import reweight
    from meanmap.inference.models.stein import ksd2, ksd_test
    from meanmap.inference.models.thin import thin
    from meanmap.inference.models.variance import mmd2_variance
    from meanmap.inference.monitor.api import Monitor
    from meanmap.inference.power import sample_size
    from meanmap.inference.results import TestResult
    from meanmap.inference.screen.api import screen
    from meanmap.inference.two_sample.api import mmd_test
    from meanmap.inference.two_sample.compare import compare
    from meanmap.rkhs.constrained import coco
    from meanmap.rkhs.covariance import cross_covariance
    from meanmap.rkhs.embedding import embed
    from meanmap.rkhs.operator import outer
    from meanmap.rkhs.spectrum import mmd_spectrum

# Each name is imported when first used, so that the command starts, and answers Ctrl-C, at once.
_HOMES = {
    "InputError": "errors",
    "InputTypeError": "errors",
    "MeanmapError": "errors",
    "Monitor": "inference.monitor.api",
    "TestResult": "inference.results",
    "changepoints": "inference.changes.api",
    "coco": "rkhs.constrained",
    "coco_test": "inference.coco_test",
    "compare": "inference.two_sample.compare",
    "cross_covariance": "rkhs.covariance",
    "embed": "rkhs.embedding",
    "gate": "inference.gate.api",
    "hsic": "inference.estimators",
    "hsic_matrix": "inference.matrices",
    "hsic_test": "inference.independence.api",
    "ksd2": "inference.models.stein",
    "ksd_test": "inference.models.stein",
    "mmd2": "inference.estimators",
    "mmd2_matrix": "inference.matrices",
    "mmd2_variance": "inference.models.variance",
    "mmd_spectrum": "rkhs.spectrum",
    "mmd_test": "inference.two_sample.api",
    "outer": "rkhs.operator",
    "relative_test": "inference.models.relative",
    "reweight": "inference.models.reweight",
    "sample_size": "inference.power",
    "screen": "inference.screen.api",
    "thin": "inference.models.thin",
}
__all__ = [
    "InputError",
    "InputTypeError",
    "MeanmapError",
    "Monitor",
    "TestResult",
    "changepoints",
    "coco",
    "coco_test",
    "compare",
    "cross_covariance",
    "embed",
    "gate",
    "hsic",
    "hsic_matrix",
    "hsic_test",
    "kernels",
    "ksd2",
    "ksd_test",
    "mmd2",
    "mmd2_matrix",
    "mmd2_variance",
    "mmd_spectrum",
    "mmd_test",
    "outer",
    "relative_test",
    "reweight",
    "sample_size",
    "screen",
    "thin",
]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "kernels":
            return import_module("meanmap.kernels")
        if name not in _HOMES:
            raise AttributeError(f"module 'meanmap' has no attribute {name!r}")
        return getattr(import_module(f"meanmap.{_HOMES[name]}"), name)
