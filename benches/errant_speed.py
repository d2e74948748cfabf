"""Times `emend edits` and `emend score errant` against the `errant` package, as whole commands.

Run it with a Python that has errant 3.0.0 and spaCy's en_core_web_sm:

    python benches/errant_speed.py --source conll14.src --target SYSTEM.txt --gold conll14.m2
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

Command = list[str | Path]


def seconds(command: Command, threads: int) -> float:
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    start = time.perf_counter()
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def compare(job: str, ours: Command, theirs: Command, args: argparse.Namespace) -> None:
    """Alternates the two commands. The first round only fills caches."""
    rounds = [
        [seconds(command, args.threads) for command in (ours, theirs)] for _ in range(args.runs + 1)
    ]
    times = list(zip(*rounds[1:], strict=True))
    medians = [statistics.median(runs) for runs in times]
    cells = [f"{statistics.median(runs):.3f} ({min(runs):.3f}-{max(runs):.3f})" for runs in times]
    print(f"| {job} | {' | '.join(cells)} | {medians[1] / medians[0]:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, required=True, help="tokenised sentences")
    parser.add_argument("--target", type=Path, required=True, help="their corrections")
    parser.add_argument("--gold", type=Path, required=True, help="M2 for the same sentences")
    parser.add_argument("--emend", type=Path, default=Path("target/release/emend"))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()

    scripts = Path(sys.executable).parent
    print("| Job | emend, seconds | errant, seconds | Times as fast |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        edits = Path(folder) / "edits.m2"
        on_cpu = ["--device", "cpu", "--threads", str(args.threads)]
        compare(
            "Extract edits",
            [args.emend, "edits", "--source", args.source, "--target", args.target, *on_cpu],
            [scripts / "errant_parallel", "-orig", args.source, "-cor", args.target, "-out", edits],
            args,
        )
        compare(
            "Score M2 against M2",
            [args.emend, "score", "errant", "--hyp", edits, "--gold", args.gold],
            [scripts / "errant_compare", "-hyp", edits, "-ref", args.gold, "-cat", "3"],
            args,
        )


if __name__ == "__main__":
    main()
