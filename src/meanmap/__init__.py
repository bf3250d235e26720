"""Kernel two-sample and independence tests for any data."""

from meanmap import kernels
from meanmap.inference.coco_test import coco_test
from meanmap.inference.estimators import hsic, mmd2
from meanmap.inference.independence.api import hsic_test
from meanmap.inference.power import sample_size
from meanmap.inference.results import TestResult
from meanmap.inference.two_sample.api import compare, mmd_test
from meanmap.rkhs.constrained import coco
from meanmap.rkhs.covariance import cross_covariance
from meanmap.rkhs.embedding import embed
from meanmap.rkhs.operator import outer
from meanmap.rkhs.spectrum import mmd_spectrum

__all__ = [
    "TestResult",
    "coco",
    "coco_test",
    "compare",
    "cross_covariance",
    "embed",
    "hsic",
    "hsic_test",
    "kernels",
    "mmd2",
    "mmd_spectrum",
    "mmd_test",
    "outer",
    "sample_size",
]
