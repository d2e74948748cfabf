"""Times cases of `emend bench kernels` in PyTorch on the CPU, each by its fastest method."""

import json
from typing import Any

import torch

from gpu_check import layer_rivals, syntax_rivals
from gpu_check.rivals import DTYPES, Inputs, Tensor
from gpu_check.stopwatch import Stopwatch, Work
from peers.job import THREADS, receive
from peers.prepare import note

RIVALS = layer_rivals.RIVALS | syntax_rivals.RIVALS
NO_EPILOGUE: tuple[str, list[float], str] = ("none", [], "")


def float_products(x: Tensor, weights: Tensor) -> dict[str, Work]:
    columns = weights.T.contiguous()
    packed = torch.ops.mkldnn._reorder_linear_weight(weights, len(x))
    return {
        "mm": lambda: torch.mm(x.to(weights.dtype), weights.T),
        "mm, transposed weights": lambda: torch.mm(x.to(weights.dtype), columns),
        "oneDNN, packed weights": lambda: torch.ops.mkldnn._linear_pointwise(
            x.to(weights.dtype), packed, None, *NO_EPILOGUE
        ),
    }


def integer_products(x: Tensor, weights: Tensor) -> dict[str, Work]:
    """The input's scale is known in advance here, whereas emend finds one for each row."""
    scale, rounded = 1 / 127, weights.mul(127).round().to(torch.int8)
    scales, zeros = torch.full([len(weights)], scale), torch.zeros(len(weights), dtype=torch.long)
    packed = torch.ops.onednn.qlinear_prepack(rounded, list(x.shape))

    def in_onednn() -> Tensor:
        shifted = x.mul(127).add_(128).to(torch.uint8)
        operands = shifted, scale, 128, packed, scales, zeros
        return torch.ops.onednn.qlinear_pointwise(
            *operands, None, 1.0, 0, torch.float32, *NO_EPILOGUE
        )

    return {
        "_int_mm": lambda: torch._int_mm(x.mul(127).to(torch.int8), rounded.T) * scale**2,
        "oneDNN, packed weights": in_onednn,
    }


def methods_for(case: dict[str, Any]) -> dict[str, Work]:
    inputs, sizes = Inputs("cpu", case["backward"]), case["dimensions"]
    if case["operation"] != "matmul":
        rivals = RIVALS[case["operation"]](inputs, **sizes)
        return {name: work for rival in rivals for name, work in rival.methods.items()}
    # Both sides start from an f32 input and from weights that they have prepared.
    x, weights = (
        inputs.random(sizes[rows], sizes["depth"], dtype=torch.float32)
        for rows in ("rows", "outputs")
    )
    if case["precision"] == "int8":
        return integer_products(x, weights)
    return float_products(x, weights.to(DTYPES[case["precision"]]))


def fastest(case: dict[str, Any], winner: str | None) -> tuple[float, str]:
    methods, stopwatch, times = methods_for(case), Stopwatch("cpu"), []
    for name in [winner] if winner in methods else methods:
        try:
            times.append((stopwatch.median_seconds(methods[name]), name))
        except RuntimeError as error:
            note(f"  {case['name']}: {name} failed, and might have been faster: {error}")
    return min(times)


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    torch.manual_seed(1)
    settings = receive().settings
    cases, winners = settings["cases"], settings["winners"]
    print(json.dumps({key: fastest(case, winners.get(key)) for key, case in cases.items()}))
