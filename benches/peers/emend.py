"""Builds emend, and times it through its `bench` and `train` commands."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from peers import job
from peers.job import Measurement

REPOSITORY = Path(__file__).resolve().parents[2]

RECIPE = """\
seed = 1
precision = "auto"

[model]
base = {model}
{adapter}

[[stage]]
name = "bench"
max_steps = {job.TRAINING_STEPS}
batch_tokens = {job.BATCH_TOKENS}
learning_rate = {job.LEARNING_RATE}
data = [{{ format = "tsv", path = "pairs.tsv" }}]
"""
LORA = f"lora = {{ rank = {job.LORA_RANK}, alpha = {job.LORA_ALPHA} }}"


def output_of(command: list[str], folder: Path, **variables: str) -> str:
    return subprocess.check_output(
        command, cwd=folder, env=os.environ | variables, encoding="utf-8"
    )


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
    threads: int = job.THREADS
    isa: str = ""  # The best one.

    def on_cpu(self, command: list[str], folder: Path) -> str:
        device = ["--device", "cpu", "--threads", str(self.threads)]
        return output_of([*command, *device], folder, EMEND_ISA=self.isa)

    def version(self) -> str:
        return output_of([str(self.executable), "--version"], REPOSITORY).strip()

    def bench(self, arguments: list[str], sentences: list[str]) -> Measurement:
        command = [str(self.executable), "bench", *arguments, "--json", "input.txt"]
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "input.txt").write_text("\n".join(sentences) + "\n", encoding="utf-8")
            report = self.on_cpu(command, folder)
        result = json.loads(report)
        return Measurement(len(sentences), result["seconds"], result.get("outputs", []))

    def decode(self, sentences: list[str], options: Sequence[str] = ()) -> Measurement:
        return self.bench(["decode", "--model", str(self.model), *options], sentences)

    def parse(self, sentences: list[str]) -> Measurement:
        return self.bench(["parse", "--model", self.parser], sentences)

    def classify(self, sentences: list[str]) -> Measurement:
        return self.bench(["classify", "--model", str(self.model)], sentences)

    def kernels(self, arguments: Sequence[str]) -> list[dict[str, Any]]:
        command = [str(self.executable), "bench", "kernels", "--json", *arguments]
        return list(map(json.loads, self.on_cpu(command, REPOSITORY).splitlines()))

    def train(self, sentences: list[str], lora: bool = True) -> Measurement:
        """A step's cost depends only on lengths, so each sentence is its own target."""
        command = [str(self.executable), "train", "recipe.toml", "--out", "run"]
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            pairs = "".join(f"{sentence}\t{sentence}\n" for sentence in sentences)
            (folder / "pairs.tsv").write_text(pairs, encoding="utf-8")
            model = json.dumps(str(self.model), ensure_ascii=False)
            recipe = RECIPE.format(job=job, model=model, adapter=LORA if lora else "")
            (folder / "recipe.toml").write_text(recipe, encoding="utf-8")
            self.on_cpu(command, folder)
            log = (folder / "run/log.jsonl").read_text(encoding="utf-8")
        steps = [event for event in map(json.loads, log.splitlines()) if event["event"] == "step"]
        return job.training_rate([(step["tokens"], step["seconds"]) for step in steps])
