"""The steps that need PyTorch itself. Only code that already holds a tensor imports this."""

from collections.abc import Callable
from typing import TypeVar, cast

import torch
from torch.utils.checkpoint import checkpoint

from meanmap.primitives.arrays import Array, without_autocast

Task = TypeVar("Task")
Result = TypeVar("Result")


def on_tensors(function: Callable[[Task], Result], task: Task, model: Array, *, gradient: bool) -> Result:
    """`function(task)`, keeping nothing for a backward pass. For a `gradient`, that pass calls it again."""

    def in_full_precision() -> Result:
        with without_autocast():
            return function(task)

    if not (gradient and torch.is_grad_enabled() and model.requires_grad):
        with torch.no_grad():
            return in_full_precision()
    return cast(Result, checkpoint(in_full_precision, use_reentrant=False, preserve_rng_state=False))


def absolute_differences(a: Array, b: Array) -> Array:
    return torch.cdist(a, b, p=1)
