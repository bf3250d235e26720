"""What a test says about its kernel and its features."""

from meanmap.data.sample import Sample
from meanmap.kernels.base import Kernel
from meanmap.options import Options


def feature_method(options: Options) -> str:
    return "fourier" if options.approximation == "fourier" else "nystrom"


def feature_notes(options: Options, rank: int) -> list[str]:
    if options.approximation != "auto":
        return []
    exact = " The level is still exact." * (options.method == "permutation")
    return [f"With so many rows, the kernel was approximated by up to {rank} Nyström features.{exact}"]


def kernel_notes(kernel: Kernel, sample: Sample) -> list[str]:
    """For a kernel that is not yet adapted."""
    blind = [f"{kernel!r} is not characteristic: it cannot see {kernel.blind_spot}."]
    return kernel.notes(sample) + (blind if kernel.characteristic is False else [])
