"""Checks emend on a GPU and times it beside PyTorch, carrying on past failures.

The exit status is 1 if a check failed or a step did not finish. A missed speed goal is reported,
and is not a failure.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpu_check.report import Check, Report, read_rows
from gpu_check.run import REPOSITORY, Run
from gpu_check.steps import STEPS

# Leaves time to clean up within ten minutes.
TOTAL_SECONDS = 570
# The simulator is slow, and compiles itself on first use.
REHEARSAL_SLOWDOWN = 10


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("benches/gpu-check", description=__doc__)
    add = parser.add_argument
    built = REPOSITORY / "target/release/emend"
    add("--emend", type=Path, default=built, help="the executable (default: the release build)")
    add("--report", type=Path, default=Path("gpu-check.md"), help="default: gpu-check.md")
    add("--only", nargs="+", choices=list(STEPS), metavar="STEP", help=", ".join(STEPS))
    add("--seconds", type=float, help=f"the limit for all steps (default: {TOTAL_SECONDS})")
    add("--rehearse", action="store_true", help="tiny shapes, the simulator, PyTorch on the CPU")
    arguments = parser.parse_args()
    if not (arguments.emend.is_file() and os.access(arguments.emend, os.X_OK)):
        parser.error(f"{arguments.emend} is not an executable: build it, or name it with --emend")
    return arguments


def step_environment(run: Run) -> dict[str, str]:
    """PyTorch must not load the simulator's libraries, even if this script was started under it."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    real = ":".join(folder for folder in folders if "cuda-sim" not in Path(folder).parts)
    # On tiny shapes, PyTorch's threads would only wait for each other.
    threads = {"OMP_NUM_THREADS": "1"} if run.rehearsal else {}
    return os.environ | {"LD_LIBRARY_PATH": real, "HF_HUB_OFFLINE": "1"} | threads


def run_step(name: str, run: Run, seconds: float) -> str | None:
    """Returns what went wrong. A step has its own processes, so a crash or a hang ends only it."""
    command = [sys.executable, "-u", "-m", "gpu_check.steps", name, run.to_json()]
    log = run.folder / f"{name}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            env=step_environment(run),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        status = process.wait(seconds)
        problem = f"exit status {status}" if status else None
    except subprocess.TimeoutExpired:
        problem = f"stopped at its limit of {seconds:.0f} s"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    return problem and f"{problem}\n{log.read_text(errors='replace')}"


def main() -> int:
    arguments = parse_arguments()
    slowdown = REHEARSAL_SLOWDOWN if arguments.rehearse else 1
    deadline = time.monotonic() + (arguments.seconds or slowdown * TOTAL_SECONDS)
    names = [name for name in STEPS if name == "machine" or name in (arguments.only or STEPS)]
    report = Report(arguments.rehearse, waiting=list(names))
    report.write(arguments.report)

    with tempfile.TemporaryDirectory(prefix="emend-gpu-check-") as scratch:
        run = Run(arguments.emend.resolve(), Path(scratch), arguments.rehearse)
        for name in names:
            started = time.monotonic()
            seconds = min(slowdown * STEPS[name].seconds, deadline - started)
            problem = run_step(name, run, seconds) if seconds > 1 else "not run: no time was left"
            rows = read_rows(run.rows_file)
            run.rows_file.unlink(missing_ok=True)
            rows += [Check.failed(f"Step `{name}`", problem)] if problem else []
            print(report.add_step(name, rows, time.monotonic() - started), file=sys.stderr)
            report.write(arguments.report)

    print(f"{report.summary()} The report is in {arguments.report}.")
    return 1 if report.count("FAILED") else 0


if __name__ == "__main__":
    # Unwinding stops the step that is running, and removes gigabytes of weights.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("error: terminated"))
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(f"error: {error}")
