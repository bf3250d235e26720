"""Kernel two-sample and independence tests for any data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from meanmap import kernels
    from meanmap.errors import InputError, InputTypeError, MeanmapError
    from meanmap.inference.coco_test import coco_test
    from meanmap.inference.estimators import hsic, mmd2
    from meanmap.inference.gate.api import gate
    from meanmap.inference.independence.api import hsic_test
    from meanmap.inference.power import sample_size
    from meanmap.inference.results import TestResult
    from meanmap.inference.screening.api import screen
    from meanmap.inference.two_sample.api import compare, mmd_test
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
    "TestResult": "inference.results",
    "coco": "rkhs.constrained",
    "coco_test": "inference.coco_test",
    "compare": "inference.two_sample.api",
    "cross_covariance": "rkhs.covariance",
    "embed": "rkhs.embedding",
    "gate": "inference.gate.api",
    "hsic": "inference.estimators",
    "hsic_test": "inference.independence.api",
    "mmd2": "inference.estimators",
    "mmd_spectrum": "rkhs.spectrum",
    "mmd_test": "inference.two_sample.api",
    "outer": "rkhs.operator",
    "sample_size": "inference.power",
    "screen": "inference.screening.api",
}
__all__ = [
    "InputError",
    "InputTypeError",
    "MeanmapError",
    "TestResult",
    "coco",
    "coco_test",
    "compare",
    "cross_covariance",
    "embed",
    "gate",
    "hsic",
    "hsic_test",
    "kernels",
    "mmd2",
    "mmd_spectrum",
    "mmd_test",
    "outer",
    "sample_size",
    "screen",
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
