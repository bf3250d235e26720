"""The little that NumPy arrays and PyTorch tensors do not share."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from meanmap.errors import InputError

Array: TypeAlias = Any
"""A NumPy array or a PyTorch tensor."""
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Terms: TypeAlias = dict[Any, Array]
"""Values to add up, each under the name of its sum."""


def is_tensor(value: object) -> bool:
    if type(value) is np.ndarray:
        return False
    # Another thread may still be importing PyTorch.
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def namespace(array: Array) -> Any:
    """NumPy or PyTorch, for the functions that they spell alike."""
    return sys.modules["torch"] if is_tensor(array) else np


def common_model(arrays: Iterable[Array]) -> Array | None:
    """The most precise tensor among `arrays`, if there is any. They must all be on one device."""
    tensors = [array for array in arrays if is_tensor(array)]
    model = tensors[0] if tensors else None
    for tensor in tensors[1:]:
        if tensor.device != tensors[0].device:
            raise InputError(
                f"The tensors are on two devices, {tensors[0].device} and {tensor.device}. Move them to one."
            )
        model = tensor if model is None or tensor.dtype.itemsize > model.dtype.itemsize else model
    return model


def traced() -> bool:
    """Whether `torch.compile` or a transform of `torch.func` is following the tensors."""
    torch = sys.modules["torch"]
    return bool(torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active())


def readable(value: Any) -> bool:
    """Whether Python can branch on `value`, without waiting for a device or breaking a trace."""
    return not is_tensor(value) or (value.is_cpu and not traced())


def to_numpy(array: Array) -> NDArray[Any]:
    """The values on the host, cut off from any gradient."""
    return np.asarray(array.detach().cpu() if is_tensor(array) else array)


def like(values: Any, model: Array) -> Array:
    """`values` in the library, device and precision of `model`. A tensor keeps its gradient."""
    if not is_tensor(model):
        return to_numpy(values).astype(model.dtype, copy=False)
    if is_tensor(values):
        return values.to(model)
    if isinstance(values, float | int):
        return model.new_full((), values)  # copies nothing to the device
    return model.new_tensor(np.ascontiguousarray(values))


def widen(array: Array) -> Array:
    """`array` in float64, in which every long sum is kept."""
    return array.double() if is_tensor(array) else array.astype(np.float64, copy=False)


def add_terms(results: Iterable[Terms]) -> Terms:
    """The sums in float64. Nothing is added in place, which `torch.vmap` would refuse."""
    sums: Terms = {}
    for terms in results:
        for key, value in terms.items():
            sums[key] = sums[key] + value if key in sums else widen(value)
    return sums


@contextmanager
def without_autocast() -> Iterator[None]:
    """Keep PyTorch from half precision, in which a product gives no digit of a short distance."""
    with ExitStack() as stack:
        torch: Any = sys.modules.get("torch")
        # That function came with 2.4, whose tensors we take. An older PyTorch is merely imported.
        if hasattr(getattr(torch, "amp", None), "is_autocast_available"):
            for device in filter(torch.is_autocast_enabled, ("cpu", "cuda", "xpu")):
                stack.enter_context(torch.autocast(device, enabled=False))
        yield
