"""The way of tensors into an estimator under fixed kernels, on which no step looks at their values.

So a loss waits for no device, and `torch.func` and `torch.compile` can follow it.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from meanmap.data.sample import Sample
from meanmap.kernels.base import Kernel, Points, Use
from meanmap.primitives.arrays import Array, common_model, is_tensor, like, namespace, readable


def promoted(data: Sequence[Any]) -> list[Any]:
    """`data` with all its tensors of floats in the highest of their precisions."""
    common_model(data)  # they must be on one device
    model = common_model([each for each in data if _is_float(each)])
    return [each.to(model) if _is_float(each) else each for each in data]


def _is_float(data: Any) -> bool:
    return is_tensor(data) and data.is_floating_point()


def direct_samples(kernels: Sequence[Kernel], data: Sequence[Any]) -> list[Sample] | None:
    """Samples of the tensors as they are, or None if the data or the kernels need the usual checks."""
    if not all(is_tensor(each) and each.ndim and each.numel() and not each.is_complex() for each in data):
        return None
    if not all(kernel.fixed for kernel in kernels):
        return None
    # Where looking is free, a missing or infinite value gets its usual error.
    if readable(data[0]) and not all(math.isfinite(each.detach().sum()) for each in data):
        return None
    samples = []
    for i, tensor in enumerate(data):
        values = tensor if tensor.ndim == 2 else tensor.reshape(len(tensor), -1)
        if not values.is_floating_point():
            values = values.double()
        elif values.dtype.itemsize < 4:
            values = values.float()
        label = "xyz"[i] if len(data) <= 3 else f"sample {i + 1}"
        samples.append(Sample(values, tuple(range(values.shape[1])), label))
    return samples


def direct_estimate(
    estimate: Callable[[list[Points]], Array], kernels: Sequence[Kernel], samples: Sequence[Sample]
) -> Array:
    """`estimate` of each sample's points, in full precision."""
    values = samples[0].values
    torch, device = namespace(values), values.device.type
    if device in ("cpu", "cuda", "xpu") and torch.is_autocast_enabled(device):
        with torch.autocast(device, enabled=False):
            return direct_estimate(estimate, kernels, samples)
    use = Use(contrast=len(kernels) <= 2, blind=not readable(values))
    pairs = zip(kernels, samples, strict=True)
    return estimate(
        [(kernel if use.blind else kernel.adapt(rows)).points(rows, use) for kernel, rows in pairs]
    )


def as_result(value: Array, data: Sequence[Any], model: Array, *, squared_norm: bool) -> Any:
    """A float, or a tensor in the precision of the `data`. Rounding must not make a squared norm negative."""
    if not is_tensor(value) and not is_tensor(model):
        return max(float(value), 0.0) if squared_norm else float(value)
    given = common_model([each for each in data if _is_float(each)])
    model = given if given is not None else model if is_tensor(model) else value
    value = like(value, model if model.dtype.itemsize >= 4 else model.new_empty(0).float()).reshape(())
    return value.clamp(min=0) if squared_norm else value
