"""The kernel that the options and the columns' marks ask for."""

from collections.abc import Callable
from functools import reduce

from meanmap import kernels
from meanmap.cli.request import Request
from meanmap.data.cells import GRAPH
from meanmap.data.files.options import present
from meanmap.data.sample import Name, Sample
from meanmap.errors import InputError
from meanmap.kernels import Kernel

_WITH_BANDWIDTH: dict[str, Callable[[float | None], Kernel]] = {
    "gaussian": kernels.Gaussian,
    "laplace": kernels.Laplace,
    "matern": kernels.Matern,
    "inverse-multiquadric": kernels.InverseMultiquadric,
}
_WITHOUT_BANDWIDTH: dict[str, Callable[[], Kernel]] = {
    "energy": kernels.Energy,
    "linear": kernels.Linear,
    "polynomial": kernels.Polynomial,
    "delta": kernels.Delta,
}


def named_kernel(request: Request) -> Kernel | None:
    """None is the automatic kernel."""
    if request.kernel in _WITHOUT_BANDWIDTH:
        if request.bandwidth is not None:
            raise InputError(f"--kernel {request.kernel} has no bandwidth. Leave out --bandwidth.")
        return _WITHOUT_BANDWIDTH[request.kernel]()
    if request.kernel == "auto" and request.bandwidth is None:
        return None
    return _WITH_BANDWIDTH.get(request.kernel, kernels.Gaussian)(request.bandwidth)


def own_kernels(request: Request, sample: Sample) -> dict[tuple[Name, ...], Kernel]:
    """The columns that the main kernel does not understand, each with one that does."""
    own: dict[tuple[Name, ...], Kernel] = {
        (name,): kernels.Spectrum() for name in present(request.sequence, sample.names)
    }
    if all(name in sample.names and sample.kind(sample.position(name)) == "object" for name in GRAPH):
        own[GRAPH] = kernels.WeisfeilerLehman()
    if named_kernel(request) is not None:
        own |= {(name,): kernels.Periodic(period=360) for name in present(request.angle, sample.names)}
    return own


def kernel_for(request: Request, sample: Sample) -> Kernel | None:
    """One kernel on all columns of `sample`."""
    own, main = own_kernels(request, sample), named_kernel(request)
    if not own:
        return main
    rest = [name for name in sample.names if not any(name in names for names in own)]
    if rest:
        own[tuple(rest)] = main or kernels.Automatic()
    if len(own) == 1:
        return own.popitem()[1]
    parts = [kernel.on(*names) for names, kernel in own.items()]
    # The sum sees a change in one part however unlike the rows are in another, and the product a joint one.
    return reduce(Kernel.__add__, parts) + reduce(Kernel.__mul__, parts)
