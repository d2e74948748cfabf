"""The steps in order. Run as a module, this does one of them."""

import importlib
import sys
from dataclasses import dataclass

from gpu_check.run import Run


@dataclass(frozen=True)
class Step:
    seconds: int
    # A module is imported only when its step runs, since PyTorch takes seconds to load.
    module: str
    function: str
    arguments: tuple[str, ...] = ()


# The limits are for hangs, and add up to more than the whole run may take. So the step whose time
# is least known comes last.
STEPS = {
    "machine": Step(60, "machine", "describe"),
    "selftest": Step(90, "selftest", "plain"),
    "compare-decoding": Step(90, "decoding", "compare"),
    "compare-training": Step(90, "training", "compare"),
    "memcheck": Step(90, "selftest", "sanitized", ("memcheck",)),
    "matmul": Step(75, "kernels", "time_family", ("matmul",)),
    "attention": Step(60, "kernels", "time_family", ("attention",)),
    "cross-entropy": Step(40, "kernels", "time_family", ("cross_entropy",)),
    "biaffine": Step(40, "kernels", "time_family", ("biaffine",)),
    "gcn": Step(40, "kernels", "time_family", ("gcn",)),
    "decode-base": Step(75, "decoding", "time_model", ("base",)),
    "train-base": Step(60, "training", "time_model", ("base",)),
    "decode-large": Step(90, "decoding", "time_model", ("large",)),
    "train-large": Step(120, "training", "time_model", ("large",)),
    "racecheck": Step(300, "selftest", "sanitized", ("racecheck",)),
}

if __name__ == "__main__":
    name, run = sys.argv[1], Run.from_json(sys.argv[2])
    step = STEPS[name]
    with run.attempt(f"Step `{name}`"):
        module = importlib.import_module(f"gpu_check.{step.module}")
        getattr(module, step.function)(run, *step.arguments)
