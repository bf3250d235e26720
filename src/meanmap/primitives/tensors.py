"""The steps that need PyTorch itself. Only code that already holds a tensor imports this."""

from collections.abc import Callable
from typing import TypeVar, cast

import torch
from torch.utils.checkpoint import checkpoint

from meanmap.primitives.arrays import Array, Backward, without_autocast

Task = TypeVar("Task")
Result = TypeVar("Result")


def on_tensors(function: Callable[[Task], Result], task: Task, model: Array, backward: Backward) -> Result:
    """`function(task)`, for tiles like `model`."""

    def in_full_precision() -> Result:
        with without_autocast():  # a backward pass calls this outside the caller's settings
            return function(task)

    with torch.set_grad_enabled(bool(backward) and model.requires_grad and torch.is_grad_enabled()):
        if backward == "recompute" and torch.is_grad_enabled():
            return cast(Result, checkpoint(in_full_precision, use_reentrant=False, preserve_rng_state=False))
        return in_full_precision()


def absolute_differences(a: Array, b: Array) -> Array:
    return torch.cdist(a, b, p=1)
