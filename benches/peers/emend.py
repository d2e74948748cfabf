"""Builds emend, and times it through its `bench` and `train` commands."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from peers import job
from peers.job import Measurement

REPOSITORY = Path(__file__).resolve().parents[2]
ON_CPU = ["--device", "cpu", "--threads", str(job.THREADS)]

RECIPE = """\
seed = 1
precision = "auto"

[model]
base = {model}
lora = {{ rank = {job.LORA_RANK}, alpha = {job.LORA_ALPHA} }}

[[stage]]
name = "bench"
max_steps = {job.TRAINING_STEPS}
batch_tokens = {job.BATCH_TOKENS}
learning_rate = {job.LEARNING_RATE}
data = [{{ format = "tsv", path = "pairs.tsv" }}]
"""


def output_of(command: list[str], folder: Path) -> str:
    return subprocess.check_output(command, cwd=folder, encoding="utf-8")


def build() -> Path:
    """Builds emend for release, and returns the executable."""
    command = ["cargo", "build", "--release", "--bin", "emend"]
    lines = output_of([*command, "--message-format=json-render-diagnostics"], REPOSITORY)
    return next(
        Path(message["executable"])
        for message in map(json.loads, lines.splitlines())
        if message.get("executable") and message["target"]["name"] == "emend"
    )


@dataclass(frozen=True)
class Emend:
    executable: Path
    model: Path
    parser: str

    def version(self) -> str:
        return output_of([str(self.executable), "--version"], REPOSITORY).strip()

    def bench(self, arguments: list[str], sentences: list[str]) -> Measurement:
        command = [str(self.executable), "bench", *arguments, "--json", *ON_CPU, "input.txt"]
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "input.txt").write_text("\n".join(sentences) + "\n", encoding="utf-8")
            report = output_of(command, folder)
        result = json.loads(report)
        return Measurement(len(sentences), result["seconds"], result.get("outputs", []))

    def decode(self, sentences: list[str], options: Sequence[str] = ()) -> Measurement:
        return self.bench(["decode", "--model", str(self.model), *options], sentences)

    def parse(self, sentences: list[str]) -> Measurement:
        return self.bench(["parse", "--model", self.parser], sentences)

    def train(self, sentences: list[str]) -> Measurement:
        """A step's cost depends only on lengths, so each sentence is its own target."""
        command = [str(self.executable), "train", "recipe.toml", "--out", "run"]
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            pairs = "".join(f"{sentence}\t{sentence}\n" for sentence in sentences)
            (folder / "pairs.tsv").write_text(pairs, encoding="utf-8")
            recipe = RECIPE.format(job=job, model=json.dumps(str(self.model), ensure_ascii=False))
            (folder / "recipe.toml").write_text(recipe, encoding="utf-8")
            output_of([*command, *ON_CPU], folder)
            log = (folder / "run/log.jsonl").read_text(encoding="utf-8")
        steps = [event for event in map(json.loads, log.splitlines()) if event["event"] == "step"]
        return job.training_rate([(step["tokens"], step["seconds"]) for step in steps])
