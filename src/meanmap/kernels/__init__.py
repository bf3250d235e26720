"""What similarity means, for each kind of data."""

from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel
from meanmap.kernels.custom import Custom, Precomputed
from meanmap.kernels.delta import Delta
from meanmap.kernels.dot import Linear, Polynomial
from meanmap.kernels.radial import Energy, Gaussian, InverseMultiquadric, Laplace, Matern

__all__ = [
    "Automatic",
    "Custom",
    "Delta",
    "Energy",
    "Gaussian",
    "InverseMultiquadric",
    "Kernel",
    "Laplace",
    "Linear",
    "Matern",
    "Polynomial",
    "Precomputed",
]
