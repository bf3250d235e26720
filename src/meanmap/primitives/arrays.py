"""The little that NumPy arrays and PyTorch tensors do not share."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace, is_torch_array
from numpy.typing import NDArray

Array: TypeAlias = Any
"""A NumPy array or a PyTorch tensor."""
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Total: TypeAlias = Any
"""An array of two or more axes, or a list of arrays."""
Terms: TypeAlias = list[tuple[tuple[Any, ...], Array]]
"""Values to add to a total, each after the index of its place."""


def is_tensor(value: object) -> bool:
    return bool(is_torch_array(value))


def namespace(array: Array) -> Any:
    return array_namespace(array) if is_tensor(array) else np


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
        # Where another thread is still importing PyTorch, this one cannot have turned autocast on.
        if enabled := getattr(sys.modules.get("torch"), "is_autocast_enabled", None):
            for device in filter(enabled, ("cpu", "cuda", "xpu")):
                stack.enter_context(sys.modules["torch"].autocast(device, enabled=False))
        yield
