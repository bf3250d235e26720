"""The steps that need PyTorch itself. Only code that already holds a tensor imports this."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import torch
from torch.utils.checkpoint import checkpoint, set_checkpoint_early_stop

from meanmap.errors import InputError
from meanmap.primitives.arrays import Array, Terms, add_terms, without_autocast

Step: TypeAlias = Callable[[Any, Any], Terms]
"""From some records that hold tensors, and one task, to the terms that it adds."""
Runner: TypeAlias = Callable[[Callable[[Any], Terms], Sequence[Any]], Iterable[Terms]]

_CHANGE = 1e-5
"""A step that is taken again may round differently on a device, but by less than this share."""


def no_gradient(function: Callable[[Any], Any], task: Any) -> Any:
    with torch.no_grad():
        return function(task)


def has_tangent(tensor: Array) -> bool:
    return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None  # type: ignore[no-untyped-call]


def wants_gradient(tensor: Array) -> bool:
    return bool(tensor.requires_grad and torch.is_grad_enabled())


def with_gradients(
    value: Array, inputs: Sequence[Array], gradients: Sequence[Array | None], plainly: Callable[..., Array]
) -> Array:
    """`value` with these `gradients`. For a second derivative it is computed `plainly` from its `inputs`."""

    def backward(tensors: Sequence[Array], upstream: Sequence[Array]) -> list[Array | None]:
        if not torch.is_grad_enabled():
            pairs = zip(tensors, gradients, strict=True)
            return [gradient * upstream[0] if tensor.requires_grad else None for tensor, gradient in pairs]
        own = [tensor.view_as(tensor) for tensor in tensors]  # one input may come from the other
        tracked = [tensor for tensor in own if tensor.requires_grad]
        with without_autocast():
            found = iter(torch.autograd.grad(plainly(*own), tracked, upstream[0], create_graph=True))
        return [next(found) if tensor.requires_grad else None for tensor in own]

    return _Attach.apply([value], backward, *inputs)[0]  # type: ignore[no-untyped-call]


def recomputed_sum(step: Step, parts: Any, tasks: Sequence[Any], run: Runner) -> Terms:
    """The sums of the terms of all tasks. The backward pass keeps nothing, and takes each step again."""
    inputs: list[Array] = []

    def note(tensor: Array) -> Array:
        inputs.append(tensor)
        return tensor.detach()

    detached = _swapped(parts, note)
    first = step(detached, tasks[0])
    if tracked := [value for value in first.values() if value.requires_grad]:
        # The kernel has parameters out of sight, which only PyTorch's own record can find.
        return checkpointed_sum(step, parts, tasks, run, tracked[0])
    sums = add_terms(chain([first], run(partial(step, detached), tasks[1:])))
    gradients = partial(_gradients, step, parts, tasks, list(sums))
    attached = _Attach.apply(list(sums.values()), gradients, *inputs)  # type: ignore[no-untyped-call]
    return dict(zip(sums, attached, strict=True))


def _gradients(
    step: Step,
    parts: Any,
    tasks: Sequence[Any],
    keys: list[Hashable],
    tensors: Sequence[Array],
    upstream: Sequence[Array | None],
) -> list[Array]:
    again = torch.is_grad_enabled()  # for a second derivative
    weights = {key: weight for key, weight in zip(keys, upstream, strict=True) if weight is not None}
    sums = [torch.zeros_like(tensor) for tensor in tensors]
    with torch.enable_grad(), without_autocast():
        own = [tensor.view_as(tensor) if again else tensor.detach().requires_grad_() for tensor in tensors]
        supply = iter(own)
        tracked = _swapped(parts, lambda _: next(supply))
        for task in tasks:
            terms = step(tracked, task)
            if not (used := [key for key, value in terms.items() if key in weights and value.requires_grad]):
                continue
            values, signals = [terms[key] for key in used], [weights[key].to(terms[key]) for key in used]
            shares = torch.autograd.grad(values, own, signals, create_graph=again, allow_unused=True)
            for whole, share in zip(sums, shares, strict=True):
                if share is not None:
                    whole += share
    return sums


class _Attach(torch.autograd.Function):
    """One node for a whole pass. Nodes for each tile would pin the freed tiles between them in the heap."""

    @staticmethod
    def forward(ctx: Any, sums: list[Array], gradients: Callable[..., list[Array]], *inputs: Array) -> Any:
        ctx.gradients = gradients
        ctx.save_for_backward(*inputs)
        ctx.set_materialize_grads(False)
        return tuple(each.clone() for each in sums)

    @staticmethod
    def backward(ctx: Any, *upstream: Array | None) -> tuple[Array, ...]:
        if all(signal is None for signal in upstream):
            return (None,) * len(ctx.needs_input_grad)
        return None, None, *ctx.gradients(ctx.saved_tensors, upstream)


def checkpointed_sum(step: Step, parts: Any, tasks: Sequence[Any], run: Runner, model: Array) -> Terms:
    """`recomputed_sum` for steps that call the user's code, which may have changed by the backward pass.

    PyTorch's random numbers are replayed, on the host and on the device of `model`.
    """

    def checked(task: Any, sizes: list[float], _: Array) -> Terms:
        with without_autocast():  # the backward pass runs outside the caller's settings
            terms = step(parts, task)
        sizes.append(sum(float(value.detach().abs().sum()) for value in terms.values()))
        if abs(sizes[-1] - sizes[0]) > _CHANGE * sizes[0]:
            raise InputError(
                "The kernel function gave other values when the backward pass called it again, so there is no"
                " gradient. Bind what it reads, as in `lambda a, b, h=h: ...`, and draw any random numbers"
                " with PyTorch's default generator."
            )
        return terms

    def checkpointed(task: Any) -> Any:
        with set_checkpoint_early_stop(False):
            return checkpoint(partial(checked, task, []), model.detach(), use_reentrant=False)

    return add_terms(run(checkpointed, tasks))


def _swapped(record: Any, swap: Callable[[Array], Array]) -> Any:
    """`record` with each tensor that has a gradient swapped, through any sequences and dataclasses."""
    if isinstance(record, torch.Tensor):
        return swap(record) if record.requires_grad else record
    if type(record) in (list, tuple):
        return type(record)(_swapped(each, swap) for each in record)
    if is_dataclass(record) and not isinstance(record, type):
        before = {field.name: getattr(record, field.name) for field in fields(record) if field.init}
        return replace(record, **{name: _swapped(value, swap) for name, value in before.items()})
    return record
