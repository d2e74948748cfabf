"""The kinds of work that are compared, and the peers and settings that each is tried with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from peers import job as jobs
from peers import machine
from peers.emend import Emend
from peers.job import THREADS, Job, Measurement
from peers.prepare import Choices

# CTranslate2's own kernels, and the two libraries that may do its products.
AVX2_ONLY: Choices = {
    "CT2_FORCE_CPU_ISA": ["AVX2"],
    "ONEDNN_MAX_CPU_ISA": ["AVX2"],
    "MKL_ENABLE_INSTRUCTIONS": ["AVX2"],
}


@dataclass(frozen=True)
class Peer:
    name: str
    module: str
    converter: str | None
    choices: Choices
    run: Callable[[Emend, Job], Measurement] = lambda _, job: jobs.run(job)


@dataclass(frozen=True)
class Row:
    title: str
    peers: list[Peer]
    sentences: int
    ours: Callable[[Emend, list[str]], Measurement]
    tuning_sentences: int = 0
    beam: int = 1
    isa: str = ""


def ctranslate2(batches: list[int]) -> Peer:
    # Two translators would work on two sentences at once, which "one at a time" rules out.
    layouts = [[1, THREADS], [1, 1]] if batches == [1] else [[THREADS, 1], [1, THREADS]]
    choices: Choices = {"translators x threads": layouts, "batch": batches}
    if machine.HAS_AVX2:
        choices["CT2_USE_MKL"] = ["0", "1"]
    if machine.HAS_AVX512:
        choices["CT2_FORCE_CPU_ISA"] = ["AVX512", "AVX2"]
    return Peer("CTranslate2 int8", "ctranslate2_decode", "ctranslate2_convert", choices)


def pytorch(precision: str, time_limit: float, lora: bool = True) -> Peer:
    choices: Choices = {"precision": [precision], "lora": [lora], "time limit": [time_limit]}
    return Peer(f"PyTorch {precision}", "pytorch_train", None, choices)


def pytorch_encoder(name: str, classifier: bool) -> Peer:
    return Peer(name, "pytorch_encode", None, {"batch": [32, 16, 64], "classifier": [classifier]})


def on_avx2(row: Row) -> Row:
    """Against CTranslate2 alone: ONNX Runtime cannot be held to an instruction set."""
    peer = replace(row.peers[0], choices=row.peers[0].choices | AVX2_ONLY)
    return replace(row, title=f"AVX2: {row.title}", peers=[peer], isa="avx2")


def on_one_thread(emend: Emend, job: Job) -> Measurement:
    return replace(emend, threads=1).decode(job.sentences)


def all_rows(training_seconds: float) -> dict[str, Row]:
    choices: Choices = {"threads": [THREADS, 1], "spin": [True, False]}
    onnx_runtime = Peer("ONNX Runtime int8", "onnx_decode", "onnx_convert", choices)
    decoding = {
        "greedy": Row(
            "Greedy, batched (sentences/s)",
            [ctranslate2(batches=[32, 16, 64])],
            sentences=512,
            tuning_sentences=128,
            ours=Emend.decode,
        ),
        "beam": Row(
            "Beam 12, batched (sentences/s)",
            [ctranslate2(batches=[4, 2, 8])],
            sentences=48,
            tuning_sentences=16,
            beam=12,
            ours=partial(Emend.decode, options=["--beam", "12"]),
        ),
        "single": Row(
            "One at a time (sentences/s)",
            [ctranslate2(batches=[1]), onnx_runtime],
            sentences=32,
            tuning_sentences=6,
            ours=partial(Emend.decode, options=["--batch-size", "1"]),
        ),
    }
    forced = {f"{name}-avx2": on_avx2(row) for name, row in decoding.items() if machine.HAS_AVX2}
    others = {
        "threads": replace(
            decoding["greedy"], peers=[Peer("emend, one thread", "emend", None, {}, on_one_thread)]
        ),
        "train": Row(
            "LoRA training (target tokens/s)",
            [pytorch(precision, training_seconds) for precision in ("bf16", "f32")],
            sentences=1000,
            ours=Emend.train,
        ),
        "train-full": Row(
            "Full training (target tokens/s)",
            [pytorch("bf16", training_seconds, lora=False)],
            sentences=1000,
            ours=partial(Emend.train, lora=False),
        ),
        "parse": Row(
            "Parsing, batched (sentences/s)",
            [pytorch_encoder("PyTorch bf16, encoder only", classifier=False)],
            sentences=1000,
            tuning_sentences=256,
            ours=Emend.parse,
        ),
        "classify": Row(
            "Classifying, batched (sentences/s)",
            [pytorch_encoder("PyTorch bf16", classifier=True)],
            sentences=512,
            tuning_sentences=256,
            ours=Emend.classify,
        ),
    }
    return decoding | forced | others
