"""Times `emend lm`: training on one and ten times the text, and queries against `kenlm`.

Run it with a Python that has kenlm 0.3.0, on files with one sentence a line:

    python benches/lm_speed.py TEXT...

The lines are shuffled and a tenth is held out for the queries. The large model trains on the rest,
and the small one on a tenth of that.
"""

import argparse
import json
import math
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import kenlm

Job = Callable[[], object]


class Bench:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args = args
        self.folder = folder

    def write(self, name: str, lines: list[str]) -> Path:
        path = self.folder / name
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    def emend(self, *args: str | Path) -> bytes:
        """Output goes to a file, so that no reader competes for the processor."""
        with tempfile.TemporaryFile() as out:
            done = subprocess.run(
                [self.args.emend, "lm", *args], stdout=out, stderr=subprocess.PIPE, check=False
            )
            if done.returncode != 0:
                raise SystemExit(done.stderr.decode())
            out.seek(0)
            return out.read()

    def alternate(self, jobs: dict[str, Job]) -> dict[str, list[float]]:
        """Each job's seconds in each round. A first round only fills caches."""
        rounds = [[seconds(job) for job in jobs.values()] for _ in range(self.args.runs + 1)]
        return {name: [times[i] for times in rounds[1:]] for i, name in enumerate(jobs)}

    def training(self, lines: list[str]) -> dict[str, object]:
        parts = {"small": lines[: len(lines) // 10], "large": lines}

        def job(name: str) -> Job:
            text, model = self.write(f"{name}.txt", parts[name]), self.folder / f"{name}.lm"
            return lambda: self.emend("train", text, "--order", self.args.order, "--out", model)

        times = self.alternate({name: job(name) for name in parts})
        report: dict[str, object] = {
            name: {
                "tokens": tokens(part),
                "seconds": spread(times[name]),
                "megabytes": round((self.folder / f"{name}.lm").stat().st_size / 1e6, 1),
            }
            for name, part in parts.items()
        }
        return report | {"times_as_long": ratio(times["large"], times["small"])}

    def queries(self, held_out: list[str]) -> dict[str, object]:
        """emend's time is the whole command's. kenlm's is only its calls, on lines in memory."""
        model, arpa = self.folder / "large.lm", self.folder / "large.arpa"
        self.emend("convert", model, "--out", arpa)
        peer = kenlm.Model(str(arpa))  # ARPA is loaded into the probing structure.

        ours = self.emend("score", self.write("once.txt", held_out), "--model", model).split()
        theirs = [sum(word[0] for word in peer.full_scores(line)) for line in held_out]
        gap = max(abs(float(a) - b * math.log(10)) for a, b in zip(ours, theirs, strict=True))

        lines = held_out * math.ceil(self.args.query_tokens / tokens(held_out))
        text, one_line = self.write("queries.txt", lines), self.write("one.txt", lines[:1])
        encoded, empty = [line.encode() for line in lines], [b""] * len(lines)
        times = self.alternate(
            {
                "emend": lambda: self.emend("score", text, "--model", model),
                "kenlm": lambda: sum(map(peer.score, encoded)),
                "calls": lambda: sum(map(peer.score, empty)),
                "open": lambda: self.emend("score", one_line, "--model", model),
            }
        )
        # Calls with no words show what Python itself costs.
        net = [whole - calls for whole, calls in zip(times["kenlm"], times["calls"], strict=True)]
        per_token = {"emend": times["emend"], "kenlm": times["kenlm"], "kenlm_less_python": net}
        count = tokens(lines)
        return {
            "tokens": count,
            "nanoseconds_per_token": {
                name: spread([1e9 * run / count for run in runs])
                for name, runs in per_token.items()
            },
            "times_as_fast": ratio(times["kenlm"], times["emend"]),
            "times_as_fast_less_python": ratio(net, times["emend"]),
            "seconds_to_open_and_score_a_line": spread(times["open"]),
            "largest_score_difference": gap,
        }


def seconds(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def tokens(lines: list[str]) -> int:
    """Counts each sentence's end too."""
    return sum(len(line.split()) + 1 for line in lines)


def spread(runs: list[float]) -> str:
    return f"{statistics.median(runs):.3g} ({min(runs):.3g}-{max(runs):.3g})"


def ratio(above: list[float], below: list[float]) -> float:
    return round(statistics.median(above) / statistics.median(below), 2)


def sentences(files: list[Path]) -> list[str]:
    """Distinct lines with their punctuation split off, in a fixed random order."""
    lines = (line for file in files for line in file.read_text(encoding="utf-8-sig").splitlines())
    distinct = sorted({" ".join(re.findall(r"\w+|[^\w\s]", line)) for line in lines} - {""})
    random.Random(1).shuffle(distinct)
    return distinct


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, nargs="+", help="one sentence a line")
    parser.add_argument("--emend", type=Path, default=Path("target/release/emend"))
    parser.add_argument("--order", default="5")
    parser.add_argument("--query-tokens", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()

    lines = sentences(args.text)
    split = len(lines) // 10
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args, Path(folder))
        report = {
            "training": bench.training(lines[split:]),
            "queries": bench.queries(lines[:split]),
        }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
