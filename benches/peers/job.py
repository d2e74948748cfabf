"""One measurement of a peer, and how it travels to a process of its own and back.

A fresh process keeps one peer's spinning threads out of another's time, and lets each
measurement set the environment variables that a library reads only once.
"""

import json
import os
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from typing import Any

THREADS = 2
BOS, PAD, EOS = 0, 1, 2

# The training work, the same for emend and PyTorch.
LORA_RANK = 16
LORA_ALPHA = 32
BATCH_TOKENS = 640
LEARNING_RATE = 1e-4
TRAINING_STEPS = 12

# Upper-case names are environment variables. The rest are read by the peer's module.
Settings = dict[str, Any]


@dataclass(frozen=True)
class Job:
    module: str
    model: str
    sentences: list[str]
    beam: int = 1
    settings: Settings = field(default_factory=dict)


@dataclass(frozen=True)
class Measurement:
    """`amount` sentences or target tokens in `seconds`, start-up left out."""

    amount: int
    seconds: float
    outputs: list[str] = field(default_factory=list)
    finished: bool = True  # If not, the true rate is lower than `rate`.

    @property
    def rate(self) -> float:
        return self.amount / self.seconds


def training_rate(steps: list[tuple[int, float]]) -> Measurement:
    """From each step's tokens and seconds. The first is a warm-up, unless it is the only one."""
    tokens, seconds = zip(*(steps[1:] or steps), strict=True)
    return Measurement(sum(tokens), sum(seconds))


def output_limit(source_tokens: int) -> int:
    """Stops a looping output, which would otherwise dominate a peer's time."""
    return 2 * source_tokens + 10


def ask(job: Job, timeout: float | None = None) -> Any:
    """The JSON that the job's module prints."""
    variables = {name: value for name, value in job.settings.items() if name.isupper()}
    process = subprocess.run(
        [sys.executable, "-m", f"peers.{job.module}"],
        input=json.dumps(asdict(job)),
        env=os.environ | {"TOKENIZERS_PARALLELISM": "false"} | variables,
        stdout=subprocess.PIPE,
        text=True,
        timeout=timeout,
        check=True,
    )
    return json.loads(process.stdout)


def run(job: Job, timeout: float | None = None) -> Measurement:
    return Measurement(**ask(job, timeout))


def receive() -> Job:
    return Job(**json.load(sys.stdin))


def reply(measurement: Measurement) -> None:
    print(json.dumps(asdict(measurement)), flush=True)
