"""Times each case of `emend bench kernels`, and then the same work in PyTorch."""

import json
from typing import Any

import torch

from gpu_check import layer_rivals, syntax_rivals
from gpu_check.report import Race, duration
from gpu_check.rivals import Inputs, Rival
from gpu_check.run import Run
from gpu_check.stopwatch import Stopwatch

RIVALS = layer_rivals.RIVALS | syntax_rivals.RIVALS
# Slow cases that have no rival, and the products of 4 rows and of 1, which have no goal on a GPU.
SKIPPED = ["unfused", "projected", "matmul forward+backward", " 4x", " 1x"]


def race(case: dict[str, Any], rival: Rival, stopwatch: Stopwatch) -> Race:
    """Against the rival's fastest method. One that fails is named: it might have been faster."""
    seconds, errors = {}, {}
    for name, work in rival.methods.items():
        try:
            seconds[name] = stopwatch.median_seconds(work)
        except RuntimeError as error:
            errors[name] = error
    ours = case["seconds"], case["spread"]
    if not seconds:
        raise RuntimeError(f"emend took {duration(ours[0])}, and PyTorch failed: {errors}")
    best = min(seconds, key=seconds.__getitem__)
    failures = "".join(f"; {name} failed ({str(error)[:60]})" for name, error in errors.items())
    return Race("Kernels", case["name"], *ours, seconds[best], best + failures, rival.goal)


def time_family(run: Run, family: str) -> None:
    arguments = ["bench", "kernels", "--json", "--device", "cuda", "--precision", "bf16", family]
    arguments += ["--cache", "warm", "--skip", ",".join(SKIPPED)]
    cases = []
    with run.attempt(f"Timing emend's {family}"):
        for line in run.emend_lines(arguments + ["--tiny"] * run.rehearsal):
            cases += [json.loads(line)] if line.startswith("{") else []

    torch.manual_seed(1)
    # Lets the f32 methods use tensor cores.
    torch.set_float32_matmul_precision("high")
    stopwatch = Stopwatch(run.torch_device)
    for case in (case for case in cases if case["operation"] in RIVALS):
        with run.attempt(f"Timing PyTorch's {case['name']}"):
            inputs = Inputs(run.torch_device, case["backward"])
            for rival in RIVALS[case["operation"]](inputs, **case["dimensions"]):
                run.record(race(case, rival, stopwatch))
