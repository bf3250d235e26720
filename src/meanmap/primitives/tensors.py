"""The steps that need PyTorch itself. Only code that already holds a tensor imports this."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import torch
from torch.utils.checkpoint import checkpoint

from meanmap.primitives.arrays import Array, Terms, add_terms, without_autocast

Step: TypeAlias = Callable[[Any, Any], Terms]
"""From some records that hold tensors, and one task, to the terms that it adds."""
Runner: TypeAlias = Callable[[Callable[[Any], Terms], Sequence[Any]], Iterable[Terms]]


def no_gradient(function: Callable[[Any], Any], task: Any) -> Any:
    with torch.no_grad():
        return function(task)


def recomputed_sum(step: Step, parts: Any, tasks: Sequence[Any], total: Array, run: Runner) -> Array:
    """`total` plus the terms of all tasks. The backward pass keeps nothing, and takes each step again."""
    inputs: list[Array] = []

    def note(tensor: Array) -> Array:
        inputs.append(tensor)
        return tensor.detach()

    detached = _swapped(parts, note)
    first = step(detached, tasks[0])
    if any(value.requires_grad for _, value in first):
        # A kernel function has parameters of its own, which only PyTorch's own record can find.
        return add_terms(total, run(partial(_checkpointed, step, parts), tasks))

    def gradients(tensors: Sequence[Array], upstream: Array) -> list[Array]:
        again = torch.is_grad_enabled()  # for a second derivative
        sums = [torch.zeros_like(tensor) for tensor in tensors]
        with torch.enable_grad(), without_autocast():
            own = [
                tensor.view_as(tensor) if again else tensor.detach().requires_grad_() for tensor in tensors
            ]
            supply = iter(own)
            tracked = _swapped(parts, lambda _: next(supply))
            for task in tasks:
                terms = [
                    (value, upstream[place]) for place, value in step(tracked, task) if value.requires_grad
                ]
                terms = [(value, weight) for value, weight in terms if again or weight.any()]
                if not terms:
                    continue
                values, weights = zip(*terms, strict=True)
                shares = torch.autograd.grad(values, own, weights, create_graph=again, allow_unused=True)
                for whole, share in zip(sums, shares, strict=True):
                    if share is not None:
                        whole += share
        return sums

    add_terms(total, chain([first], run(partial(step, detached), tasks[1:])))
    return _Attach.apply(total, gradients, *inputs)  # type: ignore[no-untyped-call]


class _Attach(torch.autograd.Function):
    """One node for a whole pass. Nodes for each tile would pin the freed tiles between them in the heap."""

    @staticmethod
    def forward(ctx: Any, total: Array, gradients: Callable[..., list[Array]], *inputs: Array) -> Array:
        ctx.gradients = gradients
        ctx.save_for_backward(*inputs)
        return total.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Array) -> tuple[Array, ...]:
        return None, None, *ctx.gradients(ctx.saved_tensors, upstream)


def _checkpointed(step: Step, parts: Any, task: Any) -> Any:
    def in_full_precision() -> Terms:
        with without_autocast():  # the backward pass runs outside the caller's settings
            return step(parts, task)

    return checkpoint(in_full_precision, use_reentrant=False)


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


def absolute_differences(a: Array, b: Array) -> Array:
    return torch.cdist(a, b, p=1)
