"""The way of tensors into an estimator under fixed kernels, on which no step waits for their values.

So a loss never stalls a device, and `torch.func` and `torch.compile` can follow it. Each function returns
None where the data or the kernels need the usual checks instead.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from meanmap.data.sample import Sample
from meanmap.inference.estimator_values import hsic_value, mmd2_value, varying
from meanmap.kernels.base import Kernel, Points, Use
from meanmap.kernels.radial import gaussian_terms
from meanmap.primitives.arrays import Array, common_model, is_tensor, like, namespace, readable, traced


def promoted(data: Sequence[Any]) -> list[Any]:
    """`data` with all its tensors of floats in the highest of their precisions."""
    if common_model(data) is None:  # which also refuses two devices
        return list(data)
    floats = [each for each in data if _is_float(each)]
    if all(each.dtype == floats[0].dtype for each in floats):
        return list(data)
    return [each.to(common_model(floats)) if _is_float(each) else each for each in data]


def _is_float(data: Any) -> bool:
    return is_tensor(data) and data.is_floating_point()


def direct_mmd2(data: Sequence[Any], kernel: Kernel, estimator: str) -> Array | None:
    if (matrices := _matrices([kernel], data)) is None:
        return None
    (n, width), (m, other_width), biased = matrices[0].shape, matrices[1].shape, estimator == "biased"
    if width != other_width or min(n, m) < (1 if biased else 2) or (estimator == "paired" and n != m):
        return None

    def plainly(x: Array, y: Array) -> Array | None:
        points = _points([kernel], [namespace(x).cat([x, y])])
        return (
            None
            if points is None
            else as_result(mmd2_value(points[0], n, estimator), data, x, squared_norm=biased)
        )

    if estimator == "paired" or traced() or not (terms := gaussian_terms(kernel)):
        return _in_full_precision(plainly, matrices)
    from meanmap.engine.gaussian_losses import gaussian_mmd2

    return _in_one_pass(gaussian_mmd2, terms, biased, plainly, matrices)


def direct_hsic(
    data: Sequence[Any], kernels: Sequence[Kernel], *, unbiased: bool, normalize: bool
) -> Array | None:
    if (matrices := _matrices(kernels, data)) is None:
        return None
    n = matrices[0].shape[0]
    if n < (4 if unbiased else 2) or any(each.shape[0] != n for each in matrices):
        return None

    def plainly(*variables: Array) -> Array | None:
        if (points := _points(kernels, variables)) is None:
            return None
        looks = readable(variables[0])
        value = hsic_value(points, unbiased=unbiased, normalize=normalize, patient=looks)
        value = abs(value) * 0 if looks and sum(map(varying, variables)) < 2 else value
        return as_result(value, data, variables[0], squared_norm=not unbiased)

    if normalize or len(kernels) > 2 or traced() or not all(terms := [gaussian_terms(k) for k in kernels]):
        return _in_full_precision(plainly, matrices)
    from meanmap.engine.gaussian_losses import gaussian_hsic

    return _in_one_pass(gaussian_hsic, terms, not unbiased, plainly, matrices)


def _matrices(kernels: Sequence[Kernel], data: Sequence[Any]) -> list[Array] | None:
    """The tensors as rows of floats in at least single precision."""
    if not all(is_tensor(each) and each.ndim and each.numel() and not each.is_complex() for each in data):
        return None
    if not all(kernel.fixed for kernel in kernels) or any(
        each.layout != namespace(each).strided for each in data
    ):
        return None
    flat = [each if each.ndim == 2 else each.reshape(each.shape[0], -1) for each in data]
    floats = [each if each.is_floating_point() else each.double() for each in flat]
    return [each if each.dtype.itemsize >= 4 else each.float() for each in floats]


def _points(kernels: Sequence[Kernel], matrices: Sequence[Array]) -> list[Points] | None:
    use = Use(contrast=len(kernels) <= 2, blind=not readable(matrices[0]))
    # Where looking is free, a missing or infinite value gets its usual error.
    if not use.blind and not all(math.isfinite(each.detach().sum()) for each in matrices):
        return None
    samples = [Sample(each, tuple(range(each.shape[1]))) for each in matrices]
    pairs = zip(kernels, samples, strict=True)
    return [(kernel if use.blind else kernel.adapt(rows)).points(rows, use) for kernel, rows in pairs]


def _in_full_precision(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """As under `without_autocast`, in a form that `torch.compile` can follow."""
    torch, device = namespace(arguments[0]), arguments[0].device.type
    if device not in ("cpu", "cuda", "xpu") or not torch.is_autocast_enabled(device):
        return function(*arguments)
    with torch.autocast(device, enabled=False):
        return function(*arguments)


def _in_one_pass(
    loss: Callable[..., Any], terms: Any, biased: bool, plainly: Callable[..., Any], matrices: Sequence[Array]
) -> Array | None:
    """A loss of `gaussian_losses` with its gradients. What that cannot do is done `plainly`."""
    from meanmap.primitives.tensors import has_tangent, wants_gradient, with_gradients

    (x, y), found = matrices, None
    pulled = [wants_gradient(x), wants_gradient(y)]
    if x.dtype == y.dtype and not (has_tangent(x) or has_tangent(y)):
        found = _in_full_precision(loss, [x.detach(), y.detach(), terms, biased, pulled])
    if found is None:
        return _in_full_precision(plainly, matrices)
    value = (found.value.clamp_(min=0) if biased else found.value).to(x.dtype)
    return with_gradients(value, matrices, found.gradients, plainly) if any(pulled) else value


def as_result(value: Array, data: Sequence[Any], model: Array, *, squared_norm: bool) -> Any:
    """A float, or a tensor in the precision of the `data`. Rounding must not make a squared norm negative."""
    if not is_tensor(value) and not is_tensor(model):
        return max(float(value), 0.0) if squared_norm else float(value)
    given = common_model([each for each in data if _is_float(each)])
    model = given if given is not None else model if is_tensor(model) else value
    value = like(value, model if model.dtype.itemsize >= 4 else model.new_empty(0).float()).reshape(())
    return value.clamp(min=0) if squared_norm else value
