"""Names the device and the software that the results belong to."""

import importlib.metadata
import json
import shutil
import subprocess
import time

from gpu_check.report import Check, Fact
from gpu_check.run import Run


def version_of(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def describe(run: Run) -> None:
    run.record(Fact("Date", time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())))
    run.record(Fact("Executable", run.emend(["--version"])[-1]))
    run.record(Fact("PyTorch", version_of("torch")))
    run.record(Fact("transformers", version_of("transformers")))
    if shutil.which("nvidia-smi") and not run.rehearsal:
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True).stdout
        run.record(Fact("Driver", answer.partition("\n")[0]))

    smallest = ["bench", "kernels", "--tiny", "--json", "cross_entropy", "--device", "cuda"]
    device = json.loads(run.emend(smallest)[-1])["device"]
    run.record(Fact("Device", device))
    if "simulator" in device and not run.rehearsal:
        run.record(Check.failed("A real GPU", "this is the simulator, so the timings mean nothing"))
