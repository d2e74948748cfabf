"""Gets a peer ready: converts the weights and finds its fastest settings, each only once."""

import hashlib
import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from peers import job as jobs
from peers import machine
from peers.job import Job, Settings

# Each setting's plausible values, the likeliest first.
Choices = dict[str, list[Any]]

REQUIREMENTS = Path(__file__).resolve().parents[1] / "requirements.txt"

# A trial that takes this many times as long as the best one has lost, and is stopped.
# The extra seconds allow for an uneven start-up.
PATIENCE = 1.5
EXTRA_SECONDS = 2


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def cache_key(files: list[Path], *facts: object) -> str:
    """Changes with the files' contents, the facts, the processor and the peers' versions."""
    key = hashlib.sha256(repr((facts, machine.DESCRIPTION)).encode())
    for path in [REQUIREMENTS, *files]:
        with path.open("rb") as file:
            key.update(hashlib.file_digest(file, "sha256").digest())
    return key.hexdigest()[:16]


def convert(module: str, model: Path, folder: Path) -> Path:
    """Runs the converter `module`, unless `folder` already has its result."""
    out = folder / module
    if not out.exists():
        note(f"{module}: converting {model}")
        partial = out.with_suffix(".partial")
        command = [sys.executable, "-m", f"peers.{module}", str(model), str(partial)]
        subprocess.run(command, check=True)
        partial.rename(out)
    return out


def likeliest(choices: Choices) -> Settings:
    return {name: values[0] for name, values in choices.items()}


def fastest_settings(sample: Job, choices: Choices) -> Settings:
    """Varies one setting at a time, keeping each change that makes `sample` faster."""

    def trial(settings: Settings, timeout: float | None) -> tuple[float, float]:
        start = time.perf_counter()
        try:
            rate = jobs.run(replace(sample, settings=settings), timeout).rate
            note(f"  {rate:7.1f} sentences/s  {settings}")
        except subprocess.TimeoutExpired:
            rate = 0.0
            note(f"  stopped as too slow  {settings}")
        return rate, time.perf_counter() - start

    best = likeliest(choices)
    if all(len(values) == 1 for values in choices.values()):
        return best
    best_rate, best_duration = trial(best, timeout=None)
    for name, values in choices.items():
        for value in values[1:]:
            settings = best | {name: value}
            rate, duration = trial(settings, PATIENCE * best_duration + EXTRA_SECONDS)
            if rate > best_rate:
                best, best_rate, best_duration = settings, rate, duration
    return best


def tune(sample: Job, choices: Choices, model: Path, cache: Path, search: bool) -> Settings:
    """`fastest_settings`, remembered for all models of the same shape."""
    key = cache_key([model / "config.json"], sample.module, sample.beam, sample.sentences, choices)
    path = cache / f"settings-{key}.json"
    if not path.exists():
        if not search:
            return likeliest(choices)
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(fastest_settings(sample, choices)))
    settings: Settings = json.loads(path.read_text())
    return settings
