"""Training on the GPU: its curve against the CPU's, and its speed against PyTorch's."""

import importlib.util
import json
import os
import socket
import statistics
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from gpu_check import bart, words
from gpu_check.report import Check, Race
from gpu_check.run import Run
from gpu_check.stopwatch import host_seconds, spread
from gpu_check.words import EOS

DROPOUT = 0.1
LABEL_SMOOTHING = 0.1
LEARNING_RATE = 1e-4
WARM_UP_STEPS = 3
# The largest relative difference from the CPU in any step's loss or gradient norm.
TOLERANCES = {"f32": 1e-3, "bf16": 3e-2}

RECIPE = """\
seed = 1

[model]
base = {model}

[[stage]]
data = [{{ format = "tsv", path = "pairs.tsv" }}]
max_steps = {steps}
batch_tokens = {batch_tokens}
learning_rate = {learning_rate}
dropout = {dropout}
label_smoothing = {label_smoothing}
"""


@dataclass(frozen=True)
class Job:
    """A batch has a pair of each of the `lengths`."""

    model: str
    lengths: list[int]
    steps: int
    # How many times the corpus repeats that batch.
    copies: int = 1

    def pairs(self, run: Run) -> tuple[words.Sentences, words.Sentences]:
        make = partial(words.sentences, bart.shape_of(run, self.model).vocabulary, self.lengths)
        return make(seed=1), make(seed=2)


@dataclass(frozen=True)
class Log:
    steps: list[dict[str, float]]
    printed: list[str]


def train(run: Run, job: Job, options: str, variables: dict[str, str] | None = None) -> Log:
    sources, targets = job.pairs(run)
    recipe = RECIPE.format(
        model=json.dumps(str(bart.folder_of(run, job.model)), ensure_ascii=False),
        steps=job.steps,
        batch_tokens=sum(job.lengths),
        learning_rate=LEARNING_RATE,
        dropout=DROPOUT,
        label_smoothing=LABEL_SMOOTHING,
    )
    with tempfile.TemporaryDirectory(dir=run.folder) as scratch:
        folder = Path(scratch)
        pairs = zip(sources.texts, targets.texts, strict=True)
        (folder / "pairs.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs) * job.copies)
        (folder / "recipe.toml").write_text(recipe, encoding="utf-8")
        command = ["train", str(folder / "recipe.toml"), "--out", str(folder / "out")]
        printed = run.emend(command + options.split(), variables=variables)
        events = map(json.loads, (folder / "out/log.jsonl").read_text().splitlines())
    steps = [event for event in events if event["event"] == "step"]
    if [step["tokens"] for step in steps] != [sum(job.lengths)] * job.steps:
        raise RuntimeError(f"expected {job.steps} steps of {sum(job.lengths)} tokens: {steps}")
    return Log(steps, printed)


def launcher_variables() -> dict[str, str]:
    """What torchrun sets for one process, with PyTorch's own NCCL as the last resort."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address, port = probe.getsockname()
    nvidia = importlib.util.find_spec("nvidia")
    bundled = [f"{root}/nccl/lib" for root in nvidia and nvidia.submodule_search_locations or []]
    return {
        "RANK": "0",
        "WORLD_SIZE": "1",
        "LOCAL_RANK": "0",
        "MASTER_ADDR": address,
        "MASTER_PORT": str(port),
        "LD_LIBRARY_PATH": ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *bundled])),
        # Otherwise NCCL does not say why it failed.
        "NCCL_DEBUG": "WARN",
    }


def compare_curves(name: str, found: Log, expected: Log, tolerance: float) -> Check:
    pairs = list(zip(found.steps, expected.steps, strict=True))
    keys = ["loss", "gradient_norm"]
    gap = max(abs(ours[key] / cpu[key] - 1) for ours, cpu in pairs for key in keys)
    detail = (
        f"the loss goes from {found.steps[0]['loss']:.3f} to {found.steps[-1]['loss']:.3f};"
        f" losses and gradient norms differ by {gap:.1e} (limit {tolerance:.0e})"
    )
    curves = [
        ", ".join(f"{k} {ours[k]:.5f} (CPU {cpu[k]:.5f})" for k in keys) for ours, cpu in pairs
    ]
    return Check.of(name, gap <= tolerance, detail, "\n".join(curves))


def compare(run: Run) -> None:
    """Every step takes the same batch, so the loss depends strongly on the updates."""
    job = Job("shallow", [3, 7] if run.rehearsal else [*range(3, 40, 2)], steps=6)
    expected = train(run, job, "--device cpu --precision f32")
    for precision, tolerance in TOLERANCES.items():
        name = f"Training in {precision} follows the CPU's curve"
        with run.attempt(name):
            found = train(run, job, f"--device cuda --precision {precision}")
            run.record(compare_curves(name, found, expected, tolerance))

    name = "Training in f32 through NCCL follows the CPU's curve"
    with run.attempt(name):
        found = train(run, job, "--device cuda --precision f32", launcher_variables())
        run.record(compare_curves(name, found, expected, TOLERANCES["f32"]))
        start = next((line for line in found.printed if "through NCCL" in line), None)
        run.record(Check.of("That run used NCCL", bool(start), start or "emend did not name it"))


def peer_step_seconds(model: Any, run: Run, job: Job) -> list[float]:
    device = run.torch_device
    sources, targets = (torch.tensor(side.ids, device=device) for side in job.pairs(run))
    shifted = torch.cat([torch.full_like(targets[:, :1], EOS), targets[:, :-1]], dim=1)
    parameters = list(model.train().parameters())
    optimizer = torch.optim.AdamW(parameters, LEARNING_RATE, weight_decay=0.0, fused=True)

    def step() -> None:
        with torch.autocast(device, torch.bfloat16):
            logits = model(input_ids=sources, decoder_input_ids=shifted, use_cache=False).logits
            loss = torch.nn.functional.cross_entropy(
                logits.flatten(0, 1), targets.flatten(), label_smoothing=LABEL_SMOOTHING
            )
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return [host_seconds(step, device) for _ in range(job.steps)]


def time_model(run: Run, name: str) -> None:
    lengths, steps = ([4] * 2, 5) if run.rehearsal else ([24] * 128, 18)
    # The GPU may still be updating when a step is logged. Within one epoch, the next step starts
    # at once, so its time includes the wait.
    job = Job(name, lengths, steps, copies=steps)
    log = train(run, job, "--device cuda --precision bf16")
    ours = [step["seconds"] for step in log.steps[WARM_UP_STEPS:]]

    theirs, method = None, "transformers did not run"
    with run.attempt(f"Timing PyTorch's training of BART-{name}"):
        peer = bart.in_transformers(run, name, dtype=torch.float32, dropout=DROPOUT)
        if peer is not None:
            theirs = statistics.median(peer_step_seconds(peer, run, job)[WARM_UP_STEPS:])
            method = "bf16 autocast"
    title = f"BART-{name}: {len(job.lengths)} pairs of {job.lengths[0]} tokens"
    run.record(Race("Training", title, statistics.median(ours), spread(ours), theirs, method, 1))
