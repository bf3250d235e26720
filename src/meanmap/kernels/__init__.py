"""What similarity means, for each kind of data."""

from meanmap.kernels.automatic import Automatic
from meanmap.kernels.base import Kernel
from meanmap.kernels.custom import Custom, Precomputed
from meanmap.kernels.delta import Delta
from meanmap.kernels.dot import Linear, Polynomial
from meanmap.kernels.energy import Energy
from meanmap.kernels.graphs import WeisfeilerLehman
from meanmap.kernels.periodic import Fourier, Periodic
from meanmap.kernels.radial import Gaussian, InverseMultiquadric, Laplace, Matern
from meanmap.kernels.sinc import Sinc
from meanmap.kernels.strings import Spectrum

__all__ = [
    "Automatic",
    "Custom",
    "Delta",
    "Energy",
    "Fourier",
    "Gaussian",
    "InverseMultiquadric",
    "Kernel",
    "Laplace",
    "Linear",
    "Matern",
    "Periodic",
    "Polynomial",
    "Precomputed",
    "Sinc",
    "Spectrum",
    "WeisfeilerLehman",
]
