"""Decoding on the GPU: its output against the CPU's, and its speed against transformers'."""

import json
from dataclasses import dataclass, replace
from typing import Any

import torch

from gpu_check import bart, words
from gpu_check.report import Check, Race
from gpu_check.run import Run
from gpu_check.stopwatch import host_seconds
from gpu_check.words import BOS, EOS

# A score is a mean log-probability. In f32, only the order of the sums differs between devices.
SCORE_TOLERANCE = 1e-3
# The first round fills the memory pool, and the median leaves it out.
ROUNDS = 3

CPU_F32 = "--device cpu --precision f32"
GPU_F32 = "--device cuda --precision f32"
GPU_BF16 = "--device cuda --precision bf16"

# A name, and two sets of options that must give the same output.
COMPARISONS = [
    ("Greedy decoding in f32 equals the CPU's", GPU_F32, CPU_F32),
    ("Beam 12 in f32 equals the CPU's", f"{GPU_F32} --beam 12", f"{CPU_F32} --beam 12"),
    (
        "Greedy decoding in bf16 does not depend on the batch or the draft",
        GPU_BF16,
        f"{GPU_BF16} --batch-size 1 --no-draft",
    ),
]


@dataclass(frozen=True)
class Workload:
    name: str
    beam: int
    sentences: int
    batched: bool
    goal: float | None
    length: int = 24


WORKLOADS = [
    Workload("beam 12, batched", beam=12, sentences=224, batched=True, goal=10),
    Workload("beam 12, one at a time", beam=12, sentences=2, batched=False, goal=10),
    Workload("greedy, batched", beam=1, sentences=224, batched=True, goal=None),
]


def decode(run: Run, model: str, texts: list[str], options: str) -> Any:
    path = run.folder / "sentences.txt"
    path.write_text("\n".join(texts) + "\n")
    command = ["bench", "decode", "--json", "--model", str(bart.folder_of(run, model)), str(path)]
    return json.loads(run.emend(command + options.split())[-1])


def compare(run: Run) -> None:
    lengths = [3, 5] if run.rehearsal else [3, 9, 20, 37]
    texts = words.sentences(bart.shape_of(run, "base").vocabulary, lengths).texts
    for name, *sides in COMPARISONS:
        with run.attempt(name):
            found, expected = (decode(run, "base", texts, options) for options in sides)
            same = sum(a == b for a, b in zip(found["outputs"], expected["outputs"], strict=True))
            gap = max(abs(a - b) for a, b in zip(found["scores"], expected["scores"], strict=True))
            detail = (
                f"{same} of {len(texts)} outputs are equal, of {sum(expected['tokens'])} tokens;"
                f" scores differ by {gap:.1e} (limit {SCORE_TOLERANCE:.0e})"
            )
            passed = same == len(texts) and gap <= SCORE_TOLERANCE
            run.record(Check.of(name, passed, detail, json.dumps([found, expected], indent=1)))


def peer_seconds(model: Any, ids: list[list[int]], beam: int, tokens: int, batch: int) -> float:
    """The better of two rounds, since the first also warms up."""

    def generate() -> None:
        for sources in torch.tensor(ids, device=model.device).split(batch):
            prompts = torch.tensor([[EOS, BOS]] * len(sources), device=model.device)
            outputs = model.generate(
                input_ids=sources,
                attention_mask=torch.ones_like(sources),
                decoder_input_ids=prompts,
                num_beams=beam,
                max_new_tokens=tokens,
                do_sample=False,
            ).tolist()
            if any(len(output) != 2 + tokens or EOS in output[2:] for output in outputs):
                raise RuntimeError(f"transformers did not decode {tokens} tokens: {outputs[0]}")

    with torch.inference_mode():
        return min(host_seconds(generate, model.device.type) for _ in range(2))


def race(run: Run, name: str, peer: Any | None, work: Workload) -> Race:
    count = work.sentences
    sentences = words.sentences(bart.shape_of(run, name).vocabulary, [work.length] * count)
    options = f"{GPU_BF16} --no-draft --beam {work.beam} --rounds {ROUNDS}"
    ours = decode(run, name, sentences.texts, options + ("" if work.batched else " --batch-size 1"))
    tokens = ours["tokens"][0]
    if set(ours["tokens"]) != {tokens}:
        raise RuntimeError(f"emend's outputs differ in length: {sorted(set(ours['tokens']))}")

    title = f"BART-{name}, {work.name}: {count} sentences, {work.length} tokens in, {tokens} out"
    theirs, method = None, "transformers did not run"
    if peer is not None:
        with run.attempt(f"Timing transformers on {title}"):
            sizes = [count, count // 2] if work.batched else [1]
            times = {n: peer_seconds(peer, sentences.ids, work.beam, tokens, n) for n in sizes}
            best = min(times, key=times.__getitem__)
            theirs, method = times[best] / count, f"generate, batches of {best}"
    return Race(
        "Decoding", title, ours["seconds"] / count, ours["spread"], theirs, method, work.goal
    )


def time_model(run: Run, name: str) -> None:
    peer = None
    with run.attempt(f"Loading BART-{name} in transformers"):
        peer = bart.in_transformers(run, name, dtype=torch.bfloat16)
    for work in WORKLOADS:
        with run.attempt(f"Timing BART-{name}, {work.name}"):
            sized = replace(work, sentences=2, length=4) if run.rehearsal else work
            run.record(race(run, name, peer, sized))
