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
Total: TypeAlias = Any
"""An array of two or more axes, or a list of arrays."""
Terms: TypeAlias = list[tuple[tuple[Any, ...], Array]]
"""Values to add to a total, each after the index of its place."""


def is_tensor(value: object) -> bool:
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


def to_numpy(array: Array) -> NDArray[Any]:
    """The values on the host, cut off from any gradient."""
    return np.asarray(array.detach().cpu() if is_tensor(array) else array)


def like(values: Any, model: Array) -> Array:
    """`values` in the library, device and precision of `model`. A tensor keeps its gradient."""
    if not is_tensor(model):
        return to_numpy(values).astype(model.dtype, copy=False)
    return values.to(model) if is_tensor(values) else model.new_tensor(np.ascontiguousarray(values))


def widen(array: Array) -> Array:
    """`array` in float64, in which every long sum is kept."""
    return array.double() if is_tensor(array) else array.astype(np.float64, copy=False)


def add_terms(total: Total, results: Iterable[Terms]) -> Total:
    for terms in results:
        for place, value in terms:
            total[place[0]][place[1:]] += value
    return total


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
