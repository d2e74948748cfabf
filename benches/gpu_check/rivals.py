"""What the PyTorch versions of emend's kernels are made from.

They are captured in CUDA graphs, so they must never read a value back or copy one to the device.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from gpu_check.stopwatch import Work

Tensor = Any

# bf16 moves half the bytes, but some operations are faster in f32.
DTYPES = {"bf16": torch.bfloat16, "f32": torch.float32}

# How many times faster than PyTorch emend should be.
COMPOSITION_GOAL = 2.0
FUSED_ATTENTION_GOAL = 1.0
CUBLASLT_GOAL = 0.7


@dataclass(frozen=True)
class Rival:
    """Ways to do one thing. The goal is against the fastest."""

    goal: float
    methods: dict[str, Work]


@dataclass(frozen=True)
class Inputs:
    device: str
    backward: bool

    def random(self, *shape: int, dtype: Any = torch.bfloat16) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device).uniform_(-1, 1)

    def learning(self, *shape: int, dtype: Any = torch.bfloat16) -> Tensor:
        return self.random(*shape, dtype=dtype).requires_grad_(self.backward)

    def ids(self, limit: int, *shape: int) -> Tensor:
        return torch.randint(limit, shape, device=self.device)

    def passes(self, forward: Callable[[], Tensor], learning: list[Tensor]) -> Work:
        """`forward`, and its gradients too if the case has a backward pass."""
        if not self.backward:
            return forward
        d_out = None

        def both() -> object:
            nonlocal d_out
            out = forward()
            # Made in the first call, which is a warm-up, and laid out as the output is.
            if d_out is None:
                d_out = torch.rand_like(out)
            return torch.autograd.grad(out, learning, d_out)

        return both


# Takes the inputs, and then a case's dimensions by name.
Builder = Callable[..., list[Rival]]
