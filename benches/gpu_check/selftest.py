"""Every kernel against its reference, alone and under NVIDIA's compute-sanitizer."""

import os
import re
import shutil
from pathlib import Path

from gpu_check.report import Check
from gpu_check.run import CommandError, Run

SELFTEST = ["selftest", "--device", "cuda"]


def plain(run: Run) -> None:
    with run.attempt("selftest"):
        run.record(Check("selftest", "passed", run.emend(SELFTEST)[-1]))


def find_sanitizer() -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    return shutil.which("compute-sanitizer") or shutil.which(toolkit / "bin/compute-sanitizer")


def sanitized(run: Run, tool: str) -> None:
    name, sanitizer = f"selftest under {tool}", find_sanitizer()
    if sanitizer is None or run.rehearsal:
        reason = "cannot attach to the simulator" if sanitizer else "is not installed"
        run.record(Check(name, "skipped", f"compute-sanitizer {reason}"))
        return
    try:
        # Without --error-exitcode, what the sanitizer finds does not change the exit status.
        lines = run.emend(SELFTEST, under=[sanitizer, "--tool", tool, "--error-exitcode", "9"])
    except CommandError as error:
        if "Device not supported" in str(error):
            run.record(Check(name, "skipped", "compute-sanitizer does not support this device"))
        else:
            run.record(Check.failed(name, str(error)))
    else:
        summary = "; ".join(line.strip("= ") for line in lines[-2:])
        # racecheck calls a hazard within one warp a warning, and exits with 0.
        warned = re.search(r"[1-9]\d* warning", summary)
        run.record(Check.of(name, not warned, summary, "\n".join(lines)))
