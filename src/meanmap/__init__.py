"""Kernel two-sample and independence tests for any data."""

from meanmap import kernels
from meanmap.inference.estimators import hsic, mmd2
from meanmap.rkhs.constrained import coco
from meanmap.rkhs.covariance import cross_covariance
from meanmap.rkhs.embedding import embed
from meanmap.rkhs.operator import outer
from meanmap.rkhs.spectrum import mmd_spectrum

__all__ = [
    "coco",
    "cross_covariance",
    "embed",
    "hsic",
    "kernels",
    "mmd2",
    "mmd_spectrum",
    "outer",
]
